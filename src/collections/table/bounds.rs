//! For each bucket of a segment, a time no later than any of its items is due.

use super::places::{Places, places_where};
use crate::clock::{Millis, NEVER};
use crate::memory;

/// Buckets in a group: their bounds fill a cache line.
const GROUP: usize = 8;

type Line = [Millis; GROUP];

/// Lines with the lowest bound of each group, then a line for each group. Empty until an item has a deadline.
#[derive(Clone, Default)]
pub struct Bounds(Box<[Line]>);

impl Bounds {
    /// Notes a deadline in one of so many `buckets`.
    #[inline]
    pub fn lower(&mut self, bucket: usize, buckets: usize, due: Millis) {
        let summaries = buckets.div_ceil(GROUP * GROUP);
        if self.0.is_empty() {
            self.0 = vec![[NEVER; GROUP]; summaries + buckets.div_ceil(GROUP)].into();
        }
        let (times, at) = (self.0.as_flattened_mut(), summaries * GROUP + bucket);
        if due < times[at] {
            times[at] = due;
            times[bucket / GROUP] = due.min(times[bucket / GROUP]);
        }
    }

    pub fn lowest(&self) -> Millis {
        self.0[..self.summaries()].iter().map(lowest).fold(NEVER, Millis::min)
    }

    /// Visits the buckets that may hold items due by `time`.
    #[inline]
    pub fn suspects(&self, time: Millis, mut visit: impl FnMut(usize)) {
        self.due_groups(time, |group, line| due_in(line, time).for_each(|at| visit(group * GROUP + at)));
    }

    /// Gives each of the suspects the bound that `inspect` finds for it.
    #[inline]
    pub fn renew(&mut self, time: Millis, mut inspect: impl FnMut(usize) -> Millis) {
        let (summaries, groups) = self.0.split_at_mut(self.summaries());
        for (index, summary) in summaries.iter_mut().enumerate() {
            for place in due_in(summary, time) {
                let group = index * GROUP + place;
                let line = &mut groups[group];
                due_in(line, time).for_each(|at| line[at] = inspect(group * GROUP + at));
                summary[place] = lowest(line);
            }
        }
    }

    /// Starts to load what `lower` will read.
    #[inline(always)]
    pub fn prefetch_bound(&self, bucket: usize, buckets: usize) {
        if let Some(bound) = self.0.as_flattened().get(buckets.div_ceil(GROUP * GROUP) * GROUP + bucket) {
            memory::prefetch(bound);
        }
    }

    /// Starts to load what `prefetch_suspects` will read.
    pub fn prefetch_groups(&self) {
        self.0[..self.summaries()].iter().for_each(prefetch);
    }

    pub fn prefetch_suspects(&self, time: Millis) {
        self.due_groups(time, |_, line| prefetch(line));
    }

    pub fn size(&self) -> usize {
        size_of_val(&*self.0)
    }

    #[inline]
    fn due_groups(&self, time: Millis, mut visit: impl FnMut(usize, &Line)) {
        let (summaries, groups) = self.0.split_at(self.summaries());
        for (index, summary) in summaries.iter().enumerate() {
            due_in(summary, time).map(|place| index * GROUP + place).for_each(|group| visit(group, &groups[group]));
        }
    }

    #[inline]
    fn summaries(&self) -> usize {
        self.0.len().div_ceil(GROUP + 1)
    }
}

#[inline]
fn due_in(line: &Line, time: Millis) -> Places {
    places_where(line, |&bound| bound <= time)
}

#[inline]
fn prefetch(line: &Line) {
    memory::prefetch(&line[0]);
    memory::prefetch(&line[GROUP - 1]);
}

#[inline]
fn lowest(bounds: &Line) -> Millis {
    bounds.iter().copied().fold(NEVER, Millis::min)
}
