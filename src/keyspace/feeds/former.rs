//! Rules that have been replaced or dropped. Their entries stay, and need the same rights to read for as long as they do.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Feed;
use crate::collections::stream::{Id, Stream};
use crate::keyspace::read::typed;
use crate::keyspace::shard::shard_of;
use crate::keyspace::{Db, Key};

pub struct FormerRule {
    pub database: usize,
    pub stream: Box<[u8]>,
    pub pattern: Box<[u8]>,
    /// It wrote no later entry.
    pub last_id: Id,
    /// Its entries have been seen to be gone.
    is_spent: AtomicBool,
}

impl FormerRule {
    pub fn new(database: usize, stream: &[u8], pattern: &[u8], last_id: Id) -> FormerRule {
        FormerRule { database, stream: stream.into(), pattern: pattern.into(), last_id, is_spent: false.into() }
    }

    fn place(&self) -> (usize, &[u8]) {
        (self.database, &self.stream)
    }
}

impl Db<'_> {
    /// Whether any key has had a rule that may still matter.
    #[inline]
    pub fn has_or_had_feeds(&self) -> bool {
        self.has_feeds() || !self.former_rules().is_empty()
    }

    /// The patterns of all the rules whose entries may be at `key`. This needs no lock.
    pub fn feed_patterns(&self, key: Key) -> impl Iterator<Item = &[u8]> {
        let former = self.former_rules_at(key).iter().filter(|rule| !rule.is_spent.load(Relaxed));
        self.feeds()
            .at(self.index, key)
            .map(|feed| &*feed.rule.pattern)
            .into_iter()
            .chain(former.map(|it| &*it.pattern))
    }

    /// Lets [`Db::feed_patterns`] leave out the former rules of `key` that have no entries left.
    pub fn review_former_rules(&mut self, key: Key) {
        if self.former_rules_at(key).is_empty() {
            return;
        }
        let is_between_units = !self.pass.has_locks();
        if is_between_units {
            self.pass.lock([shard_of(key)].into_iter());
        }
        if self.pass.holds(shard_of(key)) {
            let spent = self.former_rules_at(key).iter().filter(|rule| !self.has_entries_of(rule));
            spent.for_each(|rule| rule.is_spent.store(true, Relaxed));
        }
        if is_between_units {
            self.pass.unlock();
        }
    }

    /// In the order of their databases and streams.
    pub fn former_rules(&self) -> &[FormerRule] {
        &self.feeds().former
    }

    /// For exclusive work.
    pub fn restore_former_rules(&mut self, mut rules: Vec<FormerRule>) {
        rules.sort_by(|a, b| a.place().cmp(&b.place()));
        self.pass.globals_mut().feeds.former = rules;
    }

    /// Has the former rules follow their streams to other databases. For exclusive work.
    pub(in crate::keyspace) fn swap_former_rules(&mut self, swap: impl Fn(usize) -> usize) {
        let mut rules = std::mem::take(&mut self.pass.globals_mut().feeds.former);
        rules.iter_mut().for_each(|rule| rule.database = swap(rule.database));
        self.restore_former_rules(rules);
    }

    /// Takes the former rules that still have entries, with that of `ending` if it has any. For exclusive work.
    pub(super) fn take_former_rules(&mut self, ending: Option<&Feed>) -> Vec<FormerRule> {
        let mut rules = std::mem::take(&mut self.pass.globals_mut().feeds.former);
        if let Some((Feed { rule, .. }, stream)) = ending.and_then(|feed| Some((feed, self.stream_of(feed)?))) {
            rules.retain(|earlier| earlier.place() != rule.place() || earlier.pattern != rule.pattern);
            rules.push(FormerRule::new(rule.database, &rule.stream, &rule.pattern, stream.entries.last_id));
        }
        rules.retain(|rule| self.has_entries_of(rule));
        rules
    }

    /// The stream's shard must be held.
    pub(super) fn has_entries_of(&self, rule: &FormerRule) -> bool {
        let key = Key::new(&rule.stream);
        let found = self.pass.shard(shard_of(key)).find(rule.database, key);
        let oldest = found.and_then(|(_, entry)| typed::<Stream>(entry).ok()?.entries.first());
        oldest.is_some_and(|oldest| oldest.id <= rule.last_id) && !rule.is_spent.load(Relaxed)
    }

    fn former_rules_at(&self, key: Key) -> &[FormerRule] {
        let (all, place) = (self.former_rules(), (self.index, key.bytes));
        &all[all.partition_point(|rule| rule.place() < place)..all.partition_point(|rule| rule.place() <= place)]
    }
}
