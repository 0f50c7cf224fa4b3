//! Taking members from either end, with or without waiting for them.

use super::{End, reply_scored};
use crate::clock::Millis;
use crate::collections::sorted_set::SortedSet;
use crate::collections::value::Kind;
use crate::commands::prelude::*;
use crate::commands::shared::mpop::MultiPop;
use crate::commands::shared::timeout;
use crate::keyspace::Wait;

/// How a reply presents what was taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Flat,
    Pairs,
    KeyThenFlat,
    KeyThenPairs,
}

pub fn zpop(db: &mut Db, args: &mut Args, reply: &mut Reply, end: End) -> Result<()> {
    let key = args.key()?;
    let (count, shape) = match args.len() {
        0 => (1, Shape::Flat),
        1 => (args.at_least(0, Error::NOT_POSITIVE)?, if reply.is_resp3() { Shape::Pairs } else { Shape::Flat }),
        _ => return Err(Error::SYNTAX),
    };
    if pop(db, reply, key, end, count, shape)?.is_none() {
        reply.array(0);
    }
    Ok(())
}

pub fn bzpop(db: &mut Db, args: &mut Args, reply: &mut Reply, end: End) -> Result<()> {
    let keys = args.several(args.len() - 1)?;
    let deadline = timeout::after_seconds(args.bytes()?, db.now())?;
    pop_or_wait(db, reply, &MultiPop { keys, end, count: 1 }, Shape::KeyThenFlat, deadline)
}

pub fn zmpop(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    if !pop_first(db, reply, &MultiPop::parse(args, parse_end)?, Shape::KeyThenPairs)? {
        reply.null_array();
    }
    Ok(())
}

pub fn bzmpop(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (seconds, request) = (args.bytes()?, MultiPop::parse(args, parse_end)?);
    let deadline = timeout::after_seconds(seconds, db.now())?;
    pop_or_wait(db, reply, &request, Shape::KeyThenPairs, deadline)
}

fn parse_end(args: &mut Args) -> Result<End> {
    match args.keyword().as_deref() {
        Some(b"MIN") => Ok(End::Min),
        Some(b"MAX") => Ok(End::Max),
        _ => Err(Error::SYNTAX),
    }
}

fn pop_or_wait(
    db: &mut Db,
    reply: &mut Reply,
    request: &MultiPop<End>,
    shape: Shape,
    deadline: Option<Millis>,
) -> Result<()> {
    if !pop_first(db, reply, request, shape)? && !db.wait(|| Wait::new(request.keys, Kind::SortedSet, deadline)) {
        reply.null_array();
    }
    Ok(())
}

/// Pops from the first key that exists, if one does, and logs that as a command that cannot block.
fn pop_first(db: &mut Db, reply: &mut Reply, request: &MultiPop<End>, shape: Shape) -> Result<bool> {
    for &key in request.keys {
        if let Some(count) = pop(db, reply, Key::new(key), request.end, request.count, shape)? {
            let name = if request.end == End::Min { b"ZPOPMIN" } else { b"ZPOPMAX" };
            match shape {
                Shape::KeyThenFlat => db.log(&[name, key]),
                _ => db.log(&[name, key, itoa::Buffer::new().format(count).as_bytes()]),
            }
            return Ok(true);
        }
    }
    Ok(false)
}

/// Says how many members it took. If the key is missing, it writes no reply.
fn pop(db: &mut Db, reply: &mut Reply, key: Key, end: End, count: usize, shape: Shape) -> Result<Option<usize>> {
    db.change_existing::<SortedSet, _>(key, |set, change| {
        let ranks = end.take(0..set.len(), 0, count);
        let count = ranks.len();
        match shape {
            Shape::Flat => reply.array(2 * count),
            Shape::Pairs => reply.array(count),
            Shape::KeyThenFlat => {
                reply.array(1 + 2 * count);
                reply.bulk(key.bytes);
            }
            Shape::KeyThenPairs => {
                reply.array(2);
                reply.bulk(key.bytes);
                reply.array(count);
            }
        }
        let paired = matches!(shape, Shape::Pairs | Shape::KeyThenPairs);
        end.walk(set.range(ranks.clone())).for_each(|member| reply_scored(reply, member, paired));
        if count > 0 {
            set.remove_range(ranks);
            change.report(if end == End::Min { Event::Zpopmin } else { Event::Zpopmax });
        }
        Ok(count)
    })
}
