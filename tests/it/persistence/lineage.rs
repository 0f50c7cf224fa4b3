//! Which of a directory's files are the data: keybell's log, a snapshot, or what Redis left.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{MANIFEST, after, keys, refusal, start, with_edit, without};
use crate::disk::SimulatedDisk;
use crate::harness::Harness;
use crate::{snapshot, support};

const ON: &[&str] = &["appendonly yes"];
const OFF: &[&str] = &["appendonly no"];
const REDIS_MANIFEST: &str = "appendonlydir/appendonly.aof.manifest";
const REDIS_INCREMENT: &str = "appendonlydir/appendonly.aof.1.incr.aof";

/// A snapshot with no lineage, as Redis's are.
fn foreign_dump(key: &str) -> Vec<u8> {
    let mut server = Harness::at_ms(1000);
    server.call("a", &["SET", key, "v"]);
    snapshot::save(&server.engine, snapshot::begin(&server.engine).0)
}

fn records(commands: &[&str]) -> Vec<u8> {
    let mut bytes = Vec::new();
    commands.iter().for_each(|command| support::encode(&mut bytes, &command.split(' ').collect::<Vec<_>>()));
    bytes
}

fn redis_directory(increment: Vec<u8>) -> SimulatedDisk {
    let manifest = "file appendonly.aof.1.base.rdb seq 1 type b\nfile appendonly.aof.1.incr.aof seq 1 type i\n";
    SimulatedDisk::with_files([
        (REDIS_MANIFEST.into(), manifest.into()),
        ("appendonlydir/appendonly.aof.1.base.rdb".into(), foreign_dump("base")),
        (REDIS_INCREMENT.into(), increment),
        ("dump.rdb".into(), foreign_dump("stale")),
    ])
}

#[test]
fn switching_the_log_either_way_between_runs_loses_nothing() {
    for pattern in 0..16 {
        let mut disk = SimulatedDisk::default();
        for run in 0..4 {
            let (settings, end) = if pattern >> run & 1 == 1 { (ON, "PING") } else { (OFF, "SHUTDOWN") };
            disk = after(&disk, settings, &[&format!("SET {run} v"), end]);
        }
        assert_eq!([keys(&disk, ON), keys(&disk, OFF)], ["0 1 2 3"; 2], "pattern {pattern:04b}");
    }
}

#[test]
fn a_server_that_stores_nothing_reads_the_data_and_leaves_it_alone() {
    let disk = after(&SimulatedDisk::default(), ON, &["SET kept v"]);
    let before = disk.files();
    assert_eq!(keys(&disk, &["save "]), "kept");
    assert!(after(&disk, &["save "], &["FLUSHALL", "SHUTDOWN"]).files() == before);
    assert!(after(&SimulatedDisk::default(), &["save "], &["SET k v", "SHUTDOWN"]).files().is_empty());
}

#[test]
fn an_imported_dump_is_not_loaded_again() {
    let disk = SimulatedDisk::with_files([("dump.rdb".into(), foreign_dump("imported"))]);
    assert_eq!(keys(&disk, ON), "imported");
    let disk = after(&disk, ON, &["RENAME imported renamed", "BGREWRITEAOF"]);
    assert_eq!([keys(&disk, ON), keys(&disk, OFF)], ["renamed"; 2]);
    assert_eq!(disk.files()["dump.rdb"], foreign_dump("imported"));
}

#[test]
fn a_dump_that_is_copied_in_beside_data_stops_the_start_until_one_is_chosen() {
    let own = after(&SimulatedDisk::default(), ON, &["SET own v", "SAVE"]);
    let another_keybells = after(&SimulatedDisk::default(), ON, &["SET other v", "SAVE"]).files().remove("dump.rdb");
    for dump in [foreign_dump("other"), another_keybells.unwrap()] {
        let disk = with_edit(&own, "dump.rdb", |file| *file = dump);
        for settings in [ON, OFF] {
            let error = refusal(&disk, settings);
            assert!(
                ["/data/dump.rdb", MANIFEST, "To keep", "To load"].iter().all(|part| error.contains(part)),
                "{error}"
            );
        }
        assert_eq!(keys(&without(&disk, "dump.rdb"), ON), "own");
        assert_eq!(keys(&without(&disk, ".keybell."), ON), "other");
    }
}

#[test]
fn a_dump_may_be_copied_in_where_keybell_has_never_stored_anything() {
    let disk = with_edit(&after(&SimulatedDisk::default(), ON, &[]), "dump.rdb", |file| *file = foreign_dump("copied"));
    assert_eq!(keys(&after(&disk, ON, &["SET new v"]), ON), "copied new");
}

#[test]
fn redis_log_is_taken_over_and_set_aside_whenever_the_power_is_cut() {
    let increment = records(&["SELECT 0", "SET logged v", "XADD x IDMP p m 5-1 f v", "MULTI", "SET torn v"]);
    for settings in [ON, OFF] {
        let (disk, moments) = (redis_directory([b"#TS:1\r\n", &*increment].concat()), Arc::new(Mutex::new(Vec::new())));
        let (before, watched, noted) = (disk.files(), disk.clone(), Arc::clone(&moments));
        disk.watch(move |_, _| {
            noted.lock().push(watched.kill());
            Ok(())
        });
        start(&disk, settings).transcript("a> XADD x IDMP p m * f v   < 5-1");
        disk.stop_watching();
        for (name, bytes) in before {
            let aside = name.replace("appendonlydir/", "appendonlydir/appendonly.aof.from-redis/");
            assert_eq!(disk.files().get(&aside), Some(&bytes), "{aside}");
        }
        assert!(!disk.files().contains_key(REDIS_MANIFEST));
        let saved = after(&disk.kill(), settings, &["SAVE"]).files();
        assert_eq!(saved["appendonlydir/appendonly.aof.from-redis/dump.rdb"], foreign_dump("stale"));
        for (seed, moment) in (0..).zip(moments.lock().iter().chain([&disk])) {
            assert_eq!(keys(&moment.power_cut(seed), settings), "base logged x", "step {seed}");
        }
    }
}

#[test]
fn a_redis_log_that_cannot_be_applied_is_named_and_left_alone() {
    let module = redis_directory(records(&["SET k v", "JSON.SET doc $ 1"]));
    let error = refusal(&module, ON);
    assert!(error.contains(REDIS_INCREMENT) && error.contains("JSON.SET"), "{error}");
    let damaged = redis_directory([&records(&["PING"])[..], b"junk", &records(&["SET k v"])].concat());
    assert!(refusal(&damaged, ON).contains("damaged at offset 14"));
    let huge = redis_directory(b"*2\r\n$3\r\nDEL\r\n$99999999999999\r\nk\r\n".into());
    assert!(refusal(&huge, &["aof-load-truncated no"]).contains(REDIS_INCREMENT));
}

#[test]
fn a_log_that_redis_wrote_beside_keybells_data_stops_the_start() {
    let redis = without(&redis_directory(records(&["SET k v"])), "dump.rdb").files();
    for settings in [ON, OFF] {
        let own = after(&SimulatedDisk::default(), settings, &["SET own v", "SAVE"]).files();
        let error = refusal(&SimulatedDisk::with_files(own.into_iter().chain(redis.clone())), settings);
        assert!(error.contains(REDIS_MANIFEST) && error.contains("To keep keybell's data"), "{error}");
    }
}
