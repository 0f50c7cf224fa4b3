//! What clients see of a restart: loading, stored flags, and timers that ran out meanwhile.

use super::{after, start};
use crate::disk::SimulatedDisk;
use crate::harness::Harness;

#[test]
fn while_loading_only_commands_that_need_no_data_run() {
    let disk = after(&SimulatedDisk::default(), &[], &["SET k v"]);
    let mut server = Harness::loading(&disk, 1000, &[]).unwrap();
    server.transcript(
        "a> GET k          < -LOADING Redis is loading the dataset in memory
        a> SET k w         < -LOADING…
        a> PING            < -LOADING…
        a> SAVE            < -LOADING…
        a> SELECT 0        < OK
        b> SUBSCRIBE c     < [subscribe c 1]",
    );
    let info = server.run("a", "INFO persistence");
    assert_eq!(
        ["loading", "loading_loaded_perc", "loading_eta_seconds"].map(|name| info.info_field(name)),
        ["1", "0.00", "1"]
    );
    server.load().unwrap();
    server.transcript("a> GET k   < v");
    let info = server.run("a", "INFO persistence");
    assert_eq!(["loading", "rdb_last_load_keys_loaded"].map(|name| info.info_field(name)), ["0", "1"]);
}

#[test]
fn the_time_left_follows_from_the_pace_so_far() {
    use keybell::clock::Time;
    let loading = keybell::storage::Loading { started: Time::from_millis(1000), total_bytes: 400, loaded_bytes: 100 };
    assert_eq!((loading.percent(), loading.seconds_left(Time::from_millis(3000))), (25.0, 6));
}

#[test]
fn keys_that_fell_due_meanwhile_are_announced_once_in_deadline_order() {
    let writes =
        ["CONFIG SET notify-keyspace-events Ex", "SET c v PX 30", "SET a v PX 10", "SET d v EX 99", "SET b v PX 20"];
    for (settings, end) in [(&[][..], "PING"), (&[], "BGREWRITEAOF"), (&["appendonly no"], "SHUTDOWN")] {
        let disk = after(&SimulatedDisk::default(), settings, &[&writes[..], &[end]].concat());
        Harness::on_disk(&disk, 5000, &[]).unwrap().transcript("clock +0ms   ! expired a   ! expired b   ! expired c");
        Harness::on_disk(&disk.kill(), 6000, &[]).unwrap().transcript("clock +0ms\na> PTTL d   < 94000");
    }
}

#[test]
fn stored_flags_give_way_to_flags_in_the_settings() {
    let flags = |disk: &SimulatedDisk, settings: &[&str]| {
        start(&disk.kill(), settings).run("a", "CONFIG GET notify-keyspace-events").items()[1].text()
    };
    let disk = after(&SimulatedDisk::default(), &[], &["CONFIG SET notify-keyspace-events Ex"]);
    assert_eq!(flags(&disk, &[]), "xE");
    assert_eq!(flags(&disk, &["notify-keyspace-events "]), "xE");
    assert_eq!(flags(&disk, &["notify-keyspace-events Kg"]), "gK");
    assert_eq!(flags(&after(&disk, &[], &["CONFIG SET notify-keyspace-events ", "BGREWRITEAOF"]), &[]), "");
}

#[test]
fn flags_that_are_set_while_loading_stay_and_are_stored() {
    let disk = after(&SimulatedDisk::default(), &[], &["CONFIG SET notify-keyspace-events Ex"]);
    let mut server = Harness::loading(&disk, 1000, &[]).unwrap();
    server.transcript("a> CONFIG SET notify-keyspace-events Kg   < OK");
    server.load().unwrap();
    server.transcript("a> CONFIG GET notify-keyspace-events   < [notify-keyspace-events gK]");
    start(&disk.kill(), &[]).transcript("a> CONFIG GET notify-keyspace-events   < [notify-keyspace-events gK]");
}
