//! Streams: entries in the order of their IDs, the groups that consume them, and the producers that must not repeat
//! themselves. A stream is always [`Large`].

mod block;
mod entries;
mod group;
mod id;
mod producers;
mod sorted;
#[cfg(test)]
mod tests;
mod trim;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use ref_cast::RefCast;

pub use self::block::{BlockLimits, Record};
pub use self::entries::Entries;
pub use self::group::{Consumer, ConsumerId, Group, Pending};
pub use self::id::{Id, IdText};
pub use self::producers::{Producers, Window};
pub use self::trim::{References, Threshold, Trim, Trimmed};
use super::entry::Entry;
use super::value::{Kind, Large, Value, extrapolate};
use crate::clock::{Millis, NEVER};

/// How many orphans are swept in one millisecond.
const SWEEP: usize = if cfg!(test) { 2 } else { 1024 };

/// Dereferences to its [`Contents`].
#[derive(RefCast)]
#[repr(transparent)]
pub struct Stream(Entry);

#[derive(Clone, Default)]
pub struct Contents {
    pub entries: Entries,
    pub groups: BTreeMap<Box<[u8]>, Group>,
    pub producers: Producers,
    /// Some group may have an alarm set. This spares most lookups a walk over the groups.
    has_alarms: bool,
    /// Blocked readers are to try again as soon as possible.
    is_ringing: bool,
    /// When the groups' orphans were last swept, if some may be left.
    swept_at: Option<Millis>,
}

impl Stream {
    pub fn entry(key: &[u8], contents: Contents) -> Entry {
        Entry::with_large(Kind::Stream, key, contents)
    }
}

impl Contents {
    /// The least ID that some group has pending or has yet to be handed: no group needs an entry before it.
    /// `None` if there is no group.
    pub fn oldest_needed(&self) -> Option<Id> {
        self.groups.values().map(Group::oldest_needed).min()
    }

    /// Whether some group has an entry pending or has yet to be handed it, or no group has come yet.
    #[inline]
    pub fn needs(&self, id: Id) -> bool {
        self.groups.is_empty() || self.groups.values().any(|group| group.needs(id))
    }

    /// A stream that goes on where this one is, with its groups and consumers and none of its entries.
    pub fn emptied(&self) -> Contents {
        let mut emptied = Contents::default();
        let (from, to) = (&self.entries, &mut emptied.entries);
        (to.last_id, to.max_deleted_id, to.added) = (from.last_id, from.max_deleted_id, from.added);
        for (name, group) in &self.groups {
            let mut copy = Group::new(group.last_delivered, None);
            group.consumers().for_each(|consumer| _ = copy.add_consumer(&consumer.name, consumer.seen_at));
            emptied.groups.insert(name.clone(), copy);
        }
        emptied
    }

    /// Removes a consumer of a group that exists, and says how many pending entries went with it.
    pub fn remove_consumer(&mut self, group: &[u8], consumer: ConsumerId, now: Millis) -> usize {
        let group = self.groups.get_mut(group).expect("the consumer was found in it");
        let count = group.remove_consumer(consumer);
        if group.sweep(SWEEP) == 0 {
            self.swept_at = Some(now);
        }
        count
    }

    /// Whether removed consumers have left work for [`Contents::sweep`].
    pub fn has_orphans(&self) -> bool {
        self.swept_at.is_some()
    }

    /// Frees a bounded part of what removed consumers have left.
    pub fn sweep(&mut self, now: Millis) {
        let spare = self.groups.values_mut().fold(SWEEP, |most, group| group.sweep(most));
        self.swept_at = (spare == 0).then_some(now);
    }

    pub fn ring_alarm(&mut self) {
        self.is_ringing = true;
    }

    /// Sets an alarm for a reader who waits for one of a group's pending entries to be idle for `min_idle`.
    pub fn watch_idle(&mut self, group: &[u8], min_idle: Millis, now: Millis) {
        if let Some(group) = self.groups.get_mut(group) {
            group.watch_idle(min_idle, now);
            self.has_alarms = true;
        }
    }

    /// Does a bounded part of what is due by `time`. Says whether an alarm rang, so that blocked readers must try
    /// again. Those who stay blocked set their alarms anew.
    pub fn pass_time(&mut self, time: Millis, now: Millis) -> bool {
        if self.swept_at.is_some_and(|swept_at| swept_at <= time) {
            self.sweep(now);
        }
        self.producers.forget_due(time);
        let rang = self.next_alarm() <= time;
        if rang {
            self.groups.values_mut().for_each(Group::clear_alarm);
            (self.has_alarms, self.is_ringing) = (false, false);
        }
        rang
    }

    fn next_alarm(&self) -> Millis {
        if self.is_ringing {
            return 0;
        }
        if self.has_alarms { self.groups.values().map(Group::alarm).fold(NEVER, Millis::min) } else { NEVER }
    }
}

impl Deref for Stream {
    type Target = Contents;

    #[inline]
    fn deref(&self) -> &Contents {
        self.0.large().expect("a stream is always large")
    }
}

impl DerefMut for Stream {
    #[inline]
    fn deref_mut(&mut self) -> &mut Contents {
        self.0.large_mut().expect("a stream is always large")
    }
}

impl Value for Stream {
    const KIND: Kind = Kind::Stream;

    fn create(key: &[u8]) -> Entry {
        Stream::entry(key, Contents::default())
    }

    fn is_exhausted(&self) -> bool {
        false
    }
}

impl Large for Contents {
    fn share(&self) -> Box<dyn Large> {
        Box::new(self.clone())
    }

    fn allocations(&self) -> usize {
        // The groups past the first few count as one each: by then the stream is costly anyway.
        let in_groups: usize = self.groups.values().take(64).map(Group::allocations).sum();
        3 * self.entries.block_count() + self.groups.len() + in_groups + self.producers.record_count()
    }

    fn memory_usage(&self, samples: usize) -> usize {
        let groups = self.groups.iter().map(|(name, group)| name.len() + group.memory_usage(samples));
        size_of::<Contents>()
            + self.entries.memory_usage(samples)
            + extrapolate(groups, self.groups.len(), samples)
            + self.producers.memory_usage(samples)
    }

    #[inline]
    fn next_due(&self) -> Millis {
        self.producers.next_due().min(self.next_alarm()).min(self.swept_at.unwrap_or(NEVER))
    }
}
