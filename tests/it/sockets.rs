//! The real binary over real sockets: framing, hang-ups, signals and the log.

use std::net::Shutdown;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use crate::support::{Client, Reply, Server, encode, wait_until};

#[test]
fn the_unix_socket_serves_the_same_data_and_goes_when_the_server_does() {
    let mut server = Server::keybell(&["--unixsocket", "k.sock", "--unixsocketperm", "600"]);
    let path = server.dir().join("k.sock");
    let mut client = Client::over(UnixStream::connect(&path).unwrap());
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(client.run("SET k v"), Reply::ok());
    assert_eq!(server.client().run("GET k"), Reply::bulk("v"));
    assert!(client.run("CLIENT INFO").text().contains(" flags=U "));
    client.send(&["SHUTDOWN"]);
    assert!(client.is_hung_up_on());
    assert!(server.process.wait().unwrap().success() && !path.exists());
}

#[test]
fn inline_and_framed_requests_are_understood_however_they_are_split() {
    let server = Server::keybell(&[]);
    let (mut client, mut observer) = (server.client(), server.client());
    let id = client.run("CLIENT ID").int().unwrap();
    let mut received = || {
        let line = observer.run(&format!("CLIENT LIST ID {id}")).text();
        line.split(' ').find(|field| field.starts_with("tot-net-in=")).unwrap().to_owned()
    };
    for byte in b"set k \"a b\\x21\"\n\r\n*0\r\n*2\r\n$3\r\nGET\r\n$1\r\nk\r\n  echo   'x y'\r\n" {
        let before = received();
        client.send_raw(&[*byte]);
        wait_until("the byte has been read", || received() != before);
    }
    assert_eq!([client.read(), client.read(), client.read()], [Reply::ok(), Reply::bulk("a b!"), Reply::bulk("x y")]);
}

#[test]
fn a_protocol_error_follows_the_earlier_replies_and_closes_only_its_connection() {
    let server = Server::keybell(&[]);
    let mut bystander = server.client();
    for (request, cause) in [
        ("*1\r\n+x\r\n", "expected '$', got '+'"),
        ("*x\r\n", "invalid multibulk length"),
        ("*1\r\n$999999999999\r\n", "invalid bulk length"),
        ("get 'k\r\n", "unbalanced quotes in request"),
    ] {
        let mut client = server.client();
        client.send_raw(format!("ECHO first\r\n{request}SET k v\r\n").as_bytes());
        assert_eq!(client.read(), Reply::bulk("first"));
        assert_eq!(client.read().text(), format!("ERR Protocol error: {cause}"));
        assert!(client.is_hung_up_on());
        assert_eq!(bystander.run("EXISTS k"), Reply::Int(0));
    }
}

#[test]
fn the_body_of_an_http_request_is_never_run() {
    let server = Server::keybell(&[]);
    for head in ["POST / HTTP/1.1\r\n", "PUT / HTTP/1.1\r\nHost: localhost\r\n", "MULTI\r\nhost: x\r\nEXEC\r\n"] {
        let mut client = server.client();
        client.send_raw(format!("{head}\r\nSET k v\r\n").as_bytes());
        while !client.is_hung_up_on() {}
        assert_eq!(server.client().run("EXISTS k"), Reply::Int(0));
    }
    assert!(server.log().contains("spoke HTTP"));
}

#[test]
fn a_long_pipeline_sent_before_reading_anything_is_served() {
    let server = Server::keybell(&[]);
    let (mut client, mut pipeline) = (server.client(), Vec::new());
    let message = |number: usize| format!("{number:01000}");
    (0..30_000).for_each(|number| encode(&mut pipeline, &["ECHO", &message(number)]));
    client.send_raw(&pipeline);
    (0..30_000).for_each(|number| assert_eq!(client.read(), Reply::bulk(message(number))));
}

#[test]
fn a_client_that_has_finished_sending_still_gets_all_its_replies() {
    let server = Server::keybell(&[]);
    let mut client = server.client();
    client.run("SETRANGE big 8000000 x");
    client.send_raw(b"GET big\r\nECHO last\r\n*2\r\n$3\r\nGET");
    client.socket.shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.read().bytes().unwrap().len(), 8_000_001);
    assert_eq!(client.read(), Reply::bulk("last"));
    assert!(client.is_hung_up_on());
}

#[test]
fn quit_answers_and_runs_nothing_more() {
    let server = Server::keybell(&[]);
    let mut client = server.client();
    client.send_raw(b"QUIT\r\nSET k v\r\n");
    assert!(client.read() == Reply::ok() && client.is_hung_up_on());
    assert_eq!(server.client().run("EXISTS k"), Reply::Int(0));
}

#[test]
fn a_signal_stops_the_server_cleanly_whatever_its_clients_are_doing() {
    for signal in ["TERM", "INT"] {
        let mut server = Server::keybell(&[]);
        let (mut blocked, mut listener) = (server.client(), server.client());
        blocked.send(&["BLPOP", "queue", "0"]);
        listener.run("SUBSCRIBE news");
        server.signal(signal);
        assert!(server.process.wait().unwrap().success());
        assert!(blocked.is_hung_up_on() && listener.is_hung_up_on());
        let log = server.log();
        assert!(log.contains("* Ready to accept connections tcp") && log.contains(&format!("SIG{signal}")), "{log}");
    }
}

#[test]
fn no_password_reaches_the_log() {
    let server = Server::keybell(&["--requirepass", "secret-1", "--loglevel", "debug"]);
    let mut client = server.client();
    for request in
        ["AUTH secret-2", "HELLO 3 AUTH default secret-1", "CONFIG SET requirepass secret-3", "CONFIG REWRITE"]
    {
        client.run(request);
    }
    client.send_raw(b"AUTH \"secret-3\r\n");
    assert!(client.read().is_error() && client.is_hung_up_on());
    assert!(!server.log().contains("secret"), "{}", server.log());
}

#[test]
fn a_client_that_leaves_takes_all_its_many_subscriptions_with_it() {
    let server = Server::keybell(&[]);
    let (mut leaver, mut stayer, mut observer) = (server.client(), server.client(), server.client());
    stayer.run("PSUBSCRIBE news@*:7:*");
    for batch in 0..20 {
        let numbers = 100 * batch..100 * (batch + 1);
        leaver.run_all(numbers.flat_map(|n| [format!("SUBSCRIBE news@0:{n}:x"), format!("PSUBSCRIBE news@*:{n}:*")]));
    }
    assert_eq!([7, 1999].map(|n| observer.run(&format!("PUBLISH news@0:{n}:x m"))), [3, 2].map(Reply::Int));
    drop(leaver);
    wait_until("they are gone", || observer.figure("pubsub_channels") + observer.figure("pubsub_patterns") == 1);
    assert_eq!([7, 1999].map(|n| observer.run(&format!("PUBLISH news@0:{n}:x m"))), [1, 0].map(Reply::Int));
}

#[test]
fn a_huge_string_is_freed_in_the_background() {
    let server = Server::keybell(&["--appendonly", "no"]);
    let mut client = server.client();
    client.run_all(["SETRANGE huge 20000000 x", "DEL huge"].map(String::from));
    wait_until("it has been freed", || client.figure("lazyfreed_objects") == 1);
}
