//! A primary and its replica under a paced, mixed load, and then a mass expiry. Every timer is accounted for.
//!
//! `SOAK_SECONDS` makes it long. Only then are there enough samples to tell whether the servers level off.

mod gauges;
mod ledger;
mod load;
mod readers;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use self::gauges::Sample;
use self::ledger::Ledger;
use crate::support::{Cable, Client, Reply, Server, assert_equal, catch_up, env_or, wait_until};

/// Random writes flush and swap the first databases, so the timers have another.
const DATABASE: usize = 5;
const MB: usize = 1 << 20;

struct Plan {
    length: Duration,
    samples: u32,
    /// The least size at which the log is compacted.
    compaction: &'static str,
    cached_keys: usize,
    longest_timeout_ms: i64,
    /// How many keys fall due at once at the end, and the size of each.
    mass: (usize, usize),
    /// The resident memory that may stay after that, beside a tenth of what they took. A server that has only just
    /// started has yet to touch some that it will keep.
    leftover: usize,
}

const BRIEF: Plan = Plan {
    length: Duration::from_secs(2),
    samples: 12,
    compaction: "64kb",
    cached_keys: 200,
    longest_timeout_ms: 200,
    mass: (4000, 10_000),
    leftover: 32 * MB,
};
const LONG: Plan = Plan {
    length: Duration::ZERO,
    samples: 360,
    compaction: "32mb",
    cached_keys: 50_000,
    longest_timeout_ms: 5000,
    mass: (500_000, 300),
    leftover: 20 * MB,
};

#[test]
fn no_timer_is_missed_and_nothing_piles_up() {
    let length = Duration::from_secs(env_or("SOAK_SECONDS", 0));
    let plan = if length.is_zero() { BRIEF } else { Plan { length, ..LONG } };
    let settings = ["--workers", "2", "--auto-aof-rewrite-min-size", plan.compaction];
    let servers = [(); 2].map(|()| Server::keybell(&settings));
    let [primary, replica] = &servers;
    let (port, cable, mut operator) = (primary.port, Cable::connect(primary, replica), connect(primary.port));
    let setup =
        ["CONFIG SET notify-keyspace-events ETxh", "NOTIFY CREATE rung MATCH timer*", "XGROUP CREATE rung workers $"];
    operator.run_all(setup.map(String::from));
    catch_up(primary, replica);
    let fresh = gauges::take("fresh", &servers);

    let steady = readers::Listener::subscribe(port);
    let (steady, beats) = (Task::start(|stop| steady.listen(stop)), Task::start(move |stop| readers::beat(port, stop)));
    let fickle = [(); 2].map(|()| Task::start(move |stop| readers::come_and_go(port, stop)));
    let handled = Arc::new(AtomicUsize::new(0));
    let workers = [("a", Arc::clone(&handled)), ("b", Arc::clone(&handled))]
        .map(|(name, count)| Task::start(move |stop| readers::work(port, name, &count, stop)));
    let others = Task::start(move |stop| load::mix(port, plan.cached_keys, stop));
    let timers = Task::start(move |stop| load::keep_timers(port, plan.longest_timeout_ms, stop));

    let samples = watch(&plan, &servers, &cable);
    for server in &servers {
        wait_until("the log has been compacted", || server.client().figure("aof_rewrites") >= 2);
    }
    others.finish();
    let mut ledger = timers.finish();
    await_handling(&handled, &ledger);
    assert_equal(primary, replica, "after the load");
    show_figures(&mut operator);

    expire_a_mass(&plan, &servers, &mut ledger, &handled);
    let entries: Vec<_> = workers.into_iter().flat_map(Task::finish).collect();
    let (steady, spans): (_, Vec<_>) = (steady.finish(), fickle.into_iter().flat_map(Task::finish).collect());
    beats.finish();
    ledger.audit(&entries, &steady, &spans);
    assert_equal(primary, replica, "after the mass expiry");
    assert!(operator.run("INFO feeds").info_field("feed_0").ends_with(",dropped=0"));
    show_figures(&mut operator);

    operator.run("FLUSHALL");
    gauges::await_both("emptied", &servers, |side, now| {
        now.used < fresh[side].used + 6 * MB && now.descriptors <= fresh[side].descriptors + 2
    });
    if !length.is_zero() {
        gauges::assert_level(&samples);
    }
}

