//! Memory as the allocator and the system count it, so each test has a process of its own.

use crate::harness::Harness;
use crate::support::{Client, Reply, Server, wait_until};

const MB: usize = 1 << 20;

/// Stores keys of a kilobyte each.
fn fill(client: &mut Client, keys: std::ops::Range<usize>) {
    let value = "v".repeat(1000);
    for batch in keys.collect::<Vec<_>>().chunks(100) {
        client.run_all(batch.iter().map(|number| format!("SET key{number} {value}")));
    }
}

#[test]
fn used_memory_tracks_resident_memory_and_both_fall_on_an_idle_server() {
    let server = Server::keybell(&[]);
    let mut client = server.client();
    let figures = |client: &mut Client| ["used_memory", "used_memory_rss"].map(|name| client.figure(name));
    let [used_before, resident_before] = figures(&mut client);
    let removals: [fn(&mut Client); 3] = [
        |client| _ = client.run("FLUSHALL"),
        |client| client.run_all((0..60_000).map(|number| format!("DEL key{number}"))),
        |client| client.run_all((0..60_000).map(|number| format!("PEXPIRE key{number} 1"))),
    ];
    for remove in removals {
        fill(&mut client, 0..60_000);
        let [used, resident] = figures(&mut client);
        assert!((58 * MB..75 * MB).contains(&(used - used_before)), "{used} bytes are used");
        assert!(used.abs_diff(resident - resident_before) < 20 * MB, "{used} bytes are used and {resident} resident");
        remove(&mut client);
        wait_until("about half of the memory or more has gone back", || {
            let [used, resident] = figures(&mut client);
            used < used_before + 3 * MB && resident < resident_before + 32 * MB
        });
    }
}

#[test]
fn a_cache_stays_at_its_limit() {
    let server = Server::keybell(&["--maxmemory", "8mb", "--maxmemory-policy", "allkeys-lru"]);
    let mut client = server.client();
    fill(&mut client, 0..20_000);
    let counted = |client: &mut Client| {
        let info = client.run("INFO memory");
        let figure = |name| info.info_field(name).parse::<usize>().expect("a number");
        figure("used_memory") - figure("mem_not_counted_for_evict")
    };
    assert!((7 * MB..8 * MB + MB / 4).contains(&counted(&mut client)));
    let info = client.run("INFO stats keyspace");
    let kept = 20_000 - info.info_field("evicted_keys").parse::<usize>().expect("a number");
    assert!(info.info_field("db0").starts_with(&format!("keys={kept},")));
    client.run("CONFIG SET maxmemory 3mb");
    wait_until("the cache has shrunk", || client.figure("used_memory") < 3 * MB + MB / 4);
}

#[test]
fn messages_that_wait_for_a_listener_evict_nothing() {
    let server = Server::keybell(&["--maxmemory", "8mb", "--maxmemory-policy", "allkeys-lru"]);
    let (mut client, mut listener) = (server.client(), server.client());
    listener.run("SUBSCRIBE news");
    fill(&mut client, 0..3000);
    for size in [1000, 100_000] {
        let message = "m".repeat(size);
        (0..12 * MB / size).for_each(|_| _ = client.call(&["PUBLISH", "news", &message]));
    }
    assert!(client.figure("used_memory") > 12 * MB);
    assert_eq!(client.figure("evicted_keys"), 0);
    drop(listener);
    wait_until("the mail is forgotten", || client.figure("mem_not_counted_for_evict") == 0);
}

#[test]
fn memory_that_is_being_freed_in_the_background_refuses_no_write() {
    let server = Server::keybell(&[]);
    let mut client = server.client();
    for removal in ["DEL list", "FLUSHALL"] {
        client.run("CONFIG SET maxmemory 0");
        client.run_all((0..20_000).map(|_| format!("RPUSH list {}", "e".repeat(1000))));
        client.run("CONFIG SET maxmemory 8mb");
        assert!(client.run("SET k v").text().starts_with("OOM"));
        client.run_all([removal, "SET k v"].map(String::from));
    }
}

#[test]
fn usage_grows_with_the_value() {
    let mut server = Harness::at_ms(1000);
    server.call("a", &["MSET", "short", "v", "long", &"v".repeat(100_000)]);
    (0..1000).for_each(|number| _ = server.run("a", &format!("RPUSH list {number:0100}")));
    let mut usage = |request: &str| server.run("a", &format!("MEMORY USAGE {request}"));
    assert!((20..64).contains(&usage("short").int().unwrap()));
    for request in ["long", "list", "list SAMPLES 0", "list SAMPLES 9223372036854775807"] {
        assert!((90_000..130_000).contains(&usage(request).int().unwrap()), "{request}");
    }
    assert_eq!(usage("none"), Reply::NullBulk);
    assert!(usage("list SAMPLES -1").is_error());
    assert_eq!(server.run("a", "MEMORY STATS").field("keys.count"), Some(&Reply::Int(3)));
}
