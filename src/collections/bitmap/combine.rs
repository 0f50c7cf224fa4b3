//! Combining bitmaps bit by bit.

use multiversion::multiversion;
use ref_cast::RefCast;
use smallvec::SmallVec;

use crate::collections::entry::Entry;
use crate::collections::string::Str;

/// The result is made in blocks that stay in the nearest cache while each source passes over them.
const BLOCK: usize = if cfg!(test) { 4 } else { 8 * 1024 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    And,
    Or,
    Xor,
    Not,
    /// Set in the first and in none of the others.
    Diff,
    /// Set in some of the others and not in the first.
    Diff1,
    /// Set in the first and in some of the others.
    AndOr,
    /// Set in exactly one.
    One,
}

impl Operation {
    /// A string as long as the longest source. There must be a source.
    pub fn entry(self, key: &[u8], sources: &[&[u8]]) -> Entry {
        let len = sources.iter().fold(0, |len, source| source.len().max(len));
        let mut entry = Str::with_room(key, len);
        for start in (0..len).step_by(BLOCK) {
            let end = len.min(start + BLOCK);
            let parts: SmallVec<[_; 4]> =
                sources.iter().map(|source| &source[start.min(source.len())..end.min(source.len())]).collect();
            self.apply(&mut Str::ref_cast_mut(&mut entry).grown_to(end)[start..], &parts);
        }
        entry
    }

    /// `result` starts as zeros, and is as long as the longest source.
    fn apply(self, result: &mut [u8], sources: &[&[u8]]) {
        let (first, others) = (sources[0], &sources[1..]);
        match self {
            Operation::And => {
                let shortest = sources.iter().fold(first.len(), |len, source| len.min(source.len()));
                result[..shortest].copy_from_slice(&first[..shortest]);
                fold(&mut result[..shortest], others, |all, byte| all & byte);
            }
            Operation::Or => fold_fresh(result, sources, |any, byte| any | byte),
            Operation::Xor => fold_fresh(result, sources, |odd, byte| odd ^ byte),
            Operation::Not => fold(result, sources, |_, byte| !byte),
            Operation::Diff => {
                result[..first.len()].copy_from_slice(first);
                fold(result, others, |left, byte| left & !byte);
            }
            Operation::Diff1 => {
                Operation::Or.apply(result, others);
                fold(result, &[first], |left, byte| left & !byte);
            }
            Operation::AndOr => {
                Operation::Or.apply(&mut result[..first.len()], others);
                fold(result, &[first], |any, byte| any & byte);
            }
            Operation::One => {
                let mut repeated = vec![0; result.len()];
                for source in sources {
                    for ((seen, repeated), byte) in result.iter_mut().zip(&mut repeated).zip(*source) {
                        *repeated |= *seen & byte;
                        *seen |= byte;
                    }
                }
                fold(result, &[&repeated], |seen, repeated| seen & !repeated);
            }
        }
    }
}

/// As `fold`, for a `result` of zeros that `merge` ignores. It takes the first two sources in one pass.
#[multiversion(targets("x86_64+avx512bw+avx512vl+avx512vbmi", "x86_64+avx2"))]
fn fold_fresh<F: Fn(u8, u8) -> u8 + Copy>(result: &mut [u8], sources: &[&[u8]], merge: F) {
    let [first, second, others @ ..] = sources else { return fold(result, sources, merge) };
    for ((new, &left), &right) in result.iter_mut().zip(*first).zip(*second) {
        *new = merge(left, right);
    }
    let common = first.len().min(second.len()).min(result.len());
    fold(&mut result[common..], &[&first[common..], &second[common..]], merge);
    fold(result, others, merge);
}

/// Bytes of `result` past the end of a source stay as they are.
#[multiversion(targets("x86_64+avx512bw+avx512vl+avx512vbmi", "x86_64+avx2"))]
fn fold<F: Fn(u8, u8) -> u8>(result: &mut [u8], sources: &[&[u8]], merge: F) {
    for source in sources {
        for (old, &byte) in result.iter_mut().zip(*source) {
            *old = merge(*old, byte);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Operation::*;
    use crate::collections::bitmap::get;
    use crate::collections::packed::Buffer;

    #[test]
    fn sources_of_any_lengths_combine_as_their_bits_do() {
        for seed in 0..100 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let owned: Vec<Vec<u8>> =
                (0..rng.usize(2..5)).map(|_| (0..rng.usize(..11)).map(|_| rng.u8(..)).collect()).collect();
            for operation in [And, Or, Xor, Not, Diff, Diff1, AndOr, One] {
                let count = if operation == Not { 1 } else { owned.len() };
                let sources: Vec<_> = owned[..count].iter().map(Vec::as_slice).collect();
                let entry = operation.entry(b"key", &sources);
                let result = entry.bytes();
                assert_eq!(Some(result.len()), sources.iter().map(|source| source.len()).max());
                for offset in 0..8 * result.len() {
                    let (first, ones) = (get(sources[0], offset), sources.iter().filter(|s| get(s, offset)).count());
                    let expected = match operation {
                        And => ones == count,
                        Or => ones > 0,
                        Xor => ones % 2 == 1,
                        Not => !first,
                        Diff => first && ones == 1,
                        Diff1 => !first && ones > 0,
                        AndOr => first && ones > 1,
                        One => ones == 1,
                    };
                    assert_eq!(get(result, offset), expected, "seed {seed}");
                }
            }
        }
    }
}
