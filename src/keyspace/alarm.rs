//! When the expiry thread must next wake, and which shards it must then visit.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::*};
use std::thread::{self, Thread};

use super::gate::SHARDS;
use crate::clock::{Millis, NEVER};

pub struct Alarm {
    /// For each shard, a time no later than its earliest deadline. Written only while the shard is held.
    bounds: [AtomicI64; SHARDS],
    /// The deadline that the sleeper waits for.
    set_for: AtomicI64,
    sleeper: OnceLock<Thread>,
    /// About the earliest of the bounds, for those who cannot afford to look at them all.
    reached: AtomicI64,
    takes_help: AtomicBool,
}

impl Default for Alarm {
    fn default() -> Alarm {
        Alarm {
            bounds: [const { AtomicI64::new(NEVER) }; SHARDS],
            set_for: NEVER.into(),
            sleeper: OnceLock::new(),
            reached: NEVER.into(),
            takes_help: false.into(),
        }
    }
}

impl Alarm {
    /// Returns the earliest bound. Until the next call, an earlier deadline unparks the calling thread.
    pub fn arm(&self) -> Millis {
        self.sleeper.get_or_init(thread::current);
        // While the bounds are being read, any writer that lowers one has to ring.
        self.set_for.store(NEVER, SeqCst);
        let earliest = self.earliest();
        self.set_for.store(earliest, SeqCst);
        earliest
    }

    pub fn earliest(&self) -> Millis {
        let earliest = self.bounds.iter().map(|bound| bound.load(SeqCst)).min().unwrap_or(NEVER);
        self.reached.store(earliest, Relaxed);
        earliest
    }

    /// The sleeper allows help only while it is not holding expiry back on purpose.
    pub fn allow_help(&self, allowed: bool) {
        self.takes_help.store(allowed, Relaxed);
    }

    /// Whether something has been due for a whole millisecond, and help is allowed.
    #[inline]
    pub fn wants_help(&self, now: Millis) -> bool {
        self.reached.load(Relaxed) < now - 1 && self.takes_help.load(Relaxed)
    }

    /// The shards from `from` on that may hold something due by `time`.
    pub fn shards_due(&self, from: usize, time: Millis) -> impl Iterator<Item = usize> {
        (from..SHARDS).filter(move |&shard| self.bounds[shard].load(Relaxed) <= time)
    }

    #[inline]
    pub(super) fn lower(&self, shard: usize, due: Millis) {
        if due < self.bounds[shard].load(Relaxed) {
            self.set(shard, due);
        }
    }

    pub(super) fn set(&self, shard: usize, bound: Millis) {
        let lowered = bound < self.bounds[shard].swap(bound, SeqCst);
        if lowered && bound < self.set_for.load(SeqCst) {
            self.reached.fetch_min(bound, Relaxed);
            self.ring();
        }
    }

    /// Wakes the sleeper now.
    pub fn ring(&self) {
        if let Some(sleeper) = self.sleeper.get() {
            sleeper.unpark();
        }
    }
}
