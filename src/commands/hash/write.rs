//! Storing, counting in and removing a hash's fields.

use super::options::{only_fields, unless_wrong_type};
use crate::collections::hash::{Field, Hash};
use crate::commands::prelude::*;
use crate::keyspace::Change;
use crate::text::long_double::LongDouble;
use crate::text::number::parse_int;

const NOT_AN_INTEGER: Error = Error::new("ERR hash value is not an integer");
const NOT_A_FLOAT: Error = Error::new("ERR hash value is not a float");
const STEP_NOT_FINITE: Error = Error::new("ERR value is NaN or Infinity");

pub fn hset(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(store_pairs(db, args, "hset")?);
    Ok(())
}

pub fn hmset(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    store_pairs(db, args, "hmset")?;
    reply.ok();
    Ok(())
}

pub fn hsetnx(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, name, value) = (args.key()?, args.bytes()?, args.bytes()?);
    db.change_fields(key, [name], |hash, change| {
        let is_new = hash.get(name).is_none();
        if is_new {
            set_value(hash, change, name, value, Event::Hset);
        }
        reply.flag(is_new);
        Ok(())
    })
}

pub fn hincrby(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, name, step) = (args.key()?, args.bytes()?, args.int()?);
    db.change_fields(key, [name], |hash, change| {
        let old = hash.value(name).map_or(Some(0), parse_int).ok_or(NOT_AN_INTEGER)?;
        let new = old.checked_add(step).ok_or(Error::OVERFLOW)?;
        set_value(hash, change, name, itoa::Buffer::new().format(new).as_bytes(), Event::Hincrby);
        reply.int(new);
        Ok(())
    })
}

pub fn hincrbyfloat(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, name) = (args.key()?, args.bytes()?);
    let step = LongDouble::parse(args.bytes()?).ok_or(Error::NOT_FLOAT)?;
    if !step.is_finite() {
        return Err(STEP_NOT_FINITE);
    }
    let sum = db.change_fields(key, [name], |hash, change| {
        let old = hash.value(name).map_or(Some(LongDouble::ZERO), LongDouble::parse).ok_or(NOT_A_FLOAT)?;
        let sum = Some(old + step).filter(|sum| sum.is_finite()).ok_or(Error::NOT_FINITE)?.to_text();
        set_value(hash, change, name, sum.as_ref(), Event::Hincrbyfloat);
        Ok(sum)
    })?;
    db.log(&[b"HSETEX", key.bytes, b"KEEPTTL", b"FIELDS", b"1", name, sum.as_ref()]);
    reply.bulk(sum);
    Ok(())
}

pub fn hdel(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(remove_fields(db, args.key()?, args.rest(), |_, _| {})?);
    Ok(())
}

pub fn hgetdel(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    let names = unless_wrong_type(only_fields(args), db, key)?;
    reply.array(names.len());
    if remove_fields(db, key, names, |hash, name| reply.bulk_or_null(hash.value(name)))? > 0 {
        log_removal(db, key, names.iter().copied());
    }
    Ok(())
}

pub fn log_removal<'a>(db: &mut Db, key: Key<'a>, names: impl Iterator<Item = &'a [u8]>) {
    db.log_with(&[b"HDEL", key.bytes], names);
}

/// `key field value [field value ...]`. Counts the new fields.
#[inline]
fn store_pairs(db: &mut Db, args: &mut Args, command: &str) -> Result<usize> {
    let key = args.key()?;
    let (pairs, []) = args.rest().as_chunks() else { return Err(Error::arity(command)) };
    db.change_fields(key, pairs.iter().map(|[name, _]| name), |hash, change| {
        let mut added = 0;
        for &[name, value] in pairs {
            added += usize::from(hash.insert(Field { name, value, deadline: None }));
            change.field(name);
        }
        change.report(Event::Hset);
        Ok(added)
    })
}

#[inline]
fn set_value(hash: &mut Hash, change: &mut Change, name: &[u8], value: &[u8], event: Event) {
    hash.set_value(name, value);
    change.field(name);
    change.report(event);
}

/// Counts the fields that were there. `before` is called ahead of each removal.
#[inline]
fn remove_fields(db: &mut Db, key: Key, names: &[&[u8]], mut before: impl FnMut(&Hash, &[u8])) -> Result<usize> {
    db.change_fields(key, names, |hash, change| {
        let mut removed = 0;
        for name in names {
            before(hash, name);
            removed += usize::from(change.remove_field(hash, name));
        }
        if removed > 0 {
            change.report(Event::Hdel);
        }
        Ok(removed)
    })
}
