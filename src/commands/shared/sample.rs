//! Random members of a set, hash or sorted set.

use std::hash::BuildHasher;

use hashbrown::hash_table::{Entry, HashTable};

use super::members::Members;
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
    let (key, mut rng) = (args.key()?, db.rng());
    if args.is_done() {
        reply.bulk_or_null(db.get::<T>(key)?.map(|collection| collection.pick(&mut rng)));
        return Ok(());
    }
    let (count, with_values) = parse_count(args, T::WITH_VALUES)?;
    let Some(collection) = db.get::<T>(key)? else {
        reply.array(0);
        return Ok(());
    };
    let wanted = count.unsigned_abs() as usize;
    let len = if count < 0 { wanted } else { wanted.min(collection.count()) };
    let nested = with_values && reply.is_resp3();
    reply.array(len << usize::from(with_values && !nested));
    let mut write = |member: &T::Member<'_>| {
        if nested {
            reply.array(2);
        }
        reply.bulk(member);
        if with_values {
            T::reply_value(member, reply);
        }
    };
    if count >= 0 {
        distinct(collection, len, &mut rng, write);
    } else if is_walk_cheaper(collection.count(), len) {
        let all: Vec<_> = collection.members().collect();
        let value_size = |member| if with_values { FRAMING + T::value_len(member) } else { 0 };
        let total: usize = all.iter().map(|member| FRAMING + member.as_ref().len() + value_size(member)).sum();
        if len > all.len() && len.saturating_mul(total / all.len()) > MAX_REPEATED_BYTES {
            return Err(TOO_MANY);
        }
        (0..len).for_each(|_| write(&all[rng.usize(..all.len())]));
    } else {
        (0..len).for_each(|_| write(&collection.pick(&mut rng)));
    }
    Ok(())
}

/// Visits `count` different members, of which the collection has at least that many.
pub fn distinct<'a, T: Members>(
    collection: &'a T,
    mut count: usize,
    rng: &mut fastrand::Rng,
    mut visit: impl FnMut(&T::Member<'a>),
) {
    if is_walk_cheaper(collection.count(), count) {
        for (member, left) in collection.members().zip((1..=collection.count()).rev()) {
            if rng.usize(..left) < count {
                visit(&member);
                count -= 1;
            }
        }
        return;
    }
    let hasher = foldhash::fast::RandomState::default();
    let hash = |member: &T::Member<'a>| hasher.hash_one(member.as_ref());
    let mut picked = HashTable::with_capacity(count);
    while picked.len() < count {
        let member = collection.pick(rng);
        if let Entry::Vacant(place) = picked.entry(hash(&member), |other| other.as_ref() == member.as_ref(), hash) {
            visit(place.insert(member).get());
        }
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
