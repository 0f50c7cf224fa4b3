//! Reading lists.

use super::count_from_end;
use crate::collections::list::{End, List};
use crate::collections::packed::same_bytes;
use crate::commands::prelude::*;
use crate::commands::shared::range::{IndexRange, position};

const ZERO_RANK: Error = Error::new(
    "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... \
     or use negative to start from the end of the list",
);
const NEGATIVE_COUNT: Error = Error::new("ERR COUNT can't be negative");
const NEGATIVE_MAXLEN: Error = Error::new("ERR MAXLEN can't be negative");

pub fn llen(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(db.get::<List>(args.key()?)?.map_or(0, List::len));
    Ok(())
}

pub fn lindex(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    match db.get::<List>(args.key()?)? {
        Some(list) => reply.bulk_or_null(position(args.int()?, list.len()).and_then(|position| list.get(position))),
        None => reply.null(),
    }
    Ok(())
}

pub fn lrange(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, range) = (args.key()?, IndexRange::parse(args)?);
    match db.get::<List>(key)? {
        Some(list) => reply.bulks(list.range(range.within(list.len()))),
        None => reply.array(0),
    }
    Ok(())
}

pub fn lpos(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, wanted) = (args.key()?, args.bytes()?);
    let (mut rank, mut end, mut count, mut reach) = (1, End::Left, None, usize::MAX);
    let zero_is_all = |limit| if limit == 0 { usize::MAX } else { limit };
    while let Some(option) = args.keyword() {
        match &*option {
            b"RANK" => (rank, end) = count_from_end(args.bytes()?)?,
            b"COUNT" => count = Some(zero_is_all(args.at_least(0, NEGATIVE_COUNT)?)),
            b"MAXLEN" => reach = zero_is_all(args.at_least(0, NEGATIVE_MAXLEN)?),
            _ => return Err(Error::SYNTAX),
        }
        if rank == 0 {
            return Err(ZERO_RANK);
        }
    }
    let Some(list) = db.get::<List>(key)? else {
        if count.is_some() {
            reply.array(0)
        } else {
            reply.null()
        }
        return Ok(());
    };
    let steps = list.iter_from(end).take(reach).enumerate().filter(|(_, element)| same_bytes(element, wanted));
    let matches = steps.map(|(step, _)| if end == End::Left { step } else { list.len() - 1 - step });
    let mut positions = matches.skip(rank - 1);
    match count {
        Some(count) => {
            reply.counted(Reply::array, |reply| positions.take(count).map(|position| reply.count(position)).count());
        }
        None => match positions.next() {
            Some(position) => reply.count(position),
            None => reply.null(),
        },
    }
    Ok(())
}
