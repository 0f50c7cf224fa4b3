//! Reading and writing parts of a string.

use super::bytes_or_empty;
use crate::collections::string::Str;
use crate::commands::prelude::*;
use crate::commands::shared::range::IndexRange;

const NEGATIVE_OFFSET: Error = Error::new("ERR offset is out of range");
const TOO_LONG: Error = Error::new("ERR string exceeds maximum allowed size (proto-max-bulk-len)");

pub fn getrange(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, range) = (args.key()?, IndexRange::parse(args)?);
    let bytes = bytes_or_empty(db.get::<Str>(key)?);
    reply.bulk(&bytes[range.substring(bytes.len())]);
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
    let limit = db.longest_string();
    db.change::<Str, _>(key, |value, change| {
        let start = offset.unwrap_or_else(|| value.bytes().len());
        let end = start.checked_add(patch.len()).filter(|&end| end <= limit).ok_or(TOO_LONG)?;
        let bytes = value.grown_to(end);
        bytes[start..end].copy_from_slice(patch);
        change.report(event);
        Ok(bytes.len())
    })
}
