//! What the types of value have in common.

use std::any::Any;

use ref_cast::RefCast;

use super::entry::Entry;
use super::table::{Key, Stage};
use crate::clock::{Millis, NEVER};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    String,
    List,
    Set,
    SortedSet,
    Hash,
    Stream,
}

impl Kind {
    pub const ALL: [Kind; 6] = [Kind::String, Kind::List, Kind::Set, Kind::SortedSet, Kind::Hash, Kind::Stream];

    /// The name that TYPE gives.
    pub fn name(self) -> &'static str {
        ["string", "list", "set", "zset", "hash", "stream"][self as usize]
    }
}

/// A typed view of an entry: a transparent wrapper whose methods hide whether the value is inline or [`Large`].
pub trait Value: RefCast<From = Entry> {
    const KIND: Kind;

    /// The entry that a write to a missing key starts from.
    fn create(key: &[u8]) -> Entry {
        Entry::new(Self::KIND, key, b"", None)
    }

    /// Whether nothing is left, so that the key must go. Strings and streams outlive their contents.
    fn is_exhausted(&self) -> bool;
}

/// A value that has outgrown its entry's allocation.
pub trait Large: Any + Send + Sync {
    /// A copy that shares its chunks with the original until one of the two changes.
    fn share(&self) -> Box<dyn Large>;

    /// Roughly how many allocations dropping the value frees. Costly values are dropped in the background.
    fn allocations(&self) -> usize;

    /// The bytes that it holds, estimated from at most `samples` elements or chunks.
    fn memory_usage(&self, samples: usize) -> usize;

    /// A time no later than the earliest deadline of any part of the value.
    fn next_due(&self) -> Millis {
        NEVER
    }

    /// Starts to load what a lookup of `member` will read.
    fn prefetch(&self, _member: Key, _stage: Stage) {}
}

/// The sum of `count` sizes, estimated from the first `samples` of them.
pub fn extrapolate(sizes: impl Iterator<Item = usize>, count: usize, samples: usize) -> usize {
    let samples = samples.min(count).max(1);
    (sizes.take(samples).sum::<usize>() as u128 * count as u128 / samples as u128) as usize
}
