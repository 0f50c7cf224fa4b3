//! A string's bytes as bits. Bit 0 is the highest bit of the first byte, and bits past the end read as zero.

mod combine;
mod field;

use std::ops::Range;

use multiversion::multiversion;

pub use self::combine::Operation;
pub use self::field::{Field, Overflow};

/// A search skips this many bytes at a time.
const STRIDE: usize = 64;

#[inline]
pub fn get(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset / 8).is_some_and(|byte| byte & mask(offset) != 0)
}

#[inline]
pub fn set(bytes: &mut [u8], offset: usize, bit: bool) {
    let byte = &mut bytes[offset / 8];
    *byte = if bit { *byte | mask(offset) } else { *byte & !mask(offset) };
}

/// How many of the bits at `offsets`, which must exist, are set.
pub fn count(bytes: &[u8], offsets: Range<usize>) -> usize {
    let (head, whole, tail) = split(offsets);
    head.chain(tail).filter(|&offset| get(bytes, offset)).count() + count_ones(&bytes[whole])
}

/// The first of `offsets`, which must exist, that holds `bit`.
pub fn find(bytes: &[u8], offsets: Range<usize>, bit: bool) -> Option<usize> {
    let (head, whole, tail) = split(offsets);
    let search = |mut offsets: Range<usize>| offsets.find(|&offset| get(bytes, offset) == bit);
    let in_whole_bytes = || {
        let at = whole.start + first_other_than(if bit { 0 } else { u8::MAX }, &bytes[whole])?;
        search(8 * at..8 * at + 8)
    };
    search(head).or_else(in_whole_bytes).or_else(|| search(tail))
}

/// The bits before the first whole byte, the whole bytes, and the bits after them.
fn split(offsets: Range<usize>) -> (Range<usize>, Range<usize>, Range<usize>) {
    let (first, end) = (offsets.start.div_ceil(8), offsets.end / 8);
    if first < end { (offsets.start..8 * first, first..end, 8 * end..offsets.end) } else { (offsets, 0..0, 0..0) }
}

#[inline]
fn mask(offset: usize) -> u8 {
    0x80 >> (offset % 8)
}

#[multiversion(targets("x86_64+avx512vpopcntdq+popcnt", "x86_64+avx2+popcnt"))]
fn count_ones(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks();
    let in_words: usize = words.iter().map(|&word| u64::from_ne_bytes(word).count_ones() as usize).sum();
    in_words + rest.iter().map(|byte| byte.count_ones() as usize).sum::<usize>()
}

fn first_other_than(filler: u8, bytes: &[u8]) -> Option<usize> {
    let skipped = STRIDE * bytes.as_chunks().0.iter().take_while(|&&block| block == [filler; STRIDE]).count();
    bytes[skipped..].iter().position(|&byte| byte != filler).map(|at| skipped + at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_searches_agree_with_reading_each_bit() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut bytes = vec![if rng.bool() { 0 } else { u8::MAX }; rng.usize(1..[3, 200][seed as usize % 2])];
            let len = 8 * bytes.len();
            (0..rng.usize(..4)).for_each(|_| set(&mut bytes, rng.usize(..len), rng.bool()));
            let start = rng.usize(..len);
            let offsets = start..rng.usize(start..=len);
            let holding = |bit| offsets.clone().filter(|&offset| get(&bytes, offset) == bit).collect::<Vec<_>>();
            assert_eq!(count(&bytes, offsets.clone()), holding(true).len(), "seed {seed}");
            for bit in [false, true] {
                assert_eq!(find(&bytes, offsets.clone(), bit), holding(bit).first().copied(), "seed {seed}");
            }
        }
    }
}
