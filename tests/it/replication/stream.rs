//! What a replica makes of its primary's stream, with no socket between them.

use fastrand::Rng;
use keybell::engine::{Engine, Follower};
use keybell::keyspace::{History, Position, Walk};
use keybell::rdb;

use crate::contents::{assert_same, exclusive, logged_contents, random_write};
use crate::disk::SimulatedDisk;
use crate::harness::Harness;
use crate::support::encode;

const READER: u64 = u64::MAX;

#[test]
fn a_replica_ends_equal_wherever_the_stream_is_cut_and_whenever_it_is_killed() {
    for seed in 0..4 {
        let (mut rng, mut disk) = (Rng::with_seed(seed), SimulatedDisk::default());
        let (mut primary, mut replica) = (Harness::at_ms(1000), start_replica(&disk));
        let start = sync(&primary.engine, &mut replica);
        let (mut stream, mut follower, mut arrived) = (Vec::new(), Follower::default(), 0);
        for _ in 0..150 {
            let writes: Vec<_> = (0..rng.usize(1..4)).map(|_| random_write(&mut rng)).collect();
            primary.run("a", "MULTI");
            writes.iter().for_each(|write| _ = primary.call("a", write));
            primary.run("a", "EXEC");
            primary.run("a", ["PUBLISH news hello", "PING"][rng.usize(..2)]);
            primary.advance(rng.i64(0..60));
            read(&primary.engine, &mut stream);
            arrived = rng.usize(arrived..=stream.len());
            let applied = (position(&replica.engine).offset - start.offset) as usize;
            feed(&replica.engine, &mut follower, &stream[applied..arrived]).expect("it applies");
            match rng.u8(..40) {
                0 => _ = replica.run("a", "BGREWRITEAOF"),
                1 => _ = replica.run("a", "CONFIG SET notify-keyspace-events Kx"),
                _ => {}
            }
            let before = position(&replica.engine);
            feed(&replica.engine, &mut follower, &stream[(before.offset - start.offset) as usize..])
                .expect("it applies");
            arrived = stream.len();
            if rng.u8(..25) == 0 && position(&replica.engine) != before {
                replica.run("a", "PING");
                disk = disk.kill();
                (replica, follower) = (start_replica(&disk), Follower::default());
            }
            assert_eq!(position(&replica.engine), position(&primary.engine), "seed {seed}");
        }
        assert_same(&logged_contents(&replica.engine), &logged_contents(&primary.engine), &format!("seed {seed}"));
    }
}

#[test]
fn a_replica_hides_overdue_keys_and_announces_what_its_primary_does() {
    let mut replica = synced_replica();
    replica.transcript("effects off");
    apply(&replica, &["SET k v PXAT 1050", "HSETEX h PXAT 1050 FIELDS 1 f v", "HSET h g w"]);
    replica.transcript(
        "clock +51ms
        effects on
        a> GET k                 < (nil)
        a> HGETALL h             < [g w]
        a> HGET h f              < (nil)
        a> DBSIZE                < 2
        a> SET k v               < -READONLY You can't write against a read only replica.",
    );
    // The primary's clock is what counts.
    apply(&replica, &["APPEND k w", "PERSIST k"]);
    replica.transcript("a> GET k   < vw   ! append k   ! persist k   = APPEND k w   = PERSIST k");
    apply(&replica, &["DEL k"]);
    replica.transcript("a> GET k   < (nil)   ! del k   = DEL k");
}

#[test]
fn sweeping_a_stream_leaves_its_time_out_to_the_primary() {
    let mut replica = synced_replica();
    let mut requests: Vec<_> = (1..=3000).map(|id| format!("XADD x {id} f v")).collect();
    let rest =
        ["XGROUP CREATE x g 0", "XREADGROUP GROUP g c STREAMS x >", "PEXPIREAT x 1050", "XGROUP DELCONSUMER x g c"];
    requests.extend(rest.map(String::from));
    apply(&replica, &requests.iter().map(String::as_str).collect::<Vec<_>>());
    assert!(replica.engine.keyspace.has_own_deadlines());
    replica.skip(51);
    while replica.engine.keyspace.has_own_deadlines() {
        replica.engine.expire_own_slice();
    }
    apply(&replica, &["PERSIST x"]);
    replica.transcript("effects off\na> XLEN x   < 3000");
}

