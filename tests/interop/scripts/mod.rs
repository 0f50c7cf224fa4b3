//! Scripts' replies and errors, and function libraries in payloads and files, against the reference.

use std::fs;

use crate::program;
use crate::support::{Client, Reply, Server, scratch_dir};

const LIBRARY: &str = "#!lua name=shop\nredis.register_function{function_name = 'price', description = 'Per fig', \
    flags = {'no-writes', 'allow-stale'}, callback = function(keys, args) return args[1] * 3 end}";

fn servers() -> [Server; 2] {
    [Server::keybell_binary(), program("REDIS")].map(|binary| Server::start(binary, &["--save", ""]))
}

#[track_caller]
fn assert_same(clients: &mut [Client; 2], request: &[&str]) {
    let [ours, theirs] = clients.each_mut().map(|client| client.call(request));
    assert_eq!(ours, theirs, "{request:?}");
}

#[test]
fn scripts_give_the_replies_and_errors_of_the_reference() {
    let servers = servers();
    let mut clients = servers.each_ref().map(Server::client);
    let cases = include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    for (protocol, case) in ["2", "3"].into_iter().flat_map(|protocol| cases.clone().map(move |case| (protocol, case)))
    {
        let script = case.strip_prefix("~ ").unwrap_or(case);
        let [ours, theirs] = clients.each_mut().map(|client| {
            client.run_all([format!("HELLO {protocol}"), "FLUSHALL".into()]);
            client.call(&["EVAL", script, "2", "k1", "k2", "a", "10", "1.5"])
        });
        let agree = if script == case { ours == theirs } else { ours.is_error() && theirs.is_error() };
        assert!(agree, "RESP{protocol}: {script}\nkeybell: {ours:?}\nRedis:   {theirs:?}");
    }
}

#[test]
fn numbers_are_written_as_by_the_reference() {
    let servers = servers();
    let mut clients = servers.each_ref().map(Server::client);
    let script = "local n = ARGV[1] + 0 return {n .. '', cjson.encode(n), cmsgpack.pack(n), redis.call('echo', n)}";
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..2000 {
        let digits = rng.i64(..) >> rng.u32(..64);
        assert_same(&mut clients, &["EVAL", script, "0", &format!("{digits}e{}", rng.i32(-25..5))]);
    }
}

#[test]
fn damaged_documents_are_read_as_by_the_reference() {
    let servers = servers();
    let mut clients = servers.each_ref().map(Server::client);
    let script = "local is_read, value = pcall(cjson.decode, ARGV[1]) return {is_read, cjson.encode(value)}";
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..3000 {
        let mut text = br#"[{"a":[1,-2.5e3,true]},"b\n\u00e9\ud83d\ude00",null,{},0.1]"#.to_vec();
        for _ in 0..rng.usize(1..3) {
            let at = rng.usize(..text.len());
            text.splice(at..at + rng.usize(..2), rng.choice(*b"[]{}:,\"\\u019.-+ext ").filter(|_| rng.bool()));
        }
        assert_same(&mut clients, &["EVAL", script, "0", str::from_utf8(&text).expect("it is ASCII")]);
    }
}

#[test]
fn declarations_are_judged_as_by_the_reference() {
    let servers = servers();
    let mut clients = servers.each_ref().map(Server::client);
    let write = "\nreturn redis.call('set', 'k', 'v')";
    for first_line in
        ["#!lua", "#!js", "#!lua x", "#!lua '", "#!lua flags=", "#!lua flags=a", "#!lua flags=no-writes,allow-oom"]
    {
        for command in ["EVAL", "EVAL_RO"] {
            assert_same(&mut clients, &[command, first_line, "0"]);
            assert_same(&mut clients, &[command, &[first_line, write].concat(), "0"]);
        }
    }
    for first_line in ["", "#!lua", "#!js name=a", "#!lua name=a-b", "#!lua name=a name=b", "#!lua x", "#!LUA NAME=a"] {
        assert_same(&mut clients, &["FUNCTION", "LOAD", first_line]);
        assert_same(&mut clients, &["FUNCTION", "LOAD", &[first_line, "\n"].concat()]);
    }
    assert_same(&mut clients, &["FUNCTION", "LOAD", LIBRARY]);
    for body in [
        "redis.register_function('PRICE', function() end)",
        "redis.register_function('f', function() end) redis.register_function('f', function() end)",
        "redis.register_function('f-', function() end)",
        "redis.register_function('f', 1)",
        "redis.register_function{function_name = 'f'}",
        "redis.register_function{function_name = 'f', callback = function() end, flags = {'x'}}",
        "redis.register_function{x = 1}",
        "redis.register_function()",
        "redis.call('ping')",
        "local x = math.pi",
        "x = 1",
    ] {
        assert_same(&mut clients, &["FUNCTION", "LOAD", &format!("#!lua name=other\n{body}")]);
    }
    for request in ["HELLO 3", "FUNCTION LIST WITHCODE", "FUNCTION STATS", "FCALL_RO price 0 2", "FCALL price x"] {
        let [ours, theirs] = clients.each_mut().map(|client| client.run(request));
        assert!(request == "HELLO 3" || ours == theirs, "{request}: {ours:?}, but {theirs:?}");
    }
}

#[test]
fn libraries_move_to_and_from_the_reference_in_payloads_and_snapshots() {
    let (keybell, redis) = (Server::keybell_binary(), program("REDIS"));
    for (from, to) in [(&keybell, &redis), (&redis, &keybell), (&program("VALKEY"), &keybell)] {
        let source = Server::start(from, &["--save", ""]);
        assert_eq!(source.client().call(&["FUNCTION", "LOAD", LIBRARY]), Reply::bulk("shop"));
        assert_eq!(source.client().run("SAVE"), Reply::ok());
        let dir = scratch_dir();
        fs::copy(source.dir().join("dump.rdb"), dir.path().join("dump.rdb")).expect("copy the snapshot");
        let target = Server::try_start_in(&dir, to, &["--save", ""]).expect("the snapshot loads");
        let mut client = target.client();
        assert_eq!(client.run("FCALL price 0 2"), Reply::Int(6));

        assert_eq!(client.run("FUNCTION FLUSH"), Reply::ok());
        let payload = source.client().run("FUNCTION DUMP");
        assert_eq!(client.call(&[b"FUNCTION", &b"RESTORE"[..], payload.bytes().expect("a payload")]), Reply::ok());
        assert_eq!(client.run("FCALL price 0 2"), Reply::Int(6));
    }
}
