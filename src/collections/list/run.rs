//! Edits of one packed run of elements: a short list, or a chunk of a long one.

use std::ops::Range;

use smallvec::SmallVec;

use super::End;
use crate::collections::packed::{self, Buffer, Item, Items};

#[inline]
pub fn push(run: &mut impl Buffer, end: End, element: &[u8]) {
    let at = edge(run.bytes(), end);
    packed::splice(run, at..at, 0, &[element]);
}

#[inline]
pub fn cut(run: &mut impl Buffer, end: End, count: usize) {
    let items = packed::items(run.bytes());
    let span = match end {
        End::Left => items.split_at(count).0.span(),
        End::Right => items.clone().split_at(items.len() - count).1.span(),
    };
    packed::splice(run, span, count, &[]);
}

/// Removes the `limit` occurrences of `element` that are nearest to `end`, and says how many there were.
pub fn remove(run: &mut impl Buffer, end: End, element: &[u8], limit: usize) -> usize {
    let mut items = packed::items(run.bytes());
    let matches = std::iter::from_fn(|| next_from(&mut items, end)).filter(|item| item.is(element));
    let mut spans: SmallVec<[_; 8]> = matches.take(limit).map(|item| item.span).collect();
    // A removal shifts the spans to its right, so those go first.
    if end == End::Left {
        spans.reverse();
    }
    spans.iter().for_each(|span| packed::splice(run, span.clone(), 1, &[]));
    spans.len()
}

/// Where the `count` elements from `position` on lie.
#[inline]
pub fn span_of(run: &[u8], position: usize, count: usize) -> Range<usize> {
    packed::items(run).split_at(position).1.split_at(count).0.span()
}

/// Where elements are added at `end`.
#[inline]
pub fn edge(run: &[u8], end: End) -> usize {
    let span = packed::items(run).span();
    if end == End::Left { span.start } else { span.end }
}

#[inline(always)]
pub fn next_from<'a>(items: &mut Items<'a>, end: End) -> Option<Item<'a>> {
    if end == End::Left { items.next() } else { items.next_back() }
}
