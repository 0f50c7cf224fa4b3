//! Changing keys. Everything here ends in `record`, from which all the effects of a change follow.

use smallvec::SmallVec;

use super::reclaim::{discard_entry, discard_large};
use super::shard::shard_of;
use super::{Db, Event, Key, Lookup};
use crate::clock::Millis;
use crate::collections::entry::Entry;
use crate::collections::hash::{Field, Hash};
use crate::collections::string::Str;
use crate::collections::table::{Item, Slot};
use crate::collections::value::{Kind, Value};
use crate::protocol::{Error, Result, Words};

/// What an edit says that it did. An edit that says nothing has changed nothing, and has no effects.
pub struct Change<'a> {
    changed: bool,
    events: SmallVec<[Event; 4]>,
    /// Present only while somebody wants to know the fields.
    fields: Option<&'a mut TouchedFields>,
}

/// The hash fields that a change concerns.
#[derive(Default)]
pub(super) struct TouchedFields {
    pub names: Words,
    /// Of the fields in `names`, if the change removed them and `keeps_values`.
    pub last_values: Words,
    pub keeps_values: bool,
}

impl TouchedFields {
    #[inline]
    pub fn add_removed(&mut self, field: Field) {
        self.names.push(field.name);
        if self.keeps_values {
            self.last_values.push(field.value);
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.names.clear();
        self.last_values.clear();
    }
}

impl Change<'_> {
    #[inline]
    pub fn report(&mut self, event: Event) {
        self.changed = true;
        self.events.push(event);
    }

    /// A change that has no keyspace event, such as a stream's acknowledgement. It is logged, but as in Redis it
    /// disturbs no WATCH and wakes nobody.
    #[inline]
    pub fn report_silently(&mut self) {
        self.changed = true;
    }

    /// Names a hash field that the edit's events concern.
    #[inline]
    pub fn field(&mut self, name: &[u8]) {
        if let Some(fields) = &mut self.fields {
            fields.names.push(name);
        }
    }

    /// As [`Change::field`], for one that the edit removes or leaves out.
    #[inline]
    pub fn lost_field(&mut self, field: Field) {
        if let Some(fields) = &mut self.fields {
            fields.add_removed(field);
        }
    }

    /// Removes a hash field, and names it if it was there.
    #[inline]
    pub fn remove_field(&mut self, hash: &mut Hash, name: &[u8]) -> bool {
        if let Some(field) = self.fields.as_ref().and_then(|_| hash.get(name)) {
            self.lost_field(field);
        }
        hash.remove(name)
    }
}

/// What storing a value does to the key's deadline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deadline {
    Clear,
    Keep,
    At(Millis),
}

impl Deadline {
    #[inline]
    pub fn time(self) -> Option<Millis> {
        if let Deadline::At(time) = self { Some(time) } else { None }
    }
}

