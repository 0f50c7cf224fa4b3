//! Hands memory back to the system after a mass delete or expiry. The allocator does so only while it is being used,
//! and then on the thread of whichever command happens to be running.

use std::time::Duration;
use std::{io, thread};

use crate::memory;

/// Freed memory is often wanted again at once, and pages that were handed back must be faulted in anew.
const GRACE: Duration = Duration::from_secs(1);
const LINGER: Duration = Duration::from_micros(500);

pub fn start() -> io::Result<()> {
    let runtime = tokio::runtime::Handle::current();
    let run = move || {
        loop {
            memory::wait_for_fall();
            thread::sleep(GRACE);
            memory::release();
            // Wakes idle workers, which join in as they go back to sleep. Each lingers so that another takes the next.
            for _ in 0..runtime.metrics().num_workers() {
                runtime.spawn(async { thread::sleep(LINGER) });
            }
        }
    };
    thread::Builder::new().name("release".into()).spawn(run).map(drop)
}
