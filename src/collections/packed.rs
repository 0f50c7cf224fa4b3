//! A short sequence of byte strings in one buffer: the small form of every collection.
//!
//! ```text
//! count (u16) | len bytes len | 0xff len32 bytes len32 0xff | ...
//! ```
//! Each item has its length at both ends, so it can be walked either way. An empty buffer holds no items.

use std::ops::Range;

use crate::memory;

const COUNT: usize = size_of::<u16>();
/// From this size on, a search first asks for all the bytes.
const WORTH_PREFETCHING: usize = 512;
const LONG: u8 = u8::MAX;
const LONG_FRAME: usize = 1 + size_of::<u32>();

/// Bytes that can be edited in the middle: an entry's inline value, or a chunk of a large one.
pub trait Buffer {
    fn bytes(&self) -> &[u8];

    fn bytes_mut(&mut self) -> &mut [u8];

    /// Makes `span` `len` bytes long. It keeps its leading bytes and grows with zeros.
    fn resize_span(&mut self, span: Range<usize>, len: usize);

    #[inline(always)]
    fn replace_span(&mut self, span: Range<usize>, with: &[u8]) {
        let start = span.start;
        if span.len() != with.len() {
            self.resize_span(span, with.len());
        }
        self.bytes_mut()[start..start + with.len()].copy_from_slice(with);
    }
}

impl Buffer for Vec<u8> {
    fn bytes(&self) -> &[u8] {
        self
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        self
    }

    fn resize_span(&mut self, span: Range<usize>, len: usize) {
        let (old_total, end) = (self.len(), span.start + len);
        let total = old_total - span.len() + len;
        self.resize(total.max(old_total), 0);
        self.copy_within(span.end..old_total, end);
        self[span.end.min(end)..end].fill(0);
        self.truncate(total);
    }
}

/// The items of a buffer, or those of them that an iteration has yet to visit.
#[derive(Clone)]
pub struct Items<'a> {
    buffer: &'a [u8],
    span: Range<usize>,
    len: usize,
}

#[derive(Clone)]
pub struct Item<'a> {
    pub bytes: &'a [u8],
    /// Where the item lies in the buffer, framing included.
    pub span: Range<usize>,
}

impl Item<'_> {
    #[inline]
    pub fn is(&self, bytes: &[u8]) -> bool {
        same_bytes(self.bytes, bytes)
    }
}

/// `==`, for a search. Items tend to share their beginnings and lengths, so the last bytes settle most comparisons,
/// with no call and a branch that can be predicted.
#[inline(always)]
pub fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    a.last_chunk::<2>() == b.last_chunk() && a == b
}

#[inline]
pub fn items(buffer: &[u8]) -> Items<'_> {
    let len = buffer.first_chunk().map_or(0, |count| u16::from_le_bytes(*count));
    Items { buffer, span: COUNT..buffer.len().max(COUNT), len: len.into() }
}

/// Replaces the `removed` items that lie in `span` with `new` ones. A buffer holds at most 65,535 items.
#[inline]
pub fn splice(buffer: &mut impl Buffer, span: Range<usize>, removed: usize, new: &[&[u8]]) {
    let count = u16::try_from(items(buffer.bytes()).len() - removed + new.len()).expect("callers bound the count");
    let size = new.iter().map(|item| framed_size(item.len())).sum();
    if buffer.bytes().is_empty() {
        buffer.resize_span(0..0, COUNT + size);
    } else if size != span.len() {
        buffer.resize_span(span.clone(), size);
    }
    let bytes = buffer.bytes_mut();
    bytes[..COUNT].copy_from_slice(&count.to_le_bytes());
    let mut at = span.start;
    for item in new {
        let end = at + framed_size(item.len());
        write_item(&mut bytes[at..end], item);
        at = end;
    }
}

#[inline]
pub fn push(buffer: &mut impl Buffer, new: &[&[u8]]) {
    let end = items(buffer.bytes()).span().end;
    splice(buffer, end..end, 0, new);
}

/// A buffer of at most 65,535 items.
pub fn pack<'a>(items: impl Iterator<Item = &'a [u8]> + Clone) -> Vec<u8> {
    let mut buffer = vec![0; COUNT + items.clone().map(|item| framed_size(item.len())).sum::<usize>()];
    let (mut rest, mut count) = (&mut buffer[COUNT..], 0_usize);
    for item in items {
        write_item(rest.split_off_mut(..framed_size(item.len())).expect("the room was counted"), item);
        count += 1;
    }
    buffer[..COUNT].copy_from_slice(&u16::try_from(count).expect("callers bound the count").to_le_bytes());
    buffer
}

/// The room that an item of `len` bytes takes.
#[inline]
pub fn framed_size(len: usize) -> usize {
    len + if len < LONG.into() { 2 } else { 2 * LONG_FRAME }
}

#[inline]
fn write_item(room: &mut [u8], item: &[u8]) {
    let (frame, last) = ((room.len() - item.len()) / 2, room.len() - 1);
    room[frame..frame + item.len()].copy_from_slice(item);
    room[0] = item.len().min(LONG.into()) as u8;
    room[last] = room[0];
    if frame == LONG_FRAME {
        let len = u32::try_from(item.len()).expect("requests are bounded below 4 GiB").to_le_bytes();
        room[1..frame].copy_from_slice(&len);
        room[frame + item.len()..last].copy_from_slice(&len);
    }
}

