//! Sets.

mod algebra;

use smallvec::SmallVec;

use self::algebra::{Operation, combine, combine_into, sintercard};
use super::prelude::*;
use super::shared::members::{Members, scan_members};
use super::shared::sample::{Pool, random_members};
use crate::collections::set::{Member, Set};
use crate::protocol::Words;

/// How many members one logged SREM names.
const LOGGED_MEMBERS: usize = 1024;

const READ: &[KeySpec] = &[key_at(1, RO | ACCESS)];
const READ_ALL: &[KeySpec] = &[key_range(1, -1, 1, RO | ACCESS)];
const STORE: &[KeySpec] = &[key_at(1, OW | UPDATE), key_range(2, -1, 1, RO | ACCESS)];

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "set", categories: category::SET, rows: &[
    row("sadd", -3, WRITE | DENYOOM | FAST, &[key_at(1, RW | INSERT)], sadd).member_at(2)
        .doc("key member [member ...]", "Adds members to a set."),
    row("srem", -3, WRITE | FAST, &[key_at(1, RW | DELETE)], srem).member_at(2)
        .doc("key member [member ...]", "Takes members out of a set."),
    row("smove", 4, WRITE | FAST, &[key_at(1, RW | ACCESS | DELETE), key_at(2, RW | INSERT)], smove).member_at(3)
        .doc("source destination member", "Takes a member out of one set and adds it to another."),
    row("spop", -2, WRITE | FAST, &[key_at(1, RW | ACCESS | DELETE)], spop)
        .doc("key [count]", "Takes members out of a set at random, and returns them."),
    row("scard", 2, READONLY | FAST, &[key_at(1, RO)], scard)
        .doc("key", "Counts a set's members."),
    row("sismember", 3, READONLY | FAST, &[key_at(1, RO)], sismember).member_at(2)
        .doc("key member", "Says whether a set has a member."),
    row("smismember", -3, READONLY | FAST, READ, smismember).member_at(2)
        .doc("key member [member ...]", "Says which of several members a set has."),
    row("smembers", 2, READONLY, READ, smembers)
        .doc("key", "Lists a set."),
    row("srandmember", -2, READONLY, READ, random_members::<Set>)
        .doc("key [count]", "Picks members at random. With a negative count they may repeat."),
    row("sscan", -3, READONLY, READ, scan_members::<Set>)
        .doc("key cursor [MATCH pattern] [COUNT count]", "Lists a set a page at a time."),
    row("sinter", -2, READONLY, READ_ALL, |db, args, reply| combine(db, args, reply, Operation::Intersection))
        .doc("key [key ...]", "Lists the members that all the sets have."),
    row("sunion", -2, READONLY, READ_ALL, |db, args, reply| combine(db, args, reply, Operation::Union))
        .doc("key [key ...]", "Lists the members that any of the sets has."),
    row("sdiff", -2, READONLY, READ_ALL, |db, args, reply| combine(db, args, reply, Operation::Difference))
        .doc("key [key ...]", "Lists the members that only the first set has."),
    row("sinterstore", -3, WRITE | DENYOOM, STORE, |db, args, reply| combine_into(db, args, reply, Operation::Intersection))
        .doc("destination key [key ...]", "Stores the members that all the sets have."),
    row("sunionstore", -3, WRITE | DENYOOM, STORE, |db, args, reply| combine_into(db, args, reply, Operation::Union))
        .doc("destination key [key ...]", "Stores the members that any of the sets has."),
    row("sdiffstore", -3, WRITE | DENYOOM, STORE, |db, args, reply| combine_into(db, args, reply, Operation::Difference))
        .doc("destination key [key ...]", "Stores the members that only the first set has."),
    row("sintercard", -3, READONLY, &[counted_keys(1, 1, RO | ACCESS)], sintercard)
        .doc("numkeys key [key ...] [LIMIT limit]", "Counts the members that all the sets have."),
]};

fn sadd(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(change_each(db, args.key()?, args.rest(), Event::Sadd, Set::insert)?);
    Ok(())
}

fn srem(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(change_each(db, args.key()?, args.rest(), Event::Srem, Set::remove)?);
    Ok(())
}

