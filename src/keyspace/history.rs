//! The recent part of the stream that replicas read: Redis's replication backlog. All replicas share the one copy.
//!
//! On a primary the stream is the journal's own records. On a replica it is what the primary sent, byte for byte.

use std::collections::VecDeque;
use std::task::{Poll, Waker};

use super::{Position, StreamId};
use crate::memory::Exemption;

const BLOCK: usize = 16 * 1024;
/// The journal is held while a reader copies, so it takes only this much at a time.
const BLOCKS_PER_READ: usize = 16;

#[derive(Default)]
pub struct History {
    /// After the last byte.
    pub(super) end: Position,
    /// The name that the stream had up to an offset.
    previous: Option<(StreamId, u64)>,
    /// Until a replica needs them, records are neither kept nor counted.
    is_kept: bool,
    /// How many bytes stay when no reader needs them.
    size: usize,
    /// All but the last are full.
    blocks: VecDeque<Vec<u8>>,
    /// The offset of the first block.
    start: u64,
    exemption: Exemption,
    readers: Vec<Reader>,
    sleepers: Vec<Waker>,
}

struct Reader {
    client: u64,
    offset: u64,
}

impl History {
    pub fn end(&self) -> Position {
        self.end
    }

    /// The end, if the data is known to be what the stream gives up to there.
    pub fn position(&self) -> Option<Position> {
        self.is_kept.then_some(self.end)
    }

    pub fn previous(&self) -> Option<(StreamId, u64)> {
        self.previous
    }

    #[inline]
    pub fn is_kept(&self) -> bool {
        self.is_kept
    }

    /// How many bytes are held.
    pub fn held(&self) -> u64 {
        self.end.offset - self.start
    }

    /// Keeps the stream from `position` on, in place of all that is held.
    pub fn start_at(&mut self, position: Position) {
        self.drop_readers();
        let History { size, blocks, .. } = std::mem::take(self);
        super::discard(blocks.len() * BLOCK, blocks);
        (self.end, self.start, self.size, self.is_kept) = (position, position.offset, size, true);
    }

    /// The data will change unrecorded, so the stream's name no longer describes it.
    pub fn stop(&mut self) {
        self.start_at(Position { id: StreamId::default(), ..self.end });
        self.is_kept = false;
    }

    /// Goes on under another name. Readers must connect again to learn it, and can then resume.
    pub fn rename(&mut self, id: StreamId) {
        self.drop_readers();
        self.previous = Some((std::mem::replace(&mut self.end.id, id), self.end.offset)).filter(|_| self.is_kept);
    }

    pub(super) fn resize(&mut self, size: usize) {
        self.size = size;
        self.trim();
    }

    /// Holds the bytes from `offset` of the stream `id` for a client, or says that they are not here.
    pub(super) fn add_reader(&mut self, client: u64, id: StreamId, offset: u64) -> bool {
        let is_same = id == self.end.id || self.previous.is_some_and(|(old, until)| old == id && offset <= until);
        let is_held = self.is_kept && is_same && (self.start..=self.end.offset).contains(&offset);
        self.readers.extend(is_held.then_some(Reader { client, offset }));
        is_held
    }

    pub(super) fn remove_reader(&mut self, client: u64) {
        self.readers.retain(|reader| reader.client != client);
        self.trim();
    }

    /// How many bytes wait for a client.
    pub fn unread(&self, client: u64) -> Option<u64> {
        self.readers.iter().find(|reader| reader.client == client).map(|reader| self.end.offset - reader.offset)
    }

    /// Is ready when bytes wait for a client, or it is a reader no more.
    pub(super) fn poll_unread(&mut self, client: u64, waker: &Waker) -> Poll<()> {
        if self.unread(client) != Some(0) {
            return Poll::Ready(());
        } else if !self.sleepers.iter().any(|sleeper| sleeper.will_wake(waker)) {
            self.sleepers.push(waker.clone());
        }
        Poll::Pending
    }

