//! The change record, and what follows from it: WATCH, blocked clients, notifications, feeds and the log.

use smallvec::SmallVec;

use super::shard::shard_of;
use super::write::TouchedFields;
use super::{Conditions, Db, Event, Key};
use crate::collections::value::Kind;
use crate::config::NotifyFlags;
use crate::pubsub::Notification;

const SUBKEY_CHANNELS: NotifyFlags = NotifyFlags::SUBKEYSPACE
    .union(NotifyFlags::SUBKEYEVENT)
    .union(NotifyFlags::SUBKEYSPACE_ITEM)
    .union(NotifyFlags::SUBKEYSPACE_EVENT);

impl Db<'_> {
    /// Reports an event of the command under way, for a change that it has already made.
    #[inline]
    pub fn report(&mut self, key: Key, event: Event) {
        self.changed = true;
        if event == Event::Expire && self.writes_on_replica() {
            self.note_own_deadline(key);
        }
        self.record(key, event);
    }

    /// As [`Db::report`], for a key whose value, of type `kind`, has gone to another key or database.
    pub fn report_departure(&mut self, key: Key, event: Event, kind: Kind) {
        self.changed = true;
        self.record_removal(key, event);
        self.feed_departure(key, event, kind);
    }

    /// Logs a command in place of the one that was sent, because that one involves chance, time or rounding.
    /// Each call adds one.
    #[inline]
    pub fn log(&mut self, command: &[&[u8]]) {
        self.logged = true;
        self.log_aside(command);
    }

    /// As [`Db::log`], for a command that ends with a list.
    pub fn log_with<'a>(&mut self, head: &[&'a [u8]], tail: impl IntoIterator<Item = &'a [u8]>) {
        if self.is_logging() {
            self.log(&head.iter().copied().chain(tail).collect::<SmallVec<[_; 16]>>());
        }
    }

    /// Whether `log` does anything, for a handler that has work to do to prepare its record.
    #[inline]
    pub fn is_logging(&self) -> bool {
        self.conditions.contains(Conditions::RECORDING)
    }

    /// Logs a change that the command under way did not ask for, such as an expiry.
    #[inline]
    pub(super) fn log_aside(&mut self, command: &[&[u8]]) {
        if self.is_logging() {
            self.pass.local().1.unit.push(self.index, command);
        }
    }

    #[inline(always)]
    pub(super) fn record(&mut self, key: Key, event: Event) {
        if self.has_audience(key) {
            self.spread(key, event);
        }
        if self.feeds().records(event) {
            self.feed_change(key, event);
        }
    }

    /// False if no client can care what happens to `key`.
    #[inline(always)]
    fn has_audience(&self, key: Key) -> bool {
        let (shard, globals) = (self.pass.shard(shard_of(key)), self.pass.globals());
        let is_awaited = shard.watches.is_some() | shard.waiters.is_some();
        is_awaited | globals.hub.may_hear_notifications() | !globals.trackers.is_empty()
    }

    #[inline(never)]
    fn spread(&mut self, key: Key, event: Event) {
        if event.trips_watches() {
            self.disturb(key);
        } else {
            self.wake(key);
        }
        self.publish_event(key, event);
    }

    /// As [`Db::record`], but feeds are left to the caller, who has the value.
    #[inline]
    pub(super) fn record_removal(&mut self, key: Key, event: Event) {
        self.disturb(key);
        self.publish_event(key, event);
    }

    /// Records events that concern `fields` of a hash, if anybody wants to know those.
    #[inline]
    pub(super) fn record_with_fields(&mut self, key: Key, events: &[Event], fields: Option<TouchedFields>) {
        let has_fields = fields.map(|fields| self.pass.local().1.fields = fields).is_some();
        if self.writes_on_replica() && events.contains(&Event::Hexpire) {
            self.note_own_fields(key);
        }
        events.iter().for_each(|&event| self.record(key, event));
        if has_fields {
            self.pass.local().1.fields.clear();
        }
    }

    /// Tells those who watch the key, cache it or wait for it.
    #[inline]
    pub fn disturb(&mut self, key: Key) {
        self.invalidate(key, Some(self.client));
        if let Some(watches) = &self.pass.shard(shard_of(key)).watches {
            watches.trip(self.index, key.bytes);
        }
        self.wake(key);
    }

    /// Has the commands that wait for the key tried again before the unit ends.
    #[inline]
    pub(super) fn wake(&mut self, key: Key) {
        let (shard, _, local) = self.pass.open(shard_of(key));
        if let Some(waiters) = &mut shard.waiters
            && waiters.mark_ready(self.index, key.bytes)
        {
            local.ready.push_back((self.index, key.bytes.into()));
        }
    }

    /// Tells subscribers and feeds, with the fields that the change has named.
    #[inline]
    pub(super) fn announce(&mut self, key: Key, event: Event) {
        self.publish_event(key, event);
        if self.feeds().records(event) {
            self.feed_change(key, event);
        }
    }

    #[inline]
    pub(super) fn publish_event(&mut self, key: Key, event: Event) {
        let globals = self.pass.globals();
        if globals.hub.may_hear_notifications() && globals.config.notify_keyspace_events.intersects(event.class()) {
            self.notify(key, event);
        }
    }

    #[inline]
    pub(super) fn wants_fields(&self, kind: Kind) -> bool {
        let flags = self.config().notify_keyspace_events;
        let is_published = || flags.contains(NotifyFlags::HASH) && flags.intersects(SUBKEY_CHANNELS);
        let is_heard = || self.feeds().records_fields() || self.hub().may_hear_notifications() && is_published();
        kind == Kind::Hash && (is_heard() || self.writes_on_replica())
    }

    #[inline(never)]
    fn notify(&mut self, key: Key, event: Event) {
        let (globals, local) = self.pass.local();
        if self.conditions.contains(Conditions::REPLAYING) && !self.conditions.contains(Conditions::FOLLOWING) {
            return local.fields.clear();
        }
        let is_expiry = matches!(event, Event::Expired | Event::Hexpired);
        let notification = Notification {
            database: self.index,
            event: event.name(),
            key: key.bytes,
            fields: &local.fields.names,
            is_expiry,
        };
        local.courier.notify(&globals.hub, globals.config.notify_keyspace_events, &notification);
    }
}
