//! A consumer group: how far it has read, its consumers, and the entries that it has yet to acknowledge.
//!
//! A removed consumer's pending entries lie among those of the others, and may be too many to take out at once. They
//! stay as *orphans*, which nothing shows, until [`Group::sweep`] has come to them.

use std::collections::BTreeMap;

use slab::Slab;

use super::sorted::Sorted;
use super::{Entries, Id, extrapolate};
use crate::clock::{Millis, NEVER};

#[derive(Clone, Default)]
pub struct Group {
    pub last_delivered: Id,
    /// How many entries had been added when `last_delivered` was, if that is known.
    pub entries_read: Option<u64>,
    pending: Sorted<Id, Pending>,
    /// The same entries, longest idle first.
    by_age: Sorted<Age, Id>,
    released: usize,
    deliveries: u64,
    consumers: Slab<Consumer>,
    by_name: BTreeMap<Box<[u8]>, ConsumerId>,
    /// Removed consumers that have orphans left.
    departed: Vec<ConsumerId>,
    orphans: usize,
    alarm: Option<Alarm>,
}

/// Valid until its consumer is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConsumerId(u32);

#[derive(Clone)]
pub struct Consumer {
    pub name: Box<[u8]>,
    /// When it last asked for entries.
    pub seen_at: Millis,
    /// When it last got any.
    pub active_at: Option<Millis>,
    pending: Sorted<Id, ()>,
    has_departed: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Pending {
    /// `None` once it has been released, and then `delivered_at` is zero.
    pub owner: Option<ConsumerId>,
    pub delivered_at: Millis,
    pub delivery_count: u64,
    /// Orders the deliveries of one millisecond.
    serial: u64,
}

type Age = (Millis, u64);

/// For blocked readers who would claim an idle entry.
#[derive(Clone, Copy)]
struct Alarm {
    min_idle: Millis,
    /// No entry becomes idle enough before this.
    at: Millis,
}

impl Group {
    pub fn new(last_delivered: Id, entries_read: Option<u64>) -> Group {
        Group { last_delivered, entries_read, ..Group::default() }
    }

    /// Moves on to `id`, the entry after `last_delivered`.
    #[inline]
    pub fn advance(&mut self, id: Id, entries: &Entries) {
        let skips_nothing = self.last_delivered >= entries.first_id() && !entries.has_gaps_from(self.last_delivered);
        self.entries_read = match self.entries_read {
            Some(read) if skips_nothing => Some(read.saturating_add(1)),
            _ => entries.added_up_to(id),
        };
        self.last_delivered = id;
    }

    /// How many entries the group has yet to be handed, unless deletions make that uncertain.
    pub fn lag(&self, entries: &Entries) -> Option<i64> {
        if entries.is_empty() || self.last_delivered.max(entries.max_deleted_id) < entries.first_id() {
            return Some(entries.len() as i64);
        }
        let counted = self.entries_read.filter(|_| !entries.has_gaps_from(self.last_delivered));
        let read = counted.or_else(|| entries.added_up_to(self.last_delivered))?;
        Some(entries.added.wrapping_sub(read) as i64)
    }

    /// Whether the group has the entry pending or has yet to be handed it.
    pub fn needs(&self, id: Id) -> bool {
        id > self.last_delivered || self.pending(id).is_some()
    }

    /// The group needs no entry before this ID.
    #[inline]
    pub fn oldest_needed(&self) -> Id {
        let unread = self.last_delivered.next().unwrap_or(Id::MAX);
        let first = self.pending.iter().find(|(_, pending)| self.is_live(pending));
        first.map_or(unread, |(id, _)| unread.min(*id))
    }

    pub fn allocations(&self) -> usize {
        3 * (self.pending.allocations() + self.consumers.len())
    }

    pub fn memory_usage(&self, samples: usize) -> usize {
        let consumers = self.consumers().map(|consumer| size_of::<Consumer>() + 2 * consumer.name.len());
        size_of::<Group>()
            + self.pending.memory_usage()
            + self.by_age.memory_usage()
            + self.pending.len() * size_of::<Id>()
            + extrapolate(consumers, self.by_name.len(), samples)
    }
}

/// Pending entries.
impl Group {
    #[inline]
    pub fn pending_count(&self) -> usize {
        self.pending.len() - self.orphans
    }

    /// How many of the pending entries have no owner.
    pub fn released_count(&self) -> usize {
        self.released
    }

    #[inline]
    pub fn pending(&self, id: Id) -> Option<Pending> {
        self.pending.get(&id).filter(|pending| self.is_live(pending)).copied()
    }

    pub fn pending_from(&self, start: Id) -> impl Iterator<Item = (Id, Pending)> {
        self.pending.from(&start).filter(|(_, pending)| self.is_live(pending)).copied()
    }

    pub fn last_pending(&self) -> Option<Id> {
        self.pending.back_from(&Id::MAX).find(|(_, pending)| self.is_live(pending)).map(|(id, _)| *id)
    }

    /// No entry from `start` up to this one is pending.
    pub(super) fn next_reference(&self, start: Id) -> Option<Id> {
        self.pending.from(&start).next().map(|(id, _)| *id)
    }

    /// The released entries in the order of their release, then the others from the longest idle, with their times.
    pub fn pending_by_age(&self) -> impl Iterator<Item = (Id, Millis)> {
        let all = self.by_age.iter().map(|&((time, _), id)| (id, time.max(0)));
        all.filter(|&(id, _)| self.orphans == 0 || self.pending(id).is_some())
    }

