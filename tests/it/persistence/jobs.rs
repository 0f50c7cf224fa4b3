//! Snapshots, compaction and the shutdown, as commands and settings ask for them.

use std::sync::Arc;

use bytes::Buf;
use keybell::engine::Peer;
use keybell::protocol::Reply;
use parking_lot::Mutex;

use super::{after, keys, start, without};
use crate::disk::{SimulatedDisk, Step};
use crate::harness::Harness;

fn info<const N: usize>(server: &mut Harness, names: [&str; N]) -> [String; N] {
    let info = server.run("a", "INFO persistence");
    names.map(|name| info.info_field(name))
}

#[test]
fn a_save_point_needs_both_its_time_and_its_changes() {
    let disk = SimulatedDisk::default();
    let mut server = start(&disk, &["appendonly no", "save 10 2"]);
    server.transcript(
        "a> SET a 1      < OK
        clock +20000ms
        a> LASTSAVE      < 1
        a> SET b 2       < OK
        a> LASTSAVE      < 21
        a> SET c 3       < OK
        a> SET d 4       < OK
        clock +9000ms",
    );
    assert_eq!(info(&mut server, ["rdb_changes_since_last_save", "rdb_saves", "aof_enabled"]), ["2", "1", "0"]);
    assert_eq!(keys(&disk, &[]), "a b");
    server.transcript("clock +1000ms\na> LASTSAVE   < 31");
    assert_eq!(keys(&disk, &[]), "a b c d");
}

#[test]
fn shutdown_saves_if_it_is_told_to_or_there_are_save_points() {
    let cases = [
        ("save 99 1", "SHUTDOWN", "k"),
        ("save 99 1", "SHUTDOWN NOSAVE", ""),
        ("save ", "SHUTDOWN", ""),
        ("save ", "SHUTDOWN SAVE", "k"),
    ];
    for (points, command, saved) in cases {
        let disk =
            after(&SimulatedDisk::default(), &["appendonly yes", "appendfsync no", points], &["SET k v", command]);
        assert_eq!(keys(&without(&disk, ".keybell."), &[]), saved, "{points}, {command}");
        assert_eq!(keys(&disk.power_cut(0), &[]), "k");
    }
}

#[test]
fn a_shutdown_that_cannot_save_stops_only_by_force() {
    let disk = SimulatedDisk::default();
    let mut server = start(&disk, &[]);
    disk.set_room(Some(0));
    server.transcript("a> SHUTDOWN   < -ERR Errors trying to SHUTDOWN. Check logs.\na> PING   < PONG");
    assert!(!server.engine.is_stopping());
    server.transcript("a> SHUTDOWN FORCE");
    assert!(server.engine.is_stopping());
}

#[test]
fn the_log_is_compacted_as_it_grows() {
    let disk = SimulatedDisk::default();
    let mut server = start(&disk, &["auto-aof-rewrite-min-size 4kb"]);
    (0..300).for_each(|_| _ = server.run("a", "INCR n"));
    let [rewrites, size] =
        info(&mut server, ["aof_rewrites", "aof_current_size"]).map(|it| it.parse::<usize>().unwrap());
    let on_disk: Vec<_> = without(&disk, ".toml").files().values().map(Vec::len).collect();
    assert!((4..8).contains(&rewrites) && size <= 4096, "{rewrites} rewrites, {size} bytes");
    assert_eq!((on_disk.len(), on_disk.iter().sum()), (2, size));
    start(&disk.kill(), &[]).transcript("a> INCR n   < 301");
}

#[test]
fn the_log_can_be_turned_on_and_off_at_run_time() {
    let disk = SimulatedDisk::default();
    let mut server = start(&disk, &["save "]);
    server.transcript(
        "a> SET before v               < OK
        a> WAITAOF 1 0 0               < -ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.
        a> CONFIG SET appendonly yes   < OK
        a> SET during v                < OK
        a> WAITAOF 1 0 0               < [1 0]",
    );
    assert_eq!(keys(&disk.power_cut(0), &[]), "before during");
    server.transcript("a> CONFIG SET appendonly no   < OK\na> SET after v   < OK");
    assert_eq!(keys(&disk, &[]), "before during");
    server.transcript("a> SAVE   < OK");
    assert_eq!(keys(&disk, &[]), "after before during");
}

