//! Sorted sets: members ordered by score, and then by their bytes.
//!
//! Every kind of range is first turned into a range of ranks, and only those are read or removed. Scores are never NaN.

mod large;
mod member;
mod small;
#[cfg(test)]
mod tests;
mod tree;

use std::ops::Range;

use either::Either;
use ref_cast::RefCast;

use self::large::Indexed;
use super::entry::Entry;
use super::packed::Buffer;
use super::value::{Kind, Value};

const MAX_SMALL_LEN: usize = 128;
const MAX_SMALL_MEMBER: usize = 64;

#[derive(RefCast)]
#[repr(transparent)]
pub struct SortedSet(Entry);

/// A place between members. A cut by name alone makes sense only in a set whose scores are all equal.
#[derive(Clone, Copy, Debug)]
pub enum Cut<'a> {
    Start,
    End,
    BeforeScore(f64),
    AfterScore(f64),
    BeforeName(&'a [u8]),
    AfterName(&'a [u8]),
    AfterMember(f64, &'a [u8]),
}

impl SortedSet {
    /// An entry for members that are distinct. They may come in any order, but ascending is the fastest.
    pub fn entry<'a>(key: &[u8], members: impl ExactSizeIterator<Item = (&'a [u8], f64)> + Clone) -> Entry {
        if members.len() > MAX_SMALL_LEN || members.clone().any(|(member, _)| member.len() > MAX_SMALL_MEMBER) {
            return Entry::with_large(Kind::SortedSet, key, members.collect::<Indexed>());
        }
        let mut buffer = Vec::new();
        members.for_each(|(member, score)| small::insert(&mut buffer, member, score));
        Entry::new(Kind::SortedSet, key, &buffer, None)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.large().map_or_else(|| small::len(self.0.bytes()), |large| large.table.len())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn is_large(&self) -> bool {
        self.large().is_some()
    }

    /// The name that OBJECT ENCODING gives.
    pub fn encoding(&self) -> &'static str {
        if self.is_large() { "skiplist" } else { "listpack" }
    }

    #[inline]
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        match self.large() {
            Some(large) => large.score(member),
            None => small::find(self.0.bytes(), member).map(|found| found.score),
        }
    }

    /// A member's rank from the lowest, and its score.
    #[inline]
    pub fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        match self.large() {
            Some(large) => large.rank_of(member),
            None => small::find(self.0.bytes(), member).map(|found| (found.rank, found.score)),
        }
    }

    /// The ranks between two cuts.
    #[inline]
    pub fn ranks(&self, from: Cut, to: Cut) -> Range<usize> {
        let start = self.count_before(from);
        start..self.count_before(to).max(start)
    }

    /// Counts the members below each score that it is given, in ascending order. It searches again only once the scores
    /// have passed a member.
    #[inline]
    pub fn rising_ranks(&self) -> impl FnMut(f64) -> usize {
        let (mut rank, mut next_score) = (0, None);
        move |score| {
            if next_score.is_none_or(|next| next < score) {
                (rank, next_score) = self.seek(Cut::BeforeScore(score));
            }
            rank
        }
    }

    /// The members of these ranks, which must exist, with their scores.
    #[inline]
    pub fn range(
        &self,
        ranks: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = (&[u8], f64)> + ExactSizeIterator + Clone {
        match self.large() {
            Some(large) => Either::Left(large.range(ranks)),
            None => Either::Right(small::range(self.0.bytes(), ranks)),
        }
    }

    /// All members with their scores, from the lowest.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&[u8], f64)> + ExactSizeIterator + Clone {
        self.range(0..self.len())
    }

    /// One step of a scan; see [`Table::scan`](super::table::Table::scan). A small set is visited whole.
    pub fn scan<'a>(&'a self, cursor: u32, mut visit: impl FnMut(&'a [u8], f64)) -> Option<u32> {
        if let Some(large) = self.large() {
            return large.table.scan(cursor, |member| visit(member.bytes(), member.score()));
        }
        self.iter().for_each(|(member, score)| visit(member, score));
        None
    }

    /// Shows `decide` the member's score, if it has one, and stores the score that it returns, if any.
    #[inline]
    pub fn update(&mut self, member: &[u8], decide: impl FnOnce(Option<f64>) -> Option<f64>) {
        if let Some(large) = self.0.large_mut::<Indexed>() {
            return large.update(member, decide);
        }
        let found = small::find(self.0.bytes(), member);
        let old = found.as_ref().map(|found| found.score);
        let Some(score) = decide(old).filter(|&score| Some(score) != old) else { return };
        if let Some(found) = found {
            small::remove(&mut self.0, found);
        }
        if self.len() < MAX_SMALL_LEN && member.len() <= MAX_SMALL_MEMBER {
            small::insert(&mut self.0, member, score);
        } else {
            let large: Indexed = self.iter().chain([(member, score)]).collect();
            self.0.set_large(large);
        }
    }

    /// Takes the large form now if `count` members are about to be added and could not all be packed.
    #[inline]
    pub fn expect(&mut self, count: usize) {
        if count > MAX_SMALL_LEN && !self.is_large() {
            let large: Indexed = self.iter().collect();
            self.0.set_large(large);
        }
    }

    /// Says whether the member was there.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        match self.0.large_mut::<Indexed>() {
            Some(large) => large.remove(member),
            None => small::find(self.0.bytes(), member).map(|found| small::remove(&mut self.0, found)).is_some(),
        }
    }

    /// Removes the members of these ranks, which must exist.
    pub fn remove_range(&mut self, ranks: Range<usize>) {
        match self.0.large_mut::<Indexed>() {
            Some(large) => large.remove_range(ranks),
            None => small::remove_range(&mut self.0, ranks),
        }
    }

    #[inline]
    fn count_before(&self, cut: Cut) -> usize {
        match cut {
            Cut::Start | Cut::BeforeScore(f64::NEG_INFINITY) => 0,
            Cut::End | Cut::AfterScore(f64::INFINITY) => self.len(),
            _ => self.seek(cut).0,
        }
    }

    /// How many members lie before the cut, and a score that no other member is below, if one is at hand.
    #[inline]
    fn seek(&self, cut: Cut) -> (usize, Option<f64>) {
        self.large().map_or_else(|| small::seek(self.0.bytes(), cut), |large| large.seek(cut))
    }

    #[inline]
    fn large(&self) -> Option<&Indexed> {
        self.0.large()
    }
}

impl Value for SortedSet {
    const KIND: Kind = Kind::SortedSet;

    fn is_exhausted(&self) -> bool {
        self.is_empty()
    }
}

impl Cut<'_> {
    /// Whether the cut comes after this member.
    #[inline]
    fn follows(self, member: &[u8], score: f64) -> bool {
        match self {
            Cut::Start => false,
            Cut::End => true,
            Cut::BeforeScore(limit) => score < limit,
            Cut::AfterScore(limit) => score <= limit,
            Cut::BeforeName(name) => member < name,
            Cut::AfterName(name) => member <= name,
            Cut::AfterMember(limit, name) => {
                if score == limit {
                    member <= name
                } else {
                    score < limit
                }
            }
        }
    }
}
