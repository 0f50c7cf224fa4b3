//! A thread's view of the keyspace for one turn. Its other methods are in this folder, by topic.

use std::sync::Arc;

use arrayvec::ArrayVec;

use super::gate::Pass;
use super::shard::{Shard, shard_of};
use super::{Conditions, Globals, Key, Keyspace, Local, Ticket, Wait};
use crate::clock::{Millis, Time};
use crate::collections::entry::Entry;
use crate::collections::table::{Probe, Stage, Table};
use crate::config::Config;
use crate::protocol::{Error, Reply, Result};
use crate::pubsub::{Hub, Mailbox, TopicKind};
use crate::stats::Stats;

/// How many shards a prefetch holds at a time.
const PREFETCH_AT_ONCE: usize = 32;

pub struct Db<'a> {
    pub(super) keyspace: &'a Keyspace,
    pub(super) pass: Pass<'a, Globals, Local, Shard>,
    pub(super) index: usize,
    /// The id of the client whose command is under way, or 0.
    pub client: u64,
    time: Time,
    now: Millis,
    /// Deadlines before this have passed. It is `now`, except in a replay.
    pub(super) horizon: Millis,
    pub(super) conditions: Conditions,
    /// The offset in the log after the turn's last record, or 0.
    pub(super) logged_to: u64,
    /// The command under way has changed data, and has not said how to log that.
    pub(super) changed: bool,
    pub(super) logged: bool,
    /// The unit's commands can reach a feed's stream. It then holds every feed that its keys match.
    pub(super) may_touch_feeds: bool,
    /// False inside a transaction or script, where a blocking command answers at once.
    pub may_wait: bool,
    pub(super) wait: Option<Box<Wait>>,
    /// The turn has added to a snapshot's full backlog. Its client should wait for [`Keyspace::snapshot_room`].
    pub outran_snapshot: bool,
}

impl Keyspace {
    /// Starts a turn. Without a ticket, this fails while exclusive work is under way.
    #[inline]
    pub fn enter<'a>(&'a self, ticket: Option<Ticket<'a>>, time: Time) -> Option<Db<'a>> {
        let (pass, now) = (self.gate.enter(ticket)?, time.millis());
        self.present.reach(now);
        Some(Db {
            keyspace: self,
            pass,
            index: 0,
            client: 0,
            time,
            now,
            horizon: now,
            conditions: self.journal.conditions(),
            logged_to: 0,
            changed: false,
            logged: false,
            may_touch_feeds: false,
            may_wait: true,
            wait: None,
            outran_snapshot: false,
        })
    }
}

/// What handlers use.
impl Db<'_> {
    /// The time, which stands still for a whole command, transaction or script.
    #[inline]
    pub fn now(&self) -> Millis {
        self.now
    }

    pub fn time(&self) -> Time {
        self.time
    }

    #[inline]
    pub fn config(&self) -> &Config {
        &self.pass.globals().config
    }

    /// How long a command may make a string. What a log holds was allowed when it was written.
    #[inline]
    pub fn longest_string(&self) -> usize {
        if self.is_replaying() { crate::protocol::request::MAX_BULK } else { self.config().proto_max_bulk_len }
    }

    /// A generator of its own, so that it can be used while a value is borrowed.
    #[inline]
    pub fn rng(&mut self) -> fastrand::Rng {
        self.pass.local().1.rng.fork()
    }

    #[inline]
    pub fn stats(&mut self) -> &mut Stats {
        &mut self.pass.local().1.stats
    }

    /// The selected database.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Checks a client's number for a database.
    pub fn database(&self, number: i64) -> Result<usize> {
        i32::try_from(number).map_err(|_| Error::NOT_32_BITS)?;
        usize::try_from(number).ok().filter(|&index| index < self.config().databases).ok_or(Error::NO_SUCH_DATABASE)
    }

    #[inline]
    pub fn select(&mut self, index: usize) {
        self.index = index;
    }

    /// Works in another database, where the command's keys are locked too.
    pub fn within<R>(&mut self, index: usize, work: impl FnOnce(&mut Self) -> R) -> R {
        let selected = std::mem::replace(&mut self.index, index);
        let result = work(self);
        self.index = selected;
        result
    }

    pub fn hub(&self) -> &Hub {
        &self.pass.globals().hub
    }

    /// For exclusive work.
    pub fn hub_mut(&mut self) -> &mut Hub {
        self.post();
        &mut self.pass.globals_mut().hub
    }

    /// Writes to another client at once.
    pub fn push_to(&mut self, mailbox: &Arc<Mailbox>, write: impl FnOnce(&mut Reply)) {
        self.pass.local().1.courier.push(mailbox, self.logged_to, write);
    }

    /// Sends a message, and returns how many subscriptions it reaches.
    pub fn publish(&mut self, kind: TopicKind, channel: &[u8], payload: &[u8]) -> usize {
        let (globals, local) = self.pass.local();
        local.courier.publish(&globals.hub, kind, channel, payload)
    }
}

