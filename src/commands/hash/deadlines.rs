//! The commands that set, cancel and show the deadlines of fields.

use smallvec::SmallVec;

use super::options::{Access, Expire, only_fields, unless_wrong_type};
use super::write::log_removal;
use crate::clock::Millis;
use crate::collections::hash::Field;
use crate::commands::prelude::*;
use crate::commands::shared::deadline::TimeForm;
use crate::keyspace::Deadline;

/// What the replies say of each field.
const NO_FIELD: i64 = -2;
const NO_DEADLINE: i64 = -1;
const REFUSED: i64 = 0;
const DONE: i64 = 1;
const REMOVED: i64 = 2;

/// HEXPIRE and its three siblings.
pub fn expire_fields(db: &mut Db, args: &mut Args, reply: &mut Reply, form: TimeForm, command: &str) -> Result<()> {
    let key = args.key()?;
    let Expire { deadline, names, condition } =
        unless_wrong_type(Expire::parse(args, form, db.now(), command), db, key)?;
    let success = if db.has_come(deadline) { REMOVED } else { DONE };
    reply.array(names.len());
    retime(db, key, names, Some(deadline), |field| {
        let outcome =
            field.map_or(NO_FIELD, |field| if condition.allow(field.deadline, deadline) { success } else { REFUSED });
        reply.int(outcome);
        outcome == success
    })
}

pub fn hpersist(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    let names = unless_wrong_type(only_fields(args), db, key)?;
    reply.array(names.len());
    retime(db, key, names, None, |field| {
        let outcome = field.map_or(NO_FIELD, |field| field.deadline.map_or(NO_DEADLINE, |_| DONE));
        reply.int(outcome);
        outcome == DONE
    })
}

/// HTTL and its three siblings.
pub fn show_deadlines(db: &mut Db, args: &mut Args, reply: &mut Reply, form: TimeForm) -> Result<()> {
    let (key, names, now) = (args.key()?, only_fields(args), db.now());
    let hash = db.get_fields(key, names.clone().unwrap_or_default())?;
    let names = names?;
    reply.array(names.len());
    for name in names {
        reply.int(match hash.and_then(|hash| hash.get(name)) {
            Some(field) => field.deadline.map_or(NO_DEADLINE, |deadline| form.amount_rounded_up(deadline, now)),
            None => NO_FIELD,
        });
    }
    Ok(())
}

pub fn hgetex(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    let Access { words: names, timing, .. } = unless_wrong_type(Access::parse_get(args, db.now()), db, key)?;
    reply.array(names.len());
    retime(db, key, names, timing.time(), |field| {
        reply.bulk_or_null(field.map(|field| field.value));
        field.is_some_and(|field| timing != Deadline::Keep && field.deadline.or(timing.time()).is_some())
    })
}

pub fn hsetex(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    let Access { words, timing, must_exist } = Access::parse_set(args, db.now())?;
    let (pairs, deadline) = (words.as_chunks().0, timing.time());
    let names = pairs.iter().map(|&[name, _]| name);
    let has_come = deadline.is_some_and(|deadline| db.has_come(deadline));
    let stored = db.change_fields(key, names.clone(), |hash, change| {
        if must_exist.is_some_and(|wanted| names.clone().any(|name| hash.get(name).is_some() != wanted)) {
            return Ok(false);
        }
        for &[name, value] in pairs {
            let field = Field { name, value, deadline };
            match timing {
                _ if has_come => hash.remove(name),
                Deadline::Keep => hash.set_value(name, value),
                _ => hash.insert(field),
            };
            if has_come { change.lost_field(field) } else { change.field(name) }
        }
        change.report(Event::Hset);
        if deadline.is_some() {
            change.report(if has_come { Event::Hlapsed } else { Event::Hexpire });
        }
        Ok(true)
    })?;
    match deadline.filter(|_| stored && db.is_logging()) {
        Some(_) if has_come => log_removal(db, key, names),
        Some(time) => log_timed(db, &[b"HSETEX", key.bytes, b"PXAT"], time, pairs.len(), words),
        None => {}
    }
    reply.flag(stored);
    Ok(())
}

/// Shows `choose` each named field, and gives `deadline` to those that it accepts. A deadline that has come removes
/// them instead. Logs the outcome, so that replay needs no clock.
fn retime(
    db: &mut Db,
    key: Key,
    names: &[&[u8]],
    deadline: Option<Millis>,
    mut choose: impl FnMut(Option<Field>) -> bool,
) -> Result<()> {
    let has_come = deadline.is_some_and(|deadline| db.has_come(deadline));
    let mut chosen = SmallVec::<[&[u8]; 8]>::new();
    db.change_fields(key, names, |hash, change| {
        for &name in names {
            if choose(hash.get(name)) {
                if has_come {
                    change.remove_field(hash, name);
                } else {
                    hash.set_deadline(name, deadline);
                    change.field(name);
                }
                chosen.push(name);
            }
        }
        if !chosen.is_empty() {
            change.report(if has_come { Event::Hlapsed } else { deadline.map_or(Event::Hpersist, |_| Event::Hexpire) });
        }
        Ok(())
    })?;
    if db.is_logging() && !chosen.is_empty() {
        match deadline {
            Some(_) if has_come => log_removal(db, key, chosen.into_iter()),
            Some(time) => log_timed(db, &[b"HPEXPIREAT", key.bytes], time, chosen.len(), &chosen),
            None => {
                let mut digits = itoa::Buffer::new();
                db.log_with(&[b"HPERSIST", key.bytes, b"FIELDS", digits.format(chosen.len()).as_bytes()], chosen);
            }
        }
    }
    Ok(())
}

/// Logs `head time FIELDS count words`.
fn log_timed(db: &mut Db, head: &[&[u8]], time: Millis, count: usize, words: &[&[u8]]) {
    let (mut time_digits, mut count_digits) = (itoa::Buffer::new(), itoa::Buffer::new());
    let middle = [time_digits.format(time).as_bytes(), b"FIELDS", count_digits.format(count).as_bytes()];
    db.log_with(head, middle.iter().chain(words).copied());
}
