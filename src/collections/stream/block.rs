//! Neighbouring entries in one buffer. Field names are stored once for all entries that repeat those of the first.
//!
//! ```text
//! names | entry | entry | ...
//! entry: ms since the block's first | seq, less the first's if in the same ms | values
//!                                                                          | count, names and values
//! ```
//! Numbers are varints, and a word is its length and its bytes. A deleted entry's bytes stay until the block goes.
//!
//! The allocator would round a block up by a tenth on average. So a full one keeps as many entries as fit the next
//! smaller size, and the few others spill into a second buffer.

use super::Id;
use crate::memory::block_size;
use crate::text::number::parse_int;

/// Marks the start of an entry that has names of its own.
const OWN_NAMES: u16 = 1 << 15;

/// When a block is full. Zero means no limit but the format's own, of 32 KiB.
#[derive(Clone, Copy)]
pub struct BlockLimits {
    pub entries: usize,
    pub bytes: usize,
}

#[derive(Clone, Default)]
pub(super) struct Block {
    bytes: Vec<u8>,
    /// What follows `bytes`, from the start of an entry.
    spill: Box<[u8]>,
    /// Where each entry that has not been deleted starts, counted from the end of the names.
    starts: Vec<u16>,
    first: Id,
    /// The last ID that was added, even if it has been deleted.
    pub last: Id,
    /// The first entry's place, which is where the names end.
    names_end: u32,
    name_count: u32,
    added: u32,
    /// The size of the same entries in Redis, by which blocks end where its do, and `~` trims as much.
    weight: u32,
}

/// A stored entry.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub id: Id,
    field_count: usize,
    /// Empty if the names are among the words.
    names: &'a [u8],
    words: &'a [u8],
}

impl Default for BlockLimits {
    fn default() -> BlockLimits {
        BlockLimits { entries: 100, bytes: 4096 }
    }
}

impl Block {
    /// Makes an empty block one that starts with this entry.
    pub fn start(&mut self, id: Id, fields: &[[&[u8]; 2]]) {
        fields.iter().for_each(|[name, _]| put_word(&mut self.bytes, name));
        let names_weight: usize = fields.iter().map(|[name, _]| word_weight(name)).sum();
        (self.first, self.names_end, self.name_count) = (id, self.bytes.len() as u32, fields.len() as u32);
        self.weight = (13 + int_weight(fields.len() as i64) + names_weight) as u32;
        self.push(id, fields);
    }

    #[inline]
    pub fn has_room(&self, fields: &[[&[u8]; 2]], limits: BlockLimits) -> bool {
        let size: usize = fields.as_flattened().iter().map(|word| word.len()).sum();
        (limits.bytes == 0 || self.weight as usize + size < limits.bytes)
            && (limits.entries == 0 || (self.added as usize) < limits.entries)
            && self.bytes.len() + self.spill.len() + size < OWN_NAMES.into()
    }

    #[inline]
    pub fn push(&mut self, id: Id, fields: &[[&[u8]; 2]]) {
        if !self.spill.is_empty() {
            self.bytes.extend(std::mem::take(&mut self.spill));
        }
        let mut names = self.names();
        let repeats =
            fields.len() == self.name_count as usize && fields.iter().all(|[name, _]| take_word(&mut names) == *name);
        let start = (self.bytes.len() - self.names_end as usize) as u16;
        self.starts.push(if repeats { start } else { start | OWN_NAMES });
        put_number(&mut self.bytes, id.ms - self.first.ms);
        put_number(&mut self.bytes, id.seq - if id.ms == self.first.ms { self.first.seq } else { 0 });
        if !repeats {
            put_number(&mut self.bytes, fields.len() as u64);
        }
        let mut weight = 2 + int_weight((id.ms - self.first.ms) as i64);
        weight += int_weight(id.seq.wrapping_sub(self.first.seq) as i64);
        let count = fields.len() as i64;
        weight += if repeats { int_weight(count + 3) } else { int_weight(count) + int_weight(2 * count + 4) };
        for word in fields.iter().flat_map(|field| &field[usize::from(repeats)..]) {
            put_word(&mut self.bytes, word);
            weight += word_weight(word);
        }
        (self.last, self.added, self.weight) = (id, self.added + 1, self.weight.saturating_add(weight as u32));
    }

