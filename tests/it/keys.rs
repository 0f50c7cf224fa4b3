use std::collections::BTreeSet;

use keybell::config::Config;

use crate::harness::{Harness, transcript};
use crate::support::Reply;

fn with_every_event() -> Harness {
    Harness::with_config(1000, Config::default().with(&[[b"notify-keyspace-events", b"EAnmoc"]], true).unwrap())
}

#[test]
fn a_deadline_is_set_under_conditions_and_read_to_the_nearest_unit() {
    transcript(
        "
        a> EXPIRE k 1            < 0
        a> TTL k                 < -2
        a> SET k v               < OK     ! set k      = same
        a> EXPIRETIME k          < -1
        a> EXPIRE k 9 GT         < 0
        a> EXPIRE k 9 XX LT      < 0
        a> EXPIRE k 9 LT         < 1      ! expire k   = PEXPIREAT k 10000
        a> EXPIRE k 5 NX         < 0
        a> EXPIREAT k 10 GT      < 0
        a> PEXPIRE k 1500 LT     < 1      ! expire k   = PEXPIREAT k 2500
        a> TTL k                 < 2
        a> EXPIRETIME k          < 3
        clock +1ms
        a> TTL k                 < 1
        a> PTTL k                < 1499
        a> PEXPIRETIME k         < 2500
        a> PERSIST k             < 1      ! persist k  = PERSIST k
        a> PERSIST k             < 0
        a> PEXPIREAT k 9223372036854775807   < 1   ! expire k   = same
        a> EXPIRETIME k          < 9223372036854776
        a> EXPIRE k 0            < 1      ! del k      = DEL k
        ",
    );
}

#[test]
fn expire_checks_its_options_before_its_time() {
    transcript(
        r#"
        a> EXPIRE k 1 "cut\x00short"        < -ERR Unsupported option cut
        a> EXPIRE k soon Maybe              < -ERR Unsupported option Maybe
        a> EXPIRE k 1 NX GT                 < -ERR NX and XX, GT or LT options at the same time are not compatible
        a> EXPIRE k 1 GT LT                 < -ERR GT and LT options at the same time are not compatible
        a> EXPIRE k soon                    < -ERR value is not an integer or out of range
        a> EXPIRE k -9223372036854775807    < -ERR invalid expire time in 'expire' command
        a> PEXPIRE k 9223372036854775807    < -ERR invalid expire time in 'pexpire' command
        "#,
    );
}

#[test]
fn reads_announce_their_misses_and_writes_do_not() {
    with_every_event().transcript(
        "
        a> SET k v            < OK       ! new k  ! set k           = same
        a> SET k w            < OK       ! overwritten k  ! set k   = same
        a> EXISTS k k gone    < 2        ! keymiss gone
        a> TOUCH k gone       < 1        ! keymiss gone
        a> TYPE k             < string
        a> TYPE gone          < none     ! keymiss gone
        a> SET gone v XX      < (nil)
        a> UNLINK k k gone    < 1        ! del k                    = same
        ",
    );
}

#[test]
fn a_renamed_key_takes_its_timer_along() {
    with_every_event().transcript(
        "
        a> RENAME a a      < -ERR no such key
        a> SET a x PX 50   < OK   ! new a  ! set a  ! expire a   = SET a x PXAT 1050
        a> SET b y PX 10   < OK   ! new b  ! set b  ! expire b   = SET b y PXAT 1010
        a> RENAME a a      < OK
        a> RENAMENX a b    < 0
        a> RENAME a b      < OK   ! new b  ! rename_from a  ! rename_to b  ! overwritten b   = same
        a> RENAMENX b c    < 1    ! new c  ! rename_from b  ! rename_to c                    = same
        clock +50ms
        a> GET c           < x
        clock +1ms                ! expired c   = DEL c
        ",
    );
}

#[test]
fn keys_are_copied_and_moved_between_databases_with_their_deadlines() {
    with_every_event().transcript(
        "
        a> SET k v PX 50               < OK   ! new k  ! set k  ! expire k   = SET k v PXAT 1050
        a> COPY k k                    < -ERR source and destination objects are the same
        a> COPY k k DB 16              < -ERR DB index is out of range
        a> COPY k k DB 1               < 1    ! new k @1  ! copy_to k @1                       = same
        a> COPY k k DB 1               < 0
        a> COPY k k REPLACE DB 1       < 1    ! new k @1  ! copy_to k @1  ! overwritten k @1   = same
        a> MOVE k 0                    < -ERR source and destination objects are the same
        a> MOVE k 4294967296           < -ERR value is out of range, value must between -2147483648 and 2147483647
        a> MOVE k 1                    < 0
        a> MOVE k 2                    < 1    ! new k @2  ! move_from k  ! move_to k @2        = same
        a> COPY k j                    < 0    ! keymiss k
        clock +51ms                    ! expired k @1  ! expired k @2   = DEL k  = DEL k
        ",
    );
}

