//! The time-outs of blocking commands. Each becomes a deadline, and zero means that there is none.

use crate::clock::Millis;
use crate::protocol::{Error, Result};
use crate::text::long_double::LongDouble;
use crate::text::number::parse_int;

const NOT_FLOAT: Error = Error::new("ERR timeout is not a float or out of range");
const NOT_INTEGER: Error = Error::new("ERR timeout is not an integer or out of range");
const NEGATIVE: Error = Error::new("ERR timeout is negative");
const OUT_OF_RANGE: Error = Error::new("ERR timeout is out of range");

/// Reads seconds, which may have a fraction.
pub fn after_seconds(text: &[u8], now: Millis) -> Result<Option<Millis>> {
    let millis = match parse_int(text) {
        Some(seconds) => seconds.saturating_mul(1000),
        None => LongDouble::parse(text).ok_or(NOT_FLOAT)?.seconds_to_millis().ok_or(OUT_OF_RANGE)?,
    };
    deadline(millis, now)
}

/// Reads whole milliseconds.
pub fn after_millis(text: &[u8], now: Millis) -> Result<Option<Millis>> {
    deadline(parse_int(text).ok_or(NOT_INTEGER)?, now)
}

fn deadline(millis: i64, now: Millis) -> Result<Option<Millis>> {
    match millis {
        ..0 => Err(NEGATIVE),
        0 => Ok(None),
        _ => now.checked_add(millis).map(Some).ok_or(OUT_OF_RANGE),
    }
}
