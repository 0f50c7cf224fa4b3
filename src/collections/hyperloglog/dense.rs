//! The dense form: six bits for each register, from the low bits of a byte up. Three bytes hold four registers.

use multiversion::multiversion;

use super::REGISTERS;

const BITS: usize = 6;
const MASK: u32 = (1 << BITS) - 1;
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
    for (four, &[a, b, c]) in ranks.as_chunks_mut::<4>().0.iter_mut().zip(body.as_chunks().0) {
        let unpacked = [a, a >> 6 | b << 2, b >> 4 | c << 4, c >> 2];
        *four = std::array::from_fn(|at| four[at].max(unpacked[at] & MASK as u8));
    }
}

#[multiversion(targets("x86_64+avx2"))]
pub fn pack(ranks: &[u8], body: &mut [u8]) {
    for (group, &[a, b, c, d]) in body.as_chunks_mut().0.iter_mut().zip(ranks.as_chunks().0) {
        *group = [a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2];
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
