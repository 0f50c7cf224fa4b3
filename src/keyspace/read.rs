//! Looking keys up. A key that is found past its deadline expires on the spot.

use super::shard::shard_of;
use super::{Db, Event, Key};
use crate::collections::entry::Entry;
use crate::collections::table::{Item, KeyHash, Slot};
use crate::collections::value::Value;
use crate::protocol::{Error, Result};

/// What a lookup leaves behind, as in Redis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    /// Counts a hit or a miss, announces a miss, and stamps the key as used.
    Read,
    /// As `Read`, even for a client that has asked to leave no stamps.
    Touch,
    /// As `Read`, but is no use of the key: for TTL, TYPE and the like.
    Inspect,
    /// Only stamps the key: for a command that is about to write.
    Write,
    /// Leaves nothing.
    Quiet,
}

impl Db<'_> {
    /// The value for a reading command.
    #[inline]
    pub fn get<T: Value>(&mut self, key: Key) -> Result<Option<&T>> {
        self.entry(key, Lookup::Read).map(typed).transpose()
    }

    /// The value for a command that checks it before writing.
    #[inline]
    pub fn peek<T: Value>(&mut self, key: Key) -> Result<Option<&T>> {
        self.entry(key, Lookup::Write).map(typed).transpose()
    }

    /// An entry of any type.
    #[inline(always)]
    pub fn entry(&mut self, key: Key, lookup: Lookup) -> Option<&Entry> {
        let (bytes, hash) = key.split();
        self.entry_by_parts(bytes, hash, lookup)
    }

    #[inline(never)]
    fn entry_by_parts(&mut self, bytes: &[u8], hash: KeyHash, lookup: Lookup) -> Option<&Entry> {
        let key = Key::join(bytes, hash);
        let slot = self.look_up(key, lookup)?;
        Some(self.at(key, slot))
    }

    /// A key that the command has already looked up. It borrows less, so several values can be held at once.
    #[inline]
    pub fn view<T: Value>(&self, key: Key) -> Option<&T> {
        typed(self.view_entry(key)?).ok()
    }

    #[inline]
    pub fn view_entry(&self, key: Key) -> Option<&Entry> {
        self.pass.shard(shard_of(key)).find(self.index, key).map(|(_, entry)| entry)
    }

    #[inline(always)]
    pub(super) fn locate(&mut self, key: Key, lookup: Lookup) -> Option<Slot> {
        let (bytes, hash) = key.split();
        self.locate_by_parts(bytes, hash, lookup)
    }

    #[inline(never)]
    fn locate_by_parts(&mut self, bytes: &[u8], hash: KeyHash, lookup: Lookup) -> Option<Slot> {
        self.look_up(Key::join(bytes, hash), lookup)
    }

    #[inline(always)]
    fn look_up(&mut self, key: Key, lookup: Lookup) -> Option<Slot> {
        let slot = match self.pass.shard(shard_of(key)).find(self.index, key) {
            Some((slot, entry)) => {
                self.stamp(entry, lookup);
                if self.is_past(entry.due()) { self.expire(key, slot, self.now() - 1) } else { Some(slot) }
            }
            None => None,
        };
        if matches!(lookup, Lookup::Read | Lookup::Touch | Lookup::Inspect) {
            if slot.is_some() {
                self.stats().keyspace_hits += 1;
            } else {
                self.stats().keyspace_misses += 1;
                self.announce(key, Event::Keymiss);
            }
        }
        slot
    }

    #[inline(always)]
    pub(super) fn at(&self, key: Key, slot: Slot) -> &Entry {
        self.pass.shard(shard_of(key)).stores[self.index].table.at(slot)
    }
}

#[inline]
pub(super) fn typed<T: Value>(entry: &Entry) -> Result<&T> {
    if entry.kind() == T::KIND { Ok(T::ref_cast(entry)) } else { Err(Error::WRONG_TYPE) }
}
