//! Storing whole strings.

use super::condition::{self, Comparison};
use crate::collections::string::Str;
use crate::commands::prelude::*;
use crate::commands::shared::deadline::TimeForm;
use crate::keyspace::Deadline;

const INVALID_KEY_COUNT: Error = Error::new("ERR invalid numkeys value");
const TOO_FEW_PAIRS: Error = Error::new("ERR wrong number of key-value pairs");

pub fn set(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, value) = (args.key()?, args.bytes()?);
    let options = Options::parse(args)?;
    let deadline = options.deadline(db, "set")?;
    if options.get {
        reply.string(db.get::<Str>(key)?);
    }
    let allowed = options.allow(db, key)?;
    if allowed {
        store(db, key, value, deadline);
    }
    match (options.get, allowed) {
        (true, _) => {}
        (false, true) => reply.ok(),
        (false, false) => reply.null(),
    }
    Ok(())
}

/// As in Redis, an operand that is spelt like an option counts as one.
pub fn usage(words: &[&[u8]]) -> KeyUse {
    match &words[3..] {
        options if options.iter().any(|option| option.eq_ignore_ascii_case(b"GET")) => RW | ACCESS | UPDATE,
        options if condition::is_among(options) => RW | UPDATE,
        _ => OW | UPDATE,
    }
}

pub fn setex(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    set_for_a_time(db, args, reply, TimeForm::Ex, "setex")
}

pub fn psetex(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    set_for_a_time(db, args, reply, TimeForm::Px, "psetex")
}

fn set_for_a_time(db: &mut Db, args: &mut Args, reply: &mut Reply, form: TimeForm, command: &str) -> Result<()> {
    let (key, deadline) = (args.key()?, form.parse(args.bytes()?, db.now(), command)?);
    store(db, key, args.bytes()?, Deadline::At(deadline));
    reply.ok();
    Ok(())
}

pub fn getset(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, value) = (args.key()?, args.bytes()?);
    reply.string(db.get::<Str>(key)?);
    store(db, key, value, Deadline::Clear);
    Ok(())
}

pub fn mset(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (pairs, []) = args.rest().as_chunks() else { return Err(Error::arity("mset")) };
    store_all(db, pairs);
    reply.ok();
    Ok(())
}

pub fn msetnx(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (pairs, []) = args.rest().as_chunks() else { return Err(Error::arity("msetnx")) };
    let allowed = pairs.iter().all(|[key, _]| !exists(db, Key::new(key)));
    if allowed {
        store_all(db, pairs);
    }
    reply.flag(allowed);
    Ok(())
}

/// Unlike SET, it announces `expire` before `set`, and stores keys whose deadline has passed, which expire at once.
pub fn msetex(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let count = args.at_least(1, INVALID_KEY_COUNT)?;
    i32::try_from(count).map_err(|_| INVALID_KEY_COUNT)?;
    let (pairs, _) = args.several(2 * count).map_err(|_| TOO_FEW_PAIRS)?.as_chunks();
    let options = Options::parse(args)?;
    if options.get || options.comparison.is_some() {
        return Err(Error::SYNTAX);
    }
    let deadline = options.deadline(db, "msetex")?;
    let allowed = pairs.iter().all(|[key, _]| options.allow_presence(db, Key::new(key)));
    for [key, value] in pairs.iter().filter(|_| allowed) {
        let key = Key::new(key);
        db.store_string(key, value, deadline);
        if let Deadline::At(_) = deadline {
            db.report(key, Event::Expire);
        }
        db.report(key, Event::Set);
        log_set(db, key, value, deadline);
        if deadline.time().is_some_and(|time| db.is_past(time)) {
            db.expire_backdated(key);
        }
    }
    reply.flag(allowed);
    Ok(())
}

#[inline]
fn store(db: &mut Db, key: Key, value: &[u8], deadline: Deadline) {
    if let Some(time) = deadline.time().filter(|&time| db.has_come(time)) {
        return db.put_overdue(key, Str::entry(key.bytes, value, None), time);
    }
    db.set_string(key, value, deadline);
    if let Deadline::At(_) = deadline {
        db.report(key, Event::Expire);
    }
    log_set(db, key, value, deadline);
}

fn store_all(db: &mut Db, pairs: &[[&[u8]; 2]]) {
    pairs.iter().for_each(|[key, value]| db.set_string(Key::new(key), value, Deadline::Clear));
}

/// Logs the outcome of a write, so that replay needs no clock, condition or arithmetic.
#[inline]
pub fn log_set(db: &mut Db, key: Key, value: &[u8], deadline: Deadline) {
    match deadline {
        _ if !db.is_logging() => {}
        Deadline::Clear => db.log(&[b"SET", key.bytes, value]),
        Deadline::Keep => db.log(&[b"SET", key.bytes, value, b"KEEPTTL"]),
        Deadline::At(time) => db.log(&[b"SET", key.bytes, value, b"PXAT", itoa::Buffer::new().format(time).as_bytes()]),
    }
}

fn exists(db: &mut Db, key: Key) -> bool {
    db.entry(key, Lookup::Write).is_some()
}

/// The options of SET and MSETEX. One may be repeated, and then its last value counts.
#[derive(Default)]
struct Options<'a> {
    must_exist: Option<bool>,
    comparison: Option<(Comparison, &'a [u8])>,
    get: bool,
    time: Option<(TimeForm, &'a [u8])>,
    keep_deadline: bool,
}

impl<'a> Options<'a> {
    #[inline]
    fn parse(args: &mut Args<'a>) -> Result<Options<'a>> {
        let mut options = Options::default();
        while let Some(option) = args.keyword() {
            let compatible = if let Some(form) = TimeForm::named(&option) {
                options.time.replace((form, args.bytes()?)).is_none_or(|(earlier, _)| earlier == form)
            } else if let Some(test) = Comparison::named(&option) {
                // Redis takes NX or XX after a comparison, but not before one.
                let earlier = options.comparison.replace((test, args.bytes()?));
                earlier.is_none_or(|(earlier, _)| earlier == test) && options.must_exist.is_none()
            } else {
                options.set_flag(&option)
            };
            if !compatible || (options.keep_deadline && options.time.is_some()) {
                return Err(Error::SYNTAX);
            }
        }
        Ok(options)
    }

    /// Says whether `option` is a flag that agrees with those before it.
    fn set_flag(&mut self, option: &[u8]) -> bool {
        match option {
            b"NX" if self.must_exist != Some(true) => self.must_exist = Some(false),
            b"XX" if self.must_exist != Some(false) => self.must_exist = Some(true),
            b"GET" => self.get = true,
            b"KEEPTTL" => self.keep_deadline = true,
            _ => return false,
        }
        true
    }

    #[inline]
    fn deadline(&self, db: &Db, command: &str) -> Result<Deadline> {
        match self.time {
            Some((form, amount)) => form.parse(amount, db.now(), command).map(Deadline::At),
            None => Ok(if self.keep_deadline { Deadline::Keep } else { Deadline::Clear }),
        }
    }

    #[inline]
    fn allow(&self, db: &mut Db, key: Key) -> Result<bool> {
        let allowed = self.allow_presence(db, key);
        let Some((test, operand)) = self.comparison.filter(|_| allowed) else { return Ok(allowed) };
        db.peek::<Str>(key)?.map_or(Ok(test.holds_for_missing_key()), |value| test.holds(value, operand))
    }

    #[inline]
    fn allow_presence(&self, db: &mut Db, key: Key) -> bool {
        self.must_exist.is_none_or(|wanted| exists(db, key) == wanted)
    }
}
