//! The three ways to write a range of a sorted set.

use std::ops::Range;

use super::End;
use crate::collections::sorted_set::{Cut, SortedSet};
use crate::commands::prelude::*;
use crate::commands::shared::range::IndexRange;
use crate::text::is_space;
use crate::text::number::{parse_float, parse_int};

const BAD_SCORE: Error = Error::new("ERR min or max is not a float");
const BAD_NAME: Error = Error::new("ERR min or max not valid string range item");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    Rank,
    Score,
    Name,
}

pub enum Bounds<'a> {
    /// Ranks counted from this end.
    Ranks(IndexRange, End),
    Cuts(Cut<'a>, Cut<'a>),
}

impl<'a> Bounds<'a> {
    /// `first` is the bound that is nearer to the end `from`.
    #[inline]
    pub fn parse(by: By, from: End, first: &'a [u8], last: &'a [u8]) -> Result<Bounds<'a>> {
        let (min, max) = if from == End::Min { (first, last) } else { (last, first) };
        match by {
            By::Rank => {
                let (start, stop) = parse_int(first).zip(parse_int(last)).ok_or(Error::NOT_INTEGER)?;
                Ok(Bounds::Ranks(IndexRange { start, stop }, from))
            }
            By::Score => Ok(Bounds::Cuts(score_cut(min, End::Min)?, score_cut(max, End::Max)?)),
            By::Name => Ok(Bounds::Cuts(name_cut(min, End::Min)?, name_cut(max, End::Max)?)),
        }
    }

    #[inline]
    pub fn ranks(&self, set: &SortedSet) -> Range<usize> {
        match *self {
            Bounds::Ranks(indexes, from) => {
                let positions = indexes.within(set.len());
                from.take(0..set.len(), positions.start, positions.len())
            }
            Bounds::Cuts(min, max) => set.ranks(min, max),
        }
    }
}

#[inline]
fn score_cut(text: &[u8], end: End) -> Result<Cut<'static>> {
    let (number, inclusive) = text.strip_prefix(b"(").map_or((text, true), |number| (number, false));
    let score = parse_float(number).or_else(|| parse_loosely(number)).ok_or(BAD_SCORE)?;
    Ok(if inclusive == (end == End::Min) { Cut::BeforeScore(score) } else { Cut::AfterScore(score) })
}

/// Unlike a score, a bound may be empty, start with blanks, end at a zero byte or be out of a double's range.
#[cold]
fn parse_loosely(text: &[u8]) -> Option<f64> {
    let text = text.split(|&byte| byte == 0).next()?;
    if text.is_empty() {
        return Some(0.0);
    }
    let number = &text[text.iter().position(|&byte| !is_space(byte))?..];
    parse_float(number).or_else(|| std::str::from_utf8(number).ok()?.parse().ok().filter(|score: &f64| !score.is_nan()))
}

fn name_cut(text: &[u8], end: End) -> Result<Cut<'_>> {
    match (text, end) {
        ([b'-'] | [b'-', 0, ..], _) => Ok(Cut::Start),
        ([b'+'] | [b'+', 0, ..], _) => Ok(Cut::End),
        ([b'[', name @ ..], End::Min) | ([b'(', name @ ..], End::Max) => Ok(Cut::BeforeName(name)),
        ([b'(', name @ ..], End::Min) | ([b'[', name @ ..], End::Max) => Ok(Cut::AfterName(name)),
        _ => Err(BAD_NAME),
    }
}
