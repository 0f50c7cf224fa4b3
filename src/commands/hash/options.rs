//! The arguments of the commands that take a `FIELDS` list. Redis has three grammars for it, each with its own errors.

use crate::clock::Millis;
use crate::collections::hash::Hash;
use crate::commands::prelude::*;
use crate::commands::shared::deadline::{Conditions, TimeForm, invalid_time};
use crate::keyspace::Deadline;
use crate::protocol::excerpt;

/// The latest deadline that Redis lets a field have.
const MAX_DEADLINE: Millis = (1 << 46) - 1;

const FIELDS_MISPLACED: Error = Error::new("ERR Mandatory argument FIELDS is missing or not at the right position");
const FIELDS_MISSING: Error = Error::new("ERR missing FIELDS argument");
const FIELDS_REPEATED: Error = Error::new("ERR FIELDS keyword specified multiple times");
const FIELDS_EMPTY: Error = Error::new("ERR FIELDS requires at least numfields and one field argument");
const FIELDS_SHORT: Error = Error::new("ERR wrong number of arguments");
const COUNT_NOT_POSITIVE: Error = Error::new("ERR Number of fields must be a positive integer");
const COUNT_MISMATCH: Error = Error::new("ERR The `numfields` parameter must match the number of arguments");
const BAD_EXPIRE_COUNT: Error = Error::new("ERR Parameter `numFields` should be greater than 0");
const BAD_ACCESS_COUNT: Error = Error::new("ERR invalid number of fields");
const TIME_MISSING: Error = Error::new("ERR missing expire time");
const TIME_NEGATIVE: Error = Error::new("ERR invalid expire time, must be >= 0");
const TWO_CONDITIONS: Error = Error::new("ERR Multiple condition flags specified");
const TWO_EXISTENCES: Error = Error::new("ERR Only one of FXX or FNX arguments can be specified");

/// `FIELDS numfields field [field ...]`, and nothing else.
pub fn only_fields<'a>(args: &mut Args<'a>) -> Result<&'a [&'a [u8]]> {
    if !args.accept("FIELDS") {
        return Err(FIELDS_MISPLACED);
    }
    let count = args.at_least(1, COUNT_NOT_POSITIVE)?;
    if count == args.len() { Ok(args.rest()) } else { Err(COUNT_MISMATCH) }
}

/// Most of these commands complain of the key's type before their arguments.
pub fn unless_wrong_type<T>(parsed: Result<T>, db: &mut Db, key: Key) -> Result<T> {
    parsed.or_else(|error| db.peek::<Hash>(key).and(Err(error)))
}

/// `time [NX | XX | GT | LT] FIELDS numfields field [field ...]`
pub struct Expire<'a> {
    pub deadline: Millis,
    pub names: &'a [&'a [u8]],
    pub condition: Conditions,
}

impl<'a> Expire<'a> {
    pub fn parse(args: &mut Args<'a>, form: TimeForm, now: Millis, command: &str) -> Result<Expire<'a>> {
        let deadline = parse_deadline(args, form, now, command)?;
        let (mut names, mut condition) = (None, Conditions::empty());
        while let Some(option) = args.keyword() {
            match &*option {
                b"FIELDS" if names.is_some() => return Err(FIELDS_REPEATED),
                b"FIELDS" if args.len() < 2 => return Err(FIELDS_EMPTY),
                b"FIELDS" => names = Some(counted_words(args, 1, BAD_EXPIRE_COUNT)?),
                name => condition |= Conditions::named(name).ok_or_else(|| unknown_argument(option.as_sent))?,
            }
        }
        let names = names.ok_or(FIELDS_MISSING)?;
        if condition.bits().count_ones() > 1 { Err(TWO_CONDITIONS) } else { Ok(Expire { deadline, names, condition }) }
    }
}

/// The arguments of HGETEX and HSETEX, which come in any order.
pub struct Access<'a> {
    /// Names, each followed by its value for HSETEX.
    pub words: &'a [&'a [u8]],
    pub timing: Deadline,
    /// Whether all the fields must exist, or none.
    pub must_exist: Option<bool>,
}

impl<'a> Access<'a> {
    pub fn parse_get(args: &mut Args<'a>, now: Millis) -> Result<Access<'a>> {
        Access::parse(args, now, false)
    }

    pub fn parse_set(args: &mut Args<'a>, now: Millis) -> Result<Access<'a>> {
        Access::parse(args, now, true)
    }

    fn parse(args: &mut Args<'a>, now: Millis, stores: bool) -> Result<Access<'a>> {
        let (command, usual, other, other_name) = match stores {
            true => ("hsetex", Deadline::Clear, Deadline::Keep, "KEEPTTL"),
            false => ("hgetex", Deadline::Keep, Deadline::Clear, "PERSIST"),
        };
        let (mut words, mut timing, mut must_exist) = (None, None, None);
        while let Some(option) = args.keyword() {
            let form = TimeForm::named(&option);
            match &*option {
                b"FIELDS" if words.is_some() => return Err(FIELDS_REPEATED),
                b"FIELDS" if args.is_done() => return Err(Error::arity(command)),
                b"FIELDS" => words = Some(counted_words(args, 1 + usize::from(stores), BAD_ACCESS_COUNT)?),
                b"FNX" | b"FXX" if stores && must_exist.is_some() => return Err(TWO_EXISTENCES),
                name @ (b"FNX" | b"FXX") if stores => must_exist = Some(name == b"FXX"),
                name if form.is_none() && name != other_name.as_bytes() => {
                    return Err(unknown_argument(option.as_sent));
                }
                _ if timing.is_some() => {
                    return Err(format!(
                        "ERR Only one of EX, PX, EXAT, PXAT or {other_name} arguments can be specified"
                    )
                    .into());
                }
                _ => {
                    timing =
                        Some(form.map_or(Ok(other), |form| parse_deadline(args, form, now, command).map(Deadline::At))?)
                }
            }
        }
        Ok(Access { words: words.ok_or(FIELDS_MISSING)?, timing: timing.unwrap_or(usual), must_exist })
    }
}

fn parse_deadline(args: &mut Args, form: TimeForm, now: Millis, command: &str) -> Result<Millis> {
    if args.is_done() {
        return Err(TIME_MISSING);
    }
    match args.int()? {
        ..0 => Err(TIME_NEGATIVE),
        amount => form.deadline(amount, now).filter(|&time| time <= MAX_DEADLINE).ok_or_else(|| invalid_time(command)),
    }
}

/// `numfields`, then `width` words for each field.
fn counted_words<'a>(args: &mut Args<'a>, width: usize, bad_count: Error) -> Result<&'a [&'a [u8]]> {
    let count = args.int().ok().filter(|count| (1..=i32::MAX.into()).contains(count)).ok_or(bad_count)?;
    args.several(count as usize * width).or(Err(FIELDS_SHORT))
}

/// Redis drops line breaks from the end of the error.
fn unknown_argument(word: &[u8]) -> Error {
    let mut word = excerpt(word, usize::MAX);
    while let [rest @ .., b'\r' | b'\n'] = word {
        word = rest;
    }
    Error::join(&[b"ERR unknown argument: ", word])
}
