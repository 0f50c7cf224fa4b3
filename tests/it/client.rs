use std::sync::atomic::Ordering::Relaxed;

use keybell::engine::IdleWatch;

use crate::harness::{Harness, transcript};

#[test]
fn the_list_shows_each_connection_as_it_is() {
    let mut server = Harness::at_ms(1000);
    server.transcript(
        r#"
        a> CLIENT SETNAME worker              < OK
        a> CLIENT SETINFO lib-name redis-py   < OK
        a> CLIENT SETINFO LIB-VER "1 2"       < -ERR LIB-VER cannot contain spaces, newlines or special characters.
        a> CLIENT SETINFO colour red          < -ERR Unrecognized option 'colour'
        a> SELECT 3                           < OK
        a> MULTI                              < OK
        a> GET k                              < QUEUED
        s> PSUBSCRIBE p*                      < [psubscribe p* 1]
        clock +2500ms
        "#,
    );
    let mut list = |filter: &str| server.run("b", &format!("CLIENT LIST {filter}")).text();
    let worker = list("ID 2 99");
    assert_eq!(worker.lines().count(), 1);
    for field in
        ["id=2", "name=worker", "age=2", "idle=2", "flags=x", "db=3", "multi=1", "cmd=get", "lib-name=redis-py"]
    {
        assert!(worker.split_whitespace().any(|shown| shown == field), "no {field} in {worker}");
    }
    assert!(list("TYPE pubsub").lines().all(|line| line.contains(" flags=P ") && line.contains(" psub=1 ")));
    let counts = ["", "TYPE normal", "TYPE pubsub", "TYPE replica"].map(|filter| list(filter).lines().count());
    assert_eq!(counts, [4, 2, 2, 0]);
    assert!(server.run("b", "CLIENT INFO").text().contains(" cmd=client|info "));
}

#[test]
fn kill_closes_those_that_meet_every_condition() {
    transcript(
        "
        old> CLIENT ID                         < 2
        clock +5000ms
        a> PING                                < PONG
        b> PING                                < PONG
        c> PING                                < PONG
        a> CLIENT KILL ID 4 TYPE pubsub        < 0
        a> CLIENT KILL ID 4 colour red         < -ERR syntax error
        a> CLIENT KILL ID 0                    < -ERR client-id should be greater than 0
        a> CLIENT KILL USER bob                < -ERR No such user 'bob'
        a> CLIENT KILL MAXAGE 5 TYPE normal    < 1    old< (closed)
        a> CLIENT KILL b:1                     < OK   b< (closed)
        a> CLIENT KILL b:1                     < -ERR No such client
        a> CLIENT KILL TYPE normal             < 1    c< (closed)
        a> CLIENT KILL ID 3 SKIPME no          < 1    < (closed)
        ",
    );
}

#[test]
fn unblock_ends_a_wait_with_null_or_an_error() {
    transcript(
        "
        b> BLPOP q 0
        a> CLIENT UNBLOCK 2 LATER    < -ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR
        a> CLIENT UNBLOCK 2          < 1   b< (nil)
        a> CLIENT UNBLOCK 2          < 0
        b> BLPOP q r 0
        a> CLIENT UNBLOCK 2 ERROR    < 1   b< -UNBLOCKED client unblocked via CLIENT UNBLOCK
        b> WAIT 1 0
        a> CLIENT UNBLOCK 2          < 1   b< 0
        b> WAITAOF 0 1 0
        a> CLIENT UNBLOCK 2 ERROR    < 1   b< -UNBLOCKED client unblocked via CLIENT UNBLOCK
        a> CLIENT UNBLOCK 2          < 0
        b> BLPOP q 0
        a> CLIENT KILL ID 2          < 1   b< (closed)
        a> RPUSH q x                 < 1   ! rpush q   = same
        ",
    );
}

#[test]
fn replies_can_be_turned_off_but_messages_still_come() {
    transcript(
        "
        effects off
        a> HELLO 3               < {…
        a> CLIENT REPLY MAYBE    < -ERR syntax error
        a> CLIENT REPLY SKIP
        a> INCR n
        a> INCR n                < 2
        a> CLIENT REPLY OFF
        a> NONSENSE
        a> BLPOP q 0
        b> RPUSH q x             < 1
        a> SUBSCRIBE c           < >[subscribe c 1]
        b> PUBLISH c m           < 1   a< >[message c m]
        a> CLIENT REPLY ON       < OK
        a> CLIENT REPLY OFF
        a> RESET                 < RESET
        ",
    );
}

#[test]
fn no_touch_leaves_keys_idle_except_for_touch() {
    transcript(
        "
        effects off
        a> SET k v               < OK
        a> CLIENT NO-TOUCH ON    < OK
        clock +5000ms
        a> GET k                 < v
        a> OBJECT IDLETIME k     < 5
        a> TOUCH k               < 1
        a> OBJECT IDLETIME k     < 0
        ",
    );
}

#[test]
fn the_clients_that_hold_most_are_evicted_unless_they_are_exempt() {
    let mut server = Harness::at_ms(1000);
    server.run("exempt", "CLIENT NO-EVICT ON");
    for (client, kilobytes) in [("exempt", 900), ("large", 200), ("small", 100)] {
        server.run(client, "MULTI");
        server.call(client, &["SET", "k", &"x".repeat(kilobytes << 10)]);
    }
    server.run("a", "CONFIG SET maxmemory-clients 250kb");
    server.engine.evict_clients();
    server.transcript("clock +0ms   large< (closed)");
    assert_eq!(server.run("a", "INFO").info_field("evicted_clients"), "1");
}

#[test]
fn a_client_is_idle_from_the_end_of_its_wait_or_of_its_download() {
    let (mut server, mut watch) = (Harness::at_ms(1000), IdleWatch::default());
    let [idle, reader, blocked] = ["idle", "reader", "blocked"].map(|name| {
        let id = server.run(name, "CLIENT ID").int().unwrap();
        server.engine.clients.get(id as u64).unwrap()
    });
    server.transcript("idle> CONFIG SET timeout 5   < OK\n blocked> BLPOP q 0");
    let mut closed_after = |server: &mut Harness, millis| {
        server.advance(millis);
        watch.close_idle_clients(&server.engine);
        [&idle, &reader, &blocked].map(|client| client.mailbox.is_closed())
    };
    assert_eq!(closed_after(&mut server, 0), [false; 3]);
    assert_eq!(closed_after(&mut server, 5000), [false; 3]);
    reader.traffic.bytes_out.fetch_add(1, Relaxed);
    assert_eq!(closed_after(&mut server, 1), [true, false, false]);
    server.run("writer", "RPUSH q x");
    assert_eq!(closed_after(&mut server, 5000), [true, false, false]);
    assert_eq!(closed_after(&mut server, 1), [true; 3]);
}