    /// Moves a full block into allocations of just its size, and returns an empty one that reuses the old.
    pub fn seal(&mut self) -> Block {
        if self.bytes.capacity() > u16::MAX.into() || !self.spill.is_empty() {
            self.bytes.shrink_to_fit();
            return Block::default();
        }
        let (kept, spill) = self.bytes.split_at(self.best_cut());
        let sealed = Block { bytes: kept.into(), spill: spill.into(), starts: self.starts.clone(), ..*self };
        let Block { mut bytes, mut starts, .. } = std::mem::replace(self, sealed);
        bytes.clear();
        starts.clear();
        Block { bytes, starts, ..Block::default() }
    }

    /// Where to divide the bytes so that they take the least memory.
    fn best_cut(&self) -> usize {
        let len = self.bytes.len();
        let fitting = self.starts.partition_point(|&start| block_size(self.place(start)) < block_size(len));
        let cut = self.starts[..fitting].last().map_or(len, |&start| self.place(start));
        if block_size(cut) + block_size(len - cut) < block_size(len) { cut } else { len }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    /// How many of the entries come before `id`.
    #[inline]
    pub fn rank(&self, id: Id) -> usize {
        if id <= self.first {
            return 0;
        }
        self.starts.partition_point(|&start| self.id_at(start).0 < id)
    }

    #[inline]
    pub fn record(&self, index: usize) -> Record<'_> {
        let start = self.starts[index];
        let (id, mut words) = self.id_at(start);
        if start & OWN_NAMES == 0 {
            Record { id, field_count: self.name_count as usize, names: self.names(), words }
        } else {
            Record { id, field_count: take_number(&mut words) as usize, names: &[], words }
        }
    }

    pub fn remove(&mut self, indexes: std::ops::Range<usize>) {
        self.starts.drain(indexes);
    }

    /// As `memory_usage`, without the spare room. Removing entries leaves it as it is.
    #[inline]
    pub fn size(&self) -> usize {
        size_of::<Block>() + self.bytes.len() + self.spill.len() + self.added as usize * size_of::<u16>()
    }

    pub fn memory_usage(&self) -> usize {
        let buffers = [self.bytes.capacity(), self.spill.len(), self.starts.capacity() * size_of::<u16>()];
        size_of::<Block>() + buffers.map(block_size).iter().sum::<usize>()
    }

    #[inline]
    fn names(&self) -> &[u8] {
        &self.bytes[..self.names_end as usize]
    }

    #[inline]
    fn place(&self, start: u16) -> usize {
        self.names_end as usize + usize::from(start & !OWN_NAMES)
    }

    /// An entry's ID, and the bytes after it.
    #[inline]
    fn id_at(&self, start: u16) -> (Id, &[u8]) {
        let place = self.place(start);
        let mut rest = place.checked_sub(self.bytes.len()).map_or_else(|| &self.bytes[place..], |at| &self.spill[at..]);
        let (later, seq) = (take_number(&mut rest), take_number(&mut rest));
        (Id { ms: self.first.ms + later, seq: seq + if later == 0 { self.first.seq } else { 0 } }, rest)
    }
}

impl<'a> Record<'a> {
    /// Each name with its value.
    #[inline]
    pub fn fields(self) -> impl ExactSizeIterator<Item = [&'a [u8]; 2]> {
        let Record { mut names, mut words, .. } = self;
        (0..self.field_count).map(move |_| {
            let name = take_word(if names.is_empty() { &mut words } else { &mut names });
            [name, take_word(&mut words)]
        })
    }
}

#[inline]
fn put_number(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

#[inline]
fn take_number(bytes: &mut &[u8]) -> u64 {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = *bytes.split_off_first().expect("a number ends within its block");
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return number;
        }
        shift += 7;
    }
}

#[inline]
fn put_word(bytes: &mut Vec<u8>, word: &[u8]) {
    put_number(bytes, word.len() as u64);
    bytes.extend_from_slice(word);
}

#[inline]
fn take_word<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let len = take_number(bytes) as usize;
    bytes.split_off(..len).expect("a word ends within its block")
}

/// The size of a word in a Redis listpack.
#[inline]
fn word_weight(word: &[u8]) -> usize {
    match word.len() {
        len @ ..64 => parse_int(word).map_or(len + 2, int_weight),
        len @ ..126 => len + 3,
        len @ ..4096 => len + 4,
        len => len + 7,
    }
}

#[inline]
fn int_weight(number: i64) -> usize {
    match number {
        0..128 => 2,
        -0x1000..0x1000 => 3,
        -0x8000..0x8000 => 4,
        -0x80_0000..0x80_0000 => 5,
        -0x8000_0000..0x8000_0000 => 6,
        _ => 10,
    }
}
