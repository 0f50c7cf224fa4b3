//! Replication with Redis and Valkey on either end, and failover by Redis Sentinel.

mod pairings;
mod sentinel;

use std::process::Command;

use crate::program;
use crate::support::{Reply, Server, catch_up, follow, wait_until};

#[test]
fn redis_cli_takes_a_backup_that_redis_loads() {
    let (keybell, redis) = (Server::keybell(&[]), Server::start(program("REDIS"), &["--enable-debug-command", "yes"]));
    keybell.client().run("SET k v");
    keybell.client().call(&[
        "FUNCTION",
        "LOAD",
        "#!lua name=lib\nredis.register_function('seven', function() return 7 end)",
    ]);
    for (option, value) in [("--rdb", Reply::bulk("v")), ("--functions-rdb", Reply::NullBulk)] {
        let mut backup = Command::new(program("REDIS_BIN").join("redis-cli"));
        let backup = backup.args(["-p", &keybell.port.to_string(), option]).arg(redis.dir().join("dump.rdb"));
        let output = backup.output().expect("run redis-cli");
        assert!(output.status.success(), "{output:?}");
        let mut client = redis.client();
        assert_eq!(client.run("DEBUG RELOAD NOSAVE"), Reply::ok());
        assert_eq!((client.run("GET k"), client.run("FCALL seven 0")), (value, Reply::Int(7)));
    }
    assert_eq!(keybell.client().figure("repl_backlog_active"), 0);
}

#[test]
fn failover_moves_from_redis_to_keybell_and_back_with_no_second_sync() {
    let (redis, keybell) = (peer("REDIS"), Server::keybell(&[]));
    follow(&keybell, redis.port);
    for (count, (from, to)) in (1..).zip([(&redis, &keybell), (&keybell, &redis), (&redis, &keybell)]) {
        catch_up(from, to);
        let mut client = from.client();
        assert_eq!((client.run("INCR moves"), client.run("WAIT 1 0")), (Reply::Int(count), Reply::Int(1)));
        assert_eq!(client.run("FAILOVER"), Reply::ok());
        assert!(client.run("INCR moves").text().starts_with("READONLY"));
    }
    assert_eq!([&redis, &keybell].map(|server| server.client().figure("sync_full")), [1, 0]);
}

#[test]
fn a_replica_sends_the_events_that_redis_does() {
    let (primary, keybell, redis) = (peer("REDIS"), Server::keybell(&[]), peer("REDIS"));
    let listeners = [&keybell, &redis].map(|replica| {
        follow(replica, primary.port);
        catch_up(&primary, replica);
        let mut listener = replica.client();
        listener.run_all(["CONFIG SET notify-keyspace-events KEAn", "PSUBSCRIBE *"].map(String::from));
        listener
    });
    let mut writer = primary.client();
    let writes = [
        "SET k v EX 99",
        "RENAME k l",
        "INCRBYFLOAT f 1.5",
        "SADD s a",
        "SPOP s",
        "HSET h a 1 b 2",
        "SET brief v PX 1",
    ];
    writer.run_all(writes.map(String::from));
    wait_until("the key has expired", || writer.run("EXISTS brief") == Reply::Int(0));
    writer.run("PUBLISH end now");
    let [seen, wanted] = listeners.map(|mut listener| {
        let events = std::iter::repeat_with(|| listener.read().items()[2..].to_vec());
        events.take_while(|event| event[0] != Reply::bulk("end")).collect::<Vec<_>>()
    });
    assert!(wanted.len() > 20);
    assert_eq!(seen, wanted);
}

/// As a replica, it stops at a command that fails, as keybell does.
fn peer(name: &str) -> Server {
    Server::start(
        program(name),
        &["--save", "", "--repl-diskless-sync-delay", "0", "--propagation-error-behavior", "panic"],
    )
}
