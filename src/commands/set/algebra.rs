//! Intersections, unions and differences of sets.

use ref_cast::RefCast;
use smallvec::SmallVec;

use super::reply_set;
use crate::collections::entry::Entry;
use crate::collections::set::{Member, Set};
use crate::commands::prelude::*;
use crate::commands::shared::mpop::NO_KEYS;
use crate::commands::shared::repeats;

const TOO_FEW_KEYS: Error = Error::new("ERR Number of keys can't be greater than number of args");
const BAD_LIMIT: Error = Error::new("ERR LIMIT can't be negative");

#[derive(Clone, Copy)]
pub enum Operation {
    Intersection,
    Union,
    Difference,
}

/// A missing key is `None`.
type Operands<'a> = SmallVec<[Option<&'a Set>; 8]>;

/// SINTER, SUNION and SDIFF.
pub fn combine(db: &mut Db, args: &mut Args, reply: &mut Reply, operation: Operation) -> Result<()> {
    let sets = operands(db, args.rest())?;
    match operation {
        Operation::Intersection => reply_members(reply, intersection(sets)),
        Operation::Difference => reply_members(reply, difference(sets)),
        Operation::Union => {
            let all = union(b"", &{ sets });
            reply_set(reply, Set::ref_cast(&all));
            db.discard(all);
        }
    }
    Ok(())
}

/// SINTERSTORE, SUNIONSTORE and SDIFFSTORE.
pub fn combine_into(db: &mut Db, args: &mut Args, reply: &mut Reply, operation: Operation) -> Result<()> {
    let key = args.key()?;
    let sets = operands(db, args.rest())?;
    let (result, event) = match operation {
        Operation::Intersection => (Set::entry(key.bytes, intersection(sets)), Event::Sinterstore),
        Operation::Difference => (Set::entry(key.bytes, difference(sets)), Event::Sdiffstore),
        Operation::Union => (union(key.bytes, &{ sets }), Event::Sunionstore),
    };
    let len = Set::ref_cast(&result).len();
    if len == 0 {
        db.remove(key);
    } else {
        db.put(key, result, event);
    }
    reply.count(len);
    Ok(())
}

pub fn sintercard(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key_count = args.at_least(1, NO_KEYS)?;
    let keys = args.several(key_count).or(Err(TOO_FEW_KEYS))?;
    let mut limit = 0;
    while args.len() > 1 && args.accept("LIMIT") {
        limit = args.at_least(0, BAD_LIMIT)?;
    }
    args.finish()?;
    reply.count(intersection(operands(db, keys)?).take(if limit == 0 { usize::MAX } else { limit }).count());
    Ok(())
}

fn operands<'a>(db: &'a mut Db, names: &[&[u8]]) -> Result<Operands<'a>> {
    for name in names {
        db.get::<Set>(Key::new(name))?;
    }
    Ok(repeats::thinned(names).iter().map(|&key| db.view(key)).collect())
}

/// Walks the smallest set, and asks the smaller of the others first.
fn intersection(mut sets: Operands<'_>) -> impl Iterator<Item = Member<'_>> {
    sets.sort_by_key(|set| set.map(Set::len));
    let smallest = sets[0].into_iter().flat_map(Set::iter);
    smallest.filter(move |member| sets[1..].iter().flatten().all(|set| set.contains(member.as_ref())))
}

fn union(key: &[u8], sets: &[Option<&Set>]) -> Entry {
    Set::entry(key, sets.iter().flatten().flat_map(|set| set.iter()))
}

fn difference(sets: Operands<'_>) -> impl Iterator<Item = Member<'_>> {
    /// How many lookups cost as much as adding a member to a set.
    const INSERT_COST: usize = 4;
    let (first, others) = (sets[0], &sets[1..]);
    let lookups = first.map_or(0, Set::len).saturating_mul(others.len().saturating_sub(1));
    let inserts: usize = others.iter().flatten().map(|set| set.len()).sum();
    // Many small sets are merged, so that each member is looked up once.
    let merged = (inserts.saturating_mul(INSERT_COST) < lookups).then(|| union(b"", others));
    first.into_iter().flat_map(Set::iter).filter(move |member| match &merged {
        Some(merged) => !Set::ref_cast(merged).contains(member.as_ref()),
        None => !sets[1..].iter().flatten().any(|set| set.contains(member.as_ref())),
    })
}

fn reply_members<'a>(reply: &mut Reply, members: impl Iterator<Item = Member<'a>>) {
    reply.counted(Reply::set, |reply| members.map(|member| reply.bulk(member)).count());
}