    /// Makes an entry pending with `owner`, whether or not it was pending before.
    #[inline]
    pub fn assign(&mut self, id: Id, owner: ConsumerId, delivered_at: Millis, delivery_count: u64) {
        self.set_pending(id, Some(owner), delivered_at, delivery_count);
    }

    /// Makes an entry pending with no owner.
    pub fn release(&mut self, id: Id, delivery_count: u64) {
        self.set_pending(id, None, 0, delivery_count);
    }

    /// Says whether the entry was pending.
    #[inline]
    pub fn acknowledge(&mut self, id: Id) -> bool {
        self.pending.remove(&id).is_some_and(|(_, pending)| self.unindex(id, &pending))
    }

    #[inline]
    fn set_pending(&mut self, id: Id, owner: Option<ConsumerId>, delivered_at: Millis, delivery_count: u64) {
        self.deliveries += 1;
        let pending = Pending { owner, delivered_at, delivery_count, serial: self.deliveries };
        if let Some(old) = self.pending.insert(id, pending) {
            self.unindex(id, &old);
        }
        self.by_age.insert(pending.age(), id);
        match owner {
            Some(owner) => _ = self.consumer_mut(owner).pending.insert(id, ()),
            None => self.released += 1,
        }
        if let Some(alarm) = &mut self.alarm {
            alarm.at = alarm.at.min(delivered_at.saturating_add(alarm.min_idle));
        }
    }

    /// Says whether the entry was no orphan.
    #[inline]
    fn unindex(&mut self, id: Id, pending: &Pending) -> bool {
        let is_live = self.is_live(pending);
        self.orphans -= usize::from(!is_live);
        self.by_age.remove(&pending.age());
        match pending.owner {
            Some(owner) => _ = self.consumer_mut(owner).pending.remove(&id),
            None => self.released -= 1,
        }
        is_live
    }

    #[inline]
    fn is_live(&self, pending: &Pending) -> bool {
        self.orphans == 0 || pending.owner.is_none_or(|owner| !self.consumer(owner).has_departed)
    }
}

/// Consumers.
impl Group {
    /// In the order of their names.
    pub fn consumers(&self) -> impl ExactSizeIterator<Item = &Consumer> + Clone {
        self.by_name.values().map(|&id| self.consumer(id))
    }

    #[inline]
    pub fn find_consumer(&self, name: &[u8]) -> Option<ConsumerId> {
        self.by_name.get(name).copied()
    }

    #[inline]
    pub fn consumer(&self, id: ConsumerId) -> &Consumer {
        &self.consumers[id.0 as usize]
    }

    #[inline]
    pub fn consumer_mut(&mut self, id: ConsumerId) -> &mut Consumer {
        &mut self.consumers[id.0 as usize]
    }

    /// Adds a consumer whose name is new to the group.
    pub fn add_consumer(&mut self, name: &[u8], seen_at: Millis) -> ConsumerId {
        let consumer =
            Consumer { name: name.into(), seen_at, active_at: None, pending: Sorted::default(), has_departed: false };
        let id = ConsumerId(self.consumers.insert(consumer).try_into().expect("memory runs out before the IDs do"));
        assert!(self.by_name.insert(name.into(), id).is_none());
        id
    }

    /// Removes a consumer, and says how many pending entries it leaves as orphans.
    pub(super) fn remove_consumer(&mut self, id: ConsumerId) -> usize {
        let consumer = &mut self.consumers[id.0 as usize];
        consumer.has_departed = true;
        self.by_name.remove(&consumer.name);
        self.departed.push(id);
        self.orphans += consumer.pending_count();
        consumer.pending_count()
    }

    /// Frees up to `most` orphans and their consumers, and says how many more it could have.
    pub fn sweep(&mut self, mut most: usize) -> usize {
        while let Some(&owner) = self.departed.last().filter(|_| most > 0) {
            match self.consumer(owner).pending.first() {
                Some(&(id, ())) => _ = self.acknowledge(id),
                None => _ = (self.consumers.remove(owner.0 as usize), self.departed.pop()),
            }
            most -= 1;
        }
        most
    }
}

/// The alarm.
impl Group {
    pub(super) fn watch_idle(&mut self, min_idle: Millis, now: Millis) {
        // An entry that is idle enough already has been deleted, or the reader would have claimed it.
        let next = self.by_age.from(&(now.saturating_sub(min_idle).saturating_add(1).max(0), 0)).next();
        let mut at = next.map_or(NEVER, |((time, _), _)| time.saturating_add(min_idle));
        if self.released > 0 && min_idle > now {
            at = min_idle;
        }
        let old = self.alarm.unwrap_or(Alarm { min_idle, at });
        self.alarm = Some(Alarm { min_idle: min_idle.min(old.min_idle), at: at.min(old.at) });
    }

    /// The last millisecond before the alarm rings.
    pub(super) fn alarm(&self) -> Millis {
        self.alarm.filter(|alarm| alarm.at != NEVER).map_or(NEVER, |alarm| (alarm.at - 1).max(0))
    }

    pub(super) fn clear_alarm(&mut self) {
        self.alarm = None;
    }
}

impl Consumer {
    pub fn pending_count(&self) -> usize {
        self.pending.len()
    }

    pub fn pending_from(&self, start: Id) -> impl Iterator<Item = Id> {
        self.pending.from(&start).map(|(id, ())| *id)
    }
}

impl Pending {
    #[inline]
    fn age(&self) -> Age {
        (if self.owner.is_some() { self.delivered_at } else { Millis::MIN }, self.serial)
    }
}
