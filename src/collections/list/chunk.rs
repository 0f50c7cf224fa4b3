//! A packed run with spare room on both sides, so that an edit at either end moves no other element.
//! Its bytes are shared between copies until one of them changes.

use std::ops::Range;

use triomphe::Arc;

use super::End;
use crate::collections::packed::{self, Buffer, Items};
use crate::memory;

/// The reference count, which shares the allocation.
const HEADER: usize = size_of::<usize>();
/// Only a chunk of a single element is larger. Blocks of 4 KiB would leave a sixteenth of the allocator's pages unused.
const MAX_SIZE: usize = 3584 - HEADER;
/// Bounds the walk to an element when they are tiny.
const MAX_LEN: usize = 256;
const MIN_ROOM: usize = 256 - HEADER;

#[derive(Clone)]
pub struct Chunk {
    room: Arc<[u8]>,
    used: Range<usize>,
}

impl Chunk {
    pub fn of_run(run: &[u8]) -> Chunk {
        Chunk { room: Arc::from(run), used: 0..run.len() }
    }

    pub fn of<'a>(elements: impl IntoIterator<Item = &'a [u8]>) -> Chunk {
        let mut chunk = Chunk::of_run(&[]);
        packed::push(&mut chunk, &elements.into_iter().collect::<smallvec::SmallVec<[_; 1]>>());
        chunk
    }

    /// A chunk that is expected to fill up at `end`, and so gets all its room at once.
    pub fn roomy(element: &[u8], end: End) -> Chunk {
        let mut chunk = Chunk::of([element]);
        if chunk.size() <= MAX_SIZE / 4 {
            chunk.relocate(MAX_SIZE, if end == End::Left { MAX_SIZE - chunk.size() } else { 0 });
        }
        chunk
    }

    #[inline]
    pub fn items(&self) -> Items<'_> {
        packed::items(self.bytes())
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.items().len()
    }

    /// The bytes in use.
    #[inline]
    pub fn size(&self) -> usize {
        self.used.end - self.used.start
    }

    pub fn memory_usage(&self) -> usize {
        memory::block_size(HEADER + self.room.len())
    }

    /// Whether the chunk stays within its limits if it gains `count` elements and `size` bytes, and loses `freed`.
    #[inline]
    pub fn can_take(&self, count: usize, size: usize, freed: usize) -> bool {
        self.room.len() <= MAX_SIZE && self.size() - freed + size <= MAX_SIZE && self.len() + count <= MAX_LEN
    }

    /// Gives up spare room, when no more elements are expected.
    pub fn shrink_to_fit(&mut self) {
        if rounded(self.size()) < self.room.len() {
            self.relocate(rounded(self.size()), 0);
        }
    }

    /// Leaves at least `extra` spare bytes at `end`, by moving all the spare room there.
    #[cold]
    fn make_room(&mut self, end: End, extra: usize) {
        let needed = self.size() + extra;
        let capacity = match needed {
            _ if needed <= self.room.len() => self.room.len(),
            ..=MAX_SIZE => rounded(needed + needed / 2).clamp(MIN_ROOM, MAX_SIZE),
            _ => needed,
        };
        self.relocate(capacity, if end == End::Left { capacity - self.size() } else { 0 });
    }

    fn relocate(&mut self, capacity: usize, start: usize) {
        let used = start..start + self.size();
        if capacity == self.room.len() {
            unshared(&mut self.room).copy_within(self.used.clone(), start);
        } else {
            let mut room = std::iter::repeat_n(0, capacity).collect();
            unshared(&mut room)[used.clone()].copy_from_slice(self.bytes());
            self.room = room;
        }
        self.used = used;
    }
}

impl Buffer for Chunk {
    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.room[self.used.clone()]
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut unshared(&mut self.room)[self.used.clone()]
    }

    /// Moves whichever is shorter: what lies before the change, or what lies after it.
    #[inline]
    fn resize_span(&mut self, span: Range<usize>, len: usize) {
        let (gained, lost) = (len.saturating_sub(span.len()), span.len().saturating_sub(len));
        if gained == lost {
            return;
        }
        let (before, after) = (span.end - lost, self.size() - span.end);
        if before < after {
            if gained > self.used.start {
                self.make_room(End::Left, gained);
            }
            let old = self.used.start;
            self.used.start = old + lost - gained;
            unshared(&mut self.room).copy_within(old..old + before, self.used.start);
        } else {
            if gained > self.room.len() - self.used.end {
                self.make_room(End::Right, gained);
            }
            let old = self.used.end;
            self.used.end = old + gained - lost;
            if after > 0 {
                unshared(&mut self.room).copy_within(old - after..old, self.used.end - after);
            }
        }
        if gained > 0 {
            self.bytes_mut()[before..before + gained].fill(0);
        }
    }
}

/// The room that comes with an allocation for `size` bytes.
fn rounded(size: usize) -> usize {
    memory::block_size(HEADER + size) - HEADER
}

#[inline]
fn unshared(room: &mut Arc<[u8]>) -> &mut [u8] {
    if !room.is_unique() {
        *room = Arc::from(&**room);
    }
    Arc::get_mut(room).expect("a fresh copy has one owner")
}
