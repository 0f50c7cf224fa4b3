//! The 24-bit stamp that use leaves on an entry, from which eviction tells which keys are missed least.
//!
//! Under an LFU policy it is a logarithmic counter in the low byte, below the minute at which that last changed.
//! Otherwise it is the second of the last use, or under an LRM policy of the last write.

use super::{Conditions, Db, Lookup};
use crate::clock::Millis;
use crate::collections::entry::Entry;
use crate::config::Config;
use crate::config::MaxmemoryPolicy::{AllkeysLfu, AllkeysLrm, AllkeysLru, VolatileLfu, VolatileLrm, VolatileLru};

const SECOND_MASK: u32 = (1 << 24) - 1;
/// A new key starts above the least used, so that it has time to prove itself.
const NEW_COUNT: u8 = 5;

/// What a file or another server is told of how a key was used. Each policy keeps only one of the two.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub idle_seconds: Option<u64>,
    pub frequency: Option<u8>,
}

/// Reads and writes stamps under a policy, at a time.
#[derive(Clone, Copy)]
pub struct Stamps<'c> {
    pub config: &'c Config,
    pub now: Millis,
}

impl Db<'_> {
    /// Whether stamps hold [`Db::frequency`] and not [`Db::idle_seconds`].
    #[inline]
    pub fn counts_uses(&self) -> bool {
        self.stamps().count_uses()
    }

    pub fn idle_seconds(&self, entry: &Entry) -> u32 {
        self.stamps().idle_seconds(entry)
    }

    pub fn frequency(&self, entry: &Entry) -> u8 {
        self.stamps().frequency(entry)
    }

    #[inline]
    pub fn stamps(&self) -> Stamps<'_> {
        Stamps { config: self.config(), now: self.now() }
    }

    #[inline]
    pub(super) fn stamp(&self, entry: &Entry, lookup: Lookup) {
        match (self.config().maxmemory_policy, lookup) {
            (_, Lookup::Inspect | Lookup::Quiet) | (AllkeysLrm | VolatileLrm, Lookup::Read | Lookup::Touch) => {}
            _ if self.conditions.contains(Conditions::NO_TOUCH) && lookup != Lookup::Touch => {}
            (AllkeysLfu | VolatileLfu, _) => self.stamps().count_use(entry),
            _ => entry.set_stamp(self.stamps().second()),
        }
    }

    /// For an entry that is being added. One that was moved from another key keeps its counter.
    #[inline]
    pub(super) fn stamp_new(&self, entry: &Entry) {
        if !self.counts_uses() || entry.stamp() == 0 {
            self.stamps().set_usage(entry, Usage::default());
        }
    }
}

impl Stamps<'_> {
    /// Nothing, unless the policy evicts by it.
    #[inline]
    pub fn usage(self, entry: &Entry) -> Usage {
        let by_age = matches!(self.config.maxmemory_policy, AllkeysLru | VolatileLru | AllkeysLrm | VolatileLrm);
        Usage {
            idle_seconds: by_age.then(|| self.idle_seconds(entry).into()),
            frequency: self.count_uses().then(|| self.frequency(entry)),
        }
    }

    /// What `usage` leaves unsaid is as for a new key.
    #[inline]
    pub fn set_usage(self, entry: &Entry, usage: Usage) {
        if self.count_uses() {
            self.set_count(entry, usage.frequency.unwrap_or(NEW_COUNT));
        } else {
            let idle = usage.idle_seconds.unwrap_or(0).min(u64::from(SECOND_MASK / 2)) as u32;
            entry.set_stamp(self.second().wrapping_sub(idle) & SECOND_MASK);
        }
    }

    #[inline]
    fn count_uses(self) -> bool {
        matches!(self.config.maxmemory_policy, AllkeysLfu | VolatileLfu)
    }

    /// The stamp wraps after 194 days. One from the next minute is another thread's, whose clock is a little ahead.
    fn idle_seconds(self, entry: &Entry) -> u32 {
        ((self.second() + 60).wrapping_sub(entry.stamp()) & SECOND_MASK).saturating_sub(60)
    }

    /// The use counter, less one for each `lfu-decay-time` that the key has been left alone.
    fn frequency(self, entry: &Entry) -> u8 {
        let (minute, count) = ((entry.stamp() >> 8) as u16, entry.stamp() as u8);
        let idle_minutes = self.minute().wrapping_add(1).wrapping_sub(minute).saturating_sub(1);
        let decay = u32::from(idle_minutes).checked_div(self.config.lfu_decay_time).unwrap_or(0);
        count.saturating_sub(decay.try_into().unwrap_or(u8::MAX))
    }

    /// The higher the counter, the less likely it is to rise.
    #[inline(never)]
    fn count_use(self, entry: &Entry) {
        let count = self.frequency(entry);
        let odds_against = u64::from(count.saturating_sub(NEW_COUNT)) * u64::from(self.config.lfu_log_factor);
        self.set_count(entry, count.saturating_add((fastrand::u64(..=odds_against) == 0).into()));
    }

    fn set_count(self, entry: &Entry, count: u8) {
        entry.set_stamp(u32::from(self.minute()) << 8 | u32::from(count));
    }

    #[inline]
    fn second(self) -> u32 {
        (self.now / 1000) as u32 & SECOND_MASK
    }

    fn minute(self) -> u16 {
        (self.now / 60_000) as u16
    }
}
