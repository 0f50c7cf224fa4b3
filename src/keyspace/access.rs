//! The stamp that each use of a key leaves on its entry.

use super::Db;
use crate::clock::Millis;
use crate::collections::entry::Entry;

const STAMP_MASK: u32 = (1 << 24) - 1;

impl Db<'_> {
    /// Seconds since the key was last used. The stamp wraps after 194 days.
    pub fn idle_seconds(&self, entry: &Entry) -> u32 {
        seconds(self.now()).wrapping_sub(entry.stamp()) & STAMP_MASK
    }

    #[inline]
    pub(super) fn stamp(&self, entry: &Entry) {
        entry.set_stamp(seconds(self.now()));
    }
}

/// Stamps an entry as last used `idle_seconds` before `now`.
pub(super) fn backdate(entry: &Entry, now: Millis, idle_seconds: u64) {
    entry.set_stamp(seconds(now).wrapping_sub(idle_seconds.min(STAMP_MASK as u64 / 2) as u32) & STAMP_MASK);
}

#[inline]
fn seconds(now: Millis) -> u32 {
    (now / 1000) as u32 & STAMP_MASK
}
