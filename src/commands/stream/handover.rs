//! What a reading or claiming command does to a group, and the records that repeat it with no clock.

use smallvec::SmallVec;

use super::ids::Ids;
use super::no_key_or_group;
use crate::clock::Millis;
use crate::collections::stream::{ConsumerId, Contents, Entries, Group, Id, IdText, Stream};
use crate::commands::prelude::*;

/// Redis gives delivery counts as signed numbers.
pub const MAX_DELIVERIES: u64 = i64::MAX as u64;

/// A consumer of a stream's group, by name.
#[derive(Clone, Copy)]
pub struct Recipient<'a> {
    pub key: Key<'a>,
    pub group: &'a [u8],
    pub consumer: &'a [u8],
}

pub struct Handover<'a> {
    pub entries: &'a Entries,
    pub group: &'a mut Group,
    pub consumer: ConsumerId,
    pub now: Millis,
    outcome: &'a mut Outcome,
}

#[derive(Default)]
struct Outcome {
    delivered_at: Millis,
    /// With their delivery counts.
    delivered: SmallVec<[(Id, u64); 16]>,
    dropped: Ids,
    /// The group's last ID and entries read, if they changed.
    position: Option<(Id, Option<u64>)>,
    /// The group has moved past entries without reading them.
    has_skipped: bool,
    is_new_consumer: bool,
}

impl Recipient<'_> {
    /// Creates the consumer if it is new, lets `work` hand it entries as of `delivered_at`, and logs the outcome.
    #[inline]
    pub fn serve<R>(self, db: &mut Db, delivered_at: Millis, work: impl FnOnce(&mut Handover) -> R) -> Result<R> {
        let (now, mut outcome) = (db.now(), Outcome { delivered_at, ..Outcome::default() });
        let missing = || no_key_or_group(self.key, self.group, "");
        let result = db.change_existing::<Stream, _>(self.key, |stream, change| {
            let Contents { entries, groups, .. } = &mut **stream;
            let group = groups.get_mut(self.group).ok_or_else(missing)?;
            let consumer = group.find_consumer(self.consumer).unwrap_or_else(|| {
                outcome.is_new_consumer = true;
                change.report(Event::XgroupCreateconsumer);
                group.add_consumer(self.consumer, now)
            });
            group.consumer_mut(consumer).seen_at = now;
            let last_delivered = group.last_delivered;
            let result = work(&mut Handover { entries, group, consumer, now, outcome: &mut outcome });
            if group.last_delivered != last_delivered {
                outcome.position = Some((group.last_delivered, group.entries_read));
            }
            if outcome.position.is_some() || !outcome.delivered.is_empty() || !outcome.dropped.is_empty() {
                change.report_silently();
            }
            Ok(result)
        })?;
        if db.is_logging() {
            self.log(db, &outcome);
        }
        if outcome.has_skipped {
            db.abandon(self.key);
        }
        result.ok_or_else(missing)
    }

    fn log(self, db: &mut Db, outcome: &Outcome) {
        let Recipient { key: Key { bytes: key, .. }, group, consumer } = self;
        let (mut time, mut number) = (itoa::Buffer::new(), itoa::Buffer::new());
        if outcome.is_new_consumer && outcome.delivered.is_empty() {
            db.log(&[b"XGROUP", b"CREATECONSUMER", key, group, consumer]);
        }
        for run in outcome.delivered.chunk_by(|a, b| a.1 == b.1) {
            let (time, count) = (time.format(outcome.delivered_at).as_bytes(), number.format(run[0].1).as_bytes());
            let options = [b"TIME", time, b"RETRYCOUNT", count, b"FORCE", b"JUSTID"];
            log_with_ids(db, &[b"XCLAIM", key, group, consumer, b"0"], run.iter().map(|(id, _)| *id), &options);
        }
        if !outcome.dropped.is_empty() {
            log_with_ids(db, &[b"XACK", key, group], outcome.dropped.iter().copied(), &[]);
        }
        if let Some((id, read)) = outcome.position {
            let read = number.format(read.map_or(-1, |read| read.min(i64::MAX as u64) as i64)).as_bytes();
            db.log(&[b"XGROUP", b"SETID", key, group, &id.text(), b"ENTRIESREAD", read]);
        }
    }
}

impl Handover<'_> {
    /// Makes an entry of the stream pending with the consumer.
    #[inline]
    pub fn deliver(&mut self, id: Id, delivery_count: u64) {
        self.group.consumer_mut(self.consumer).active_at = Some(self.now);
        self.redeliver(id, delivery_count);
    }

    /// As `deliver`, but it does not count as the consumer's activity.
    #[inline]
    pub fn redeliver(&mut self, id: Id, delivery_count: u64) {
        let delivery_count = delivery_count.min(MAX_DELIVERIES);
        self.group.assign(id, self.consumer, self.outcome.delivered_at, delivery_count);
        self.outcome.delivered.push((id, delivery_count));
    }

    /// Moves the group forward to `id`, if it is not there yet.
    pub fn skip_to(&mut self, id: Id) {
        if id > self.group.last_delivered {
            (self.group.last_delivered, self.outcome.has_skipped) = (id, true);
        }
    }

    /// Takes an entry that the stream no longer has off the pending list.
    pub fn drop_pending(&mut self, id: Id) {
        if self.group.acknowledge(id) {
            self.outcome.dropped.push(id);
        }
    }
}

fn log_with_ids(db: &mut Db, before: &[&[u8]], ids: impl Iterator<Item = Id>, after: &[&[u8]]) {
    let ids: SmallVec<[IdText; 4]> = ids.map(Id::text).collect();
    let mut record = SmallVec::<[&[u8]; 16]>::from_slice(before);
    record.extend(ids.iter().map(|id| &**id));
    record.extend_from_slice(after);
    db.log(&record);
}
