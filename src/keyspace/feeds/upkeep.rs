//! What keeps a feed's stream bounded and in place, and counts what it loses.
//!
//! A feed holds only entries that are needed. So whoever replays its log can count the drops too: they are the
//! removals of entries that are needed at that point of the log, the additions of entries that are not, and whatever
//! a trim with `ACKED` removes.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use crate::collections::entry::Entry;
use crate::collections::stream::{Id, References, Stream, Threshold, Trim, Trimmed};
use crate::keyspace::read::typed;
use crate::keyspace::{Db, Event, Key, discard};
use crate::protocol::{Error, Result};

const PROTECTED: Error = Error::new(
    "ERR this key is the stream of a feed, so it cannot be renamed, moved, expired or replaced. NOTIFY DROP ends the \
     feed.",
);
const ID_TOO_HIGH: Error = Error::new("ERR a feed's stream cannot take so high an ID: it would soon have none left");

/// How many IDs one XDEL record names.
const IDS_PER_RECORD: usize = 1024;

impl Db<'_> {
    /// For a command that would rename, expire or replace `key`.
    pub fn refuse_feed(&self, key: Key) -> Result<()> {
        if self.guards_feed(key) { Err(PROTECTED) } else { Ok(()) }
    }

    /// For a command that would move all of a database.
    pub fn refuse_feeds_in(&self, database: usize) -> Result<()> {
        if self.applies_rules() && self.feeds().all.iter().any(|feed| feed.rule.database == database) {
            return Err(format!("ERR database {database} has a feed, whose stream must stay where it is").into());
        }
        Ok(())
    }

    /// For a command that would make `ms` the time of the last ID at `key`.
    #[inline]
    pub fn check_feed_id(&self, key: Key, ms: u64) -> Result<()> {
        if leaves_no_ids(ms) && self.guards_feed(key) { Err(ID_TOO_HIGH) } else { Ok(()) }
    }

    /// A group has finished with the entries in `spans`, and the command has logged that. A feed lets go of those
    /// that no other group needs.
    #[inline]
    pub fn release(&mut self, key: Key, spans: impl IntoIterator<Item = RangeInclusive<Id>>) {
        if self.guards_feed(key) {
            self.shed(key, spans);
        }
    }

    /// A group may have given up entries that it has not finished, and the command has logged that. A feed drops those
    /// that no other group needs.
    pub fn abandon(&mut self, key: Key) {
        let Some(feed) = self.feeds().at(self.index, key).filter(|_| self.applies_rules()).cloned() else { return };
        let trim = Trim { references: References::Respect, ..Trim::exact(Threshold::MaxLen(0)) };
        let trimmed = self.change_stream(&feed, key, |stream| (!stream.groups.is_empty()).then(|| stream.trim(trim)));
        let trimmed = trimmed.flatten().unwrap_or_default();
        feed.dropped.fetch_add(trimmed.count as u64, Relaxed);
        self.record_trim(key, trimmed, &[b"ACKED"]);
    }

    /// Entries have been added and logged. A feed drops those that every group was told to start after.
    #[inline]
    pub fn drop_skipped(&mut self, key: Key, added: &[Id]) {
        let Some(stream) = self.is_feed(key).then(|| self.view::<Stream>(key)).flatten() else { return };
        let count = added.iter().filter(|&&id| !stream.needs(id) && stream.entries.get(id).is_some()).count();
        if count > 0 {
            self.release(key, [added[0]..=Id::MAX]);
            self.count_dropped(key, count);
        }
    }

    /// A command has changed the entries at `key`, and removed `count` that were still needed.
    #[inline]
    pub fn count_dropped(&mut self, key: Key, count: usize) {
        if let Some(feed) = self.feeds().at(self.index, key) {
            feed.dropped.fetch_add(count as u64, Relaxed);
            feed.size.store(self.view::<Stream>(key).map_or(0, |stream| stream.entries.size()), Relaxed);
        }
    }

    pub(super) fn shed(&mut self, key: Key, spans: impl IntoIterator<Item = RangeInclusive<Id>>) {
        let Some(feed) = self.feeds().at(self.index, key).cloned() else { return };
        let (trimmed, scattered) = self.change_stream(&feed, key, |stream| stream.shed(spans)).unwrap_or_default();
        self.record_trim(key, trimmed, &[]);
        for ids in scattered.chunks(IDS_PER_RECORD) {
            let ids: Vec<_> = ids.iter().map(|id| id.text()).collect();
            self.log_aside(&[b"XDEL", key.bytes].into_iter().chain(ids.iter().map(|id| &**id)).collect::<Vec<_>>());
            self.record(key, Event::Xdel);
        }
    }

    pub(super) fn record_trim(&mut self, key: Key, trimmed: Trimmed, options: &[&[u8]]) {
        trimmed.bulk.into_iter().for_each(|bulk| discard(bulk.size(), bulk));
        if trimmed.count > 0 {
            let least = trimmed.last.next().unwrap_or(Id::MAX).text();
            let head = [b"XTRIM", key.bytes, b"MINID", &least];
            self.log_aside(&head.iter().chain(options).copied().collect::<SmallVec<[_; 5]>>());
            self.record(key, Event::Xtrim);
        }
    }

    /// A feed's stream is being removed. It comes back, with its groups and no entries, as soon as the command has
    /// been logged: that way the log means the same to a reader who knows nothing of feeds.
    pub(super) fn note_removal(&mut self, key: Key, entry: &Entry) {
        let (Some(feed), Ok(stream)) = (self.feeds().at(self.index, key).cloned(), typed::<Stream>(entry)) else {
            return;
        };
        feed.dropped.fetch_add(stream.entries.len() as u64, Relaxed);
        feed.size.store(0, Relaxed);
        if self.applies_rules() {
            let emptied = stream.emptied();
            self.pass.local().1.outbox.emptied.push((feed, emptied));
        }
    }

    /// For exclusive work that is about to empty `databases`.
    pub(in crate::keyspace) fn note_flush(&mut self, databases: &Range<usize>) {
        let flushed = self.feeds().all.iter().filter(|feed| databases.contains(&feed.rule.database));
        for feed in flushed.map(Arc::clone).collect::<Vec<_>>() {
            self.within(feed.rule.database, |db| {
                if let Some(entry) = db.view_entry(feed.key()).cloned() {
                    db.note_removal(feed.key(), &entry);
                }
            });
        }
    }
}

pub(super) fn check_id(last: Id) -> Result<()> {
    if leaves_no_ids(last.ms) { Err(ID_TOO_HIGH) } else { Ok(()) }
}

fn leaves_no_ids(ms: u64) -> bool {
    ms == u64::MAX
}
