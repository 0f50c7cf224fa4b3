//! BITFIELD and BITFIELD_RO.

use smallvec::SmallVec;

use super::offset;
use crate::collections::bitmap::{Field, Overflow};
use crate::collections::string::Str;
use crate::commands::prelude::*;
use crate::text::number::parse_int;

const BAD_TYPE: Error =
    Error::new("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.");
const BAD_OVERFLOW: Error = Error::new("ERR Invalid OVERFLOW type specified");
const ONLY_GET: Error = Error::new("ERR BITFIELD_RO only supports the GET subcommand");

type Steps = SmallVec<[(Field, Action); 4]>;

#[derive(Clone, Copy)]
enum Action {
    Get,
    Set(i64, Overflow),
    Add(i64, Overflow),
}

pub fn bitfield(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, steps) = (args.key()?, parse(db, args)?);
    let Some(len) = written_len(&steps) else { return read(db, key, &steps, reply) };
    db.change::<Str, _>(key, |value, change| {
        let (grows, mut changed) = (len > value.bytes().len(), false);
        let bytes = value.grown_to(len);
        reply.array(steps.len());
        for &(field, action) in &steps {
            let old = field.get(bytes);
            let new = match action {
                Action::Get => {
                    reply.int(old);
                    continue;
                }
                Action::Set(value, overflow) => field.assigned(value, overflow),
                Action::Add(step, overflow) => field.fitted(i128::from(old) + i128::from(step), overflow),
            };
            let Some(new) = new else {
                reply.null();
                continue;
            };
            field.set(bytes, new);
            reply.int(if matches!(action, Action::Set(..)) { old } else { new });
            changed |= grows || new != old;
        }
        if changed {
            change.report(Event::Setbit);
        } else if grows {
            // The string grows even if every write overflows.
            change.report_silently();
        }
        Ok(())
    })
}

pub fn usage(words: &[&[u8]]) -> KeyUse {
    let mut steps = &words[2..];
    loop {
        steps = match steps {
            [] => return RO | ACCESS,
            [name, _, _, rest @ ..] if name.eq_ignore_ascii_case(b"GET") => rest,
            [name, _, rest @ ..] if name.eq_ignore_ascii_case(b"OVERFLOW") => rest,
            _ => return RW | ACCESS | UPDATE,
        };
    }
}

pub fn bitfield_ro(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, steps) = (args.key()?, parse(db, args)?);
    if written_len(&steps).is_some() { Err(ONLY_GET) } else { read(db, key, &steps, reply) }
}

fn read(db: &mut Db, key: Key, steps: &Steps, reply: &mut Reply) -> Result<()> {
    let bytes = db.get::<Str>(key)?.map_or(&[][..], Str::bytes);
    reply.array(steps.len());
    steps.iter().for_each(|(field, _)| reply.int(field.get(bytes)));
    Ok(())
}

/// How long the string must be for the writes, if there are any.
fn written_len(steps: &Steps) -> Option<usize> {
    steps.iter().filter(|(_, action)| !matches!(action, Action::Get)).map(|(field, _)| field.end()).max()
}

fn parse(db: &Db, args: &mut Args) -> Result<Steps> {
    let (mut steps, mut overflow) = (Steps::new(), Overflow::Wrap);
    while let Some(word) = args.keyword() {
        match (&*word, args.len()) {
            (b"GET", 2..) => steps.push((parse_field(db, args)?, Action::Get)),
            (b"SET", 3..) => steps.push((parse_field(db, args)?, Action::Set(args.int()?, overflow))),
            (b"INCRBY", 3..) => steps.push((parse_field(db, args)?, Action::Add(args.int()?, overflow))),
            (b"OVERFLOW", 1..) => {
                overflow = match args.keyword().as_deref() {
                    Some(b"WRAP") => Overflow::Wrap,
                    Some(b"SAT") => Overflow::Saturate,
                    Some(b"FAIL") => Overflow::Fail,
                    _ => return Err(BAD_OVERFLOW),
                }
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    Ok(steps)
}

/// A type such as `u8`, and an offset in bits or, after `#`, in fields.
fn parse_field(db: &Db, args: &mut Args) -> Result<Field> {
    let (sign, width) = args.bytes()?.split_first().ok_or(BAD_TYPE)?;
    let (signed, width) = match (sign, parse_int(width)) {
        (b'i', Some(width @ 1..=64)) => (true, width as usize),
        (b'u', Some(width @ 1..=63)) => (false, width as usize),
        _ => return Err(BAD_TYPE),
    };
    let offset = match args.bytes()? {
        [b'#', fields @ ..] => offset(db, fields, width)?,
        bits => offset(db, bits, 1)?,
    };
    Ok(Field { offset, width, signed })
}