impl Db<'_> {
    /// Edits the value at `key`, which starts empty if the key is missing. The key is created only if the edit
    /// reports a change, and is removed if that empties it. An edit must not fail after it has changed the value.
    #[inline]
    pub fn change<T: Value, R>(&mut self, key: Key, edit: impl FnOnce(&mut T, &mut Change) -> Result<R>) -> Result<R> {
        let slot = self.locate(key, Lookup::Write);
        self.edit(key, slot, edit)
    }

    /// As [`Db::change`], but a missing key is left alone.
    #[inline]
    pub fn change_existing<T: Value, R>(
        &mut self,
        key: Key,
        edit: impl FnOnce(&mut T, &mut Change) -> Result<R>,
    ) -> Result<Option<R>> {
        self.locate(key, Lookup::Write).map(|slot| self.edit(key, Some(slot), edit)).transpose()
    }

    /// Stores a string over whatever the key holds, and reports `set`.
    #[inline]
    pub fn set_string(&mut self, key: Key, value: &[u8], deadline: Deadline) {
        self.store_string(key, value, deadline);
        self.report(key, Event::Set);
    }

    /// As [`Db::set_string`], for a command that reports `set` itself.
    #[inline]
    pub fn store_string(&mut self, key: Key, value: &[u8], deadline: Deadline) {
        let new_deadline = deadline.time();
        match self.locate(key, Lookup::Write) {
            Some(slot) => {
                self.feed_overdue_fields_at(key, slot);
                let (old_kind, old_value) = self.update_at(key, slot, |entry| {
                    if deadline != Deadline::Keep {
                        entry.set_deadline(new_deadline);
                    }
                    (entry.kind(), Str::overwrite(entry, value))
                });
                discard_large(old_value);
                self.report_overwrite(key, old_kind, Kind::String);
            }
            None => self.insert(key, Str::entry(key.bytes, value, new_deadline)),
        }
    }

    /// Stores a whole entry, with its own deadline, over whatever its key holds, and reports `event`.
    pub fn put(&mut self, key: Key, entry: Entry, event: Event) {
        match self.locate(key, Lookup::Write) {
            Some(slot) => {
                let kind = entry.kind();
                let old = self.update_at(key, slot, |place| {
                    entry.set_stamp(place.stamp());
                    std::mem::replace(place, entry)
                });
                self.report_overwrite(key, old.kind(), kind);
                self.discard_replaced(key, old);
                if self.writes_on_replica() {
                    self.note_own_entry(key);
                }
            }
            None => self.insert(key, entry),
        }
        self.report(key, event);
    }

    /// Removes a key and reports `del`. Says whether it was there.
    #[inline]
    pub fn remove(&mut self, key: Key) -> bool {
        let Some(slot) = self.locate(key, Lookup::Quiet) else { return false };
        self.changed = true;
        self.remove_at(key, slot, Event::Del);
        true
    }

    /// Gives an existing key a deadline and reports `expire`, or takes its deadline away and reports `persist`.
    /// A deadline that has already come removes the key instead. Logs the outcome, so that replay needs no clock.
    pub fn set_deadline(&mut self, key: Key, deadline: Option<Millis>) {
        let Some(slot) = self.locate(key, Lookup::Quiet) else { return };
        match deadline {
            Some(time) if self.has_come(time) => {
                self.log(&[b"DEL", key.bytes]);
                let entry = self.take_at(key, slot);
                self.record_removal(key, Event::Del);
                self.feed_lapse(key, &entry, time);
                discard_entry(entry);
            }
            Some(time) => {
                self.update_at(key, slot, |entry| entry.set_deadline(deadline));
                if self.is_logging() {
                    self.log(&[b"PEXPIREAT", key.bytes, itoa::Buffer::new().format(time).as_bytes()]);
                }
                self.report(key, Event::Expire);
            }
            None => {
                self.update_at(key, slot, |entry| entry.set_deadline(None));
                self.log(&[b"PERSIST", key.bytes]);
                self.report(key, Event::Persist);
            }
        }
    }

    /// For a command that would store `entry` with a deadline that has already come. It removes what the key holds,
    /// and logs that. To a feed, the new value has expired.
    #[cold]
    pub fn put_overdue(&mut self, key: Key, entry: Entry, deadline: Millis) {
        if let Some(slot) = self.locate(key, Lookup::Quiet) {
            self.log(&[b"DEL", key.bytes]);
            let old = self.take_at(key, slot);
            self.record_removal(key, Event::Del);
            self.discard_replaced(key, old);
        }
        self.feed_lapse(key, &entry, deadline);
        discard_entry(entry);
    }

    /// Takes an entry out with no event, for a command that moves or replaces it and reports that itself.
    pub fn take(&mut self, key: Key) -> Option<Entry> {
        let slot = self.locate(key, Lookup::Quiet)?;
        self.changed = true;
        self.disturb(key);
        Some(self.take_at(key, slot))
    }

    /// Adds an entry whose key is missing, and reports `new`.
    #[inline]
    pub fn insert(&mut self, key: Key, entry: Entry) {
        if self.writes_on_replica() {
            self.replace_hidden(key, entry);
        } else {
            self.place(key, entry);
        }
        self.report(key, Event::New);
    }

    #[inline(always)]
    pub(super) fn place(&mut self, key: Key, entry: Entry) {
        self.stamp_new(&entry);
        self.pass.local().1.key_counts.add(self.index, 1);
        self.keyspace.alarm.lower(shard_of(key), entry.due());
        self.pass.open(shard_of(key)).0.store_mut(self.index).insert(key, entry);
    }

    /// Frees an entry that is not in the keyspace, in the background if it is large.
    pub fn discard(&mut self, entry: Entry) {
        discard_entry(entry);
    }

    /// As [`Db::discard`], for what `key` held until it was overwritten.
    pub fn discard_replaced(&mut self, key: Key, entry: Entry) {
        self.feed_overdue_fields(key, &entry, self.now());
        discard_entry(entry);
    }

    /// Reports `overwritten`, and `type_changed` if it did.
    #[inline]
    pub fn report_overwrite(&mut self, key: Key, old: Kind, new: Kind) {
        self.announce(key, Event::Overwritten);
        if old != new {
            self.announce(key, Event::TypeChanged);
        }
    }

    #[inline]
    pub(super) fn edit<T: Value, R>(
        &mut self,
        key: Key,
        slot: Option<Slot>,
        edit: impl FnOnce(&mut T, &mut Change) -> Result<R>,
    ) -> Result<R> {
        let mut fields = self.wants_fields(T::KIND).then(|| {
            let (globals, local) = self.pass.local();
            TouchedFields { keeps_values: globals.feeds.records_fields(), ..std::mem::take(&mut local.fields) }
        });
        let mut change = Change { changed: false, events: SmallVec::new(), fields: fields.as_mut() };
        let apply = |entry: &mut Entry| {
            if entry.kind() != T::KIND {
                return Err(Error::WRONG_TYPE);
            }
            let value = T::ref_cast_mut(entry);
            Ok((edit(value, &mut change)?, value.is_exhausted()))
        };
        let mut created = None;
        let (result, exhausted) = match slot {
            Some(slot) => self.update_at(key, slot, apply)?,
            None => apply(created.insert(T::create(key.bytes)))?,
        };
        if change.changed {
            self.changed = true;
            if let Some(entry) = created {
                self.insert(key, entry);
            }
            match change.fields {
                Some(fields) => self.record_with_fields(key, &change.events, Some(std::mem::take(fields))),
                None => change.events.iter().for_each(|&event| self.record(key, event)),
            }
            if exhausted {
                self.remove(key);
            }
        }
        Ok(result)
    }

    #[inline]
    pub(super) fn update_at<R>(&mut self, key: Key, slot: Slot, edit: impl FnOnce(&mut Entry) -> R) -> R {
        let keyspace = self.keyspace;
        self.store_to_change(key, slot).update(slot, |entry| {
            let result = edit(entry);
            keyspace.alarm.lower(shard_of(key), entry.due());
            result
        })
    }

    #[inline]
    pub(super) fn remove_at(&mut self, key: Key, slot: Slot, event: Event) {
        let entry = self.take_at(key, slot);
        self.record_removal(key, event);
        if !self.feeds().is_empty() {
            self.feed_end(key, &entry, event);
        }
        discard_entry(entry);
    }

    #[inline]
    fn take_at(&mut self, key: Key, slot: Slot) -> Entry {
        self.pass.local().1.key_counts.add(self.index, -1);
        self.store_to_change(key, slot).remove(slot, key)
    }
}
