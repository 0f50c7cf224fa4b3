//! WATCH: which transactions a change to a key must abort.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashMap;

use super::gate::SHARDS;
use super::shard::shard_of;
use super::{Db, Key, Lookup};
use crate::protocol::Words;

/// One client's watched keys.
#[derive(Default)]
pub struct Watched {
    keys: Words,
    databases: Vec<usize>,
    tripped: Arc<AtomicBool>,
}

/// One shard's watchers by key, each with its database.
#[derive(Default)]
pub(super) struct Watches(HashMap<Box<[u8]>, Vec<Watcher>>);

struct Watcher {
    database: usize,
    tripped: Arc<AtomicBool>,
}

impl Watched {
    pub fn keys(&self) -> impl ExactSizeIterator<Item = Key<'_>> {
        self.keys.iter().map(Key::new)
    }
}

impl Watches {
    #[inline(never)]
    pub fn trip(&self, database: usize, key: &[u8]) {
        let watchers = self.0.get(key).into_iter().flatten();
        watchers
            .filter(|watcher| watcher.database == database)
            .for_each(|watcher| watcher.tripped.store(true, Relaxed));
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.0.keys().map(|key| &**key)
    }
}

impl Db<'_> {
    pub fn watch(&mut self, key: Key, watched: &mut Watched) {
        // A key that is already overdue goes now, so that its expiry does not count as a change.
        self.locate(key, Lookup::Quiet);
        let watches = self.pass.open(shard_of(key)).0.watches.get_or_insert_default();
        let watchers = watches.0.entry(key.bytes.into()).or_default();
        if !watchers.iter().any(|other| other.database == self.index && Arc::ptr_eq(&other.tripped, &watched.tripped)) {
            watchers.push(Watcher { database: self.index, tripped: Arc::clone(&watched.tripped) });
            watched.keys.push(key.bytes);
            watched.databases.push(self.index);
        }
    }

    /// A name that is watched in several databases counts once. For exclusive work.
    pub fn watched_key_count(&self) -> usize {
        (0..SHARDS).filter_map(|shard| self.pass.shard(shard).watches.as_ref()).map(|watches| watches.0.len()).sum()
    }

    /// Ends the watches, whose keys must be locked, and says whether any of those keys changed or fell due.
    pub fn unwatch(&mut self, watched: &mut Watched) -> bool {
        if watched.keys.is_empty() {
            return false;
        }
        for (key, &database) in watched.keys().zip(&watched.databases) {
            self.within(database, |db| db.locate(key, Lookup::Quiet));
            let shard = self.pass.open(shard_of(key)).0;
            let watches = &mut shard.watches.as_mut().expect("the key is watched").0;
            let watchers = watches.get_mut(key.bytes).expect("the key is watched");
            watchers.retain(|other| other.database != database || !Arc::ptr_eq(&other.tripped, &watched.tripped));
            if watchers.is_empty() {
                watches.remove(key.bytes);
            }
            shard.watches.take_if(|watches| watches.0.is_empty());
        }
        watched.keys.clear();
        watched.databases.clear();
        watched.tripped.swap(false, Relaxed)
    }
}
