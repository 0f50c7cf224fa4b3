//! Long scripts, mostly on a real server with one worker.

use bytes::Buf;
use keybell::clock::Time;
use keybell::config::Config;
use keybell::engine::{Engine, Next, Peer, Visitor};
use keybell::protocol;

use crate::harness::parse;
use crate::support::{Client, Reply, Server, encode, wait_until};

const FLAGS: &[&str] = &["--workers", "1", "--busy-reply-threshold", "1"];
const KILLED: &str = "ERR Script killed by user with SCRIPT KILL...";

/// Returns the client that sent the request, and a new one that has been answered BUSY.
fn start(server: &Server, request: &[&str]) -> (Client, Client) {
    let mut caller = server.client();
    caller.send(request);
    wait_until("the server is busy", || server.client().run("PING").text().starts_with("BUSY"));
    (caller, server.client())
}

#[test]
fn script_kill_ends_any_script_that_has_not_written() {
    let server = Server::keybell(FLAGS);
    for script in [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "local function spin() while true do end end while true do xpcall(spin, spin) end",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "return ('a'):rep(60):find(('a*'):rep(30) .. 'b')",
        "pcall(string.match, ('a'):rep(60), ('a*'):rep(30) .. 'b') return redis.call('set', 'k', 1)",
        "while true do redis.call('get', 'k') end",
    ] {
        let (mut caller, mut other) = start(&server, &["EVAL", script, "0"]);
        assert!(other.run("FUNCTION KILL").text().starts_with("BUSY"));
        assert_eq!(other.run("SCRIPT KILL"), Reply::ok());
        let reply = caller.read().text();
        assert!(reply.starts_with(KILLED), "{script} gave {reply}");
        assert_eq!(other.run("EXISTS k"), Reply::Int(0));
        assert!(other.run("SCRIPT KILL").text().starts_with("NOTBUSY"));
    }
}

#[test]
fn a_visitor_is_answered_whichever_worker_has_its_task() {
    let server = Server::keybell(&["--workers", "4", "--busy-reply-threshold", "1"]);
    for _ in 0..30 {
        let (mut caller, mut other) = start(&server, &["EVAL", "while true do end", "0"]);
        assert_eq!(other.run("SCRIPT KILL"), Reply::ok());
        assert!(caller.read().text().starts_with(KILLED));
    }
}

#[test]
fn others_log_in_and_lose_their_transactions_while_a_function_runs() {
    let server = Server::keybell(FLAGS);
    let library = "#!lua name=l\nredis.register_function('spin', function() while true do end end)";
    server.client().call(&["FUNCTION", "LOAD", library]);
    server.client().run("ACL SETUSER ann on >secret +ping");
    let (mut caller, mut other) = start(&server, &["FCALL", "spin", "0"]);
    let mut ann = server.client();
    assert_eq!(ann.run("AUTH ann secret"), Reply::ok());
    assert!(ann.run("FUNCTION KILL").text().starts_with("NOPERM"));
    let stats = other.run("FUNCTION STATS");
    assert_eq!(stats.field("running_script").and_then(|run| run.field("name")), Some(&Reply::bulk("spin")));
    assert_eq!(other.run("MULTI"), Reply::ok());
    assert!(other.run("SET k 1").text().starts_with("BUSY"));
    assert_eq!(server.client().run("FUNCTION KILL"), Reply::ok());
    assert!(caller.read().text().starts_with(KILLED));
    assert!(other.run("EXEC").text().starts_with("EXECABORT"));
    assert!(ann.run("GET k").text().starts_with("NOPERM"));
}

#[test]
fn a_script_that_has_written_ends_only_with_the_server_and_leaves_no_trace() {
    let mut server = Server::keybell(FLAGS);
    assert_eq!(server.client().run("SET k before"), Reply::ok());
    let mut listener = server.client();
    listener.run("SUBSCRIBE news");
    let script = "redis.call('set', 'k', 'half') redis.call('publish', 'news', 1) while true do end";
    let (_caller, mut other) = start(&server, &["EVAL", script, "0"]);
    assert!(other.run("SCRIPT KILL").text().starts_with("UNKILLABLE"));
    assert!(other.run("SHUTDOWN").text().starts_with("BUSY"));
    assert!(listener.run("PING").text().starts_with("BUSY"));
    other.send(&["SHUTDOWN", "NOSAVE"]);
    wait_until("the server ends", || server.process.try_wait().expect("poll").is_some_and(|status| status.success()));
    assert_eq!(server.restart(Server::keybell_binary(), &[]).client().run("GET k"), Reply::bulk("before"));
}

