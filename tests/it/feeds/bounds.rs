//! When entries go, what counts as a drop, and `maxmemory`.

use std::sync::Arc;

use keybell::collections::stream::Stream;
use keybell::keyspace::Key;

use super::{entries, figure, run_all, server};
use crate::disk::SimulatedDisk;
use crate::harness::Harness;

/// A feed `f` with the entries 1-0 to 4-0, after `commands`.
fn with_backlog(commands: &[&str]) -> Harness {
    server(&[&["NOTIFY CREATE f", "XADD f 1 n a", "XADD f 2 n b", "XADD f 3 n c", "XADD f 4 n d"], commands].concat())
}

fn held(server: &mut Harness) -> String {
    entries(server, "f").concat().replace("n ", "")
}

#[test]
fn an_entry_goes_when_every_group_has_acknowledged_it_in_whatever_order() {
    let mut server = with_backlog(&["XGROUP CREATE f g $", "XGROUP CREATE f h $", "XREADGROUP GROUP g w STREAMS f >"]);
    for (command, left) in [
        ("XACK f g 1 2 4", "abcd"),
        ("XREADGROUP GROUP h w COUNT 3 STREAMS f >", "abcd"),
        ("XACK f h 2 3", "acd"),
        ("XREADGROUP GROUP h w NOACK STREAMS f >", "ac"),
        ("XNACK f g FAIL IDS 1 3", "ac"),
        ("XACK f h 1", "c"),
        ("XACKDEL f g IDS 1 3", ""),
    ] {
        run_all(&mut server, &[command]);
        assert_eq!(held(&mut server), left, "after {command}");
    }
    assert_eq!(figure(&mut server, "dropped"), 0);
}

#[test]
fn acknowledging_out_of_order_leaves_the_lag_known() {
    let mut server = with_backlog(&["XGROUP CREATE f g $", "XREADGROUP GROUP g w COUNT 2 STREAMS f >", "XACK f g 2"]);
    run_all(&mut server, &["XREADGROUP GROUP g w COUNT 1 STREAMS f >"]);
    assert_eq!(server.run("a", "XINFO GROUPS f").items()[0].field("lag").unwrap().int(), Some(1));
}

#[test]
fn only_explicit_requests_drop_unread_entries_and_each_is_counted() {
    let cases: [(&[&str], _); 12] = [
        (&["XGROUP CREATE f g $"], "abcd"),
        (&["XGROUP CREATE f g $", "XGROUP DESTROY f g"], "abcd"),
        (&["XGROUP CREATE f g 2"], "cd"),
        (&["XGROUP CREATE f g 0", "XGROUP SETID f g $"], ""),
        (&["XGROUP CREATE f g 0", "XGROUP CREATE f h 3", "XGROUP DESTROY f g"], "d"),
        (&["XGROUP CREATE f g 0", "XCLAIM f g w 0 9 LASTID 1"], "bcd"),
        (&["XDEL f 2 9"], "acd"),
        (&["XDELEX f IDS 1 3"], "abd"),
        (&["XGROUP CREATE f g 0", "XTRIM f MAXLEN 1"], "d"),
        (&["NOTIFY CREATE f MAXLEN 3"], "bcd"),
        (
            &["XGROUP CREATE f g 0", "XGROUP CREATE f h 0", "XREADGROUP GROUP g w STREAMS f >", "XACKDEL f g IDS 1 1"],
            "bcd",
        ),
        (&["DEL f"], ""),
    ];
    for (commands, left) in cases {
        let mut server = with_backlog(commands);
        assert_eq!(
            (held(&mut server), figure(&mut server, "dropped")),
            (left.into(), 4 - left.len() as i64),
            "{commands:?}"
        );
    }
}

#[test]
fn drops_behind_a_pending_entry_are_counted_alike_after_a_restart() {
    for (ending, left) in [
        ("XGROUP DESTROY f stalled", "ad"),
        ("XGROUP SETID f stalled 2", "acd"),
        ("XCLAIM f stalled w 0 9 LASTID 4", "ad"),
    ] {
        let disk = SimulatedDisk::default();
        let mut server = Harness::on_disk(&disk, 1000, &[]).unwrap();
        run_all(&mut server, &["NOTIFY CREATE f", "XGROUP CREATE f g $", "XGROUP CREATE f stalled $"]);
        run_all(&mut server, &["XADD f 1 n a", "XADD f 2 n b", "XADD f 3 n c", "XADD f 4 n d"]);
        run_all(&mut server, &["XREADGROUP GROUP g w COUNT 3 STREAMS f >", "XACK f g 2 3", ending]);
        for mut server in [Harness::on_disk(&disk.kill(), 1000, &[]).unwrap(), server] {
            let seen = (held(&mut server), figure(&mut server, "dropped"));
            assert_eq!(seen, (left.into(), 4 - left.len() as i64), "{ending}");
        }
    }
}

