//! Registers unpacked to a byte each: the union of some sketches.

use smallvec::SmallVec;

use super::dense::{self, GROUPS, Unpacked};
use super::estimate::estimate;
use super::{Fault, Sketch, sparse};

#[repr(C, align(64))]
pub struct Registers {
    ranks: Unpacked,
    has_dense_source: bool,
}

impl Default for Registers {
    fn default() -> Registers {
        Registers { ranks: [[0; GROUPS]; 4], has_dense_source: false }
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
        if self.has_dense_source {
            return estimate(self.ranks.as_flattened());
        }
        let mut ranks = SmallVec::<[u8; 256]>::new();
        self.nonzero().for_each(|(_, rank)| ranks.push(rank));
        estimate(&ranks)
    }

    pub(super) fn include_sparse(&mut self, runs: &[u8]) -> Result<(), Fault> {
        sparse::for_each_run(runs, |first, run| {
            if run.rank > 0 {
                for index in first..first + run.len {
                    let rank = &mut self.ranks[index % 4][index / 4];
                    *rank = run.rank.max(*rank);
                }
            }
        })
    }

    pub(super) fn has_dense_source(&self) -> bool {
        self.has_dense_source
    }

    pub(super) fn ranks(&self) -> &Unpacked {
        &self.ranks
    }

    /// The registers that are set, each with its index, in order.
    pub(super) fn nonzero(&self) -> impl Iterator<Item = (usize, u8)> {
        let blocks =
            (0..GROUPS / 64).filter(|&block| (8 * block..8 * block + 8).fold(0, |any, at| any | self.used(at)) != 0);
        let groups = blocks.flat_map(|block| 8 * block..8 * block + 8).flat_map(|at| {
            let mut used = self.used(at);
            std::iter::from_fn(move || {
                let byte = (used != 0).then(|| used.trailing_zeros() as usize / 8)?;
                used &= !(0xff << (8 * byte));
                Some(8 * at + byte)
            })
        });
        let registers = groups.flat_map(move |group| (0..4).map(move |row| (4 * group + row, self.ranks[row][group])));
        registers.filter(|&(_, rank)| rank > 0)
    }

    /// A byte for each of the eight groups from `8 * at` on, which is zero if all its registers are.
    #[inline]
    fn used(&self, at: usize) -> u64 {
        self.ranks.iter().fold(0, |any, row| any | u64::from_le_bytes(row.as_chunks().0[at]))
    }
}
