//! Snapshots without `fork`: the entries of one moment, handed over in batches while commands go on.
//!
//! Between snapshots, every entry's mark equals its store's. A snapshot begins by flipping the stores' marks, so that
//! each store *owes* it every entry. An entry is paid by copying it and flipping its mark: by whoever is about to
//! change it, or else by a walk over the shards. A copy of a large value shares its chunks, so it is cheap.
//!
//! What a snapshot holds does not count towards `maxmemory`. Evicting an owed entry only moves it to the backlog, so
//! eviction would otherwise go on until the disk had caught up or no key was left.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::gate::{Pass, SHARDS};
use super::shard::{Shard, Store, shard_of};
use super::{Census, Db, Globals, Key, Keyspace, Local};
use crate::clock::Millis;
use crate::collections::entry::Entry;
use crate::collections::table::Slot;
use crate::collections::value::extrapolate;
use crate::memory::{self, Exemption};

/// A slice of the walk ends with a table's part, or once it has copied this many bytes.
const SLICE_BYTES: usize = 256 * 1024;
/// The backlog is full at this share of the memory in use. As much again may be on its way to the disk.
const BACKLOG_SHARE: usize = 32;
const SMALLEST_BACKLOG: usize = 4 << 20;
/// The size of a flushed store is estimated from this many of its entries.
const SAMPLES: usize = 8;

/// Only one exists at a time. It should be read to its end or cancelled: dropping it early leaves the rest of the
/// walk to the next [`Db::begin_snapshot`], under the gate.
pub struct Snapshot {
    pub moment: Millis,
    /// How many keys each database had, and how many of them had a deadline.
    pub databases: BTreeMap<usize, Census>,
    backlog: Arc<Backlog>,
    shard: usize,
    part: usize,
    /// Flushed stores that still owe entries, and how far the last has been read.
    flushed: Vec<(Store, Exemption)>,
    flushed_part: usize,
    /// For the last batch.
    exemption: Exemption,
}

/// An entry as it was at the snapshot's moment.
pub struct Frozen {
    pub database: usize,
    pub entry: Entry,
}

/// How the reader of a snapshot gets at the shards.
pub enum Walk<'w, 'a> {
    /// From a thread of its own, which holds one shard at a time, briefly.
    Beside(&'w Keyspace),
    /// In a turn that holds the whole gate, so that nothing changes until the snapshot is done.
    Within(&'w mut Db<'a>),
}

/// What a store owes the snapshot. It moves with the store when databases are swapped or flushed.
#[derive(Default)]
pub(super) struct Debt {
    entries: usize,
    /// The store's database at the snapshot's moment.
    database: u32,
    /// The mark of the entries that are not owed.
    mark: bool,
}

/// What writers have paid and the reader has yet to take.
#[derive(Default)]
pub(super) struct Backlog {
    state: Mutex<State>,
    taken: Notify,
}

#[derive(Default)]
struct State {
    phase: Phase,
    entries: Vec<Frozen>,
    exemption: Exemption,
    flushed: Vec<(Store, Exemption)>,
    bytes: usize,
    limit: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Idle,
    Reading,
    Cancelling,
}

impl Db<'_> {
    /// Marks the moment, unless a snapshot is under way. For exclusive work.
    pub fn begin_snapshot(&mut self) -> Option<Snapshot> {
        let backlog = Arc::clone(&self.keyspace.backlog);
        let mut state = backlog.state.lock();
        if state.phase != Phase::Idle {
            return None;
        }
        (state.phase, state.limit) = (Phase::Reading, SMALLEST_BACKLOG.max(memory::used() / BACKLOG_SHARE));
        drop(state);
        let mut databases = BTreeMap::<_, Census>::new();
        for shard in 0..SHARDS {
            let stores = self.pass.open(shard).0.stores.iter_mut().enumerate();
            for (database, store) in stores.filter(|(_, store)| !store.table.is_empty()) {
                let mut part = 0;
                while store.debt.entries > 0 {
                    store.pay(&mut part, |_| {});
                }
                store.debt = Debt { entries: store.table.len(), database: database as u32, mark: !store.debt.mark };
                let census = databases.entry(database).or_default();
                census.keys += store.table.len();
                census.keys_with_deadline += store.deadlines.count;
            }
        }
        let (flushed, exemption) = Default::default();
        let moment = self.now();
        Some(Snapshot { moment, databases, backlog, shard: 0, part: 0, flushed, flushed_part: 0, exemption })
    }

    /// The store of an entry that is about to change or go, once the snapshot has that entry.
    #[inline(always)]
    pub(super) fn store_to_change(&mut self, key: Key, slot: Slot) -> &mut Store {
        let store = &mut self.pass.open(shard_of(key)).0.stores[self.index];
        if store.debt.entries > 0 {
            self.outran_snapshot |= self.keyspace.backlog.capture(store, slot);
        }
        store
    }
}

impl Keyspace {
    /// Waits until the snapshot's backlog is not full. No lock may be held meanwhile, since its reader needs them.
    pub async fn snapshot_room(&self) {
        let taken = self.backlog.taken.notified();
        if self.backlog.state.lock().is_full() {
            taken.await;
        }
    }
}

impl Snapshot {
    /// One of no keys, which needs no turn.
    pub fn empty(moment: Millis) -> Snapshot {
        let (databases, backlog, flushed, exemption) = Default::default();
        Snapshot { moment, databases, backlog, shard: SHARDS, part: 0, flushed, flushed_part: 0, exemption }
    }

    pub fn key_count(&self) -> usize {
        self.databases.values().map(|census| census.keys).sum()
    }

