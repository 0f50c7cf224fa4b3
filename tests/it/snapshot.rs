//! Snapshots taken while the data changes.

use std::io::{self, ErrorKind};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Waker};

use fastrand::Rng;
use keybell::config::Config;
use keybell::engine::{Engine, Peer};
use keybell::keyspace::{Snapshot, Walk};
use keybell::{memory, protocol, rdb};

use crate::contents::{Contents, assert_same, contents, describe, exclusive, random_write};
use crate::disk::SimulatedDisk;
use crate::harness::Harness;
use crate::support;

#[test]
fn a_snapshot_holds_exactly_its_moment_whatever_happens_between_its_slices() {
    for seed in 0..6 {
        let (mut rng, mut harness) = (Rng::with_seed(seed), Harness::at_ms(1000));
        for round in 0..3 {
            (0..200).for_each(|_| _ = harness.call("a", &random_write(&mut rng)));
            let (mut snapshot, moment) = begin(&harness.engine);
            // The last round follows a snapshot that was cancelled or dropped half way.
            let (mut seen, mut batch) = (Contents::new(), Vec::new());
            let slices = if round == 1 { 300 } else { usize::MAX };
            let finished = (0..slices).any(|_| {
                if rng.bool() {
                    harness.call("a", &random_write(&mut rng));
                    harness.advance(rng.i64(0..3));
                }
                let more = snapshot.read(&mut Walk::Beside(&harness.engine.keyspace), &mut batch);
                for frozen in batch.drain(..) {
                    let key = (frozen.database, frozen.entry.key().escape_ascii().to_string());
                    assert_eq!(seen.insert(key, describe(&frozen.entry)), None, "seed {seed}: a key came twice");
                }
                !more
            });
            if finished {
                assert_same(&seen, &moment, &format!("seed {seed}, round {round}"));
            } else if seed % 2 == 0 {
                snapshot.cancel(&mut Walk::Beside(&harness.engine.keyspace));
            }
        }
    }
}

#[test]
fn removed_keys_that_wait_for_a_snapshot_do_not_count_towards_maxmemory() {
    let (count, value) = (32, "v".repeat(1 << 20));
    for removal in ["FLUSHALL".into(), (0..count).fold("DEL".to_owned(), |command, key| format!("{command} {key}"))] {
        // It has no log, whose buffers would be exempt too.
        let mut harness = Harness::on_disk(&SimulatedDisk::default(), 1000, &["save "]).expect("the server starts");
        (0..count).for_each(|key| _ = harness.call("a", &["SET", &key.to_string(), &value]));
        let (mut snapshot, mut batch) = (exclusive(&harness.engine).begin_snapshot().expect("the first"), Vec::new());
        harness.run("a", &removal);
        assert!(memory::exempt() >= count * value.len(), "{removal}");
        snapshot.read(&mut Walk::Beside(&harness.engine.keyspace), &mut batch);
        assert!(memory::exempt() >= count * value.len(), "{removal}, while they are written");
    }
}

#[test]
fn a_file_saved_beside_a_writing_thread_loads_as_its_moment() {
    for seed in 0..4 {
        let (mut rng, mut harness) = (Rng::with_seed(seed), Harness::at_ms(1000));
        (0..500).for_each(|_| _ = harness.call("a", &random_write(&mut rng)));
        let (engine, saved) = (&harness.engine, AtomicBool::new(false));
        let (file, moment) = std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut session = engine.connect(Peer { is_local: true, ..Peer::default() }).expect("admitted");
                while !saved.load(Relaxed) {
                    let mut request = Vec::new();
                    support::encode(&mut request, &random_write(&mut rng));
                    engine.run(&mut session, &request, &mut protocol::Reply::default(), None);
                }
            });
            let (snapshot, moment) = begin(engine);
            let file = save(engine, snapshot);
            saved.store(true, Relaxed);
            (file, moment)
        });
        assert_same(&contents(&mut exclusive(&load(&file).engine)), &moment, &format!("seed {seed}"));
    }
}

#[test]
fn keys_survive_tables_that_split_and_shrink_under_the_walk() {
    let mut harness = Harness::at_ms(1000);
    // All in one shard, so that its table has many parts.
    let in_first_shard = |name: &String| keybell::keyspace::Key::new(name.as_bytes()).spare_bits().is_multiple_of(512);
    let names: Vec<_> = (0..).map(|number: u32| number.to_string()).filter(in_first_shard).take(3000).collect();
    let (old, new) = names.split_at(1600);
    old.iter().for_each(|name| _ = harness.call("a", &["SET", name, "old"]));
    let (mut snapshot, moment) = begin(&harness.engine);
    let (mut batch, mut seen) = (Vec::new(), Vec::new());
    for (command, names) in [("INCR", new), ("DEL", &names[3..]), ("DEL", &[])].into_iter().cycle() {
        let more = snapshot.read(&mut Walk::Beside(&harness.engine.keyspace), &mut batch);
        seen.extend(batch.drain(..).map(|frozen| describe(&frozen.entry)));
        if !more {
            break;
        } else if seen.len() < old.len() {
            names.iter().for_each(|name| _ = harness.call("a", &[command, name]));
        }
    }
    assert!(seen.iter().eq(moment.values()));
}

