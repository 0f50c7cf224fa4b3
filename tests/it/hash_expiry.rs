//! The deadlines of hash fields.

use crate::harness::{Harness, transcript};
use crate::support::Reply;

/// The hash `h` with fields `f0`, `f1` and so on, which are all due at 1,100 ms.
fn with_due_fields(count: usize) -> Harness {
    let mut server = Harness::at_ms(1000);
    let pairs: String = (0..count).map(|index| format!(" f{index} 7")).collect();
    server.run("a", &format!("HSETEX h PX 100 FIELDS {count}{pairs}"));
    server.observe();
    server
}

fn length(server: &mut Harness) -> i64 {
    server.run("a", "HLEN h").int().expect("a length")
}

#[test]
fn fields_and_keys_expire_in_one_order() {
    transcript(
        r"
        a> HSET h a x b y               < 2     ! hset h      = same
        a> HPEXPIRE h 30 FIELDS 2 a z   < [1 -2]   ! hexpire h   = HPEXPIREAT h 1030 FIELDS 1 a
        a> HGETEX h PX 10 FIELDS 1 b    < [y]   ! hexpire h   = HPEXPIREAT h 1010 FIELDS 1 b
        a> SET k v PXAT 1020            < OK    ! set k   ! expire k   = same
        clock +10ms
        a> HPTTL h FIELDS 2 a b         < [20 0]
        a> HTTL h FIELDS 1 a            < [1]
        clock +50ms    ! hexpired h   ! expired k   ! hexpired h   ! del h   = HDEL h b   = DEL k   = HDEL h a
        ",
    );
}

#[test]
fn a_read_that_meets_an_overdue_field_logs_only_the_expiry() {
    transcript(
        r"
        a> HSETEX h PX 10 FIELDS 1 a x   < 1   ! hset h   ! hexpire h   = HSETEX h PXAT 1010 FIELDS 1 a x
        b> WATCH h         < OK
        skip +11ms
        a> HGET h a        < (nil)   ! hexpired h   ! del h   = HDEL h a
        b> MULTI           < OK
        b> EXEC            < (nil)
        ",
    );
}

#[test]
fn storing_a_field_cancels_its_deadline_but_counting_keeps_it() {
    with_due_fields(4).transcript(
        r#"
        effects off
        a> HSET h f0 x                       < 0
        a> HINCRBY h f1 1                    < 8
        a> HSETEX h KEEPTTL FIELDS 1 f2 x    < 1
        a> HPERSIST h FIELDS 3 f3 f3 none    < [1 -1 -2]
        a> HPEXPIRETIME h FIELDS 4 f0 f1 f2 f3   < [-1 1100 1100 -1]
        a> HKEYS h                           < [f2 f1 f0 f3]
        clock +101ms
        a> HGETALL h                         < [f0 x f3 "7"]
        "#,
    );
}

#[test]
fn a_deadline_that_has_come_is_a_removal() {
    with_due_fields(2).transcript(
        r"
        a> HEXPIRE h 0 GT FIELDS 1 f0         < [0]
        a> HEXPIRE h 0 FIELDS 2 f0 f0         < [2 -2]   ! hdel h   = HDEL h f0
        a> HSETEX h PXAT 5 FIELDS 1 f1 x      < 1   ! hset h   ! hdel h   ! del h   = HDEL h f1
        a> HSETEX h FXX FIELDS 1 f1 x         < 0
        a> HPEXPIREAT h 70368744177664 FIELDS 1 f   < -ERR invalid expire time in 'hpexpireat' command
        ",
    );
}

#[test]
fn deadlines_follow_a_hash_that_is_renamed_or_copied() {
    for count in [2, 600] {
        with_due_fields(count).transcript(
            r"
            effects off
            a> COPY h copy DB 1   < 1
            a> RENAME h moved     < OK
            clock +101ms
            a> DBSIZE             < 0
            a> SELECT 1           < OK
            a> DBSIZE             < 0
            ",
        );
    }
}

#[test]
fn commands_see_past_a_backlog_of_overdue_fields_without_clearing_it() {
    let mut server = with_due_fields(3000);
    server.transcript(
        r#"
        a> HSET h live x      < 1       ! hset h   = same
        skip +101ms
        a> HGETALL h          < [live x]
        a> HSCAN h 0 COUNT 9999   < ["0" [live x]]
        a> HGET h f0          < (nil)   ! hexpired h   = HDEL h f0
        a> HINCRBY h f1 1     < 1       ! hexpired h   ! hincrby h   = MULTI   = HDEL h f1   = same   = EXEC
        a> HDEL h f1 f2       < 1       ! hexpired h   ! hdel h      = MULTI   = HDEL h f2   = same   = EXEC
        a> HPERSIST h FIELDS 1 f3   < [-2]   ! hexpired h   = HDEL h f3
        a> HLEN h             < 2997
        a> RPUSH l ""         < 1       ! rpush l   = same
        a> SORT l BY h*->f4 ALPHA GET h*->f5   < [(nil)]   ! hexpired h   ! hexpired h   = MULTI   = HDEL h f4   = HDEL h f5   = EXEC
        a> HRANDFIELD h       < live
        a> HRANDFIELD h -2    < [live live]
        a> HRANDFIELD h 2 WITHVALUES   < [live x]
        a> HRANDFIELD h 999   < [live]
        a> HDEL h live        < 1       ! hdel h   = same
        a> HRANDFIELD h       < (nil)
        a> HRANDFIELD h -2    < []
        a> HLEN h             < 2994
        "#,
    );
}

#[test]
fn the_timers_take_a_backlog_in_short_slices() {
    let mut server = with_due_fields(20_000);
    server.transcript("skip +101ms");
    let mut before = length(&mut server);
    while server.engine.expire_slice() {
        let after = length(&mut server);
        assert!(before - after < 2500, "one slice took {} fields", before - after);
        before = after;
    }
    assert!(before < 2500);
    assert_eq!(server.run("a", "EXISTS h"), Reply::Int(0));
    assert!(server.run("a", "INFO stats").text().contains("expired_subkeys:20000\r\n"));
}

#[test]
fn subkey_channels_name_the_fields_of_every_event() {
    transcript(
        r#"
        effects off
        a> CONFIG SET notify-keyspace-events ghS   < OK
        b> SUBSCRIBE __subkeyspace@0__:h     < [subscribe __subkeyspace@0__:h 1]
        a> HSETEX h PX 5 FIELDS 2 a x bc y   < 1
           b< [message __subkeyspace@0__:h hset|1:a,2:bc]   b< [message __subkeyspace@0__:h hexpire|1:a,2:bc]
        a> HDEL h none a   < 1   b< [message __subkeyspace@0__:h hdel|1:a]
        clock +6ms               b< [message __subkeyspace@0__:h hexpired|2:bc]
        "#,
    );
}
