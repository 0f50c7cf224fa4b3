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