#[test]
fn an_entry_that_every_group_was_told_to_skip_is_a_drop() {
    let mut server = server(&["NOTIFY CREATE f", "XGROUP CREATE f g 5000", "SET k v PXAT 1"]);
    assert_eq!((figure(&mut server, "backlog"), figure(&mut server, "dropped")), (0, 1));
}

#[test]
fn a_consumer_cannot_be_removed_with_entries_pending() {
    with_backlog(&["XGROUP CREATE f g $", "XREADGROUP GROUP g crashed COUNT 1 STREAMS f >"]).transcript(
        "
        effects off
        a> XGROUP DELCONSUMER f g crashed    < -ERR this consumer has pending entries of a feed…
        a> XAUTOCLAIM f g other 0 0          < [0-0 [[1-0 [n a]]] []]
        a> XGROUP DELCONSUMER f g crashed    < 0
        ",
    );
}

/// On a gauge by which a key takes 1,000 bytes, and the entries of `f` what they do.
fn limited(policy: &str, rule: &str) -> Harness {
    let mut server = server(&[&format!("CONFIG SET maxmemory-policy {policy}"), &format!("NOTIFY CREATE f {rule}")]);
    Arc::get_mut(&mut server.engine).expect("the only handle").eviction.gauge = |db| {
        db.exclusive().expect("the gate is open");
        1000 * db.key_count() + db.view::<Stream>(Key::new(b"f")).map_or(0, |stream| stream.entries.size())
    };
    server
}

#[test]
fn eviction_spares_the_feed_and_the_timers_that_it_waits_for() {
    for policy in ["allkeys-lru", "allkeys-random", "volatile-ttl", "volatile-lfu"] {
        let mut server = limited(policy, "MATCH t:*");
        run_all(&mut server, &["HSETEX t:fields PX 50 FIELDS 1 a b"]);
        (0..50).for_each(|n| run_all(&mut server, &[&format!("SET t:{n} v PX 50"), &format!("SET cached:{n} v EX 9")]));
        run_all(&mut server, &["CONFIG SET maxmemory 1"]);
        server.advance(0);
        server.transcript(
            "
            effects off
            a> SET more v                       < -OOM…
            a> DBSIZE                           < 52
            clock +51ms
            a> NOTIFY CREATE f MATCH t:*        < OK
            a> XGROUP CREATE other g $ MKSTREAM    < -OOM…
            a> XGROUP CREATE f g $ MKSTREAM     < OK
            a> MULTI                            < OK
            a> XGROUP CREATECONSUMER f g w      < QUEUED
            a> EXEC                             < [1]
            a> XLEN f                           < 51
            ",
        );
    }
}

#[test]
fn a_key_that_loses_its_protection_is_evicted_for_the_next_write() {
    for ending in ["PERSIST t:1", "RENAME t:1 cached", "NOTIFY DROP f"] {
        let mut server = limited("allkeys-lru", "MATCH t:*");
        run_all(&mut server, &["SET t:1 v PX 50", "SET t:2 v PX 50", "CONFIG SET maxmemory 2500"]);
        server.transcript("effects off\na> SET k v  < -OOM…\na> SET k v  < -OOM…");
        run_all(&mut server, &[ending, "SET k v"]);
    }
}

#[test]
fn a_backlog_does_not_have_the_keyspace_evicted_to_house_it() {
    let mut server = limited("allkeys-lru", "EVENTS set,evicted");
    run_all(&mut server, &["XGROUP CREATE f g $", "CONFIG SET maxmemory 100000"]);
    let write = |server: &mut Harness, number: usize| server.run("a", &format!("SET k{number} {:050}", 0)).is_error();
    let refused_at = (0..1000).position(|number| write(&mut server, number)).expect("writes are refused in the end");
    assert!(refused_at > 95 && server.run("a", "DBSIZE").int() >= Some(88));
    assert!(entries(&mut server, "f").iter().any(|entry| entry.ends_with(r#" type string omitted "50""#)));

    run_all(&mut server, &["XREADGROUP GROUP g w NOACK STREAMS f >"]);
    assert!(!write(&mut server, 0));
    assert_eq!(figure(&mut server, "dropped"), 0);
}
