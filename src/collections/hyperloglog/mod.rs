//! HyperLogLog sketches, kept in strings in Redis's format.
//!
//! ```text
//! "HYLL" | form (1) | unused (3) | cached count (8, little-endian, top bit set when stale) | registers
//! ```
//! The 16,384 registers are sparse while few are set, and dense from then on. Any client can write the string, so
//! nothing in it is trusted.

mod dense;
mod estimate;
mod registers;
mod sparse;

use std::borrow::Cow;
use std::ops::Range;

pub use self::registers::Registers;
use super::string::Str;

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
/// The bits of a hash that are left to rank it by.
const RANK_BITS: u32 = u64::BITS - INDEX_BITS;
const SEED: u64 = 0xadc8_3b19;

const HEADER: usize = 16;
const FORM: usize = 4;
const DENSE: u8 = 0;
const CACHE: Range<usize> = 8..HEADER;
const STALE: u8 = 0x80;
/// Sparse and stale, with one run of zeros.
pub const EMPTY: &[u8] = b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80\x7f\xff";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    NotASketch,
    Corrupt,
}

/// A string whose header has been checked.
#[derive(Clone, Copy)]
pub struct Sketch<'a>(&'a [u8]);

impl<'a> Sketch<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Result<Sketch<'a>, Fault> {
        match bytes {
            [b'H', b'Y', b'L', b'L', DENSE, ..] if bytes.len() == HEADER + dense::SIZE => Ok(Sketch(bytes)),
            [b'H', b'Y', b'L', b'L', 1, ..] if bytes.len() >= HEADER => Ok(Sketch(bytes)),
            _ => Err(Fault::NotASketch),
        }
    }

    #[inline]
    pub fn is_dense(self) -> bool {
        self.0[FORM] == DENSE
    }

    /// The estimate that was last stored, unless a register has changed since.
    #[inline]
    pub fn cached_count(self) -> Option<i64> {
        self.0[CACHE].first_chunk().map(|&cache| i64::from_le_bytes(cache)).filter(|&count| count >= 0)
    }

    /// Estimates how many distinct elements have been added.
    pub fn count(self) -> Result<i64, Fault> {
        let mut registers = Registers::default();
        registers.include(self)?;
        Ok(registers.count())
    }

    #[inline]
    fn body(self) -> &'a [u8] {
        &self.0[HEADER..]
    }
}

/// Adds elements to a sketch, and says whether a register changed.
/// A sparse sketch turns dense rather than grow past `sparse_limit` bytes.
#[inline]
pub fn add(value: &mut Str, elements: &[&[u8]], sparse_limit: usize) -> Result<bool, Fault> {
    let ranked = elements.iter().map(|element| {
        let hash = murmur2::murmur64a(element, SEED);
        (hash as usize % REGISTERS, (hash >> INDEX_BITS | 1 << RANK_BITS).trailing_zeros() as u8 + 1)
    });
    raise(value, ranked, sparse_limit)
}

/// Makes a sketch hold `union`, which must include it.
pub fn store_union(value: &mut Str, union: &Registers, sparse_limit: usize) -> Result<(), Fault> {
    if union.has_dense_source() {
        become_dense(value, union);
    } else {
        raise(value, union.nonzero(), sparse_limit)?;
    }
    mark_stale(value);
    Ok(())
}

/// Keeps an estimate in a sketch's header.
pub fn store_count(value: &mut Str, count: i64) {
    value.grown_to(HEADER)[CACHE].copy_from_slice(&count.to_le_bytes());
}

/// Raises registers, each given by its index, to at least a rank. After a fault nothing has changed.
#[inline]
fn raise(value: &mut Str, mut ranks: impl Iterator<Item = (usize, u8)>, sparse_limit: usize) -> Result<bool, Fault> {
    let mut changed = !Sketch::new(value.bytes())?.is_dense() && raise_sparse(value, &mut ranks, sparse_limit)?;
    for (index, rank) in ranks {
        if rank > dense::get(&value.bytes()[HEADER..], index) {
            dense::set(&mut value.grown_to(HEADER)[HEADER..], index, rank);
            changed = true;
        }
    }
    if changed {
        mark_stale(value);
    }
    Ok(changed)
}

