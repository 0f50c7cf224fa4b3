//! Feeds: rules that append keyspace events to ordinary streams. `docs/feeds.md` says what is promised.
//!
//! An event becomes an entry in the thread's outbox (`capture`, `entry`), and reaches its stream before the unit of
//! work ends (`deliver`). All that happens to the stream is logged as plain stream commands, so that a replay needs
//! no rules. The stream loses its entries as its groups finish with them (`upkeep`).
//!
//! The shards that host feeds come last in the order of locks. So a unit that holds none of them can still take those
//! that it turns out to need, and only a unit that does hold one has to match its keys against the rules beforehand.

mod capture;
mod deliver;
mod entry;
mod former;
mod manage;
mod rule;
mod upkeep;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use smallvec::SmallVec;

pub(super) use self::deliver::Outbox;
pub use self::former::FormerRule;
pub use self::manage::FeedStatus;
pub use self::rule::{Events, Rule};
use super::gate::SHARDS;
use super::shard::shard_of;
use super::{Conditions, Db, Event, Key};
use crate::config::NotifyFlags;
use crate::protocol::Result;
use crate::text::glob;

/// All the rules.
#[derive(Default)]
pub(super) struct Feeds {
    /// In the order of [`Rule::place`].
    all: Vec<Arc<Feed>>,
    /// By the shards of their streams. Empty if there are none.
    by_shard: Vec<Vec<Arc<Feed>>>,
    by_pattern: glob::Index<Arc<Feed>>,
    /// What any of them records.
    events: Events,
    records_fields: bool,
    /// A bit for each shard that holds one of their streams.
    hosts: [u64; SHARDS / 64],
    former: Vec<FormerRule>,
}

pub(super) struct Feed {
    rule: Rule,
    shard: usize,
    /// Entries that went before every group had finished with them.
    dropped: AtomicU64,
    /// The bytes of its entries, for those who do not hold its shard.
    size: AtomicUsize,
}

impl Feed {
    fn new(rule: Rule, dropped: u64) -> Arc<Feed> {
        Arc::new(Feed { shard: shard_of(Key::new(&rule.stream)), rule, dropped: dropped.into(), size: 0.into() })
    }

    fn key(&self) -> Key<'_> {
        Key::new(&self.rule.stream)
    }
}

impl Feeds {
    fn new(mut all: Vec<Arc<Feed>>) -> Feeds {
        all.sort_by(|a, b| a.rule.place().cmp(&b.rule.place()));
        let mut feeds = Feeds::default();
        for feed in &all {
            feeds.by_shard.resize_with(SHARDS, Vec::new);
            feeds.by_shard[feed.shard].push(Arc::clone(feed));
            feeds.by_pattern.insert(&feed.rule.pattern, Arc::clone(feed));
            // As for KEYS, `*` covers the empty key too.
            if *feed.rule.pattern == *b"*" {
                feeds.by_pattern.insert(b"", Arc::clone(feed));
            }
            feeds.events = feeds.events.union(feed.rule.events);
            feeds.hosts[feed.shard / 64] |= 1 << (feed.shard % 64);
        }
        let records_fields = Event::ALL.iter().any(|&event| event.class() == NotifyFlags::HASH && feeds.records(event));
        Feeds { all, records_fields, ..feeds }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    #[inline(always)]
    pub fn records(&self, event: Event) -> bool {
        self.events.contains(event)
    }

    /// Whether any of them records an event of hash fields.
    #[inline]
    pub fn records_fields(&self) -> bool {
        self.records_fields
    }

    #[inline(always)]
    pub fn hosts(&self, shard: usize) -> bool {
        self.hosts[shard / 64] >> (shard % 64) & 1 != 0
    }

    /// The bytes that all their entries take.
    pub fn size(&self) -> usize {
        self.all.iter().map(|feed| feed.size.load(Relaxed)).sum()
    }

    /// The feed whose stream is at `key`.
    #[inline]
    fn at(&self, database: usize, key: Key) -> Option<&Arc<Feed>> {
        self.named(key).find(|feed| feed.rule.database == database)
    }

    /// The feeds of any database whose streams have this name.
    #[inline]
    fn named<'f, 'k>(&'f self, key: Key<'k>) -> impl Iterator<Item = &'f Arc<Feed>> + use<'f, 'k> {
        self.by_shard.get(shard_of(key)).into_iter().flatten().filter(move |feed| *feed.rule.stream == *key.bytes)
    }

    /// Visits the feeds that record `event` of `key`.
    #[inline]
    fn wanting<'a>(&'a self, database: usize, key: Key, event: Event, mut visit: impl FnMut(&'a Arc<Feed>)) {
        self.by_pattern.matching(key.bytes, |feed| {
            if feed.rule.database == database && feed.rule.events.contains(event) && self.at(database, key).is_none() {
                visit(feed);
            }
        });
    }
}

impl Db<'_> {
    #[inline]
    pub fn has_feeds(&self) -> bool {
        !self.feeds().is_empty()
    }

    /// Whether `key` is the stream of a feed. This needs no lock.
    #[inline]
    pub fn is_feed(&self, key: Key) -> bool {
        self.feeds().at(self.index, key).is_some()
    }

    /// Whether a command on `key` must keep a feed's promises. A replay only repeats what has kept them.
    #[inline]
    pub fn guards_feed(&self, key: Key) -> bool {
        self.is_feed(key) && self.applies_rules()
    }

    /// False if none of the keys that are locked can be a feed's stream.
    #[inline(always)]
    pub fn may_touch_feeds(&self) -> bool {
        self.may_touch_feeds
    }

    #[inline(always)]
    pub(super) fn feeds(&self) -> &Feeds {
        &self.pass.globals().feeds
    }

    fn applies_rules(&self) -> bool {
        !self.conditions.intersects(Conditions::REPLAYING | Conditions::REPLICA)
    }

    /// What [`Db::lock`] does if a key lies in a shard that hosts a feed. A transaction may select any database, so
    /// the rules of all count.
    #[inline(never)]
    pub(super) fn lock_with_feeds(&mut self, keys: &[Key]) -> Result<()> {
        let (feeds, mut hosts) = (self.feeds(), SmallVec::<[usize; 8]>::new());
        keys.iter().for_each(|key| feeds.by_pattern.matching(key.bytes, |feed| hosts.push(feed.shard)));
        let names_feed = keys.iter().any(|&key| feeds.named(key).next().is_some());
        let shards = keys.iter().map(|&key| shard_of(key));
        if hosts.is_empty() && keys.len() == 1 {
            self.pass.lock(shards);
        } else {
            hosts.extend(shards.clone().filter(|&shard| feeds.hosts(shard)));
            let plain: SmallVec<[usize; 8]> = shards.filter(|&shard| !feeds.hosts(shard)).collect();
            self.pass.lock(plain.into_iter());
            self.pass.lock_also(hosts.into_iter());
        }
        self.may_touch_feeds = names_feed || self.is_exclusive();
        self.lock_for_waiters(keys)
    }
}