#[test]
fn databases_are_counted_swapped_and_emptied() {
    transcript(
        "
        b> SELECT 1         < OK
        a> SET k v PX 50    < OK   ! set k  ! expire k   = SET k v PXAT 1050
        b> MSET i v j v     < OK   ! set i @1  ! set j @1   = same
        a> SWAPDB 16 x      < -ERR invalid second DB index
        a> SWAPDB 0 16      < -ERR DB index is out of range
        a> SWAPDB 0 1       < OK   = same
        a> DBSIZE           < 2
        a> FLUSHDB NOW      < -ERR syntax error
        a> FLUSHDB ASYNC    < OK   = same
        a> DBSIZE           < 0
        b> DBSIZE           < 1
        clock +51ms                ! expired k @1   = DEL k
        b> SET k v          < OK   ! set k @1       = same
        a> FLUSHALL         < OK   = same
        b> DBSIZE           < 0
        ",
    );
}

#[test]
fn listings_leave_overdue_keys_out() {
    transcript(
        r#"
        a> SET due v PX 1      < OK   ! set due  ! expire due   = SET due v PXAT 1001
        skip +2ms
        a> RANDOMKEY           < (nil)      ! expired due       = DEL due
        a> SET due v PX 1      < OK   ! set due  ! expire due   = SET due v PXAT 1003
        a> SET "" v            < OK   ! set ""                  = same
        skip +2ms
        a> KEYS *              < [""]
        a> KEYS **             < []
        a> SCAN 0              < ["0" [""]]   ! expired due     = DEL due
        a> RANDOMKEY           < ""
        "#,
    );
}

#[test]
fn scan_filters_by_name_and_type() {
    transcript(
        r#"
        effects off
        a> MSET fig v pear v                 < OK
        a> SCAN +00 MATCH f* TYPE String     < ["0" [fig]]
        a> SCAN 0 TYPE list                  < ["0" []]
        a> SCAN 18446744073709551615         < ["0" []]
        a> SCAN -1                           < -ERR invalid cursor
        a> SCAN 0 COUNT 0                    < -ERR syntax error
        a> SCAN 0 NOVALUES                   < -ERR NOVALUES option can only be used in HSCAN
        "#,
    );
}

#[test]
fn scan_finds_every_lasting_key_while_others_come_and_go() {
    let mut harness = Harness::at_ms(1000);
    let lasting: BTreeSet<_> = (0..500).map(|number| format!("lasting:{number}")).collect();
    lasting.iter().for_each(|key| _ = harness.call("a", &["SET", key, "v"]));
    let passing: String = (0..4000).map(|number| format!(" passing:{number}")).collect();
    let (mut cursor, mut found) = ("0".to_owned(), BTreeSet::new());
    for page in 0.. {
        let reply = harness.call("a", &["SCAN", &cursor, "MATCH", "lasting:*", "COUNT", "100"]);
        cursor = reply.items()[0].text();
        found.extend(reply.items()[1].items().iter().map(Reply::text));
        if cursor == "0" {
            assert!(page > 4, "the scan took only {page} pages");
            break;
        }
        let churn = if page % 2 == 0 { format!("MSET {passing}") } else { format!("DEL {passing}") };
        assert!(!harness.run("a", &churn).is_error());
    }
    assert_eq!(found, lasting);
}

#[test]
fn a_key_of_another_type_is_replaced_but_not_read_as_a_string() {
    with_every_event().transcript(
        "
        a> RPUSH a x           < 1    ! new a  ! rpush a     = same
        a> COPY a b            < 1    ! new b  ! copy_to b   = same
        a> MGET a              < [(nil)]
        a> SET a v GET         < -WRONGTYPE…
        a> SET a v IFNE x      < -WRONGTYPE…
        a> INCRBYFLOAT a x     < -WRONGTYPE…
        a> DELEX a IFEQ x      < -ERR Key should be of string type if conditions are specified
        a> LCS a gone          < -ERR The specified keys must contain string values   ! keymiss gone
        a> SET a v             < OK   ! overwritten a  ! type_changed a  ! set a   = same
        a> RENAME a b          < OK   ! new b  ! rename_from a  ! rename_to b  ! overwritten b  ! type_changed b  = same
        ",
    );
}

#[test]
fn randomkey_reaches_all_over_a_large_database() {
    let mut server = Harness::at_ms(1_000);
    let pairs = (0..10_000).flat_map(|n| [n.to_string(), "v".into()]);
    server.call("a", &std::iter::once("MSET".into()).chain(pairs).collect::<Vec<String>>());
    let picked: BTreeSet<_> = (0..2000).map(|_| server.run("a", "RANDOMKEY").text()).collect();
    assert!(picked.len() > 1600 && picked.iter().all(|name| name.parse::<u16>().is_ok()), "{}", picked.len());
}
