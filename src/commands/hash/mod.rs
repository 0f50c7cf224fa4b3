//! Hashes.

mod deadlines;
mod options;
mod read;
mod write;

use self::deadlines::{expire_fields, hgetex, hpersist, hsetex, show_deadlines};
use self::read::{hexists, hget, hgetall, hkeys, hlen, hmget, hstrlen, hvals};
use self::write::{hdel, hgetdel, hincrby, hincrbyfloat, hmset, hset, hsetnx};
use super::prelude::*;
use super::shared::deadline::TimeForm::{Ex, ExAt, Px, PxAt};
use super::shared::members::scan_members;
use super::shared::sample::random_members;
use crate::collections::hash::Hash;

const READ: &[KeySpec] = &[key_at(1, RO | ACCESS)];
const INSPECT: &[KeySpec] = &[key_at(1, RO)];
const CHANGE: &[KeySpec] = &[key_at(1, RW | UPDATE)];
const READ_AND_CHANGE: &[KeySpec] = &[key_at(1, RW | ACCESS | UPDATE)];

const FIELDS: &str = "key FIELDS numfields field [field ...]";

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "hash", categories: category::HASH, rows: &[
    row("hset", -4, WRITE | DENYOOM | FAST, CHANGE, hset).member_at(2)
        .doc("key field value [field value ...]", "Stores fields in a hash, and counts the new ones."),
    row("hmset", -4, WRITE | DENYOOM | FAST, CHANGE, hmset).member_at(2)
        .doc("key field value [field value ...]", "Stores fields in a hash."),
    row("hsetnx", 4, WRITE | DENYOOM | FAST, &[key_at(1, RW | INSERT)], hsetnx).member_at(2)
        .doc("key field value", "Stores a field unless the hash has it."),
    row("hincrby", 4, WRITE | DENYOOM | FAST, READ_AND_CHANGE, hincrby).member_at(2)
        .doc("key field increment", "Adds an integer to a field."),
    row("hincrbyfloat", 4, WRITE | DENYOOM | FAST, READ_AND_CHANGE, hincrbyfloat).member_at(2)
        .doc("key field increment", "Adds a decimal number to a field."),
    row("hdel", -3, WRITE | FAST, &[key_at(1, RW | DELETE)], hdel).member_at(2)
        .doc("key field [field ...]", "Takes fields out of a hash."),
    row("hgetdel", -5, WRITE | FAST, &[key_at(1, RW | ACCESS | DELETE)], hgetdel).member_at(4)
        .doc(FIELDS, "Takes fields out of a hash, and returns their values."),

    row("hget", 3, READONLY | FAST, READ, hget).member_at(2)
        .doc("key field", "Returns a field's value."),
    row("hmget", -3, READONLY | FAST, READ, hmget).member_at(2)
        .doc("key field [field ...]", "Returns several fields' values."),
    row("hexists", 3, READONLY | FAST, INSPECT, hexists).member_at(2)
        .doc("key field", "Says whether a hash has a field."),
    row("hstrlen", 3, READONLY | FAST, INSPECT, hstrlen).member_at(2)
        .doc("key field", "Counts the bytes in a field's value."),
    row("hlen", 2, READONLY | FAST, INSPECT, hlen)
        .doc("key", "Counts a hash's fields."),
    row("hgetall", 2, READONLY, READ, hgetall)
        .doc("key", "Lists a hash's fields with their values."),
    row("hkeys", 2, READONLY, READ, hkeys)
        .doc("key", "Lists the names of a hash's fields."),
    row("hvals", 2, READONLY, READ, hvals)
        .doc("key", "Lists the values of a hash's fields."),
    row("hrandfield", -2, READONLY, READ, random_members::<Hash>)
        .doc("key [count [WITHVALUES]]", "Picks fields at random. With a negative count they may repeat."),
    row("hscan", -3, READONLY, READ, scan_members::<Hash>)
        .doc("key cursor [MATCH pattern] [COUNT count] [NOVALUES]", "Lists a hash a page at a time."),

    row("hsetex", -6, WRITE | DENYOOM | FAST, CHANGE, hsetex).member_at(-2)
        .doc("key [FNX | FXX] [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | \
              KEEPTTL] FIELDS numfields field value [field value ...]", "Stores fields with a time-out."),
    row("hgetex", -5, WRITE | FAST, READ_AND_CHANGE, hgetex).member_at(-1)
        .doc("key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | PERSIST] \
              FIELDS numfields field [field ...]", "Returns fields' values, and changes their time-outs."),
    row("hexpire", -6, WRITE | FAST, CHANGE, |db, args, reply| expire_fields(db, args, reply, Ex, "hexpire")).member_at(-1)
        .doc("key seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]", "Gives fields a time-out in seconds."),
    row("hpexpire", -6, WRITE | FAST, CHANGE, |db, args, reply| expire_fields(db, args, reply, Px, "hpexpire")).member_at(-1)
        .doc("key milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]", "Gives fields a time-out in milliseconds."),
    row("hexpireat", -6, WRITE | FAST, CHANGE, |db, args, reply| expire_fields(db, args, reply, ExAt, "hexpireat")).member_at(-1)
        .doc("key unix-time-seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]", "Gives fields a deadline in seconds."),
    row("hpexpireat", -6, WRITE | FAST, CHANGE, |db, args, reply| expire_fields(db, args, reply, PxAt, "hpexpireat")).member_at(-1)
        .doc("key unix-time-milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]", "Gives fields a deadline in milliseconds."),
    row("hpersist", -5, WRITE | FAST, CHANGE, hpersist).member_at(4)
        .doc(FIELDS, "Cancels fields' time-outs."),
    row("httl", -5, READONLY | FAST, READ, |db, args, reply| show_deadlines(db, args, reply, Ex)).member_at(4)
        .doc(FIELDS, "Says how many seconds fields have left."),
    row("hpttl", -5, READONLY | FAST, READ, |db, args, reply| show_deadlines(db, args, reply, Px)).member_at(4)
        .doc(FIELDS, "Says how many milliseconds fields have left."),
    row("hexpiretime", -5, READONLY | FAST, READ, |db, args, reply| show_deadlines(db, args, reply, ExAt)).member_at(4)
        .doc(FIELDS, "Gives fields' deadlines as Unix times in seconds."),
    row("hpexpiretime", -5, READONLY | FAST, READ, |db, args, reply| show_deadlines(db, args, reply, PxAt)).member_at(4)
        .doc(FIELDS, "Gives fields' deadlines as Unix times in milliseconds."),
]};
