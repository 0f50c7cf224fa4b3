//! Hands memory back to the system after a mass delete or expiry. The allocator does so only while it is being used,
//! and then on the thread of whichever command happens to be running.

use std::time::{Duration, Instant};
use std::{io, thread};

use crate::memory;

/// Freed memory is often wanted again at once, and pages that were handed back must be faulted in anew.
const GRACE: Duration = Duration::from_secs(1);
/// Pages can come free while use stays level.
const LONGEST_INTERVAL: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_micros(500);

pub fn start() -> io::Result<()> {
    let runtime = tokio::runtime::Handle::current();
    let run = move || {
        memory::become_releaser();
        loop {
            let started = Instant::now();
            while !memory::stays_fallen(GRACE) && started.elapsed() < LONGEST_INTERVAL {
                thread::park_timeout(LONGEST_INTERVAL);
            }
            memory::announce_release();
            // Wakes idle workers, which join in as they go back to sleep. Each lingers so that another takes the next.
            for _ in 0..runtime.metrics().num_workers() {
                runtime.spawn(async { thread::sleep(LINGER) });
            }
            thread::sleep(20 * LINGER);
            memory::release();
        }
    };
    thread::Builder::new().name("release".into()).spawn(run).map(drop)
}
