//! Three real Sentinels watch three keybells while timers fall due, and the primary fails.
//! `FAILOVERS=20` plays each scenario that many times.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::clients::process::Process;
use crate::program;
use crate::support::{Reply, Server, assert_equal, catch_up, env_or, follow, scratch_dir, wait_until};

const FILE: &str = "server.conf";
const TIMERS: usize = 50_000;
/// The timers fall due over this many milliseconds, and the primary fails when a twentieth have been handled.
const SPREAD: usize = 4000;
/// Until the failure, and after the failover, no server counts as down for being slow.
const PATIENT: &str = "SENTINEL SET timers down-after-milliseconds 600000";
const WATCHFUL: &str = "SENTINEL SET timers down-after-milliseconds 1000";
/// Sentinel's own rhythms, quickened. It would also rest for half a minute after a busy machine had held it up.
const HURRY: &str = "SENTINEL DEBUG info-period 200 publish-period 200 ask-period 200 tilt-trigger 600000";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Failure {
    Killed,
    Frozen,
}

#[test]
fn every_timer_is_handled_when_the_primary_is_killed() {
    (0..env_or("FAILOVERS", 1)).for_each(|_| survives(Failure::Killed));
}

#[test]
fn every_timer_is_handled_when_the_primary_is_frozen() {
    (0..env_or("FAILOVERS", 1)).for_each(|_| survives(Failure::Frozen));
}

fn survives(failure: Failure) {
    let [mut old, first, second] = [(); 3].map(|()| start(&Server::keybell_binary(), &[FILE]));
    [&first, &second].iter().for_each(|replica| follow(replica, old.port));
    [&first, &second].iter().for_each(|replica| catch_up(&old, replica));
    let sentinels = Sentinels::watching(&old);

    let mut writer = old.client();
    writer.run_all(["NOTIFY CREATE timeouts MATCH order:*", "XGROUP CREATE timeouts billing 0"].map(String::from));
    let worker = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/replication/worker.py");
    let ports = sentinels.0.iter().map(|sentinel| sentinel.port.to_string());
    let worker = Process::start(Command::new(program("PYTHON")).arg(worker).args(ports));
    wait_until("the worker reads", || !writer.run("XINFO CONSUMERS timeouts billing").items().is_empty());
    writer.run_all(
        (0..TIMERS).map(|index| format!("SET order:{index} unpaid-{index} PX {}", 500 + index * SPREAD / TIMERS)),
    );
    assert_eq!(writer.run("WAIT 2 0"), Reply::Int(2));

    let mut unhandled: BTreeSet<_> = (0..TIMERS).map(|index| format!("order:{index} unpaid-{index}")).collect();
    let mut handle_until = |left: usize| {
        while unhandled.len() > left {
            let line = worker.line();
            let is_repeat = line
                .strip_prefix("order:")
                .and_then(|rest| rest.split_once(" unpaid-"))
                .is_some_and(|(key, value)| key == value);
            assert!(unhandled.remove(&line) || is_repeat, "{line}");
        }
    };
    handle_until(TIMERS - TIMERS / 20);
    let waiting = writer.run("DBSIZE");
    old.signal(if failure == Failure::Killed { "KILL" } else { "STOP" });
    sentinels.tell(WATCHFUL);
    let mut port = None;
    wait_until("a replica has been promoted", || {
        port = sentinels.primary();
        port.is_some_and(|port| port != old.port)
    });
    sentinels.tell(PATIENT);
    println!("{failure:?} with {waiting:?} keys left");
    handle_until(0);

    match failure {
        Failure::Frozen => old.signal("CONT"),
        Failure::Killed => old = old.restart_in_place(Server::keybell_binary(), &[FILE]),
    }
    let servers = [&old, &first, &second];
    let primary = servers.into_iter().find(|server| Some(server.port) == port).expect("it is one of them");
    wait_until("the old primary has rejoined, and the feed is done", || {
        let mut client = primary.client();
        client.run("ROLE").items()[2].items().len() == 2 && client.run("XLEN timeouts") == Reply::Int(0)
    });
    // Each of them disconnects the clients of a server that it reconfigures, so their last commands must have run.
    drop(sentinels);
    for server in servers {
        wait_until("the Sentinels' connections are gone", || {
            let mut client = server.client();
            client.send(&["CLIENT", "LIST"]);
            client.try_read().is_ok_and(|list| !list.text().contains("name=sentinel-"))
        });
    }
    assert_eq!(primary.client().run("KEYS *").items(), [Reply::bulk("timeouts")]);
    for replica in servers.into_iter().filter(|server| server.port != primary.port) {
        assert_equal(primary, replica, &format!("{failure:?}"));
    }
}

struct Sentinels([Server; 3]);

impl Sentinels {
    fn watching(primary: &Server) -> Sentinels {
        let sentinels = Sentinels([(); 3].map(|()| start(&program("REDIS"), &[FILE, "--sentinel"])));
        for command in [HURRY, &format!("SENTINEL MONITOR timers 127.0.0.1 {} 2", primary.port), PATIENT] {
            sentinels.tell(command);
        }
        sentinels.tell("SENTINEL SET timers failover-timeout 4000");
        wait_until("the Sentinels know the replicas and each other", || {
            sentinels.0.iter().all(|sentinel| {
                let mut client = sentinel.client();
                let replicas = client.run("SENTINEL REPLICAS timers");
                let is_linked = |replica: &&Reply| replica.field("master-link-status") == Some(&Reply::bulk("ok"));
                replicas.items().iter().filter(is_linked).count() == 2
                    && client.run("SENTINEL SENTINELS timers").items().len() == 2
            })
        });
        sentinels
    }

    fn tell(&self, command: &str) {
        self.0.iter().for_each(|sentinel| assert_eq!(sentinel.client().run(command), Reply::ok(), "{command}"));
    }

    /// The primary's port, if they agree on it.
    fn primary(&self) -> Option<u16> {
        let ask =
            |sentinel: &Server| sentinel.client().run("SENTINEL GET-MASTER-ADDR-BY-NAME timers").items()[1].text();
        let [first, second, third] = self.0.each_ref().map(ask);
        first.parse().ok().filter(|_| first == second && second == third)
    }
}

impl Drop for Sentinels {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.iter().for_each(|sentinel| println!("a Sentinel's log:\n{}", sentinel.log()));
        }
    }
}

/// With an empty configuration file, for it to rewrite.
fn start(binary: &Path, args: &[&str]) -> Server {
    let dir = scratch_dir();
    fs::write(dir.path().join(FILE), "").expect("write the file");
    Server::try_start_in(&dir, binary, args).unwrap_or_else(|log| panic!("{} did not start:\n{log}", binary.display()))
}
