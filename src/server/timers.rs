//! The expiry thread. It has the system's timer to itself, which is finer than the runtime's, and it never queues
//! behind clients. It also does the eviction that is too much for a command.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use crate::clock::{NEVER, Time};
use crate::engine::Engine;

/// Deadlines are on the wall clock and sleep is not, so this bounds the delay after the clock is stepped forward.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

pub fn start(engine: Arc<Engine>) -> io::Result<()> {
    let run = move || {
        while !engine.is_stopping() {
            if engine.expire_slice() | engine.evict_slice() {
                thread::yield_now();
                continue;
            }
            match engine.keyspace.alarm.arm() {
                NEVER => thread::park(),
                due => thread::park_timeout(engine.now().until(Time::from_millis(due + 1)).min(LONGEST_SLEEP)),
            }
        }
    };
    thread::Builder::new().name("expiry".into()).spawn(run).map(drop)
}
