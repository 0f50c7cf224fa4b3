//! XREAD and XREADGROUP.

use std::ops::Range;

use smallvec::SmallVec;

use super::handover::{Handover, Recipient};
use super::ids::{self, Ids};
use super::{no_key_or_group, reply_id_and_fields, reply_record, reply_records};
use crate::clock::Millis;
use crate::collections::stream::{Id, Record, Stream};
use crate::collections::value::Kind;
use crate::commands::prelude::*;
use crate::commands::shared::timeout;
use crate::keyspace::Wait;
use crate::protocol::{Keyword, Words};

const NO_GROUP_OPTION: Error = Error::new("ERR Missing GROUP option for XREADGROUP");
const IDLE_NOT_INTEGER: Error = Error::new("ERR min-idle-time is not an integer or out of range");
const IDLE_NEGATIVE: Error = Error::new("ERR min-idle-time must be a positive integer");
const UNREAD_NEEDS_GROUP: Error =
    Error::new("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.");

/// What `>` stands for. No entry comes after it, so it means nothing else.
const UNREAD: Id = Id::MAX;

#[derive(Default)]
struct Options<'a> {
    count: usize,
    /// Present with BLOCK, and holds the deadline.
    block: Option<Option<Millis>>,
    /// The names of the group and the consumer.
    reader: Option<[&'a [u8]; 2]>,
    claim: Option<Millis>,
    no_ack: bool,
    keys: &'a [&'a [u8]],
    ids: &'a [&'a [u8]],
}

pub fn xread(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let options = Options::parse(args, db.now(), false)?;
    let mut sources = SmallVec::<[(Key, Id); 4]>::new();
    for (key, &id) in options.keys.iter().map(|key| Key::new(key)).zip(options.ids) {
        let entries = db.get::<Stream>(key)?.map(|stream| &stream.entries);
        let after = match id {
            b"$" => entries.map(|entries| entries.last_id),
            b"+" => entries.and_then(|entries| entries.last()?.id.previous()),
            b">" => return Err(UNREAD_NEEDS_GROUP),
            _ => Some(ids::exact(id)?),
        };
        sources.push((key, after.unwrap_or_default()));
    }
    let served = reply_streams(reply, &sources, |reply, key, after| {
        let Some(stream) = db.get::<Stream>(key)? else { return Ok(false) };
        Ok(reply_records(reply, stream.entries.after(after).take(options.count)) > 0)
    })?;
    // `$` must go on meaning what it means now.
    let request = || {
        let mut words: Words = args.request()[..args.request().len() - sources.len()].iter().copied().collect();
        for (&id, (_, after)) in options.ids.iter().zip(&sources) {
            if id == b"$" { words.push(&after.text()) } else { words.push(id) }
        }
        Some(words)
    };
    let wait = |deadline| Wait { request: request(), ..Wait::new(options.keys, Kind::Stream, deadline) };
    if !served && !options.block.is_some_and(|deadline| db.wait(|| wait(deadline))) {
        reply.null_array();
    }
    Ok(())
}

pub fn xreadgroup(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let now = db.now();
    let options = Options::parse(args, now, true)?;
    let [group, consumer] = options.reader.ok_or(NO_GROUP_OPTION)?;
    let mut sources = SmallVec::<[(Key, Id); 4]>::new();
    for (key, &id) in options.keys.iter().map(|key| Key::new(key)).zip(options.ids) {
        if !db.get::<Stream>(key)?.is_some_and(|stream| stream.groups.contains_key(group)) {
            return Err(no_key_or_group(key, group, " in XREADGROUP with GROUP option"));
        }
        let after = match id {
            b">" => UNREAD,
            b"$" | b"+" => return Err(meaningless_in_group(char::from(id[0]))),
            _ => ids::exact(id)?,
        };
        sources.push((key, after));
    }
    let served = reply_streams(reply, &sources, |reply, key, after| {
        let (is_served, handed) = Recipient { key, group, consumer }.serve(db, now, |handover| {
            let start = handover.group.last_delivered;
            let count = reply.counted(Reply::array, |reply| match after.next() {
                Some(start) => read_history(handover, start, options.count, reply),
                None => read_unread(handover, &options, reply),
            });
            (count > 0 || after != UNREAD, start..=handover.group.last_delivered)
        })?;
        if options.no_ack && is_served {
            db.release(key, [handed]);
        }
        Ok(is_served)
    })?;
    if served {
        return Ok(());
    }
    let wait = |deadline| Wait { notices_removal: true, ..Wait::new(options.keys, Kind::Stream, deadline) };
    if !options.block.is_some_and(|deadline| db.wait(|| wait(deadline))) {
        reply.null_array();
    } else if let Some(min_idle) = options.claim {
        for (key, _) in sources {
            db.change_existing::<Stream, _>(key, |stream, _| {
                stream.watch_idle(group, min_idle, now);
                Ok(())
            })?;
        }
    }
    Ok(())
}

/// The first half of the words after STREAMS.
pub fn find_keys(words: &[&[u8]]) -> Range<usize> {
    let mut at = 1;
    while let Some(word) = words.get(at) {
        at += match &*Keyword::new(word) {
            b"STREAMS" if (words.len() - at) % 2 == 1 => return at + 1..at + 1 + (words.len() - at) / 2,
            b"GROUP" => 3,
            b"COUNT" | b"BLOCK" | b"CLAIM" => 2,
            b"NOACK" => 1,
            _ => break,
        };
    }
    0..0
}

