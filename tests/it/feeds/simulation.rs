//! Random lives of a server, against a model of which timers fall due. `SEEDS` sets how many.
//!
//! Half of them keep their data on a simulated disk, which is cut off in the middle of expiring or saving. The others
//! fail over to a replica that has the log up to any unit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use keybell::clock::Millis;
use keybell::engine::Replay;
use parking_lot::Mutex;

use super::{figure, run_all};
use crate::contents::{assert_same, logged_contents};
use crate::disk::SimulatedDisk;
use crate::harness::{Harness, parse};
use crate::support::{Reply, encode, env_or};

const STEPS: usize = 150;
const GROUPS: [&str; 2] = ["billing", "audit"];
const SETTINGS: &[&str] = &["appendfsync always"];

/// A key, its deadline and its last value.
type Timer = (String, Millis, String);

#[test]
fn every_key_that_expires_has_exactly_one_entry_with_its_last_value() {
    let seeds = env_or("SEEDS", 24);
    let tallies: Vec<_> = (0..seeds).map(|seed| Life::new(seed).live()).collect();
    let [expired, evicted, crashes] = [0, 1, 2].map(|index| tallies.iter().map(|tally| tally[index]).sum::<usize>());
    println!("{seeds} seeds: {expired} expiries, {evicted} evictions and {crashes} crashes");
    assert!(expired > 0 && evicted > 0 && crashes > 0);
}

struct Life {
    seed: u64,
    rng: Rng,
    server: Harness,
    storage: Storage,
    now: Millis,
    /// Each with its value and deadline.
    keys: BTreeMap<String, (String, Option<Millis>)>,
    due: BTreeSet<Timer>,
    /// By group, with the ID of the entry.
    handled: [BTreeMap<Timer, String>; 2],
    evicted: usize,
    crashes: usize,
}

enum Storage {
    Disk(SimulatedDisk),
    /// The log so far.
    Replica(Vec<u8>),
}

impl Life {
    fn new(seed: u64) -> Life {
        let storage =
            if seed.is_multiple_of(2) { Storage::Disk(SimulatedDisk::default()) } else { Storage::Replica(Vec::new()) };
        let (rng, server) = (Rng::with_seed(seed), storage.start(1000));
        let (keys, due, handled) = Default::default();
        Life { seed, rng, server, storage, now: 1000, keys, due, handled, evicted: 0, crashes: 0 }
    }

    /// Returns how many expiries, evictions and crashes it had.
    fn live(mut self) -> [usize; 3] {
        self.run("NOTIFY CREATE f MATCH timer:*");
        GROUPS.iter().for_each(|group| _ = self.run(&format!("XGROUP CREATE f {group} $")));
        for step in 0..STEPS {
            match self.rng.usize(..100) {
                ..55 => self.write(format!("v{step}")),
                55..70 => self.work(),
                70..80 => self.pass_time(true),
                80..90 => self.pass_time(false),
                90..93 => self.evict(),
                93..96 => self.save(),
                _ => self.crash(),
            }
        }
        self.finish();
        [self.due.len(), self.evicted, self.crashes]
    }

    fn write(&mut self, value: String) {
        let (key, other) = (self.any_key(), self.any_key());
        let (deadline, old) = (self.now + self.rng.i64(-3..40), self.keys.remove(&key));
        let (command, new) = match (self.rng.usize(..10), old) {
            (..4, _) => (format!("SET {key} {value} PXAT {deadline}"), Some((value, Some(deadline)))),
            (4, old) => (format!("SET {key} {value} KEEPTTL"), Some((value, old.and_then(|(_, deadline)| deadline)))),
            (5, old) => (format!("PEXPIREAT {key} {deadline}"), old.map(|(value, _)| (value, Some(deadline)))),
            (6, old) => (format!("PERSIST {key}"), old.map(|(value, _)| (value, None))),
            (7, _) => (format!("DEL {key}"), None),
            (8, Some(old)) if key != other => {
                self.keys.insert(other.clone(), old);
                (format!("RENAME {key} {other}"), None)
            }
            (_, old) => (format!("GET {key}"), old),
        };
        self.run(&command);
        let sets_deadline = command.ends_with(&format!(" {deadline}"));
        self.keys.extend(new.map(|new| (key.clone(), new)));
        if sets_deadline && deadline <= self.now {
            self.expire(&key);
        }
    }

