//! XGROUP.

use super::{idempotence, ids, no_group};
use crate::collections::stream::{Contents, Entries, Group, Stream};
use crate::commands::prelude::*;
use crate::keyspace::{Change, discard};

const NO_STREAM: Error = Error::new(
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the MKSTREAM \
     option to create an empty stream automatically.",
);
const GROUP_EXISTS: Error = Error::new("BUSYGROUP Consumer Group name already exists");
const HAS_PENDING: Error = Error::new(
    "ERR this consumer has pending entries of a feed, which would be lost. Claim or acknowledge them first.",
);
const BAD_ENTRIES_READ: Error = Error::new("ERR value for ENTRIESREAD must be positive or -1");

#[derive(Default)]
struct Options {
    makes_stream: bool,
    entries_read: Option<u64>,
}

pub fn create(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, name, id) = (args.key()?, args.bytes()?, args.bytes()?);
    let (option_words, options) = (args.len(), Options::parse(args, true)?);
    if db.peek::<Stream>(key)?.is_none() && !options.makes_stream {
        return Err(NO_STREAM);
    }
    if option_words > 3 {
        return Err(args.bad_subcommand_syntax());
    }
    let window = idempotence::default_window(db.config());
    // Clients send `$` unless told otherwise, and a feed's entries are waiting for just this group.
    let takes_backlog = id == b"$" && db.guards_feed(key);
    let (id, options) = if takes_backlog { (&b"0"[..], Options::default()) } else { (id, options) };
    db.change::<Stream, _>(key, |stream, change| {
        let id = if id == b"$" { stream.entries.last_id } else { ids::exact(id)? };
        if stream.groups.contains_key(name) {
            return Err(GROUP_EXISTS);
        }
        let group = Group::new(id, options.entries_read(&stream.entries));
        stream.groups.insert(name.into(), group);
        stream.producers.default_window(window);
        change.report(Event::XgroupCreate);
        Ok(())
    })?;
    if takes_backlog {
        db.log(&[b"XGROUP", b"CREATE", key.bytes, name, id]);
    } else {
        db.log(args.request());
        db.abandon(key);
    }
    reply.ok();
    Ok(())
}

pub fn setid(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, name, id) = (args.key()?, args.bytes()?, args.bytes()?);
    let (option_words, options) = (args.len(), Options::parse(args, false)?);
    change_group(db, key, name, |group, entries, change| {
        if option_words > 2 {
            return Err(args.bad_subcommand_syntax());
        }
        group.last_delivered = if id == b"$" { entries.last_id } else { ids::bound(id, 0)? };
        group.entries_read = options.entries_read(entries);
        change.report(Event::XgroupSetid);
        Ok(())
    })?;
    db.log(args.request());
    db.abandon(key);
    reply.ok();
    Ok(())
}

pub fn destroy(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, name) = (args.key()?, args.bytes()?);
    let removed = db.change_existing::<Stream, _>(key, |stream, change| {
        let Some(group) = stream.groups.remove(name) else { return Ok(false) };
        discard(group.memory_usage(1), group);
        change.report(Event::XgroupDestroy);
        Ok(true)
    })?;
    if removed == Some(true) {
        db.log(args.request());
        db.abandon(key);
    }
    reply.flag(removed.ok_or(NO_STREAM)?);
    Ok(())
}

pub fn createconsumer(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, group, name, now) = (args.key()?, args.bytes()?, args.bytes()?, db.now());
    reply.flag(change_group(db, key, group, |group, _, change| {
        let is_new = group.find_consumer(name).is_none();
        if is_new {
            group.add_consumer(name, now);
            change.report(Event::XgroupCreateconsumer);
        }
        Ok(is_new)
    })?);
    Ok(())
}

pub fn delconsumer(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, group, name) = (args.key()?, args.bytes()?, args.bytes()?);
    let (is_feed, now) = (db.guards_feed(key), db.now());
    let removed = db.change_existing::<Stream, _>(key, |stream, change| {
        let found = stream.groups.get(group).ok_or_else(|| no_group(key, group))?;
        let Some(consumer) = found.find_consumer(name) else { return Ok((0, false)) };
        if is_feed && found.consumer(consumer).pending_count() > 0 {
            return Err(HAS_PENDING);
        }
        change.report(Event::XgroupDelconsumer);
        Ok((stream.remove_consumer(group, consumer, now), stream.has_orphans()))
    })?;
    let (count, has_orphans) = removed.ok_or(NO_STREAM)?;
    if has_orphans && db.hides_overdue() {
        db.note_orphans(key);
    }
    reply.count(count);
    Ok(())
}

fn change_group<R>(
    db: &mut Db,
    key: Key,
    name: &[u8],
    edit: impl FnOnce(&mut Group, &Entries, &mut Change) -> Result<R>,
) -> Result<R> {
    db.change_existing::<Stream, _>(key, |stream, change| {
        let Contents { entries, groups, .. } = &mut **stream;
        edit(groups.get_mut(name).ok_or_else(|| no_group(key, name))?, entries, change)
    })?
    .ok_or(NO_STREAM)
}

impl Options {
    fn parse(args: &mut Args, may_make_stream: bool) -> Result<Options> {
        let mut options = Options::default();
        while let Some(option) = args.keyword() {
            match &*option {
                b"MKSTREAM" if may_make_stream => options.makes_stream = true,
                b"ENTRIESREAD" if !args.is_done() => match args.int()? {
                    ..-1 => return Err(BAD_ENTRIES_READ),
                    read => options.entries_read = read.try_into().ok(),
                },
                _ => return Err(args.bad_subcommand_syntax()),
            }
        }
        Ok(options)
    }

    fn entries_read(&self, entries: &Entries) -> Option<u64> {
        self.entries_read.map(|read| read.min(entries.added))
    }
}