    /// Fills an empty `batch` with more of the entries, and says whether more may follow. Each comes exactly once.
    pub fn read(&mut self, walk: &mut Walk, batch: &mut Vec<Frozen>) -> bool {
        // The backlog is taken after the last slice, by when every writer that paid has added to it.
        let mut slice = Vec::new();
        self.walk_slice(walk, |frozen| slice.push(frozen()));
        self.exemption = self.backlog.take(batch, &mut self.flushed);
        if let Some((store, _)) = self.flushed.last_mut() {
            store.pay(&mut self.flushed_part, |frozen| slice.push(frozen()));
            self.flushed.pop_if(|(store, _)| store.debt.entries == 0);
        }
        self.exemption.set(self.exemption.bytes() + slice.iter().map(Frozen::size).sum::<usize>());
        batch.append(&mut slice);
        self.shard < SHARDS || !self.flushed.is_empty()
    }

    /// Ends the snapshot early. This still walks the shards, to flip the marks.
    pub fn cancel(mut self, walk: &mut Walk) {
        self.backlog.close(Phase::Cancelling);
        while self.shard < SHARDS {
            self.walk_slice(walk, |_| {});
        }
    }

    fn walk_slice(&mut self, walk: &mut Walk, collect: impl FnMut(&dyn Fn() -> Frozen)) {
        match walk {
            _ if self.shard == SHARDS => {}
            Walk::Within(db) => self.walk_shard(&mut db.pass, collect),
            Walk::Beside(Keyspace { gate, .. }) => {
                let pass = gate.enter(None).or_else(|| gate.enter(Some(gate.blocking_ticket())));
                self.walk_shard(&mut pass.expect("a ticket opens the gate"), collect);
            }
        }
    }

    fn walk_shard(&mut self, pass: &mut Pass<Globals, Local, Shard>, collect: impl FnMut(&dyn Fn() -> Frozen)) {
        pass.return_ticket();
        pass.lock([self.shard].into_iter());
        match pass.open(self.shard).0.stores.iter_mut().find(|store| store.debt.entries > 0) {
            Some(store) => store.pay(&mut self.part, collect),
            None => self.shard += 1,
        }
    }
}

impl Frozen {
    fn size(&self) -> usize {
        size_of::<Frozen>() + self.entry.memory_usage(1)
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.backlog.close(Phase::Idle);
    }
}

impl Store {
    /// Pays a bounded number of entries from `part` of the table. Entries move between parts, so the parts are tried
    /// round and round until nothing is owed. `collect` decides whether the copy is made.
    fn pay(&mut self, part: &mut usize, mut collect: impl FnMut(&dyn Fn() -> Frozen)) {
        let Some(entries) = self.table.part_mut(*part) else { return *part = 0 };
        let mut bytes = 0;
        for entry in entries {
            if self.debt.settle(entry) {
                collect(&|| self.debt.freeze(entry));
                bytes += entry.memory_usage(1);
                if bytes > SLICE_BYTES {
                    return;
                }
            }
        }
        *part = if self.debt.entries == 0 { 0 } else { *part + 1 };
    }
}

impl Debt {
    /// Marks an entry that did not exist, in this state, at the snapshot's moment.
    #[inline]
    pub fn exempt(&self, entry: &mut Entry) {
        entry.set_mark(self.mark);
    }

    /// Says whether the entry was owed. It no longer is.
    fn settle(&mut self, entry: &mut Entry) -> bool {
        let owed = entry.mark() != self.mark;
        if owed {
            self.exempt(entry);
            self.entries -= 1;
        }
        owed
    }

    fn freeze(&self, entry: &Entry) -> Frozen {
        Frozen { database: self.database as usize, entry: entry.clone() }
    }
}

impl Backlog {
    /// Takes over those of some flushed stores that still owe entries.
    pub fn adopt(&self, stores: &mut Vec<Store>) {
        let mut state = self.state.lock();
        if state.phase == Phase::Reading {
            for store in stores.extract_if(.., |store| store.debt.entries > 0) {
                let sizes = store.table.iter().map(|entry| entry.memory_usage(1));
                let exemption = Exemption::new(extrapolate(sizes, store.table.len(), SAMPLES));
                state.flushed.push((store, exemption));
            }
        }
    }

    /// Copies an entry if it is owed, and says whether that left the backlog full.
    #[cold]
    fn capture(&self, store: &mut Store, slot: Slot) -> bool {
        if !store.table.update(slot, |entry| store.debt.settle(entry)) {
            return false;
        }
        let frozen = store.debt.freeze(store.table.at(slot));
        let (bytes, state) = (frozen.size(), &mut *self.state.lock());
        if state.phase == Phase::Reading {
            state.entries.push(frozen);
            state.exemption.set(state.exemption.bytes() + bytes);
            // Most of a huge value stays shared, so it must not fill the backlog by itself.
            state.bytes += bytes.min(state.limit / 4);
        }
        state.is_full()
    }

    fn take(&self, batch: &mut Vec<Frozen>, flushed: &mut Vec<(Store, Exemption)>) -> Exemption {
        let mut state = self.state.lock();
        std::mem::swap(&mut state.entries, batch);
        flushed.append(&mut state.flushed);
        state.bytes = 0;
        let exemption = std::mem::take(&mut state.exemption);
        drop(state);
        self.taken.notify_waiters();
        exemption
    }

    fn close(&self, phase: Phase) {
        let unwanted = std::mem::replace(&mut *self.state.lock(), State { phase, ..State::default() });
        self.taken.notify_waiters();
        drop(unwanted);
    }
}

impl State {
    fn is_full(&self) -> bool {
        self.bytes > self.limit
    }
}
