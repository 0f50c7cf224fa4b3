//! Removing entries, and what that means for the groups that refer to them.

use std::ops::RangeInclusive;

use super::{Contents, Entries, Id};

/// What removing an entry does about the groups that have it pending or have yet to read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum References {
    /// It stays on their pending lists.
    #[default]
    Keep,
    /// It leaves their pending lists too.
    Delete,
    /// It is removed only if there are no such groups.
    Respect,
}

#[derive(Clone, Copy, Debug)]
pub enum Threshold {
    MaxLen(usize),
    MinId(Id),
}

#[derive(Clone, Copy, Debug)]
pub struct Trim {
    pub threshold: Threshold,
    pub references: References,
    /// To remove no more than this many entries, and only whole blocks if references are kept.
    pub approximate: Option<usize>,
}

#[derive(Default)]
pub struct Trimmed {
    pub count: usize,
    /// The last entry removed.
    pub last: Id,
    /// The bulk of a large trim, for the caller to have freed elsewhere.
    pub bulk: Vec<Entries>,
}

impl Trim {
    /// Removes exactly what lies past `threshold`.
    pub fn exact(threshold: Threshold) -> Trim {
        Trim { threshold, references: References::Keep, approximate: None }
    }
}

impl Contents {
    /// Removes entries from the front, by whole blocks wherever no group is concerned.
    pub fn trim(&mut self, trim: Trim) -> Trimmed {
        let mut trimmed = Trimmed::default();
        let references = if self.groups.is_empty() { References::Keep } else { trim.references };
        let read_by_all = match references {
            References::Respect => self.read_by_all(),
            _ => Id::MAX,
        };
        let mut next = Some(Id::MIN);
        while let Some(&(key, ref block)) = next.and_then(|id| self.entries.blocks.from(&id).next()) {
            let (excess, is_whole) = match trim.threshold {
                Threshold::MaxLen(most) => {
                    let excess = self.entries.len().saturating_sub(most);
                    (excess.min(block.len()), excess >= block.len())
                }
                Threshold::MinId(least) if block.last < least => (block.len(), true),
                Threshold::MinId(least) => (block.rank(least), false),
            };
            let is_barred = trim.approximate.is_some_and(|limit| {
                trimmed.count + block.len() > limit || !is_whole && trim.references == References::Keep
            });
            if excess == 0 || is_barred || key > read_by_all {
                break;
            }
            let (unreferenced_end, last) = (self.unreferenced_end(key, references), block.record(excess - 1).id);
            let is_unreferenced = references == References::Keep || is_whole && block.last < unreferenced_end;
            next = key.next();
            if !is_unreferenced {
                self.trim_singly(key, trim, &mut trimmed);
            } else if !(is_whole && self.trim_in_bulk(key, trim, unreferenced_end, &mut trimmed)) {
                (trimmed.count, trimmed.last) = (trimmed.count + excess, last);
                self.entries.remove(key, 0..excess);
            }
            // As in Redis, entries that were spared are not made up for beyond this block.
            if !is_whole {
                break;
            }
        }
        trimmed
    }

    /// Removes the entries that no group needs: all those at the front, and then those in `spans`, which it lists.
    pub fn shed(&mut self, spans: impl IntoIterator<Item = RangeInclusive<Id>>) -> (Trimmed, Vec<Id>) {
        let Some(least) = self.oldest_needed() else { return Default::default() };
        let (trimmed, mut scattered) = (self.trim(Trim::exact(Threshold::MinId(least))), Vec::new());
        let read_by_all = self.read_by_all();
        for span in spans.into_iter().filter(|span| *span.end() >= least && *span.start() <= read_by_all) {
            let (known, end) = (scattered.len(), read_by_all.min(*span.end()));
            let ids = self.entries.from(*span.start()).map(|record| record.id).take_while(|&id| id <= end);
            scattered.extend(ids.filter(|&id| !self.needs(id)));
            scattered[known..].iter().for_each(|&id| _ = self.entries.forget(id));
        }
        (trimmed, scattered)
    }

    /// Prepares for the removal of an entry, and says whether it may go.
    pub fn let_go(&mut self, id: Id, references: References) -> bool {
        match references {
            References::Keep => {}
            References::Delete => self.groups.values_mut().for_each(|group| _ = group.acknowledge(id)),
            References::Respect => return !self.groups.values().any(|group| group.needs(id)),
        }
        true
    }

    fn read_by_all(&self) -> Id {
        self.groups.values().map(|group| group.last_delivered).fold(Id::MAX, Id::min)
    }

    /// The entries from `start` up to this ID can go with no regard to the groups.
    #[inline]
    fn unreferenced_end(&self, start: Id, references: References) -> Id {
        let pending = self.groups.values().filter_map(|group| group.next_reference(start));
        match references {
            References::Keep => Id::MAX,
            References::Delete => pending.fold(Id::MAX, Id::min),
            References::Respect => pending.fold(self.read_by_all().next().unwrap_or(Id::MAX), Id::min),
        }
    }

    /// Says whether it took any, and then the block at `key` is among them.
    fn trim_in_bulk(&mut self, key: Id, trim: Trim, end: Id, trimmed: &mut Trimmed) -> bool {
        let allowed = trim.approximate.map_or(usize::MAX, |limit| limit - trimmed.count);
        let (most, end) = match trim.threshold {
            Threshold::MaxLen(kept) => (allowed.min(self.entries.len() - kept), end),
            Threshold::MinId(least) => (allowed, end.min(least)),
        };
        let Some(bulk) = self.entries.take_blocks(key, most, end) else { return false };
        (trimmed.count, trimmed.last) = (trimmed.count + bulk.len(), bulk.last().expect("it is not empty").id);
        trimmed.bulk.push(bulk);
        true
    }

    fn trim_singly(&mut self, key: Id, trim: Trim, trimmed: &mut Trimmed) {
        let mut index = 0;
        while let Some(block) = self.entries.blocks.get(&key).filter(|block| index < block.len()) {
            let id = block.record(index).id;
            match trim.threshold {
                Threshold::MaxLen(most) if self.entries.len() <= most => break,
                Threshold::MinId(least) if id >= least => break,
                _ if self.let_go(id, trim.references) => {
                    self.entries.remove(key, index..index + 1);
                    (trimmed.count, trimmed.last) = (trimmed.count + 1, id);
                }
                _ => index += 1,
            }
        }
    }
}
