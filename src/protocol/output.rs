//! Bytes on their way to one client: its own buffer, with shared pieces spliced in by reference.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes};

use crate::memory::{self, Exemption};

#[derive(Default)]
pub struct Output {
    pub(super) own: Vec<u8>,
    /// How much of `own` has been sent.
    sent: usize,
    shared: VecDeque<Piece>,
    shared_len: usize,
    expiry_len: usize,
    exemption: Exemption,
    follows: u64,
}

struct Piece {
    /// The offset in `own` before which the piece goes.
    at: usize,
    bytes: Bytes,
    is_expiry: bool,
}

impl Output {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.remaining() == 0
    }

    /// How many of the waiting bytes are expiry events, which have a limit of their own.
    pub fn expiry_len(&self) -> usize {
        self.expiry_len
    }

    /// The offset in the log after the last change that the client has made or is told of.
    #[inline]
    pub fn follows(&self) -> u64 {
        self.follows
    }

    #[inline]
    pub fn follow(&mut self, offset: u64) {
        self.follows = self.follows.max(offset);
    }

    #[inline]
    pub fn copy(&mut self, bytes: &[u8]) {
        self.own.extend_from_slice(bytes);
    }

    pub fn share(&mut self, bytes: Bytes, is_expiry: bool) {
        self.shared_len += bytes.len();
        self.expiry_len += if is_expiry { bytes.len() } else { 0 };
        self.shared.push_back(Piece { at: self.own.len(), bytes, is_expiry });
    }

    /// Keeps the buffers, at their present size, out of the count towards `maxmemory`.
    #[inline]
    pub fn exempt(&mut self) {
        self.exemption.set(self.own.capacity() + self.shared.capacity() * size_of::<Piece>());
    }

    /// Moves all of `other`, none of which has been sent, to the end.
    pub fn append(&mut self, other: &mut Output) {
        self.follow(other.follows);
        other.follows = self.follows;
        if self.is_empty() {
            return std::mem::swap(self, other);
        }
        let offset = self.own.len();
        self.own.extend_from_slice(&other.own);
        self.shared.extend(other.shared.drain(..).map(|piece| Piece { at: piece.at + offset, ..piece }));
        self.shared_len += std::mem::take(&mut other.shared_len);
        self.expiry_len += std::mem::take(&mut other.expiry_len);
        memory::recycle(&mut other.own);
    }

    /// Inserts bytes at an offset of the own buffer that lies before the pieces from `first_piece` on.
    pub(super) fn insert(&mut self, (at, first_piece): (usize, usize), bytes: &[u8]) {
        self.own.extend_from_slice(bytes);
        self.own[at..].rotate_right(bytes.len());
        self.shared.range_mut(first_piece..).for_each(|piece| piece.at += bytes.len());
    }

    #[inline]
    pub(super) fn end(&self) -> (usize, usize) {
        (self.own.len(), self.shared.len())
    }

    pub(super) fn truncate(&mut self, (at, first_piece): (usize, usize)) {
        self.own.truncate(at);
        self.shared_len -= self.shared.drain(first_piece..).map(|piece| piece.bytes.len()).sum::<usize>();
    }

    fn slices(&self) -> impl Iterator<Item = &[u8]> {
        let last = self.shared.back().map_or(self.sent, |piece| piece.at);
        let mut from = self.sent;
        let before_last = self
            .shared
            .iter()
            .flat_map(move |piece| [&self.own[std::mem::replace(&mut from, piece.at)..piece.at], &piece.bytes]);
        before_last.chain([&self.own[last..]]).filter(|slice| !slice.is_empty())
    }

    fn forget_sent(&mut self) {
        if self.is_empty() {
            memory::recycle(&mut self.own);
            self.shared.shrink_to(256);
            if self.exemption.bytes() > 0 {
                self.exempt();
            }
            self.sent = 0;
        } else if self.sent > self.own.len() / 2 && self.sent > self.shared.len() {
            self.own.drain(..self.sent);
            self.shared.iter_mut().for_each(|piece| piece.at -= self.sent);
            self.sent = 0;
        }
    }
}

impl Buf for Output {
    #[inline]
    fn remaining(&self) -> usize {
        self.own.len() - self.sent + self.shared_len
    }

    #[inline]
    fn chunk(&self) -> &[u8] {
        match self.shared.front() {
            None => &self.own[self.sent..],
            Some(piece) if piece.at == self.sent => &piece.bytes,
            Some(piece) => &self.own[self.sent..piece.at],
        }
    }

    fn chunks_vectored<'a>(&'a self, into: &mut [IoSlice<'a>]) -> usize {
        into.iter_mut().zip(self.slices()).map(|(place, slice)| *place = IoSlice::new(slice)).count()
    }

    fn advance(&mut self, mut count: usize) {
        assert!(count <= self.remaining());
        while count > 0 {
            let step = count.min(self.chunk().len());
            count -= step;
            match self.shared.front_mut() {
                Some(piece) if piece.at == self.sent => {
                    piece.bytes.advance(step);
                    self.shared_len -= step;
                    self.expiry_len -= if piece.is_expiry { step } else { 0 };
                    if piece.bytes.is_empty() {
                        self.shared.pop_front();
                    }
                }
                _ => self.sent += step,
            }
        }
        self.forget_sent();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_leave_in_the_order_they_came_however_they_are_held_and_sent() {
        for seed in 0..100 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut output, mut model) = (Output::default(), Vec::new());
            for step in 0..100 {
                let (bytes, mut other) = (vec![step; rng.usize(1..20)], Output::default());
                let target = if rng.bool() { &mut output } else { &mut other };
                if rng.bool() {
                    target.copy(&bytes)
                } else {
                    target.share(bytes.clone().into(), rng.bool())
                }
                output.append(&mut other);
                model.extend(bytes);
                assert_eq!(output.slices().collect::<Vec<_>>().concat(), model, "seed {seed}");
                let sent = rng.usize(..=model.len().min(18));
                assert!(output.copy_to_bytes(sent).into_iter().eq(model.drain(..sent)), "seed {seed}");
            }
            output.advance(model.len());
            assert_eq!((output.remaining(), output.expiry_len()), (0, 0), "seed {seed}");
        }
    }
}
