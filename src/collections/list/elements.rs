//! Walking a list from either end.

use std::collections::vec_deque;

use super::deque::Link;
use super::{End, run};
use crate::collections::packed::Items;

#[derive(Clone)]
pub struct Elements<'a> {
    run: Items<'a>,
    /// The chunks that follow `run`.
    links: vec_deque::Iter<'a, Link>,
    from: End,
    len: usize,
}

impl<'a> Elements<'a> {
    #[inline]
    pub(super) fn new(run: Items<'a>, links: vec_deque::Iter<'a, Link>, from: End, len: usize) -> Self {
        Elements { run, links, from, len }
    }

    #[inline]
    pub(super) fn of_run(run: Items<'a>, from: End) -> Self {
        Elements { len: run.len(), run, links: vec_deque::Iter::default(), from }
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.len = self.len.checked_sub(1)?;
        if self.run.len() == 0 {
            self.run = if self.from == End::Left { self.links.next() } else { self.links.next_back() }?.chunk.items();
        }
        run::next_from(&mut self.run, self.from).map(|item| item.bytes)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl ExactSizeIterator for Elements<'_> {}
