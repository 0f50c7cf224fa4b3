//! Eviction on a gauge by which each key takes one byte, so `maxmemory` is a number of keys.

use crate::harness::Harness;

fn server(policy: &str) -> Harness {
    let mut server = Harness::at_ms(1000);
    std::sync::Arc::get_mut(&mut server.engine).expect("the only handle").eviction.gauge = |db| {
        db.exclusive().expect("the gate is open");
        db.databases_in_use().map(|index| db.within(index, |db| db.key_count())).sum()
    };
    server.run("a", &format!("CONFIG SET maxmemory-policy {policy}"));
    server
}

fn each(server: &mut Harness, count: usize, command: &str) -> i64 {
    (0..count).filter_map(|number| server.run("a", &command.replace('#', &number.to_string())).int()).sum()
}

fn shrink_to(server: &mut Harness, keys: usize) {
    server.run("a", &format!("CONFIG SET maxmemory {keys}"));
    server.advance(0);
}

#[test]
fn with_nothing_to_evict_only_commands_that_need_memory_are_refused() {
    for policy in ["noeviction", "volatile-lru", "volatile-ttl"] {
        server(policy).transcript(
            "
            effects off
            a> CONFIG SET maxmemory 1    < OK
            a> MSET a 1 b 2              < OK
            a> SET c 3                   < -OOM command not allowed when used memory > 'maxmemory'.
            a> GET a                     < \"1\"
            a> DEL a                     < 1
            a> SET c 3                   < OK
            ",
        );
    }
}

#[test]
fn a_transaction_that_needs_memory_fails_whole() {
    server("noeviction").transcript(
        "
        effects off
        a> MSET a 1 b 2              < OK
        a> MULTI                     < OK
        a> DEL a                     < QUEUED
        a> SET c 3                   < QUEUED
        b> CONFIG SET maxmemory 1    < OK
        a> EXEC                      < -EXECABORT Transaction discarded because of: OOM command not allowed…
        a> MULTI                     < OK
        a> SET c 3                   < -OOM…
        a> EXEC                      < -EXECABORT Transaction discarded because of previous errors.
        a> MULTI                     < OK
        a> DEL a                     < QUEUED
        a> EXEC                      < [1]
        ",
    );
}

#[test]
fn an_eviction_is_announced_and_logged_and_disturbs_a_watch() {
    let mut server = server("volatile-random");
    server.transcript(
        "
        a> CONFIG SET maxmemory 1    < OK
        a> SELECT 3                  < OK
        a> SET cached v PXAT 9000    < OK   ! set cached @3  ! expire cached @3   = same
        a> WATCH cached              < OK
        a> MULTI                     < OK
        b> SET kept v                < OK   ! set kept   = same
        b> GET kept                  < v    ! evicted cached @3   = DEL cached
        a> EXEC                      < (nil)
        clock +9000ms
        ",
    );
    assert_eq!(server.run("a", "INFO").info_field("evicted_keys"), "1");
}

#[test]
fn an_overdue_key_expires_rather_than_being_evicted() {
    server("volatile-ttl").transcript(
        "
        a> SET order v PXAT 1010     < OK   ! set order  ! expire order   = same
        a> SET kept v                < OK   ! set kept   = same
        skip +20ms
        a> CONFIG SET maxmemory 1    < OK
        a> PING                      < PONG   ! expired order   = DEL order
        ",
    );
}

/// Sampling is by chance, but a policy that ignored the difference would keep only about 150.
#[test]
fn each_policy_keeps_the_keys_that_it_values() {
    for (policy, favour, disfavour) in [
        ("allkeys-lru", "GET good#", "EXISTS bad#"),
        ("volatile-lru", "GET good#", "TTL bad#"),
        ("allkeys-lfu", "GET good#", "TYPE bad#"),
        ("volatile-lfu", "GET good#", "TYPE bad#"),
        ("allkeys-lrm", "APPEND good# x", "GET bad#"),
        ("volatile-lrm", "APPEND good# x", "GET bad#"),
        ("volatile-ttl", "EXPIRE good# 2000", "GET bad#"),
    ] {
        let mut server = server(policy);
        each(&mut server, 300, "SET good# v EX 1000");
        each(&mut server, 700, "SET bad# v EX 1000");
        for (count, command) in [(300, favour), (700, disfavour)] {
            server.advance(5000);
            each(&mut server, count, command);
        }
        shrink_to(&mut server, 500);
        let (good, bad) = (each(&mut server, 300, "EXISTS good#"), each(&mut server, 700, "EXISTS bad#"));
        assert!(good + bad == 500 && good > 270, "{policy} kept {good} and {bad}");
    }
}

#[test]
fn volatile_policies_find_every_key_with_a_deadline_and_take_no_other() {
    for policy in ["volatile-lru", "volatile-lfu", "volatile-lrm", "volatile-random", "volatile-ttl"] {
        let mut server = server(policy);
        let pairs = (0..20_000).flat_map(|number| [number.to_string(), "v".into()]);
        server.call("a", &["MSET".into()].into_iter().chain(pairs).collect::<Vec<String>>());
        each(&mut server, 20, "SET cached# v EX 100");
        shrink_to(&mut server, 1);
        assert_eq!(server.run("a", "DBSIZE").int(), Some(20_000), "{policy}");
    }
}

#[test]
fn a_command_evicts_only_a_slice_and_the_background_does_the_rest() {
    let mut server = server("allkeys-random");
    each(&mut server, 1000, "SET key# v");
    server.run("a", "CONFIG SET maxmemory 10");
    assert_eq!(server.run("a", "INCR counter").int(), Some(1));
    assert!(server.run("a", "DBSIZE").int().unwrap() > 500);
    server.advance(0);
    assert_eq!(server.run("a", "DBSIZE").int(), Some(10));
}
