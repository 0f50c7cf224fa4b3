//! The expiry thread. It has the system's timer to itself, which is finer than the runtime's, and it never queues
//! behind clients. It also does the eviction that is too much for a command.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::clock::{NEVER, Time};
use crate::engine::Engine;

/// Deadlines are on the wall clock and sleep is not, so this bounds the delay after the clock is stepped forward.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
const LONGEST_HOLD: Duration = Duration::from_secs(10);
/// On a crowded machine, a thread that gives way more often than this is hardly run at all.
const STINT: Duration = Duration::from_millis(1);
/// How often it looks whether a listener, or a failing disk, has come back.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub fn start(engine: Arc<Engine>) -> io::Result<()> {
    let must_hold = !engine.is_replica() && engine.expiry_would_go_unheard();
    let run = move || {
        // From here on the alarm wakes this thread, even if it starts as a replica's and waits for no deadline.
        engine.keyspace.alarm.arm();
        if must_hold {
            await_listener(&engine);
        }
        let (alarm, mut stint_began) = (&engine.keyspace.alarm, None);
        while !engine.is_stopping() {
            if engine.is_replica() {
                alarm.allow_help(false);
                tend_replica(&engine);
                continue;
            } else if engine.replication.take_promotion() {
                alarm.allow_help(false);
                await_listener(&engine);
            }
            alarm.allow_help(true);
            if engine.log.is_stalled() {
                thread::sleep(POLL_INTERVAL);
                continue;
            }
            stint_began.get_or_insert_with(Instant::now);
            let has_more = engine.expire_slice() | engine.evict_slice();
            // With no listener, nobody else would write these records.
            engine.log.clears(engine.keyspace.journal.end());
            if has_more {
                if stint_began.take_if(|began| began.elapsed() >= STINT).is_some() {
                    thread::yield_now();
                }
                continue;
            }
            stint_began = None;
            match alarm.arm() {
                _ if engine.is_paused() => thread::park(),
                NEVER => thread::park(),
                due => thread::park_timeout(engine.now().until(Time::from_millis(due + 1)).min(LONGEST_SLEEP)),
            }
        }
    };
    thread::Builder::new().name("expiry".into()).spawn(run).map(drop)
}

/// A replica expires only what its own clients have written, in unhurried rounds.
fn tend_replica(engine: &Engine) {
    if !engine.keyspace.has_own_deadlines() {
        return thread::park();
    }
    let has_more = engine.expire_own_slice();
    engine.log.clears(engine.keyspace.journal.end());
    thread::sleep(if has_more { POLL_INTERVAL / 10 } else { POLL_INTERVAL });
}

/// Keys that fell due while the server was down, or during a failover, would otherwise be announced before anybody is
/// back to hear.
fn await_listener(engine: &Engine) {
    let started = Instant::now();
    while engine.expiry_would_go_unheard() && started.elapsed() < LONGEST_HOLD {
        if !engine.evict_slice() {
            thread::sleep(POLL_INTERVAL);
        }
    }
}
