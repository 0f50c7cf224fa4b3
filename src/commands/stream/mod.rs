//! Streams and their consumer groups.

mod acknowledge;
mod add;
mod claim;
mod group;
mod handover;
mod idempotence;
mod ids;
mod info;
mod range;
mod read;
mod trim;

use super::prelude::*;
use crate::collections::stream::{Group, Record, Stream};

const READ: &[KeySpec] = &[key_at(1, RO | ACCESS)];
const UPDATES: &[KeySpec] = &[key_at(1, RW | UPDATE)];
const DELETES: &[KeySpec] = &[key_at(1, RW | DELETE)];
const AFTER_STREAMS: &[KeySpec] = &[found_keys(read::find_keys, RO | ACCESS)];

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "stream", categories: category::STREAM, rows: &[
    row("xadd", -5, WRITE | DENYOOM | FAST, UPDATES, add::xadd)
        .doc("key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [IDMPAUTO producer | IDMP producer message] \
              [<MAXLEN | MINID> [= | ~] threshold [LIMIT count]] <* | id> field value [field value ...]",
             "Adds an entry at the end of a stream, and can trim its start."),
    row("xsetid", -3, WRITE | DENYOOM | FAST, UPDATES, add::xsetid)
        .doc("key last-id [ENTRIESADDED count] [MAXDELETEDID id]", "Sets a stream's last ID and counters."),
    row("xcfgset", -2, WRITE | FAST, UPDATES, idempotence::xcfgset)
        .doc("key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]", "Sets how much a stream remembers to spot repeats."),
    row("xidmprecord", 5, WRITE | DENYOOM | FAST, UPDATES, idempotence::xidmprecord)
        .doc("key producer message id", "Records which entry a producer's message became."),
    row("xtrim", -4, WRITE, DELETES, trim::xtrim)
        .doc("key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] [KEEPREF | DELREF | ACKED]",
             "Removes a stream's oldest entries."),
    row("xdel", -3, WRITE | FAST, DELETES, acknowledge::xdel)
        .doc("key id [id ...]", "Removes entries by ID."),
    row("xdelex", -5, WRITE | FAST, DELETES, acknowledge::xdelex)
        .doc("key [KEEPREF | DELREF | ACKED] IDS count id [id ...]", "Removes entries, with regard to their groups."),

    row("xlen", 2, READONLY | FAST, &[key_at(1, RO)], range::xlen)
        .doc("key", "Counts a stream's entries."),
    row("xrange", -4, READONLY, READ, range::xrange)
        .doc("key start end [COUNT count]", "Returns the entries between two IDs, oldest first."),
    row("xrevrange", -4, READONLY, READ, range::xrevrange)
        .doc("key end start [COUNT count]", "Returns the entries between two IDs, newest first."),
    row("xread", -4, READONLY | BLOCKING, AFTER_STREAMS, read::xread)
        .doc("[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
             "Returns the entries after an ID in each stream, and can wait for some."),
    row("xreadgroup", -7, WRITE | BLOCKING, AFTER_STREAMS, read::xreadgroup)
        .doc("GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] \
              STREAMS key [key ...] id [id ...]",
             "Hands a consumer entries that its group has not read, or its own pending ones."),

    row("xack", -4, WRITE | FAST, UPDATES, acknowledge::xack)
        .doc("key group id [id ...]", "Takes entries off a group's pending list."),
    row("xackdel", -6, WRITE | FAST, &[key_at(1, RW | UPDATE | DELETE)], acknowledge::xackdel)
        .doc("key group [KEEPREF | DELREF | ACKED] IDS count id [id ...]", "Acknowledges entries and removes them."),
    row("xnack", -7, WRITE | FAST, UPDATES, claim::xnack)
        .doc("key group <SILENT | FAIL | FATAL> IDS count id [id ...] [RETRYCOUNT count] [FORCE]",
             "Gives pending entries up, so that any consumer can claim them at once."),
    row("xclaim", -6, WRITE | FAST, UPDATES, claim::xclaim)
        .doc("key group consumer min-idle-time id [id ...] [IDLE milliseconds] [TIME unix-time-milliseconds] \
              [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]",
             "Moves the named pending entries to a consumer."),
    row("xautoclaim", -6, WRITE | FAST, DELETES, claim::xautoclaim)
        .doc("key group consumer min-idle-time start [COUNT count] [JUSTID]",
             "Finds idle pending entries and moves them to a consumer."),
    row("xpending", -3, READONLY, READ, info::xpending)
        .doc("key group [[IDLE min-idle-time] start end count [consumer]]",
             "Sums up or lists a group's pending entries."),

    container("xgroup").categories(0).doc("", "Manages consumer groups."),
    row("xgroup|create", -5, WRITE | DENYOOM, &[key_at(2, RW | INSERT)], group::create)
        .doc("key group <id | $> [MKSTREAM] [ENTRIESREAD count]", "Adds a group that reads on from an ID."),
    row("xgroup|setid", -5, WRITE, &[key_at(2, RW | UPDATE)], group::setid)
        .doc("key group <id | $> [ENTRIESREAD count]", "Makes a group read on from another ID."),
    row("xgroup|destroy", 4, WRITE, &[key_at(2, RW | DELETE)], group::destroy)
        .doc("key group", "Removes a group with its consumers and pending list."),
    row("xgroup|createconsumer", 5, WRITE | DENYOOM, &[key_at(2, RW | INSERT)], group::createconsumer)
        .doc("key group consumer", "Adds a consumer to a group."),
    row("xgroup|delconsumer", 5, WRITE, &[key_at(2, RW | DELETE)], group::delconsumer)
        .doc("key group consumer", "Removes a consumer, and drops its entries from the pending list."),
    help_row("xgroup|help"),

    container("xinfo").categories(0).doc("", "Describes streams."),
    row("xinfo|stream", -3, READONLY, &[key_at(2, RO | ACCESS)], info::stream)
        .doc("key [FULL [COUNT count]]", "Describes a stream."),
    row("xinfo|groups", 3, READONLY, &[key_at(2, RO | ACCESS)], info::groups)
        .doc("key", "Describes each group of a stream."),
    row("xinfo|consumers", 4, READONLY, &[key_at(2, RO | ACCESS)], info::consumers)
        .doc("key group", "Describes each consumer of a group."),
    help_row("xinfo|help"),
]};

