//! Expiry. A lookup that meets an overdue key and the expiry thread both end in `expire`.

use ref_cast::RefCast;

use super::{Conditions, Db, Event, Key};
use crate::clock::{Millis, Time};
use crate::collections::stream::Stream;
use crate::collections::table::{Slot, Table};
use crate::collections::value::Kind;
use crate::protocol::Words;

impl Db<'_> {
    /// Whether something with this deadline is gone. As in Redis, it lives through its last millisecond.
    #[inline]
    pub fn is_past(&self, deadline: Millis) -> bool {
        deadline < self.horizon
    }

    /// Whether a command that sets this deadline removes the key or field instead.
    #[inline]
    pub fn has_come(&self, deadline: Millis) -> bool {
        deadline <= self.horizon
    }

    /// Whether what is overdue must stay where it is, out of sight, because its removal could not be logged or
    /// is the primary's to make.
    #[inline]
    pub fn hides_overdue(&self) -> bool {
        self.conditions.intersects(Conditions::LOG_FAILS | Conditions::PAUSED | Conditions::REPLICA)
    }

    /// Starts to load what is due by `time` in `shards`, so that the cache misses overlap. It skips those that others
    /// hold.
    pub fn prefetch_due(&mut self, shards: &[usize], time: Millis) {
        shards.iter().for_each(|&shard| self.pass.try_lock(shard));
        let held = shards.iter().filter(|&&shard| self.pass.holds(shard));
        Table::prefetch_due(held.flat_map(|&shard| &self.pass.shard(shard).stores).map(|store| &store.table), time);
        self.pass.unlock();
    }

    /// Adds a bounded number of the keys of a shard that are due by `time`, and says whether it may have any. The
    /// first of `keys` selects its database, and those of others wait. The shard is not held afterwards.
    pub fn find_due(&mut self, shard_index: usize, time: Millis, keys: &mut Words) -> bool {
        self.pass.lock([shard_index].into_iter());
        let shard = self.pass.open(shard_index).0;
        let database = shard.stores.iter().position(|store| store.table.next_due() <= time);
        match database {
            Some(database) if keys.is_empty() || database == self.index => {
                self.index = database;
                shard.stores[database].table.visit_due(|entry| keys.push(entry.key()));
            }
            Some(_) => {}
            None => self.keyspace.alarm.set(shard_index, shard.next_due()),
        }
        self.pass.unlock();
        database.is_some()
    }

    /// Expires what is due by `time` of a key that `find_due` listed. It may have changed since.
    /// Of a hash's fields it takes one batch, and returns the work that this was, counted in removals.
    pub fn expire_due(&mut self, key: Key, time: Millis) -> usize {
        let Some((slot, entry)) = self.pass.shard(super::shard::shard_of(key)).find(self.index, key) else { return 0 };
        if entry.kind() == Kind::Hash && entry.deadline().is_none_or(|deadline| deadline > time) {
            return self.expire_batch(key, slot, time).1;
        }
        self.expire(key, slot, time);
        0
    }

    /// Removes what is due by `time`, and says where the key is if anything is left of it.
    #[inline(never)]
    pub(super) fn expire(&mut self, key: Key, slot: Slot, time: Millis) -> Option<Slot> {
        if self.at(key, slot).deadline().is_none_or(|deadline| deadline > time) {
            if self.at(key, slot).kind() != Kind::Stream {
                return self.expire_if_small(key, slot, time);
            }
            // Nothing is logged: a stream's own timers change no entry and no group. The readers that they wake do.
            let now = self.now();
            if !self.conditions.contains(Conditions::PAUSED)
                && self.update_at(key, slot, |entry| Stream::ref_cast_mut(entry).pass_time(time, now))
            {
                self.wake(key);
            }
            return Some(slot);
        } else if self.hides_overdue() {
            return None;
        }
        let deadline = self.at(key, slot).deadline().map(Time::from_millis).unwrap_or_default();
        let lateness = deadline.until(self.time());
        self.stats().expiry_lateness.record(lateness.as_micros() as u64);
        self.remove_overdue(key, slot);
        None
    }

    /// Expires a key that has just been stored with a deadline in the past. That is no lateness of the server's.
    #[cold]
    pub fn expire_backdated(&mut self, key: Key) {
        let found = self.pass.shard(super::shard::shard_of(key)).find(self.index, key);
        if let Some((slot, _)) = found.filter(|_| !self.hides_overdue()) {
            self.remove_overdue(key, slot);
        }
    }

    #[inline]
    fn remove_overdue(&mut self, key: Key, slot: Slot) {
        self.stats().expired_keys += 1;
        self.invalidate(key, None);
        self.pass.local().1.changes += 1;
        self.log_aside(&[b"DEL", key.bytes]);
        self.remove_at(key, slot, Event::Expired);
    }
}