    /// Appends some of what waits for a client, and says whether it still is a reader.
    pub(super) fn read(&mut self, client: u64, into: &mut Vec<u8>) -> bool {
        let Some(reader) = self.readers.iter_mut().find(|reader| reader.client == client) else { return false };
        let passed = (reader.offset - self.start) as usize;
        let mut skipped = passed % BLOCK;
        for block in self.blocks.range(passed / BLOCK..).take(BLOCKS_PER_READ) {
            let bytes = &block[std::mem::take(&mut skipped)..];
            into.extend_from_slice(bytes);
            reader.offset += bytes.len() as u64;
        }
        self.trim();
        true
    }

    #[inline]
    pub(super) fn push(&mut self, bytes: &[u8]) {
        match self.blocks.back_mut() {
            Some(block) if block.len() + bytes.len() <= BLOCK => block.extend_from_slice(bytes),
            _ => self.push_across_blocks(bytes),
        }
        self.end.offset += bytes.len() as u64;
        if !self.sleepers.is_empty() {
            self.sleepers.drain(..).for_each(Waker::wake);
        }
    }

    #[inline(never)]
    fn push_across_blocks(&mut self, mut bytes: &[u8]) {
        self.trim();
        if let Some(block) = self.blocks.back_mut() {
            block.extend_from_slice(bytes.split_off(..BLOCK - block.len()).expect("the bytes do not fit"));
        }
        for piece in bytes.chunks(BLOCK) {
            let mut block = Vec::with_capacity(BLOCK);
            block.extend_from_slice(piece);
            self.blocks.push_back(block);
        }
        self.exemption.set(self.blocks.len() * BLOCK);
    }

    fn trim(&mut self) {
        let oldest = self.end.offset.saturating_sub(self.size as u64);
        let needed = self.readers.iter().map(|reader| reader.offset).fold(oldest, u64::min);
        let unneeded = needed.saturating_sub(self.start) as usize / BLOCK;
        if unneeded > 2 * BLOCKS_PER_READ {
            super::discard(unneeded * BLOCK, self.blocks.drain(..unneeded).collect::<Vec<_>>());
        } else {
            self.blocks.drain(..unneeded);
        }
        self.start += (unneeded * BLOCK) as u64;
        self.exemption.set(self.blocks.len() * BLOCK);
    }

    fn drop_readers(&mut self) {
        self.readers.clear();
        self.sleepers.drain(..).for_each(Waker::wake);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_gets_every_byte_however_far_behind_and_little_more_is_held() {
        for seed in 0..20 {
            let (mut rng, mut history) = (fastrand::Rng::with_seed(seed), History::default());
            let (start, mut pushed, mut read) = (Position { offset: rng.u64(..99_999), ..history.end }, vec![], vec![]);
            history.start_at(start);
            history.resize(rng.usize(1..3 * BLOCK));
            assert!(history.add_reader(1, start.id, start.offset));
            for step in 0..100 {
                let bytes = vec![step; [rng.usize(..50), BLOCK, rng.usize(..4 * BLOCK)][rng.usize(..3)]];
                history.push(&bytes);
                pushed.extend(bytes);
                if rng.u8(..9) == 0 {
                    history.read(1, &mut read);
                }
            }
            while history.unread(1) > Some(0) {
                history.read(1, &mut read);
            }
            assert!(read == pushed, "seed {seed}");
            assert!((history.size..history.size + BLOCK).contains(&(history.held() as usize)), "seed {seed}");
            assert!(!history.add_reader(2, start.id, start.offset));
        }
    }

    #[test]
    fn the_old_name_holds_only_up_to_the_renaming() {
        let (mut history, old) = (History::default(), StreamId::default());
        history.resize(BLOCK);
        history.start_at(Position { id: old, offset: 100, database: 0 });
        history.push(b"12345");
        history.rename(StreamId::default());
        history.push(b"678");
        assert_eq!([99, 100, 105, 106].map(|offset| history.add_reader(1, old, offset)), [false, true, true, false]);
        assert_eq!([108, 109].map(|offset| history.add_reader(1, history.end.id, offset)), [true, false]);
    }
}
