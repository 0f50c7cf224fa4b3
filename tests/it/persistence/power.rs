//! Kills the process or cuts the power before each step that changes the disk, or has that step fail.
//!
//! The data is a count of transactions, which each of them raises in three places. `SEEDS` sets how many power cuts
//! follow each step.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use keybell::engine::{Engine, Peer};
use keybell::protocol;
use parking_lot::Mutex;

use super::start;
use crate::disk::{SimulatedDisk, Step};
use crate::harness::Harness;
use crate::support::{Reply, env_or};

/// Each transaction spans sectors.
const PADDING: usize = 600;

/// How many transactions had begun, were acknowledged, and were promised to survive a power cut.
#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    begun: usize,
    acknowledged: usize,
    safe: usize,
}

#[derive(Clone, Default)]
struct Ledger(Arc<Mutex<Counts>>);

#[test]
fn with_always_no_acknowledged_write_is_lost() {
    survives_every_step("always");
}

#[test]
fn with_everysec_nothing_older_than_a_second_is_lost() {
    survives_every_step("everysec");
}

#[test]
fn with_no_syncing_snapshots_and_waitaof_still_hold() {
    survives_every_step("no");
}

#[test]
fn a_step_that_fails_loses_nothing_and_the_server_recovers() {
    // The last two steps are those of the write that shows the recovery.
    let steps = live("always", |_| Ok(())).len() - 1;
    for failing in 0..steps - 2 {
        let moments = live("always", move |step| if step == failing { Err(io::Error::other("EIO")) } else { Ok(()) });
        for (disk, counts, step) in
            [&moments[failing + 1..(failing + 4).min(moments.len())], &moments[moments.len() - 1..]].concat()
        {
            let context = format!("after step {failing} failed, before {step}");
            assert_holds(&disk.power_cut(failing as u64), counts.safe, counts.begun, &context);
        }
    }
}

#[test]
fn a_crash_during_recovery_loses_no_more() {
    for (index, (disk, counts, step)) in live("everysec", |_| Ok(())).into_iter().enumerate().step_by(7) {
        let disk = disk.power_cut(index as u64);
        let moments = record(&disk, &Ledger::default(), |_, _| Ok(()));
        let mut server = start(&disk, &[]);
        let found = count(&mut server);
        server.run("a", "SET more data");
        for (disk, _, second) in moments.lock().iter() {
            assert!(found >= counts.safe);
            assert_holds(&disk.power_cut(index as u64), found, found, &format!("before {step} and then {second}"));
        }
        disk.stop_watching();
    }
}

#[test]
fn switching_the_log_on_and_off_never_falls_behind_the_last_snapshot() {
    let (disk, ledger) = (SimulatedDisk::default(), Ledger::default());
    let moments = record(&disk, &ledger, |_, _| Ok(()));
    let runs: [(_, &[_]); 4] = [
        ("appendonly no", &["SAVE", "CONFIG SET appendonly yes", "SAVE", "CONFIG SET appendonly no", "SHUTDOWN"]),
        ("appendonly yes", &["CONFIG SET appendonly no", "CONFIG SET appendonly yes", "SHUTDOWN NOSAVE"]),
        ("appendonly no", &["BGREWRITEAOF", "SHUTDOWN"]),
        ("appendonly yes", &["SHUTDOWN"]),
    ];
    for (setting, commands) in runs {
        let mut server = start(&disk, &[setting]);
        for command in commands {
            ledger.transact(&server.engine);
            server.send("a", &command.split(' ').collect::<Vec<_>>());
            assert!(!server.observe().values().flatten().any(|reply| reply.starts_with('-')), "{command}");
            ledger.promise(ledger.counts().begun);
        }
    }
    disk.stop_watching();
    for (index, (disk, counts, step)) in moments.lock().iter().enumerate() {
        assert_holds(&disk.power_cut(index as u64 % 3), counts.safe, counts.begun, &format!("before {step}"));
    }
    assert_holds(&disk.power_cut(0), 11, 11, "at the end");
}

fn survives_every_step(policy: &'static str) {
    let seeds: u64 = env_or("SEEDS", 1);
    let moments = live(policy, |_| Ok(()));
    assert!(moments.len() > 80, "only {} steps were seen", moments.len());
    for (index, (disk, counts, step)) in (0..).zip(moments) {
        assert_holds(&disk, counts.acknowledged, counts.begun, &format!("killed before {step}"));
        for seed in [0].into_iter().chain((1..=seeds).map(|seed| seed * 1000 + index)) {
            assert_holds(&disk.power_cut(seed), counts.safe, counts.begun, &format!("seed {seed}, before {step}"));
        }
    }
}

/// The disk as a kill would leave it, the counts, and the step that was next.
type Moment = (SimulatedDisk, Counts, String);

