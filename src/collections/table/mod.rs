//! The hash table behind keys, hashes, sets and sorted sets. It is also the timer index.
//!
//! A directory maps hash prefixes to small segments, so growth rehashes a bounded number of items. Items lie in
//! the order of their hash *position*, which makes a position a scan cursor that survives any resize. Cloning a
//! table shares its segments until they change.
//!
//! Every bucket keeps a lower bound on its items' deadlines, and a tournament tree keeps the lowest bound of each
//! segment. So extending or cancelling a timer touches no index and leaves nothing stale behind: a bound that has
//! become too low costs one look at its bucket, which raises it.

mod bounds;
mod entries;
mod places;
mod segment;
mod shared;
#[cfg(test)]
mod tests;
mod tournament;

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::LazyLock;

use foldhash::quality::RandomState;

pub use self::segment::Probe;
use self::segment::{Place, Segment};
use self::tournament::Tournament;
use crate::clock::{Millis, NEVER};
use crate::memory;

const POSITIONS: u64 = 1 << 32;
/// Past this many prefix bits a segment grows instead of splitting, which bounds the directory.
const MAX_DEPTH: u8 = 26;
/// A segment that is to split has this many prefixes, so that there is a choice of cuts.
const PREFIXES_TO_CUT: usize = 8;

/// What a table holds. It should be one pointer wide, so that a bucket fills one cache line.
pub trait Item: Clone {
    fn key(&self) -> &[u8];

    /// When the item next needs attention.
    fn due(&self) -> Millis {
        NEVER
    }

    /// False if the item is never due. This reads none of its memory.
    fn may_be_due(&self) -> bool {
        false
    }

    /// Starts to load the item's key and deadline.
    fn prefetch(&self);

    /// Starts to load its value too.
    fn prefetch_whole(&self) {
        self.prefetch();
    }
}

/// A key with its hash, which is seeded at random once for the process.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub bytes: &'a [u8],
    hash: u64,
}

pub struct KeyHash(u64);

impl<'a> Key<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Key<'a> {
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        let mut hasher = SEED.build_hasher();
        hasher.write(bytes);
        Key { bytes, hash: hasher.finish() }
    }

    /// Lets a call that is not inlined take a key in registers. Through memory, it stalls on the caller's stores.
    #[inline(always)]
    pub fn split(self) -> (&'a [u8], KeyHash) {
        (self.bytes, KeyHash(self.hash))
    }

    #[inline(always)]
    pub fn join(bytes: &'a [u8], KeyHash(hash): KeyHash) -> Key<'a> {
        Key { bytes, hash }
    }

    /// All that an insert needs, without borrowing the bytes from the item that is to be inserted.
    #[inline]
    pub fn hash_only(self) -> Key<'static> {
        Key { bytes: b"", hash: self.hash }
    }

    #[inline]
    pub fn has_hash_of(self, other: Key) -> bool {
        self.hash == other.hash
    }

    /// Bits of the hash that a table does not use, for choosing among tables.
    #[inline]
    pub fn spare_bits(self) -> usize {
        (self.hash >> 40) as usize
    }

    #[inline]
    fn position(self) -> u32 {
        self.hash as u32
    }

    /// Zero marks a free slot.
    #[inline]
    fn tag(self) -> u8 {
        ((self.hash >> 32) as u8).max(1)
    }
}

/// A lookup misses the cache at each of these. A batch of lookups overlaps the misses by starting one stage for all at a time.
#[derive(Clone, Copy)]
pub enum Stage {
    Segment,
    Bucket,
    Item,
}

/// Where an item is. Valid until an item is inserted or removed.
#[derive(Clone, Copy)]
pub struct Slot {
    segment: u32,
    place: Place,
}

#[derive(Clone)]
pub struct Table<T> {
    /// The segment for each prefix of `depth` bits. Empty while the table is.
    directory: Vec<u32>,
    segments: Vec<Segment<T>>,
    len: usize,
    depth: u8,
    earliest: Tournament,
}

impl<T> Default for Table<T> {
    fn default() -> Table<T> {
        Table { directory: Vec::new(), segments: Vec::new(), len: 0, depth: 0, earliest: Tournament::default() }
    }
}

