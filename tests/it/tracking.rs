use std::collections::BTreeMap;

use crate::harness::{Harness, show, transcript};

/// Client `a`, whose id is 2, speaks RESP3.
fn with_resp3(steps: &str) {
    transcript(&format!("effects off \n a> HELLO 3   < {{…\n{steps}"));
}

#[test]
fn a_reader_is_told_once_whatever_changes_the_key() {
    with_resp3(
        "
        a> CLIENT TRACKING ON         < OK
        a> MGET k t                   < [(nil) (nil)]
        b> SET k 1                    < OK   a< >[invalidate [k]]
        b> SET k 2                    < OK
        b> SET t 1 PX 10              < OK   a< >[invalidate [t]]
        a> EXISTS k t                 < 2
        clock +11ms                          a< >[invalidate [t]]
        b> RENAME k other             < OK   a< >[invalidate [k]]
        a> INCR n                     < 1
        b> INCR n                     < 2
        a> MULTI                      < OK
        a> GET n                      < QUEUED
        a> DEL n                      < QUEUED
        a> EXEC                       < [\"2\" 1]   < >[invalidate [n]]
        a> EVAL_RO \"return redis.call('get', 'x')\" 1 y   < (nil)
        b> MSET x 1 y 1               < OK   a< >[invalidate [x]]
        b> SWAPDB 0 1                 < OK   a< >[invalidate (nil)]
        b> FLUSHALL                   < OK   a< >[invalidate (nil)]
        a> GET k                      < (nil)
        a> RESET                      < RESET
        b> SET k 3                    < OK
        ",
    );
}

#[test]
fn no_loop_spares_a_client_its_own_writes_but_not_an_expiry_that_it_finds() {
    with_resp3(
        "
        a> CLIENT TRACKING ON NOLOOP  < OK
        a> GET k                      < (nil)
        a> SET k v PX 10              < OK
        a> GET k                      < v
        skip +11ms
        a> DEL k                      < 0   < >[invalidate [k]]
        ",
    );
}

#[test]
fn caching_makes_an_exception_of_the_next_command_or_transaction() {
    with_resp3(
        "
        a> CLIENT CACHING YES         < -ERR CLIENT CACHING can be called only…
        a> CLIENT TRACKING ON OPTIN   < OK
        a> CLIENT CACHING NO          < -ERR CLIENT CACHING NO is only valid…
        a> CLIENT CACHING YES         < OK
        a> CLIENT TRACKINGINFO        < {flags ~[on optin caching-yes] redirect 0 prefixes []}
        a> MULTI                      < OK
        a> GET x                      < QUEUED
        a> GET y                      < QUEUED
        a> EXEC                       < [(nil) (nil)]
        a> GET z                      < (nil)
        b> MSET x 1 y 1 z 1           < OK   a< >[invalidate [x]]   a< >[invalidate [y]]
        a> CLIENT TRACKING ON OPTOUT  < -ERR You can't switch OPTIN/OPTOUT mode…
        a> CLIENT TRACKING OFF        < OK
        a> CLIENT TRACKING ON OPTOUT  < OK
        a> CLIENT CACHING NO          < OK
        a> EXISTS x                   < 1
        a> EXISTS y                   < 1
        b> DEL x y                    < 2    a< >[invalidate [y]]
        ",
    );
}

#[test]
fn a_broadcast_has_one_message_for_each_prefix() {
    with_resp3(
        "
        a> CLIENT TRACKING ON PREFIX a                    < -ERR PREFIX option requires BCAST mode to be enabled
        a> CLIENT TRACKING ON BCAST PREFIX ab PREFIX a    < -ERR Prefix 'ab' overlaps with another provided prefix 'a'…
        a> CLIENT TRACKING ON BCAST PREFIX a: PREFIX *    < OK
        a> CLIENT TRACKING ON BCAST PREFIX a:1            < -ERR Prefix 'a:1' overlaps with an existing prefix 'a:'…
        a> CLIENT TRACKING ON BCAST PREFIX b: NOLOOP      < OK
        b> MSET a:2 1 b:1 1 c 1 a:1 1 a:2 2 *x 1          < OK
            a< >[invalidate [*x]]   a< >[invalidate [a:1 a:2]]   a< >[invalidate [b:1]]
        a> DEL a:1                                        < 1
        b> DEL a:2                                        < 1   a< >[invalidate [a:2]]
        close a
        b> DEL b:1                                        < 1
        ",
    );
}

#[test]
fn a_redirect_reaches_a_resp2_client_only_while_it_subscribes() {
    with_resp3(
        "
        s> CLIENT ID                                < 3
        a> CLIENT TRACKING ON REDIRECT 9            < -ERR The client ID you want redirect to does not exist
        a> CLIENT TRACKING ON REDIRECT 3 BCAST      < OK
        a> CLIENT GETREDIR                          < 3
        b> SET k 1                                  < OK
        s> SUBSCRIBE __redis__:invalidate           < [subscribe __redis__:invalidate 1]
        b> SET k 2                                  < OK   s< [message __redis__:invalidate [k]]
        close s
        b> SET k 3                                  < OK   a< >[tracking-redir-broken 3]
        a> CLIENT TRACKINGINFO                      < {flags ~[on bcast broken_redirect] redirect 3 prefixes [\"\"]}
        ",
    );
}

#[test]
fn what_a_blocked_read_brings_is_tracked() {
    with_resp3(
        "
        a> CLIENT TRACKING ON             < OK
        a> XREAD BLOCK 0 STREAMS s 0
        b> XADD s 1-1 f v                 < 1-1   a< {s [[1-1 [f v]]]}   a< >[invalidate [s]]
        b> DEL s                          < 1     a< >[invalidate [s]]
        ",
    );
}

#[test]
fn the_readers_of_an_unchanging_key_do_not_pile_up() {
    let mut server = Harness::at_ms(1000);
    server.run("stays", "CLIENT TRACKING ON");
    for _ in 0..200 {
        server.transcript("a> CLIENT TRACKING ON   < OK \n a> GET k   < (nil) \n close a");
    }
    assert!(server.run("b", "INFO").info_field("tracking_total_items").parse::<usize>().unwrap() <= 4);
}

#[test]
fn a_cache_that_heeds_the_messages_is_never_stale_however_small_the_table() {
    for seed in 0..10 {
        let (mut server, mut rng) = (Harness::at_ms(1000), fastrand::Rng::with_seed(seed));
        server.transcript("effects off \n a> HELLO 3   < {… \n a> CLIENT TRACKING ON   < OK");
        let (mut cache, mut limit) = (BTreeMap::new(), usize::MAX);
        for step in 0..300 {
            let (key, other) = (format!("k{}", rng.u8(..20)), rng.u8(..20));
            match rng.u8(..10) {
                0..5 => server.send("a", &["GET", &key]),
                5 => _ = server.run("b", &format!("SET {key} v{step} PX {}", rng.u8(1..50))),
                6 => _ = server.run("b", &format!("APPEND {key} x")),
                7 => _ = server.run("b", &format!("RENAME {key} k{other}")),
                8 => server.advance(10),
                _ => {
                    limit = usize::from(other) + 1;
                    server.run("b", &format!("CONFIG SET tracking-table-max-keys {limit}"));
                    server.advance(0);
                }
            }
            for received in server.observe().remove("a<").unwrap_or_default() {
                match received.strip_prefix(">[invalidate [") {
                    Some(name) => cache.remove(name.trim_end_matches(']')),
                    None => cache.insert(key.clone(), received),
                };
            }
            assert!(cache.len() <= limit, "seed {seed}");
            for (key, value) in &cache {
                assert_eq!(&show(&server.call("b", &["GET", key])), value, "seed {seed}, {key}");
            }
        }
    }
}
