//! What an entry says, and when it is written.

use super::{entries, run_all, server};

/// The entries that a rule makes of `commands` and of the second that follows them.
#[track_caller]
fn fed(options: &str, commands: &[&str]) -> Vec<String> {
    let mut server = server(&[&format!("NOTIFY CREATE f {options}")]);
    run_all(&mut server, commands);
    server.advance(1000);
    entries(&mut server, "f")
}

#[test]
fn an_expiry_and_its_entry_are_one_unit_that_serves_a_blocked_worker() {
    server(&[]).transcript(
        r#"
        a> NOTIFY CREATE timeouts MATCH order:*    < OK
            = MULTI  = XGROUP CREATE timeouts keybell 0 MKSTREAM  = XGROUP DESTROY timeouts keybell
            = PING "keybell:1:feeds:0 0 \"timeouts\" MATCH \"order:*\" EVENTS expired,hexpired\n"  = EXEC
        a> XGROUP CREATE timeouts billing 0    < OK    ! xgroup-create timeouts    = same
        a> SET order:42 unpaid PX 900    < OK    ! set order:42  ! expire order:42    = SET order:42 unpaid PXAT 1900
        w> XREADGROUP GROUP billing w BLOCK 0 STREAMS timeouts >
            ! xgroup-createconsumer timeouts    = XGROUP CREATECONSUMER timeouts billing w
        clock +900ms
        clock +1ms
            w< [[timeouts [[1901-0 [event expired key order:42 type string deadline "1900" value unpaid]]]]]
            ! expired order:42  ! xadd timeouts
            = MULTI  = DEL order:42
            = XADD timeouts 1901-0 event expired key order:42 type string deadline 1900 value unpaid
            = XCLAIM timeouts billing w 0 1901-0 TIME 1901 RETRYCOUNT 1 FORCE JUSTID
            = XGROUP SETID timeouts billing 1901-0 ENTRIESREAD 1  = EXEC
        w> XACK timeouts billing 1901-0    < 1    ! xtrim timeouts
            = MULTI  = same  = XTRIM timeouts MINID 1901-1  = EXEC
        a> XLEN timeouts    < 0
        "#,
    );
}

#[test]
fn the_last_value_of_every_type_is_carried() {
    let writes = ["HSET h a 1 b two", "RPUSH l x y", "SADD s 7", "ZADD z 1.5 m -inf n", "XADD x 1-1 a b"];
    let deadlines = ["PEXPIRE h 1", "PEXPIRE l 2", "PEXPIRE s 3", "DEL z", "DEL x"];
    let found = fed("EVENTS expired,del", &[writes, deadlines].concat());
    assert!(found[1].starts_with("event del key x type stream omitted "), "{found:?}");
    assert_eq!(
        [&found[..1], &found[2..]].concat(),
        [
            "event del key z type zset value:n -inf value:m 1.5",
            r#"event expired key h type hash deadline "1001" value:a "1" value:b two"#,
            r#"event expired key l type list deadline "1002" value:0 x value:1 y"#,
            r#"event expired key s type set deadline "1003" value:7 """#,
        ]
    );
}

#[test]
fn a_write_carries_the_new_string_or_the_fields_concerned() {
    let commands = ["SET k a", "APPEND k b", "RENAME k j", "HSET h a x b y", "HDEL h a none", "LPUSH l x", "GET gone"];
    assert_eq!(
        fed("EVENTS *,keymiss", &commands),
        [
            "event set key k type string value a",
            "event append key k type string value ab",
            "event rename_from key k type string",
            "event rename_to key j type string value ab",
            "event hset key h type hash value:a x value:b y",
            "event hdel key h type hash value:a x",
            "event lpush key l type list",
            "event keymiss key gone type none",
        ]
    );
}

#[test]
fn expired_fields_carry_their_values() {
    let commands = ["HSET h a x b y c z", "HPEXPIRE h 5 FIELDS 1 a", "HPEXPIRE h 9 FIELDS 1 b"];
    assert_eq!(
        fed("", &commands),
        ["event hexpired key h type hash value:a x", "event hexpired key h type hash value:b y"]
    );
}

#[test]
fn overdue_fields_of_a_large_hash_are_not_lost_with_their_key() {
    let fields: String = (0..600).map(|number| format!(" f{number} v{number}")).collect();
    for ending in ["DEL h", "SET h x", "RENAME other h", "SORT other STORE h", "PEXPIRE h 0"] {
        let mut server = server(&["NOTIFY CREATE f EVENTS hexpired", &format!("HSET h{fields}"), "RPUSH other 1"]);
        server.transcript("effects off\na> HPEXPIRE h 5 FIELDS 1 f7  < [1]\nskip +10ms");
        run_all(&mut server, &[ending]);
        server.advance(10);
        assert_eq!(entries(&mut server, "f"), ["event hexpired key h type hash value:f7 v7"], "{ending}");
    }
}

#[test]
fn a_value_past_maxvalue_gives_way_to_its_size() {
    let commands = ["SET a 1234", "SET b 12345", "HSET h ab cd", "HSET h ef g", "RPUSH l ab cd e", "DEL h l"];
    assert_eq!(
        fed("EVENTS set,del MAXVALUE 4", &commands),
        [
            r#"event set key a type string value "1234""#,
            r#"event set key b type string omitted "5""#,
            r#"event del key h type hash omitted "7""#,
            r#"event del key l type list omitted "5""#,
        ]
    );
}

