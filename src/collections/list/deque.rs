//! A long list: a ring of chunks, none of them empty.
//!
//! Elements are numbered consecutively from an origin that drifts as the left end changes. So a position is found by
//! binary search, and a change at either end renumbers nothing. A change of length in the middle takes off the chunks
//! between it and an end and puts them back, which renumbers them and merges those that have become small.

use std::collections::VecDeque;

use super::chunk::Chunk;
use super::{Elements, End, run};
use crate::collections::packed::{self, Buffer};
use crate::collections::value::Large;

/// Beside this many chunks, the spare room of a new one hardly counts.
const LONG: usize = 8;

#[derive(Clone, Default)]
pub struct Deque {
    links: VecDeque<Link>,
    len: usize,
}

#[derive(Clone)]
pub struct Link {
    /// The number of the chunk's leftmost element.
    first: i64,
    pub chunk: Chunk,
}

impl Deque {
    pub fn of_run(run: &[u8]) -> Deque {
        let mut deque = Deque { links: VecDeque::with_capacity(1), len: 0 };
        deque.attach(End::Right, Chunk::of_run(run));
        deque
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the elements take at most `size` bytes.
    #[inline]
    pub fn fits_in(&self, size: usize) -> bool {
        self.links.iter().try_fold(size, |left, link| left.checked_sub(link.chunk.size())).is_some()
    }

    #[inline]
    pub fn iter_from(&self, end: End) -> Elements<'_> {
        Elements::new(packed::items(&[]), self.links.iter(), end, self.len)
    }