#[test]
fn jobs_that_a_transaction_asks_for_start_after_it() {
    let disk = SimulatedDisk::default();
    let mut server = start(&disk, &["appendonly no"]);
    server.transcript(
        "a> MULTI      < OK
        a> BGSAVE      < QUEUED
        a> SET k v     < QUEUED
        a> EXEC        < [Background saving scheduled OK]",
    );
    assert_eq!(keys(&disk, &[]), "k");
}

#[test]
fn while_a_snapshot_is_written_clients_are_served_and_see_it() {
    let (disk, seen) = (SimulatedDisk::default(), Arc::new(Mutex::new(String::new())));
    let mut server = start(&disk, &["appendonly no"]);
    server.run("a", "MSET a 1 b 2");
    let (engine, noted) = (Arc::clone(&server.engine), Arc::clone(&seen));
    disk.watch(move |step, _| {
        if step == Step::Sync {
            let mut session = engine.connect(Peer { is_local: true, ..Peer::default() }).expect("admitted");
            let mut reply = Reply::default();
            engine.run(&mut session, b"SET c 3\r\nBGSAVE\r\nINFO persistence\r\n", &mut reply, None);
            *noted.lock() = String::from_utf8_lossy(&reply.output.copy_to_bytes(reply.output.remaining())).into();
        }
        Ok(())
    });
    server.run("a", "BGSAVE");
    disk.stop_watching();
    for part in ["+OK", "save already in progress", "rdb_bgsave_in_progress:1", "current_save_keys_total:2"] {
        assert!(seen.lock().contains(part), "{part}");
    }
    assert_eq!(info(&mut server, ["rdb_changes_since_last_save", "current_save_keys_total"]), ["1", "0"]);
    assert_eq!(keys(&disk, &[]), "a b");
}

#[test]
fn flushall_is_saved_where_only_snapshots_keep_the_data() {
    let saved = after(&SimulatedDisk::default(), &["appendonly no"], &["NOTIFY CREATE feed", "SET k v", "SAVE"]);
    for flush in [&["FLUSHALL"][..], &["MULTI", "FLUSHALL", "EXEC"], &["EVAL redis.call('FLUSHALL') 0"]] {
        assert_eq!(keys(&after(&saved.kill(), &["appendonly no"], flush), &[]), "feed", "{flush:?}");
    }
}

#[test]
fn flushall_ends_a_background_snapshot_of_the_old_data() {
    let (disk, renames) = (SimulatedDisk::default(), Arc::new(Mutex::new(0)));
    let mut server = start(&disk, &["appendonly no"]);
    server.call("a", &["SET", "k", &(0..500_000).map(|n| n.to_string()).collect::<String>()]);
    let (engine, counted) = (Mutex::new(Some(Arc::clone(&server.engine))), Arc::clone(&renames));
    disk.watch(move |step, _| {
        *counted.lock() += usize::from(step == Step::Rename);
        if let Some(engine) = engine.lock().take_if(|_| step == Step::Write) {
            let mut session = engine.connect(Peer { is_local: true, ..Peer::default() }).expect("admitted");
            engine.run(&mut session, b"FLUSHALL\r\n", &mut Reply::default(), None);
        }
        Ok(())
    });
    server.run("a", "BGSAVE");
    disk.stop_watching();
    assert_eq!(info(&mut server, ["rdb_last_bgsave_status", "rdb_changes_since_last_save"]), ["ok", "0"]);
    assert_eq!((*renames.lock(), keys(&disk, &[])), (1, String::new()));
}

#[test]
fn an_unfinished_snapshot_is_removed_at_the_next_start() {
    let disk = SimulatedDisk::with_files([("dump.rdb.tmp".into(), b"REDIS0014".into())]);
    assert!(after(&disk, &["appendonly no"], &[]).files().is_empty());
}