#[test]
fn everything_is_binary_safe_and_the_empty_key_is_matched() {
    assert_eq!(
        fed("", &[r#"SET "" "\x00\r\n" PX 1"#, r#"HSETEX "\xff k" PX 2 FIELDS 1 "\x00" """#]),
        [
            r#"event expired key "" type string deadline "1001" value "\x00\r\n""#,
            r#"event hexpired key "\xff k" type hash "value:\x00" """#,
        ]
    );
}

#[test]
fn a_deadline_in_the_past_is_an_expiry_to_a_feed_and_a_deletion_to_subscribers() {
    let mut server =
        server(&["NOTIFY CREATE f EVENTS expired,hexpired,del,hdel", "MSET a old b old", "HSET h x 1 y 2"]);
    server.transcript(
        "
        a> PEXPIREAT a 400    < 1    ! del a  ! xadd f
            = MULTI  = DEL a  = XADD f 1000-0 event expired key a type string deadline 400 value old  = EXEC
        a> SET b new PXAT 500    < OK    ! del b  ! xadd f
            = MULTI  = DEL b  = XADD f 1000-1 event expired key b type string deadline 500 value new  = EXEC
        a> SET c new PXAT 600    < OK    ! xadd f
            = XADD f 1000-2 event expired key c type string deadline 600 value new
        a> INCREX n BYINT 3 PXAT 700    < [3 3]    ! xadd f
            = XADD f 1000-3 event expired key n type string deadline 700 value 3
        a> HPEXPIREAT h 800 FIELDS 1 x    < [2]    ! hdel h  ! xadd f
            = MULTI  = HDEL h x  = XADD f 1000-4 event hexpired key h type hash value:x 1  = EXEC
        a> HSETEX h PXAT 900 FIELDS 1 z 3    < 1    ! hset h  ! hdel h  ! xadd f
            = MULTI  = HDEL h z  = XADD f 1000-5 event hexpired key h type hash value:z 3  = EXEC
        ",
    );
}

#[test]
fn a_key_that_is_found_overdue_gets_its_one_entry_at_once() {
    server(&["NOTIFY CREATE f", "SET a 1 PX 5", "SET b 2 PX 5"]).transcript(
        "
        effects off
        skip +10ms
        a> GET a       < (nil)
        a> XLEN f      < 1
        a> MULTI       < OK
        a> SET b 3     < QUEUED
        a> XLEN f      < QUEUED
        a> EXEC        < [OK 2]
        clock +10ms
        a> XLEN f      < 2
        ",
    );
}

#[test]
fn entries_come_in_deadline_order_with_the_value_and_deadline_that_were_last_set() {
    let mut server = server(&["NOTIFY CREATE f MATCH t:*", "SET other x PX 1"]);
    (0..500).for_each(|number| run_all(&mut server, &[&format!("SET t:{number} first PX 5")]));
    (0..500).for_each(|number| run_all(&mut server, &[&format!("SET t:{number} last PX {}", 600 - number)]));
    run_all(&mut server, &["DEL t:0", "PERSIST t:1"]);
    server.advance(1000);
    let entry = |number| format!(r#"event expired key t:{number} type string deadline "{}" value last"#, 1600 - number);
    assert_eq!(entries(&mut server, "f"), (2..500).rev().map(entry).collect::<Vec<_>>());
}

#[test]
fn a_rule_covers_its_own_database_and_no_feed() {
    let mut server = server(&["NOTIFY CREATE f EVENTS *,new", "NOTIFY CREATE g EVENTS *", "XGROUP CREATE g x 0"]);
    run_all(&mut server, &["XADD g * a b", "DEL g", "SELECT 1", "SET k v", "MOVE k 0"]);
    assert_eq!(
        entries(&mut server, "f"),
        ["event new key k type string value v", "event move_to key k type string value v"]
    );
    assert_eq!(entries(&mut server, "g"), ["event move_to key k type string value v"]);
}

#[test]
fn a_worker_that_waits_on_several_feeds_is_served() {
    let setup = ["NOTIFY CREATE f MATCH a", "NOTIFY CREATE g MATCH b", "XGROUP CREATE f x $", "XGROUP CREATE g x $"];
    server(&setup).transcript(
        "
        effects off
        w> XREADGROUP GROUP x w BLOCK 0 STREAMS f g > >
        a> SET b v PX 5    < OK
        clock +6ms         w< [[g [[1006-0 [event expired key b …
        ",
    );
}

#[test]
fn info_tells_how_late_expiries_ran_and_how_far_behind_each_feed_is() {
    let mut server = server(&["NOTIFY CREATE \"a,b=c\" MAXLEN 2", "SET a 1 PX 10", "SET b 1 PX 10", "SET c 1 PX 11"]);
    server.advance(11);
    server.advance(40);
    let info = server.run("a", "INFO feeds");
    assert_eq!(info.info_field("feed_0"), r"db=0,stream=a\x2cb\x3dc,backlog=2,oldest_age_ms=40,written=3,dropped=1");
    assert_eq!(info.info_field("expiry_lateness_usec"), "p50=1003,p99=40000,max=40000,sum=42000,count=3");
    assert!(info.info_field("expiry_lateness_buckets_usec").contains("le_25000=2,le_50000=3"));
}
