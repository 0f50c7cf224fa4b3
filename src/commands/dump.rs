//! Commands that carry keys from one server to another.

use std::ops::Range;
use std::time::Duration;

use super::keys::arrive;
use super::prelude::*;
use super::shared::deadline::{TimeForm, invalid_time};
use crate::clock::Millis;
use crate::engine::Destination;
use crate::keyspace::Usage;
use crate::rdb::{Cause, payload};
use crate::text::number::parse_int;

const DANGEROUS: Categories = category::KEYSPACE | category::DANGEROUS;
const RESTORE_SYNTAX: &str = "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]";

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "generic", categories: category::KEYSPACE, rows: &[
    row("dump", 2, READONLY, &[key_at(1, RO | ACCESS)], dump)
        .doc("key", "Packs a key's value into a string for RESTORE."),
    row("restore", -4, WRITE | DENYOOM, &[key_at(1, OW | UPDATE)], restore).categories(DANGEROUS)
        .doc(RESTORE_SYNTAX, "Makes a key from what DUMP gave."),
    server_row("migrate", -6, WRITE, migrate).keys(&[found_keys(migrated_keys, RW | ACCESS | DELETE)])
        .categories(DANGEROUS)
        .doc("host port key destination-db timeout [COPY] [REPLACE] [AUTH password | AUTH2 username password] \
              [KEYS key [key ...]]", "Sends keys to another server, and removes them here."),
]};

#[rustfmt::skip]
pub const BETWEEN_NODES: Family = Family { group: "server", categories: 0, rows: &[
    row("restore-asking", -4, WRITE | DENYOOM | ASKING, &[key_at(1, OW | UPDATE)], restore).categories(DANGEROUS)
        .doc(RESTORE_SYNTAX, "RESTORE, as a node of a Redis cluster sends it."),
]};

const BUSY_KEY: Error = Error::new("BUSYKEY Target key name already exists.");
const BAD_TTL: Error = Error::new("ERR Invalid TTL value, must be >= 0");
const BAD_IDLE_TIME: Error = Error::new("ERR Invalid IDLETIME value, must be >= 0");
const BAD_FREQUENCY: Error = Error::new("ERR Invalid FREQ value, must be >= 0 and <= 255");
const UNVERIFIED: Error = Error::new("ERR DUMP payload version or checksum are wrong");
const BAD_DATA: Error = Error::new("ERR Bad data format");
const KEY_BESIDE_KEYS: Error =
    Error::new("ERR When using MIGRATE KEYS option, the key argument must be set to the empty string");
const CANNOT_WAIT: Error = Error::new("ERR MIGRATE is not supported inside a transaction or script");

/// Where MIGRATE's single key and its options are among its words.
const KEY_AT: usize = 3;
const OPTIONS_AT: usize = 6;
const DEFAULT_PATIENCE: Duration = Duration::from_secs(1);

fn dump(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    db.entry(key, Lookup::Read);
    reply.bulk_or_null(db.view_entry(key).map(|entry| payload::dump(entry, db.config())));
    Ok(())
}

fn restore(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, ttl, bytes) = (args.key()?, args.bytes()?, args.bytes()?);
    let (mut replace, mut form, mut usage) = (false, TimeForm::Px, Usage::default());
    while let Some(option) = args.keyword() {
        match &*option {
            b"REPLACE" => replace = true,
            b"ABSTTL" => form = TimeForm::PxAt,
            b"IDLETIME" if usage.frequency.is_none() => {
                usage.idle_seconds = Some(args.int()?.try_into().or(Err(BAD_IDLE_TIME))?);
            }
            b"FREQ" if usage.idle_seconds.is_none() => {
                usage.frequency = Some(args.int()?.try_into().or(Err(BAD_FREQUENCY))?);
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    if !replace && db.entry(key, Lookup::Write).is_some() {
        return Err(BUSY_KEY);
    }
    let deadline = match parse_int(ttl).ok_or(Error::NOT_INTEGER)? {
        ..0 => return Err(BAD_TTL),
        0 => None,
        amount => Some(form.deadline(amount, db.now()).ok_or_else(|| invalid_time("restore"))?),
    };
    let entry = payload::verify(bytes).ok_or(UNVERIFIED)?.restore(key.bytes, deadline, db.config()).map_err(refusal)?;
    if let Some(time) = deadline.filter(|&time| db.has_come(time)) {
        db.put_overdue(key, entry, time);
    } else {
        arrive(db, key, entry, |db| db.report(key, Event::Restore));
        db.view_entry(key).inspect(|entry| db.stamps().set_usage(entry, usage));
        log_restore(db, args.request(), deadline, form);
    }
    reply.ok();
    Ok(())
}

fn refusal(cause: Cause) -> Error {
    match cause {
        Cause::Unsupported(_) => format!("ERR Bad data format: {cause}").into(),
        _ => BAD_DATA,
    }
}

/// A deadline that was counted from now is logged as a moment.
fn log_restore(db: &mut Db, request: &[&[u8]], deadline: Option<Millis>, form: TimeForm) {
    if let (Some(deadline), TimeForm::Px) = (deadline, form) {
        let mut digits = itoa::Buffer::new();
        db.log(&[&request[..2], &[digits.format(deadline).as_bytes()], &request[3..], &[b"ABSTTL"]].concat());
    }
}

fn migrate(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let &[host, port, single, database, patience] = args.several(OPTIONS_AT - 1)? else { unreachable!() };
    let (mut copy, mut replace, mut credentials) = (false, false, &[][..]);
    while let Some(option) = args.keyword() {
        match &*option {
            b"COPY" => copy = true,
            b"REPLACE" => replace = true,
            b"AUTH" => credentials = args.several(1)?,
            b"AUTH2" => credentials = args.several(2)?,
            b"KEYS" if single.is_empty() => break,
            b"KEYS" => return Err(KEY_BESIDE_KEYS),
            _ => return Err(Error::SYNTAX),
        }
    }
    let patience = match parse_int(patience).ok_or(Error::NOT_INTEGER)? {
        ..=0 => DEFAULT_PATIENCE,
        millis => Duration::from_millis(millis as u64),
    };
    let destination = Destination {
        host: host.into(),
        port: port.into(),
        database: parse_int(database).ok_or(Error::NOT_INTEGER)?,
        credentials: credentials.iter().copied().collect(),
        replace,
        patience,
    };
    let named = args.request()[migrated_keys(args.request())].iter().map(|name| Key::new(name));
    let keys: Vec<_> = named.filter(|&key| context.db.entry(key, Lookup::Read).is_some()).collect();
    if keys.is_empty() {
        reply.status("NOKEY");
    } else if context.db.may_wait {
        context.begin_migration(destination, &keys, copy);
    } else {
        return Err(CANNOT_WAIT);
    }
    Ok(())
}

/// The words after KEYS, or else the single key. A password may be spelt like an option.
fn migrated_keys(words: &[&[u8]]) -> Range<usize> {
    let mut options = Args::new(words, OPTIONS_AT);
    while let Some(option) = options.keyword() {
        match &*option {
            b"AUTH" => _ = options.next(),
            b"AUTH2" => _ = options.nth(1),
            b"KEYS" if words[KEY_AT].is_empty() => return words.len() - options.len()..words.len(),
            b"KEYS" => return 0..0,
            _ => {}
        }
    }
    KEY_AT..KEY_AT + 1
}
