//! The deadlines that clients set on a writable replica. Its primary knows nothing of them, so it expires them itself.
//! The same rounds sweep the streams of any replica, which runs no other timers.

use std::collections::BTreeSet;
use std::ops::Bound;

use ref_cast::RefCast;

use super::read::typed;
use super::shard::shard_of;
use super::{Db, Event, Key};
use crate::clock::NEVER;
use crate::collections::entry::Entry;
use crate::collections::hash::Hash;
use crate::collections::stream::Stream;

const SLICE: usize = 1024;

/// A database, a key, and what is to be done there.
type Place = (usize, Box<[u8]>, Chore);

/// Every other deadline of the key is left to the primary, which may yet refresh it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Chore {
    ExpireKey,
    ExpireField(Box<[u8]>),
    SweepOrphans,
}

#[derive(Default)]
pub(super) struct OwnDeadlines {
    keys: BTreeSet<Place>,
    /// Where the round through them goes on.
    last: Option<Place>,
}

impl Db<'_> {
    /// Whether a client is writing where overdue keys are hidden, which only a replica allows.
    #[inline]
    pub(super) fn writes_on_replica(&self) -> bool {
        self.hides_overdue() && !self.is_replaying()
    }

    #[cold]
    pub(super) fn note_own_deadline(&mut self, key: Key) {
        self.note_own(key, [Chore::ExpireKey]);
    }

    #[cold]
    pub fn note_orphans(&mut self, stream: Key) {
        self.note_own(stream, [Chore::SweepOrphans]);
    }

    /// Notes the fields that the change under way has named.
    #[cold]
    pub(super) fn note_own_fields(&mut self, key: Key) {
        let names: Vec<_> =
            self.pass.local().1.fields.names.iter().map(|name| Chore::ExpireField(name.into())).collect();
        self.note_own(key, names);
    }

    /// Notes all the deadlines of an entry that has been stored whole.
    #[cold]
    pub(super) fn note_own_entry(&mut self, key: Key) {
        let Some(entry) = self.view_entry(key) else { return };
        let hash = typed::<Hash>(entry).ok().filter(|hash| hash.next_due() != NEVER);
        let fields = hash.into_iter().flat_map(Hash::iter).filter(|field| field.deadline.is_some());
        let chores = fields.map(|field| Chore::ExpireField(field.name.into()));
        self.note_own(key, chores.chain(entry.deadline().map(|_| Chore::ExpireKey)));
    }

    fn note_own(&self, key: Key, chores: impl IntoIterator<Item = Chore>) {
        for chore in chores {
            self.keyspace.own_deadlines.lock().keys.insert((self.index, key.bytes.into(), chore));
            self.keyspace.alarm.ring();
        }
    }

    pub(super) fn swap_own_deadlines(&self, swap: impl Fn(usize) -> usize) {
        let keys = &mut self.keyspace.own_deadlines.lock().keys;
        *keys = std::mem::take(keys).into_iter().map(|(database, key, chore)| (swap(database), key, chore)).collect();
    }

    /// Adds an entry whose key is missing or out of sight.
    #[cold]
    pub(super) fn replace_hidden(&mut self, key: Key, entry: Entry) {
        self.remove_hidden(key);
        self.place(key, entry);
        self.note_own_entry(key);
    }

    /// Expires a key that is out of sight, if there is one.
    fn remove_hidden(&mut self, key: Key) {
        if let Some((slot, _)) = self.pass.shard(shard_of(key)).find(self.index, key) {
            self.stats().expired_keys += 1;
            self.log_aside(&[b"DEL", key.bytes]);
            self.remove_at(key, slot, Event::Expired);
        }
    }

    /// Looks at a slice of the keys, and says whether the round has more. For exclusive work.
    pub fn expire_own_slice(&mut self) -> bool {
        let mut own = self.keyspace.own_deadlines.lock();
        let from = own.last.take().map_or(Bound::Unbounded, Bound::Excluded);
        let slice: Vec<_> = own.keys.range((from, Bound::Unbounded)).take(SLICE).cloned().collect();
        own.last = slice.get(SLICE - 1).cloned();
        for place in &slice {
            self.select(place.0);
            if !self.tend_own(Key::new(&place.1), &place.2) {
                own.keys.remove(place);
            }
        }
        own.last.is_some()
    }

    /// Says whether the chore must be looked at again.
    fn tend_own(&mut self, key: Key, chore: &Chore) -> bool {
        let Some((slot, entry)) = self.pass.shard(shard_of(key)).find(self.index, key) else { return false };
        let deadline = match chore {
            Chore::ExpireKey => entry.deadline(),
            Chore::ExpireField(name) => typed::<Hash>(entry).ok().and_then(|hash| hash.get(name)?.deadline),
            Chore::SweepOrphans => {
                let (has_orphans, now) = (typed::<Stream>(entry).is_ok_and(|stream| stream.has_orphans()), self.now());
                if has_orphans {
                    self.update_at(key, slot, |entry| Stream::ref_cast_mut(entry).sweep(now));
                }
                return has_orphans;
            }
        };
        match chore {
            _ if deadline.is_none_or(|deadline| !self.is_past(deadline)) => return deadline.is_some(),
            Chore::ExpireField(name) => _ = self.expire_named(key, slot, [&**name]),
            _ => self.remove_hidden(key),
        }
        false
    }
}

impl super::Keyspace {
    pub fn has_own_deadlines(&self) -> bool {
        !self.own_deadlines.lock().keys.is_empty()
    }

    /// The keys have been replaced, or the server expires them all now.
    pub fn forget_own_deadlines(&self) {
        super::discard(0, std::mem::take(&mut *self.own_deadlines.lock()));
    }
}
