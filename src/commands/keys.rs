//! Commands for keys of any type: finding, removing, renaming and copying them.

use smallvec::SmallVec;

use super::prelude::*;
use super::shared::scan::{ScanOptions, Scanned, parse_cursor, reply_cursor, selects};
use crate::collections::entry::Entry;
use crate::protocol::Words;
use crate::protocol::check_pattern;

const RENAMED: KeySpec = key_at(1, RW | ACCESS | DELETE);

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "generic", categories: category::KEYSPACE, rows: &[
    row("del", -2, WRITE, &[key_range(1, -1, 1, RM | DELETE)], del)
        .doc("key [key ...]", "Removes keys."),
    row("unlink", -2, WRITE | FAST, &[key_range(1, -1, 1, RM | DELETE)], del)
        .doc("key [key ...]", "The same as DEL: both free large values in the background."),
    row("exists", -2, READONLY | FAST, &[key_range(1, -1, 1, RO)], exists)
        .doc("key [key ...]", "Counts how many of the keys exist."),
    row("touch", -2, READONLY | FAST, &[key_range(1, -1, 1, RO)], touch)
        .doc("key [key ...]", "Marks keys as just used, and counts those that exist."),
    row("type", 2, READONLY | FAST, &[key_at(1, RO)], type_of)
        .doc("key", "Names the type of a key's value."),
    row("rename", 3, WRITE, &[RENAMED, key_at(2, OW | UPDATE)], rename)
        .doc("key newkey", "Gives a key another name, in place of any key that has it."),
    row("renamenx", 3, WRITE | FAST, &[RENAMED, key_at(2, OW | INSERT)], renamenx)
        .doc("key newkey", "Gives a key another name, if that name is free."),
    row("copy", -3, WRITE | DENYOOM, &[key_at(1, RO | ACCESS), key_at(2, OW | UPDATE)], copy)
        .doc("source destination [DB destination-db] [REPLACE]", "Duplicates a key, with its deadline."),
    row("move", 3, WRITE | FAST, &[key_at(1, RW | ACCESS | UPDATE)], move_key)
        .doc("key db", "Takes a key to another database, if its name is free there."),
    row("keys", 2, READONLY | EXCLUSIVE, &[], keys).categories(category::KEYSPACE | category::DANGEROUS)
        .doc("pattern", "Lists all the keys that match, in one go."),
    row("scan", -2, READONLY | EXCLUSIVE, &[], scan)
        .doc("cursor [MATCH pattern] [COUNT count] [TYPE type]", "Lists the keys a page at a time."),
    row("randomkey", 1, READONLY | EXCLUSIVE, &[], randomkey)
        .doc("", "Picks a key by chance."),
]};

const SAME_PLACE: Error = Error::new("ERR source and destination objects are the same");

/// How many overdue keys RANDOMKEY expires before it settles for one.
const MAX_RANDOM_TRIES: usize = 1000;

fn del(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(args.filter(|key| db.remove(Key::new(key))).count());
    Ok(())
}

fn exists(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(args.filter(|key| db.entry(Key::new(key), Lookup::Inspect).is_some()).count());
    Ok(())
}

fn touch(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(args.filter(|key| db.entry(Key::new(key), Lookup::Touch).is_some()).count());
    Ok(())
}

fn type_of(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.status(db.entry(args.key()?, Lookup::Inspect).map_or("none", |entry| entry.kind().name()));
    Ok(())
}

fn rename(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    rename_key(db, args.key()?, args.key()?, true)?;
    reply.ok();
    Ok(())
}

fn renamenx(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.flag(rename_key(db, args.key()?, args.key()?, false)?);
    Ok(())
}

fn rename_key(db: &mut Db, from: Key, to: Key, replace: bool) -> Result<bool> {
    db.entry(from, Lookup::Write).ok_or(Error::NO_SUCH_KEY)?;
    if from.bytes == to.bytes || (db.entry(to, Lookup::Write).is_some() && !replace) {
        return Ok(false);
    }
    let entry = db.take(from).ok_or(Error::NO_SUCH_KEY)?;
    let kind = entry.kind();
    arrive(db, to, entry, |db| {
        db.report_departure(from, Event::RenameFrom, kind);
        db.report(to, Event::RenameTo);
    });
    Ok(true)
}

