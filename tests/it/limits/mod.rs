//! Who may connect, and how much a client can make the server hold.

mod costs;
mod descriptors;
mod extremes;

use std::io::Write;

use keybell::engine::Peer;

use crate::harness::Harness;
use crate::support::{Reply, Server, wait_until};

const MB: usize = 1 << 20;

#[test]
fn protected_mode_turns_other_machines_away_until_there_is_a_password() {
    let stranger = || Peer { address: "elsewhere:1".into(), is_local: false, ..Peer::default() };
    for remedy in ["CONFIG SET requirepass sesame", "CONFIG SET protected-mode no"] {
        let mut server = Harness::at_ms(1000);
        assert!(server.engine.connect(stranger()).is_err_and(|error| error.text().starts_with(b"DENIED ")));
        assert_eq!(server.run("a", "INFO").info_field("rejected_connections"), "1");
        server.run("a", remedy);
        assert!(server.engine.connect(stranger()).is_ok());
    }
}

#[test]
fn clients_beyond_maxclients_are_told_so_until_one_leaves() {
    let server = Server::keybell(&["--maxclients", "2"]);
    let (mut first, mut second) = (server.client(), server.client());
    assert!(!first.run("PING").is_error() && !second.run("PING").is_error());
    let mut third = server.client();
    assert_eq!(third.read().text(), "ERR max number of clients reached");
    assert!(third.is_hung_up_on());
    drop(second);
    wait_until("a place is free", || first.figure("connected_clients") == 1);
    assert_eq!(server.client().figure("rejected_connections"), 1);
}

#[test]
fn timeout_closes_idle_clients_but_not_those_that_wait() {
    let server = Server::keybell(&[]);
    let (mut listener, mut blocked, mut idle) = (server.client(), server.client(), server.client());
    listener.run("SUBSCRIBE news");
    blocked.send(&["BLPOP", "queue", "0"]);
    wait_until("the client is blocked", || idle.figure("blocked_clients") == 1);
    idle.run("CONFIG SET timeout 1");
    assert!(idle.is_hung_up_on());
    server.client().run_all(["PUBLISH news hi", "RPUSH queue job"].map(String::from));
    assert_eq!(listener.read().items()[2], Reply::bulk("hi"));
    assert_eq!(blocked.read().items()[1], Reply::bulk("job"));
}

#[test]
fn a_declared_length_allocates_nothing_and_is_bounded() {
    let server = Server::keybell(&["--proto-max-bulk-len", "100mb"]);
    let (mut client, mut observer) = (server.client(), server.client());
    let before = observer.figure("used_memory");
    client.send_raw(b"*2000000000\r\n$104857600\r\nabc");
    wait_until("the bytes have been read", || observer.run("CLIENT LIST").text().contains(" qbuf=28 "));
    assert!(observer.figure("used_memory") < before + MB);
    observer.send_raw(b"*1\r\n$104857601\r\n");
    assert_eq!(observer.read().text(), "ERR Protocol error: invalid bulk length");
}

#[test]
fn unprocessed_input_is_bounded_however_it_is_held() {
    let server = Server::keybell(&["--client-query-buffer-limit", "1mb"]);
    let echo = format!("ECHO {}\r\n", "x".repeat(1000));
    let leads = ["*2\r\n$4\r\nECHO\r\n$9000000\r\n", "MULTI\r\n", "BLPOP queue 0\r\n"];
    for (earlier, lead) in leads.into_iter().enumerate() {
        let mut client = server.client();
        // The write fails if the server is quick to hang up.
        let _ = client.socket.write_all([lead, &echo.repeat(2000)].concat().as_bytes());
        while !client.is_hung_up_on() {}
        assert_eq!(server.client().figure("client_query_buffer_limit_disconnections"), earlier + 1);
    }
    assert!(server.log().contains("client-query-buffer-limit"));
}

#[test]
fn before_auth_only_small_requests_are_read() {
    let server = Server::keybell(&["--requirepass", "sesame"]);
    for (request, cause) in [("*11\r\n", "multibulk"), ("*1\r\n$16385\r\n", "bulk")] {
        let mut client = server.client();
        client.send_raw(request.as_bytes());
        assert_eq!(client.read().text(), format!("ERR Protocol error: unauthenticated {cause} length"));
        assert!(client.is_hung_up_on());
    }
    server.client().run_all(["AUTH sesame".into(), format!("SET k {}", "v".repeat(2 * MB))]);
}

#[test]
fn before_auth_unread_replies_cannot_pile_up() {
    let server = Server::keybell(&["--requirepass", "sesame"]);
    let (mut client, requests) = (server.client(), "HELLO\r\n".repeat(10_000));
    let cut_off = (0..1000).any(|_| client.socket.write_all(requests.as_bytes()).is_err());
    let mut observer = server.client();
    observer.run("AUTH sesame");
    assert!(cut_off && observer.figure("used_memory_peak") < 8 * MB);
}

#[test]
fn a_client_whose_unread_replies_pass_its_limit_is_cut_off() {
    let server = Server::keybell(&["--client-output-buffer-limit", "normal 2mb 0 0"]);
    let (mut client, mut observer) = (server.client(), server.client());
    client.run("SETRANGE big 1000000 x");
    client.send_raw("GET big\r\n".repeat(100).as_bytes());
    wait_until("the client is cut off", || observer.figure("connected_clients") == 1);
    assert_eq!(observer.figure("client_output_buffer_limit_disconnections"), 1);
}

#[test]
fn a_burst_of_expiries_cuts_off_only_the_listener_that_has_stopped_reading() {
    const KEYS: usize = 20_000;
    let limits = ["--client-output-buffer-limit", "pubsub 1mb 0 0", "--expiry-backlog-stall-seconds", "3"];
    let server = Server::keybell(&[&limits[..], &["--notify-keyspace-events", "Ex"]].concat());
    let (mut client, mut reading, mut stopped) = (server.client(), server.client(), server.client());
    for listener in [&mut reading, &mut stopped] {
        listener.run("SUBSCRIBE __keyevent@0__:expired");
    }
    std::thread::scope(|scope| {
        scope.spawn(|| reading.skip(KEYS));
        client.run_all((0..KEYS).map(|number| format!("SET {number:01000} v PX 1")));
    });
    wait_until("a listener is cut off", || client.figure("pubsub_clients") == 1);
    assert_eq!(client.figure("expiry_listener_disconnections"), 1);
    assert!(server.log().contains("Cut off a client"));
    assert_eq!(reading.run("PING").items()[0], Reply::bulk("pong"));
}

#[test]
fn a_monitor_that_does_not_read_is_cut_off() {
    let server = Server::keybell(&["--client-output-buffer-limit", "pubsub 1mb 0 0"]);
    let (mut client, mut monitor) = (server.client(), server.client());
    monitor.run("MONITOR");
    wait_until("the monitor is gone", || {
        client.call(&["EXISTS", &"x".repeat(1 << 18)]);
        client.figure("client_output_buffer_limit_disconnections") == 1
    });
}

#[test]
fn an_error_code_that_a_script_makes_up_is_counted_under_a_short_and_plain_name() {
    let mut server = Harness::at_ms(1000);
    for odd in [b"\xff:", b"\xfe#"] {
        let code = [&odd[..], &[b'X'; 1000]].concat();
        server.call("a", &[&b"EVAL"[..], b"return {err = ARGV[1]}", b"0", &code]);
    }
    assert_eq!(server.run("a", "INFO errorstats").info_field(&format!("errorstat___{}", "X".repeat(62))), "count=2");
}
