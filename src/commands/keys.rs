//! Commands for keys of any type.

use super::prelude::*;

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "generic", categories: category::KEYSPACE, rows: &[
    row("del", -2, WRITE, &[key_range(1, -1, 1, RM | DELETE)], del)
        .doc("key [key ...]", "Removes keys."),
    row("exists", -2, READONLY | FAST, &[key_range(1, -1, 1, RO)], exists)
        .doc("key [key ...]", "Counts how many of the keys exist."),
    row("flushall", -1, WRITE | EXCLUSIVE, &[], flushall).categories(category::KEYSPACE | category::DANGEROUS)
        .doc("[ASYNC | SYNC]", "Empties every database."),
]};

fn del(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(args.filter(|key| db.remove(Key::new(key))).count());
    Ok(())
}

fn exists(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(args.filter(|key| db.entry(Key::new(key), Lookup::Inspect).is_some()).count());
    Ok(())
}

fn flushall(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let _ = args.accept("ASYNC") || args.accept("SYNC");
    args.finish()?;
    db.flush(db.databases_in_use());
    reply.ok();
    Ok(())
}
