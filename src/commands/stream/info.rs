//! XINFO and XPENDING.

use super::{find_group, idempotence, ids, no_group, reply_record, reply_records};
use crate::clock::Millis;
use crate::collections::stream::{Consumer, Entries, Group, Id, Pending, Stream};
use crate::commands::prelude::*;

/// How many entries each list of XINFO STREAM FULL shows unless told.
const DEFAULT_COUNT: usize = 10;

pub fn stream(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let default_window = idempotence::default_window(db.config());
    let stream = db.get::<Stream>(args.key()?)?.ok_or(Error::NO_SUCH_KEY)?;
    let full = match (args.accept("FULL"), args.len()) {
        (is_full, 0) => is_full.then_some(DEFAULT_COUNT),
        (true, 2) if args.accept("COUNT") => Some(match args.int()? {
            0 => usize::MAX,
            count => count.try_into().unwrap_or(DEFAULT_COUNT),
        }),
        _ => return Err(args.bad_subcommand_syntax()),
    };
    let (entries, producers) = (&stream.entries, &stream.producers);
    let window = producers.window().unwrap_or(default_window);
    reply.map(if full.is_some() { 15 } else { 16 });
    field(reply, "length").count(entries.len());
    field(reply, "radix-tree-keys").count(entries.block_count());
    field(reply, "radix-tree-nodes").count(entries.block_count() + 1);
    field(reply, "last-generated-id").bulk(&*entries.last_id.text());
    field(reply, "max-deleted-entry-id").bulk(&*entries.max_deleted_id.text());
    field(reply, "entries-added").int(entries.added as i64);
    field(reply, "recorded-first-entry-id").bulk(&*entries.first_id().text());
    field(reply, "idmp-duration").int(window.seconds as i64);
    field(reply, "idmp-maxsize").count(window.messages);
    field(reply, "pids-tracked").count(producers.producer_count());
    field(reply, "iids-tracked").count(producers.record_count());
    field(reply, "iids-added").int(producers.added as i64);
    field(reply, "iids-duplicates").int(producers.duplicates as i64);
    if let Some(count) = full {
        reply_records(field(reply, "entries"), entries.from(Id::MIN).take(count));
        field(reply, "groups").array(stream.groups.len());
        stream.groups.iter().for_each(|(name, group)| full_group(reply, name, group, entries, count));
        return Ok(());
    }
    field(reply, "groups").count(stream.groups.len());
    for (name, record) in [("first-entry", entries.first()), ("last-entry", entries.last())] {
        match record {
            Some(record) => reply_record(field(reply, name), record),
            None => field(reply, name).null(),
        }
    }
    Ok(())
}

fn full_group(reply: &mut Reply, name: &[u8], group: &Group, entries: &Entries, count: usize) {
    reply.map(8);
    field(reply, "name").bulk(name);
    progress(reply, group, entries);
    field(reply, "pel-count").count(group.pending_count());
    field(reply, "nacked-count").count(group.released_count());
    field(reply, "pending").array(group.pending_count().min(count));
    for (id, pending) in group.pending_from(Id::MIN).take(count) {
        pending_row(reply, id, Some(owner_name(group, pending)), pending.delivered_at, pending);
    }
    field(reply, "consumers").array(group.consumers().len());
    for consumer in group.consumers() {
        reply.map(5);
        field(reply, "name").bulk(&consumer.name);
        field(reply, "seen-time").int(consumer.seen_at);
        field(reply, "active-time").int(consumer.active_at.unwrap_or(-1));
        field(reply, "pel-count").count(consumer.pending_count());
        field(reply, "pending").array(consumer.pending_count().min(count));
        for (id, pending) in owned_from(group, consumer, Id::MIN).take(count) {
            pending_row(reply, id, None, pending.delivered_at, pending);
        }
    }
}

pub fn groups(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let stream = db.get::<Stream>(args.key()?)?.ok_or(Error::NO_SUCH_KEY)?;
    reply.array(stream.groups.len());
    for (name, group) in &stream.groups {
        reply.map(6);
        field(reply, "name").bulk(name);
        field(reply, "consumers").count(group.consumers().len());
        field(reply, "pending").count(group.pending_count());
        progress(reply, group, &stream.entries);
    }
    Ok(())
}

