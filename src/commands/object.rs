//! OBJECT: how a key is stored and how much it is used. Asking is not a use.

use ref_cast::RefCast;

use super::prelude::*;
use crate::collections::entry::Entry;
use crate::collections::value::Kind;
use crate::collections::{hash::Hash, list::List, set::Set, sorted_set::SortedSet, string::Str};
use crate::text::number::parse_int;

const KEY: &[KeySpec] = &[key_at(2, RO)];
/// Redis embeds a string when it and its key are no longer than this together.
const MAX_EMBEDDED: usize = 41;
const SWITCH_NOTE: &[u8] =
    b"Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust.";

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "generic", categories: category::KEYSPACE, rows: &[
    container("object").categories(0).doc("", "Shows how keys are stored and used."),
    row("object|encoding", 3, READONLY, KEY, encoding)
        .doc("key", "Gives Redis's name for the form that a value has."),
    row("object|freq", 3, READONLY, KEY, freq)
        .doc("key", "Returns a key's logarithmic use counter, under an LFU policy."),
    row("object|idletime", 3, READONLY, KEY, idletime)
        .doc("key", "Returns the seconds since a key was last used, under any other policy."),
    row("object|refcount", 3, READONLY, KEY, refcount)
        .doc("key", "Returns 1: keys never share a value."),
    help_row("object|help"),
]};

fn encoding(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.bulk_or_null(db.entry(args.key()?, Lookup::Quiet).map(|entry| match entry.kind() {
        Kind::String => match Str::ref_cast(entry).bytes() {
            bytes if parse_int(bytes).is_some() => "int",
            bytes if entry.key().len() + bytes.len() <= MAX_EMBEDDED => "embstr",
            _ => "raw",
        },
        Kind::List => List::ref_cast(entry).encoding(),
        Kind::Set => Set::ref_cast(entry).encoding(),
        Kind::SortedSet => SortedSet::ref_cast(entry).encoding(),
        Kind::Hash => Hash::ref_cast(entry).encoding(),
        Kind::Stream => "stream",
    }));
    Ok(())
}

fn freq(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let lead = b"ERR An LFU maxmemory policy is not selected, access frequency not tracked. ";
    measure(db, args, reply, |db, entry| {
        db.counts_uses().then(|| db.frequency(entry).into()).ok_or_else(|| Error::join(&[lead, SWITCH_NOTE]))
    })
}

fn idletime(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let lead = b"ERR An LFU maxmemory policy is selected, idle time not tracked. ";
    measure(db, args, reply, |db, entry| {
        (!db.counts_uses()).then(|| db.idle_seconds(entry).into()).ok_or_else(|| Error::join(&[lead, SWITCH_NOTE]))
    })
}

fn refcount(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    measure(db, args, reply, |_, _| Ok(1))
}

/// Replies with a figure of the key, or with null if it is missing.
fn measure(db: &mut Db, args: &mut Args, reply: &mut Reply, figure: impl Fn(&Db, &Entry) -> Result<i64>) -> Result<()> {
    let key = args.key()?;
    db.entry(key, Lookup::Quiet);
    match db.view_entry(key) {
        Some(entry) => reply.int(figure(db, entry)?),
        None => reply.null(),
    }
    Ok(())
}
