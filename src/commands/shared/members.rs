//! What sets, hashes and sorted sets offer to the commands that scan and sample them.

use smallvec::SmallVec;

use super::scan::{ScanOptions, Scanned, parse_cursor, reply_cursor};
use crate::clock::{Millis, NEVER};
use crate::collections::value::{Kind, Value};
use crate::keyspace::Db;
use crate::protocol::{Args, Reply, Result};

pub trait Members: Value {
    /// A member with its value or score. It reads as the member's name.
    type Member<'a>: AsRef<[u8]>
    where
        Self: 'a;

    /// The option that asks for random members' values, if members have values.
    const WITH_VALUES: Option<&'static str> = None;

    fn count(&self) -> usize;

    fn members(&self) -> impl Iterator<Item = Self::Member<'_>>;

    /// One at random. The collection is not empty.
    fn pick(&self, rng: &mut fastrand::Rng) -> Self::Member<'_>;

    /// As `Table::scan`. A small collection visits all its members, whatever the cursor.
    fn scan_step<'a>(&'a self, cursor: u32, visit: impl FnMut(Self::Member<'a>)) -> Option<u32>;

    fn reply_value(_member: &Self::Member<'_>, _reply: &mut Reply) {}

    /// A scan gives values as strings in both protocols.
    fn reply_scanned_value(member: &Self::Member<'_>, reply: &mut Reply) {
        Self::reply_value(member, reply);
    }

    /// The length of a value, where that can be great.
    fn value_len(_member: &Self::Member<'_>) -> usize {
        0
    }

    fn deadline(_member: &Self::Member<'_>) -> Millis {
        NEVER
    }

    /// A time no later than any member's deadline.
    fn next_due(&self) -> Millis {
        NEVER
    }
}

/// SSCAN, HSCAN and ZSCAN.
pub fn scan_members<T: Members>(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, cursor) = (args.key()?, parse_cursor(args.bytes()?)?);
    let now = db.now();
    let Some(collection) = db.get::<T>(key)? else {
        reply_cursor(reply, 0);
        reply.array(0);
        return Ok(());
    };
    let options = ScanOptions::parse(args, if T::KIND == Kind::Hash { Scanned::Hash } else { Scanned::Members })?;
    let mut found = SmallVec::<[_; 32]>::new();
    let cursor = options.page(cursor, |cursor, seen| {
        let next = collection.scan_step(cursor as u32, |member| {
            *seen += 1;
            if options.matches(member.as_ref()) && T::deadline(&member) >= now {
                found.push(member);
            }
        });
        next.map_or(0, u64::from)
    });
    let with_values = T::WITH_VALUES.is_some() && options.with_values;
    reply_cursor(reply, cursor);
    reply.array(found.len() << usize::from(with_values));
    for member in &found {
        reply.bulk(member);
        if with_values {
            T::reply_scanned_value(member, reply);
        }
    }
    Ok(())
}