#[test]
fn a_shutdown_that_has_nothing_to_save_does_not_wait_for_a_script_that_is_not_busy_yet() {
    let mut server =
        Server::keybell(&["--workers", "2", "--save", "", "--appendonly", "no", "--busy-reply-threshold", "0"]);
    let mut caller = server.client();
    caller.send(&["EVAL", "redis.log(redis.LOG_WARNING, 'spinning') while true do end", "0"]);
    wait_until("the script runs", || server.log().contains("spinning"));
    server.signal("TERM");
    wait_until("the server ends", || server.process.try_wait().expect("poll").is_some_and(|status| status.success()));
}

#[test]
fn clients_are_answered_while_a_shutdown_waits_for_a_script() {
    let mut server = Server::keybell(&[FLAGS, &["--shutdown-on-sigterm", "save"]].concat());
    let (_caller, mut other) = start(&server, &["EVAL", "while true do end", "0"]);
    server.signal("TERM");
    wait_until("the signal has come", || server.log().contains("Received SIGTERM"));
    (0..50).for_each(|_| assert!(other.run("PING").text().starts_with("BUSY")));
    other.send(&["SCRIPT", "KILL"]);
    wait_until("the server ends", || server.process.try_wait().expect("poll").is_some_and(|status| status.success()));
}

#[test]
fn a_library_that_loads_for_ever_is_refused() {
    let reply = Server::keybell(FLAGS).client().call(&["FUNCTION", "LOAD", "#!lua name=l\nwhile true do end"]);
    assert_eq!(reply.text(), "ERR Error registering functions: ERR FUNCTION LOAD timeout");
}

/// The snapshot cannot go on until the script ends.
#[test]
fn a_busy_scripts_visitor_does_not_wait_for_a_snapshot_that_the_script_has_outrun() {
    let config = Config::default().with(&[[b"busy-reply-threshold", b"1"]], true).unwrap();
    let engine = &Engine::new(config, &keybell::commands::TABLE, 1, Time::now);
    let visitor = |words: &[&str]| {
        let (session, mut input) = (engine.connect(Peer { is_local: true, ..Peer::default() }).unwrap(), Vec::new());
        encode(&mut input, words);
        Visitor { session, reply: protocol::Reply::default(), input, start: 0 }
    };
    let eval = |script: &str| {
        let mut caller = visitor(&["EVAL", script, "0"]);
        engine.run(&mut caller.session, &caller.input, &mut caller.reply, None)
    };
    // Reading a key that is overdue removes it, so a script that can still be killed fills the backlog.
    eval("for key = 1, 64 do redis.call('setrange', key, 1000000, 'x') redis.call('pexpire', key, 1) end");
    let _snapshot = engine.enter_alone().begin_snapshot().unwrap();
    wait_until("the keys are due", || engine.keyspace.alarm.earliest() + 1 < Time::now().millis());
    std::thread::scope(|scope| {
        let script = scope.spawn(|| eval("for key = 1, 64 do redis.call('get', key) end while true do end"));
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(engine.busy.begun());
        let visit = |words| runtime.block_on(engine.busy.visit(visitor(words)));
        // The script does a step between any two visits, so by the last it has read every key.
        let waits: Vec<_> = (0..300).map(|_| visit(&["PING"]).1.outran_snapshot).collect();
        let (mut killer, turn) = visit(&["SCRIPT", "KILL"]);
        let output = &mut killer.reply.output;
        assert_eq!((parse(&output.copy_to_bytes(output.remaining())), turn.next), (vec![Reply::ok()], Next::Input));
        assert!(script.join().unwrap().outran_snapshot);
        assert!(!waits.contains(&true));
    });
}
