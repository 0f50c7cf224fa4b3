//! For each bucket of a segment, a time no later than any of its items is due.

use crate::clock::{Millis, NEVER};
use crate::memory;

/// Buckets in a group: their bounds fill a cache line.
const GROUP: usize = 8;

/// The lowest bound of each group, then the bound of each bucket. Empty until an item has a deadline.
#[derive(Clone, Default)]
pub struct Bounds(Box<[Millis]>);

impl Bounds {
    /// Notes a deadline in one of so many `buckets`.
    #[inline]
    pub fn lower(&mut self, bucket: usize, buckets: usize, due: Millis) {
        let groups = buckets.div_ceil(GROUP);
        if self.0.is_empty() {
            self.0 = vec![NEVER; groups + buckets].into();
        }
        if due < self.0[groups + bucket] {
            self.0[groups + bucket] = due;
            self.0[bucket / GROUP] = due.min(self.0[bucket / GROUP]);
        }
    }

    pub fn lowest(&self) -> Millis {
        lowest(&self.0[..self.groups()])
    }

    /// The buckets that may hold items due by `time`.
    #[inline]
    pub fn suspects(&self, time: Millis) -> impl Iterator<Item = usize> {
        let groups = self.due_groups(time).flat_map(|(first, bounds)| (first..).zip(bounds));
        groups.filter(move |&(_, &bound)| bound <= time).map(|(bucket, _)| bucket)
    }

    /// Gives each of the suspects the bound that `inspect` finds for it.
    #[inline]
    pub fn renew(&mut self, time: Millis, mut inspect: impl FnMut(usize) -> Millis) {
        let (groups, buckets) = self.0.split_at_mut(self.groups());
        for (index, (least, bounds)) in groups.iter_mut().zip(buckets.chunks_mut(GROUP)).enumerate() {
            if *least <= time {
                let suspects = (index * GROUP..).zip(&mut *bounds).filter(|(_, bound)| **bound <= time);
                suspects.for_each(|(bucket, bound)| *bound = inspect(bucket));
                *least = lowest(bounds);
            }
        }
    }

    /// Where the bound of one of so many `buckets` is, if there are bounds.
    #[inline(always)]
    pub fn address(&self, bucket: usize, buckets: usize) -> *const Millis {
        self.0.as_ptr().wrapping_add(buckets.div_ceil(GROUP) + bucket)
    }

    /// Starts to load what `prefetch_suspects` will read.
    pub fn prefetch_groups(&self) {
        memory::prefetch(self.0.as_ptr());
        memory::prefetch(self.0.as_ptr().wrapping_add(self.groups()));
    }

    pub fn prefetch_suspects(&self, time: Millis) {
        for (_, bounds) in self.due_groups(time) {
            memory::prefetch(&bounds[0]);
            memory::prefetch(&bounds[bounds.len() - 1]);
        }
    }

    pub fn size(&self) -> usize {
        size_of_val(&*self.0)
    }

    /// Each with its first bucket.
    #[inline]
    fn due_groups(&self, time: Millis) -> impl Iterator<Item = (usize, &[Millis])> {
        let (groups, buckets) = self.0.split_at(self.groups());
        let due = (0..).step_by(GROUP).zip(groups).filter(move |&(_, &least)| least <= time);
        due.map(|(first, _)| (first, &buckets[first..buckets.len().min(first + GROUP)]))
    }

    #[inline]
    fn groups(&self) -> usize {
        self.0.len().div_ceil(GROUP + 1)
    }
}

#[inline]
fn lowest(bounds: &[Millis]) -> Millis {
    bounds.iter().copied().fold(NEVER, Millis::min)
}
