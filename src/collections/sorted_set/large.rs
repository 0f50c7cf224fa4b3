//! The large form of a sorted set: a table finds members, and a tree orders them.

use std::ops::Range;
use std::slice;

use super::Cut;
use super::member::Member;
use super::tree::{Target, Tree};
use crate::collections::table::{Item, Key, Stage, Table};
use crate::collections::value::{Large, extrapolate};

#[derive(Clone, Default)]
pub struct Indexed {
    pub table: Table<Member>,
    tree: Tree,
}

impl Indexed {
    #[inline]
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        self.table.get(Key::new(member)).map(Member::score)
    }

    #[inline]
    pub fn seek(&self, cut: Cut) -> (usize, Option<f64>) {
        let (rank, next) = self.tree.seek(cut);
        (rank, next.map(Member::score))
    }

    #[inline]
    pub fn rank_of(&self, member: &[u8]) -> Option<(usize, f64)> {
        self.table.get(Key::new(member)).map(|member| (self.tree.rank_of(member), member.score()))
    }

    #[inline]
    pub fn range(&self, ranks: Range<usize>) -> Iter<'_> {
        Iter { tree: &self.tree, ranks, front: [].iter(), back: [].iter() }
    }

    #[inline]
    pub fn update(&mut self, member: &[u8], decide: impl FnOnce(Option<f64>) -> Option<f64>) {
        let key = Key::new(member);
        let found = self.table.find(key).map(|(slot, member)| (slot, member.score()));
        match (found, decide(found.map(|(_, old)| old))) {
            (None, Some(score)) => self.add(key, score),
            (Some((slot, old)), Some(score)) if score != old => {
                // Once the tree lets go, the table is usually the member's only owner and can change it in place.
                self.tree.remove(Target::Member(self.table.at(slot)), 1, |_| ());
                self.tree.insert(self.table.update(slot, |member| {
                    member.set_score(score);
                    member.clone()
                }));
            }
            _ => {}
        }
    }

    /// Adds a member that the set does not hold yet.
    pub fn add(&mut self, key: Key, score: f64) {
        let member = Member::new(key.bytes, score);
        self.table.insert(key, member.clone());
        self.tree.insert(member);
    }

    pub fn remove(&mut self, member: &[u8]) -> bool {
        let Some(old) = self.table.remove(Key::new(member)) else { return false };
        self.tree.remove(Target::Member(&old), 1, |_| ());
        true
    }

    pub fn remove_range(&mut self, mut ranks: Range<usize>) {
        while !ranks.is_empty() {
            ranks.end -= self.tree.remove(Target::Rank(ranks.start), ranks.len(), |leaving| {
                let keys = leaving.iter().map(|member| Key::new(member.bytes()));
                if leaving.len() > 1 {
                    leaving.iter().for_each(Member::prefetch);
                    keys.clone().for_each(|key| self.table.prefetch(key, Stage::Bucket));
                }
                keys.for_each(|key| drop(self.table.remove(key)));
            });
        }
    }
}

impl<'a> FromIterator<(&'a [u8], f64)> for Indexed {
    /// The members must be distinct.
    fn from_iter<I: IntoIterator<Item = (&'a [u8], f64)>>(members: I) -> Indexed {
        let members = members.into_iter();
        let mut set = Indexed { table: Table::with_capacity(members.size_hint().0), tree: Tree::default() };
        members.for_each(|(member, score)| set.add(Key::new(member), score));
        set
    }
}

impl Large for Indexed {
    fn share(&self) -> Box<dyn Large> {
        Box::new(self.clone())
    }

    fn allocations(&self) -> usize {
        self.table.len()
    }

    fn memory_usage(&self, samples: usize) -> usize {
        let members = extrapolate(self.table.iter().map(Member::memory_usage), self.table.len(), samples);
        size_of::<Indexed>() + self.table.overhead() + self.tree.overhead() + members
    }

    fn prefetch(&self, member: Key, stage: Stage) {
        self.table.prefetch(member, stage);
    }
}

/// Walks a leaf at a time, and finds the next one from the root.
#[derive(Clone)]
pub struct Iter<'a> {
    tree: &'a Tree,
    ranks: Range<usize>,
    front: slice::Iter<'a, Member>,
    back: slice::Iter<'a, Member>,
}

impl<'a> Iterator for Iter<'a> {
    type Item = (&'a [u8], f64);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.front.len() == 0 && !self.ranks.is_empty() {
            self.front = self.tree.run(&self.ranks, self.ranks.start).iter();
        }
        self.ranks.next().and(self.front.next()).map(|member| (member.bytes(), member.score()))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ranks.size_hint()
    }
}

impl DoubleEndedIterator for Iter<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        if self.back.len() == 0 && !self.ranks.is_empty() {
            self.back = self.tree.run(&self.ranks, self.ranks.end - 1).iter();
        }
        self.ranks.next_back().and(self.back.next_back()).map(|member| (member.bytes(), member.score()))
    }
}

impl ExactSizeIterator for Iter<'_> {}
