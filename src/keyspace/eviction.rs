//! Chooses the key to evict, by sampling across shards and databases, and removes it.

use smallvec::SmallVec;

use super::gate::SHARDS;
use super::shard::{Store, shard_of};
use super::{Db, Event, Key, Lookup};
use crate::clock::{Millis, NEVER};
use crate::collections::entry::Entry;
use crate::config::MaxmemoryPolicy::{self, *};
use crate::protocol::Result;

/// How many of the best candidates are kept from one eviction to the next.
const POOL_SIZE: usize = 16;
/// How often one way of finding a key with a deadline is tried before the next.
const TRIES: usize = 16;
/// Where feeds protect keys, a search gives up after about this many.
const MOST_PROTECTED: usize = 512;
/// After such a search a thread that has changed nothing makes no other for this long.
const REST: Millis = 10;
/// Nothing is evicted while the entries of feeds take more than this share of `maxmemory`.
const BACKLOG_SHARE: usize = 10;

/// One thread's candidates, the best last. They may have changed since they were sampled.
#[derive(Default)]
pub(super) struct Pool {
    policy: Option<MaxmemoryPolicy>,
    candidates: Vec<Candidate>,
    /// When a search last found nothing, and how many changes the thread had made by then.
    failure: Option<(Millis, u64)>,
}

struct Candidate {
    /// The lower, the sooner it goes.
    rank: i64,
    database: usize,
    name: SmallVec<[u8; 48]>,
}