#[test]
fn a_replica_repeats_what_it_would_refuse_a_client_as_too_costly() {
    let mut replica = synced_replica();
    let members: String = (0..10_000).map(|member| format!(" {member}")).collect();
    let costly = format!("ZINTERSTORE d 2001 one{}", " many".repeat(2000));
    apply(&replica, &["SADD one 7", &format!("SADD many{members}"), &costly]);
    replica.transcript("effects off\na> ZSCORE d 7   < \"2001\"");
}

#[test]
fn promotion_expires_and_feeds_all_that_is_overdue() {
    let (mut primary, mut replica) = (Harness::at_ms(1000), Harness::at_ms(1000));
    replica.run("a", "REPLICAOF primary 6379");
    primary.run("a", "NOTIFY CREATE early MATCH order:*");
    sync(&primary.engine, &mut replica);
    for command in
        ["NOTIFY CREATE late MATCH order:2", "XGROUP CREATE late g 0", "CONFIG SET notify-keyspace-events Ex"]
    {
        primary.run("a", command);
    }
    for command in ["SET order:1 first PX 10", "SET order:2 second PX 100"] {
        primary.run("a", command);
    }
    primary.advance(11);
    let mut stream = Vec::new();
    read(&primary.engine, &mut stream);
    feed(&replica.engine, &mut Follower::default(), &stream).expect("it applies");
    replica.transcript(
        "effects off
        clock +500ms
        a> XLEN early                          < 1
        a> XLEN late                           < 0
        a> CONFIG GET notify-keyspace-events   < [notify-keyspace-events xE]
        s> SUBSCRIBE __keyevent@0__:expired    < [subscribe __keyevent@0__:expired 1]
        a> REPLICAOF NO ONE                    < OK
        clock +1ms                             s< [message __keyevent@0__:expired order:2]
        a> XLEN early                          < 2
        a> XREADGROUP GROUP g c STREAMS late >
           < [[late [[1501-0 [event expired key order:2 type string deadline \"1100\" value second]]]]]",
    );
}

#[test]
fn a_transaction_shows_only_once_all_of_it_has_come() {
    let (mut replica, mut follower) = (synced_replica(), Follower::default());
    let stream = records(&["SET before 1", "MULTI", "SET a 1", "SET b 2", "EXEC"]);
    let applied = feed(&replica.engine, &mut follower, &stream[..stream.len() - 1]).expect("it applies");
    replica.transcript("effects off\n a> MGET before a b   < [\"1\" (nil) (nil)]");
    feed(&replica.engine, &mut follower, &stream[applied..]).expect("it applies");
    replica.transcript("a> MGET a b   < [\"1\" \"2\"]");
}

#[test]
fn what_cannot_be_applied_is_named_and_nothing_after_it_is() {
    for (command, complaint) in [
        ("ARSET k 0 x", "keybell cannot apply the command ARSET"),
        ("CONFIG SET maxmemory 1", "keybell cannot apply the command CONFIG"),
        ("LPUSH before x", "lpush failed: WRONGTYPE"),
        ("SELECT 99", "select failed: ERR DB index is out of range"),
        ("PING keybell:2:novelty:1", "keybell:2:novelty needs a later version of keybell"),
    ] {
        let mut replica = synced_replica();
        let (start, stream) = (position(&replica.engine), records(&["SET before 1", command, "SET after 1"]));
        let error = feed(&replica.engine, &mut Follower::default(), &stream).expect_err("it stops");
        assert!(error.to_string().starts_with(complaint), "{error}");
        assert_eq!(position(&replica.engine).offset - start.offset, records(&["SET before 1"]).len() as u64);
        replica.transcript("effects off\n a> MGET before after   < [\"1\" (nil)]");
    }
}

#[test]
fn half_a_transaction_is_stored_but_never_resumed_from() {
    let disk = SimulatedDisk::default();
    let mut replica = start_replica(&disk);
    sync(&Harness::at_ms(1000).engine, &mut replica);
    let stream = records(&["SELECT 3", "MULTI", "SET a 1", "LPUSH a x", "EXEC"]);
    feed(&replica.engine, &mut Follower::default(), &stream).expect_err("it stops");
    replica.run("a", "PING");
    for mut replica in [start_replica(&disk.kill()), replica] {
        assert_eq!(replica.engine.keyspace.journal.history(History::position), None);
        replica.transcript("effects off\n a> SELECT 3   < OK\n a> GET a   < \"1\"");
    }
}

#[test]
fn a_writable_replica_keeps_its_own_writes_out_of_the_stream() {
    let disk = SimulatedDisk::default();
    let mut replica = start_replica(&disk);
    let start = sync(&Harness::at_ms(1000).engine, &mut replica);
    apply(&replica, &["SELECT 1", "SET overdue old PXAT 999"]);
    replica.transcript(
        "a> CONFIG SET replica-read-only no   < OK
        a> SET own 1                          < OK
        a> SELECT 1                           < OK
        a> APPEND overdue new                 < 3
        a> SELECT 2                           < OK
        a> SET own 2                          < OK",
    );
    apply(&replica, &["SET theirs 1"]);
    replica.run("a", "PING");
    let mut restarted = start_replica(&disk.kill());
    let streamed = records(&["SELECT 1", "SET overdue old PXAT 999", "SET theirs 1"]).len() as u64;
    assert_eq!(position(&restarted.engine), Position { offset: start.offset + streamed, database: 1, ..start });
    restarted.transcript(
        "a> GET own   < \"1\"\n a> SELECT 1   < OK\n a> MGET overdue theirs   < [new \"1\"]\n a> DBSIZE   < 2",
    );
}

#[test]
fn a_crash_during_a_full_sync_leaves_the_old_data_or_the_new() {
    let (disk, mut primary) = (SimulatedDisk::default(), Harness::at_ms(1000));
    let mut replica = Harness::on_disk(&disk, 1000, &[]).expect("it starts");
    replica.transcript("a> SET old 1   < OK\n a> REPLICAOF primary 6379   < OK");
    primary.run("a", "SET new 1");
    let (watched, (crashes, crashed)) = (disk.clone(), std::sync::mpsc::channel());
    disk.watch(move |_, _| crashes.send(watched.kill()).map_err(|_| std::io::ErrorKind::BrokenPipe.into()));
    let position = sync(&primary.engine, &mut replica);
    disk.stop_watching();
    let outcome = |disk: SimulatedDisk| {
        let mut restarted = start_replica(&disk);
        (
            restarted.run("a", "KEYS *").items().iter().map(|key| key.text()).collect(),
            restarted.engine.keyspace.journal.history(History::position),
        )
    };
    let mut outcomes: Vec<(String, _)> = crashed.try_iter().chain([disk.kill()]).map(outcome).collect();
    outcomes.dedup();
    assert_eq!(outcomes, [("old".into(), None), ("new".into(), Some(position))]);
}

fn start_replica(disk: &SimulatedDisk) -> Harness {
    Harness::on_disk(disk, 1000, &["replicaof primary 6379"]).expect("it starts")
}

fn synced_replica() -> Harness {
    let mut replica = Harness::at_ms(1000);
    replica.run("a", "REPLICAOF primary 6379");
    exclusive(&replica.engine).edit_history(true, |history| history.start_at(Position::default()));
    replica
}

/// A full sync, after which the primary holds its stream for `read`.
fn sync(primary: &Engine, replica: &mut Harness) -> Position {
    let (mut db, config, mut file) = (exclusive(primary), primary.config(), Vec::new());
    let (position, snapshot) =
        (primary.share_from_here(&mut db).expect("a stream"), db.begin_snapshot().expect("none yet"));
    assert!(primary.keyspace.journal.add_reader(READER, position.id, position.offset));
    let fields = keybell::engine::state::fields(primary, &db);
    rdb::save(snapshot, Walk::Within(&mut db), &config, &fields, &mut file, |_| true).expect("memory has room");
    let (dataset, summary) = rdb::load(&mut &*file, &config, 0, drop).expect("it loads");
    replica.engine.adopt(&mut exclusive(&replica.engine), dataset, &summary, position).expect("it is usable");
    replica.run("a", "PING");
    position
}

fn read(primary: &Engine, stream: &mut Vec<u8>) {
    let journal = &primary.keyspace.journal;
    while journal.history(|history| history.unread(READER)) > Some(0) {
        journal.read(READER, stream);
    }
}

fn feed(replica: &Engine, follower: &mut Follower, input: &[u8]) -> anyhow::Result<usize> {
    if follower.has_unit(input)? { follower.apply(replica, exclusive(replica), input) } else { Ok(0) }
}

fn apply(replica: &Harness, commands: &[&str]) {
    feed(&replica.engine, &mut Follower::default(), &records(commands)).expect("it applies");
}

fn records(commands: &[&str]) -> Vec<u8> {
    let mut records = Vec::new();
    commands.iter().for_each(|command| encode(&mut records, &command.split(' ').collect::<Vec<_>>()));
    records
}

fn position(engine: &Engine) -> Position {
    engine.keyspace.journal.history(History::position).expect("it is in a stream")
}
