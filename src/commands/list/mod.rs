//! Lists.

mod edit;
mod ends;
mod read;

use super::prelude::*;
use crate::collections::list::End;
use crate::text::number::parse_int;

const READ: &[KeySpec] = &[key_at(1, RO | ACCESS)];
const PUSH: &[KeySpec] = &[key_at(1, RW | INSERT)];
const TAKE: KeyUse = RW | ACCESS | DELETE;
const MOVE: &[KeySpec] = &[key_at(1, TAKE), key_at(2, RW | INSERT)];

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "list", categories: category::LIST, rows: &[
    row("lpush", -3, WRITE | DENYOOM | FAST, PUSH, ends::lpush)
        .doc("key element [element ...]", "Adds elements at the left end of a list."),
    row("rpush", -3, WRITE | DENYOOM | FAST, PUSH, ends::rpush)
        .doc("key element [element ...]", "Adds elements at the right end of a list."),
    row("lpushx", -3, WRITE | DENYOOM | FAST, PUSH, ends::lpushx)
        .doc("key element [element ...]", "Adds elements at the left end, unless the list is missing."),
    row("rpushx", -3, WRITE | DENYOOM | FAST, PUSH, ends::rpushx)
        .doc("key element [element ...]", "Adds elements at the right end, unless the list is missing."),
    row("lpop", -2, WRITE | FAST, &[key_at(1, TAKE)], ends::lpop)
        .doc("key [count]", "Takes elements from the left end of a list."),
    row("rpop", -2, WRITE | FAST, &[key_at(1, TAKE)], ends::rpop)
        .doc("key [count]", "Takes elements from the right end of a list."),
    row("blpop", -3, WRITE | BLOCKING, &[key_range(1, -2, 1, TAKE)], ends::blpop)
        .doc("key [key ...] timeout", "Takes the leftmost element of the first list that has one, or waits for it."),
    row("brpop", -3, WRITE | BLOCKING, &[key_range(1, -2, 1, TAKE)], ends::brpop)
        .doc("key [key ...] timeout", "Takes the rightmost element of the first list that has one, or waits for it."),
    row("lmpop", -4, WRITE, &[counted_keys(1, 1, TAKE)], ends::lmpop)
        .doc("numkeys key [key ...] <LEFT | RIGHT> [COUNT count]", "Takes elements from the first list that has any."),
    row("blmpop", -5, WRITE | BLOCKING, &[counted_keys(2, 1, TAKE)], ends::blmpop)
        .doc("timeout numkeys key [key ...] <LEFT | RIGHT> [COUNT count]", "As LMPOP, but waits for an element."),
    row("lmove", 5, WRITE | DENYOOM, MOVE, ends::lmove)
        .doc("source destination <LEFT | RIGHT> <LEFT | RIGHT>", "Moves an element between the ends of lists."),
    row("blmove", 6, WRITE | DENYOOM | BLOCKING, MOVE, ends::blmove)
        .doc("source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout", "As LMOVE, but waits for an element."),
    row("rpoplpush", 3, WRITE | DENYOOM, MOVE, ends::rpoplpush)
        .doc("source destination", "Moves the rightmost element of one list to the left end of another."),
    row("brpoplpush", 4, WRITE | DENYOOM | BLOCKING, MOVE, ends::brpoplpush)
        .doc("source destination timeout", "As RPOPLPUSH, but waits for an element."),
    row("llen", 2, READONLY | FAST, &[key_at(1, RO)], read::llen)
        .doc("key", "Counts a list's elements."),
    row("lindex", 3, READONLY, READ, read::lindex)
        .doc("key index", "Returns the element at a position."),
    row("lrange", 4, READONLY, READ, read::lrange)
        .doc("key start stop", "Returns the elements between two positions."),
    row("lpos", -3, READONLY, READ, read::lpos)
        .doc("key element [RANK rank] [COUNT num-matches] [MAXLEN len]", "Finds where an element occurs in a list."),
    row("lset", 4, WRITE | DENYOOM, &[key_at(1, RW | UPDATE)], edit::lset)
        .doc("key index element", "Replaces the element at a position."),
    row("linsert", 5, WRITE | DENYOOM, PUSH, edit::linsert)
        .doc("key <BEFORE | AFTER> pivot element", "Adds an element beside the first occurrence of another."),
    row("lrem", 4, WRITE, &[key_at(1, RW | DELETE)], edit::lrem)
        .doc("key count element", "Removes occurrences of an element."),
    row("ltrim", 4, WRITE, &[key_at(1, RW | DELETE)], edit::ltrim)
        .doc("key start stop", "Keeps only the elements between two positions."),
]};

/// A count whose sign says which end it starts from.
fn count_from_end(text: &[u8]) -> Result<(usize, End)> {
    let count = parse_int(text).ok_or(Error::NOT_INTEGER)?;
    Ok((count.checked_abs().ok_or(Error::NO_MAGNITUDE)? as usize, if count < 0 { End::Right } else { End::Left }))
}
