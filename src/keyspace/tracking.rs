//! Client-side caching: which clients have read which keys, and the invalidations that follow from a change.
//! As in Redis, a key's name stands for it in every database.

use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use smallvec::SmallVec;

use super::gate::SHARDS;
use super::shard::shard_of;
use super::trackers::{Scope, Tracker, Trackers};
use super::{Db, Key, reclaim};
use crate::memory;
use crate::protocol::Words;

/// The most keys that one shard gives up in a slice.
const SLICE_PER_SHARD: usize = 8;

/// One shard's keys, each with the ids of its readers in ascending order. Some of those may have left.
#[derive(Default)]
pub(super) struct Readers(IndexMap<Box<[u8]>, Ids, RandomState>);

type Ids = SmallVec<[u64; 2]>;

/// What the unit under way has to tell.
#[derive(Default)]
pub(super) struct Invalidations {
    keys: Words,
    notices: Vec<(u64, Notice)>,
}

impl Invalidations {
    #[inline]
    pub(super) fn size(&self) -> usize {
        self.keys.size() + size_of_val(&*self.notices)
    }
}

/// The numbers are places in `Invalidations::keys`.
#[derive(Clone, Copy)]
enum Notice {
    Read { key: usize },
    Broadcast { key: usize, prefix_len: usize },
    Everything,
}

