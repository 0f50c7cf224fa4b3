//! A disk that fills up or fails while the server runs.

use std::io;

use super::{keys, start};
use crate::disk::{SimulatedDisk, Step};

#[test]
fn on_a_full_disk_writes_are_refused_and_the_one_already_made_waits() {
    let disk = SimulatedDisk::default();
    let mut server = start(&disk, &["notify-keyspace-events EA"]);
    server.transcript(
        "a> SET old 1     < OK   ! set old
        a> PFADD seen x   < 1    ! pfadd seen",
    );
    disk.set_room(Some(10));
    server.transcript(
        "a> SET held 2
        b> SET refused 3    < -MISCONF Errors writing to the AOF file: no storage space
        b> DEL old          < -MISCONF…
        b> MULTI            < OK
        b> INCR old         < -MISCONF…
        b> EXEC             < -EXECABORT…
        b> MGET old refused  < [\"1\" (nil)]
        b> PFCOUNT seen     < 1
        clock +5000ms",
    );
    assert_eq!(server.run("b", "INFO").info_field("aof_last_write_status"), "err");
    assert_eq!(keys(&disk, &[]), "old seen");
    disk.set_room(None);
    server.transcript(
        "clock +1ms      a< OK   ! set held
        b> SET new 4     < OK    ! set new",
    );
    assert_eq!(server.run("b", "INFO").info_field("aof_last_write_status"), "ok");
    assert_eq!(keys(&disk, &[]), "held new old seen");
}

#[test]
fn a_transaction_that_was_queued_before_the_fault_is_refused_whole() {
    let disk = SimulatedDisk::default();
    let mut server = start(&disk, &[]);
    disk.set_room(Some(0));
    server.transcript(
        "b> MULTI      < OK
        b> SET k v     < QUEUED
        a> SET held 1
        b> EXEC        < -EXECABORT Transaction discarded because of: MISCONF…
        b> EXISTS k    < 0",
    );
}

#[test]
fn due_keys_are_hidden_while_the_disk_fails_and_announced_when_it_returns() {
    let disk = SimulatedDisk::default();
    let mut server = start(&disk, &["notify-keyspace-events Exh"]);
    server.transcript(
        "a> SET late v PX 30                 < OK
        a> SET early v PX 10                 < OK
        a> HSET h stays v goes v             < 2     ! hset h
        a> HPEXPIRE h 20 FIELDS 1 goes       < [1]   ! hexpire h",
    );
    disk.set_room(Some(0));
    server.transcript(
        "a> PERSIST none                     < 0
        a> HSET h stays w
        clock +50ms
        b> MGET early late                   < [(nil) (nil)]
        b> EXISTS early late                 < 0
        b> TTL late                          < -2
        b> KEYS *                            < [h]
        b> SCAN 0 COUNT 100000               < [\"0\" [h]]
        b> RANDOMKEY                         < h
        b> HGETALL h                         < [stays w]
        b> HGET h goes                       < (nil)",
    );
    disk.set_room(None);
    server.transcript(
        "clock +0ms    a< 0   ! hset h
        clock +0ms     ! expired early   ! hexpired h   ! expired late",
    );
    assert_eq!(start(&disk.kill(), &[]).run("a", "DBSIZE").int(), Some(1));
}

#[test]
fn after_a_failed_sync_the_log_is_written_anew_before_anything_is_acknowledged() {
    let disk = SimulatedDisk::default();
    let mut server = start(&disk, &["appendfsync always"]);
    server.transcript("a> SET old 1   < OK");
    disk.watch(|step, _| if step == Step::Sync { Err(io::Error::other("it broke")) } else { Ok(()) });
    server.transcript(
        "a> SET held 2
        b> SET refused 3   < -MISCONF Errors writing to the AOF file: it broke
        b> GET old         < \"1\"
        clock +3000ms",
    );
    disk.stop_watching();
    server.transcript(
        "clock +9000ms   a< OK
        b> SET new 4     < OK",
    );
    assert_eq!(keys(&disk.power_cut(0), &[]), "held new old");
}

#[test]
fn failing_snapshots_stop_writes_until_one_succeeds() {
    let disk = SimulatedDisk::default();
    let mut server = start(&disk, &["appendonly no"]);
    server.transcript("a> SET old 1   < OK\na> SAVE   < OK");
    disk.set_room(Some(0));
    server.transcript(
        "a> SAVE                                      < -ERR The snapshot could not be saved…
        a> SET new 2                                  < OK
        a> BGSAVE                                     < Background saving started
        a> SET refused 3                              < -MISCONF…
        a> SHUTDOWN                                   < -ERR Errors trying to SHUTDOWN. Check logs.
        a> CONFIG SET stop-writes-on-bgsave-error no  < OK
        a> SET allowed 4                              < OK
        a> CONFIG SET stop-writes-on-bgsave-error yes  < OK",
    );
    assert_eq!(server.run("a", "INFO").info_field("rdb_last_bgsave_status"), "err");
    assert_eq!(disk.files().into_keys().collect::<Vec<_>>(), ["dump.rdb"]);
    assert_eq!(keys(&disk, &[]), "old");
    disk.set_room(None);
    server.transcript("clock +9000ms\na> SET later 5   < OK");
    assert_eq!(keys(&disk, &[]), "allowed new old");
}

#[test]
fn a_compaction_that_does_not_fit_leaves_the_log_working_and_is_tried_ever_more_rarely() {
    let disk = SimulatedDisk::default();
    let mut server = start(&disk, &["auto-aof-rewrite-min-size 1"]);
    disk.watch(|step, path| match step {
        Step::Write if path.to_string_lossy().ends_with("keybell.rdb.tmp") => Err(io::ErrorKind::StorageFull.into()),
        _ => Ok(()),
    });
    for _ in 0..100 {
        assert!(!server.run("a", "INCR n").is_error());
        server.advance(10_000);
    }
    assert!((5..12).contains(&server.run("a", "INFO").info_field("aof_rewrites").parse().unwrap()));
    start(&disk.kill(), &[]).transcript("a> INCR n   < 101");
}
