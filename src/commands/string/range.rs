//! Reading and writing parts of a string.

use super::bytes_or_empty;
use crate::collections::string::Str;
use crate::commands::prelude::*;

const NEGATIVE_OFFSET: Error = Error::new("ERR offset is out of range");
const TOO_LONG: Error = Error::new("ERR string exceeds maximum allowed size (proto-max-bulk-len)");

/// Both ends are included, and negative ones count from the end. Unlike a list's range, one that ends before the
/// string starts still holds the first byte, unless it is also backwards.
pub fn getrange(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, start, end) = (args.key()?, args.int()?, args.int()?);
    let bytes = bytes_or_empty(db.get::<Str>(key)?);
    let place = |index: i64| usize::try_from(if index < 0 { index + bytes.len() as i64 } else { index }).unwrap_or(0);
    let part = bytes.get(place(start)..place(end).saturating_add(1).min(bytes.len()));
    reply.bulk(part.filter(|_| start >= 0 || start <= end).unwrap_or_default());
    Ok(())
}

pub fn setrange(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, offset, patch) = (args.key()?, args.int()?, args.bytes()?);
    let offset = usize::try_from(offset).map_err(|_| NEGATIVE_OFFSET)?;
    reply.count(match patch {
        [] => bytes_or_empty(db.peek::<Str>(key)?).len(),
        _ => write(db, key, Some(offset), patch, Event::Setrange)?,
    });
    Ok(())
}

pub fn append(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(write(db, args.key()?, None, args.bytes()?, Event::Append)?);
    Ok(())
}

/// Writes at `offset`, or else at the end, and returns the new length.
fn write(db: &mut Db, key: Key, offset: Option<usize>, patch: &[u8], event: Event) -> Result<usize> {
    let limit = db.config().proto_max_bulk_len;
    db.change::<Str, _>(key, |value, change| {
        let start = offset.unwrap_or_else(|| value.bytes().len());
        let end = start.checked_add(patch.len()).filter(|&end| end <= limit).ok_or(TOO_LONG)?;
        let bytes = value.grown_to(end);
        bytes[start..end].copy_from_slice(patch);
        change.report(event);
        Ok(bytes.len())
    })
}