impl<'a> Items<'a> {
    /// Where the remaining items lie. Its ends are the places to insert before and after them.
    #[inline]
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// The first `count` items and the rest, found by walking from the nearer end.
    #[inline]
    pub fn split_at(self, count: usize) -> (Items<'a>, Items<'a>) {
        let (mut walk, rest) = (self.clone(), self.len - count);
        let at = if count <= rest {
            walk.by_ref().take(count).for_each(drop);
            walk.span.start
        } else {
            walk.by_ref().rev().take(rest).for_each(drop);
            walk.span.end
        };
        let Items { buffer, span, .. } = self;
        (Items { buffer, span: span.start..at, len: count }, Items { buffer, span: at..span.end, len: rest })
    }

    /// The item with these bytes, among items that are distinct.
    #[inline]
    pub fn search(self, bytes: &[u8]) -> Option<Item<'a>> {
        search_from_both_ends(self.prefetched(), |item| item.is(bytes)).map(|(_, item)| item)
    }

    #[inline]
    fn prefetched(self) -> Self {
        if self.span.len() >= WORTH_PREFETCHING {
            memory::prefetch_all(&self.buffer[self.span()]);
        }
        self
    }

    /// Two items at a time, for field and value or member and score.
    #[inline]
    pub fn pairs(self) -> Pairs<'a> {
        Pairs(self)
    }

    /// The size of the frame whose outer byte is at `edge`, and of the item. A long length starts at `long_at`.
    #[inline]
    fn sizes(&self, edge: usize, long_at: usize) -> (usize, usize) {
        match self.buffer[edge] {
            LONG => {
                let len = self.buffer[long_at..].first_chunk().expect("a long frame holds a length");
                (LONG_FRAME, u32::from_le_bytes(*len) as usize)
            }
            len => (1, len.into()),
        }
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Item<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Item<'a>> {
        self.len = self.len.checked_sub(1)?;
        let start = self.span.start;
        let (frame, len) = self.sizes(start, start + 1);
        self.span.start += len + 2 * frame;
        Some(Item { bytes: &self.buffer[start + frame..][..len], span: start..self.span.start })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl DoubleEndedIterator for Items<'_> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.len = self.len.checked_sub(1)?;
        let end = self.span.end;
        let (frame, len) = self.sizes(end - 1, end.wrapping_sub(LONG_FRAME));
        self.span.end -= len + 2 * frame;
        Some(Item { bytes: &self.buffer[self.span.end + frame..][..len], span: self.span.end..end })
    }
}

impl ExactSizeIterator for Items<'_> {}

#[derive(Clone)]
pub struct Pairs<'a>(Items<'a>);

impl<'a> Pairs<'a> {
    /// The pair that starts with `name`, and its index. The names must be distinct.
    #[inline]
    pub fn search(self, name: &[u8]) -> Option<(usize, (Item<'a>, Item<'a>))> {
        search_from_both_ends(Pairs(self.0.prefetched()), |(first, _)| first.is(name))
    }
}

impl<'a> Iterator for Pairs<'a> {
    type Item = (Item<'a>, Item<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.next()?, self.0.next()?))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len / 2, Some(self.0.len / 2))
    }
}

impl DoubleEndedIterator for Pairs<'_> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Self::Item> {
        let second = self.0.next_back()?;
        Some((self.0.next_back()?, second))
    }
}

impl ExactSizeIterator for Pairs<'_> {}

/// Each step of a walk waits for the length that the last one loaded, so two walks take no longer than one.
#[inline(always)]
fn search_from_both_ends<T>(
    mut walk: impl DoubleEndedIterator<Item = T> + ExactSizeIterator,
    is_wanted: impl Fn(&T) -> bool,
) -> Option<(usize, T)> {
    let mut before = 0;
    loop {
        if let Some(front) = Some(walk.next()?).filter(&is_wanted) {
            return Some((before, front));
        }
        before += 1;
        if let Some(back) = Some(walk.next_back()?).filter(&is_wanted) {
            return Some((before + walk.len(), back));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splices_read_back_in_both_directions() {
        for seed in 0..50 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut buffer, mut model) = (Vec::new(), Vec::<Vec<u8>>::new());
            for _ in 0..60 {
                let new: Vec<_> =
                    (0..rng.usize(..4)).map(|_| vec![rng.u8(250..); [0, 3, 254, 255, 300][rng.usize(..5)]]).collect();
                let first = rng.usize(..=model.len());
                let removed = rng.usize(..=(model.len() - first).min(2));
                let mut doomed = items(&buffer);
                doomed.by_ref().take(first).for_each(drop);
                doomed.by_ref().rev().take(model.len() - first - removed).for_each(drop);
                let span = doomed.span();
                splice(&mut buffer, span, removed, &new.iter().map(Vec::as_slice).collect::<Vec<_>>());
                model.splice(first..first + removed, new);
                assert!(items(&buffer).map(|item| item.bytes).eq(model.iter()), "seed {seed}");
                assert!(items(&buffer).rev().map(|item| item.bytes).eq(model.iter().rev()), "seed {seed}");
            }
        }
    }
}
