//! Sets, and the sampling and scanning that they share with hashes.

use std::collections::BTreeSet;

use crate::harness::{Harness, transcript};
use crate::support::Reply;

fn with_members(count: usize) -> Harness {
    let mut server = Harness::at_ms(1000);
    let members = (0..count).map(|index| format!("m{index}"));
    server.call("a", &["SADD".into(), "s".into()].into_iter().chain(members).collect::<Vec<String>>());
    server.observe();
    server
}

fn different(reply: &Reply) -> BTreeSet<String> {
    reply.items().iter().map(Reply::text).collect()
}

#[test]
fn only_real_changes_are_reported() {
    transcript(
        r"
        a> SADD s x y x         < 2      ! sadd s   = same
        a> SADD s y             < 0
        a> SREM s z             < 0
        a> SMISMEMBER s x z     < [1 0]
        a> SMOVE s s x          < 1
        a> SADD t x             < 1      ! sadd t   = same
        a> SMOVE s t x          < 1      ! srem s   = same
        a> SET text v           < OK     ! set text  = same
        a> SMOVE s text y       < -WRONGTYPE…
        a> SMOVE none text y    < 0
        a> SMOVE s u y          < 1      ! srem s   ! del s   ! sadd u   = same
        ",
    );
}

#[test]
fn small_sets_keep_the_order_that_redis_shows() {
    transcript(
        r#"
        effects off
        a> SADD s 5 -70000 3 9223372036854775807   < 4
        a> SMEMBERS s           < ["-70000" "3" "5" "9223372036854775807"]
        a> SISMEMBER s 03       < 0
        a> SADD s z 1 a         < 3
        a> SMEMBERS s           < ["-70000" "3" "5" "9223372036854775807" z "1" a]
        "#,
    );
}

#[test]
fn sets_combine_and_an_empty_result_removes_the_destination() {
    transcript(
        r"
        a> SADD s a b c             < 3      ! sadd s   = same
        a> SADD t b c d             < 3      ! sadd t   = same
        a> SINTER s t               < [b c]
        a> SUNION s none t          < [a b c d]
        a> SDIFF s none t           < [a]
        a> SINTERCARD 2 s t LIMIT 1   < 1
        a> SDIFFSTORE s s t         < 1      ! sdiffstore s   = same
        a> SINTERSTORE t s t        < 0      ! del t          = same
        a> SINTERSTORE t s t        < 0
        ",
    );
}

#[test]
fn a_difference_with_many_small_sets_leaves_out_all_their_members() {
    let mut server = with_members(300);
    server.run("a", "SADD t m1");
    server.run("a", "SADD u m2 other");
    let left = different(&server.run("a", "SDIFF s t none u"));
    assert!(left.len() == 298 && !left.contains("m1") && !left.contains("m2"));
}

#[test]
fn a_pop_is_logged_as_what_it_took() {
    transcript(
        r"
        a> SADD s x      < 1      ! sadd s   = same
        a> SPOP s 0      < []
        a> SPOP s        < x      ! spop s   ! del s   = SREM s x
        a> SADD s x y    < 2      ! sadd s   = same
        a> SPOP s 2      < [x y]  ! spop s   ! del s   = DEL s
        a> SPOP s        < (nil)
        ",
    );
    let mut server = with_members(1000);
    let popped: Vec<_> = server.run("a", "SPOP s 10").items().iter().map(Reply::text).collect();
    assert_eq!(server.observe()["="], [format!("SREM s {}", popped.join(" "))]);
    assert_eq!(server.run("a", "SCARD s"), Reply::Int(990));
}

#[test]
fn random_members_repeat_only_for_a_negative_count() {
    for size in [20, 1000] {
        let mut server = with_members(size);
        for count in [1, 2, 15, 100, 900, 5000] {
            assert_eq!(different(&server.run("a", &format!("SRANDMEMBER s {count}"))).len(), count.min(size));
            assert_eq!(server.run("a", &format!("SRANDMEMBER s -{count}")).items().len(), count);
        }
    }
}

#[test]
fn every_member_can_be_picked() {
    let mut server = with_members(8);
    for count in [1, 3, -1, -3] {
        let picks = (0..300).flat_map(|_| different(&server.run("a", &format!("SRANDMEMBER s {count}"))));
        assert_eq!(picks.collect::<BTreeSet<_>>().len(), 8);
    }
}

#[test]
fn a_count_whose_reply_would_exhaust_memory_is_refused() {
    let mut server = with_members(3);
    server.call("a", &["HSET", "h", "f", &"v".repeat(100_000)]);
    server.observe();
    server.transcript(
        r"
        a> SRANDMEMBER s -9223372036854775807   < -ERR value is out of range, the reply would exceed 512 MB
        a> HRANDFIELD h -6000 WITHVALUES        < -ERR value is out of range, the reply would exceed 512 MB
        a> SRANDMEMBER s 9223372036854775807    < [m0 m1 m2]
        a> SRANDMEMBER none -9223372036854775807   < []
        ",
    );
}

#[test]
fn a_scan_returns_every_member_that_stays_while_the_set_grows() {
    let mut server = with_members(1000);
    let (mut cursor, mut seen) = ("0".to_string(), Vec::new());
    loop {
        let page = server.run("a", &format!("SSCAN s {cursor} MATCH m*"));
        cursor = page.items()[0].text();
        seen.extend(different(&page.items()[1]));
        server.run("a", &format!("SADD s a{cursor} b{cursor} c{cursor} d{cursor} e{cursor}"));
        if cursor == "0" {
            break;
        }
    }
    assert_eq!((seen.len(), seen.iter().collect::<BTreeSet<_>>().len()), (1000, 1000));
}
