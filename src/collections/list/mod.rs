//! Lists: one packed run in the entry while short, and a deque of such runs when long.

mod chunk;
mod deque;
mod elements;
mod run;
#[cfg(test)]
mod tests;

use std::ops::Range;

use ref_cast::RefCast;

use self::deque::Deque;
pub use self::elements::Elements;
use super::entry::Entry;
use super::packed::{self, Buffer};
use super::value::{Kind, Value};

/// An edit of an inline list may move all its bytes. A long list returns to the entry at half this size.
const MAX_INLINE: usize = 2048;
/// The size up to which Redis, by default, keeps a list in one listpack.
const LISTPACK_SIZE: usize = 8192;

#[derive(RefCast)]
#[repr(transparent)]
pub struct List(Entry);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Left,
    Right,
}

impl List {
    /// An entry that holds `elements`, from left to right.
    pub fn entry(key: &[u8], elements: impl IntoIterator<Item: AsRef<[u8]>>) -> Entry {
        let mut list = List(List::create(key));
        elements.into_iter().for_each(|element| list.push(End::Right, element.as_ref()));
        list.0
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.deque().map_or_else(|| packed::items(self.0.bytes()).len(), Deque::len)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The name that OBJECT ENCODING gives.
    pub fn encoding(&self) -> &'static str {
        if self.deque().is_none_or(|deque| deque.fits_in(LISTPACK_SIZE)) { "listpack" } else { "quicklist" }
    }

    pub fn iter(&self) -> Elements<'_> {
        self.iter_from(End::Left)
    }

    #[inline]
    pub fn iter_from(&self, end: End) -> Elements<'_> {
        match self.deque() {
            Some(deque) => deque.iter_from(end),
            None => Elements::of_run(packed::items(self.0.bytes()), end),
        }
    }

    /// The elements at `positions`, which must exist.
    #[inline]
    pub fn range(&self, positions: Range<usize>) -> impl ExactSizeIterator<Item = &[u8]> {
        let rest = match self.deque() {
            Some(deque) => deque.iter_at(positions.start),
            None => Elements::of_run(packed::items(self.0.bytes()).split_at(positions.start).1, End::Left),
        };
        rest.take(positions.len())
    }

    #[inline]
    pub fn get(&self, position: usize) -> Option<&[u8]> {
        (position < self.len()).then(|| self.range(position..position + 1).next())?
    }

    #[inline]
    pub fn push(&mut self, end: End, element: &[u8]) {
        match self.deque_for(element) {
            Some(deque) => deque.push(end, element),
            None => run::push(&mut self.0, end, element),
        }
    }

    /// Puts `element` before the one at `position`, or last if that is the list's length.
    pub fn insert(&mut self, position: usize, element: &[u8]) {
        self.splice(position, 0, element);
    }

    /// Replaces the element at `position`, which must exist.
    pub fn set(&mut self, position: usize, element: &[u8]) {
        self.splice(position, 1, element);
        self.shrink();
    }

    /// Removes `count` elements, which must exist, from one end. Returns the chunks that this leaves unused, as an
    /// entry, so that the caller can choose where to free them.
    #[inline]
    pub fn cut(&mut self, end: End, count: usize) -> Option<Entry> {
        let Some(deque) = self.0.large_mut::<Deque>() else {
            run::cut(&mut self.0, end, count);
            return None;
        };
        let unused = deque.cut(end, count).map(|unused| Entry::with_large(Kind::List, b"", unused));
        self.shrink();
        unused
    }

    /// Removes the `limit` occurrences of `element` that are nearest to `end`, and says how many there were.
    pub fn remove(&mut self, end: End, element: &[u8], limit: usize) -> usize {
        let removed = match self.0.large_mut::<Deque>() {
            Some(deque) => deque.remove(end, element, limit),
            None => run::remove(&mut self.0, end, element, limit),
        };
        self.shrink();
        removed
    }

    fn splice(&mut self, position: usize, removed: usize, element: &[u8]) {
        match self.deque_for(element) {
            Some(deque) => deque.splice(position, removed, element),
            None => {
                let span = run::span_of(self.0.bytes(), position, removed);
                packed::splice(&mut self.0, span, removed, &[element]);
            }
        }
    }

    #[inline]
    fn deque(&self) -> Option<&Deque> {
        self.0.large()
    }

    /// The long form, if the list has it or needs it to take `element`.
    #[inline]
    fn deque_for(&mut self, element: &[u8]) -> Option<&mut Deque> {
        if self.0.boxed().is_none() && self.0.bytes().len() + packed::framed_size(element.len()) > MAX_INLINE {
            self.0.set_large(Deque::of_run(self.0.bytes()));
        }
        self.0.large_mut()
    }

    #[inline]
    fn shrink(&mut self) {
        if self.deque().is_some_and(|deque| deque.fits_in(MAX_INLINE / 2)) {
            self.move_inline();
        }
    }

    #[cold]
    fn move_inline(&mut self) {
        let mut run = Vec::new();
        packed::push(&mut run, &self.iter().collect::<Vec<_>>());
        self.0.overwrite(Kind::List, &run);
    }
}

impl Value for List {
    const KIND: Kind = Kind::List;

    #[inline]
    fn is_exhausted(&self) -> bool {
        // An emptied list is always inline.
        self.0.boxed().is_none() && self.is_empty()
    }
}