impl Db<'_> {
    /// Evicts a key as one unit of work, which the caller must finish. Says whether the policy had any to offer.
    pub fn evict(&mut self) -> Result<bool> {
        let policy = self.config().maxmemory_policy;
        let mut pool = std::mem::take(&mut self.pass.local().1.eviction_pool);
        if pool.policy != Some(policy) {
            pool = Pool { policy: Some(policy), ..Pool::default() };
        }
        // Otherwise a stalled consumer would have the keyspace emptied to house its backlog.
        let is_backlogged = self.feeds().size() > self.config().maxmemory / BACKLOG_SHARE;
        let found = policy != NoEviction && !is_backlogged && self.fill_unless_resting(&mut pool);
        while found && let Some(candidate) = pool.candidates.pop() {
            if self.within(candidate.database, |db| db.evict_if_unchanged(&candidate))? {
                break;
            }
        }
        self.pass.local().1.eviction_pool = pool;
        Ok(found)
    }

    fn evict_if_unchanged(&mut self, candidate: &Candidate) -> Result<bool> {
        let key = Key::new(&candidate.name);
        self.lock(&[key])?;
        let found = self.pass.shard(shard_of(key)).find(self.index, key);
        if found.and_then(|(_, entry)| self.rank(self.index, entry)).is_none_or(|rank| rank > candidate.rank) {
            return Ok(false);
        }
        // A key that is overdue expires instead, because somebody may be waiting for that event.
        if let Some(slot) = self.locate(key, Lookup::Quiet) {
            self.stats().evicted_keys += 1;
            self.invalidate(key, None);
            self.log_aside(&[b"DEL", key.bytes]);
            self.remove_at(key, slot, Event::Evicted);
        }
        Ok(true)
    }

    /// Each write that is refused would otherwise look through the same protected keys again.
    fn fill_unless_resting(&mut self, pool: &mut Pool) -> bool {
        let (now, changes) = (self.now(), self.pass.local().1.changes);
        if pool.failure.is_some_and(|(time, then)| then == changes && (time..time + REST).contains(&now)) {
            return false;
        }
        let found = self.fill(pool);
        pool.failure = (!found && !self.feeds().is_empty()).then_some((now, changes));
        found
    }

    /// Adds samples, each from a shard of its own: one shard may hold only a few keys, all of them in use.
    /// Says whether there was anything to sample.
    fn fill(&mut self, pool: &mut Pool) -> bool {
        let mut rng = self.rng();
        let is_random = matches!(self.config().maxmemory_policy, AllkeysRandom | VolatileRandom);
        for taken in 0..if is_random { 1 } else { self.config().maxmemory_samples } {
            let (first, mut patience) = (rng.usize(..SHARDS), MOST_PROTECTED);
            let mut shards = (first..SHARDS).chain(0..first);
            let sample =
                shards.find_map(|shard| (patience > 0).then(|| self.sample(shard, &mut rng, &mut patience))?);
            self.pass.unlock();
            let Some(sample) = sample else { return taken > 0 };
            pool.offer(sample);
        }
        true
    }

    fn sample(&mut self, shard: usize, rng: &mut fastrand::Rng, patience: &mut usize) -> Option<Candidate> {
        let is_volatile = self.config().maxmemory_policy.is_volatile();
        let eligible = |store: &Store| if is_volatile { store.deadlines.count } else { store.table.len() };
        self.pass.lock([shard].into_iter());
        let stores = &self.pass.shard(shard).stores;
        let mut place = rng.usize(..=stores.iter().map(eligible).sum::<usize>().checked_sub(1)?);
        let database =
            stores.iter().position(|store| place.checked_sub(eligible(store)).map(|rest| place = rest).is_none())?;

        let by_chance = |db: &Db, rng: &mut fastrand::Rng| {
            let table = &db.pass.shard(shard).stores[database].table;
            (0..TRIES).find_map(|_| db.candidate(database, table.random(rng)?))
        };
        let found = match self.config().maxmemory_policy {
            VolatileTtl => self.first_due(shard, database).or_else(|| by_chance(self, rng)),
            _ => by_chance(self, rng).or_else(|| self.first_due(shard, database)),
        };
        // The keys with deadlines are few, and hashes whose fields are due sooner hide them.
        found.or_else(|| {
            let table = &self.pass.shard(shard).stores[database].table;
            let most = if self.feeds().is_empty() { usize::MAX } else { TRIES };
            *patience = patience.saturating_sub(table.len().min(TRIES));
            table.iter().take(most).find_map(|entry| self.candidate(database, entry))
        })
    }

    /// The timers find a key with a deadline however rare those are.
    fn first_due(&mut self, shard: usize, database: usize) -> Option<Candidate> {
        let table = &mut self.pass.open(shard).0.stores[database].table;
        let mut name: Option<SmallVec<[u8; 48]>> = None;
        for _ in 0..TRIES {
            table.visit_due(|entry| name = name.take().or_else(|| entry.deadline().map(|_| entry.key().into())));
            if name.is_some() {
                break;
            }
        }
        self.candidate(database, self.pass.shard(shard).find(database, Key::new(&name?))?.1)
    }

    fn candidate(&self, database: usize, entry: &Entry) -> Option<Candidate> {
        Some(Candidate { rank: self.rank(database, entry)?, database, name: entry.key().into() })
    }

    /// `None` if the policy or a feed spares the entry. A rank rises only when the key is used or its deadline is put
    /// off.
    fn rank(&self, database: usize, entry: &Entry) -> Option<i64> {
        let policy = self.config().maxmemory_policy;
        let is_protected = || !self.feeds().is_empty() && self.feeds_protect(database, entry);
        ((!policy.is_volatile() || entry.deadline().is_some()) && !is_protected()).then(|| match policy {
            AllkeysLru | VolatileLru | AllkeysLrm | VolatileLrm => {
                self.now() / 1000 - Millis::from(self.idle_seconds(entry))
            }
            AllkeysLfu | VolatileLfu => self.frequency(entry).into(),
            VolatileTtl => entry.deadline().unwrap_or(NEVER),
            AllkeysRandom | VolatileRandom | NoEviction => 0,
        })
    }
}

impl Pool {
    fn offer(&mut self, candidate: Candidate) {
        let place = self.candidates.partition_point(|other| other.rank >= candidate.rank);
        let is_known = |other: &Candidate| (other.database, &other.name) == (candidate.database, &candidate.name);
        if !self.candidates[..place].iter().rev().take_while(|other| other.rank == candidate.rank).any(is_known) {
            self.candidates.insert(place, candidate);
        }
        if self.candidates.len() > POOL_SIZE {
            self.candidates.remove(0);
        }
    }
}
