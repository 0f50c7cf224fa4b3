//! Being done with entries: acknowledging them, deleting them, or both.

use super::ids::{self, Ids};
use super::trim::accept_references;
use crate::collections::stream::{Contents, Id, References, Stream};
use crate::commands::prelude::*;

const BAD_ID_COUNT: Error = Error::new("ERR Number of IDs must be a positive integer");
const TOO_FEW_IDS: Error = Error::new("ERR The `numids` parameter must match the number of arguments");
const NO_IDS: Error = Error::new("ERR IDS option is required");

/// What XDELEX and XACKDEL answer for an ID.
#[derive(Clone, Copy)]
enum Fate {
    Missing = -1,
    Deleted = 1,
    StillNeeded = 2,
}

pub fn xack(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, group) = (args.key()?, args.bytes()?);
    db.get::<Stream>(key)?;
    let mut acknowledged = Ids::new();
    db.change_existing::<Stream, _>(key, |stream, change| {
        let Some(group) = stream.groups.get_mut(group) else { return Ok(()) };
        acknowledged = ids::all(args.rest())?;
        acknowledged.retain(|id| group.acknowledge(*id));
        if !acknowledged.is_empty() {
            change.report_silently();
        }
        Ok(())
    })?;
    if !acknowledged.is_empty() {
        db.log(args.request());
        db.release(key, acknowledged.iter().map(|&id| id..=id));
    }
    reply.count(acknowledged.len());
    Ok(())
}

pub fn xdel(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    let (is_feed, mut dropped) = (db.is_feed(key), 0);
    let count = db.change_existing::<Stream, _>(key, |stream, change| {
        let delete = |id: &&Id| {
            // Only in a replay does a feed hold an entry that is not needed, which it then had let go of by itself.
            if is_feed && !stream.needs(**id) {
                return stream.entries.forget(**id);
            }
            let was_there = stream.entries.delete(**id);
            dropped += usize::from(was_there);
            was_there
        };
        let count = ids::all(args.rest())?.iter().filter(delete).count();
        if count > 0 {
            change.report(Event::Xdel);
        }
        Ok(count)
    })?;
    db.count_dropped(key, dropped);
    reply.count(count.unwrap_or(0));
    Ok(())
}

pub fn xdelex(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    db.peek::<Stream>(key)?;
    let (references, ids) = parse_deletion(args)?;
    decide_each(db, key, ids, reply, |stream, id, outcome| {
        outcome.changed |=
            references == References::Delete && stream.groups.values().any(|group| group.pending(id).is_some());
        if !stream.let_go(id, references) {
            Fate::StillNeeded
        } else if stream.entries.delete(id) {
            outcome.dropped += 1;
            Fate::Deleted
        } else {
            Fate::Missing
        }
    })
}

pub fn xackdel(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, group) = (args.key()?, args.bytes()?);
    let has_group = db.get::<Stream>(key)?.is_some_and(|stream| stream.groups.contains_key(group));
    let (references, ids) = parse_deletion(args)?;
    if !has_group {
        reply_all_missing(reply, ids.len());
        return Ok(());
    }
    decide_each(db, key, ids, reply, |stream, id, outcome| {
        if !stream.groups.get_mut(group).is_some_and(|group| group.acknowledge(id)) {
            return Fate::Missing;
        }
        outcome.changed = true;
        let is_needed = stream.needs(id);
        if !stream.let_go(id, references) {
            return Fate::StillNeeded;
        }
        outcome.dropped += usize::from(stream.entries.delete(id) && is_needed);
        Fate::Deleted
    })
}

/// `[KEEPREF | DELREF | ACKED] IDS count id [id ...]`, in any order.
fn parse_deletion<'a>(args: &mut Args<'a>) -> Result<(References, &'a [&'a [u8]])> {
    let (mut references, mut ids) = (None, None);
    while let Some(option) = args.keyword() {
        if &*option == b"IDS" {
            let count = args.at_least(1, BAD_ID_COUNT)?;
            ids = Some(args.several(count).map_err(|_| TOO_FEW_IDS)?);
        } else if !accept_references(&mut references, &option) {
            return Err(Error::SYNTAX);
        }
    }
    Ok((references.unwrap_or_default(), ids.ok_or(NO_IDS)?))
}

#[derive(Default)]
struct Outcome {
    /// A pending list has changed.
    changed: bool,
    /// How many entries were deleted before every group had acknowledged them.
    dropped: usize,
}

/// Replies with each ID's fate.
fn decide_each(
    db: &mut Db,
    key: Key,
    ids: &[&[u8]],
    reply: &mut Reply,
    decide: impl Fn(&mut Contents, Id, &mut Outcome) -> Fate,
) -> Result<()> {
    let mut outcome = Outcome::default();
    let found = db.change_existing::<Stream, _>(key, |stream, change| {
        let len = stream.entries.len();
        reply.array(ids.len());
        ids::all(ids)?.iter().for_each(|&id| reply.int(decide(stream, id, &mut outcome) as i64));
        if stream.entries.len() < len {
            change.report(Event::Xdel);
        } else if outcome.changed {
            change.report_silently();
        }
        Ok(())
    })?;
    db.count_dropped(key, outcome.dropped);
    if found.is_none() {
        reply_all_missing(reply, ids.len());
    }
    Ok(())
}

fn reply_all_missing(reply: &mut Reply, count: usize) {
    reply.array(count);
    (0..count).for_each(|_| reply.int(Fate::Missing as i64));
}
