//! Listing, copying, counting and removing ranges.

use std::ops::Range;

use super::bounds::{Bounds, By};
use super::{End, reply_members, store};
use crate::collections::sorted_set::SortedSet;
use crate::collections::value::Value;
use crate::commands::prelude::*;

const LIMIT_ON_RANKS: Error =
    Error::new("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX");
const SCORES_OF_NAMES: Error = Error::new("ERR syntax error, WITHSCORES not supported in combination with BYLEX");

pub fn zrange(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    Query::parse(args, None, None, true)?.list(db, reply)
}

/// The older commands, whose names say what ZRANGE's options do.
pub fn fixed_range(db: &mut Db, args: &mut Args, reply: &mut Reply, by: By, from: End) -> Result<()> {
    Query::parse(args, Some(by), Some(from), true)?.list(db, reply)
}

pub fn zrangestore(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (destination, query) = (args.key()?, Query::parse(args, None, None, false)?);
    let result = match db.get::<SortedSet>(query.key)? {
        Some(set) => SortedSet::entry(destination.bytes, set.range(query.ranks(set))),
        None => SortedSet::create(destination.bytes),
    };
    store(db, reply, destination, result, Event::Zrangestore);
    Ok(())
}

pub fn count(db: &mut Db, args: &mut Args, reply: &mut Reply, by: By) -> Result<()> {
    let (key, bounds) = (args.key()?, Bounds::parse(by, End::Min, args.bytes()?, args.bytes()?)?);
    reply.count(db.get::<SortedSet>(key)?.map_or(0, |set| bounds.ranks(set).len()));
    Ok(())
}

pub fn remove_range(db: &mut Db, args: &mut Args, reply: &mut Reply, by: By) -> Result<()> {
    let (key, bounds) = (args.key()?, Bounds::parse(by, End::Min, args.bytes()?, args.bytes()?)?);
    let event = match by {
        By::Rank => Event::Zremrangebyrank,
        By::Score => Event::Zremrangebyscore,
        By::Name => Event::Zremrangebylex,
    };
    let outcome = db.change_existing::<SortedSet, _>(key, |set, change| {
        let ranks = bounds.ranks(set);
        let (removed, is_all) = (ranks.len(), ranks.len() == set.len());
        if removed > 0 {
            change.report(event);
            if !is_all {
                set.remove_range(ranks);
            }
        }
        Ok((removed, is_all))
    })?;
    let (removed, is_all) = outcome.unwrap_or_default();
    if is_all {
        // Removing the key frees a large set in the background.
        db.remove(key);
    }
    reply.count(removed);
    Ok(())
}

struct Query<'a> {
    key: Key<'a>,
    bounds: Bounds<'a>,
    from: End,
    skip: usize,
    count: usize,
    with_scores: bool,
}

impl<'a> Query<'a> {
    /// Options may settle `by` and `from` if the command has not.
    #[inline]
    fn parse(args: &mut Args<'a>, mut by: Option<By>, mut from: Option<End>, lists: bool) -> Result<Query<'a>> {
        let (key, first, last) = (args.key()?, args.bytes()?, args.bytes()?);
        let (mut with_scores, mut skip, mut count) = (false, 0, -1);
        while let Some(option) = args.keyword() {
            match &*option {
                b"WITHSCORES" if lists => with_scores = true,
                b"LIMIT" if args.len() >= 2 => (skip, count) = (args.int()?, args.int()?),
                b"REV" if from.is_none() => from = Some(End::Max),
                b"BYSCORE" if by.is_none() => by = Some(By::Score),
                b"BYLEX" if by.is_none() => by = Some(By::Name),
                _ => return Err(Error::SYNTAX),
            }
        }
        let (by, from) = (by.unwrap_or(By::Rank), from.unwrap_or(End::Min));
        match by {
            By::Rank if count != -1 => return Err(LIMIT_ON_RANKS),
            By::Rank => skip = 0,
            By::Name if with_scores => return Err(SCORES_OF_NAMES),
            _ => {}
        }
        // A negative offset skips everything, and a negative count takes everything.
        let [skip, count] = [skip, count].map(|number| usize::try_from(number).unwrap_or(usize::MAX));
        Ok(Query { key, bounds: Bounds::parse(by, from, first, last)?, from, skip, count, with_scores })
    }

    #[inline]
    fn ranks(&self, set: &SortedSet) -> Range<usize> {
        self.from.take(self.bounds.ranks(set), self.skip, self.count)
    }

    fn list(&self, db: &mut Db, reply: &mut Reply) -> Result<()> {
        match db.get::<SortedSet>(self.key)? {
            Some(set) => reply_members(reply, self.from.walk(set.range(self.ranks(set))), self.with_scores),
            None => reply.array(0),
        }
        Ok(())
    }
}
