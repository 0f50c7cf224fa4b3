//! Making, ending and describing feeds. All of it is exclusive work.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Feed, Feeds, Rule, upkeep};
use crate::clock::Millis;
use crate::collections::stream::{Contents, Id, Stream};
use crate::collections::value::Kind;
use crate::keyspace::{Db, Event, Key, Lookup};
use crate::protocol::Result;

const MAX_FEEDS: usize = 1024;
const MAX_FORMER_RULES: usize = 4096;

pub struct FeedStatus<'a> {
    pub rule: &'a Rule,
    /// The entries that it holds.
    pub backlog: usize,
    /// Zero if it holds none.
    pub oldest_age: Millis,
    pub written: u64,
    pub dropped: u64,
    pub groups: usize,
}

impl Db<'_> {
    /// Sets a rule in its own database, and says whether that changed anything. The caller logs the rules.
    pub fn create_feed(&mut self, rule: Rule) -> Result<bool> {
        self.within(rule.database, |db| {
            let name = rule.stream.clone();
            let key = Key::new(&name);
            let old = db.feeds().at(db.index, key).cloned();
            if old.is_none() && db.feeds().all.len() >= MAX_FEEDS {
                return Err(format!("ERR a server can have at most {MAX_FEEDS} feeds").into());
            }
            let is_new_pattern = old.as_ref().is_none_or(|old| old.rule.pattern != rule.pattern);
            if is_new_pattern && db.former_rules().iter().filter(|it| db.has_entries_of(it)).count() >= MAX_FORMER_RULES
            {
                return Err(format!(
                    "ERR {MAX_FORMER_RULES} dropped or replaced rules still have entries: delete some"
                )
                .into());
            }
            let had_stream = db.adopt_stream(key)?;
            if had_stream && old.as_ref().is_some_and(|old| old.rule == rule) {
                return Ok(false);
            }
            let feed = Feed::new(rule, old.map_or(0, |old| old.dropped.load(Relaxed)));
            db.set_feed(key, Some(Arc::clone(&feed)));
            if !had_stream {
                db.found_stream(key, Contents::default());
                db.announce(key, Event::New);
            }
            db.shed(key, [Id::MIN..=Id::MAX]);
            db.keep_to_max_len(&feed, key);
            Ok(true)
        })
    }

    /// Says whether `key` was a feed's stream. The caller logs the rules.
    pub fn drop_feed(&mut self, key: Key) -> bool {
        let was_feed = self.is_feed(key);
        if was_feed {
            self.set_feed(key, None);
        }
        was_feed
    }

    /// Replaces all the rules with stored ones, each with its count of drops. No stream is touched.
    pub fn restore_feeds(&mut self, rules: Vec<(Rule, u64)>) {
        let all: Vec<_> = rules.into_iter().map(|(rule, dropped)| Feed::new(rule, dropped)).collect();
        for feed in &all {
            feed.size.store(self.stream_of(feed).map_or(0, |stream| stream.entries.size()), Relaxed);
        }
        self.pass.globals_mut().feeds = Feeds::new(all);
    }

    /// The feeds of all databases.
    pub fn feed_statuses(&self) -> impl Iterator<Item = FeedStatus<'_>> {
        self.feeds().all.iter().map(|feed| {
            let stream = self.stream_of(feed);
            let oldest = stream.and_then(|stream| stream.entries.first());
            FeedStatus {
                rule: &feed.rule,
                backlog: stream.map_or(0, |stream| stream.entries.len()),
                oldest_age: oldest.map_or(0, |oldest| self.now().saturating_sub_unsigned(oldest.id.ms).max(0)),
                written: stream.map_or(0, |stream| stream.entries.added),
                dropped: feed.dropped.load(Relaxed),
                groups: stream.map_or(0, |stream| stream.groups.len()),
            }
        })
    }

    /// Makes a stream that is at `key` fit for a feed, and says whether there is one.
    fn adopt_stream(&mut self, key: Key) -> Result<bool> {
        let Some(entry) = self.entry(key, Lookup::Quiet) else { return Ok(false) };
        if entry.kind() != Kind::Stream {
            return Err(format!("WRONGTYPE a feed needs a stream, and this key holds a {}", entry.kind().name()).into());
        }
        let has_deadline = entry.deadline().is_some();
        self.view::<Stream>(key).map_or(Ok(()), |stream| upkeep::check_id(stream.entries.last_id))?;
        if has_deadline {
            self.set_deadline(key, None);
        }
        Ok(true)
    }

    fn set_feed(&mut self, key: Key, feed: Option<Arc<Feed>>) {
        let is_ending = |old: &&Arc<Feed>| feed.as_ref().is_none_or(|new| new.rule.pattern != old.rule.pattern);
        let ending = self.feeds().at(self.index, key).filter(is_ending).cloned();
        let former = self.take_former_rules(ending.as_deref());
        let others = self.feeds().all.iter().filter(|other| other.rule.place() != (self.index, key.bytes));
        let feeds = Feeds::new(others.cloned().chain(feed).collect());
        self.pass.globals_mut().feeds = feeds;
        self.restore_former_rules(former);
    }

    pub(super) fn stream_of(&self, feed: &Feed) -> Option<&Stream> {
        let (_, entry) = self.pass.shard(feed.shard).find(feed.rule.database, feed.key())?;
        crate::keyspace::read::typed(entry).ok()
    }
}
