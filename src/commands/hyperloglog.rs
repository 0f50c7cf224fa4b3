//! HyperLogLog: counting distinct elements approximately, in at most 12 KiB.

use super::prelude::*;
use crate::collections::hyperloglog::{self, Fault, Registers, Sketch};
use crate::collections::string::Str;
use crate::keyspace::{Change, Conditions};

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "hyperloglog", categories: category::HYPERLOGLOG, rows: &[
    row("pfadd", -2, WRITE | DENYOOM | FAST, &[key_at(1, RW | INSERT)], pfadd)
        .doc("key [element ...]", "Shows elements to a HyperLogLog."),
    row("pfcount", -2, READONLY | MAY_REPLICATE, &[key_range(1, -1, 1, RW | ACCESS)], pfcount)
        .doc("key [key ...]", "Estimates how many distinct elements some HyperLogLogs have seen."),
    row("pfmerge", -2, WRITE | DENYOOM, &[key_at(1, RW | ACCESS | INSERT), key_range(2, -1, 1, RO | ACCESS)], pfmerge)
        .doc("destkey [sourcekey ...]", "Adds to a HyperLogLog all that others have seen."),
]};

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        Error::new(match fault {
            Fault::NotASketch => "WRONGTYPE Key is not a valid HyperLogLog string value.",
            Fault::Corrupt => "INVALIDOBJ Corrupted HLL object detected",
        })
    }
}

fn pfadd(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, sparse_limit) = (args.key()?, db.config().hll_sparse_max_bytes);
    let add = |is_new: bool| {
        let elements = args.rest();
        move |value: &mut Str, change: &mut Change| {
            if is_new {
                value.set(hyperloglog::EMPTY);
            }
            let changed = hyperloglog::add(value, elements, sparse_limit)? || is_new;
            if changed {
                change.report(Event::Pfadd);
            }
            Ok(changed)
        }
    };
    reply.flag(match db.change_existing(key, add(false))? {
        Some(changed) => changed,
        None => db.change(key, add(true))?,
    });
    Ok(())
}

fn pfcount(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.int(if args.len() == 1 { count_one(db, args.key()?)? } else { count_union(db, args.rest())? });
    Ok(())
}

fn pfmerge(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (mut union, sparse_limit) = (Registers::default(), db.config().hll_sparse_max_bytes);
    include(db, args.rest(), &mut union)?;
    db.change::<Str, _>(args.key()?, |value, change| {
        // An empty string that was there before has been refused already.
        if value.bytes().is_empty() {
            value.set(hyperloglog::EMPTY);
        }
        hyperloglog::store_union(value, &union, sparse_limit)?;
        change.report(Event::Pfadd);
        Ok(())
    })?;
    reply.ok();
    Ok(())
}

/// A fresh estimate is kept in the string. That is a change, with no event.
fn count_one(db: &mut Db, key: Key) -> Result<i64> {
    let Some(value) = db.get::<Str>(key)? else { return Ok(0) };
    let sketch = Sketch::new(value.bytes())?;
    if let Some(count) = sketch.cached_count() {
        return Ok(count);
    }
    let count = sketch.count()?;
    if db.conditions().contains(Conditions::LOG_FAILS) {
        return Ok(count);
    }
    db.change::<Str, _>(key, |value, change| {
        hyperloglog::store_count(value, count);
        change.report_silently();
        Ok(())
    })?;
    db.disturb(key);
    Ok(count)
}

fn count_union(db: &mut Db, keys: &[&[u8]]) -> Result<i64> {
    let mut union = Registers::default();
    include(db, keys, &mut union)?;
    Ok(union.count())
}

fn include(db: &mut Db, keys: &[&[u8]], union: &mut Registers) -> Result<()> {
    for key in keys {
        if let Some(value) = db.get::<Str>(Key::new(key))? {
            union.include(Sketch::new(value.bytes())?)?;
        }
    }
    Ok(())
}
