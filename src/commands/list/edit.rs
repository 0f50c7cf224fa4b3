//! Changing the inside of a list.

use super::count_from_end;
use crate::collections::list::{End, List};
use crate::commands::prelude::*;
use crate::commands::shared::range::{IndexRange, position};

const NO_SUCH_INDEX: Error = Error::new("ERR index out of range");

pub fn lset(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let found = db.change_existing::<List, _>(args.key()?, |list, change| {
        list.set(position(args.int()?, list.len()).ok_or(NO_SUCH_INDEX)?, args.bytes()?);
        change.report(Event::Lset);
        Ok(())
    })?;
    found.ok_or(Error::NO_SUCH_KEY)?;
    reply.ok();
    Ok(())
}

pub fn linsert(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    let offset = match args.keyword().as_deref() {
        Some(b"BEFORE") => 0,
        Some(b"AFTER") => 1,
        _ => return Err(Error::SYNTAX),
    };
    let (pivot, element) = (args.bytes()?, args.bytes()?);
    let len = db.change_existing::<List, _>(key, |list, change| {
        let Some(position) = list.iter().position(|candidate| candidate == pivot) else { return Ok(-1) };
        list.insert(position + offset, element);
        change.report(Event::Linsert);
        Ok(list.len() as i64)
    })?;
    reply.int(len.unwrap_or(0));
    Ok(())
}

pub fn lrem(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, (limit, end), element) = (args.key()?, count_from_end(args.bytes()?)?, args.bytes()?);
    let removed = db.change_existing::<List, _>(key, |list, change| {
        let removed = list.remove(end, element, if limit == 0 { usize::MAX } else { limit });
        if removed > 0 {
            change.report(Event::Lrem);
        }
        Ok(removed)
    })?;
    reply.count(removed.unwrap_or(0));
    Ok(())
}

pub fn ltrim(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, range) = (args.key()?, IndexRange::parse(args)?);
    let unused = db.change_existing::<List, _>(key, |list, change| {
        let kept = range.within(list.len());
        // Redis reports a trim that removes nothing too.
        change.report(Event::Ltrim);
        Ok([list.cut(End::Right, list.len() - kept.end), list.cut(End::Left, kept.start)])
    })?;
    unused.into_iter().flatten().flatten().for_each(|chunks| db.discard(chunks));
    reply.ok();
    Ok(())
}
