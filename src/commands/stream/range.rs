//! XLEN, XRANGE and XREVRANGE.

use super::{ids, reply_records};
use crate::collections::stream::Stream;
use crate::commands::prelude::*;

pub fn xlen(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(db.get::<Stream>(args.key()?)?.map_or(0, |stream| stream.entries.len()));
    Ok(())
}

pub fn xrange(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    range(db, args, reply, false)
}

pub fn xrevrange(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    range(db, args, reply, true)
}

fn range(db: &mut Db, args: &mut Args, reply: &mut Reply, reversed: bool) -> Result<()> {
    let (key, first, second) = (args.key()?, args.bytes()?, args.bytes()?);
    let (start, end) = if reversed { (second, first) } else { (first, second) };
    let (start, end) = (ids::start(start)?, ids::end(end)?);
    let mut count = usize::MAX;
    while args.accept("COUNT") {
        count = args.int()?.max(0) as usize;
    }
    args.finish()?;
    match db.get::<Stream>(key)?.map(|stream| &stream.entries) {
        None => reply.array(0),
        Some(_) if count == 0 => reply.null_array(),
        Some(entries) if reversed => {
            reply_records(reply, entries.back_from(end).take_while(|record| record.id >= start).take(count));
        }
        Some(entries) => {
            _ = reply_records(reply, entries.from(start).take_while(|record| record.id <= end).take(count))
        }
    }
    Ok(())
}
