//! Strings and counters. This file has the rows, and the commands that read a whole string.

mod condition;
mod counter;
mod increx;
mod lcs;
mod range;
mod set;

use super::expire::cancel_deadline;
use super::prelude::*;
use super::shared::deadline::TimeForm;
use crate::collections::string::Str;
use condition::Comparison;

const READ: &[KeySpec] = &[key_at(1, RO | ACCESS)];
const READ_AND_CHANGED: &[KeySpec] = &[key_at(1, RW | ACCESS | UPDATE)];
const REPLACED: &[KeySpec] = &[key_at(1, OW | UPDATE)];

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "string", categories: category::STRING, rows: &[
    row("get", 2, READONLY | FAST, READ, get)
        .doc("key", "Returns a key's string."),
    row("mget", -2, READONLY | FAST, &[key_range(1, -1, 1, RO | ACCESS)], mget)
        .doc("key [key ...]", "Returns several strings at once."),
    row("getex", -2, WRITE | FAST, READ_AND_CHANGED, getex)
        .doc("key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | PERSIST]",
             "Returns a string and changes its deadline."),
    row("getdel", 2, WRITE | FAST, &[key_at(1, RW | ACCESS | DELETE)], getdel)
        .doc("key", "Removes a string and returns it."),
    row("delex", -2, WRITE | FAST, &[key_at(1, RW | DELETE).narrowed_by(delex_usage)], delex)
        .doc("key [IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | IFDNE ifdne-digest]",
             "Removes a key if its string passes a test."),
    row("digest", 2, READONLY | FAST, READ, digest)
        .doc("key", "Returns the fingerprint of a string that IFDEQ and IFDNE compare."),
    row("strlen", 2, READONLY | FAST, &[key_at(1, RO)], strlen)
        .doc("key", "Counts the bytes of a string."),

    row("set", -3, WRITE | DENYOOM, &[key_at(1, RW | ACCESS | UPDATE).narrowed_by(set::usage)], set::set)
        .doc("key value [NX | XX | IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | IFDNE ifdne-digest] [GET] \
              [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
             "Stores a string."),
    row("setex", 4, WRITE | DENYOOM, REPLACED, set::setex)
        .doc("key seconds value", "Stores a string for so many seconds."),
    row("psetex", 4, WRITE | DENYOOM, REPLACED, set::psetex)
        .doc("key milliseconds value", "Stores a string for so many milliseconds."),
    row("setnx", 3, WRITE | DENYOOM | FAST, &[key_at(1, OW | INSERT)], set::msetnx)
        .doc("key value", "Stores a string if the key is free."),
    row("getset", 3, WRITE | DENYOOM | FAST, READ_AND_CHANGED, set::getset)
        .doc("key value", "Stores a string and returns the one that it replaces."),
    row("mset", -3, WRITE | DENYOOM, &[key_range(1, -1, 2, OW | UPDATE)], set::mset)
        .doc("key value [key value ...]", "Stores several strings at once."),
    row("msetnx", -3, WRITE | DENYOOM, &[key_range(1, -1, 2, OW | INSERT)], set::msetnx)
        .doc("key value [key value ...]", "Stores several strings if all their keys are free."),
    row("msetex", -4, WRITE | DENYOOM, &[counted_keys(1, 2, OW | UPDATE)], set::msetex)
        .doc("numkeys key value [key value ...] [NX | XX] \
              [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
             "Stores several strings with one deadline."),

    row("getrange", 4, READONLY, READ, range::getrange)
        .doc("key start end", "Returns part of a string."),
    row("substr", 4, READONLY, READ, range::getrange)
        .doc("key start end", "The old name of GETRANGE."),
    row("setrange", 4, WRITE | DENYOOM, &[key_at(1, RW | UPDATE)], range::setrange)
        .doc("key offset value", "Writes over part of a string, padding it with zeros if it is too short."),
    row("append", 3, WRITE | DENYOOM | FAST, &[key_at(1, RW | INSERT)], range::append)
        .doc("key value", "Adds bytes to the end of a string."),
    row("lcs", -3, READONLY, &[key_range(1, 2, 1, RO | ACCESS)], lcs::lcs)
        .doc("key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
             "Finds the longest subsequence that two strings share."),

    row("incr", 2, WRITE | DENYOOM | FAST, READ_AND_CHANGED, counter::incr)
        .doc("key", "Adds one to a counter."),
    row("decr", 2, WRITE | DENYOOM | FAST, READ_AND_CHANGED, counter::decr)
        .doc("key", "Takes one from a counter."),
    row("incrby", 3, WRITE | DENYOOM | FAST, READ_AND_CHANGED, counter::incrby)
        .doc("key increment", "Adds a whole number to a counter."),
    row("decrby", 3, WRITE | DENYOOM | FAST, READ_AND_CHANGED, counter::decrby)
        .doc("key decrement", "Takes a whole number from a counter."),
    row("incrbyfloat", 3, WRITE | DENYOOM | FAST, READ_AND_CHANGED, counter::incrbyfloat)
        .doc("key increment", "Adds a decimal number to a counter."),
    row("increx", -2, WRITE | DENYOOM | FAST, READ_AND_CHANGED, increx::increx)
        .doc("key [BYFLOAT float | BYINT integer] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] \
              [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | PERSIST] [ENX]",
             "Adds to a counter within bounds, and changes its deadline."),
]};

