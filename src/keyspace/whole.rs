//! Work on whole databases. All of it is exclusive.

use std::ops::Range;

use super::gate::SHARDS;
use super::shard::Store;
use super::{Dataset, Db, Key, reclaim};
use crate::clock::{Millis, NEVER};
use crate::collections::entry::Entry;
use crate::memory;
use crate::protocol::Words;

/// With this many keys, any shard has about its share.
const EVENLY_SPREAD: usize = 16 * SHARDS;

/// A database's totals.
#[derive(Default)]
pub struct Census {
    pub keys: usize,
    pub keys_with_deadline: usize,
    pub average_ttl: Millis,
    pub timed_hashes: usize,
}

/// For each database, how many keys one thread has added less how many it has removed. The sum over the threads
/// spares a count the visit to every shard.
#[derive(Default)]
pub(super) struct KeyCounts(Vec<isize>);

impl KeyCounts {
    #[inline]
    pub fn add(&mut self, database: usize, keys: isize) {
        if database >= self.0.len() {
            self.0.resize(database + 1, 0);
        }
        self.0[database] += keys;
    }
}

impl Db<'_> {
    pub fn key_count(&self) -> usize {
        let count = self.pass.locals().filter_map(|local| local.key_counts.0.get(self.index)).sum::<isize>() as usize;
        debug_assert_eq!(count, self.stores().map(|store| store.table.len()).sum::<usize>());
        count
    }

    /// Of all databases.
    pub fn total_key_count(&self) -> usize {
        (0..SHARDS).flat_map(|shard| &self.pass.shard(shard).stores).map(|store| store.table.len()).sum()
    }

    /// Whether any key or field may have a deadline.
    pub fn has_deadlines(&self) -> bool {
        self.stores().any(|store| store.table.next_due() != NEVER)
    }

    pub fn census(&self) -> Census {
        let (count, sum, timed_hashes) =
            self.stores().fold((0, 0, 0), |(count, sum, hashes), Store { deadlines, .. }| {
                (count + deadlines.count, sum + deadlines.sum, hashes + deadlines.timed_hashes)
            });
        let average_deadline = sum.checked_div(count as i128).unwrap_or(0) as Millis;
        Census {
            keys: self.key_count(),
            keys_with_deadline: count,
            timed_hashes,
            average_ttl: average_deadline.saturating_sub(self.now()).max(0),
        }
    }

    /// The databases from 0 up to the highest that may hold keys.
    pub fn databases_in_use(&self) -> Range<usize> {
        0..self.pass.locals().map(|local| local.key_counts.0.len()).max().unwrap_or(0)
    }

    /// Every entry, overdue ones too.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.stores().flat_map(|store| store.table.iter())
    }

    /// Visits a few entries from `cursor` on, overdue ones too, and returns the next cursor. A scan starts and
    /// ends at 0. A cursor is a shard and a position in it, and fits the 53 bits that every client can hold.
    pub fn scan<'s>(&'s self, cursor: u64, visit: impl FnMut(&'s Entry)) -> u64 {
        let (shard, position) = ((cursor >> 32) as usize, cursor as u32);
        let next_position = self.store(shard).and_then(|store| store.table.scan(position, visit));
        let next_shard =
            || (shard + 1..SHARDS).find(|&next| self.store(next).is_some_and(|store| !store.table.is_empty()));
        match next_position {
            Some(position) => (shard as u64) << 32 | u64::from(position),
            None => next_shard().map_or(0, |shard| (shard as u64) << 32),
        }
    }

    /// An entry chosen at random, which may be overdue.
    pub fn random_entry(&self, rng: &mut fastrand::Rng) -> Option<&Entry> {
        let count = self.key_count();
        if count >= EVENLY_SPREAD
            && let Some(entry) = self.store(rng.usize(..SHARDS)).and_then(|store| store.table.random(rng))
        {
            return Some(entry);
        }
        let mut rank = rng.usize(..count.max(1));
        let holds_rank = |store: &&Store| rank.checked_sub(store.table.len()).map(|rest| rank = rest).is_none();
        self.stores().find(holds_rank)?.table.random(rng)
    }

    /// Empties some databases. Their keys are freed in the background, and the streams of their feeds come back empty.
    pub fn flush(&mut self, databases: Range<usize>) {
        self.note_flush(&databases);
        self.invalidate_everything();
        let mut garbage = Vec::new();
        for shard in 0..SHARDS {
            for database in databases.start..databases.end.min(self.pass.shard(shard).stores.len()) {
                self.disturb_present(shard, &[database]);
                let store = std::mem::take(&mut self.pass.open(shard).0.stores[database]);
                garbage.extend((!store.table.is_empty()).then_some(store));
            }
        }
        self.changed = true;
        self.recount_keys();
        self.discard_stores(garbage);
    }

    /// Replaces every database with loaded data, and ends all feeds. Nothing is announced or logged. Overdue keys stay.
    /// Watches are tripped, and blocked clients are served when the unit is finished.
    pub fn install(&mut self, dataset: Dataset) {
        self.restore_feeds(Vec::new());
        self.invalidate_everything();
        let mut garbage = Vec::new();
        for (shard, stores) in dataset.shards.into_iter().enumerate() {
            let databases: Vec<_> = (0..stores.len().max(self.pass.shard(shard).stores.len())).collect();
            databases.iter().for_each(|&database| self.disturb_present(shard, &[database]));
            let old = std::mem::replace(&mut self.pass.open(shard).0.stores, stores);
            garbage.extend(old.into_iter().filter(|store| !store.table.is_empty()));
            databases.iter().for_each(|&database| self.disturb_present(shard, &[database]));
            self.keyspace.alarm.set(shard, self.pass.shard(shard).next_due());
        }
        self.recount_keys();
        self.discard_stores(garbage);
    }

    pub fn swap(&mut self, first: usize, second: usize) {
        self.invalidate_everything();
        for index in (0..SHARDS).filter(|_| first != second) {
            self.disturb_present(index, &[first, second]);
            let shard = self.pass.open(index).0;
            if first.min(second) < shard.stores.len() {
                shard.store_mut(first.max(second));
                shard.stores.swap(first, second);
            }
        }
        let swap = |database| {
            [(first, second), (second, first)].iter().find(|it| it.0 == database).map_or(database, |it| it.1)
        };
        self.swap_former_rules(swap);
        self.swap_own_deadlines(swap);
        self.changed = true;
        self.recount_keys();
    }

    fn recount_keys(&mut self) {
        let mut counts = KeyCounts::default();
        let stores = (0..SHARDS).flat_map(|shard| self.pass.shard(shard).stores.iter().enumerate());
        stores.for_each(|(database, store)| counts.add(database, store.table.len() as isize));
        self.pass.all_locals().for_each(|local| local.key_counts = std::mem::take(&mut counts));
    }

    /// Frees stores in the background, once a snapshot has had what they owe it.
    fn discard_stores(&self, mut stores: Vec<Store>) {
        self.keyspace.backlog.adopt(&mut stores);
        if !stores.is_empty() {
            // Measuring them would take as long as freeing them, and they may well be all that is in use.
            reclaim::discard(memory::used(), stores);
        }
    }

    /// In all of `databases`, disturbs each watched or awaited key of a shard that any of them holds.
    fn disturb_present(&mut self, shard: usize, databases: &[usize]) {
        let shard = self.pass.shard(shard);
        let watched = shard.watches.iter().flat_map(|watches| watches.keys());
        let awaited = shard.waiters.iter().flat_map(|waiters| waiters.keys());
        let is_present =
            |name: &&[u8]| databases.iter().any(|&database| shard.find(database, Key::new(name)).is_some());
        let names: Words = watched.chain(awaited).filter(is_present).collect();
        for key in names.iter().map(Key::new) {
            databases.iter().for_each(|&database| self.within(database, |db| db.disturb(key)));
        }
    }

    fn store(&self, shard: usize) -> Option<&Store> {
        (shard < SHARDS).then(|| self.pass.shard(shard).stores.get(self.index))?
    }

    fn stores(&self) -> impl Iterator<Item = &Store> {
        (0..SHARDS).filter_map(|shard| self.store(shard))
    }
}
