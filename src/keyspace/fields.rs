//! The expiry of hash fields.
//!
//! A lookup clears a small hash of all its overdue fields. A large one can have too many for that: a command expires
//! those that it names, and the expiry thread takes the rest a batch at a time. Either way, looking a key up twice in
//! one command gives the same answer.

use ref_cast::RefCast;

use super::read::typed;
use super::write::TouchedFields;
use super::{Change, Db, Event, Key, Lookup};
use crate::clock::Millis;
use crate::collections::hash::{self, Hash};
use crate::collections::table::Slot;
use crate::collections::value::Kind;
use crate::protocol::Result;

/// A batch ends once it has this many fields, or has taken this many steps to find them.
const BATCH_FIELDS: usize = 256;
const BATCH_STEPS: usize = 32;
/// The work of one step through a large hash, counted in removals.
const STEP_WORK: usize = 64;

impl Db<'_> {
    /// As [`Db::get`], for a command that reads the fields `names`. None of those is overdue.
    #[inline]
    pub fn get_fields(&mut self, key: Key, names: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Option<&Hash>> {
        if self.hides_overdue() {
            return self.get_pruned(key, names);
        }
        self.locate_fields(key, Lookup::Read, names).map(|slot| typed(self.at(key, slot))).transpose()
    }

    /// As [`Db::change`], for a command that reads or writes the fields `names`. None of those is overdue.
    #[inline]
    pub fn change_fields<R>(
        &mut self,
        key: Key,
        names: impl IntoIterator<Item: AsRef<[u8]>>,
        edit: impl FnOnce(&mut Hash, &mut Change) -> Result<R>,
    ) -> Result<R> {
        let slot = self.locate_fields(key, Lookup::Write, names);
        self.edit(key, slot, edit)
    }

    /// What a lookup does for a key that is not itself due.
    #[cold]
    pub(super) fn expire_if_small(&mut self, key: Key, slot: Slot, time: Millis) -> Option<Slot> {
        if self.hides_overdue() || self.overdue_hash(key, slot).is_none_or(|hash| hash.len() > hash::MAX_PACKED) {
            return Some(slot);
        }
        self.remove_expired(key, slot, |hash, expired| {
            while hash.next_due() <= time {
                hash.remove_due(time, |field| expired.add_removed(field));
            }
        })
    }

    /// Expires the earliest of a hash's fields that are due by `time`. Also says how much work that was.
    pub(super) fn expire_batch(&mut self, key: Key, slot: Slot, time: Millis) -> (Option<Slot>, usize) {
        let mut work = 0;
        let slot = self.remove_expired(key, slot, |hash, expired| {
            let mut steps = 0;
            while hash.next_due() <= time && expired.names.len() < BATCH_FIELDS && steps < BATCH_STEPS {
                hash.remove_due(time, |field| expired.add_removed(field));
                steps += 1;
            }
            work = expired.names.len() + steps * hash.len().min(STEP_WORK);
        });
        (slot, work)
    }

    #[inline]
    fn locate_fields(&mut self, key: Key, lookup: Lookup, names: impl IntoIterator<Item: AsRef<[u8]>>) -> Option<Slot> {
        let slot = self.locate(key, lookup)?;
        if self.overdue_hash(key, slot).is_some() { self.expire_named(key, slot, names) } else { Some(slot) }
    }

    /// A copy of the hash without those of `names` that are overdue.
    #[cold]
    fn get_pruned(&mut self, key: Key, names: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Option<&Hash>> {
        let Some(slot) = self.locate(key, Lookup::Read) else { return Ok(None) };
        if self.overdue_hash(key, slot).is_none() {
            return typed(self.at(key, slot)).map(Some);
        }
        let (now, copy) = (self.now(), self.at(key, slot).clone());
        let hash = Hash::ref_cast_mut(self.pass.local().1.pruned.insert(copy));
        remove_overdue(hash, names, now, &mut TouchedFields::default());
        Ok(Some(hash))
    }

    #[cold]
    pub(super) fn expire_named(
        &mut self,
        key: Key,
        slot: Slot,
        names: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Option<Slot> {
        let now = self.now();
        self.remove_expired(key, slot, |hash, expired| remove_overdue(hash, names, now, expired))
    }

    /// The hash in `slot`, if it may have overdue fields.
    #[inline]
    pub(super) fn overdue_hash(&self, key: Key, slot: Slot) -> Option<&Hash> {
        typed::<Hash>(self.at(key, slot)).ok().filter(|hash| self.is_past(hash.next_due()))
    }

    /// Reports the fields that `remove` takes out and lists, and says where the key is if anything is left of it.
    fn remove_expired(
        &mut self,
        key: Key,
        slot: Slot,
        remove: impl FnOnce(&mut Hash, &mut TouchedFields),
    ) -> Option<Slot> {
        let mut expired = TouchedFields { keeps_values: self.feeds().records_fields(), ..TouchedFields::default() };
        let is_emptied = self.update_at(key, slot, |entry| {
            let hash = Hash::ref_cast_mut(entry);
            remove(hash, &mut expired);
            hash.is_empty()
        });
        let names = &expired.names;
        if names.is_empty() {
            return Some(slot);
        }
        self.stats().expired_subkeys += names.len() as u64;
        self.invalidate(key, None);
        self.pass.local().1.changes += 1;
        if self.is_logging() {
            self.log_aside(&[b"HDEL", key.bytes].into_iter().chain(names.iter()).collect::<Vec<_>>());
        }
        self.record_with_fields(key, &[Event::Hexpired], self.wants_fields(Kind::Hash).then_some(expired));
        if is_emptied {
            self.remove_at(key, slot, Event::Del);
        }
        (!is_emptied).then_some(slot)
    }
}

fn remove_overdue(
    hash: &mut Hash,
    names: impl IntoIterator<Item: AsRef<[u8]>>,
    now: Millis,
    removed: &mut TouchedFields,
) {
    for name in names {
        if let Some(field) = hash.get(name.as_ref()).filter(|field| !field.is_live(now)) {
            removed.add_removed(field);
            hash.remove(name.as_ref());
        }
    }
}
