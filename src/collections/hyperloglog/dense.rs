//! The dense form: six bits for each register, from the low bits of a byte up. Three bytes hold four registers.

use multiversion::multiversion;

use super::REGISTERS;

const BITS: usize = 6;
const MASK: u32 = (1 << BITS) - 1;
/// Groups of four registers converted at a time. The two steps of a conversion vectorise only as separate loops.
const BATCH: usize = 256;
pub const SIZE: usize = REGISTERS * BITS / 8;

#[inline]
pub fn get(body: &[u8], index: usize) -> u8 {
    (word(body.as_chunks().0[index / 4]) >> (index % 4 * BITS) & MASK) as u8
}

#[inline]
pub fn set(body: &mut [u8], index: usize, rank: u8) {
    let (group, shift) = (&mut body.as_chunks_mut().0[index / 4], index % 4 * BITS);
    *group = bytes(word(*group) & !(MASK << shift) | u32::from(rank) << shift);
}

/// Raises each of `ranks` to the register's, if that is higher.
#[multiversion(targets("x86_64+avx2"))]
pub fn raise_all(ranks: &mut [u8], body: &[u8]) {
    let mut unpacked = [[0; 4]; BATCH];
    for (ranks, groups) in ranks.chunks_exact_mut(4 * BATCH).zip(body.as_chunks().0.as_chunks::<BATCH>().0) {
        for (four, &[a, b, c]) in unpacked.iter_mut().zip(groups) {
            *four = [a & 0x3f, (a >> 6 | b << 2) & 0x3f, (b >> 4 | c << 4) & 0x3f, c >> 2];
        }
        ranks.iter_mut().zip(unpacked.as_flattened()).for_each(|(rank, &other)| *rank = other.max(*rank));
    }
}

#[multiversion(targets("x86_64+avx2"))]
pub fn pack(ranks: &[u8], body: &mut [u8]) {
    let mut words = [[0; 4]; BATCH];
    for (groups, fours) in body.as_chunks_mut().0.chunks_exact_mut(BATCH).zip(ranks.as_chunks().0.chunks_exact(BATCH)) {
        for (word, &four) in words.iter_mut().zip(fours) {
            let four = u32::from_le_bytes(four);
            *word = (four & 0x3f | four >> 2 & 0xfc0 | four >> 4 & 0x3_f000 | four >> 6 & 0xfc_0000).to_le_bytes();
        }
        groups.iter_mut().zip(&words).for_each(|(group, &[a, b, c, _])| *group = [a, b, c]);
    }
}

#[inline]
fn word([a, b, c]: [u8; 3]) -> u32 {
    u32::from_le_bytes([a, b, c, 0])
}

#[inline]
fn bytes(word: u32) -> [u8; 3] {
    let [a, b, c, _] = word.to_le_bytes();
    [a, b, c]
}
