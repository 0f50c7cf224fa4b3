//! The deadlines that clients set on a writable replica. Its primary knows nothing of them, so it expires them itself.

use std::collections::BTreeSet;
use std::ops::Bound;

use super::shard::shard_of;
use super::{Db, Event, Key};

const SLICE: usize = 1024;

type Place = (usize, Box<[u8]>);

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
        self.keyspace.own_deadlines.lock().keys.insert((self.index, key.bytes.into()));
        self.keyspace.alarm.ring();
    }

    /// Expires a key that is out of sight, if there is one.
    #[cold]
    pub(super) fn remove_hidden(&mut self, key: Key) {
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
            let key = Key::new(&place.1);
            self.select(place.0);
            match self.view_entry(key).and_then(|entry| entry.deadline()) {
                Some(deadline) if !self.is_past(deadline) => continue,
                Some(_) => self.remove_hidden(key),
                None => {}
            }
            own.keys.remove(place);
        }
        own.last.is_some()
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
