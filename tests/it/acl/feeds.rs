//! A feed shows the values of the keys that it matches, so it takes the right to read them.

use crate::disk::SimulatedDisk;
use crate::harness::{Harness, transcript};

#[test]
fn a_rule_is_covered_by_all_keys_the_same_glob_or_a_prefix() {
    let mut server = Harness::at_ms(1000);
    for (rights, pattern, is_covered) in [
        ("~*", "*", true),
        ("~feed %R~*", "*", true),
        ("~feed %R~order:[0-9]*", "order:[0-9]*", true),
        ("~feed %R~order*", "order:?", true),
        ("~feed ~order:*", "order*", false),
        ("~feed ~order:*", "*", false),
        ("~feed ~order:?", "order:*", false),
        ("~feed %W~order:*", "order:*", false),
        ("~feed (+ttl ~*)", "order:*", false),
        ("~order:*", "order:*", false),
    ] {
        server.run("a", "NOTIFY DROP feed");
        server.run("a", &format!("ACL SETUSER ann reset on nopass +@all {rights}"));
        server.run("b", "AUTH ann any");
        let create = format!("NOTIFY CREATE feed MATCH {pattern}");
        let mut replies = vec![server.run("b", &create)];
        server.run("a", &create);
        let uses = ["XRANGE feed - +", "DUMP feed", "NOTIFY CREATE feed MATCH feed", "NOTIFY DROP feed"];
        replies.extend(uses.map(|command| server.run("b", command)));
        for reply in replies {
            assert_eq!(!reply.text().starts_with("NOPERM"), is_covered, "{rights} on {pattern}: {reply:?}");
        }
    }
}

#[test]
fn a_stream_that_becomes_a_feed_is_closed_to_those_who_were_waiting_on_it() {
    transcript(
        "
        effects off
        a> ACL SETUSER ann on nopass +@all ~feed   < OK
        b> AUTH ann any                    < OK
        c> AUTH ann any                    < OK
        b> XREAD BLOCK 0 STREAMS feed 0
        c> MULTI                           < OK
        c> XRANGE feed - +                 < QUEUED
        a> NOTIFY CREATE feed              < OK
            b< -NOPERM No permissions to access a key: a feed needs read access to all that its rule matches
        c> EXEC                            < [-NOPERM ACLs rules changed…
        ",
    );
}

#[test]
fn the_feed_that_counts_is_that_of_the_database_in_which_a_command_runs() {
    transcript(
        r#"
        effects off
        a> SELECT 1                        < OK
        a> NOTIFY CREATE feed              < OK
        a> ACL SETUSER ann on nopass +@all ~feed   < OK
        b> AUTH ann any                    < OK
        b> XLEN feed                       < 0
        b> EVAL "redis.call('select', 1) return redis.call('xlen', 'feed')" 1 feed   < -ERR ACL failure in script…
        b> MULTI                           < OK
        b> SELECT 1                        < QUEUED
        b> XLEN feed                       < QUEUED
        b> EXEC                            < [OK -NOPERM…
        "#,
    );
}

#[test]
fn entries_need_the_rights_of_the_rule_that_wrote_them_for_as_long_as_they_stay() {
    for (ending, compacts) in [("NOTIFY DROP feed", false), ("NOTIFY CREATE feed MATCH order:* EVENTS set", true)] {
        let disk = SimulatedDisk::default();
        let start = |disk: &SimulatedDisk| {
            let mut server = Harness::on_disk(disk, 1000, &[]).unwrap();
            server.transcript("a> ACL SETUSER ann on nopass +@all ~feed ~order:*  < OK\nb> AUTH ann any  < OK");
            server
        };
        let mut server = start(&disk);
        for command in ["NOTIFY CREATE feed EVENTS set", "MULTI", "SET secret 1", ending, "EXEC", "XADD feed 2000 f v"]
        {
            assert!(!server.run("a", command).is_error(), "{command}");
        }
        if compacts {
            server.run("a", "BGREWRITEAOF");
        }
        for mut server in [start(&disk.kill()), server] {
            server.transcript(
                "
                b> XRANGE feed - +          < -NOPERM…
                b> RENAME feed order:1      < -NOPERM…
                b> NOTIFY CREATE feed MATCH order:1   < -NOPERM…
                a> XDEL feed 1000-0         < 1
                b> XRANGE feed - +          < [[2000-0 [f v]]]
                ",
            );
        }
    }
}

#[test]
fn the_rights_of_a_dropped_rule_follow_its_entries_through_swapdb() {
    let disk = SimulatedDisk::default();
    let start = |disk: &SimulatedDisk| {
        let mut server = Harness::on_disk(disk, 1000, &[]).unwrap();
        server.transcript("a> ACL SETUSER ann on nopass +@all ~feed  < OK\nb> AUTH ann any  < OK\nb> SELECT 1  < OK");
        server
    };
    let mut server = start(&disk);
    server.transcript(
        "
        a> NOTIFY CREATE feed EVENTS set    < OK
        a> SET secret 1                     < OK
        a> NOTIFY DROP feed                 < 1
        b> XREAD BLOCK 0 STREAMS feed 0
        a> SWAPDB 0 1                       < OK   b< -NOPERM…
        ",
    );
    for mut server in [start(&disk.kill()), server] {
        server.transcript(
            "
            b> XRANGE feed - +      < -NOPERM…
            b> SELECT 0             < OK
            b> XADD feed 1 f v      < 1-0
            b> SWAPDB 1 0           < OK
            b> XRANGE feed - +      < -NOPERM…
            ",
        );
    }
}
