//! A stream's entries, and the counters from which a group's lag follows.

use triomphe::Arc;

use super::block::{Block, BlockLimits, Record};
use super::sorted::Sorted;
use super::{Id, extrapolate};

#[derive(Clone, Default)]
pub struct Entries {
    /// By the first ID that each ever held. None is empty.
    pub(super) blocks: Sorted<Id, Arc<Block>>,
    len: usize,
    size: usize,
    /// Every new entry's ID is greater. It is never less than the last entry's.
    pub last_id: Id,
    /// The greatest ID that was deleted other than by trimming.
    pub max_deleted_id: Id,
    /// How many entries were ever added.
    pub added: u64,
}

impl Entries {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// About how many bytes they take.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The ID for an entry added at `now_ms`, unless the IDs have run out.
    #[inline]
    pub fn next_id(&self, now_ms: u64) -> Option<Id> {
        if now_ms > self.last_id.ms { Some(Id { ms: now_ms, seq: 0 }) } else { self.last_id.next() }
    }

    /// Adds an entry of one field or more, whose ID is greater than `last_id`.
    #[inline]
    pub fn append(&mut self, id: Id, fields: &[[&[u8]; 2]], limits: BlockLimits) {
        assert!(id > self.last_id && !fields.is_empty());
        (self.last_id, self.len, self.added) = (id, self.len + 1, self.added.saturating_add(1));
        let mut block = match self.blocks.last_mut().map(Arc::make_mut) {
            Some(tail) if tail.last < id && tail.has_room(fields, limits) => {
                let before = tail.size();
                tail.push(id, fields);
                return self.size += tail.size() - before;
            }
            Some(tail) => tail.seal(),
            None => Block::default(),
        };
        block.start(id, fields);
        self.size += block.size();
        self.blocks.insert(id, Arc::new(block));
    }

    #[inline]
    pub fn first(&self) -> Option<Record<'_>> {
        self.blocks.first().map(|(_, block)| block.record(0))
    }

    #[inline]
    pub fn last(&self) -> Option<Record<'_>> {
        self.blocks.last().map(|(_, block)| block.record(block.len() - 1))
    }

    /// The first entry's ID, or 0-0.
    #[inline]
    pub fn first_id(&self) -> Id {
        self.first().map_or(Id::MIN, |record| record.id)
    }

    pub fn get(&self, id: Id) -> Option<Record<'_>> {
        self.locate(id).map(|(_, block, index)| block.record(index))
    }

    /// The entries from `start` on.
    #[inline]
    pub fn from(&self, start: Id) -> impl Iterator<Item = Record<'_>> {
        let (key, mut skipped) =
            self.blocks.back_from(&start).next().map_or((start, 0), |(key, block)| (*key, block.rank(start)));
        self.blocks.from(&key).flat_map(move |(_, block)| {
            (std::mem::take(&mut skipped)..block.len()).map(move |index| block.record(index))
        })
    }

    #[inline]
    pub fn after(&self, id: Id) -> impl Iterator<Item = Record<'_>> {
        self.from(id.next().unwrap_or(id)).filter(move |record| record.id > id)
    }

    /// The entries from `end` back.
    pub fn back_from(&self, end: Id) -> impl Iterator<Item = Record<'_>> {
        self.blocks.back_from(&end).flat_map(move |(_, block)| {
            let len = end.next().filter(|_| end < block.last).map_or(block.len(), |next| block.rank(next));
            (0..len).rev().map(move |index| block.record(index))
        })
    }

    /// Says whether the entry was there.
    pub fn delete(&mut self, id: Id) -> bool {
        let was_there = self.forget(id);
        if was_there {
            self.max_deleted_id = self.max_deleted_id.max(id);
        }
        was_there
    }

    /// As `delete`, for an entry that every group is past. It leaves no mark, so their lags stay known.
    pub fn forget(&mut self, id: Id) -> bool {
        let Some((key, _, index)) = self.locate(id) else { return false };
        self.remove(key, index..index + 1);
        true
    }

    /// How many entries had been added when `id` was, if deletions leave that certain.
    pub fn added_up_to(&self, id: Id) -> Option<u64> {
        if self.added == 0 || self.is_empty() && id <= self.last_id {
            return Some(self.added);
        }
        if id > self.last_id || id != Id::MIN && id < self.max_deleted_id {
            return None;
        }
        if id == self.last_id {
            return Some(self.added);
        }
        let first = self.first_id();
        let gone = self.added.saturating_sub(self.len as u64);
        (id <= first && self.max_deleted_id < first).then_some(gone + u64::from(id == first))
    }

    /// Whether an entry at or after `id` may have been deleted.
    #[inline]
    pub(super) fn has_gaps_from(&self, id: Id) -> bool {
        self.max_deleted_id != Id::MIN && id <= self.max_deleted_id
    }

    /// Removes entries of the block at `key`.
    pub(super) fn remove(&mut self, key: Id, indexes: std::ops::Range<usize>) {
        self.len -= indexes.len();
        let block = self.blocks.get_mut(&key).expect("callers name a block");
        if indexes.len() == block.len() {
            self.size -= block.size();
            self.blocks.remove(&key);
        } else {
            Arc::make_mut(block).remove(indexes);
        }
    }

    /// Takes many blocks out at once, from the one at `key` on, without freeing them. They hold at most `most` entries,
    /// all of them before `end`. It may leave some that could have gone.
    pub(super) fn take_blocks(&mut self, key: Id, most: usize, end: Id) -> Option<Entries> {
        let (mut len, mut size) = (0, 0);
        let blocks = self.blocks.take_runs(&key, |run| {
            let totals = run.iter().try_fold((len, size), |(len, size), (_, block)| {
                (len + block.len() <= most && block.last < end).then(|| (len + block.len(), size + block.size()))
            });
            totals.map(|totals| (len, size) = totals).is_some()
        });
        (self.len, self.size) = (self.len - len, self.size - size);
        (len > 0).then(|| Entries { blocks, len, size, ..Entries::default() })
    }

    pub(super) fn memory_usage(&self, samples: usize) -> usize {
        let sizes = self.blocks.iter().map(|(_, block)| block.memory_usage());
        self.blocks.memory_usage() + extrapolate(sizes, self.blocks.len(), samples)
    }

    fn locate(&self, id: Id) -> Option<(Id, &Block, usize)> {
        let (key, block) = self.blocks.back_from(&id).next()?;
        let index = block.rank(id);
        (index < block.len() && block.record(index).id == id).then_some((*key, block, index))
    }
}
