//! Active expiry: one millisecond's deadlines at a time across all shards, in short slices.

use arrayvec::ArrayVec;

use super::Engine;
use crate::clock::Millis;
use crate::config::NotifyFlags;
use crate::keyspace::{Db, Key, SHARDS};
use crate::protocol::{Error, Result, Words};

/// A slice ends once it has expired this many keys and fields or made this many visits to shards.
const SLICE: usize = 1024;
/// What a writer owes while expiry lags: for each change, for each so many bytes of its requests, and at most.
const WORK_PER_CHANGE: usize = 4;
const BYTES_PER_WORK: usize = 16;
const MOST_HELP: usize = 4 * SLICE;
/// One unit takes the keys of this many shards, and visits no more of them once it has this many keys.
const BATCH_SHARDS: usize = 16;
const BATCH_KEYS: usize = 64;

impl Engine {
    /// Expires a slice of what is overdue, in deadline order, and says whether more is.
    /// It may wait for the gate, so it is for a thread of its own.
    pub fn expire_slice(&self) -> bool {
        self.in_background("expire-cycle", |engine, db| engine.try_expire(db, 0, SLICE))
    }

    /// Expires more keys than a turn can have given time-outs, so that no number of writers can outrun expiry.
    #[cold]
    pub(super) fn help_expiry(&self, changes: usize, request_bytes: usize) {
        let work = MOST_HELP.min(WORK_PER_CHANGE * changes + request_bytes / BYTES_PER_WORK);
        if let Some(mut db) = self.enter(None).filter(|_| !self.log.is_stalled()) {
            // Helpers start apart. What needs the gate is left to the expiry thread.
            let first_shard = db.rng().usize(..SHARDS);
            let _ = self.try_expire(&mut db, first_shard, work);
        }
    }

    /// As `expire_slice`, for the deadlines that clients have set on a writable replica.
    pub fn expire_own_slice(&self) -> bool {
        let mut db = self.enter_alone();
        let has_more = self.is_replica() && !self.is_paused() && !self.log.is_stalled() && db.expire_own_slice();
        self.finish_unit(&mut db);
        has_more
    }

    /// Whether there are deadlines whose expiry would be announced, but to nobody. For a thread of its own.
    pub fn expiry_would_go_unheard(&self) -> bool {
        let mut db = self.enter_alone();
        let flags = db.config().notify_keyspace_events;
        let is_announced =
            flags.contains(NotifyFlags::EXPIRED) && flags.intersects(NotifyFlags::KEYSPACE | NotifyFlags::KEYEVENT);
        let timed: Vec<_> = db.databases_in_use().filter(|&index| db.within(index, |db| db.has_deadlines())).collect();
        is_announced && !timed.is_empty() && !timed.iter().any(|&index| db.hub().hears_expiry(flags, index))
    }

    /// Gives a slice of background work a turn, and a second one with a ticket if it needs the gate.
    /// `event` names it to LATENCY.
    pub(super) fn in_background(&self, event: &'static str, slice: fn(&Engine, &mut Db) -> Result<bool>) -> bool {
        let attempt = |ticket| {
            let mut db = self.enter(ticket).ok_or(Error::NeedsGate)?;
            let outcome = slice(self, &mut db);
            self.observers.delays.note(db.config(), event, db.time(), db.time().until(self.now()));
            outcome
        };
        attempt(None).or_else(|_| attempt(Some(self.keyspace.blocking_ticket()))).unwrap_or(true)
    }

    fn try_expire(&self, db: &mut Db, mut from: usize, most_work: usize) -> Result<bool> {
        let alarm = &self.keyspace.alarm;
        let (mut names, mut work) = (Words::default(), 0);
        loop {
            let time = alarm.earliest();
            if !db.is_past(time) || db.hides_overdue() {
                return Ok(false);
            }
            loop {
                let mut shards: ArrayVec<usize, BATCH_SHARDS> =
                    alarm.shards_due(from, time).take(BATCH_SHARDS).collect();
                let Some(last) = shards.last() else { break };
                from = last + 1;
                db.prefetch_due(&shards, time);
                while !shards.is_empty() {
                    names.clear();
                    work += shards.len();
                    shards.retain(|shard| names.len() >= BATCH_KEYS || db.find_due(*shard, time, &mut names));
                    work += names.len() + self.expire_keys(db, &names, time)?;
                    if work >= most_work {
                        return Ok(true);
                    }
                }
            }
            from = 0;
        }
    }

    /// Returns the work spent on hash fields. If that fills a slice, the other keys stay due for the next.
    fn expire_keys(&self, db: &mut Db, names: &Words, time: Millis) -> Result<usize> {
        let mut work = 0;
        if !names.is_empty() {
            let keys: Vec<Key> = names.iter().map(Key::new).collect();
            db.prefetch(&keys, &[]);
            db.lock(&keys)?;
            for &key in &keys {
                work += db.expire_due(key, time);
                if work >= SLICE {
                    break;
                }
            }
            self.finish_unit(db);
        }
        Ok(work)
    }
}
