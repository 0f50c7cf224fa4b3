//! The 24-bit stamp that use leaves on an entry, from which eviction tells which keys are missed least.
//!
//! Under an LFU policy it is a logarithmic counter in the low byte, below the minute at which that last changed.
//! Otherwise it is the second of the last use, or under an LRM policy of the last write.

use super::{Db, Lookup};
use crate::clock::Millis;
use crate::collections::entry::Entry;
use crate::config::MaxmemoryPolicy::{AllkeysLfu, AllkeysLrm, VolatileLfu, VolatileLrm};

const SECOND_MASK: u32 = (1 << 24) - 1;
/// A new key starts above the least used, so that it has time to prove itself.
const NEW_COUNT: u8 = 5;

impl Db<'_> {
    /// Whether stamps hold [`Db::frequency`] and not [`Db::idle_seconds`].
    #[inline]
    pub fn counts_uses(&self) -> bool {
        matches!(self.config().maxmemory_policy, AllkeysLfu | VolatileLfu)
    }

    /// The stamp wraps after 194 days. One from the next minute is another thread's, whose clock is a little ahead.
    pub fn idle_seconds(&self, entry: &Entry) -> u32 {
        ((self.second() + 60).wrapping_sub(entry.stamp()) & SECOND_MASK).saturating_sub(60)
    }

    /// The use counter, less one for each `lfu-decay-time` that the key has been left alone.
    pub fn frequency(&self, entry: &Entry) -> u8 {
        let (minute, count) = ((entry.stamp() >> 8) as u16, entry.stamp() as u8);
        let idle_minutes = self.minute().wrapping_add(1).wrapping_sub(minute).saturating_sub(1);
        let decay = u32::from(idle_minutes).checked_div(self.config().lfu_decay_time).unwrap_or(0);
        count.saturating_sub(decay.try_into().unwrap_or(u8::MAX))
    }

    #[inline]
    pub(super) fn stamp(&self, entry: &Entry, lookup: Lookup) {
        match (self.config().maxmemory_policy, lookup) {
            (_, Lookup::Inspect | Lookup::Quiet) | (AllkeysLrm | VolatileLrm, Lookup::Read) => {}
            (AllkeysLfu | VolatileLfu, _) => self.count_use(entry),
            _ => entry.set_stamp(self.second()),
        }
    }

    /// For an entry that is being added. One that was moved from another key keeps its counter.
    #[inline]
    pub(super) fn stamp_new(&self, entry: &Entry) {
        if !self.counts_uses() {
            entry.set_stamp(self.second());
        } else if entry.stamp() == 0 {
            self.set_count(entry, NEW_COUNT);
        }
    }

    /// The higher the counter, the less likely it is to rise.
    #[inline(never)]
    fn count_use(&self, entry: &Entry) {
        let count = self.frequency(entry);
        let odds_against = u64::from(count.saturating_sub(NEW_COUNT)) * u64::from(self.config().lfu_log_factor);
        self.set_count(entry, count.saturating_add((fastrand::u64(..=odds_against) == 0).into()));
    }

    fn set_count(&self, entry: &Entry, count: u8) {
        entry.set_stamp(u32::from(self.minute()) << 8 | u32::from(count));
    }

    #[inline]
    fn second(&self) -> u32 {
        second_of(self.now())
    }

    fn minute(&self) -> u16 {
        (self.now() / 60_000) as u16
    }
}

/// Stamps an entry as last used `idle_seconds` before `now`.
pub(super) fn backdate(entry: &Entry, now: Millis, idle_seconds: u64) {
    entry.set_stamp(second_of(now).wrapping_sub(idle_seconds.min(SECOND_MASK as u64 / 2) as u32) & SECOND_MASK);
}

#[inline]
fn second_of(now: Millis) -> u32 {
    (now / 1000) as u32 & SECOND_MASK
}
