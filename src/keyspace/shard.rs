//! One slice of the keyspace. A key's shard is the same in every database.

use super::gate::SHARDS;
use super::snapshot::Debt;
use super::{Key, tracking::Readers, waiters::Waiters, watches::Watches};
use crate::clock::{Millis, NEVER};
use crate::collections::entry::Entry;
use crate::collections::table::{Slot, Table};
use crate::collections::value::Kind;

/// With its lock, a shard fills one cache line.
#[derive(Default)]
pub struct Shard {
    /// By database, up to the highest that has been written to.
    pub stores: Vec<Store>,
    pub watches: Option<Box<Watches>>,
    pub waiters: Option<Box<Waiters>>,
    pub readers: Option<Box<Readers>>,
}

#[inline]
pub fn shard_of(key: Key) -> usize {
    key.spare_bits() % SHARDS
}

impl Shard {
    #[inline(always)]
    pub fn find(&self, database: usize, key: Key) -> Option<(Slot, &Entry)> {
        self.stores.get(database)?.table.find(key)
    }

    #[inline]
    pub fn store_mut(&mut self, database: usize) -> &mut Store {
        if database >= self.stores.len() {
            self.stores.reserve_exact(database + 1 - self.stores.len());
            self.stores.resize_with(database + 1, Store::default);
        }
        &mut self.stores[database]
    }

    pub fn next_due(&self) -> Millis {
        self.stores.iter().map(|store| store.table.next_due()).min().unwrap_or(NEVER)
    }
}

/// One database's keys in one shard, with the totals that INFO reports.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Store {
    pub table: Table<Entry>,
    pub deadlines: Deadlines,
    pub debt: Debt,
}

#[derive(Clone, Copy, Default)]
pub struct Deadlines {
    pub count: usize,
    pub sum: i128,
    /// The hashes that have a timer for their fields.
    pub timed_hashes: usize,
}

impl Store {
    #[inline]
    pub fn insert(&mut self, key: Key, mut entry: Entry) {
        self.deadlines.replace(None, entry.deadline());
        self.deadlines.replace_hash(false, is_timed_hash(&entry));
        self.debt.exempt(&mut entry);
        self.table.insert(key, entry);
    }

    #[inline]
    pub fn update<R>(&mut self, slot: Slot, edit: impl FnOnce(&mut Entry) -> R) -> R {
        self.table.update(slot, |entry| {
            let (before, was_timed_hash) = (entry.deadline(), is_timed_hash(entry));
            let result = edit(entry);
            self.deadlines.replace(before, entry.deadline());
            self.deadlines.replace_hash(was_timed_hash, is_timed_hash(entry));
            self.debt.exempt(entry);
            result
        })
    }

    #[inline]
    pub fn remove(&mut self, slot: Slot, key: Key) -> Entry {
        let entry = self.table.remove_at(slot, key);
        self.deadlines.replace(entry.deadline(), None);
        self.deadlines.replace_hash(is_timed_hash(&entry), false);
        entry
    }
}

#[inline(always)]
fn is_timed_hash(entry: &Entry) -> bool {
    entry.boxed().is_some_and(|value| entry.kind() == Kind::Hash && value.next_due() != NEVER)
}

impl Deadlines {
    #[inline]
    fn replace_hash(&mut self, was_timed: bool, is_timed: bool) {
        if was_timed != is_timed {
            self.timed_hashes = self.timed_hashes + usize::from(is_timed) - usize::from(was_timed);
        }
    }

    #[inline]
    fn replace(&mut self, old: Option<Millis>, new: Option<Millis>) {
        if old != new {
            self.count = self.count + usize::from(new.is_some()) - usize::from(old.is_some());
            self.sum += i128::from(new.unwrap_or(0)) - i128::from(old.unwrap_or(0));
        }
    }
}