    /// A worker reads or claims some entries, and acknowledges some of those.
    fn work(&mut self) {
        let (group, count, worker) = (self.rng.usize(..2), self.rng.usize(1..6), self.rng.usize(..3));
        let (name, is_claim) = (GROUPS[group], self.rng.usize(..3) == 0);
        let entries = match is_claim {
            true => self.run(&format!("XAUTOCLAIM f {name} w{worker} 5 0 COUNT {count}")).items()[1].clone(),
            false => self.read(&format!("{name} w{worker} COUNT {count}")),
        };
        for id in self.handle(group, &entries) {
            if self.rng.bool() {
                self.run(&format!("XACK f {name} {id}"));
            }
        }
    }

    fn pass_time(&mut self, runs_timers: bool) {
        let step = self.rng.i64(1..25);
        self.move_clock(step);
        if runs_timers { self.server.advance(step) } else { self.server.skip(step) }
    }

    /// The limit is below what any process uses, so all that may go does.
    fn evict(&mut self) {
        self.run("CONFIG SET maxmemory-policy allkeys-random maxmemory 100000");
        self.server.advance(0);
        self.run("CONFIG SET maxmemory 0");
        let is_spared = |key: &str, deadline: &Option<_>| key.starts_with("timer:") && deadline.is_some();
        let exposed = self.keys.iter().filter(|(key, (_, deadline))| !is_spared(key, deadline));
        for key in exposed.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            if self.run(&format!("EXISTS {key}")) == Reply::Int(0) {
                self.keys.remove(&key);
                self.evicted += 1;
            }
        }
    }

    fn save(&mut self) {
        if let Storage::Disk(_) = self.storage {
            let command = self.rng.choice(["SAVE", "BGREWRITEAOF"]).expect("a choice");
            self.run(command);
        }
    }

    /// Time passes, the server dies somewhere in the work that follows, and more time passes before another starts.
    fn crash(&mut self) {
        self.crashes += 1;
        self.storage.catch_up(&self.server);
        let moments = Arc::new(Mutex::new(Vec::new()));
        if let Storage::Disk(disk) = &self.storage {
            let (noted, watched) = (Arc::clone(&moments), disk.clone());
            disk.watch(move |_, _| {
                noted.lock().push(watched.kill());
                Ok(())
            });
        }
        self.pass_time(true);
        self.save();
        let cut = self.rng.u64(..);
        match &mut self.storage {
            Storage::Disk(disk) => {
                disk.stop_watching();
                let moment = self.rng.choice(std::mem::take(&mut *moments.lock())).unwrap_or_else(|| disk.kill());
                *disk = if self.rng.bool() { moment } else { moment.power_cut(cut) };
            }
            Storage::Replica(log) => {
                let units = units(&self.server.engine.keyspace.journal.exchange(Vec::new()));
                log.extend(units[..self.rng.usize(..=units.len())].concat());
            }
        }
        let downtime = self.rng.i64(0..30);
        self.move_clock(downtime);
        self.server = self.storage.start(self.now);
    }

    fn finish(&mut self) {
        // Its reply waits until the whole log is written.
        self.run("SET last write");
        self.storage.catch_up(&self.server);
        let copy = match &self.storage {
            Storage::Disk(disk) => Storage::Disk(disk.kill()),
            Storage::Replica(log) => Storage::Replica(log.clone()),
        };
        let context = format!("seed {}", self.seed);
        assert_same(&logged_contents(&copy.start(self.now).engine), &logged_contents(&self.server.engine), &context);

        self.move_clock(100);
        self.server.advance(100);
        for (group, name) in GROUPS.into_iter().enumerate() {
            let abandoned = self.run(&format!("XAUTOCLAIM f {name} last 0 0 COUNT 1000")).items()[1].clone();
            for entries in [abandoned, self.read(&format!("{name} last"))] {
                self.handle(group, &entries).iter().for_each(|id| _ = self.run(&format!("XACK f {name} {id}")));
            }
            assert_eq!(self.handled[group].keys().cloned().collect::<BTreeSet<_>>(), self.due, "{context}");
        }
        let figures = ["backlog", "written", "dropped"].map(|name| figure(&mut self.server, name));
        assert_eq!(figures, [0, self.due.len() as i64, 0], "{context}");
    }

    fn read(&mut self, reader: &str) -> Reply {
        let reply = self.run(&format!("XREADGROUP GROUP {reader} STREAMS f >"));
        reply.items().first().map_or(Reply::NullArray, |stream| stream.items()[1].clone())
    }

    /// Returns their IDs.
    fn handle(&mut self, group: usize, entries: &Reply) -> Vec<String> {
        let handle = |entry: &Reply| {
            let (id, field) = (entry.items()[0].text(), |name| entry.items()[1].field(name).expect("a field").text());
            let timer = (field("key"), field("deadline").parse().expect("a time"), field("value"));
            assert!(self.due.contains(&timer), "seed {}: {timer:?} has not fallen due", self.seed);
            let first = self.handled[group].entry(timer.clone()).or_insert_with(|| id.clone());
            assert_eq!(*first, id, "seed {}: {timer:?} has two entries", self.seed);
            id
        };
        entries.items().iter().map(handle).collect()
    }

    fn move_clock(&mut self, step: Millis) {
        self.now += step;
        let overdue = self.keys.iter().filter(|(_, (_, deadline))| deadline.is_some_and(|time| time < self.now));
        overdue.map(|(key, _)| key.clone()).collect::<Vec<_>>().iter().for_each(|key| self.expire(key));
    }

    fn expire(&mut self, key: &str) {
        if let Some((value, Some(deadline))) = self.keys.remove(key).filter(|_| key.starts_with("timer:")) {
            self.due.insert((key.into(), deadline, value));
        }
    }

    fn any_key(&mut self) -> String {
        format!("{}:{}", if self.rng.usize(..5) == 0 { "other" } else { "timer" }, self.rng.usize(..12))
    }

    #[track_caller]
    fn run(&mut self, command: &str) -> Reply {
        let reply = self.server.run("a", command);
        assert!(!reply.is_error(), "seed {}: {command}: {reply:?}", self.seed);
        reply
    }
}

impl Storage {
    fn start(&self, now: Millis) -> Harness {
        match self {
            Storage::Disk(disk) => Harness::on_disk(disk, now, SETTINGS).expect("the server starts"),
            Storage::Replica(log) => {
                let mut server = Harness::at_ms(now);
                run_all(&mut server, &["CONFIG SET notify-keyspace-events ''"]);
                Replay::default().apply(&server.engine, log).expect("the log applies");
                server
            }
        }
    }

    fn catch_up(&mut self, server: &Harness) {
        if let Storage::Replica(log) = self {
            log.extend(server.engine.keyspace.journal.exchange(Vec::new()));
        }
    }
}

/// Cuts a log wherever a replica might stop.
fn units(log: &[u8]) -> Vec<Vec<u8>> {
    let (mut units, mut is_open) = (Vec::<Vec<u8>>::new(), false);
    for record in parse(log) {
        if !is_open {
            units.push(Vec::new());
        }
        let words: Vec<_> = record.items().iter().filter_map(Reply::bytes).collect();
        is_open = words[0] == b"MULTI" || is_open && words[0] != b"EXEC";
        encode(units.last_mut().expect("a unit has begun"), &words);
    }
    units
}
