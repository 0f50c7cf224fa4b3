use crate::harness::Harness;
use crate::support::{Server, wait_until};

fn titles(server: &mut Harness, request: &str) -> Vec<String> {
    server.run("a", request).text().lines().filter_map(|line| line.strip_prefix("# ")).map(String::from).collect()
}

#[test]
fn sections_come_in_their_own_order_and_once() {
    let mut server = Harness::at_ms(1000);
    assert_eq!(titles(&mut server, "INFO cpu SERVER cpu nonsense"), ["Server", "CPU"]);
    let (default, all) = (titles(&mut server, "INFO"), titles(&mut server, "INFO all"));
    assert!(!default.contains(&"Commandstats".into()) && all.contains(&"Commandstats".into()));
    assert_eq!(titles(&mut server, "INFO default commandstats latencystats"), all);
}

#[test]
fn clients_find_the_fields_that_they_read() {
    let info = Harness::at_ms(1000).run("a", "INFO");
    for (name, value) in [("redis_version", "8.8.0"), ("loading", "0"), ("role", "master"), ("cluster_enabled", "0")] {
        assert_eq!(info.info_field(name), value);
    }
    assert_eq!(info.info_field("run_id").len(), 40);
    assert!(!info.info_field("os").is_empty());
    assert!(!info.text().contains("valkey_version"), "BullMQ would take keybell for another server");
}

#[test]
fn the_figures_follow_what_happened() {
    let mut server = Harness::at_ms(1000);
    server.transcript(
        "
        effects off
        a> SET soon v PX 10      < OK
        a> SET later v PX 5020   < OK
        a> SET kept v            < OK
        a> GET kept              < v
        a> GET absent            < (nil)
        a> GET                   < -ERR wrong number…
        a> INCR kept             < -ERR value is not an integer…
        b> BLPOP q 0
        clock +20ms
        ",
    );
    let info = server.run("a", "INFO all");
    for (name, value) in [
        ("db0", "keys=2,expires=1,avg_ttl=5000,subexpiry=0"),
        ("expired_keys", "1"),
        ("keyspace_hits", "1"),
        ("keyspace_misses", "1"),
        ("connected_clients", "3"),
        ("blocked_clients", "1"),
        ("total_blocking_keys", "1"),
        ("total_blocking_keys_on_nokey", "0"),
        ("pubsub_patterns", "1"),
        ("errorstat_ERR", "count=2"),
        ("cmdstat_get", "calls=2,usec=0,usec_per_call=0.00,rejected_calls=1,failed_calls=0"),
        ("cmdstat_incr", "calls=1,usec=0,usec_per_call=0.00,rejected_calls=0,failed_calls=1"),
    ] {
        assert_eq!(info.info_field(name), value, "{name}");
    }
}

#[test]
fn hashes_whose_fields_have_deadlines_are_counted() {
    let mut server = Harness::at_ms(1000);
    for (request, count) in [
        ("HSET h f v g w", 0),
        ("HPEXPIRE h 500 FIELDS 1 f", 1),
        ("COPY h copy", 2),
        ("RENAME copy other", 2),
        ("SET other text", 1),
        ("HPERSIST h FIELDS 1 f", 0),
        ("HSETEX new PX 10 FIELDS 1 f v", 1),
        ("DEL new", 0),
    ] {
        server.run("a", request);
        assert!(server.run("a", "INFO").info_field("db0").ends_with(&format!(",subexpiry={count}")), "{request}");
    }
}

#[test]
fn rates_cover_the_last_second_or_two() {
    let mut server = Harness::at_ms(1000);
    let mut rate_after = |pings| {
        (0..pings).for_each(|_| _ = server.run("a", "PING"));
        server.advance(1000);
        server.engine.sample_rates();
        server.engine.rates().commands
    };
    assert_eq!([rate_after(9), rate_after(50), rate_after(0)], [10, 50, 0]);
}

#[test]
fn resetstat_zeroes_the_counts_of_background_work() {
    let server = Server::keybell(&[]);
    let (mut client, names) = (server.client(), ["rdb_saves", "aof_rewrites", "lazyfreed_objects"]);
    client.run_all(["SET k v", "FLUSHALL", "SAVE", "BGREWRITEAOF"].map(String::from));
    wait_until("all is counted", || {
        client.figure("lazyfree_pending_objects") == 0 && names.iter().all(|name| client.figure(name) > 0)
    });
    client.run("CONFIG RESETSTAT");
    assert_eq!(names.map(|name| client.figure(name)), [0; 3]);
}