/// Leaves some of `ranks` only if it has made the sketch dense.
fn raise_sparse(value: &mut Str, ranks: impl Iterator<Item = (usize, u8)>, limit: usize) -> Result<bool, Fault> {
    let mut editor = sparse::Editor::new(&value.bytes()[HEADER..], limit.saturating_sub(HEADER))?;
    for (index, rank) in ranks {
        if !editor.raise(index, rank)? {
            let mut registers = Registers::default();
            registers.include_sparse(&editor.runs)?;
            become_dense(value, &registers);
            dense::set(&mut value.grown_to(HEADER)[HEADER..], index, rank);
            return Ok(true);
        }
    }
    let Cow::Owned(runs) = editor.runs else { return Ok(false) };
    value.resize(HEADER + runs.len())[HEADER..].copy_from_slice(&runs);
    Ok(true)
}

fn become_dense(value: &mut Str, registers: &Registers) {
    let bytes = value.resize(HEADER + dense::SIZE);
    bytes[FORM] = DENSE;
    dense::pack(registers.ranks(), &mut bytes[HEADER..]);
}

fn mark_stale(value: &mut Str) {
    value.grown_to(HEADER)[CACHE.end - 1] |= STALE;
}

#[cfg(test)]
mod tests {
    use ref_cast::RefCast;

    use super::*;

    fn ranks(value: &Str) -> Result<Vec<u8>, Fault> {
        let mut registers = Registers::default();
        registers.include(Sketch::new(value.bytes())?)?;
        let mut ranks = vec![0; REGISTERS];
        registers.nonzero().for_each(|(index, rank)| ranks[index] = rank);
        Ok(ranks)
    }

    #[test]
    fn both_forms_agree_with_a_plain_array() {
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut entry, mut model) = (Str::entry(b"key", EMPTY, None), vec![0; REGISTERS]);
            let (value, limit) = (Str::ref_cast_mut(&mut entry), [0, 100, 3000][seed as usize % 3]);
            let (region, highest) = ([0..90, REGISTERS - 300..REGISTERS, 0..REGISTERS], [2, 33][seed as usize % 2]);
            for _ in 0..40 {
                let mut pick = |region: &Range<usize>| (rng.usize(region.clone()), rng.u8(1..=highest));
                let batch: Vec<_> = region.iter().cycle().take(7).map(&mut pick).collect();
                let changes = batch.iter().any(|&(index, rank)| rank > model[index]);
                batch.iter().for_each(|&(index, rank)| model[index] = model[index].max(rank));
                assert_eq!(raise(value, batch.into_iter(), limit), Ok(changes), "seed {seed}");
            }
            assert!(ranks(value) == Ok(model), "seed {seed}");
        }
    }

    #[test]
    fn damage_is_reported_or_harmless_and_a_fault_changes_nothing() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut bytes = EMPTY[..HEADER + rng.usize(..=2)].to_vec();
            bytes.splice(HEADER..HEADER, (0..rng.usize(..12)).map(|_| rng.u8(..)).collect::<Vec<_>>());
            let mut entry = Str::entry(b"key", &bytes, None);
            let value = Str::ref_cast_mut(&mut entry);
            let was_sound = ranks(value).is_ok();
            let batch: Vec<_> = (0..5).map(|_| (rng.usize(..REGISTERS), rng.u8(1..36))).collect();
            match raise(value, batch.into_iter(), 3000) {
                Ok(_) => assert_eq!(ranks(value).is_ok(), was_sound, "seed {seed}"),
                Err(_) => assert!(!was_sound && value.bytes() == bytes, "seed {seed}"),
            }
        }
    }
}
