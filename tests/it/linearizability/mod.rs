//! Connections race on a few keys of a real server, and a checker looks for one order of their units that explains
//! every reply. `HISTORIES` sets how many are recorded, and `SEED` the commands of the first.

mod model;

use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use keybell::clock::Time;
use todc_utils::linearizability::WGLChecker;
use todc_utils::linearizability::history::{Action, History};

use self::model::{Model, Unit};
use crate::support::{Client, Reply, Server, catch_up, encode, env_or, follow, wait_until};

const CONNECTIONS: usize = 8;
const UNITS: usize = 16;
const WORKERS: &[&str] = &["--workers", "4", "--save", ""];
const CHORES: [&[&str]; 5] = [
    &["BGSAVE"],
    &["EVAL", "for i = 1, 100000 do end", "0"],
    &["BGREWRITEAOF"],
    &["CLIENT", "PAUSE", "3", "WRITE"],
    &["CLIENT", "KILL", "TYPE", "replica"],
];
/// Runs each argument as a command.
const SCRIPT: &str = "local replies = {} for i, line in ipairs(ARGV) do \
    local words = {} for word in line:gmatch('%S+') do words[#words + 1] = word end \
    replies[i] = redis.call(unpack(words)) end return replies";

/// What the connections do on purpose, so that the server seems to have a fault.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    SplitsUnits,
    ExpiresLate,
    LosesElements,
}

#[test]
fn histories_are_linearizable() {
    assert_linearizable(&Server::keybell(WORKERS));
}

#[test]
fn histories_are_linearizable_beside_feeds_files_and_a_replica() {
    assert_linearizable_beside_other_work(Server::keybell(WORKERS));
}

/// There the gate has a single slot, and no shard is ever locked.
#[test]
#[cfg(target_os = "linux")]
fn histories_are_linearizable_on_one_core() {
    use nix::{sched, unistd::Pid};
    let start = || {
        let mut cores = sched::CpuSet::new();
        cores.set(sched::sched_getcpu().unwrap()).unwrap();
        sched::sched_setaffinity(Pid::from_raw(0), &cores).unwrap();
        Server::keybell(&["--save", ""])
    };
    assert_linearizable_beside_other_work(thread::spawn(start).join().unwrap());
}

#[test]
fn the_checker_catches_faults() {
    let server = Server::keybell(WORKERS);
    for (index, fault) in [Fault::SplitsUnits, Fault::ExpiresLate, Fault::LosesElements].into_iter().enumerate() {
        let mut seeds = (0..2000).map(|seed| 3 * seed + index as u64);
        assert!(seeds.any(|seed| !is_linearizable(&record(&server, seed, fault))), "fault {index} went unseen");
    }
}

fn assert_linearizable_beside_other_work(server: Server) {
    let (replica, mut client) = (Server::keybell(WORKERS), server.client());
    // So many that some share their shards with the keys.
    let feed = |n: usize| format!("NOTIFY CREATE feed{n} MATCH {}:*{} EVENTS * MAXLEN 10", ["s", "l"][n % 2], n / 2);
    client.run_all((0..100).map(feed).chain(["CONFIG SET appendonly yes".into()]));
    follow(&replica, server.port);
    thread::scope(|scope| {
        let histories = scope.spawn(|| assert_linearizable(&server));
        for chore in CHORES.iter().cycle().take_while(|_| !histories.is_finished()) {
            // A job may be refused because another is under way.
            client.call(chore);
            thread::sleep(Duration::from_millis(20));
        }
    });
    catch_up(&server, &replica);
    for feed in 0..100 {
        let entries = format!("XRANGE feed{feed} - +");
        wait_until("the replica has the same feed", || replica.client().run(&entries) == client.run(&entries));
    }
}

fn assert_linearizable(server: &Server) {
    for seed in (env_or("SEED", 0)..).take(env_or("HISTORIES", 12)) {
        let history = record(server, seed, Fault::None);
        let lines = || history.iter().map(|record| format!("{record:?}\n")).collect::<String>();
        assert!(is_linearizable(&history), "SEED={seed}\n{}", lines());
    }
}

#[derive(Debug)]
struct Record {
    connection: usize,
    sent: Instant,
    answered: Instant,
    unit: Arc<Unit>,
}

