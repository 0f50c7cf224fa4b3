//! NOTIFY, the directive, and rules as data.

use super::{entries, figure, run_all, server};
use crate::disk::SimulatedDisk;
use crate::harness::{Harness, show};

#[test]
fn rules_are_listed_replaced_and_dropped() {
    server(&[]).transcript(
        "
        effects off
        a> HELLO 3                  < {server…
        a> NOTIFY CREATE f          < OK
        a> SET k v PX 5             < OK
        clock +6ms
        clock +10ms
        a> NOTIFY LIST
            < [{stream f match * events expired,hexpired maxvalue (nil) maxlen (nil) groups 0 backlog 1 oldest-age-ms 10 written 1 dropped 0 durable 1}]
        a> notify create f maxlen 9 match k* events SET,del,set maxvalue 0    < OK
        a> NOTIFY LIST              < [{stream f match k* events del,set maxvalue 0 maxlen 9 groups 0 backlog 1 …
        a> SELECT 1                 < OK
        a> NOTIFY LIST              < []
        a> NOTIFY DROP f            < 0
        a> SELECT 0                 < OK
        a> NOTIFY DROP f            < 1
        a> SET k v                  < OK
        a> XLEN f                   < 1
        a> DEL f                    < 1
        a> EXISTS f                 < 0
        ",
    );
}

#[test]
fn repeating_a_rule_logs_nothing() {
    server(&["NOTIFY CREATE f MATCH k*"]).transcript("a> NOTIFY CREATE f MATCH k* EVENTS hexpired,expired  < OK");
}

#[test]
fn a_bad_rule_names_its_fault_and_changes_nothing() {
    let mut server = server(&["SET text x", "XADD last 18446744073709551615-0 a b"]);
    server.transcript(&format!(
        "
        a> NOTIFY CREATE f EVENTS expired,expird    < -ERR unknown event 'expird': …
        a> NOTIFY CREATE f EVENTS expired,          < -ERR unknown event '': …
        a> NOTIFY CREATE f MAXLEN 0                 < -ERR MAXLEN must be a number of entries, 1 or more
        a> NOTIFY CREATE f MAXVALUE 1k              < -ERR MAXVALUE must be a number of bytes, 0 or more
        a> NOTIFY CREATE f MAXVALUE -1              < -ERR MAXVALUE must be…
        a> NOTIFY CREATE f match                    < -ERR syntax error, MATCH needs a value
        a> NOTIFY CREATE f MATCH a MATCH b          < -ERR syntax error, MATCH is given twice
        a> NOTIFY CREATE f order:*                  < -ERR syntax error, unknown option 'order:*': …
        a> NOTIFY CREATE f MATCH {:01025}           < -ERR a feed's pattern may have at most 1024 bytes
        a> NOTIFY CREATE text                       < -WRONGTYPE a feed needs a stream, and this key holds a string
        a> NOTIFY CREATE last                       < -ERR a feed's stream cannot take so high an ID…
        a> NOTIFY LIST                              < []
        a> EXISTS f                                 < 0
        ",
        0
    ));
}

#[test]
fn the_number_of_feeds_is_limited() {
    let mut server = Harness::on_disk(&SimulatedDisk::default(), 1000, &["save "]).unwrap();
    let rules: Vec<_> = (0..1024)
        .map(|number| keybell::keyspace::Rule {
            database: 0,
            stream: format!("f{number}").into_bytes().into(),
            pattern: (*b"x").into(),
            events: Default::default(),
            max_value: None,
            max_len: None,
        })
        .map(|rule| (rule, 0))
        .collect();
    server.engine.enter_alone().restore_feeds(rules);
    server.transcript(
        "
        a> NOTIFY CREATE more    < -ERR a server can have at most 1024 feeds
        a> NOTIFY CREATE f7      < OK
        ",
    );
}

#[test]
fn a_stream_that_becomes_a_feed_loses_its_deadline_and_what_is_done_with() {
    let setup = ["XADD f 1 a b", "XADD f 2 c d", "XGROUP CREATE f g 1", "PEXPIRE f 5", "NOTIFY CREATE f"];
    let mut server = server(&setup);
    server.advance(10);
    assert_eq!(entries(&mut server, "f"), ["c d"]);
    assert_eq!(figure(&mut server, "dropped"), 0);
}

#[test]
fn nothing_renames_expires_or_replaces_a_feeds_stream() {
    let mut server = server(&["NOTIFY CREATE f", "XADD f 5 a b", "SET k v", "SADD s 1", "ZADD z 1 a"]);
    let refused = "SET f x; SET f x PXAT 1; SETEX f 1 x; MSET k w f x; MSETEX 1 f x; GETSET f x; RENAME f j; RENAME k f; \
        MOVE f 1; COPY k f REPLACE; EXPIRE f 9; PEXPIREAT f 1; RESTORE f 0 x REPLACE; SUNIONSTORE f s; \
        SINTERSTORE f none; ZRANGESTORE f z 0 -1; ZUNIONSTORE f 1 z; SORT s STORE f; BITOP NOT f k; \
        GEOSEARCHSTORE f z FROMLONLAT 0 0 BYRADIUS 1 m; GEORADIUS z 0 0 1 m STORE f; MIGRATE localhost 0 f 0 1";
    for command in refused.split("; ") {
        server.transcript(&format!("a> {command}  < -ERR this key is the stream of a feed…"));
    }
    server.transcript(
        "
        a> LPUSH f x                          < -WRONGTYPE…
        a> SWAPDB 1 0                         < -ERR database 0 has a feed…
        a> XADD f 18446744073709551615-* a b  < -ERR a feed's stream cannot take so high an ID…
        effects off
        a> MULTI                              < OK
        a> SET f x                            < QUEUED
        a> XLEN f                             < QUEUED
        a> EXEC                               < [-ERR this key is the stream of a feed…
        a> COPY f plain                       < 1
        a> COPY k f DB 1 REPLACE              < 1
        a> SELECT 1                           < OK
        a> COPY f f DB 0 REPLACE              < -ERR this key is the stream of a feed…
        ",
    );
    assert_eq!(entries(&mut server, "f"), ["a b"]);
}

#[test]
fn deleting_or_flushing_only_empties_it() {
    for command in ["DEL k f", "UNLINK f", "DELEX f", "FLUSHDB", "FLUSHALL"] {
        let setup = ["NOTIFY CREATE f", "XGROUP CREATE f g $", "XADD f 7000 a b", "XREADGROUP GROUP g w STREAMS f >"];
        let mut server = server(&setup);
        server.send("w", &["XREADGROUP", "GROUP", "g", "w", "BLOCK", "0", "STREAMS", "f", ">"]);
        run_all(&mut server, &[command]);
        server.transcript(
            "
            effects off
            a> XLEN f             < 0
            a> XPENDING f g       < [0 …
            a> XSETID f 1-1       < -ERR The ID specified in XSETID is smaller than the last ID of this feed…
            a> SET k v PXAT 1     < OK    w< [[f [[7000-1 [event expired key k …
            ",
        );
        assert_eq!(figure(&mut server, "dropped"), 1, "{command}");
    }
}

#[test]
fn an_emptied_stream_is_logged_so_that_redis_would_keep_it_too() {
    server(&["NOTIFY CREATE f", "XGROUP CREATE f g $", "XADD f 7 a b", "XREADGROUP GROUP g w STREAMS f >"]).transcript(
        "
        a> FLUSHDB    < OK
            = MULTI  = FLUSHDB  = XGROUP CREATE f keybell 0 MKSTREAM  = XGROUP DESTROY f keybell
            = XSETID f 7-0 ENTRIESADDED 1 MAXDELETEDID 0-0  = XGROUP CREATE f g 7-0  = XGROUP CREATECONSUMER f g w
            = EXEC
        ",
    );
}

#[test]
fn rules_and_their_counts_survive_a_restart_and_catch_what_fell_due_meanwhile() {
    for (setting, ending) in [("appendonly yes", "PING"), ("appendonly yes", "BGREWRITEAOF"), ("appendonly no", "SAVE")]
    {
        let disk = SimulatedDisk::default();
        let mut server = Harness::on_disk(&disk, 1000, &[setting]).unwrap();
        let rules =
            [r#"NOTIFY CREATE "f \x00\n" MATCH "k\xff \"*" EVENTS *,new MAXVALUE 3"#, "NOTIFY CREATE e MAXLEN 2"];
        run_all(&mut server, &rules);
        run_all(&mut server, &["NOTIFY CREATE gone", "NOTIFY DROP gone", "SET a 1 PXAT 1", "SET b 1 PXAT 1"]);
        run_all(&mut server, &["SET c 1 PXAT 1", "SET late value PX 50", ending]);
        let list = show(&server.run("a", "NOTIFY LIST"));
        assert_eq!(figure(&mut server, "durable"), i64::from(setting == "appendonly yes"));

        let mut server = Harness::on_disk(&disk.kill(), 1000, &[setting]).unwrap();
        assert_eq!(show(&server.run("a", "NOTIFY LIST")), list);
        assert_eq!(figure(&mut server, "dropped"), 1);
        let mut server = Harness::on_disk(&disk.kill(), 9000, &[setting]).unwrap();
        server.advance(0);
        assert_eq!(entries(&mut server, "e")[1], r#"event expired key late type string deadline "1050" value value"#);
    }
}

#[test]
fn the_directive_applies_before_the_first_expiry() {
    let disk = SimulatedDisk::default();
    run_all(&mut Harness::on_disk(&disk, 1000, &[]).unwrap(), &["SELECT 2", "SET order:1 x PX 5", "SET text x"]);
    let mut server = Harness::on_disk(&disk.kill(), 9000, &["notify-stream 2 f MATCH order:*"]).unwrap();
    server.advance(0);
    server.run("reader", "SELECT 2");
    assert_eq!(entries(&mut server, "f"), [r#"event expired key order:1 type string deadline "1005" value x"#]);

    for (directive, cause) in [
        ("f", "a rule starts with the number of a database, below 16"),
        ("16 f", "a rule starts with the number of a database"),
        ("0", "needs the name of its stream"),
        ("0 f EVENTS expiry", "unknown event 'expiry'"),
        ("2 text", "this key holds a string"),
    ] {
        let failure = Harness::on_disk(&disk.kill(), 1000, &[&format!("notify-stream {directive}")]).err().unwrap();
        let message = format!("{failure:#}");
        assert!(message.starts_with("notify-stream") && message.contains(cause), "{message}");
    }
}

#[test]
fn both_file_formats_take_the_directive() {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("redis.conf", "notify-stream 0 a MATCH \"x y*\"\nnotify-stream 1 b MAXLEN 5\n"),
        ("keybell.toml", "notify-stream = ['0 a MATCH \"x y*\"', '1 b MAXLEN 5']\n"),
    ] {
        let path = dir.path().join(name);
        std::fs::write(&path, text).unwrap();
        let config = keybell::config::from_command_line(["keybell".as_ref(), path.as_os_str()]).unwrap();
        let rules: Vec<_> =
            keybell::engine::feeds::configured(&config).unwrap().iter().map(ToString::to_string).collect();
        let expected =
            [r#"0 "a" MATCH "x y*" EVENTS expired,hexpired"#, r#"1 "b" MATCH "*" EVENTS expired,hexpired MAXLEN 5"#];
        assert_eq!(rules, expected);
    }
}