fn copy(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (from, to) = (args.key()?, args.key()?);
    let (mut target, mut replace) = (db.index(), false);
    while let Some(option) = args.keyword() {
        match &*option {
            b"DB" => target = db.database(args.int()?)?,
            b"REPLACE" => replace = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    if target == db.index() && from.bytes == to.bytes {
        return Err(SAME_PLACE);
    }
    if replace {
        db.within(target, |db| db.refuse_feed(to))?;
    }
    let allowed = db.entry(from, Lookup::Read).is_some() && (is_free(db, target, to) || replace);
    if allowed && let Some(entry) = db.view_entry(from).cloned() {
        db.within(target, |db| arrive(db, to, entry, |db| db.report(to, Event::CopyTo)));
    }
    reply.flag(allowed);
    Ok(())
}

fn move_key(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, target) = (args.key()?, db.database(args.int()?)?);
    if target == db.index() {
        return Err(SAME_PLACE);
    }
    let allowed = db.entry(key, Lookup::Write).is_some() && is_free(db, target, key);
    if allowed && let Some(entry) = db.take(key) {
        let kind = entry.kind();
        db.within(target, |db| db.insert(key, entry));
        db.report_departure(key, Event::MoveFrom, kind);
        db.within(target, |db| db.report(key, Event::MoveTo));
    }
    reply.flag(allowed);
    Ok(())
}

fn is_free(db: &mut Db, database: usize, key: Key) -> bool {
    db.within(database, |db| db.entry(key, Lookup::Write).is_none())
}

/// Stores another key's entry. As in Redis the key counts as new, and `overwritten` follows the command's own events.
pub fn arrive(db: &mut Db, key: Key, entry: Entry, report: impl FnOnce(&mut Db)) {
    let (old, kind) = (db.take(key), entry.kind());
    db.insert(key, entry.renamed(key.bytes));
    report(db);
    if let Some(old) = old {
        db.report_overwrite(key, old.kind(), kind);
        db.discard_replaced(key, old);
    }
}

fn keys(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let pattern = check_pattern(args.bytes()?)?;
    let names =
        db.entries().filter(|entry| !is_overdue(db, entry)).map(Entry::key).filter(|name| selects(pattern, name));
    reply.counted(Reply::array, |reply| names.inspect(|name| reply.bulk(name)).count());
    Ok(())
}

fn scan(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let cursor = parse_cursor(args.bytes()?)?;
    let options = ScanOptions::parse(args, Scanned::Keys)?;
    let is_wanted_type =
        |name: &str| options.type_name.is_none_or(|wanted| wanted.eq_ignore_ascii_case(name.as_bytes()));
    let (mut listed, mut overdue) = (SmallVec::<[&[u8]; 32]>::new(), Words::default());
    let next = options.page(cursor, |cursor, seen| {
        db.scan(cursor, |entry| {
            *seen += 1;
            if !options.matches(entry.key()) {
                return;
            }
            if is_overdue(db, entry) {
                overdue.push(entry.key());
            } else if is_wanted_type(entry.kind().name()) {
                listed.push(entry.key());
            }
        })
    });
    reply_cursor(reply, next);
    reply.bulks(listed);
    // Looking them up expires them.
    overdue.iter().for_each(|name| _ = db.entry(Key::new(name), Lookup::Quiet));
    Ok(())
}

fn randomkey(db: &mut Db, _: &mut Args, reply: &mut Reply) -> Result<()> {
    let mut rng = db.rng();
    let mut pick = |db: &Db| db.random_entry(&mut rng).map(|entry| entry.key().to_vec());
    let mut name = pick(db);
    for _ in 0..MAX_RANDOM_TRIES {
        if name.as_ref().is_none_or(|name| db.entry(Key::new(name), Lookup::Quiet).is_some()) {
            break;
        }
        name = pick(db);
    }
    reply.bulk_or_null(name);
    Ok(())
}

fn is_overdue(db: &Db, entry: &Entry) -> bool {
    entry.deadline().is_some_and(|deadline| db.is_past(deadline))
}
