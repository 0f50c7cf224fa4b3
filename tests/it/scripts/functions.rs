//! Function libraries.

use crate::disk::SimulatedDisk;
use crate::harness::Harness;
use crate::support::Reply;

/// Its function counts up from `start`.
fn library(name: &str, function: &str, start: u32) -> String {
    format!(
        "#!lua name={name}\nlocal n = {start} redis.register_function('{function}', function() n = n + 1 return math.floor(n) end)"
    )
}

#[test]
fn a_library_keeps_its_locals_and_is_replaced_whole_or_not_at_all() {
    let mut harness = Harness::at_ms(1000);
    let mut load = |source: &str| harness.call("a", &["FUNCTION", "LOAD", "REPLACE", source]).text();
    assert_eq!([load(&library("a", "f", 0)), load(&library("b", "g", 10))], ["a", "b"]);
    assert_eq!(load(&library("a", "G", 20)), "ERR Function G already exists");
    assert_eq!(load("#!lua name=a\n"), "ERR No functions registered");
    assert_eq!(load(&library("b", "h", 30)), "b");
    assert_eq!(harness.observe()["="].len(), 3);
    harness.transcript(
        "a> FCALL f 0             < 1
         a> FCALL F 0             < 2
         a> FCALL g 0             < -ERR Function not found
         a> FCALL_RO h 0          < -ERR Can not execute a script with write flag using *_ro command.
         a> FUNCTION DELETE a     < OK   = same
         a> FUNCTION DELETE a     < -ERR Library not found
         a> FUNCTION LIST         < [[library_name b engine LUA functions [[name h description (nil) flags []]]]]
         a> FUNCTION FLUSH        < OK   = same
         a> FCALL h 0             < -ERR Function not found",
    );
}

#[test]
fn restoring_follows_its_policy() {
    let mut harness = Harness::at_ms(1000);
    harness.call("a", &["FUNCTION", "LOAD", &library("a", "f", 0)]);
    let payload = harness.run("a", "FUNCTION DUMP");
    harness.call("a", &["FUNCTION", "LOAD", "REPLACE", &library("a", "f", 10)]);
    harness.call("a", &["FUNCTION", "LOAD", &library("b", "g", 20)]);
    let mut restore = |policy: &str| {
        let request = [&b"FUNCTION"[..], b"RESTORE", payload.bytes().expect("a payload"), policy.as_bytes()];
        (harness.call("a", &request).text(), ["f", "g"].map(|name| harness.call("a", &["FCALL", name, "0"]).int()))
    };
    assert_eq!(restore("APPEND"), ("ERR Library a already exists".into(), [Some(11), Some(21)]));
    assert_eq!(restore("REPLACE"), ("OK".into(), [Some(1), Some(22)]));
    assert_eq!(restore("FLUSH"), ("OK".into(), [Some(1), None]));
}

#[test]
fn libraries_survive_a_restart_from_the_log_or_a_snapshot() {
    for (setting, last) in [("appendonly yes", "PING"), ("appendonly yes", "BGREWRITEAOF"), ("appendonly no", "SAVE")] {
        let disk = SimulatedDisk::default();
        let mut harness = Harness::on_disk(&disk, 1000, &[setting]).expect("it starts");
        harness.call("a", &["FUNCTION", "LOAD", &library("a", "f", 0)]);
        harness.call("a", &["FUNCTION", "LOAD", &library("b", "g", 0)]);
        ["FUNCTION DELETE b", "FLUSHALL", last]
            .into_iter()
            .for_each(|request| assert!(!harness.run("a", request).is_error()));
        let mut harness = Harness::on_disk(&disk.kill(), 2000, &[setting]).expect("it starts again");
        assert_eq!(harness.run("a", "FCALL f 0"), Reply::Int(1), "after {last}");
        assert_eq!(harness.run("a", "INFO").info_field("number_of_libraries"), "1");
    }
}
