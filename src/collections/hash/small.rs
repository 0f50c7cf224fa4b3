//! Small hashes: names and values packed in turn.
//!
//! They are in Redis's order. Fields with deadlines come first, the soonest foremost, and the rest follow in the order
//! of their arrival.

use std::ops::Range;

use smallvec::SmallVec;

use super::Field;
use crate::clock::{Millis, NEVER};
use crate::collections::entry::Entry;
use crate::collections::packed::{self, Buffer, Item, Pairs};
use crate::collections::value::{Kind, Large};

/// A view of a small hash, and an iterator over its fields.
pub struct Fields<'a> {
    pairs: Pairs<'a>,
    deadlines: &'a [Millis],
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn new(packed: &'a Entry, deadlines: &'a [Millis]) -> Fields<'a> {
        Fields { pairs: pairs(packed), deadlines }
    }

    #[inline]
    pub fn get(self, name: &[u8]) -> Option<Field<'a>> {
        let (index, (name, value)) = self.pairs.search(name)?;
        Some(Field { name: name.bytes, value: value.bytes, deadline: self.deadlines.get(index).copied() })
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    #[inline]
    fn next(&mut self) -> Option<Field<'a>> {
        let (name, value) = self.pairs.next()?;
        Some(Field { name: name.bytes, value: value.bytes, deadline: self.deadlines.split_off_first().copied() })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.pairs.size_hint()
    }
}

impl ExactSizeIterator for Fields<'_> {}

/// Where a field lies in its buffer.
pub struct Place {
    index: usize,
    start: usize,
    value: Range<usize>,
}

#[inline]
pub fn find(packed: &Entry, name: &[u8]) -> Option<Place> {
    let (index, (name, value)) = pairs(packed).search(name)?;
    Some(Place { index, start: name.span.start, value: value.span })
}

/// Says whether the field is new.
#[inline]
pub fn set(packed: &mut Entry, name: &[u8], value: &[u8]) -> bool {
    let found = find(packed, name);
    match &found {
        Some(place) => packed::splice(packed, place.value.clone(), 1, &[value]),
        None => packed::push(packed, &[name, value]),
    }
    found.is_none()
}

#[inline]
pub fn remove(packed: &mut Entry, place: &Place) {
    packed::splice(packed, place.start..place.value.end, 2, &[]);
}

#[inline]
fn pairs(packed: &Entry) -> Pairs<'_> {
    packed::items(packed.bytes()).pairs()
}

/// A small hash that has had a field with a deadline. It is boxed so that the keyspace's timers see it.
#[derive(Clone)]
pub struct Timed {
    /// An entry with no key, as a buffer that is one pointer wide and has no spare room.
    pub packed: Entry,
    /// Those of the leading fields, ascending.
    deadlines: SmallVec<[Millis; 2]>,
}

impl Timed {
    pub fn new(packed: &[u8]) -> Timed {
        Timed { packed: Entry::new(Kind::Hash, b"", packed, None), deadlines: SmallVec::new() }
    }

    #[inline]
    pub fn fields(&self) -> Fields<'_> {
        Fields::new(&self.packed, &self.deadlines)
    }

    pub fn remove(&mut self, place: &Place) {
        remove(&mut self.packed, place);
        if place.index < self.deadlines.len() {
            self.deadlines.remove(place.index);
        }
    }

    /// Moves the field before those that are due no sooner, or to the very end if it loses its deadline.
    pub fn set_deadline(&mut self, name: &[u8], deadline: Option<Millis>) {
        let Some(Place { index, start, value }) = find(&self.packed, name) else { return };
        if index < self.deadlines.len() {
            self.deadlines.remove(index);
        } else if deadline.is_none() {
            return;
        }
        let mut target = self.packed.bytes().len();
        if let Some(deadline) = deadline {
            let rank = self.deadlines.partition_point(|&other| other < deadline);
            self.deadlines.insert(rank, deadline);
            let successor = pairs(&self.packed).nth(rank + usize::from(rank > index));
            target = successor.map_or(target, |(Item { span, .. }, _)| span.start);
        }
        let (bytes, size) = (self.packed.bytes_mut(), value.end - start);
        if target <= start {
            bytes[target..value.end].rotate_right(size);
        } else {
            bytes[start..target].rotate_left(size);
        }
    }

    /// Of fields with the same deadline, the last to get it comes first. This turns that order round.
    pub fn reverse_ties(&mut self) {
        self.clone().fields().for_each(|field| self.set_deadline(field.name, field.deadline));
    }

    pub fn remove_due(&mut self, time: Millis, mut visit: impl FnMut(Field)) {
        let count = self.deadlines.partition_point(|&deadline| deadline <= time);
        self.fields().take(count).for_each(&mut visit);
        let mut items = packed::items(self.packed.bytes());
        let start = items.span().start;
        items.by_ref().take(2 * count).for_each(drop);
        let end = items.span().start;
        packed::splice(&mut self.packed, start..end, 2 * count, &[]);
        self.deadlines.drain(..count);
    }
}

impl Large for Timed {
    fn share(&self) -> Box<dyn Large> {
        Box::new(self.clone())
    }

    fn allocations(&self) -> usize {
        3
    }

    fn memory_usage(&self, samples: usize) -> usize {
        let spilled = if self.deadlines.spilled() { self.deadlines.capacity() } else { 0 };
        size_of::<Timed>() + self.packed.memory_usage(samples) + spilled * size_of::<Millis>()
    }

    fn next_due(&self) -> Millis {
        self.deadlines.first().copied().unwrap_or(NEVER)
    }
}
