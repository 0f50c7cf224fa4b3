//! Pushing, popping and moving at the ends of lists. A command that can block is logged as one that cannot.

use smallvec::SmallVec;

use crate::clock::Millis;
use crate::collections::list::{Elements, End, List};
use crate::collections::value::Kind;
use crate::commands::prelude::*;
use crate::commands::shared::mpop::MultiPop;
use crate::commands::shared::timeout;
use crate::keyspace::{Change, Wait};

pub fn lpush(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(db.change(args.key()?, push(End::Left, args.rest()))?);
    Ok(())
}

pub fn rpush(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(db.change(args.key()?, push(End::Right, args.rest()))?);
    Ok(())
}

pub fn lpushx(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(db.change_existing(args.key()?, push(End::Left, args.rest()))?.unwrap_or(0));
    Ok(())
}

pub fn rpushx(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(db.change_existing(args.key()?, push(End::Right, args.rest()))?.unwrap_or(0));
    Ok(())
}

pub fn lpop(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    pop(db, args, reply, End::Left)
}

pub fn rpop(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    pop(db, args, reply, End::Right)
}

pub fn blpop(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    pop_or_wait(db, args, reply, End::Left)
}

pub fn brpop(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    pop_or_wait(db, args, reply, End::Right)
}

pub fn lmpop(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    if !pop_from_first(db, &MultiPop::parse(args, parse_end)?, reply)? {
        reply.null_array();
    }
    Ok(())
}

pub fn blmpop(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (seconds, request) = (args.bytes()?, MultiPop::parse(args, parse_end)?);
    let deadline = timeout::after_seconds(seconds, db.now())?;
    if !pop_from_first(db, &request, reply)? && !wait(db, request.keys, deadline) {
        reply.null_array();
    }
    Ok(())
}

pub fn lmove(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (source, destination) = (args.key()?, args.key()?);
    Move { source, destination, from: parse_end(args)?, to: parse_end(args)? }.or_null(db, reply)
}

pub fn blmove(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (source, destination) = (args.key()?, args.key()?);
    Move { source, destination, from: parse_end(args)?, to: parse_end(args)? }.or_wait(db, args, reply, b"LMOVE")
}

pub fn rpoplpush(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    Move { source: args.key()?, destination: args.key()?, from: End::Right, to: End::Left }.or_null(db, reply)
}

pub fn brpoplpush(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (source, destination) = (args.key()?, args.key()?);
    Move { source, destination, from: End::Right, to: End::Left }.or_wait(db, args, reply, b"RPOPLPUSH")
}

/// The edit that adds `elements` and gives the new length.
#[inline]
fn push(end: End, elements: &[&[u8]]) -> impl FnOnce(&mut List, &mut Change) -> Result<usize> {
    move |list, change| {
        elements.iter().for_each(|element| list.push(end, element));
        change.report(if end == End::Left { Event::Lpush } else { Event::Rpush });
        Ok(list.len())
    }
}

#[inline]
fn pop(db: &mut Db, args: &mut Args, reply: &mut Reply, end: End) -> Result<()> {
    let key = args.key()?;
    if args.len() > 1 {
        return Err(Error::arity(if end == End::Left { "lpop" } else { "rpop" }));
    }
    if args.is_done() {
        if take(db, key, end, 1, |mut taken| reply.bulk_or_null(taken.next()))?.is_none() {
            reply.null();
        }
    } else if take(db, key, end, args.at_least(0, Error::NOT_POSITIVE)?, |taken| reply.bulks(taken))?.is_none() {
        reply.null_array();
    }
    Ok(())
}

fn pop_or_wait(db: &mut Db, args: &mut Args, reply: &mut Reply, end: End) -> Result<()> {
    let keys = args.several(args.len() - 1)?;
    let deadline = timeout::after_seconds(args.bytes()?, db.now())?;
    for &name in keys {
        let show = |mut taken: Taken| {
            reply.array(2);
            reply.bulk(name);
            reply.bulk_or_null(taken.next());
        };
        if take(db, Key::new(name), end, 1, show)?.is_some() {
            db.log(&[pop_command(end), name]);
            return Ok(());
        }
    }
    if !wait(db, keys, deadline) {
        reply.null_array();
    }
    Ok(())
}

/// Replies and returns true if one of the lists exists.
fn pop_from_first(db: &mut Db, request: &MultiPop<End>, reply: &mut Reply) -> Result<bool> {
    for &name in request.keys {
        let show = |taken: Taken| {
            reply.array(2);
            reply.bulk(name);
            reply.bulks(taken);
        };
        if let Some(count) = take(db, Key::new(name), request.end, request.count, show)? {
            db.log(&[pop_command(request.end), name, itoa::Buffer::new().format(count).as_bytes()]);
            return Ok(true);
        }
    }
    Ok(false)
}

type Taken<'a> = std::iter::Take<Elements<'a>>;

/// Shows up to `limit` elements and removes them. Gives their number, if the list exists.
#[inline]
fn take(db: &mut Db, key: Key, end: End, limit: usize, show: impl FnOnce(Taken)) -> Result<Option<usize>> {
    db.change_existing::<List, _>(key, |list, change| {
        let count = limit.min(list.len());
        show(list.iter_from(end).take(count));
        if count > 0 {
            list.cut(end, count);
            change.report(if end == End::Left { Event::Lpop } else { Event::Rpop });
        }
        Ok(count)
    })
}

struct Move<'a> {
    source: Key<'a>,
    destination: Key<'a>,
    from: End,
    to: End,
}

impl Move<'_> {
    fn or_null(&self, db: &mut Db, reply: &mut Reply) -> Result<()> {
        if !self.attempt(db, reply)? {
            reply.null();
        }
        Ok(())
    }

    /// The time-out is the last argument. `command` takes the others, and does not wait.
    fn or_wait(&self, db: &mut Db, args: &mut Args, reply: &mut Reply, command: &[u8]) -> Result<()> {
        let deadline = timeout::after_seconds(args.bytes()?, db.now())?;
        if self.attempt(db, reply)? {
            let mut record = SmallVec::<[_; 6]>::from_slice(args.request());
            record[0] = command;
            db.log(&record[..record.len() - 1]);
        } else if !wait(db, &[self.source.bytes], deadline) {
            reply.null();
        }
        Ok(())
    }

    /// Replies and returns true if the source exists. Pushing first keeps a list that is rotated from vanishing.
    fn attempt(&self, db: &mut Db, reply: &mut Reply) -> Result<bool> {
        let outermost = db.peek::<List>(self.source)?.and_then(|list| list.iter_from(self.from).next());
        let Some(element) = outermost.map(SmallVec::<[u8; 128]>::from_slice) else { return Ok(false) };
        db.change(self.destination, push(self.to, &[&element]))?;
        take(db, self.source, self.from, 1, |_| reply.bulk(&element))?;
        Ok(true)
    }
}

fn wait(db: &mut Db, keys: &[&[u8]], deadline: Option<Millis>) -> bool {
    db.wait(|| Wait::new(keys, Kind::List, deadline))
}

fn parse_end(args: &mut Args) -> Result<End> {
    if args.accept("LEFT") {
        return Ok(End::Left);
    }
    args.accept("RIGHT").then_some(End::Right).ok_or(Error::SYNTAX)
}

fn pop_command(end: End) -> &'static [u8] {
    if end == End::Left { b"LPOP" } else { b"RPOP" }
}
