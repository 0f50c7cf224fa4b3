//! Keeps time from running backwards between units. A turn reads the clock before it has its locks, so units with a
//! later time may overtake it. It would then find alive a key that was due no later than one that they saw expire.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use super::Db;
use crate::clock::{Clock, Millis, Time};

/// It has a cache line to itself, which changes once a millisecond. The locks order its accesses.
#[repr(align(64))]
pub(super) struct Present {
    /// The latest time that any turn has had.
    latest: AtomicI64,
    clock: Clock,
}

impl Present {
    pub fn new(clock: Clock) -> Present {
        Present { latest: Millis::MIN.into(), clock }
    }

    #[inline]
    pub fn reach(&self, now: Millis) {
        if now > self.latest.load(Relaxed) {
            self.latest.fetch_max(now, Relaxed);
        }
    }

    #[cold]
    fn read_again(&self) -> Time {
        let (latest, time) = (self.latest.load(Relaxed), (self.clock)());
        if time.millis() < latest {
            // The clock has been set back. If another turn gets in first, the next to catch up tries again.
            let _ = self.latest.compare_exchange(latest, time.millis(), Relaxed, Relaxed);
        }
        time
    }
}

impl Db<'_> {
    /// For a unit that has just got its locks. Inside a transaction, script or replay, the time stands still.
    #[inline(always)]
    pub(super) fn catch_up(&mut self) {
        if self.now() < self.keyspace.present.latest.load(Relaxed) && self.may_wait {
            self.set_time(self.keyspace.present.read_again());
        }
    }
}