/// The group that a command about pending entries names.
fn find_group<'a>(stream: Option<&'a Stream>, key: Key, name: &[u8]) -> Result<&'a Group> {
    stream.and_then(|stream| stream.groups.get(name)).ok_or_else(|| no_key_or_group(key, name, ""))
}

#[cold]
fn no_key_or_group(key: Key, group: &[u8], context: &str) -> Error {
    Error::join(&[b"NOGROUP No such key '", key.bytes, b"' or consumer group '", group, b"'", context.as_bytes()])
}

#[cold]
fn no_group(key: Key, group: &[u8]) -> Error {
    Error::join(&[b"NOGROUP No such consumer group '", group, b"' for key name '", key.bytes, b"'"])
}

/// An array of entries. Returns how many they were.
#[inline]
fn reply_records<'a>(reply: &mut Reply, records: impl Iterator<Item = Record<'a>>) -> usize {
    reply.counted(Reply::array, |reply| records.map(|record| reply_record(reply, record)).count())
}

#[inline]
fn reply_record(reply: &mut Reply, record: Record) {
    reply.array(2);
    reply_id_and_fields(reply, record);
}

#[inline]
fn reply_id_and_fields(reply: &mut Reply, record: Record) {
    reply.bulk(&*record.id.text());
    reply.array(2 * record.fields().len());
    for [name, value] in record.fields() {
        reply.bulk(name);
        reply.bulk(value);
    }
}
