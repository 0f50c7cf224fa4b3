//! Combining bitmaps bit by bit.

use multiversion::multiversion;
use smallvec::SmallVec;

/// The result is made in blocks that stay in the nearest cache while each source passes over them.
const BLOCK: usize = if cfg!(test) { 4 } else { 8 * 1024 };
/// What is left over from steps of this size, `extend_merged` would take a byte at a time.
const VECTOR_STEP: usize = if cfg!(test) { 2 } else { 256 };
const FEW_SOURCES: usize = 4;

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
    /// The result is as long as the longest source. There must be a source.
    pub fn combine(self, sources: &[&[u8]]) -> Vec<u8> {
        let fewer = (sources.len() > FEW_SOURCES).then(|| without_repeats(sources));
        let sources = fewer.as_deref().unwrap_or(sources);
        let len = sources.iter().fold(0, |len, source| source.len().max(len));
        let mut result = Vec::with_capacity(len);
        for start in (0..len).step_by(BLOCK) {
            let end = len.min(start + BLOCK);
            let parts: SmallVec<[_; FEW_SOURCES]> =
                sources.iter().map(|source| &source[start.min(source.len())..end.min(source.len())]).collect();
            self.append(&mut result, end - start, &parts);
            result.resize(end, 0);
        }
        result
    }

    /// Appends the result for sources of at most `len` bytes. It may leave off zeros.
    fn append(self, result: &mut Vec<u8>, len: usize, sources: &[&[u8]]) {
        let (first, others) = (sources[0], &sources[1..]);
        let (or, and, unless) = (|a: u8, b: u8| a | b, |a: u8, b: u8| a & b, |a: u8, b: u8| a & !b);
        match self {
            Operation::And => {
                let shortest = others.iter().fold(first.len(), |len, source| len.min(source.len()));
                reduce(result, shortest, sources, and);
            }
            Operation::Or => _ = reduce(result, len, sources, or),
            Operation::Xor => _ = reduce(result, len, sources, |a, b| a ^ b),
            Operation::Not => _ = reduce(result, len, &[first, first], |a, _| !a),
            Operation::Diff => _ = reduce(result, first.len(), sources, unless),
            Operation::Diff1 => fold(reduce(result, len, others, or), &[first], unless),
            Operation::AndOr => fold(reduce(result, first.len(), others, or), &[first], and),
            Operation::One => keep_unshared(reduce(result, len, &[first], or), others),
        }
    }
}

/// Keeps the first source in its place. No operation tells four copies of another from two, or five from three.
fn without_repeats<'a>(sources: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let identity = |source: &&[u8]| (source.as_ptr(), source.len());
    let mut others = sources[1..].to_vec();
    others.sort_unstable_by_key(identity);
    let runs = others.chunk_by(|a, b| identity(a) == identity(b));
    sources[..1].iter().chain(runs.flat_map(|run| run.iter().take(2 + run.len() % 2))).copied().collect()
}

/// Appends and returns `len` bytes: the first source, padded with zeros, with the others folded in.
fn reduce<'r>(result: &'r mut Vec<u8>, len: usize, sources: &[&[u8]], merge: impl Fn(u8, u8) -> u8) -> &'r mut [u8] {
    let source = |at: usize| sources.get(at).map_or(&[][..], |source| &source[..len.min(source.len())]);
    let (first, second, start) = (source(0), source(1), result.len());
    // Most of the first two are merged as they are copied, which saves a pass.
    let most = first.len().min(second.len()) / VECTOR_STEP * VECTOR_STEP;
    extend_merged(result, &first[..most], second, &merge);
    result.extend_from_slice(&first[most..]);
    result.resize(start + len, 0);
    fold(&mut result[start + most..], &[&second[most..]], &merge);
    fold(&mut result[start..], sources.get(2..).unwrap_or_default(), merge);
    &mut result[start..]
}

#[multiversion(targets("x86_64+avx512bw+avx512vl+avx512vbmi", "x86_64+avx2"))]
fn extend_merged<F: Fn(u8, u8) -> u8>(result: &mut Vec<u8>, first: &[u8], second: &[u8], merge: F) {
    result.extend(first.iter().zip(second).map(|(&a, &b)| merge(a, b)));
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

/// Leaves the bits that just one of `result` and the sources has.
#[multiversion(targets("x86_64+avx512bw+avx512vl+avx512vbmi", "x86_64+avx2"))]
fn keep_unshared(result: &mut [u8], sources: &[&[u8]]) {
    let mut shared = [0; BLOCK];
    for source in sources {
        for ((only, shared), &byte) in result.iter_mut().zip(&mut shared).zip(*source) {
            *shared |= *only & byte;
            *only = (*only | byte) & !*shared;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Operation::*;
    use crate::collections::bitmap::get;

    #[test]
    fn a_source_that_is_named_often_is_read_at_most_four_times() {
        let source = [0x55; 100];
        assert_eq!(super::without_repeats(&vec![&source[..]; 100_000]).len(), 4);
    }

    #[test]
    fn sources_of_any_lengths_combine_as_their_bits_do() {
        for seed in 0..100 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let owned: Vec<Vec<u8>> =
                (0..rng.usize(2..5)).map(|_| (0..rng.usize(..11)).map(|_| rng.u8(..)).collect()).collect();
            for operation in [And, Or, Xor, Not, Diff, Diff1, AndOr, One] {
                let count = if operation == Not { 1 } else { rng.usize(2..[5, 20][seed as usize % 2]) };
                let sources: Vec<_> = (0..count).map(|_| &*owned[rng.usize(..owned.len())]).collect();
                let result = &operation.combine(&sources);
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
