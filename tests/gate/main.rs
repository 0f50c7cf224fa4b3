//! Model-checks the real `gate.rs` under Shuttle, with threads that use it in every way that the keyspace does.
//! No schedule may deadlock or lose an update. `SCHEDULES` sets how many each test tries, and `SEED` which.
#![allow(unsafe_code)]

#[path = "../support/environment.rs"]
mod environment;
#[allow(dead_code)]
#[path = "../../src/keyspace/gate.rs"]
mod gate;
mod primitives;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use shuttle::rand::{Rng as _, thread_rng};
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, FailurePersistence, Runner, thread};

use environment::env_or;

type Gate = gate::Gate<Tally, Tally, Tally>;
type Pass<'a> = gate::Pass<'a, Tally, Tally, Tally>;

const THREADS: usize = 3;
const TURNS: usize = 2;
const UNITS: usize = 2;
const PLAIN: [usize; 3] = [5, 70, 300];
/// Shards that host feeds come last in the order of locks, whatever their numbers.
const HOSTS: [usize; 2] = [2, 100];

/// A rule of the keyspace that the threads break on purpose.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    LocksKeysAsNamed,
    LocksHostsByNumber,
    PrefetchWaits,
    QueuesWhileInside,
}

#[test]
fn the_gate_is_sound_with_one_slot() {
    explore(1, Fault::None);
}

#[test]
fn the_gate_is_sound_with_fewer_slots_than_threads() {
    explore(THREADS - 1, Fault::None);
}

#[test]
fn the_gate_is_sound_with_a_slot_for_each_thread() {
    explore(THREADS, Fault::None);
}

#[test]
#[should_panic = "deadlock"]
fn catches_keys_locked_in_the_order_named() {
    explore(THREADS, Fault::LocksKeysAsNamed);
}

#[test]
#[should_panic = "deadlock"]
fn catches_feeds_that_do_not_come_last() {
    explore(THREADS, Fault::LocksHostsByNumber);
}

#[test]
#[should_panic = "deadlock"]
fn catches_a_prefetch_that_waits() {
    explore(THREADS, Fault::PrefetchWaits);
}

#[test]
#[should_panic = "deadlock"]
fn catches_a_wait_for_a_ticket_by_the_holder_of_the_only_slot() {
    explore(1, Fault::QueuesWhileInside);
}

#[test]
#[should_panic = "deadlock"]
fn catches_a_second_ticket() {
    primitives::TICKETS.set(2);
    explore(THREADS, Fault::None);
}

#[test]
#[should_panic = "an update was lost"]
fn catches_two_threads_in_the_only_slot() {
    primitives::TRY_LOCK_LIES.set(true);
    explore(1, Fault::None);
}

fn explore(slots: usize, fault: Fault) {
    let (seed, each) = (env_or("SEED", 0), env_or("SCHEDULES", 600) / 2);
    let mut config = Config::new();
    (config.stack_size, config.silence_warnings) = (1 << 20, true);
    config.failure_persistence = FailurePersistence::None;
    Runner::new(RandomScheduler::new_from_seed(seed, each), config.clone()).run(move || play(slots, fault));
    Runner::new(PctScheduler::new_from_seed(seed, 3, each), config).run(move || play(slots, fault));
}

fn play(slots: usize, fault: Fault) {
    let gate = Arc::new(Gate::new(Tally::default(), slots));
    let start = |_| {
        let (gate, rng) = (Arc::clone(&gate), fastrand::Rng::with_seed(thread_rng().r#gen()));
        thread::spawn(move || Worker { gate: &gate, rng, fault, updates: 0 }.run())
    };
    let threads: Vec<_> = (0..THREADS).map(start).collect();
    let updates: u32 = threads.into_iter().map(|thread| thread.join().expect("no panic")).sum();
    let mut pass = gate.enter(None).expect("the gate has been left open");
    assert!(pass.try_collect(), "no ticket is left out");
    let in_shards: u32 = PLAIN.iter().chain(&HOSTS).map(|&shard| pass.shard(shard).get()).sum();
    let in_slots: u32 = pass.all_locals().map(|local| local.get()).sum();
    assert_eq!(in_shards + in_slots + pass.globals().get(), updates, "an update was lost");
}

/// A counter that loses updates unless something else keeps its users apart.
#[derive(Default)]
struct Tally(AtomicU32);

impl Tally {
    fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    fn add_one(&self) -> u32 {
        let before = self.get();
        thread::sleep(std::time::Duration::ZERO);
        self.0.store(before + 1, Relaxed);
        1
    }
}

struct Worker<'a> {
    gate: &'a Gate,
    rng: fastrand::Rng,
    fault: Fault,
    updates: u32,
}

impl Worker<'_> {
    fn run(mut self) -> u32 {
        for _ in 0..TURNS {
            if self.gate.enter(None).is_none_or(|pass| !self.turn(pass)) {
                let ticket = shuttle::future::block_on(self.gate.ticket());
                self.turn(self.gate.enter(Some(ticket)).expect("a ticket opens the gate"));
            }
        }
        self.updates
    }

    /// Returns false if it has to start again with a ticket.
    fn turn(&mut self, mut pass: Pass) -> bool {
        self.prefetch(&mut pass);
        for _ in 0..UNITS {
            let (globals, had_ticket) = (pass.globals().get(), pass.has_ticket());
            self.command(&mut pass);
            assert_eq!(pass.globals().get(), globals, "an update was lost on a reader of the globals");
            // As when a command finds, with its keys locked, that it needs the gate.
            if self.rng.u8(..4) == 0 {
                if !pass.try_collect() {
                    assert!(!had_ticket, "a ticket opens the gate");
                    return false;
                }
                self.updates += pass.globals().add_one() + pass.shard(PLAIN[0]).add_one();
            }
            pass.unlock();
            pass.return_ticket();
        }
        if self.fault == Fault::QueuesWhileInside && !pass.has_ticket() {
            drop(self.gate.blocking_ticket());
        }
        true
    }

    fn prefetch(&mut self, pass: &mut Pass) {
        for shard in self.some_of(&[&PLAIN[..], &HOSTS].concat()) {
            if self.fault == Fault::PrefetchWaits {
                pass.lock_also([shard].into_iter())
            } else {
                pass.try_lock(shard)
            }
            if pass.holds(shard) {
                self.updates += pass.shard(shard).add_one();
            }
        }
        pass.unlock();
    }

    /// Its feeds are locked late, unless one of its own keys lies with a feed.
    fn command(&mut self, pass: &mut Pass) {
        let (plain, hosts, names_host) = (self.some_of(&PLAIN), self.some_of(&HOSTS), self.rng.bool());
        match self.fault {
            Fault::LocksKeysAsNamed => plain.iter().for_each(|&shard| pass.lock_also([shard].into_iter())),
            Fault::LocksHostsByNumber if names_host => pass.lock([&plain[..], &hosts].concat().into_iter()),
            _ => pass.lock(plain.iter().copied()),
        }
        if names_host {
            pass.lock_also(hosts.iter().copied());
        }
        self.updates += plain.iter().map(|&shard| pass.shard(shard).add_one()).sum::<u32>();
        pass.lock_also(hosts.iter().copied());
        self.updates += hosts.iter().map(|&shard| pass.shard(shard).add_one()).sum::<u32>();
        self.updates += pass.local().1.add_one();
    }

    /// In any order, and perhaps with repeats.
    fn some_of(&mut self, shards: &[usize]) -> Vec<usize> {
        (0..self.rng.usize(..=3)).map(|_| shards[self.rng.usize(..shards.len())]).collect()
    }
}
