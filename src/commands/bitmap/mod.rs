//! Strings as bitmaps.

mod field;

use std::ops::Range;

use smallvec::SmallVec;

use super::prelude::*;
use super::shared::range::IndexRange;
use crate::collections::bitmap::{self, Operation};
use crate::collections::string::Str;
use crate::text::number::parse_int;

const BAD_OFFSET: Error = Error::new("ERR bit offset is not an integer or out of range");
const BAD_BIT: Error = Error::new("ERR bit is not an integer or out of range");
const BAD_SEARCH: Error = Error::new("ERR The bit argument must be 1 or 0.");
const NOT_TAKES_ONE: Error = Error::new("ERR BITOP NOT must be called with a single source key.");

const READ: &[KeySpec] = &[key_at(1, RO | ACCESS)];

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "bitmap", categories: category::BITMAP, rows: &[
    row("getbit", 3, READONLY | FAST, READ, getbit)
        .doc("key offset", "Returns one bit of a string."),
    row("setbit", 4, WRITE | DENYOOM, &[key_at(1, RW | ACCESS | UPDATE)], setbit)
        .doc("key offset value", "Changes one bit of a string, and returns what it was."),
    row("bitcount", -2, READONLY, READ, bitcount)
        .doc("key [start end [BYTE | BIT]]", "Counts the ones in a string."),
    row("bitpos", -3, READONLY, READ, bitpos)
        .doc("key bit [start [end [BYTE | BIT]]]", "Finds the first one or zero in a string."),
    row("bitop", -4, WRITE | DENYOOM, &[key_at(2, OW | UPDATE), key_range(3, -1, 1, RO | ACCESS)], bitop)
        .doc("<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destkey key [key ...]",
            "Combines strings bit by bit and stores the result."),
    row("bitfield", -2, WRITE | DENYOOM, &[key_at(1, RW | ACCESS | UPDATE).narrowed_by(field::usage)], field::bitfield)
        .doc("key [GET encoding offset | [OVERFLOW <WRAP | SAT | FAIL>] \
            <SET encoding offset value | INCRBY encoding offset increment> ...]",
            "Reads and changes integers of any width inside a string."),
    row("bitfield_ro", -2, READONLY | FAST, READ, field::bitfield_ro)
        .doc("key [GET encoding offset ...]", "Reads integers of any width inside a string."),
]};

fn getbit(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, offset) = (args.key()?, offset(db, args.bytes()?, 1)?);
    reply.flag(db.get::<Str>(key)?.is_some_and(|value| bitmap::get(value.bytes(), offset)));
    Ok(())
}

fn setbit(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, offset) = (args.key()?, offset(db, args.bytes()?, 1)?);
    let bit = as_bit(args.int_or(BAD_BIT)?).ok_or(BAD_BIT)?;
    reply.flag(db.change::<Str, _>(key, |value, change| {
        let (old, len) = (bitmap::get(value.bytes(), offset), offset / 8 + 1);
        if old != bit || len > value.bytes().len() {
            bitmap::set(value.grown_to(len), offset, bit);
            change.report(Event::Setbit);
        }
        Ok(old)
    })?);
    Ok(())
}

fn bitcount(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    let (range, unit) = match args.len() {
        0 => (IndexRange { start: 0, stop: -1 }, Unit::Byte),
        2 | 3 => (IndexRange::parse(args)?, Unit::parse(args.next())?),
        _ => return Err(Error::SYNTAX),
    };
    let bytes = db.get::<Str>(key)?.map_or(&[][..], Str::bytes);
    reply.count(bitmap::count(bytes, unit.offsets(bytes, |len| range.substring(len))));
    Ok(())
}

fn bitpos(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, bit) = (args.key()?, as_bit(args.int()?).ok_or(BAD_SEARCH)?);
    if args.len() > 3 {
        return Err(Error::SYNTAX);
    }
    let start = if args.is_done() { 0 } else { args.int()? };
    let (stop, unit) = (args.next(), Unit::parse(args.next())?);
    let range = IndexRange { start, stop: stop.map_or(Some(-1), parse_int).ok_or(Error::NOT_INTEGER)? };
    let found = match db.get::<Str>(key)?.map(Str::bytes) {
        Some(bytes) => {
            let offsets = unit.offsets(bytes, |len| range.within_string(len));
            // With no stated end, the zeros after the string count.
            let beyond = (!bit && stop.is_none() && !offsets.is_empty()).then_some(offsets.end);
            bitmap::find(bytes, offsets, bit).or(beyond)
        }
        None => (!bit).then_some(0),
    };
    reply.int(found.map_or(-1, |offset| offset as i64));
    Ok(())
}

fn bitop(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (name, destination) = (args.keyword().ok_or(Error::SYNTAX)?, args.key()?);
    let operation = match &*name {
        b"AND" => Operation::And,
        b"OR" => Operation::Or,
        b"XOR" => Operation::Xor,
        b"ONE" => Operation::One,
        b"NOT" if args.len() > 1 => return Err(NOT_TAKES_ONE),
        b"NOT" => Operation::Not,
        b"DIFF" | b"DIFF1" | b"ANDOR" if args.len() < 2 => {
            return Err(Error::join(&[b"ERR BITOP ", &name, b" must be called with at least two source keys."]));
        }
        b"DIFF" => Operation::Diff,
        b"DIFF1" => Operation::Diff1,
        b"ANDOR" => Operation::AndOr,
        _ => return Err(Error::SYNTAX),
    };
    let keys: SmallVec<[_; 4]> = std::iter::from_fn(|| args.key().ok()).collect();
    keys.iter().try_for_each(|&key| db.get::<Str>(key).map(drop))?;
    let sources = keys.iter().map(|&key| db.view(key).map_or(&[][..], Str::bytes));
    let result = operation.combine(&sources.collect::<SmallVec<[_; 4]>>());
    let len = result.len();
    if len > 0 {
        db.put(destination, Str::entry_of(destination.bytes, result), Event::Set);
    } else {
        db.remove(destination);
    }
    reply.count(len);
    Ok(())
}

/// What the indexes of a range count, as its size in bits.
#[derive(Clone, Copy)]
enum Unit {
    Bit = 1,
    Byte = 8,
}

impl Unit {
    fn parse(word: Option<&[u8]>) -> Result<Unit> {
        match word {
            Some(word) if word.eq_ignore_ascii_case(b"BIT") => Ok(Unit::Bit),
            Some(word) if !word.eq_ignore_ascii_case(b"BYTE") => Err(Error::SYNTAX),
            _ => Ok(Unit::Byte),
        }
    }

    /// The bits of the units that `choose` picks, given how many there are.
    fn offsets(self, bytes: &[u8], choose: impl FnOnce(usize) -> Range<usize>) -> Range<usize> {
        let units = choose(8 * bytes.len() / self as usize);
        units.start * self as usize..units.end * self as usize
    }
}

/// Reads an offset that counts steps of `step` bits. It must lie within the longest string allowed.
#[inline]
fn offset(db: &Db, text: &[u8], step: usize) -> Result<usize> {
    let offset = parse_int(text).and_then(|steps| usize::try_from(steps.checked_mul(step as i64)?).ok());
    offset.filter(|offset| offset / 8 < db.longest_string()).ok_or(BAD_OFFSET)
}

fn as_bit(number: i64) -> Option<bool> {
    matches!(number, 0 | 1).then_some(number == 1)
}
