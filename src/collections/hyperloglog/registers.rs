//! Registers unpacked to a byte each: the union of some sketches.

use super::estimate::{Histogram, estimate};
use super::{Fault, REGISTERS, Sketch, dense, sparse};

/// Zeros are skipped this many at a time.
const BLOCK: usize = 64;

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
        // Neighbours are often equal, and tallying them apart lets their additions overlap.
        let mut tallies = [[0u16; 256]; 4];
        for four in self.used_blocks().flat_map(|(_, block)| block.as_chunks::<4>().0) {
            tallies.iter_mut().zip(four).for_each(|(tally, &rank)| tally[usize::from(rank)] += 1);
        }
        let mut histogram: Histogram = std::array::from_fn(|rank| tallies.iter().map(|tally| tally[rank]).sum());
        histogram[0] += REGISTERS as u16 - histogram.iter().sum::<u16>();
        estimate(&histogram)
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
        self.used_blocks().flat_map(|(first, block)| (first..).zip(*block)).filter(|&(_, rank)| rank > 0)
    }

    fn used_blocks(&self) -> impl Iterator<Item = (usize, &[u8; BLOCK])> {
        let is_used = |block: &[u8; BLOCK]| block.iter().fold(0, |any, rank| any | rank) != 0;
        (0..).step_by(BLOCK).zip(self.ranks.as_chunks().0).filter(move |(_, block)| is_used(block))
    }
}
