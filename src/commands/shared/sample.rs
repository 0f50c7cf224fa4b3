//! Random members of a set, hash or sorted set.

use std::hash::BuildHasher;

use fastrand::Rng;
use hashbrown::HashTable;

use super::members::Members;
use crate::clock::Millis;
use crate::keyspace::Db;
use crate::protocol::{Args, Error, Reply, Result};

/// A negative count can ask for a reply of any size, so it is refused past this many bytes.
const MAX_REPEATED_BYTES: usize = 512 << 20;
/// The least that the protocol adds to a string.
const FRAMING: usize = "$0\r\n\r\n".len();

const OUT_OF_RANGE: Error = Error::new("ERR value is out of range");
const TOO_MANY: Error = Error::new("ERR value is out of range, the reply would exceed 512 MB");

/// SRANDMEMBER, HRANDFIELD and ZRANDMEMBER.
pub fn random_members<T: Members>(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, now, mut rng) = (args.key()?, db.now(), db.rng());
    if args.is_done() {
        reply.bulk_or_null(db.get::<T>(key)?.and_then(|collection| Pool { collection, now }.one(&mut rng)));
        return Ok(());
    }
    let (count, with_values) = parse_count(args, T::WITH_VALUES)?;
    let Some(pool) = db.get::<T>(key)?.map(|collection| Pool { collection, now }) else {
        reply.array(0);
        return Ok(());
    };
    let (wanted, nested, mut outcome) = (count.unsigned_abs() as usize, with_values && reply.is_resp3(), Ok(()));
    reply.counted(Reply::array, |reply| {
        let mut len = 0;
        let write = |member: &T::Member<'_>| {
            if nested {
                reply.array(2);
            }
            reply.bulk(member);
            if with_values {
                T::reply_value(member, reply);
            }
            len += 1 + usize::from(with_values && !nested);
        };
        if count >= 0 {
            pool.distinct(wanted, &mut rng, write);
        } else {
            outcome = pool.repeating(wanted, with_values, &mut rng, write);
        }
        len
    });
    outcome
}

/// The members of a collection that are not overdue. Expiring the others could take too long, so it looks past them.
pub struct Pool<'a, T> {
    pub collection: &'a T,
    pub now: Millis,
}

impl<'a, T: Members> Pool<'a, T> {
    /// Visits `count` different members, or all if there are fewer.
    pub fn distinct(&self, mut count: usize, rng: &mut Rng, mut visit: impl FnMut(&T::Member<'a>)) {
        if !is_walk_cheaper(self.collection.count(), count)
            && let Some(picked) = self.draw_distinct(count, rng)
        {
            return picked.iter().for_each(visit);
        }
        let len = if self.collection.next_due() < self.now { self.all().count() } else { self.collection.count() };
        for (member, left) in self.all().zip((1..=len).rev()) {
            if rng.usize(..left) < count {
                visit(&member);
                count -= 1;
            }
        }
    }

    #[inline]
    fn one(&self, rng: &mut Rng) -> Option<T::Member<'a>> {
        let drawn = self.draws(rng).next();
        drawn.or_else(|| rng.choice(self.all().collect::<Vec<_>>()))
    }

    fn repeating(
        &self,
        mut count: usize,
        with_values: bool,
        rng: &mut Rng,
        mut visit: impl FnMut(&T::Member<'a>),
    ) -> Result<()> {
        if !is_walk_cheaper(self.collection.count(), count) {
            count -= self.draws(rng).take(count).map(|member| visit(&member)).count();
        }
        let all: Vec<_> = if count > 0 { self.all().collect() } else { Vec::new() };
        let value_size = |member| if with_values { FRAMING + T::value_len(member) } else { 0 };
        let total: usize = all.iter().map(|member| FRAMING + member.as_ref().len() + value_size(member)).sum();
        match total.checked_div(all.len()) {
            Some(size) if count > all.len() && count.saturating_mul(size) > MAX_REPEATED_BYTES => return Err(TOO_MANY),
            Some(_) => (0..count).for_each(|_| visit(&all[rng.usize(..all.len())])),
            None => {}
        }
        Ok(())
    }

    fn draw_distinct(&self, count: usize, rng: &mut Rng) -> Option<HashTable<T::Member<'a>>> {
        let hasher = foldhash::fast::RandomState::default();
        let hash = |member: &T::Member<'a>| hasher.hash_one(member.as_ref());
        let (mut picked, mut draws) = (HashTable::with_capacity(count), self.draws(rng));
        while picked.len() < count {
            let member = draws.next()?;
            picked.entry(hash(&member), |other| other.as_ref() == member.as_ref(), hash).or_insert(member);
        }
        Some(picked)
    }

    /// Members at random. They end only once so many overdue ones have come up that a walk would have been cheaper.
    #[inline]
    fn draws(&self, rng: &mut Rng) -> impl Iterator<Item = T::Member<'a>> {
        let mut misses = 0;
        std::iter::from_fn(move || {
            loop {
                let member = self.collection.pick(rng);
                if self.is_live(&member) {
                    return Some(member);
                }
                misses += 1;
                if misses > self.collection.count() / 32 {
                    return None;
                }
            }
        })
    }

    fn all(&self) -> impl Iterator<Item = T::Member<'a>> {
        self.collection.members().filter(|member| self.is_live(member))
    }

    #[inline]
    fn is_live(&self, member: &T::Member<'_>) -> bool {
        T::deadline(member) >= self.now
    }
}

/// One pick from a small collection is itself half a walk.
fn is_walk_cheaper(len: usize, picks: usize) -> bool {
    picks > (len / 8).max(1) || picks > 2 && len <= 512
}

/// `count [option]`
fn parse_count(args: &mut Args, option: Option<&str>) -> Result<(i64, bool)> {
    if option.is_none() && args.len() > 1 {
        return Err(Error::SYNTAX);
    }
    let count = args.int()?;
    let magnitude = count.checked_abs().ok_or(Error::NO_MAGNITUDE)?;
    let with_values = option.is_some_and(|option| args.accept(option));
    args.finish()?;
    if with_values && magnitude > i64::MAX / 2 { Err(OUT_OF_RANGE) } else { Ok((count, with_values)) }
}