/// A server's life, with transactions between the steps of its jobs too. `fault` decides each step by its number.
fn live(policy: &'static str, fault: impl Fn(usize) -> io::Result<()> + Send + Sync + 'static) -> Vec<Moment> {
    let (disk, ledger, steps) = (SimulatedDisk::default(), Ledger::default(), AtomicUsize::new(0));
    let running = Arc::new(Mutex::new(None::<Arc<Engine>>));
    let (writer, engine) = (ledger.clone(), Arc::clone(&running));
    let moments = record(&disk, &ledger, move |step, path| {
        let outcome = fault(steps.fetch_add(1, Relaxed));
        let is_beside_log =
            path.extension().is_some_and(|kind| kind != "aof") && [Step::Write, Step::Rename].contains(&step);
        let engine = engine.lock().clone();
        engine.filter(|_| is_beside_log).inspect(|engine| writer.transact(engine));
        outcome
    });
    let settings = [&*format!("appendfsync {policy}")];
    let mut server = Harness::on_disk(&disk, 1000, &settings).unwrap_or_else(|_| start(&disk, &settings));
    *running.lock() = Some(Arc::clone(&server.engine));
    for action in ["tick", "BGREWRITEAOF", "SAVE", "WAITAOF 1 0 0", "BGREWRITEAOF", "tick"] {
        (0..3).for_each(|_| ledger.transact(&server.engine));
        let before = ledger.counts().acknowledged;
        let is_promised = if action == "tick" {
            server.advance(1000);
            policy == "everysec"
        } else {
            ["SET own write", action].iter().for_each(|line| server.send("a", &line.split(' ').collect::<Vec<_>>()));
            server.observe();
            policy != "always"
        };
        ledger.promise(if is_promised { before } else { 0 });
    }
    server.advance(10_000);
    let before = ledger.counts().acknowledged;
    ledger.transact(&server.engine);
    assert!(ledger.counts().acknowledged > before, "writes work in the end");
    disk.stop_watching();
    let mut moments = std::mem::take(&mut *moments.lock());
    moments.push((disk.kill(), ledger.counts(), "the end".into()));
    moments
}

/// Notes the moment before each step, and then lets `decide` say whether the step works.
fn record(
    disk: &SimulatedDisk,
    ledger: &Ledger,
    decide: impl Fn(Step, &Path) -> io::Result<()> + Send + Sync + 'static,
) -> Arc<Mutex<Vec<Moment>>> {
    let moments = Arc::new(Mutex::new(Vec::new()));
    let (noted, watched, ledger) = (Arc::clone(&moments), disk.clone(), ledger.clone());
    disk.watch(move |step, path| {
        noted.lock().push((watched.kill(), ledger.counts(), format!("{step:?} {}", path.display())));
        decide(step, path)
    });
    moments
}

impl Ledger {
    fn counts(&self) -> Counts {
        *self.0.lock()
    }

    fn promise(&self, count: usize) {
        let mut counts = self.0.lock();
        counts.safe = counts.safe.max(count);
    }

    /// Runs a transaction as a connection would, unless writes are being refused.
    fn transact(&self, engine: &Engine) {
        let request = format!("MULTI\r\nINCR a\r\nAPPEND pad {:0PADDING$}\r\nRPUSH b x\r\nEXEC\r\n", 0);
        let mut session = engine.connect(Peer { is_local: true, ..Peer::default() }).expect("admitted");
        let mut reply = protocol::Reply::default();
        if engine.log.status().error.is_some() {
            return;
        }
        engine.run(&mut session, request.as_bytes(), &mut reply, None);
        self.0.lock().begun += 1;
        let begun = self.counts().begun;
        engine.log.sync_if_due(false);
        if engine.log.clears(reply.output.follows()) {
            self.0.lock().acknowledged = begun;
            self.promise(if engine.config().appendfsync.name() == "always" { begun } else { 0 });
        }
    }
}

#[track_caller]
fn assert_holds(disk: &SimulatedDisk, least: usize, most: usize, context: &str) {
    let mut server = Harness::on_disk(&disk.kill(), 1000, &[]).unwrap_or_else(|error| panic!("{context}: {error:#}"));
    let found = count(&mut server);
    assert!((least..=most).contains(&found), "{context}: {found} transactions, and not {least} to {most}");
}

/// How many transactions there are, all of them whole.
fn count(server: &mut Harness) -> usize {
    let found = server.run("a", "INCRBY a 0");
    assert_eq!(server.run("a", "LLEN b"), found, "a transaction is torn");
    let count = found.int().expect("a number");
    assert_eq!(server.run("a", "STRLEN pad"), Reply::Int(count * PADDING as i64), "a transaction is torn");
    count as usize
}