fn smove(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (source, destination, member) = (args.key()?, args.key()?, args.bytes()?);
    let found = db.peek::<Set>(source)?.map(|set| set.contains(member));
    if found.is_some() {
        db.peek::<Set>(destination)?;
    }
    if found == Some(true) && source.bytes != destination.bytes {
        change_each(db, source, &[member], Event::Srem, Set::remove)?;
        change_each(db, destination, &[member], Event::Sadd, Set::insert)?;
    }
    reply.flag(found == Some(true));
    Ok(())
}

fn spop(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    match args.len() {
        0 => pop_one(db, key, reply),
        1 => pop_several(db, key, args.at_least(0, Error::NOT_POSITIVE)?, reply),
        _ => Err(Error::SYNTAX),
    }
}

fn pop_one(db: &mut Db, key: Key, reply: &mut Reply) -> Result<()> {
    let mut rng = db.rng();
    let popped = db.change_existing::<Set, _>(key, |set, change| {
        let member = SmallVec::<[u8; 64]>::from_slice(set.pick(&mut rng).as_ref());
        set.remove(&member);
        change.report(Event::Spop);
        Ok(member)
    })?;
    if let Some(member) = &popped {
        db.log(&[b"SREM", key.bytes, member]);
    }
    reply.bulk_or_null(popped);
    Ok(())
}

fn pop_several(db: &mut Db, key: Key, count: usize, reply: &mut Reply) -> Result<()> {
    let (now, mut rng) = (db.now(), db.rng());
    let Some(set) = db.peek::<Set>(key)? else {
        reply.set(0);
        return Ok(());
    };
    if count >= set.len() {
        reply_set(reply, set);
        db.log(&[b"DEL", key.bytes]);
        db.report(key, Event::Spop);
        db.remove(key);
        return Ok(());
    }
    let mut picked = Words::default();
    Pool { collection: set, now }.distinct(count, &mut rng, |member| picked.push(member.as_ref()));
    let members = picked.slices();
    change_each(db, key, &members, Event::Spop, Set::remove)?;
    members.chunks(LOGGED_MEMBERS).for_each(|chunk| db.log_with(&[b"SREM", key.bytes], chunk.iter().copied()));
    reply.set(count);
    members.iter().for_each(|member| reply.bulk(member));
    Ok(())
}

fn scard(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(db.get::<Set>(args.key()?)?.map_or(0, Set::len));
    Ok(())
}

fn sismember(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (set, member) = (db.get::<Set>(args.key()?)?, args.bytes()?);
    reply.flag(set.is_some_and(|set| set.contains(member)));
    Ok(())
}

fn smismember(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let set = db.get::<Set>(args.key()?)?;
    reply.array(args.len());
    args.for_each(|member| reply.flag(set.is_some_and(|set| set.contains(member))));
    Ok(())
}

fn smembers(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    match db.get::<Set>(args.key()?)? {
        Some(set) => reply_set(reply, set),
        None => reply.set(0),
    }
    Ok(())
}

/// Applies `edit` with each member, and counts those for which it did something.
#[inline]
fn change_each(
    db: &mut Db,
    key: Key,
    members: &[&[u8]],
    event: Event,
    edit: impl Fn(&mut Set, &[u8]) -> bool,
) -> Result<usize> {
    db.change::<Set, _>(key, |set, change| {
        let count = members.iter().filter(|member| edit(set, member)).count();
        if count > 0 {
            change.report(event);
        }
        Ok(count)
    })
}

fn reply_set(reply: &mut Reply, set: &Set) {
    reply.set(set.len());
    set.for_each(|member| reply.bulk(member));
}

impl Members for Set {
    type Member<'a> = Member<'a>;

    fn count(&self) -> usize {
        self.len()
    }

    fn members(&self) -> impl Iterator<Item = Member<'_>> {
        self.iter()
    }

    fn pick(&self, rng: &mut fastrand::Rng) -> Member<'_> {
        self.random(rng).expect("a stored set is not empty")
    }

    fn scan_step<'a>(&'a self, cursor: u32, visit: impl FnMut(Member<'a>)) -> Option<u32> {
        self.scan(cursor, visit)
    }
}