fn is_linearizable(history: &[Record]) -> bool {
    let mut actions = Vec::new();
    for Record { connection, sent, answered, unit } in history {
        actions.push((sent, (*connection, Action::Call(Arc::clone(unit)))));
        actions.push((answered, (*connection, Action::Response(Arc::clone(unit)))));
    }
    // At the same instant calls come first, which claims no order.
    actions.sort_by_key(|(instant, (_, action))| (**instant, matches!(action, Action::Response(_))));
    WGLChecker::<Model>::is_linearizable(History::from_actions(actions.into_iter().map(|(_, action)| action).collect()))
}

/// Each seed has keys of its own.
fn record(server: &Server, seed: u64, fault: Fault) -> Vec<Record> {
    let (start, mut rng) = (&Barrier::new(CONNECTIONS), Rng::with_seed(seed));
    thread::scope(|scope| {
        let spawn = |connection| {
            let (mut client, mut rng) = (server.client(), rng.fork());
            scope.spawn(move || {
                start.wait();
                let play = |_| {
                    let (sent, from) = (Instant::now(), Time::now().millis());
                    let commands = generate(&mut rng, seed);
                    let replies = send(&mut client, &commands, rng.u8(..4) == 0, fault);
                    let unit = Arc::new(Unit { commands, replies, during: from..=Time::now().millis() });
                    Record { connection, sent, answered: Instant::now(), unit }
                };
                (0..UNITS).map(play).collect::<Vec<_>>()
            })
        };
        let threads: Vec<_> = (0..CONNECTIONS).map(spawn).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("no panic")).collect()
    })
}

fn generate(rng: &mut Rng, seed: u64) -> Vec<String> {
    let mut keys = |kind, count| {
        let mut keys: Vec<_> = (0..count).map(|index| format!("{kind}:{index}:{seed}")).collect();
        rng.shuffle(&mut keys);
        keys
    };
    let (strings, lists) = (keys("s", 3), keys("l", 2));
    let (a, b, all, p, q) = (&strings[0], &strings[1], strings.join(" "), &lists[0], &lists[1]);
    let (value, deadline) = (rng.u16(..), Time::now().millis() + rng.i64(1..6));
    let set = format!("MSET {a} {value} {b} {value}");
    // Pops outnumber pushes: the checker has to keep every possible order of elements that nobody has looked at.
    let unit = match rng.u8(..16) {
        0 => format!("GET {a}"),
        1..=3 => format!("MGET {all}"),
        4 => set,
        5 => format!("DEL {a} {b}"),
        6 => format!("COPY {a} {b}"),
        7 => format!("GET {a};APPEND {a} +{value};APPEND {b} +{value};GET {b}"),
        8 | 9 => format!("{set};PEXPIREAT {a} {deadline};PEXPIREAT {b} {deadline};EXISTS {a} {b}"),
        10 => format!("RPUSH {p} {value}"),
        11 => format!("RPUSH {p} {value};LLEN {q};{set};LLEN {p}"),
        12 => format!("BLPOP {p} 0.002"),
        13 | 14 => format!("BLPOP {p} {q} 0.002"),
        _ => format!("BLMOVE {p} {q} LEFT RIGHT 0.002"),
    };
    unit.split(';').map(String::from).collect()
}

fn send(client: &mut Client, commands: &[String], as_script: bool, fault: Fault) -> Vec<Reply> {
    let spoil = |line: &String| match fault {
        Fault::ExpiresLate if line.starts_with("PEXPIREAT") => format!("{line}0"),
        _ => line.clone(),
    };
    let lines: Vec<_> = commands.iter().map(spoil).collect();
    let replies = if as_script {
        client.call(&[&["EVAL", SCRIPT, "0"].map(String::from)[..], &lines].concat()).items().to_vec()
    } else if lines.len() == 1 || fault == Fault::SplitsUnits {
        lines.iter().map(|line| client.run(line)).collect()
    } else {
        let mut pipeline = Vec::new();
        for line in [&["MULTI".into()], &lines[..], &["EXEC".into()]].concat() {
            encode(&mut pipeline, &line.split(' ').collect::<Vec<_>>());
        }
        client.send_raw(&pipeline);
        client.skip(1 + lines.len());
        client.read().items().to_vec()
    };
    assert_eq!(replies.len(), lines.len(), "{lines:?} failed");
    let is_lost = fault == Fault::LosesElements && lines[0].starts_with("BLPOP");
    replies.iter().map(|reply| if is_lost { Reply::Null } else { with_one_null(reply) }).collect()
}

fn with_one_null(reply: &Reply) -> Reply {
    match reply {
        Reply::NullBulk | Reply::NullArray => Reply::Null,
        Reply::Array(items) => Reply::Array(items.iter().map(with_one_null).collect()),
        _ => reply.clone(),
    }
}
