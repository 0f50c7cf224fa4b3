//! Commands for whole databases.

use std::ops::Range;

use super::persistence::save_flush;
use super::prelude::*;
use crate::text::number::parse_int;

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "server", categories: category::KEYSPACE | category::DANGEROUS, rows: &[
    row("dbsize", 1, READONLY | FAST | EXCLUSIVE, &[], dbsize).categories(category::KEYSPACE)
        .doc("", "Counts the keys of the selected database."),
    row("flushdb", -1, WRITE | EXCLUSIVE, &[], flushdb)
        .doc("[ASYNC | SYNC]", "Empties the selected database."),
    server_row("flushall", -1, WRITE | EXCLUSIVE, flushall)
        .doc("[ASYNC | SYNC]", "Empties every database."),
    row("swapdb", 3, WRITE | FAST | EXCLUSIVE, &[], swapdb)
        .doc("index1 index2", "Exchanges the contents of two databases."),
]};

const BAD_FIRST_INDEX: Error = Error::new("ERR invalid first DB index");
const BAD_SECOND_INDEX: Error = Error::new("ERR invalid second DB index");

fn dbsize(db: &mut Db, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(db.key_count());
    Ok(())
}

fn flushdb(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    flush(db, args, db.index()..db.index() + 1)?;
    reply.ok();
    Ok(())
}

fn flushall(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let databases = context.db.databases_in_use();
    flush(&mut context.db, args, databases)?;
    save_flush(context, reply)
}

/// With either option, the keys are gone at once and their memory is freed in the background.
fn flush(db: &mut Db, args: &mut Args, databases: Range<usize>) -> Result<()> {
    let _ = args.accept("ASYNC") || args.accept("SYNC");
    args.finish()?;
    db.flush(databases);
    Ok(())
}

fn swapdb(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let mut number =
        |error| args.next().and_then(parse_int).filter(|&number| i32::try_from(number).is_ok()).ok_or(error);
    let (first, second) = (number(BAD_FIRST_INDEX)?, number(BAD_SECOND_INDEX)?);
    let (first, second) = (db.database(first)?, db.database(second)?);
    if first != second {
        db.refuse_feeds_in(first).and(db.refuse_feeds_in(second))?;
    }
    db.swap(first, second);
    reply.ok();
    Ok(())
}
