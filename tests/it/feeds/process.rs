//! The real binary: kills, `maxmemory` and threads.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use keybell::clock::Time;

use crate::support::{Client, Reply, Server, env_or, wait_until};

/// `TIMERS` sets how many there are.
#[test]
fn timers_that_fall_due_through_twenty_kills_all_reach_workers_that_come_later() {
    let timers: i64 = env_or("TIMERS", 2000);
    let mut server = Server::keybell(&[]);
    assert_eq!(server.client().run("NOTIFY CREATE timeouts MATCH order:*"), Reply::ok());
    for round in 0..20 {
        // The kill comes while the first of these are expiring. The others fall due later, or during the restart.
        let (mut client, numbers) = (server.client(), round * timers / 20..(round + 1) * timers / 20);
        client.run_all(numbers.map(|number| format!("SET order:{number} unpaid-{number} PX {}", 1 + number % 200)));
        thread::sleep(Duration::from_millis(fastrand::u64(..20)));
        server = server.restart(Server::keybell_binary(), &[]);
    }
    let mut client = server.client();
    wait_until("every timer has fallen due", || client.run("DBSIZE") == Reply::Int(1));

    let work = |name: &'static str| {
        let mut worker = server.client();
        let created = worker.run("XGROUP CREATE timeouts billing $");
        assert!(created == Reply::ok() || created.text().starts_with("BUSYGROUP"), "{created:?}");
        move || drain(&mut worker, name)
    };
    let workers = ["a", "b", "c"].map(|name| thread::spawn(work(name)));
    let handled: Vec<_> = workers.into_iter().flat_map(|worker| worker.join().expect("a worker ends")).collect();
    let expected: BTreeMap<_, _> =
        (0..timers).map(|number| (format!("order:{number}"), format!("unpaid-{number}"))).collect();
    assert_eq!(handled.len(), expected.len());
    assert!(handled.into_iter().collect::<BTreeMap<_, _>>() == expected);
    assert_eq!(client.run("XLEN timeouts"), Reply::Int(0));
}

#[test]
fn at_maxmemory_a_stalled_worker_loses_nothing_and_the_server_recovers_with_it() {
    let server = Server::keybell(&["--maxmemory-policy", "allkeys-lru"]);
    let (mut client, value) = (server.client(), "v".repeat(4000));
    client.run_all(["NOTIFY CREATE timeouts MATCH order:*".into(), "XGROUP CREATE timeouts stalled $".into()]);
    client.run_all(
        (0..200).flat_map(|n| [format!("SET order:later-{n} {value} EX 900"), format!("SET cached:{n} {value}")]),
    );
    let limit = client.figure("used_memory") + (2 << 20);
    client.run(&format!("CONFIG SET maxmemory {limit}"));

    let mut set = |number| client.run(&format!("SET order:{number} {value} PX 1"));
    let accepted = (0..5000).position(|number| set(number).text().starts_with("OOM")).expect("memory runs out");
    // Timers that fall due now still get their entries.
    client.run_all((0..100).map(|number| format!("PEXPIRE order:later-{number} 1")));
    wait_until("they have expired", || client.run("XLEN timeouts").int() == Some(accepted as i64 + 100));
    assert!(client.figure("evicted_keys") < 200, "the cache was emptied to house the backlog");
    assert!((100..200).all(|number| client.run(&format!("EXISTS order:later-{number}")) == Reply::Int(1)));

    client.run_all(["XGROUP CREATE timeouts billing $".into(), "XGROUP DESTROY timeouts stalled".into()]);
    let handled = drain(&mut client, "back");
    assert!(handled.len() == accepted + 100 && handled.iter().all(|(_, handled)| *handled == value));
    wait_until("writes work again", || client.run(&format!("SET order:new {value} EX 900")) == Reply::ok());
    assert!(client.run("INFO feeds").info_field("feed_0").ends_with(",dropped=0"));
}

/// With so many feeds, most commands hold the shard of one and need those of others.
#[test]
fn threads_that_write_to_many_feeds_at_once_neither_deadlock_nor_lose_an_entry() {
    const FEEDS: usize = 60;
    const ROUNDS: usize = 600;
    let server = Server::keybell(&["--workers", "4"]);
    let mut client = server.client();
    client.run_all((0..FEEDS).map(|feed| format!("NOTIFY CREATE f{feed} MATCH {feed}:* EVENTS set,expired")));
    let write = |writer: usize| {
        let round = |round| {
            let [a, b, c] = ["a", "b", "c"].map(|name| format!("{}:{name}{writer}-{round}", fastrand::usize(..FEEDS)));
            let soon = Time::now().millis() + 60_000;
            [format!("MSET {a} v {b} v"), format!("SET {c} v PXAT {soon}"), format!("PEXPIRE {c} {}", round % 3)]
        };
        server.client().run_all((0..ROUNDS).flat_map(round));
    };
    thread::scope(|scope| (0..4).for_each(|writer| _ = scope.spawn(move || write(writer))));
    let mut entries = || (0..FEEDS).filter_map(|feed| client.run(&format!("XLEN f{feed}")).int()).sum::<i64>();
    wait_until("every event has its entry", || entries() == 4 * 4 * ROUNDS as i64);
}

#[test]
fn a_feed_without_the_log_is_said_not_to_be_durable() {
    let server = Server::keybell(&["--save", "", "--notify-stream", "0", "timeouts", "MATCH", "order:*"]);
    assert_eq!(server.client().run("NOTIFY LIST").items()[0].field("durable"), Some(&Reply::Int(0)));
    assert!(server.log().contains("not durable"));
}

/// Handles the entries of `timeouts` until none is left, and returns their keys and values.
fn drain(worker: &mut Client, name: &str) -> Vec<(String, String)> {
    let mut handled = Vec::new();
    while let [stream] = worker.run(&format!("XREADGROUP GROUP billing {name} COUNT 50 STREAMS timeouts >")).items() {
        let entries = stream.items()[1].items();
        let field = |entry: &Reply, name| entry.items()[1].field(name).expect("a field").text();
        handled.extend(entries.iter().map(|entry| (field(entry, "key"), field(entry, "value"))));
        worker.run_all(entries.iter().map(|entry| format!("XACK timeouts billing {}", entry.items()[0].text())));
    }
    handled
}
