//! The ways in which commands write IDs.

use smallvec::SmallVec;

use crate::collections::stream::Id;
use crate::protocol::{Error, Result};

const INVALID: Error = Error::new("ERR Invalid stream ID specified as stream command argument");
const INVALID_START: Error = Error::new("ERR invalid start ID for the interval");
const INVALID_END: Error = Error::new("ERR invalid end ID for the interval");

const MAX_LEN: usize = 127;

pub type Ids = SmallVec<[Id; 8]>;

/// `ms-seq`, or `ms` for `ms-0`.
#[inline]
pub fn exact(text: &[u8]) -> Result<Id> {
    parse(text, 0)
}

#[inline]
pub fn all(texts: &[&[u8]]) -> Result<Ids> {
    texts.iter().map(|text| exact(text)).collect()
}

/// The time in `ms-*`, if that is the form of `text`.
pub fn open_ended(text: &[u8]) -> Option<u64> {
    number(text.strip_suffix(b"-*").filter(|_| text.len() <= MAX_LEN)?)
}

/// An ID, `-` or `+`.
pub fn bound(text: &[u8], missing_seq: u64) -> Result<Id> {
    match text {
        b"-" => Ok(Id::MIN),
        b"+" => Ok(Id::MAX),
        _ => parse(text, missing_seq),
    }
}

/// The first ID of a range. `(` leaves out the one given.
pub fn start(text: &[u8]) -> Result<Id> {
    text.strip_prefix(b"(").map_or_else(|| bound(text, 0), |id| exact(id)?.next().ok_or(INVALID_START))
}

/// The last ID of a range.
pub fn end(text: &[u8]) -> Result<Id> {
    text.strip_prefix(b"(")
        .map_or_else(|| bound(text, u64::MAX), |id| parse(id, u64::MAX)?.previous().ok_or(INVALID_END))
}

#[inline]
fn parse(text: &[u8], missing_seq: u64) -> Result<Id> {
    let (ms, seq) = match text.iter().position(|&byte| byte == b'-') {
        Some(dash) => (number(&text[..dash]), number(&text[dash + 1..])),
        None => (number(text), Some(missing_seq)),
    };
    match (ms, seq) {
        (Some(ms), Some(seq)) if text.len() <= MAX_LEN => Ok(Id { ms, seq }),
        _ => Err(INVALID),
    }
}

/// As in Redis, blanks, a plus sign and zeros may lead.
#[inline]
fn number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text.trim_ascii_start()).ok()?.parse().ok()
}
