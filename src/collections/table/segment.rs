//! One bounded part of a table: cache-line buckets, probed linearly, with no tombstones.

use std::ops::Range;

use smallvec::SmallVec;

use super::bounds::Bounds;
use super::places::places_where;
use super::shared::Shared;
use super::{Item, Key};
use crate::clock::{Millis, NEVER};
use crate::memory;

const SLOTS: usize = 7;
/// Of one segment's due buckets. With more than this, its own cache misses overlap well enough.
const MOST_PREFETCHED: usize = 4;
/// Bucket counts. With its reference count, each array exactly fills one of the allocator's size classes, and the
/// steps are small so that a table is never mostly empty.
const SIZES: [usize; 14] = [1, 2, 3, 5, 7, 11, 15, 23, 31, 47, 63, 79, 95, 127];
const MAX_BUCKETS: usize = SIZES[SIZES.len() - 1];
/// Of the fraction in [`Segment::scale`].
const SCALE_BITS: u32 = 40;
/// With this many items on average, few of a table's segments have to split.
pub const ROOMY_LEN: usize = 640;

#[derive(Clone)]
#[repr(align(64))]
pub struct Segment<T> {
    buckets: Shared<Bucket<T>>,
    bounds: Bounds,
    len: u32,
    /// The lowest and highest positions that it covers.
    first: u32,
    last: u32,
    /// Buckets for each position, in fixed point.
    scale: u64,
}

#[derive(Clone)]
#[repr(C, align(64))]
struct Bucket<T> {
    /// A tag for each slot, then how many items had to pass this bucket on their way from their home.
    control: [u8; SLOTS + 1],
    items: [Option<T>; SLOTS],
}

/// A bucket and a slot in one word, so that it travels in a register.
#[derive(Clone, Copy)]
pub struct Place(u32);

impl Place {
    #[inline]
    fn new(bucket: usize, slot: usize) -> Place {
        Place((bucket << 3 | slot) as u32)
    }

    #[inline]
    fn bucket(self) -> usize {
        self.0 as usize >> 3
    }

    #[inline]
    fn slot(self) -> usize {
        self.0 as usize & 7
    }
}

/// The buckets that a lookup will read first, on their way into the cache.
pub struct Probe<'a, T> {
    buckets: [&'a Bucket<T>; 2],
    segment: &'a Segment<T>,
    home: u32,
    tag: u8,
}

impl<T: Item> Segment<T> {
    /// An empty segment for `positions`, with room for more than `len` items.
    pub fn with_room(len: usize, positions: Range<u64>) -> Segment<T> {
        let size = SIZES.into_iter().find(|&size| capacity(size) > len + len / 16).unwrap_or(len / 4);
        let empty = |_| Bucket { control: [0; SLOTS + 1], items: [const { None }; SLOTS] };
        Segment {
            buckets: (0..size).map(empty).collect(),
            bounds: Bounds::default(),
            len: 0,
            first: positions.start as u32,
            last: (positions.end - 1) as u32,
            scale: ((size as u64) << SCALE_BITS) / (positions.end - positions.start),
        }
    }

