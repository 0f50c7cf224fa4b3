//! Long scripts, on a real server, which mostly has one worker.

use crate::support::{Client, Reply, Server, wait_until};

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
fn a_library_that_loads_for_ever_is_refused() {
    let reply = Server::keybell(FLAGS).client().call(&["FUNCTION", "LOAD", "#!lua name=l\nwhile true do end"]);
    assert_eq!(reply.text(), "ERR Error registering functions: ERR FUNCTION LOAD timeout");
}
