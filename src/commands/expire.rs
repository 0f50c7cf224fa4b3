//! Setting, reading and removing the deadline of a key.

use super::prelude::*;
use super::shared::deadline::TimeForm::{self, Ex, ExAt, Px, PxAt};
use super::shared::deadline::invalid_time;
use crate::clock::Millis;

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
    let conditions = Conditions::parse(args)?;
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

/// What NX, XX, GT and LT ask of the deadline that a key has.
#[derive(Default)]
struct Conditions {
    absent: bool,
    present: bool,
    extends: bool,
    shortens: bool,
}

impl Conditions {
    fn parse(args: &mut Args) -> Result<Conditions> {
        let mut asked = Conditions::default();
        while let Some(option) = args.keyword() {
            match &*option {
                b"NX" => asked.absent = true,
                b"XX" => asked.present = true,
                b"GT" => asked.extends = true,
                b"LT" => asked.shortens = true,
                _ => return Err(Error::join(&[b"ERR Unsupported option ", option.as_sent])),
            }
        }
        if asked.absent && (asked.present || asked.extends || asked.shortens) {
            return Err(NX_WITH_OTHERS);
        }
        if asked.extends && asked.shortens { Err(GT_WITH_LT) } else { Ok(asked) }
    }

    /// Having no deadline counts as having the latest of all.
    fn allow(&self, old: Option<Millis>, new: Millis) -> bool {
        match old {
            None => !self.present && !self.extends,
            Some(old) => !self.absent && (!self.extends || new > old) && (!self.shortens || new < old),
        }
    }
}