const CONDITION_NEEDS_STRING: Error = Error::new("ERR Key should be of string type if conditions are specified");
const INVALID_CONDITION: Error = Error::new("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");

fn get(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.string(db.get::<Str>(args.key()?)?);
    Ok(())
}

/// A key of another type reads as missing.
fn mget(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.array(args.len());
    args.for_each(|key| reply.string(db.get::<Str>(Key::new(key)).unwrap_or(None)));
    Ok(())
}

fn getex(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    let (mut time, mut persist) = (None::<(TimeForm, &[u8])>, false);
    while let Some(option) = args.keyword() {
        match TimeForm::named(&option) {
            Some(form) if !persist && time.is_none_or(|(earlier, _)| earlier == form) => {
                time = Some((form, args.bytes()?));
            }
            None if *option == *b"PERSIST" && time.is_none() => persist = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    let value = db.get::<Str>(key)?;
    reply.string(value);
    if let (Some(_), Some((form, amount))) = (value, time) {
        db.set_deadline(key, Some(form.parse(amount, db.now(), "getex")?));
    } else if persist {
        cancel_deadline(db, key);
    }
    Ok(())
}

fn getdel(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    reply.string(db.get::<Str>(key)?);
    remove(db, key);
    Ok(())
}

fn delex(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    if !matches!(args.len(), 0 | 2) {
        return Err(Error::arity("delex"));
    }
    let allowed = match args.keyword() {
        None => true,
        Some(option) => match db.get::<Str>(key).map_err(|_| CONDITION_NEEDS_STRING)? {
            Some(value) => Comparison::named(&option).ok_or(INVALID_CONDITION)?.holds(value, args.bytes()?)?,
            None => false,
        },
    };
    reply.flag(allowed && remove(db, key));
    Ok(())
}

fn delex_usage(words: &[&[u8]]) -> KeyUse {
    if condition::is_among(&words[2..]) { RW | DELETE } else { RM | DELETE }
}

fn digest(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.bulk_or_null(db.get::<Str>(args.key()?)?.map(condition::digest));
    Ok(())
}

fn strlen(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(bytes_or_empty(db.get::<Str>(args.key()?)?).len());
    Ok(())
}

fn bytes_or_empty(value: Option<&Str>) -> &[u8] {
    value.map_or(&[], Str::bytes)
}

/// Removes a key, and logs that as a plain DEL. Says whether it was there.
fn remove(db: &mut Db, key: Key) -> bool {
    let removed = db.remove(key);
    if removed {
        db.log(&[b"DEL", key.bytes]);
    }
    removed
}
