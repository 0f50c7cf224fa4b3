//! Counters: strings that hold a number. A missing key counts as zero, and an existing one keeps its deadline.

use super::set::log_set;
use crate::collections::string::Str;
use crate::commands::prelude::*;
use crate::keyspace::Deadline;
use crate::text::long_double::LongDouble;
use crate::text::number::parse_int;

const DECREMENT_OVERFLOWS: Error = Error::new("ERR decrement would overflow");

pub fn incr(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    add(db, args.key()?, 1, reply)
}

pub fn decr(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    add(db, args.key()?, -1, reply)
}

pub fn incrby(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    add(db, args.key()?, args.int()?, reply)
}

pub fn decrby(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    add(db, args.key()?, args.int()?.checked_neg().ok_or(DECREMENT_OVERFLOWS)?, reply)
}

fn add(db: &mut Db, key: Key, step: i64, reply: &mut Reply) -> Result<()> {
    let mut digits = itoa::Buffer::new();
    let sum = db.change_existing::<Str, _>(key, |value, change| {
        let sum = parse_int(value.bytes()).ok_or(Error::NOT_INTEGER)?.checked_add(step).ok_or(Error::OVERFLOW)?;
        value.set(digits.format(sum).as_bytes());
        change.report(Event::Incrby);
        Ok(sum)
    })?;
    if sum.is_none() {
        db.insert(key, Str::entry(key.bytes, digits.format(step).as_bytes(), None));
        db.report(key, Event::Incrby);
    }
    reply.int(sum.unwrap_or(step));
    Ok(())
}

pub fn incrbyfloat(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    let old = db.peek::<Str>(key)?.map_or(Some(LongDouble::ZERO), |old| LongDouble::parse(old.bytes()));
    let (old, step) = old.zip(LongDouble::parse(args.bytes()?)).ok_or(Error::NOT_FLOAT)?;
    let sum = Some(old + step).filter(|sum| sum.is_finite()).ok_or(Error::NOT_FINITE)?.to_text();
    store_sum(db, key, &sum, Event::Incrbyfloat)?;
    reply.bulk(sum);
    Ok(())
}

/// Logs the sum and not the step, so that replay does not depend on how another server rounds.
pub fn store_sum(db: &mut Db, key: Key, sum: &[u8], event: Event) -> Result<()> {
    db.change::<Str, _>(key, |value, change| {
        value.set(sum);
        change.report(event);
        Ok(())
    })?;
    log_set(db, key, sum, Deadline::Keep);
    Ok(())
}
