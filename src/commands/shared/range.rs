//! Ranges of positions, given as a first and a last index. A negative index counts from the end.

use std::ops::Range;

use crate::protocol::{Args, Result};

#[derive(Clone, Copy)]
pub struct IndexRange {
    pub start: i64,
    pub stop: i64,
}

impl IndexRange {
    #[inline]
    pub fn parse(args: &mut Args) -> Result<IndexRange> {
        Ok(IndexRange { start: args.int()?, stop: args.int()? })
    }

    /// The positions that it covers among `len` elements. If there are none, `0..0`.
    #[inline]
    pub fn within(self, len: usize) -> Range<usize> {
        let start = from_front(self.start, len).max(0);
        let end = from_front(self.stop, len).min(len as i64 - 1) + 1;
        if start < end { start as usize..end as usize } else { 0..0 }
    }

    /// The same for the bytes or bits of a string, where a range that ends before the first still holds the first.
    #[inline]
    pub fn within_string(self, len: usize) -> Range<usize> {
        IndexRange { stop: self.stop.max(-(len as i64)), ..self }.within(len)
    }

    /// As `within_string`, but a backwards range is empty wherever it lies.
    #[inline]
    pub fn substring(self, len: usize) -> Range<usize> {
        if self.start < 0 && self.start > self.stop { 0..0 } else { self.within_string(len) }
    }
}

/// The position that one index names among `len` elements, if there is one.
#[inline]
pub fn position(index: i64, len: usize) -> Option<usize> {
    usize::try_from(from_front(index, len)).ok().filter(|&position| position < len)
}

#[inline]
fn from_front(index: i64, len: usize) -> i64 {
    if index < 0 { index + len as i64 } else { index }
}