    pub fn positions(&self) -> Range<u64> {
        self.first.into()..u64::from(self.last) + 1
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        (self.len as usize) < capacity(self.buckets.len())
    }

    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.buckets.len() > 2 && (self.len as usize) < self.buckets.len()
    }

    pub fn is_largest(&self) -> bool {
        self.buckets.len() >= MAX_BUCKETS
    }

    /// This is only the usual case, a first tag that tells the truth, so that it inlines into few instructions.
    #[inline(always)]
    pub fn find(&self, key: Key) -> Option<(Place, &T)> {
        let index = self.home(key.position());
        let bucket = &self.buckets[index];
        match bucket.tagged(key.tag()).next() {
            Some(slot) => {
                let item = bucket.items[slot].as_ref().filter(|item| same(item.key(), key.bytes));
                item.map(|item| (Place::new(index, slot), item)).or_else(|| self.search(index, key.bytes, key.tag()))
            }
            None if bucket.was_passed() => self.search(after(index, self.buckets.len()), key.bytes, key.tag()),
            None => None,
        }
    }

    #[inline(never)]
    fn search(&self, mut index: usize, key: &[u8], tag: u8) -> Option<(Place, &T)> {
        for _ in 0..self.buckets.len() {
            let bucket = &self.buckets[index];
            for slot in bucket.tagged(tag) {
                if let Some(item) = &bucket.items[slot]
                    && same(item.key(), key)
                {
                    return Some((Place::new(index, slot), item));
                }
            }
            if !bucket.was_passed() {
                break;
            }
            index = after(index, self.buckets.len());
        }
        None
    }

    #[inline(always)]
    pub fn at(&self, place: Place) -> &T {
        self.buckets[place.bucket()].items[place.slot()].as_ref().expect("the place is current")
    }

    #[inline]
    pub fn at_mut(&mut self, place: Place) -> &mut T {
        self.buckets.make_mut()[place.bucket()].items[place.slot()].as_mut().expect("the place is current")
    }

    #[inline]
    pub fn insert(&mut self, position: u32, tag: u8, item: T) -> Place {
        let mut index = self.home(position);
        self.len += 1;
        let buckets = self.buckets.make_mut();
        loop {
            let bucket = &mut buckets[index];
            if let Some(slot) = bucket.tagged(0).next() {
                bucket.control[slot] = tag;
                bucket.items[slot] = Some(item);
                return Place::new(index, slot);
            }
            bucket.control[SLOTS] = bucket.control[SLOTS].saturating_add(1);
            index = after(index, buckets.len());
        }
    }

    #[inline]
    pub fn remove(&mut self, place: Place, position: u32) -> T {
        let mut index = self.home(position);
        self.len -= 1;
        let buckets = self.buckets.make_mut();
        while index != place.bucket() {
            // A count that saturated is no longer exact, and stays until the next resize.
            let passed = &mut buckets[index].control[SLOTS];
            *passed -= u8::from(*passed != u8::MAX);
            index = after(index, buckets.len());
        }
        buckets[index].control[place.slot()] = 0;
        buckets[index].items[place.slot()].take().expect("the place is current")
    }

    /// Records that the item at `place` is due at `due`.
    #[inline]
    pub fn arm(&mut self, place: Place, due: Millis) {
        self.bounds.lower(place.bucket(), self.buckets.len(), due);
    }

    pub fn next_due(&self) -> Millis {
        self.bounds.lowest()
    }

    /// Visits the items due by `time`, makes the bounds of their buckets exact, and returns the lowest bound.
    pub fn visit_due(&mut self, time: Millis, mut visit: impl FnMut(&T)) -> Millis {
        self.bounds.suspects(time, |index| self.buckets[index].timed().for_each(Item::prefetch));
        self.bounds.renew(time, |index| {
            self.buckets[index].timed().fold(NEVER, |bound, item| {
                let due = item.due();
                if due <= time {
                    visit(item);
                }
                due.min(bound)
            })
        });
        self.next_due()
    }

    /// Starts to load what visiting and removing the items due by `time` will read, in stages so that the cache misses
    /// of all the segments overlap.
    pub fn prefetch_due(segments: &[&Segment<T>], time: Millis) {
        segments.iter().for_each(|segment| segment.bounds.prefetch_groups());
        segments.iter().for_each(|segment| segment.bounds.prefetch_suspects(time));
        let mut buckets = SmallVec::<[&Bucket<T>; 64]>::new();
        for segment in segments {
            let most = buckets.len() + MOST_PREFETCHED;
            segment.bounds.suspects(time, |index| {
                if buckets.len() < most {
                    memory::prefetch(&segment.buckets[index]);
                    buckets.push(&segment.buckets[index]);
                }
            });
        }
        buckets.iter().flat_map(|bucket| bucket.timed()).for_each(Item::prefetch);
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        const LOOKAHEAD: usize = 2;
        self.buckets.iter().enumerate().flat_map(|(index, bucket)| {
            self.buckets.get(index + LOOKAHEAD).into_iter().flat_map(Bucket::iter).for_each(Item::prefetch);
            bucket.iter()
        })
    }

    /// Visits the items from `cursor` on whose home is the cursor's bucket, and returns the next home's position.
    pub fn scan<'a>(&'a self, cursor: u32, mut visit: impl FnMut(&'a T)) -> Option<u32> {
        let (home, size, Range { start, end }) = (self.home(cursor), self.buckets.len(), self.positions());
        let end = end.min(start + ((home as u64 + 1) << SCALE_BITS).div_ceil(self.scale));
        for index in (home..size).chain(0..home) {
            let bucket = &self.buckets[index];
            bucket.iter().chain(self.buckets[after(index, size)].iter()).for_each(Item::prefetch);
            let in_step = |item: &&T| (u64::from(cursor)..end).contains(&Key::new(item.key()).position().into());
            bucket.iter().filter(in_step).for_each(&mut visit);
            if !bucket.was_passed() {
                break;
            }
        }
        end.try_into().ok()
    }

    /// The item in a random slot, if that is taken.
    pub fn try_random(&self, rng: &mut fastrand::Rng) -> Option<&T> {
        self.buckets[rng.usize(..self.buckets.len())].items[rng.usize(..SLOTS)].as_ref()
    }

    #[inline(always)]
    pub fn probe(&self, key: Key) -> Probe<'_, T> {
        let index = self.home(key.position());
        let buckets = [&self.buckets[index], &self.buckets[after(index, self.buckets.len())]];
        buckets.into_iter().for_each(|bucket| memory::prefetch(bucket));
        Probe { buckets, segment: self, home: index as u32, tag: key.tag() }
    }

    pub fn overhead(&self) -> usize {
        size_of::<Self>() + size_of::<Bucket<T>>() + size_of_val(&*self.buckets) + self.bounds.size()
    }

    /// Moves the items to a segment of the size that suits them.
    pub fn resize(&mut self) {
        let mut old = std::mem::replace(self, Segment::with_room(self.len as usize, self.positions()));
        old.drain().for_each(|item| self.adopt(Key::new(item.key()).hash, item));
    }

    /// Keeps the positions below `cut` and returns the rest.
    pub fn split(&mut self, cut: u64) -> Segment<T> {
        let hashed: Vec<_> = self.drain().map(|item| (Key::new(item.key()).hash, item)).collect();
        let is_upper = |hash: u64| hash as u32 >= cut as u32;
        let upper_len = hashed.iter().filter(|(hash, _)| is_upper(*hash)).count();
        let mut upper = Segment::with_room(upper_len, cut..self.positions().end);
        *self = Segment::with_room(hashed.len() - upper_len, self.positions().start..cut);
        for (hash, item) in hashed {
            if is_upper(hash) { upper.adopt(hash, item) } else { self.adopt(hash, item) }
        }
        upper
    }

    /// Takes the items out of a segment that is about to be dropped.
    pub fn drain(&mut self) -> impl Iterator<Item = T> {
        self.slots_mut().filter_map(Option::take)
    }

    pub fn slots_mut(&mut self) -> impl Iterator<Item = &mut Option<T>> {
        self.buckets.iter().flat_map(Bucket::iter).for_each(Item::prefetch);
        self.buckets.make_mut().iter_mut().flat_map(|bucket| &mut bucket.items)
    }

    #[inline]
    fn adopt(&mut self, hash: u64, item: T) {
        let (key, due) = (Key { bytes: b"", hash }, item.due());
        let place = self.insert(key.position(), key.tag(), item);
        if due != NEVER {
            self.arm(place, due);
        }
    }

    /// Homes rise with positions, which is what keeps a scan's cursor valid.
    #[inline]
    fn home(&self, position: u32) -> usize {
        ((u64::from(position - self.first) * self.scale) >> SCALE_BITS) as usize
    }
}