/// Samples both servers for the length of the run, and breaks their link now and then.
fn watch(plan: &Plan, servers: &[Server; 2], cable: &Cable) -> Vec<[Sample; 2]> {
    let (started, [primary, replica]) = (Instant::now(), servers);
    let step = |step: u32| {
        // A short break ends in a resumed stream, and one that outlasts the backlog in a full sync.
        if step % 6 == 1 {
            cable.unplug();
        }
        if step % 24 != 7 {
            cable.plug_into(primary);
        }
        thread::sleep((plan.length * (step + 1) / plan.samples).saturating_sub(started.elapsed()));
        gauges::take(&format!("{} s", started.elapsed().as_secs()), servers)
    };
    let samples = (0..plan.samples).map(step).collect();
    catch_up(primary, replica);
    samples
}

fn expire_a_mass(plan: &Plan, servers: &[Server; 2], ledger: &mut Ledger, handled: &AtomicUsize) {
    let ([primary, replica], (count, size)) = (servers, plan.mass);
    let (mut client, before) = (connect(primary.port), gauges::take("before", servers));
    let numbers = ledger.0.len()..ledger.0.len() + count;
    // In parts, so that no wait is long even on a starved machine.
    for _ in 0..10 {
        load::store_mass(&mut client, ledger, count / 10, size);
        catch_up(primary, replica);
    }
    let full = gauges::take("full", servers);
    assert!((0..2).all(|side| full[side].used > before[side].used + count * size / 2));
    load::ring_together(&mut client, ledger, numbers);
    await_handling(handled, ledger);
    catch_up(primary, replica);
    let has_fallen = |side: usize, now: Sample| {
        let [before, full] = [before[side], full[side]];
        now.resident < before.resident + full.resident.saturating_sub(before.resident) / 10 + plan.leftover
    };
    gauges::await_both("expired", servers, has_fallen);
    // With huge pages, the kernel would slowly fill the freed ones in again.
    thread::sleep(plan.length / 30);
    gauges::await_both("rested", servers, has_fallen);
}

/// Waits until every timer has rung and the workers have finished with its entry.
fn await_handling(handled: &AtomicUsize, ledger: &Ledger) {
    let owed = ledger.owed();
    while let Some(so_far) = Some(handled.load(SeqCst)).filter(|&so_far| so_far < owed) {
        wait_until(&format!("more than {so_far} of {owed} timers are handled"), || handled.load(SeqCst) > so_far);
    }
}

/// Those since the last call.
fn show_figures(client: &mut Client) {
    let info = client.run("INFO");
    for name in ["total_commands_processed", "aof_rewrites", "sync_full", "sync_partial_ok", "expiry_lateness_usec"] {
        println!("{name}: {}", info.info_field(name));
    }
    client.run("CONFIG RESETSTAT");
}

fn connect(port: u16) -> Client {
    let mut client = Client::connect(port);
    assert_eq!(client.run(&format!("SELECT {DATABASE}")), Reply::ok());
    client
}

/// A thread that runs until it is told to stop. If the test fails first, it ends with the servers.
struct Task<T>(JoinHandle<T>, Stop);

#[derive(Clone, Default)]
struct Stop(Arc<AtomicBool>);

impl<T: Send + 'static> Task<T> {
    fn start(run: impl FnOnce(&Stop) -> T + Send + 'static) -> Task<T> {
        let stop = Stop::default();
        let seen = stop.clone();
        Task(thread::spawn(move || run(&seen)), stop)
    }

    fn finish(self) -> T {
        let Task(thread, Stop(flag)) = self;
        flag.store(true, SeqCst);
        thread.join().expect("a client has failed")
    }
}

impl Stop {
    fn is_asked(&self) -> bool {
        self.0.load(SeqCst)
    }

    /// Runs `round` at most once in each `period`, and at least once.
    fn pace(&self, period: Duration, mut round: impl FnMut()) {
        loop {
            let started = Instant::now();
            round();
            if self.is_asked() {
                return;
            }
            thread::sleep(period.saturating_sub(started.elapsed()));
        }
    }
}