/// Writes each stream's name and what `read` gives, unless it says that it has nothing. Writes nothing at all, and
/// returns false, if no stream has anything.
#[inline]
fn reply_streams(
    reply: &mut Reply,
    sources: &[(Key, Id)],
    mut read: impl FnMut(&mut Reply, Key, Id) -> Result<bool>,
) -> Result<bool> {
    let (start, mut failure) = (reply.mark(), Ok(()));
    let served = reply.counted(if reply.is_resp3() { Reply::map } else { Reply::array }, |reply| {
        let mut served = 0;
        for &(key, after) in sources {
            let mark = reply.mark();
            if !reply.is_resp3() {
                reply.array(2);
            }
            reply.bulk(key.bytes);
            match read(reply, key, after) {
                Ok(true) => served += 1,
                Ok(false) => reply.rewind(mark),
                Err(error) => failure = Err(error),
            }
            if reply.is_too_large() {
                break;
            }
        }
        served
    });
    if served == 0 {
        reply.rewind(start);
    }
    failure.map(|()| served > 0)
}

/// With CLAIM the idle entries, and then those that the group has not read.
#[inline]
fn read_unread(handover: &mut Handover, options: &Options, reply: &mut Reply) -> usize {
    let mut count = options.claim.map_or(0, |min_idle| claim_idle(handover, min_idle, options.count, reply));
    let entries = handover.entries;
    for record in entries.after(handover.group.last_delivered).take(options.count - count) {
        handover.group.advance(record.id, entries);
        if !options.no_ack {
            handover.deliver(record.id, 1);
        }
        match options.claim {
            Some(_) => reply_with_history(reply, record, 0, 0),
            None => reply_record(reply, record),
        }
        count += 1;
    }
    count
}

fn claim_idle(handover: &mut Handover, min_idle: Millis, most: usize, reply: &mut Reply) -> usize {
    let (entries, now) = (handover.entries, handover.now);
    // Passing over orphans here costs about as much as freeing them.
    handover.group.sweep(usize::MAX);
    let idle = handover.group.pending_by_age().take_while(|(_, time)| now - time >= min_idle);
    let records: Vec<_> = idle.filter_map(|(id, _)| entries.get(id)).take(most).collect();
    for &record in &records {
        let pending = handover.group.pending(record.id).expect("it was just listed");
        reply_with_history(reply, record, (now - pending.delivered_at).max(0), pending.delivery_count);
        handover.deliver(record.id, pending.delivery_count + 1);
    }
    records.len()
}

/// The consumer's own pending entries.
fn read_history(handover: &mut Handover, start: Id, most: usize, reply: &mut Reply) -> usize {
    let ids: Ids = handover.group.consumer(handover.consumer).pending_from(start).take(most).collect();
    for &id in &ids {
        if let Some((record, pending)) = handover.entries.get(id).zip(handover.group.pending(id)) {
            reply_record(reply, record);
            handover.redeliver(id, pending.delivery_count + 1);
        } else {
            reply.array(2);
            reply.bulk(&*id.text());
            reply.null_array();
        }
    }
    ids.len()
}

fn reply_with_history(reply: &mut Reply, record: Record, idle: Millis, delivery_count: u64) {
    reply.array(4);
    reply_id_and_fields(reply, record);
    reply.int(idle);
    reply.int(delivery_count as i64);
}

impl<'a> Options<'a> {
    #[inline]
    fn parse(args: &mut Args<'a>, now: Millis, is_group: bool) -> Result<Options<'a>> {
        let mut options = Options { count: usize::MAX, ..Options::default() };
        loop {
            let option = args.keyword().ok_or(Error::SYNTAX)?;
            match (&*option, args.len()) {
                (b"COUNT", _) => options.count = args.int()?.try_into().ok().filter(|&n| n > 0).unwrap_or(usize::MAX),
                (b"BLOCK", _) => options.block = Some(timeout::after_millis(args.bytes()?, now)?),
                (b"STREAMS", words @ 1..) if words % 2 == 1 => return Err(unbalanced(is_group)),
                (b"STREAMS", words @ 1..) => {
                    (options.keys, options.ids) = args.rest().split_at(words / 2);
                    return Ok(options);
                }
                (b"GROUP", 2..) | (b"CLAIM", 1..) | (b"NOACK", _) if !is_group => {
                    let rest = b" option is only supported by XREADGROUP. You called XREAD instead.";
                    return Err(Error::join(&[b"ERR The ", &option, rest]));
                }
                (b"GROUP", _) => options.reader = Some([args.bytes()?, args.bytes()?]),
                (b"CLAIM", _) => match args.int_or(IDLE_NOT_INTEGER)? {
                    ..0 => return Err(IDLE_NEGATIVE),
                    min_idle => options.claim = Some(min_idle),
                },
                (b"NOACK", _) => options.no_ack = true,
                _ => return Err(Error::SYNTAX),
            }
        }
    }
}

#[cold]
fn unbalanced(is_group: bool) -> Error {
    let (name, ids) = if is_group { ("xreadgroup", "an ID or '>'") } else { ("xread", "an ID, '+', or '$'") };
    format!("ERR Unbalanced '{name}' list of streams: for each stream key {ids} must be specified.").into()
}

#[cold]
fn meaningless_in_group(id: char) -> Error {
    Error::from(format!(
        "ERR The {id} ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer \
         by specifying a proper ID, or use the > ID to get new messages. The {id} ID would just return an empty \
         result set."
    ))
}