pub fn consumers(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, name, now) = (args.key()?, args.bytes()?, db.now());
    let stream = db.get::<Stream>(key)?.ok_or(Error::NO_SUCH_KEY)?;
    let group = stream.groups.get(name).ok_or_else(|| no_group(key, name))?;
    reply.array(group.consumers().len());
    for consumer in group.consumers() {
        reply.map(4);
        field(reply, "name").bulk(&consumer.name);
        field(reply, "pending").count(consumer.pending_count());
        field(reply, "idle").int(since(consumer.seen_at, now));
        field(reply, "inactive").int(consumer.active_at.map_or(-1, |time| since(time, now)));
    }
    Ok(())
}

pub fn xpending(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, name, now) = (args.key()?, args.bytes()?, db.now());
    match args.len() {
        0 => return find_group(db.get(key)?, key, name).map(|group| sum_up_pending(reply, group)),
        3..=6 => {}
        _ => return Err(Error::SYNTAX),
    }
    let min_idle = if args.accept("IDLE") { args.int()? } else { 0 };
    let (start, end, count) = (args.bytes()?, args.bytes()?, args.int()?.max(0) as usize);
    let (start, end) = (ids::start(start)?, ids::end(end)?);
    let group = find_group(db.get(key)?, key, name)?;
    let rows: &mut dyn Iterator<Item = (Id, Pending)> = match args.next().map(|name| group.find_consumer(name)) {
        None => &mut group.pending_from(start),
        Some(Some(consumer)) => &mut owned_from(group, group.consumer(consumer), start),
        Some(None) => &mut std::iter::empty(),
    };
    let idle = |pending: Pending| pending.owner.map(|_| since(pending.delivered_at, now));
    let rows = rows.take_while(|(id, _)| *id <= end).filter(|row| idle(row.1).is_none_or(|idle| idle >= min_idle));
    reply.counted(Reply::array, |reply| {
        let write = |(id, row)| pending_row(reply, id, Some(owner_name(group, row)), idle(row).unwrap_or(-1), row);
        rows.take(count).map(write).count()
    });
    Ok(())
}

fn sum_up_pending(reply: &mut Reply, group: &Group) {
    reply.array(4);
    reply.count(group.pending_count());
    for id in [group.pending_from(Id::MIN).next().map(|(id, _)| id), group.last_pending()] {
        reply.bulk_or_null(id.map(Id::text).as_deref());
    }
    if group.pending_count() == 0 {
        return reply.null_array();
    }
    let owners = group.consumers().filter(|consumer| consumer.pending_count() > 0);
    reply.array(owners.clone().count());
    for owner in owners {
        reply.bulks([&owner.name, itoa::Buffer::new().format(owner.pending_count()).as_bytes()]);
    }
}

fn progress(reply: &mut Reply, group: &Group, entries: &Entries) {
    field(reply, "last-delivered-id").bulk(&*group.last_delivered.text());
    for (name, number) in [("entries-read", group.entries_read.map(|read| read as i64)), ("lag", group.lag(entries))] {
        match number {
            Some(number) => field(reply, name).int(number),
            None => field(reply, name).null(),
        }
    }
}

fn pending_row(reply: &mut Reply, id: Id, owner: Option<&[u8]>, time: Millis, pending: Pending) {
    reply.array(3 + usize::from(owner.is_some()));
    reply.bulk(&*id.text());
    owner.into_iter().for_each(|owner| reply.bulk(owner));
    reply.int(time);
    reply.int(pending.delivery_count as i64);
}

fn owned_from<'a>(group: &'a Group, consumer: &'a Consumer, start: Id) -> impl Iterator<Item = (Id, Pending)> + 'a {
    consumer.pending_from(start).filter_map(|id| Some((id, group.pending(id)?)))
}

fn owner_name(group: &Group, pending: Pending) -> &[u8] {
    pending.owner.map_or(b"", |owner| &group.consumer(owner).name)
}

/// Never negative, though the clock may have stepped back.
fn since(time: Millis, now: Millis) -> Millis {
    now.saturating_sub(time).max(0)
}

/// Writes a map's key, for its value to follow.
fn field<'a>(reply: &'a mut Reply, name: &str) -> &'a mut Reply {
    reply.bulk(name);
    reply
}
