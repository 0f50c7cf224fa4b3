//! The small form of a sorted set: members and scores in turn, packed in order.

use std::ops::Range;

use super::Cut;
use crate::collections::packed::{self, Buffer, Item, Items};

/// The pairs of the given ranks.
#[inline]
fn items(buffer: &[u8], ranks: Range<usize>) -> Items<'_> {
    let mut items = packed::items(buffer);
    let after = items.len() - 2 * ranks.end;
    items.by_ref().take(2 * ranks.start).for_each(drop);
    items.by_ref().rev().take(after).for_each(drop);
    items
}

#[inline]
pub fn len(buffer: &[u8]) -> usize {
    packed::items(buffer).len() / 2
}

#[inline]
pub fn range(
    buffer: &[u8],
    ranks: Range<usize>,
) -> impl DoubleEndedIterator<Item = (&[u8], f64)> + ExactSizeIterator + Clone {
    items(buffer, ranks).pairs().map(|(member, score)| (member.bytes, decode(&score)))
}

#[inline]
pub fn seek(buffer: &[u8], cut: Cut) -> (usize, Option<f64>) {
    let mut members = packed::items(buffer).pairs().map(|(member, score)| (member.bytes, decode(&score))).enumerate();
    let next = members.find(|&(_, (member, score))| !cut.follows(member, score));
    next.map_or((len(buffer), Some(f64::INFINITY)), |(rank, (_, score))| (rank, Some(score)))
}

pub struct Found {
    pub rank: usize,
    pub score: f64,
    span: Range<usize>,
}

#[inline]
pub fn find(buffer: &[u8], member: &[u8]) -> Option<Found> {
    let (rank, (member, score)) = packed::items(buffer).pairs().search(member)?;
    Some(Found { rank, score: decode(&score), span: member.span.start..score.span.end })
}

/// Adds a member that the buffer does not hold yet.
pub fn insert(buffer: &mut impl Buffer, member: &[u8], score: f64) {
    let (items, cut) = (packed::items(buffer.bytes()), Cut::AfterMember(score, member));
    // From the back, because scores are often times.
    let before = items.clone().pairs().rfind(|(member, score)| cut.follows(member.bytes, decode(score)));
    let at = before.map_or(items.span().start, |(_, score)| score.span.end);
    // As in Redis, a small set does not keep the sign of zero.
    let bits = (score + 0.0).to_bits();
    let significant = size_of::<f64>() - bits.trailing_zeros() as usize / 8;
    packed::splice(buffer, at..at, 0, &[member, &bits.to_be_bytes()[..significant]]);
}

pub fn remove(buffer: &mut impl Buffer, found: Found) {
    packed::splice(buffer, found.span, 2, &[]);
}

pub fn remove_range(buffer: &mut impl Buffer, ranks: Range<usize>) {
    let span = items(buffer.bytes(), ranks.clone()).span();
    packed::splice(buffer, span, 2 * ranks.len(), &[]);
}

/// A score is stored big-endian without its trailing zero bytes, so that round numbers take two or three.
#[inline]
fn decode(score: &Item) -> f64 {
    f64::from_bits(score.bytes.iter().rfold(0, |bits, &byte| bits >> 8 | u64::from(byte) << 56))
}
