//! Strings and counters.

use super::prelude::*;
use crate::collections::string::Str;
use crate::keyspace::Deadline;
use crate::text::number::parse_int;

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "string", categories: category::STRING, rows: &[
    row("get", 2, READONLY | FAST, &[key_at(1, RO | ACCESS)], get)
        .doc("key", "Returns a key's string."),
    row("set", -3, WRITE | DENYOOM, &[key_at(1, RW | ACCESS | UPDATE | VARIABLE_FLAGS)], set)
        .doc("key value [EX seconds | PX milliseconds | PXAT unix-time-milliseconds]", "Stores a string."),
    row("mset", -3, WRITE | DENYOOM, &[key_range(1, -1, 2, OW | UPDATE)], mset)
        .doc("key value [key value ...]", "Stores several strings at once."),
    row("incr", 2, WRITE | DENYOOM | FAST, &[key_at(1, RW | ACCESS | UPDATE)], incr)
        .doc("key", "Adds one to a counter."),
]};

fn get(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.string(db.get::<Str>(args.key()?)?);
    Ok(())
}

fn set(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, value) = (args.key()?, args.bytes()?);
    let deadline = match args.keyword().as_deref() {
        None => None,
        Some(b"EX") => Some(db.now().saturating_add(args.int()?.saturating_mul(1000))),
        Some(b"PX") => Some(db.now().saturating_add(args.int()?)),
        Some(b"PXAT") => Some(args.int()?),
        Some(_) => return Err(Error::SYNTAX),
    };
    args.finish()?;
    db.set_string(key, value, deadline.map_or(Deadline::Clear, Deadline::At));
    if let Some(deadline) = deadline {
        db.report(key, Event::Expire);
        if db.is_logging() {
            db.log(&[b"SET", key.bytes, value, b"PXAT", itoa::Buffer::new().format(deadline).as_bytes()]);
        }
    }
    reply.ok();
    Ok(())
}

fn mset(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (pairs, []) = args.rest().as_chunks() else { return Err(Error::arity("mset")) };
    for [key, value] in pairs {
        db.set_string(Key::new(key), value, Deadline::Clear);
    }
    reply.ok();
    Ok(())
}

fn incr(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    let old = db.peek::<Str>(key)?.map_or(Some(0), |old| parse_int(old.bytes())).ok_or(Error::NOT_INTEGER)?;
    let new = old.checked_add(1).ok_or(Error::OVERFLOW)?;
    db.change::<Str, _>(key, |value, change| {
        value.set(itoa::Buffer::new().format(new).as_bytes());
        change.report(Event::Incrby);
        Ok(())
    })?;
    reply.int(new);
    Ok(())
}
