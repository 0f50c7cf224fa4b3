//! INCREX: a counter with bounds and a deadline, such as a rate limiter needs.

use std::ops::{Add, Sub};

use super::counter::store_sum;
use crate::collections::string::Str;
use crate::commands::expire::cancel_deadline;
use crate::commands::prelude::*;
use crate::commands::shared::deadline::TimeForm;
use crate::text::long_double::LongDouble;
use crate::text::number::parse_int;

const INFINITE_STEP: Error = Error::new("ERR BYFLOAT increment cannot be Infinity");
const INFINITE_VALUE: Error = Error::new("ERR value cannot be Infinity");
const CROSSED_BOUNDS: Error = Error::new("ERR LBOUND can't be greater than UBOUND");
const ENX_WITHOUT_TIME: Error = Error::new("ERR ENX flag requires an expiration");

pub fn increx(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    let options = Options::parse(args)?;
    match options.step.unwrap_or(Step::Whole(1)) {
        Step::Whole(step) => add_within_bounds(db, key, step, &options, reply),
        Step::Float(step) => add_within_bounds(db, key, step, &options, reply),
    }
}

/// Replies with the value and with how far it moved. A sum out of bounds changes nothing, unless it may saturate.
fn add_within_bounds<N: Number>(db: &mut Db, key: Key, step: N, options: &Options, reply: &mut Reply) -> Result<()> {
    let (least, greatest) = N::limits();
    let lower = options.lower.map_or(Ok(least), |text| N::read(text, "LBOUND"))?;
    let upper = options.upper.map_or(Ok(greatest), |text| N::read(text, "UBOUND"))?;
    if lower > upper {
        return Err(CROSSED_BOUNDS);
    }
    if options.only_first_deadline && options.time.is_none() {
        return Err(ENX_WITHOUT_TIME);
    }
    let deadline = options.time.map(|(form, amount)| form.parse(amount, db.now(), "increx")).transpose()?;
    let old = db.peek::<Str>(key)?.map_or(Ok(N::from(0)), |old| N::read(old.bytes(), "value"))?;
    if !old.fits() {
        return Err(INFINITE_VALUE);
    }

    let sum = old + step;
    let bounded = match sum {
        _ if sum < lower => lower,
        _ if sum > upper => upper,
        _ => sum,
    };
    let applies = options.saturate || (bounded == sum && sum.fits());
    let new = if applies { bounded } else { old };
    if !(new - old).fits() {
        return Err(N::MOVES_TOO_FAR);
    }
    reply.array(2);
    [new, new - old].into_iter().for_each(|number| number.reply(reply));
    if !applies {
        return Ok(());
    }

    let keeps_deadline = options.only_first_deadline && db.view_entry(key).is_some_and(|old| old.deadline().is_some());
    let deadline = deadline.filter(|_| !keeps_deadline);
    if let Some(time) = deadline.filter(|&time| db.has_come(time)) {
        db.put_overdue(key, Str::entry(key.bytes, &new.text(), None), time);
        return Ok(());
    }
    new.store(db, key)?;
    if deadline.is_some() {
        db.set_deadline(key, deadline);
    } else if options.persist {
        cancel_deadline(db, key);
    }
    Ok(())
}

/// Each may be given only once. The bounds stay text until the type of the step is known.
#[derive(Default)]
struct Options<'a> {
    step: Option<Step>,
    lower: Option<&'a [u8]>,
    upper: Option<&'a [u8]>,
    saturate: bool,
    time: Option<(TimeForm, &'a [u8])>,
    only_first_deadline: bool,
    persist: bool,
}

#[derive(Clone, Copy)]
enum Step {
    Whole(i128),
    Float(LongDouble),
}

impl<'a> Options<'a> {
    fn parse(args: &mut Args<'a>) -> Result<Options<'a>> {
        let mut options = Options::default();
        while let Some(option) = args.keyword() {
            let deadline_is_open = options.time.is_none() && !options.persist;
            match &*option {
                b"BYINT" if options.step.is_none() => {
                    options.step = Some(Step::Whole(Number::read(args.bytes()?, "Increment")?));
                }
                b"BYFLOAT" if options.step.is_none() => {
                    let step = LongDouble::read(args.bytes()?, "Increment")?;
                    options.step = Some(step.fits().then_some(Step::Float(step)).ok_or(INFINITE_STEP)?);
                }
                b"LBOUND" if options.lower.is_none() => options.lower = Some(args.bytes()?),
                b"UBOUND" if options.upper.is_none() => options.upper = Some(args.bytes()?),
                b"SATURATE" if !options.saturate => options.saturate = true,
                b"ENX" if !options.only_first_deadline && !options.persist => options.only_first_deadline = true,
                b"PERSIST" if deadline_is_open && !options.only_first_deadline => options.persist = true,
                other => {
                    let form = TimeForm::named(other).filter(|_| deadline_is_open).ok_or(Error::SYNTAX)?;
                    options.time = Some((form, args.bytes()?));
                }
            }
        }
        Ok(options)
    }
}

/// What a counter is worked out in. Sums and differences never wrap, but may be more than a counter can hold.
trait Number: Copy + PartialOrd + From<i64> + Add<Output = Self> + Sub<Output = Self> {
    const MOVES_TOO_FAR: Error;

    fn limits() -> (Self, Self);

    /// `role` names the text in the error.
    fn read(text: &[u8], role: &str) -> Result<Self>;

    fn store(self, db: &mut Db, key: Key) -> Result<()>;

    fn text(self) -> Vec<u8>;

    fn reply(self, reply: &mut Reply);

    fn fits(self) -> bool {
        let (least, greatest) = Self::limits();
        (least..=greatest).contains(&self)
    }
}

impl Number for i128 {
    const MOVES_TOO_FAR: Error = Error::new("ERR applied increment would overflow");

    fn limits() -> (Self, Self) {
        (i64::MIN.into(), i64::MAX.into())
    }

    fn read(text: &[u8], role: &str) -> Result<Self> {
        parse_int(text).map(Self::from).ok_or_else(|| format!("ERR {role} is not an integer or out of range").into())
    }

    fn store(self, db: &mut Db, key: Key) -> Result<()> {
        store_sum(db, key, itoa::Buffer::new().format(self as i64).as_bytes(), Event::Incrby)
    }

    fn text(self) -> Vec<u8> {
        self.to_string().into()
    }

    fn reply(self, reply: &mut Reply) {
        reply.int(self as i64);
    }
}

impl Number for LongDouble {
    const MOVES_TOO_FAR: Error = Error::new("ERR applied increment would be Infinity");

    fn limits() -> (Self, Self) {
        (-Self::largest(), Self::largest())
    }

    fn read(text: &[u8], role: &str) -> Result<Self> {
        Self::parse(text).ok_or_else(|| format!("ERR {role} is not a valid float").into())
    }

    fn store(self, db: &mut Db, key: Key) -> Result<()> {
        store_sum(db, key, &self.to_text(), Event::Incrbyfloat)
    }

    fn text(self) -> Vec<u8> {
        self.to_text().to_vec()
    }

    fn reply(self, reply: &mut Reply) {
        reply.double_text(&self.to_text());
    }
}
