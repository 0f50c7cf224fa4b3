//! From the outbox to the streams.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ref_cast::RefCast;
use smallvec::SmallVec;

use super::Feed;
use crate::collections::stream::{BlockLimits, Contents, Id, Stream, Threshold, Trim};
use crate::keyspace::{Db, Event, Key};
use crate::memory;
use crate::protocol::Words;

/// What the unit under way owes to feeds.
#[derive(Default)]
pub(in crate::keyspace) struct Outbox {
    /// Each with its number of words.
    entries: Vec<(Arc<Feed>, usize)>,
    words: Words,
    /// Streams that a command has removed, as they are to come back.
    pub(super) emptied: Vec<(Arc<Feed>, Contents)>,
}

impl Outbox {
    #[inline]
    pub(in crate::keyspace) fn size(&self) -> usize {
        self.words.size() + size_of_val(&*self.entries)
    }

    pub(super) fn add(&mut self, feed: &Arc<Feed>, write: impl FnOnce(&mut Words)) {
        let before = self.words.len();
        write(&mut self.words);
        self.entries.push((Arc::clone(feed), self.words.len() - before));
    }
}

impl Db<'_> {
    #[inline(always)]
    pub fn owes_feeds(&mut self) -> bool {
        let outbox = &self.pass.local().1.outbox;
        !outbox.entries.is_empty() || !outbox.emptied.is_empty()
    }

    /// Empties the outbox, after the records of the commands that filled it. This may take more shards, so unless
    /// [`Db::may_touch_feeds`], it must be the last change that the unit makes to anything but feeds.
    #[inline(never)]
    pub fn deliver_to_feeds(&mut self) {
        let mut outbox = std::mem::take(&mut self.pass.local().1.outbox);
        self.pass.lock_also(outbox.entries.iter().map(|(feed, _)| feed.shard));
        for (feed, contents) in outbox.emptied.drain(..) {
            self.within(feed.rule.database, |db| db.found_stream(feed.key(), contents));
        }
        let words = outbox.words.slices();
        let mut rest = &words[..];
        for run in outbox.entries.chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0)) {
            let fields = |(_, length): &(_, usize)| rest.split_off(..*length).expect("an entry has its words");
            let (feed, entries): (_, SmallVec<[_; 4]>) = (&run[0].0, run.iter().map(fields).collect());
            self.within(feed.rule.database, |db| db.append(feed, &entries));
        }
        drop(words);
        memory::recycle(&mut outbox.entries);
        outbox.words.clear();
        self.pass.local().1.outbox = outbox;
    }

    /// Each of `entries` is its names and values in turn.
    fn append(&mut self, feed: &Feed, entries: &[&[&[u8]]]) {
        let (key, now, config) = (feed.key(), self.now().max(0) as u64, self.config());
        let limits = BlockLimits { entries: config.stream_node_max_entries, bytes: config.stream_node_max_bytes };
        // Only a primary that knew nothing of the rule can have left the key without a stream that has IDs to spare.
        if self.view_entry(key).is_none() {
            self.found_stream(key, Contents::default());
        }
        let mut ids = SmallVec::<[Id; 4]>::with_capacity(entries.len());
        let is_skipped = self.change_stream(feed, key, |stream| {
            for words in entries {
                let Some(id) = stream.entries.next_id(now) else { break };
                stream.entries.append(id, words.as_chunks().0, limits);
                ids.push(id);
            }
            ids.first().is_some_and(|&first| !stream.needs(first))
        });
        if ids.len() < entries.len() {
            feed.dropped.fetch_add((entries.len() - ids.len()) as u64, Relaxed);
        }
        for (id, words) in ids.iter().map(|id| id.text()).zip(entries) {
            let mut record = SmallVec::<[&[u8]; 16]>::from_slice(&[b"XADD", key.bytes, &id]);
            record.extend_from_slice(words);
            self.log_aside(&record);
            self.publish_event(key, Event::Xadd);
        }
        self.disturb(key);
        if is_skipped == Some(true) {
            self.drop_skipped(key, &ids);
        }
        self.pass.local().1.changes += 1;
        self.keep_to_max_len(feed, key);
        // Serving a reader of several streams takes locks that it is too late to get, so the expiry thread does it.
        if !self.is_exclusive() && self.waiters_reach_other_keys(key) {
            self.forget_ready(key);
            self.change_stream(feed, key, Contents::ring_alarm);
        }
    }

    pub(super) fn keep_to_max_len(&mut self, feed: &Feed, key: Key) {
        let Some(trim) = feed.rule.max_len.map(|most| Trim::exact(Threshold::MaxLen(most))) else { return };
        let trimmed = self.change_stream(feed, key, |stream| stream.trim(trim)).unwrap_or_default();
        feed.dropped.fetch_add(trimmed.count as u64, Relaxed);
        self.record_trim(key, trimmed, &[]);
    }

    /// Edits a feed's stream, with no effects.
    pub(super) fn change_stream<R>(
        &mut self,
        feed: &Feed,
        key: Key,
        edit: impl FnOnce(&mut Contents) -> R,
    ) -> Option<R> {
        let (slot, entry) = self.pass.shard(feed.shard).find(self.index, key)?;
        crate::keyspace::read::typed::<Stream>(entry).ok()?;
        Some(self.update_at(key, slot, |entry| {
            let stream = &mut **Stream::ref_cast_mut(entry);
            let result = edit(stream);
            feed.size.store(stream.entries.size(), Relaxed);
            result
        }))
    }

    /// Adds a stream that has no entries at a key that is missing.
    pub(super) fn found_stream(&mut self, key: Key, contents: Contents) {
        // No single command makes an empty stream.
        self.log_aside(&[b"XGROUP", b"CREATE", key.bytes, b"keybell", b"0", b"MKSTREAM"]);
        self.log_aside(&[b"XGROUP", b"DESTROY", key.bytes, b"keybell"]);
        let entries = &contents.entries;
        if entries.last_id != Id::MIN {
            let (last, added, deleted) =
                (entries.last_id.text(), entries.added.to_string(), entries.max_deleted_id.text());
            self.log_aside(&[
                b"XSETID",
                key.bytes,
                &last,
                b"ENTRIESADDED",
                added.as_bytes(),
                b"MAXDELETEDID",
                &deleted,
            ]);
        }
        for (name, group) in &contents.groups {
            self.log_aside(&[b"XGROUP", b"CREATE", key.bytes, name, &group.last_delivered.text()]);
            for consumer in group.consumers() {
                self.log_aside(&[b"XGROUP", b"CREATECONSUMER", key.bytes, name, &consumer.name]);
            }
        }
        self.place(key, Stream::entry(key.bytes, contents));
        self.disturb(key);
    }
}
