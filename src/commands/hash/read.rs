//! Reading a hash.

use crate::clock::{Millis, NEVER};
use crate::collections::hash::{Field, Hash};
use crate::commands::prelude::*;
use crate::commands::shared::members::Members;

pub fn hget(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.bulk_or_null(named_value(db, args)?);
    Ok(())
}

pub fn hexists(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.flag(named_value(db, args)?.is_some());
    Ok(())
}

pub fn hstrlen(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(named_value(db, args)?.map_or(0, <[u8]>::len));
    Ok(())
}

pub fn hmget(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let hash = db.get_fields(args.key()?, args.rest())?;
    reply.array(args.len());
    args.for_each(|name| reply.bulk_or_null(hash.and_then(|hash| hash.value(name))));
    Ok(())
}

pub fn hlen(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(db.get::<Hash>(args.key()?)?.map_or(0, Hash::len));
    Ok(())
}

pub fn hgetall(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    list(db, args.key()?, reply, Reply::map, |reply, field| {
        reply.bulk(field.name);
        reply.bulk(field.value);
    })
}

pub fn hkeys(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    list(db, args.key()?, reply, Reply::array, |reply, field| reply.bulk(field.name))
}

pub fn hvals(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    list(db, args.key()?, reply, Reply::array, |reply, field| reply.bulk(field.value))
}

/// `key field`
#[inline]
fn named_value<'a>(db: &'a mut Db, args: &mut Args) -> Result<Option<&'a [u8]>> {
    let (key, name) = (args.key()?, args.bytes()?);
    Ok(db.get_fields(key, [name])?.and_then(|hash| hash.value(name)))
}

/// Replies with every field that is not overdue.
#[inline]
fn list(
    db: &mut Db,
    key: Key,
    reply: &mut Reply,
    header: fn(&mut Reply, usize),
    write: impl Fn(&mut Reply, Field),
) -> Result<()> {
    let now = db.now();
    match db.get::<Hash>(key)? {
        Some(hash) if hash.next_due() < now => {
            let live = hash.iter().filter(|field| field.is_live(now));
            reply.counted(header, |reply| live.map(|field| write(reply, field)).count());
        }
        Some(hash) => {
            header(reply, hash.len());
            hash.iter().for_each(|field| write(reply, field));
        }
        None => header(reply, 0),
    }
    Ok(())
}

impl Members for Hash {
    type Member<'a> = Field<'a>;

    const WITH_VALUES: Option<&'static str> = Some("WITHVALUES");

    fn count(&self) -> usize {
        self.len()
    }

    fn members(&self) -> impl Iterator<Item = Field<'_>> {
        self.iter()
    }

    fn pick(&self, rng: &mut fastrand::Rng) -> Field<'_> {
        self.random(rng).expect("a stored hash is not empty")
    }

    fn scan_step<'a>(&'a self, cursor: u32, visit: impl FnMut(Field<'a>)) -> Option<u32> {
        self.scan(cursor, visit)
    }

    fn reply_value(field: &Field, reply: &mut Reply) {
        reply.bulk(field.value);
    }

    fn value_len(field: &Field) -> usize {
        field.value.len()
    }

    fn deadline(field: &Field) -> Millis {
        field.deadline.unwrap_or(NEVER)
    }

    fn next_due(&self) -> Millis {
        Hash::next_due(self)
    }
}
