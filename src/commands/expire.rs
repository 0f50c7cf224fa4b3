//! Setting, reading and removing the deadline of a key.

use super::prelude::*;
use super::shared::deadline::TimeForm::{self, Ex, ExAt, Px, PxAt};
use super::shared::deadline::{Conditions, invalid_time};

const CHANGED: &[KeySpec] = &[key_at(1, RW | UPDATE)];
const READ: &[KeySpec] = &[key_at(1, RO | ACCESS)];

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "generic", categories: category::KEYSPACE, rows: &[
    row("expire", -3, WRITE | FAST, CHANGED, |db, args, reply| expire(db, args, reply, Ex, "expire"))
        .doc("key seconds [NX | XX | GT | LT]", "Has a key expire in so many seconds."),
    row("pexpire", -3, WRITE | FAST, CHANGED, |db, args, reply| expire(db, args, reply, Px, "pexpire"))
        .doc("key milliseconds [NX | XX | GT | LT]", "Has a key expire in so many milliseconds."),
    row("expireat", -3, WRITE | FAST, CHANGED, |db, args, reply| expire(db, args, reply, ExAt, "expireat"))
        .doc("key unix-time-seconds [NX | XX | GT | LT]", "Has a key expire at a given second."),
    row("pexpireat", -3, WRITE | FAST, CHANGED, |db, args, reply| expire(db, args, reply, PxAt, "pexpireat"))
        .doc("key unix-time-milliseconds [NX | XX | GT | LT]", "Has a key expire at a given millisecond."),
    row("persist", 2, WRITE | FAST, CHANGED, persist)
        .doc("key", "Cancels a key's time-out."),
    row("ttl", 2, READONLY | FAST, READ, |db, args, reply| tell_deadline(db, args, reply, Ex))
        .doc("key", "Tells how many seconds a key has left."),
    row("pttl", 2, READONLY | FAST, READ, |db, args, reply| tell_deadline(db, args, reply, Px))
        .doc("key", "Tells how many milliseconds a key has left."),
    row("expiretime", 2, READONLY | FAST, READ, |db, args, reply| tell_deadline(db, args, reply, ExAt))
        .doc("key", "Tells the second at which a key is due."),
    row("pexpiretime", 2, READONLY | FAST, READ, |db, args, reply| tell_deadline(db, args, reply, PxAt))
        .doc("key", "Tells the millisecond at which a key is due."),
]};

const NX_WITH_OTHERS: Error = Error::new("ERR NX and XX, GT or LT options at the same time are not compatible");
const GT_WITH_LT: Error = Error::new("ERR GT and LT options at the same time are not compatible");

fn expire(db: &mut Db, args: &mut Args, reply: &mut Reply, form: TimeForm, command: &str) -> Result<()> {
    let (key, amount) = (args.key()?, args.int());
    // A bad option is reported before a bad amount.
    let conditions = parse_conditions(args)?;
    let deadline = form.deadline(amount?, db.now()).ok_or_else(|| invalid_time(command))?;
    let allowed = db.entry(key, Lookup::Write).is_some_and(|entry| conditions.allow(entry.deadline(), deadline));
    if allowed {
        db.set_deadline(key, Some(deadline));
    }
    reply.flag(allowed);
    Ok(())
}

fn persist(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.flag(cancel_deadline(db, args.key()?));
    Ok(())
}

/// Says whether the key had one.
pub fn cancel_deadline(db: &mut Db, key: Key) -> bool {
    let has_deadline = db.entry(key, Lookup::Write).is_some_and(|entry| entry.deadline().is_some());
    if has_deadline {
        db.set_deadline(key, None);
    }
    has_deadline
}

fn tell_deadline(db: &mut Db, args: &mut Args, reply: &mut Reply, form: TimeForm) -> Result<()> {
    reply.int(match db.entry(args.key()?, Lookup::Inspect).map(|entry| entry.deadline()) {
        None => -2,
        Some(None) => -1,
        Some(Some(deadline)) => form.amount(deadline, db.now()),
    });
    Ok(())
}

fn parse_conditions(args: &mut Args) -> Result<Conditions> {
    let mut asked = Conditions::empty();
    while let Some(option) = args.keyword() {
        asked |=
            Conditions::named(&option).ok_or_else(|| Error::join(&[b"ERR Unsupported option ", option.as_sent]))?;
    }
    if asked.contains(Conditions::NX) && asked != Conditions::NX {
        return Err(NX_WITH_OTHERS);
    }
    if asked.contains(Conditions::GT | Conditions::LT) { Err(GT_WITH_LT) } else { Ok(asked) }
}
