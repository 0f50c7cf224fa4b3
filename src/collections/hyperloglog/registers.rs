//! Registers unpacked to a byte each: the union of some sketches.

use super::estimate::{Histogram, RANKS, estimate};
use super::{Fault, REGISTERS, Sketch, dense, sparse};

pub struct Registers {
    ranks: [u8; REGISTERS],
    has_dense_source: bool,
}

impl Default for Registers {
    fn default() -> Registers {
        Registers { ranks: [0; REGISTERS], has_dense_source: false }
    }
}

impl Registers {
    pub fn include(&mut self, sketch: Sketch) -> Result<(), Fault> {
        if !sketch.is_dense() {
            return self.include_sparse(sketch.body());
        }
        self.has_dense_source = true;
        dense::raise_all(&mut self.ranks, sketch.body());
        Ok(())
    }

    /// Estimates how many distinct elements the sketches have seen.
    pub fn count(&self) -> i64 {
        estimate(&if self.has_dense_source { self.tally_pairs() } else { self.tally_nonzero() })
    }

    pub(super) fn include_sparse(&mut self, runs: &[u8]) -> Result<(), Fault> {
        sparse::for_each_run(runs, |first, run| {
            if run.rank > 0 {
                self.ranks[first..first + run.len].iter_mut().for_each(|rank| *rank = run.rank.max(*rank));
            }
        })
    }

    pub(super) fn has_dense_source(&self) -> bool {
        self.has_dense_source
    }

    pub(super) fn ranks(&self) -> &[u8] {
        &self.ranks
    }

    /// The registers that are set, each with its index, in order.
    pub(super) fn nonzero(&self) -> impl Iterator<Item = (usize, u8)> {
        let blocks = used_chunks::<128>(0, &self.ranks);
        let words = blocks.flat_map(|(first, block)| used_chunks::<8>(first, block));
        words.flat_map(|(first, word)| (first..).zip(*word)).filter(|&(_, rank)| rank > 0)
    }

    fn tally_nonzero(&self) -> Histogram {
        let mut histogram = [0; RANKS];
        self.nonzero().for_each(|(_, rank)| histogram[usize::from(rank)] += 1);
        histogram[0] = REGISTERS as u32 - histogram.iter().sum::<u32>();
        histogram
    }

    /// Counting neighbours two at a time halves the additions.
    fn tally_pairs(&self) -> Histogram {
        const LOW: u64 = 0x003f_003f_003f_003f;
        let mut pairs = [[0; RANKS]; RANKS];
        for &eight in self.ranks.as_chunks().0 {
            let word = u64::from_le_bytes(eight);
            let indexes = word & LOW | (word >> 8 & LOW) << 6;
            for shift in [0, 16, 32, 48] {
                pairs.as_flattened_mut()[(indexes >> shift) as usize % (RANKS * RANKS)] += 1;
            }
        }
        let mut histogram = pairs.each_ref().map(|row| row.iter().sum());
        for row in &pairs {
            histogram.iter_mut().zip(row).for_each(|(total, count)| *total += count);
        }
        histogram
    }
}

/// The chunks of `ranks` that are not all zeros, each with its index counted from `first`.
#[inline]
fn used_chunks<const LEN: usize>(first: usize, ranks: &[u8]) -> impl Iterator<Item = (usize, &[u8; LEN])> {
    let chunks = ranks.as_chunks().0.iter().enumerate().map(move |(at, chunk)| (first + at * LEN, chunk));
    chunks.filter(|(_, chunk)| chunk.as_chunks().0.iter().fold(0, |any, &word| any | u64::from_ne_bytes(word)) != 0)
}