/// What the engine uses to run a unit of work: `lock`, its commands each with `end_command`, then `commit`.
impl Db<'_> {
    #[inline]
    pub fn set_time(&mut self, time: Time) {
        if !self.conditions.contains(Conditions::BUSY) {
            (self.time, self.now, self.horizon) = (time, time.millis(), time.millis());
            self.keyspace.present.reach(self.now);
        }
    }

    /// For the rest of the turn, commands only repeat what was logged: no deadline passes, and nothing is announced
    /// or logged. The time must not be set again.
    pub fn start_replay(&mut self) {
        self.conditions = self.conditions.difference(Conditions::RECORDING) | Conditions::REPLAYING;
        (self.horizon, self.may_wait) = (Millis::MIN, false);
    }

    #[inline]
    pub fn is_replaying(&self) -> bool {
        self.conditions.contains(Conditions::REPLAYING)
    }

    /// As [`Db::start_replay`], for records from the primary. Their events are announced.
    pub fn start_following(&mut self) {
        self.start_replay();
        self.conditions |= Conditions::FOLLOWING;
    }

    /// Makes the rest of the turn an ordinary one.
    pub fn end_replay(&mut self) {
        (self.conditions, self.horizon, self.may_wait) = (self.keyspace.journal.conditions(), self.now, true);
    }

    /// For a turn that has itself changed the conditions.
    pub fn refresh_conditions(&mut self) {
        if !self.conditions.contains(Conditions::REPLAYING) {
            self.conditions = self.keyspace.journal.conditions();
        }
    }

    #[inline]
    pub fn conditions(&self) -> Conditions {
        self.conditions
    }

    /// For the rest of this turn only.
    #[inline]
    pub fn set_condition(&mut self, condition: Conditions, holds: bool) {
        self.conditions.set(condition, holds);
    }

    /// The offset in the log after the turn's last record, or 0 if it has made none.
    pub fn logged_to(&self) -> u64 {
        self.logged_to
    }

    /// Whether the unit under way has made records.
    pub fn has_records(&mut self) -> bool {
        !self.pass.local().1.unit.is_empty()
    }

    /// How many commands and expiries have changed data. For exclusive work.
    pub fn changes(&mut self) -> u64 {
        self.pass.all_locals().map(|local| local.changes).sum()
    }

    /// The part of [`Db::changes`] that was made in this turn's slot.
    #[inline]
    pub fn own_changes(&mut self) -> u64 {
        self.pass.local().1.changes
    }

    /// Counts changes that no command made.
    pub fn count_changes(&mut self, changes: usize) {
        self.pass.local().1.changes += changes as u64;
    }

    /// Locks all that changing `keys` can touch, in place of what is held.
    #[inline(always)]
    pub fn lock(&mut self, keys: &[Key]) -> Result<()> {
        // The same either way, but for one key it compiles to no loops.
        if let [key] = keys { self.lock_keys(std::slice::from_ref(key)) } else { self.lock_several(keys) }
    }

    #[inline(never)]
    fn lock_several(&mut self, keys: &[Key]) -> Result<()> {
        self.lock_keys(keys)
    }

    #[inline(always)]
    fn lock_keys(&mut self, keys: &[Key]) -> Result<()> {
        if keys.iter().any(|&key| self.feeds().hosts(shard_of(key))) {
            return self.lock_with_feeds(keys);
        }
        self.pass.lock(keys.iter().map(|&key| shard_of(key)));
        self.may_touch_feeds = self.is_exclusive();
        self.lock_for_waiters(keys)
    }

    #[inline(always)]
    pub(super) fn lock_for_waiters(&mut self, keys: &[Key]) -> Result<()> {
        self.catch_up();
        if keys.iter().any(|&key| self.waiters_reach_other_keys(key)) { self.exclusive() } else { Ok(()) }
    }

    /// Takes the whole keyspace for the rest of the turn.
    pub fn exclusive(&mut self) -> Result<()> {
        self.may_touch_feeds = self.pass.try_collect();
        self.catch_up();
        if self.may_touch_feeds { Ok(()) } else { Err(Error::NeedsGate) }
    }

    #[inline]
    pub fn is_exclusive(&self) -> bool {
        self.pass.is_exclusive()
    }

    /// Whether the turn has queued for the gate, and has not yet used its place.
    pub fn has_ticket(&self) -> bool {
        self.pass.has_ticket()
    }

    /// Logs the command as it was sent, if it changed data and did not log itself.
    #[inline]
    pub fn end_command(&mut self, request: &[&[u8]]) {
        if self.changed || self.logged {
            self.pass.local().1.changes += 1;
            if !self.logged {
                self.log(request);
            }
        }
        (self.changed, self.logged) = (false, false);
        if self.may_touch_feeds && self.owes_feeds() {
            self.deliver_to_feeds();
        }
    }

    /// Ends a unit: its records enter the log, then its messages are posted, and only then are its shards released.
    #[inline(always)]
    pub fn commit(&mut self) {
        if let Some(end) = self.keyspace.journal.commit(&mut self.pass.local().1.unit) {
            self.logged_to = end;
        }
        // With no shard to release, no later change can overtake the messages, so they may gather until the turn ends.
        if self.pass.has_locks() || self.pass.local().1.courier.is_urgent() {
            self.post();
        }
        // After the answers, so that none brings what an invalidation has already dropped.
        self.post_invalidations();
        self.pass.unlock();
        self.pass.return_ticket();
    }

    /// The bytes of the records, messages, invalidations and feed entries that wait for the unit to end.
    #[inline]
    pub fn uncommitted_size(&mut self) -> usize {
        let local = self.pass.local().1;
        local.unit.size() + local.courier.size() + local.invalidations.size() + local.outbox.size()
    }

    /// For exclusive work.
    pub fn set_config(&mut self, config: Arc<Config>) {
        self.pass.globals_mut().config = config;
    }

    /// Every thread's counters. For exclusive work.
    pub fn all_stats(&mut self) -> impl Iterator<Item = &mut Stats> {
        self.pass.all_locals().map(|local| &mut local.stats)
    }

    /// For exclusive work.
    pub fn total_stats(&mut self) -> Stats {
        let mut total = Stats::default();
        self.all_stats().for_each(|stats| total.add(stats));
        total
    }

    /// Starts to load what looking up `keys` will read, and `members` of the large collections at their keys, so
    /// that the cache misses overlap. It skips shards that others hold.
    pub fn prefetch(&mut self, keys: &[Key], members: &[(Key, &[u8])]) {
        for keys in keys.chunks(PREFETCH_AT_ONCE) {
            keys.iter().for_each(|&key| self.pass.prefetch_shard(shard_of(key)));
            keys.iter().for_each(|&key| self.pass.try_lock(shard_of(key)));
            // Each step has a loop of its own, short enough for the processor to overlap all its loads.
            let (mut segments, mut probes) = ([None; PREFETCH_AT_ONCE], [const { None }; PREFETCH_AT_ONCE]);
            for (segment, &key) in segments.iter_mut().zip(keys) {
                *segment = self.table_if_held(key).and_then(|table| table.approach(key));
            }
            for ((probe, segment), &key) in probes.iter_mut().zip(&segments).zip(keys) {
                *probe = segment.map(|segment| segment.probe(key));
            }
            probes[..keys.len()].iter().flatten().for_each(Probe::prefetch_item);
            if !members.is_empty() {
                self.prefetch_members(members);
            }
            self.pass.unlock();
        }
    }

    fn prefetch_members(&self, members: &[(Key, &[u8])]) {
        let mut wanted = ArrayVec::<_, PREFETCH_AT_ONCE>::new();
        for run in members[..members.len().min(PREFETCH_AT_ONCE)].chunk_by(|a, b| a.0.has_hash_of(b.0)) {
            let key = run[0].0;
            if let Some(large) = self.table_if_held(key).and_then(|table| table.get(key)?.boxed()) {
                wanted.extend(run.iter().map(|&(_, member)| (large, Key::new(member))));
            }
        }
        for stage in [Stage::Segment, Stage::Bucket, Stage::Item] {
            wanted.iter().for_each(|&(large, member)| large.prefetch(member, stage));
        }
    }

    #[inline(always)]
    fn table_if_held(&self, key: Key) -> Option<&Table<Entry>> {
        let shard = self.pass.holds(shard_of(key)).then(|| self.pass.shard(shard_of(key)))?;
        Some(&shard.stores.get(self.index)?.table)
    }

    #[inline]
    pub fn has_letters(&mut self) -> bool {
        self.pass.local().1.courier.has_letters()
    }

    /// Posts the messages that have gathered.
    #[inline(always)]
    pub fn post(&mut self) {
        let (globals, local) = self.pass.local();
        local.courier.post(&globals.hub, self.logged_to);
    }
}

impl Drop for Db<'_> {
    fn drop(&mut self) {
        self.post();
        self.pass.local().1.courier.wake_recipients();
    }
}