impl<T: Item> Table<T> {
    /// A table that takes `len` items with next to no rehashing.
    pub fn with_capacity(len: usize) -> Table<T> {
        let depth = len.div_ceil(segment::ROOMY_LEN).next_power_of_two().ilog2().min(MAX_DEPTH.into()) as u8;
        let width = POSITIONS >> depth;
        let segments =
            (0..1 << depth).map(|at| Segment::with_room(len >> depth, at * width..(at + 1) * width)).collect();
        Table { directory: (0..1 << depth).collect(), segments, depth, ..Table::default() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn find(&self, key: Key) -> Option<(Slot, &T)> {
        let segment = self.segment_at(key.position())?;
        let (place, item) = self.segments[segment].find(key)?;
        Some((Slot { segment: segment as u32, place }, item))
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<&T> {
        self.find(key).map(|(_, item)| item)
    }

    #[inline(always)]
    pub fn at(&self, slot: Slot) -> &T {
        self.segments[slot.segment as usize].at(slot.place)
    }

    /// Edits an item, and notes its deadline if that came closer. The key must stay as it is.
    #[inline]
    pub fn update<R>(&mut self, slot: Slot, edit: impl FnOnce(&mut T) -> R) -> R {
        let segment = &mut self.segments[slot.segment as usize];
        let item = segment.at_mut(slot.place);
        let before = item.due();
        let result = edit(item);
        let due = item.due();
        if due < before {
            segment.arm(slot.place, due);
            self.earliest.lower(slot.segment as usize, due);
        }
        result
    }

    /// Adds an item whose key is `key`, which the table must not hold yet.
    #[inline]
    pub fn insert(&mut self, key: Key, item: T) -> Slot {
        let segment = match self.segment_at(key.position()) {
            Some(segment) if self.segments[segment].has_room() => segment,
            _ => self.make_room(key.position()),
        };
        let due = item.due();
        let place = self.segments[segment].insert(key.position(), key.tag(), item);
        if due != NEVER {
            self.segments[segment].arm(place, due);
            self.earliest.lower(segment, due);
        }
        self.len += 1;
        Slot { segment: segment as u32, place }
    }

    #[inline]
    pub fn remove(&mut self, key: Key) -> Option<T> {
        let (slot, _) = self.find(key)?;
        Some(self.remove_at(slot, key))
    }

    /// Removes the item that `find(key)` found.
    #[inline]
    pub fn remove_at(&mut self, slot: Slot, key: Key) -> T {
        let segment = &mut self.segments[slot.segment as usize];
        let item = segment.remove(slot.place, key.position());
        self.len -= 1;
        if segment.is_sparse() {
            self.resize(slot.segment as usize);
        } else if self.segments.len() > 1 && 4 * self.len < self.segments.len() {
            self.gather();
        }
        item
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.segments.iter().flat_map(Segment::iter)
    }

    /// The table in parts of bounded size, or `None` past the last. Inserts and removals move items between parts.
    /// An edit must change neither keys nor deadlines.
    pub fn part_mut(&mut self, index: usize) -> Option<impl Iterator<Item = &mut T>> {
        self.segments.get_mut(index).map(|segment| segment.slots_mut().flatten())
    }

    /// Visits the few items from position `cursor` up to the position returned, which is `None` at the end.
    /// A scan from 0 visits every item that stays in the table exactly once, whatever else happens.
    pub fn scan<'a>(&'a self, cursor: u32, visit: impl FnMut(&'a T)) -> Option<u32> {
        self.segments[self.segment_at(cursor)?].scan(cursor, visit)
    }

    /// An item chosen at random, all but uniformly.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<&T> {
        if self.is_empty() {
            return None;
        }
        // Positions are uniform, and so are the items among them.
        let mut draw = || self.segments[self.directory[self.prefix(rng.u32(..))] as usize].try_random(rng);
        // A third of the slots are free. Drawing several before looking at any overlaps their cache misses.
        std::iter::repeat_with(|| [draw(), draw(), draw()])
            .find_map(|[first, second, third]| first.or(second).or(third))
    }

    /// A time no later than the earliest at which an item is due.
    #[inline]
    pub fn next_due(&self) -> Millis {
        self.earliest.min()
    }

    /// Visits a bounded number of the items that are due exactly at [`Table::next_due`]. If there is none, a few
    /// calls raise that bound. Dealing with what is visited and calling again yields all items in deadline order.
    pub fn visit_due(&mut self, visit: impl FnMut(&T)) {
        let bound = self.next_due();
        if bound != NEVER {
            let segment = self.earliest.winner();
            self.earliest.set(segment, self.segments[segment].visit_due(bound, visit));
        }
    }

    /// Starts to load what the next few calls of [`Table::visit_due`] on each of `tables` will read.
    pub fn prefetch_due<'t>(tables: impl Iterator<Item = &'t Table<T>>, time: Millis)
    where
        T: 't,
    {
        const SEGMENTS_PER_TABLE: usize = 4;
        let mut segments = smallvec::SmallVec::<[&Segment<T>; 64]>::new();
        for table in tables {
            let next = |index: &usize| table.earliest.next_by(index + 1, time);
            let due = std::iter::successors(table.earliest.next_by(0, time), next).take(SEGMENTS_PER_TABLE);
            segments.extend(due.filter_map(|index| table.segments.get(index)).inspect(|it| memory::prefetch(*it)));
        }
        Segment::prefetch_due(&segments, time);
    }

    /// Starts to load the segment for a key, which can then start to load the buckets.
    #[inline(always)]
    pub fn approach(&self, key: Key) -> Option<&Segment<T>> {
        self.segments.get(self.segment_at(key.position())?).inspect(|&segment| memory::prefetch(segment))
    }

    #[inline]
    pub fn prefetch(&self, key: Key, stage: Stage) {
        match (self.approach(key), stage) {
            (Some(segment), Stage::Bucket) => _ = segment.probe(key),
            (Some(segment), Stage::Item) => segment.probe(key).prefetch_item(),
            _ => {}
        }
    }

    /// The bytes that the table holds, without its items.
    pub fn overhead(&self) -> usize {
        size_of_val(&*self.directory) + self.segments.iter().map(Segment::overhead).sum::<usize>()
    }

    #[inline]
    fn segment_at(&self, position: u32) -> Option<usize> {
        self.directory.get(self.prefix(position)).map(|&segment| segment as usize)
    }

    #[inline]
    fn prefix(&self, position: u32) -> usize {
        (u64::from(position) >> (32 - self.depth)) as usize
    }

    /// Grows or splits the segment for `position`, and returns the one that then covers it.
    #[cold]
    fn make_room(&mut self, position: u32) -> usize {
        let Some(index) = self.segment_at(position) else {
            self.directory = vec![0];
            self.segments = vec![Segment::with_room(0, 0..POSITIONS)];
            return 0;
        };
        let Some(cut) = self.choose_cut(index, position) else {
            self.resize(index);
            return index;
        };
        let (upper, upper_index) = (self.segments[index].split(cut), self.segments.len());
        let prefixes = self.prefixes(upper.positions());
        self.directory[prefixes].fill(upper_index as u32);
        self.segments.push(upper);
        self.note_bound(index);
        self.note_bound(upper_index);
        self.directory[self.prefix(position)] as usize
    }

    /// Where to split a segment that cannot grow: anywhere in its middle third, as `chance` falls. Equal halves would
    /// all outgrow each size at about the same time, and the few that lag would pin the allocator's pages of that size.
    fn choose_cut(&mut self, index: usize, chance: u32) -> Option<u64> {
        let positions = self.segments[index].is_largest().then(|| self.segments[index].positions())?;
        while self.prefixes(positions.clone()).len() < PREFIXES_TO_CUT && self.depth < MAX_DEPTH {
            self.directory = self.directory.iter().flat_map(|&segment| [segment; 2]).collect();
            self.depth += 1;
        }
        let prefixes = self.prefixes(positions);
        let third = prefixes.len().div_ceil(3);
        let cut = prefixes.start + third + chance as usize % (prefixes.len().checked_sub(2 * third)? + 1);
        Some((cut as u64) << (32 - self.depth))
    }

    fn prefixes(&self, positions: Range<u64>) -> Range<usize> {
        (positions.start >> (32 - self.depth)) as usize..(positions.end >> (32 - self.depth)) as usize
    }

    #[cold]
    fn resize(&mut self, index: usize) {
        self.segments[index].resize();
        self.note_bound(index);
    }

    /// Segments never merge. Instead, once they hold next to nothing, what is left moves to a fresh table.
    #[cold]
    fn gather(&mut self) {
        for mut segment in std::mem::replace(self, Table::with_capacity(self.len)).segments {
            for item in segment.drain() {
                self.insert(Key::new(item.key()).hash_only(), item);
            }
        }
    }

    fn note_bound(&mut self, index: usize) {
        self.earliest.set(index, self.segments[index].next_due());
    }
}