impl Db<'_> {
    #[inline]
    pub fn trackers(&self) -> &Trackers {
        &self.pass.globals().trackers
    }

    /// For exclusive work.
    pub fn start_tracking(&mut self, client: u64, tracker: Tracker) {
        self.pass.globals_mut().trackers.insert(client, tracker);
    }

    /// For exclusive work.
    pub fn stop_tracking(&mut self, client: u64) {
        self.pass.globals_mut().trackers.remove(client);
        if self.trackers().is_empty() {
            self.forget_readers();
        }
    }

    /// Notes that the client whose command is under way caches a key.
    pub fn add_reader(&mut self, key: Key) {
        let (shard, globals, _) = self.pass.open(shard_of(key));
        let (trackers, table) = (&globals.trackers, &mut shard.readers.get_or_insert_default().0);
        let index = table.get_index_of(key.bytes).unwrap_or_else(|| {
            trackers.keys.fetch_add(1, Relaxed);
            table.insert_full(key.bytes.into(), Ids::new()).0
        });
        let ids = &mut table[index];
        if ids.binary_search(&self.client).is_ok() {
            return;
        }
        let before = ids.len();
        // A key that never changes would otherwise gather the id of every client that ever read it.
        if before == ids.capacity() {
            ids.retain(|&mut id| trackers.get(id).is_some());
            ids.reserve(ids.len());
        }
        ids.insert(ids.partition_point(|&id| id < self.client), self.client);
        trackers.readers.fetch_add(ids.len().wrapping_sub(before), Relaxed);
    }

    /// Forgets a slice of the keys beyond `tracking-table-max-keys`, at random, and says whether more are to go.
    /// For between units.
    pub fn trim_readers(&mut self) -> bool {
        let mut rng = self.rng();
        let first = rng.usize(..SHARDS);
        for index in (first..SHARDS).chain(0..first) {
            let share = self.excess_of_readers().div_ceil(SHARDS).min(SLICE_PER_SHARD);
            if share == 0 {
                return false;
            }
            self.pass.lock([index].into_iter());
            for _ in 0..share {
                let Some(Readers(table)) = self.pass.shard(index).readers.as_deref() else { break };
                let name = table.get_index(rng.usize(..table.len())).expect("no table is empty").0.clone();
                self.pass.local().1.invalidations.keys.push(&name);
                self.drop_readers(Key::new(&name), None);
            }
            self.commit();
        }
        self.excess_of_readers() > 0
    }

    /// Tells those who may have cached the key. An expiry or eviction has no `author`, whoever came upon it.
    #[inline(always)]
    pub(super) fn invalidate(&mut self, key: Key, author: Option<u64>) {
        if !self.trackers().is_empty() {
            self.notify_trackers(key, author);
        }
    }

    /// For exclusive work.
    pub(super) fn invalidate_everything(&mut self) {
        let (globals, local) = self.pass.local();
        local.invalidations.notices.extend(globals.trackers.all().map(|(client, _)| (client, Notice::Everything)));
        self.forget_readers();
    }

    #[inline(always)]
    pub(super) fn post_invalidations(&mut self) {
        if !self.pass.local().1.invalidations.notices.is_empty() {
            self.post_notices();
        }
    }

    fn excess_of_readers(&self) -> usize {
        match self.config().tracking_table_max_keys {
            0 => 0,
            most => self.trackers().key_count().saturating_sub(most),
        }
    }

    #[inline(never)]
    fn notify_trackers(&mut self, key: Key, author: Option<u64>) {
        let (shard, globals, local) = self.pass.open(shard_of(key));
        let Invalidations { keys, notices } = &mut local.invalidations;
        let (before, place) = (notices.len(), keys.len());
        globals.trackers.by_prefix.matching(key.bytes, |&(client, prefix_len)| {
            if author != Some(client) || globals.trackers.get(client).is_some_and(|tracker| !tracker.no_loop) {
                notices.push((client, Notice::Broadcast { key: place, prefix_len }));
            }
        });
        let has_readers = shard.readers.as_ref().is_some_and(|readers| readers.0.contains_key(key.bytes));
        if has_readers || notices.len() > before {
            keys.push(key.bytes);
            self.drop_readers(key, author);
        }
    }

    /// Forgets the readers of the key that was last added to the unit's invalidations, and has them told.
    fn drop_readers(&mut self, key: Key, author: Option<u64>) {
        let (shard, globals, local) = self.pass.open(shard_of(key));
        let Some(ids) = shard.readers.as_mut().and_then(|readers| readers.0.swap_remove(key.bytes)) else { return };
        shard.readers.take_if(|readers| readers.0.is_empty());
        let (trackers, Invalidations { keys, notices }) = (&globals.trackers, &mut local.invalidations);
        trackers.keys.fetch_sub(1, Relaxed);
        trackers.readers.fetch_sub(ids.len(), Relaxed);
        let is_told = |&id: &u64| {
            let is_spared = |tracker: &Tracker| tracker.no_loop && author == Some(id);
            trackers.get(id).is_some_and(|tracker| tracker.scope != Scope::Broadcast && !is_spared(tracker))
        };
        notices.extend(ids.into_iter().filter(is_told).map(|id| (id, Notice::Read { key: keys.len() - 1 })));
        if notices.is_empty() {
            keys.clear();
        }
    }

    /// Each key that was read has a message of its own. A prefix has one for all its keys.
    #[inline(never)]
    fn post_notices(&mut self) {
        let logged_to = self.logged_to();
        let (globals, local) = self.pass.local();
        let (keys, notices) = (local.invalidations.keys.slices(), &mut local.invalidations.notices);
        let prefix = |notice: Notice| match notice {
            Notice::Broadcast { key, prefix_len } => Some(&keys[key][..prefix_len]),
            Notice::Read { .. } | Notice::Everything => None,
        };
        notices.sort_by_key(|&(client, notice)| (client, prefix(notice)));
        for run in notices.chunk_by(|a, b| a.0 == b.0 && prefix(a.1).is_some() && prefix(a.1) == prefix(b.1)) {
            let name = |&(_, notice): &(u64, Notice)| match notice {
                Notice::Read { key } | Notice::Broadcast { key, .. } => Some(keys[key]),
                Notice::Everything => None,
            };
            let mut names: Option<SmallVec<[&[u8]; 4]>> = run.iter().map(name).collect();
            if let Some(names) = &mut names {
                names.sort_unstable();
                names.dedup();
            }
            if let Some(tracker) = globals.trackers.get(run[0].0) {
                tracker.tell(&mut local.courier, logged_to, names.as_deref());
            }
        }
        drop(keys);
        local.invalidations.keys.clear();
        memory::recycle(&mut local.invalidations.notices);
    }

    fn forget_readers(&mut self) {
        self.trackers().readers.store(0, Relaxed);
        let keys = self.trackers().keys.swap(0, Relaxed);
        if keys > 0 {
            let tables: Vec<_> = (0..SHARDS).filter_map(|shard| self.pass.open(shard).0.readers.take()).collect();
            reclaim::discard(keys * size_of::<(u64, Box<[u8]>, Ids)>(), tables);
        }
    }
}