    /// The elements from `position` on.
    #[inline]
    pub fn iter_at(&self, position: usize) -> Elements<'_> {
        let (index, offset) = self.locate(position);
        let rest_of_chunk = self.links[index].chunk.items().split_at(offset).1;
        Elements::new(rest_of_chunk, self.links.range(index + 1..), End::Left, self.len - position)
    }

    #[inline]
    pub fn push(&mut self, end: End, element: &[u8]) {
        let is_long = self.links.len() >= LONG;
        match self.outermost(end) {
            Some(link) if link.chunk.can_take(1, packed::framed_size(element.len()), 0) => {
                run::push(&mut link.chunk, end, element);
                self.count(end, 1);
            }
            _ if is_long => self.attach(end, Chunk::roomy(element, end)),
            _ => self.attach(end, Chunk::of([element])),
        }
    }

    /// Removes `count` elements from one end, and returns any whole chunks among them.
    #[inline]
    pub fn cut(&mut self, end: End, mut count: usize) -> Option<Deque> {
        let mut unused = None;
        while count > 0 {
            let chunk = &mut self.outermost(end).expect("the elements exist").chunk;
            if count < chunk.len() {
                run::cut(chunk, end, count);
                self.count(end, -(count as i64));
                break;
            }
            count -= chunk.len();
            let chunk = self.detach(end).expect("the elements exist");
            unused.get_or_insert_with(Deque::default).link(end, chunk);
        }
        if unused.is_some() {
            self.shrink_ring();
        }
        unused
    }

    pub fn remove(&mut self, end: End, element: &[u8], limit: usize) -> usize {
        let (mut searched, mut removed) = (smallvec::SmallVec::<[_; 2]>::new(), 0);
        while removed < limit
            && let Some(mut chunk) = self.detach(end)
        {
            removed += run::remove(&mut chunk, end, element, limit - removed);
            searched.push(chunk);
        }
        searched.into_iter().rev().for_each(|chunk| self.attach(end, chunk));
        self.shrink_ring();
        removed
    }

    /// Puts `element` in place of the `removed` elements, none or one, at `position`.
    pub fn splice(&mut self, position: usize, removed: usize, element: &[u8]) {
        if position == self.len {
            return self.push(End::Right, element);
        }
        let (index, offset) = self.locate(position);
        let chunk = &mut self.links[index].chunk;
        let span = run::span_of(chunk.bytes(), offset, removed);
        if chunk.can_take(1 - removed, packed::framed_size(element.len()), span.len()) {
            packed::splice(chunk, span, removed, &[element]);
            if removed == 0 {
                // Whoever inserts has searched the left side already.
                self.links.range_mut(..=index).for_each(|link| link.first -= 1);
                self.len += 1;
            }
            return;
        }
        let (end, depth) =
            if index < self.links.len() / 2 { (End::Left, index) } else { (End::Right, self.links.len() - 1 - index) };
        let mut outer: Vec<_> = (0..=depth).filter_map(|_| self.detach(end)).collect();
        let chunk = outer.pop().expect("the chunk was taken off last");
        let (before, after) = chunk.items().split_at(offset);
        let part = |items: packed::Items| match items.len() {
            len if len == chunk.len() => chunk.clone(),
            _ => Chunk::of(items.map(|item| item.bytes)),
        };
        let mut parts = [part(before), Chunk::of([element]), part(after.split_at(removed).1)];
        if end == End::Left {
            parts.reverse();
        }
        parts.into_iter().chain(outer.into_iter().rev()).for_each(|chunk| self.attach(end, chunk));
    }

    /// The chunk that holds `position`, and the position within it.
    #[inline]
    fn locate(&self, position: usize) -> (usize, usize) {
        let number = self.links[0].first + position as i64;
        let index = match self.links.get(1) {
            Some(second) if second.first <= number => self.links.partition_point(|link| link.first <= number) - 1,
            _ => 0,
        };
        (index, (number - self.links[index].first) as usize)
    }

    /// Adds a chunk's elements at one end, in the outermost chunk if they fit there.
    fn attach(&mut self, end: End, chunk: Chunk) {
        let (count, span) = (chunk.len(), chunk.items().span());
        match self.outermost(end) {
            _ if count == 0 => {}
            Some(link) if link.chunk.can_take(count, span.len(), 0) => {
                let at = run::edge(link.chunk.bytes(), end);
                let elements: Vec<_> = chunk.items().map(|item| item.bytes).collect();
                packed::splice(&mut link.chunk, at..at, 0, &elements);
                self.count(end, count as i64);
            }
            outermost => {
                outermost.into_iter().for_each(|link| link.chunk.shrink_to_fit());
                self.link(end, chunk);
            }
        }
    }

    fn link(&mut self, end: End, chunk: Chunk) {
        let (origin, count) = (self.links.front().map_or(0, |link| link.first), chunk.len());
        match end {
            End::Left => self.links.push_front(Link { first: origin - count as i64, chunk }),
            End::Right => self.links.push_back(Link { first: origin + self.len as i64, chunk }),
        }
        self.len += count;
    }

    fn detach(&mut self, end: End) -> Option<Chunk> {
        let Link { chunk, .. } = if end == End::Left { self.links.pop_front() } else { self.links.pop_back() }?;
        self.len -= chunk.len();
        Some(chunk)
    }

    /// Notes that the outermost chunk has gained elements, or lost them.
    #[inline]
    fn count(&mut self, end: End, gained: i64) {
        self.len = self.len.wrapping_add_signed(gained as isize);
        if end == End::Left {
            self.links[0].first -= gained;
        }
    }

    #[inline]
    fn outermost(&mut self, end: End) -> Option<&mut Link> {
        if end == End::Left { self.links.front_mut() } else { self.links.back_mut() }
    }

    fn shrink_ring(&mut self) {
        if self.links.len() < self.links.capacity() / 4 {
            self.links.shrink_to(2 * self.links.len());
        }
    }
}

impl Large for Deque {
    fn share(&self) -> Box<dyn Large> {
        Box::new(self.clone())
    }

    fn allocations(&self) -> usize {
        self.links.len()
    }

    fn memory_usage(&self, samples: usize) -> usize {
        // The outermost chunks are part full, so they are left out of a sample.
        let (count, samples) = (self.links.len(), samples.clamp(1, self.links.len().max(1)));
        let sample = self.links.iter().skip((count.saturating_sub(samples)) / 2).take(samples);
        let sampled: usize = sample.map(|link| link.chunk.memory_usage()).sum();
        size_of::<Deque>() + self.links.capacity() * size_of::<Link>() + sampled * count / samples
    }
}