#[test]
fn one_snapshot_runs_at_a_time_and_a_failed_one_makes_way() {
    let mut harness = Harness::at_ms(1000);
    harness.run("a", "MSET a 1 b 2 c 3");
    let (engine, config) = (&harness.engine, Config::default());
    let (snapshot, moment) = begin(engine);
    assert!(exclusive(engine).begin_snapshot().is_none());
    let cancelled = rdb::save(snapshot, Walk::Beside(&engine.keyspace), &config, &[], &mut io::sink(), |_| false);
    assert_eq!(cancelled.expect_err("it was told to stop").kind(), ErrorKind::Interrupted);
    let full =
        rdb::save(begin(engine).0, Walk::Beside(&engine.keyspace), &config, &[], &mut &mut [0; 20][..], |_| true);
    assert_eq!(full.expect_err("there is no room").kind(), ErrorKind::WriteZero);

    let (mut db, mut file) = (exclusive(engine), Vec::new());
    let snapshot = db.begin_snapshot().expect("none is under way");
    rdb::save(snapshot, Walk::Within(&mut db), &config, &[], &mut file, |_| true).expect("memory has room");
    assert_same(&contents(&mut exclusive(&load(&file).engine)), &moment, "under the gate");
}

#[test]
fn writers_that_outrun_the_snapshot_wait_until_it_catches_up() {
    let mut harness = Harness::at_ms(1000);
    let (value, count) = ("v".repeat(1 << 20), 40);
    (0..count).for_each(|key| _ = harness.call("a", &["SET", &key.to_string(), &value]));
    let (mut snapshot, engine) = (exclusive(&harness.engine).begin_snapshot().expect("the first"), &harness.engine);
    let mut session = engine.connect(Peer { is_local: true, ..Peer::default() }).expect("admitted");
    let mut outran = |request: String| {
        engine.run(&mut session, request.as_bytes(), &mut protocol::Reply::default(), None).outran_snapshot
    };
    assert!(!outran("SET 0 new\r\n".into()));
    assert!((1..count).any(|key| outran(format!("SET {key} new\r\n"))));
    assert!(!outran("GET 0\r\nSET 0 newer\r\nSET fresh key\r\n".into()), "these add nothing to the backlog");

    let (mut room, mut context) = (pin!(engine.keyspace.snapshot_room()), Context::from_waker(Waker::noop()));
    assert!(room.as_mut().poll(&mut context).is_pending());
    snapshot.read(&mut Walk::Beside(&engine.keyspace), &mut Vec::new());
    assert!(room.poll(&mut context).is_ready());
}

#[test]
fn loading_is_silent_and_leaves_what_is_overdue_to_the_timers() {
    let mut source = Harness::at_ms(10);
    source.transcript(
        "effects off
        a> SET late v PX 30                   < OK
        a> HSETEX h PX 20 FIELDS 1 f v        < 1
        a> SET early v PX 10                  < OK",
    );
    let file = save(&source.engine, begin(&source.engine).0);
    load(&file).transcript(
        "a> DBSIZE    < 3
        clock +0ms    ! expired early  ! hexpired h  ! del h  ! expired late  = DEL early  = HDEL h f  = DEL late",
    );
}

#[test]
fn a_file_keeps_what_the_eviction_policy_goes_by() {
    let cases = [("allkeys-lru", "IDLETIME", 70), ("volatile-lfu", "FREQ", 70), ("noeviction", "IDLETIME", 0)];
    for (policy, measure, wanted) in cases {
        let mut harness = Harness::at_ms(1000);
        harness.call("a", &["CONFIG", "SET", "maxmemory-policy", policy]);
        harness.run("a", "SET k v");
        let payload = harness.run("a", "DUMP k").bytes().expect("a payload").to_vec();
        harness.call("a", &[b"RESTORE", &b"k"[..], b"0", &payload, b"REPLACE", measure.as_bytes(), b"70"]);
        let (engine, file) = (&harness.engine, save(&harness.engine, begin(&harness.engine).0));
        exclusive(engine).install(rdb::load(&mut &*file, &engine.config(), 1000, drop).expect("the file is sound").0);
        assert_eq!(harness.call("a", &["OBJECT", measure, "k"]).int(), Some(wanted), "{policy}");
    }
}

pub fn begin(engine: &Engine) -> (Snapshot, Contents) {
    let mut db = exclusive(engine);
    (db.begin_snapshot().expect("none is under way"), contents(&mut db))
}

pub fn save(engine: &Engine, snapshot: Snapshot) -> Vec<u8> {
    let mut file = Vec::new();
    rdb::save(
        snapshot,
        Walk::Beside(&engine.keyspace),
        &engine.config(),
        &[("note".into(), b"12".into())],
        &mut file,
        |_| true,
    )
    .expect("memory has room");
    file
}

pub fn load(mut file: &[u8]) -> Harness {
    let harness = Harness::at_ms(1000);
    let (dataset, _) = rdb::load(&mut file, &Config::default(), 1000, drop).expect("the file is sound");
    exclusive(&harness.engine).install(dataset);
    harness
}
