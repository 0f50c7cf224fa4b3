//! From the change record to the outbox.

use ref_cast::RefCast;

use super::entry::{Content, Happening};
use super::{Feeds, Outbox};
use crate::clock::{Millis, NEVER};
use crate::collections::entry::Entry;
use crate::collections::hash::Hash;
use crate::collections::table::Slot;
use crate::collections::value::Kind;
use crate::config::NotifyFlags;
use crate::keyspace::read::typed;
use crate::keyspace::shard::shard_of;
use crate::keyspace::write::TouchedFields;
use crate::keyspace::{Db, Event, Key};

impl Db<'_> {
    /// Feeds an event of a key that is in its place, or that was looked for in vain.
    #[inline(never)]
    pub(in crate::keyspace) fn feed_change(&mut self, key: Key, event: Event) {
        // A miss is the one event that can happen while nothing may be written.
        if !self.applies_rules() || event == Event::Keymiss && self.hides_overdue() {
            return;
        }
        let (shard, globals, local) = self.pass.open(shard_of(key));
        local.outbox.offer(&globals.feeds, self.index, key, event, || {
            let entry = shard.find(self.index, key).map(|(_, entry)| entry).filter(|_| event != Event::Keymiss);
            let content = match entry {
                _ if event.class() == NotifyFlags::HASH => {
                    Content::Fields(&local.fields, entry.and_then(|entry| typed(entry).ok()))
                }
                Some(entry) if entry.kind() == Kind::String => Content::Whole(entry, NEVER),
                _ => Content::Nothing,
            };
            Happening { event: event.in_feeds(), key: key.bytes, kind: entry.map(Entry::kind), deadline: None, content }
        });
    }

    /// Feeds an event of a key whose value has moved on to another.
    pub(in crate::keyspace) fn feed_departure(&mut self, key: Key, event: Event, kind: Kind) {
        self.offer(
            key,
            Happening { event, key: key.bytes, kind: Some(kind), deadline: None, content: Content::Nothing },
        );
    }

    /// Feeds the end of a value that has just been taken out.
    #[inline(never)]
    pub(in crate::keyspace) fn feed_end(&mut self, key: Key, entry: &Entry, event: Event) {
        if self.is_feed(key) {
            return self.note_removal(key, entry);
        }
        let deadline = entry.deadline().filter(|_| event == Event::Expired);
        self.feed_last_value(key, entry, event, deadline, deadline.unwrap_or(self.now()));
    }

    /// Feeds the expiry of a value that a command has given a deadline in the past.
    pub(in crate::keyspace) fn feed_lapse(&mut self, key: Key, entry: &Entry, deadline: Millis) {
        self.feed_last_value(key, entry, Event::Expired, Some(deadline), self.now());
    }

    /// Fields that were due before `cutoff` are no part of the value, and have an entry of their own.
    fn feed_last_value(&mut self, key: Key, entry: &Entry, event: Event, deadline: Option<Millis>, cutoff: Millis) {
        self.feed_overdue_fields(key, entry, cutoff);
        let (kind, content) = (Some(entry.kind()), Content::Whole(entry, cutoff));
        self.offer(key, Happening { event, key: key.bytes, kind, deadline, content });
    }

    /// For a value that is about to be overwritten.
    #[inline]
    pub(in crate::keyspace) fn feed_overdue_fields_at(&mut self, key: Key, slot: Slot) {
        if self.feeds().records_fields() && self.overdue_hash(key, slot).is_some() {
            self.feed_overdue_fields(key, &self.at(key, slot).clone(), self.now());
        }
    }

    /// A large hash can go before the expiry thread has come to all its overdue fields.
    pub(in crate::keyspace) fn feed_overdue_fields(&mut self, key: Key, entry: &Entry, cutoff: Millis) {
        let Ok(hash) = typed::<Hash>(entry) else { return };
        if hash.next_due() >= cutoff || !self.feeds_want(self.index, key, Event::Hexpired) {
            return;
        }
        let names = hash.iter().filter(|field| !field.is_live(cutoff)).map(|field| field.name).collect();
        let overdue = TouchedFields { names, ..TouchedFields::default() };
        if !overdue.names.is_empty() {
            let (kind, content) = (Some(Kind::Hash), Content::Fields(&overdue, Some(hash)));
            self.offer(key, Happening { event: Event::Hexpired, key: key.bytes, kind, deadline: None, content });
        }
    }

    /// Whether a key must not be evicted: it is a feed's stream, or has a deadline that a rule waits for.
    pub(in crate::keyspace) fn feeds_protect(&self, database: usize, entry: &Entry) -> bool {
        let key = Key::new(entry.key());
        let has_timed_fields = entry.kind() == Kind::Hash && Hash::ref_cast(entry).next_due() != NEVER;
        self.feeds().at(database, key).is_some()
            || entry.deadline().is_some() && self.feeds_want(database, key, Event::Expired)
            || has_timed_fields && self.feeds_want(database, key, Event::Hexpired)
    }

    #[inline]
    fn feeds_want(&self, database: usize, key: Key, event: Event) -> bool {
        let mut is_wanted = false;
        self.feeds().wanting(database, key, event, |_| is_wanted = true);
        is_wanted
    }

    fn offer(&mut self, key: Key, happening: Happening) {
        if self.feeds().records(happening.event) && self.applies_rules() {
            let (globals, local) = self.pass.local();
            local.outbox.offer(&globals.feeds, self.index, key, happening.event, || happening);
        }
    }
}

impl Outbox {
    /// Adds an entry for each feed that wants one. The event is described only if any does.
    #[inline]
    fn offer<'a>(
        &mut self,
        feeds: &Feeds,
        database: usize,
        key: Key,
        event: Event,
        what: impl FnOnce() -> Happening<'a>,
    ) {
        let happening = std::cell::LazyCell::new(what);
        feeds.wanting(database, key, event, |feed| self.add(feed, |words| happening.write(feed.rule.max_value, words)));
    }
}