impl<T: Item> Probe<'_, T> {
    /// Starts to load the item that the lookup will most likely find, or else the next bucket, and the bound
    /// that an insert will lower.
    #[inline(always)]
    pub fn prefetch_item(&self) {
        // Choosing without a branch keeps one mispredicted bucket from holding up the loads for the next keys.
        let [home, next] = self.buckets;
        let bucket = std::hint::select_unpredictable(home.tagged(self.tag).next().is_some(), home, next);
        if let Some(item) = bucket.tagged(self.tag).next().and_then(|slot| bucket.items[slot].as_ref()) {
            item.prefetch_whole();
        } else {
            memory::prefetch(std::ptr::from_ref(next).wrapping_add(1));
            self.segment.bounds.prefetch_bound(self.home as usize, self.segment.buckets.len());
        }
    }
}

impl<T> Bucket<T> {
    /// The slots that may have this tag. The first is exact.
    #[inline]
    fn tagged(&self, tag: u8) -> impl Iterator<Item = usize> + use<T> {
        const ONES: u64 = u64::MAX / 0xff;
        let differences = u64::from_le_bytes(self.control) ^ (ONES * u64::from(tag));
        let mut zero_bytes = differences.wrapping_sub(ONES) & !differences & (ONES << 7) & (u64::MAX >> 8);
        std::iter::from_fn(move || {
            let slot = (zero_bytes != 0).then(|| zero_bytes.trailing_zeros() as usize / 8)?;
            zero_bytes &= zero_bytes - 1;
            Some(slot)
        })
    }

    #[inline]
    fn was_passed(&self) -> bool {
        self.control[SLOTS] != 0
    }

    #[inline]
    fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter().flatten()
    }

    #[inline]
    fn timed(&self) -> impl Iterator<Item = &T>
    where
        T: Item,
    {
        let slots = places_where(&self.items, |item| item.as_ref().is_some_and(Item::may_be_due));
        slots.filter_map(|slot| self.items[slot].as_ref())
    }
}

/// `==`, without a call for keys of the usual lengths.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && match a.len() {
            4..8 => (a.first_chunk::<4>(), a.last_chunk::<4>()) == (b.first_chunk(), b.last_chunk()),
            8..=16 => (a.first_chunk::<8>(), a.last_chunk::<8>()) == (b.first_chunk(), b.last_chunk()),
            17..=32 => (a.first_chunk::<16>(), a.last_chunk::<16>()) == (b.first_chunk(), b.last_chunk()),
            _ => a == b,
        }
}

/// How many items `buckets` may hold: about 11 in 14 slots. Any fuller, and too many lookups read several buckets.
#[inline]
fn capacity(buckets: usize) -> usize {
    buckets * 11 / 2 + 1
}

#[inline]
fn after(index: usize, size: usize) -> usize {
    if index + 1 == size { 0 } else { index + 1 }
}
