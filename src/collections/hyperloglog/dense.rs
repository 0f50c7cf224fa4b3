//! The dense form: six bits for each register, from the low bits of a byte up. Three bytes hold four registers.

use multiversion::multiversion;

use super::REGISTERS;

const BITS: usize = 6;
const MASK: u32 = (1 << BITS) - 1;
pub const GROUPS: usize = REGISTERS / 4;
pub const SIZE: usize = REGISTERS * BITS / 8;

/// A byte for each register, with a row for each place in a group of four. Unlike their own order, this one needs no
/// second shuffle when a conversion is vectorised.
pub type Unpacked = [[u8; GROUPS]; 4];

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
#[multiversion(targets("x86_64+avx512bw+avx512vl+avx512vbmi", "x86_64+avx2"))]
pub fn raise_all(ranks: &mut Unpacked, body: &[u8]) {
    for (group, &[a, b, c]) in body.as_chunks().0[..GROUPS].iter().enumerate() {
        for (row, rank) in ranks.iter_mut().zip([a, a >> 6 | b << 2, b >> 4 | c << 4, c >> 2]) {
            row[group] = row[group].max(rank & MASK as u8);
        }
    }
}

#[multiversion(targets("x86_64+avx512bw+avx512vl+avx512vbmi", "x86_64+avx2"))]
pub fn pack(ranks: &Unpacked, body: &mut [u8]) {
    let [a, b, c, d] = ranks;
    for (group, bytes) in body.as_chunks_mut().0[..GROUPS].iter_mut().enumerate() {
        *bytes = [a[group] | b[group] << 6, b[group] >> 2 | c[group] << 4, c[group] >> 4 | d[group] << 2];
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
