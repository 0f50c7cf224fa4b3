//! The order of a large sorted set: a B+tree whose branches count their members, so that ranks are logarithmic.
//!
//! Nodes are shared between clones until they change. A full node passes members to a neighbour before it splits,
//! which fills leaves completely on sorted input and to about six sevenths on random input.
//!
//! Branches repeat their members' scores, so a search reads no member until it reaches a leaf. Leaves do not, which
//! halves the tree's memory.

use std::ops::Range;

use arrayvec::ArrayVec;
use triomphe::Arc;

use super::Cut;
use super::member::Member;
use crate::collections::table::Item;
use crate::memory;

/// With its length and reference count, a leaf is exactly 512 bytes. Tests use narrow nodes to reach deep trees.
const WIDTH: usize = if cfg!(test) { 7 } else { 62 };
const MIN_WIDTH: usize = WIDTH / 3;
/// A search of a node reads every eighth key and then the seven in question, so that it waits for memory twice where a
/// binary search would wait six times.
const STRIDE: usize = WIDTH.isqrt() + 1;

#[derive(Clone)]
pub struct Tree {
    root: Node,
}

#[derive(Clone)]
enum Node {
    Leaf(Arc<Leaf>),
    Branch(Arc<Branch>),
}

type Leaf = ArrayVec<Member, WIDTH>;

#[derive(Clone, Default)]
struct Branch {
    /// The lowest member under each child.
    firsts: ArrayVec<Scored, WIDTH>,
    /// The number of members under each child.
    lens: ArrayVec<usize, WIDTH>,
    children: ArrayVec<Node, WIDTH>,
}

#[derive(Clone)]
struct Scored {
    score: f64,
    member: Member,
}

/// Which member a removal starts at.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Rank(usize),
    Member(&'a Member),
}

impl Default for Tree {
    fn default() -> Tree {
        Tree { root: Node::Leaf(Arc::default()) }
    }
}

impl Tree {
    /// How many members lie before the cut, and the next one if it is in the same leaf.
    #[inline]
    pub fn seek(&self, cut: Cut) -> (usize, Option<&Member>) {
        let (before, leaf) = self.leaf_at(cut);
        let index = count_before(leaf, cut);
        (before + index, leaf.get(index))
    }

    /// The rank of a member that the tree holds.
    #[inline]
    pub fn rank_of(&self, member: &Member) -> usize {
        let (before, leaf) = self.leaf_at(after(member));
        before + position(leaf, member)
    }

    /// The leaf in which the cut lies, and how many members lie before that leaf.
    #[inline]
    fn leaf_at(&self, cut: Cut) -> (usize, &Leaf) {
        let (mut node, mut rank) = (&self.root, 0);
        loop {
            match node {
                Node::Leaf(leaf) => return (rank, leaf),
                Node::Branch(branch) => {
                    let index = branch.child_at_cut(cut);
                    rank += branch.lens[..index].iter().sum::<usize>();
                    node = &branch.children[index];
                    node.prefetch();
                }
            }
        }
    }

    /// The members of `ranks` that share a leaf with the member of rank `at`, on their way into the cache.
    pub fn run(&self, ranks: &Range<usize>, at: usize) -> &[Member] {
        let (mut node, mut offset) = (&self.root, at);
        let leaf = loop {
            match node {
                Node::Leaf(leaf) => break leaf,
                Node::Branch(branch) => node = &branch.children[branch.child_at_rank(&mut offset)],
            }
        };
        let first = at - offset;
        let run = &leaf[ranks.start.saturating_sub(first)..leaf.len().min(ranks.end - first)];
        run.iter().for_each(Member::prefetch);
        run
    }

    /// Adds a member that the tree does not hold yet.
    pub fn insert(&mut self, member: Member) {
        let cut = after(&member);
        if self.root.width() == WIDTH {
            let old_root = std::mem::replace(&mut self.root, Node::Branch(Arc::default()));
            let Node::Branch(root) = &mut self.root else { unreachable!() };
            Arc::make_mut(root).adopt(0, old_root);
        }
        let mut node = &mut self.root;
        let leaf = loop {
            let branch = match node {
                Node::Leaf(leaf) => break Arc::make_mut(leaf),
                Node::Branch(branch) => Arc::make_mut(branch),
            };
            let mut before = count_before(&branch.firsts, cut);
            let child = &branch.children[before.saturating_sub(1)];
            child.prefetch();
            if child.width() == WIDTH {
                branch.make_room(before.saturating_sub(1));
                before = count_before(&branch.firsts, cut);
            }
            if before == 0 {
                branch.firsts[0] = Scored::new(&member);
            }
            branch.lens[before.saturating_sub(1)] += 1;
            node = &mut branch.children[before.saturating_sub(1)];
        };
        leaf.insert(count_before(leaf, cut), member);
    }

    /// Removes the target and those after it in its leaf, `most` in all. Shows them to `leaving` and says how many.
    pub fn remove(&mut self, target: Target, most: usize, leaving: impl FnOnce(&[Member])) -> usize {
        let removed = self.root.remove(target, most, leaving);
        while let Node::Branch(root) = &self.root
            && let [only_child] = &root.children[..]
        {
            self.root = only_child.clone();
        }
        removed
    }

    /// The bytes that the nodes hold, estimated from one path to a leaf.
    pub fn overhead(&self) -> usize {
        self.root.overhead()
    }
}

impl Node {
    fn remove(&mut self, mut target: Target, most: usize, leaving: impl FnOnce(&[Member])) -> usize {
        match self {
            Node::Leaf(leaf) => {
                let leaf = Arc::make_mut(leaf);
                let start = match target {
                    Target::Rank(rank) => rank,
                    Target::Member(member) => position(leaf, member),
                };
                let span = start..leaf.len().min(start + most);
                leaving(&leaf[span.clone()]);
                leaf.drain(span).count()
            }
            Node::Branch(branch) => {
                let branch = Arc::make_mut(branch);
                let index = match &mut target {
                    Target::Rank(rank) => branch.child_at_rank(rank),
                    Target::Member(member) => branch.child_at_cut(after(member)),
                };
                let child = &mut branch.children[index];
                child.prefetch();
                let removed = child.remove(target, most, leaving);
                if child.width() < MIN_WIDTH {
                    branch.refill(index);
                } else {
                    branch.lens[index] -= removed;
                    branch.note_first(index);
                }
                removed
            }
        }
    }

    #[inline]
    fn first(&self) -> &Member {
        match self {
            Node::Leaf(leaf) => &leaf[0],
            Node::Branch(branch) => &branch.firsts[0].member,
        }
    }

    #[inline]
    fn width(&self) -> usize {
        match self {
            Node::Leaf(leaf) => leaf.len(),
            Node::Branch(branch) => branch.firsts.len(),
        }
    }

    fn len(&self) -> usize {
        match self {
            Node::Leaf(leaf) => leaf.len(),
            Node::Branch(branch) => branch.lens.iter().sum(),
        }
    }

    /// Loads a whole leaf at once, where a search would miss the cache on one line after another.
    #[inline]
    fn prefetch(&self) {
        if let Node::Leaf(leaf) = self {
            let start = Arc::as_ptr(leaf).cast::<u8>();
            (0..size_of::<Leaf>()).step_by(64).for_each(|offset| memory::prefetch(start.wrapping_add(offset)));
        }
    }

    fn empty_sibling(&self) -> Node {
        match self {
            Node::Leaf(_) => Node::Leaf(Arc::default()),
            Node::Branch(_) => Node::Branch(Arc::default()),
        }
    }

    /// Moves items between this node and the next until this one has `width`.
    fn trade(&mut self, next: &mut Node, width: usize) {
        match (self, next) {
            (Node::Leaf(left), Node::Leaf(right)) => trade(Arc::make_mut(left), Arc::make_mut(right), width),
            (Node::Branch(left), Node::Branch(right)) => {
                let (left, right) = (Arc::make_mut(left), Arc::make_mut(right));
                trade(&mut left.firsts, &mut right.firsts, width);
                trade(&mut left.lens, &mut right.lens, width);
                trade(&mut left.children, &mut right.children, width);
            }
            _ => unreachable!("all leaves are at one depth"),
        }
    }

    /// Takes a branch's middle child as typical.
    fn overhead(&self) -> usize {
        match self {
            Node::Leaf(_) => memory::block_size(size_of::<Leaf>()),
            Node::Branch(branch) => {
                let sample = branch.children.len() / 2;
                let per_member = branch.children[sample].overhead() as f64 / branch.lens[sample] as f64;
                memory::block_size(size_of::<Branch>()) + (per_member * self.len() as f64) as usize
            }
        }
    }
}

impl Branch {
    #[inline]
    fn child_at_cut(&self, cut: Cut) -> usize {
        count_before(&self.firsts[1..], cut)
    }

    /// The child that holds `rank`, which becomes a rank within that child.
    #[inline]
    fn child_at_rank(&self, rank: &mut usize) -> usize {
        let mut index = 0;
        while *rank >= self.lens[index] {
            *rank -= self.lens[index];
            index += 1;
        }
        index
    }

    /// Relieves a full child: by way of a neighbour that has room, or else by splitting it.
    #[cold]
    fn make_room(&mut self, index: usize) {
        let room = |at: usize| self.children.get(at).map_or(0, |child| WIDTH - child.width());
        let (before, after) = (room(index.wrapping_sub(1)), room(index + 1));
        if before.max(after) >= 2 {
            self.even_out(if before > after { index - 1 } else { index });
        } else {
            let mut upper = self.children[index].empty_sibling();
            self.children[index].trade(&mut upper, WIDTH / 2);
            self.note(index);
            self.adopt(index + 1, upper);
        }
    }

    /// Joins a narrow child to a neighbour, or else gives it some of the neighbour's items.
    #[cold]
    fn refill(&mut self, index: usize) {
        let left = index.saturating_sub(1);
        let width = self.children[left].width() + self.children[left + 1].width();
        if width > WIDTH {
            return self.even_out(left);
        }
        self.firsts.remove(left + 1);
        self.lens.remove(left + 1);
        let mut right = self.children.remove(left + 1);
        self.children[left].trade(&mut right, width);
        self.note(left);
    }

    /// Shares the items of child `index` and the next equally between them.
    fn even_out(&mut self, index: usize) {
        let [left, right, ..] = &mut self.children[index..] else { unreachable!("callers name a pair") };
        left.trade(right, (left.width() + right.width()) / 2);
        self.note(index);
        self.note(index + 1);
    }

    fn adopt(&mut self, index: usize, child: Node) {
        self.firsts.insert(index, Scored::new(child.first()));
        self.lens.insert(index, child.len());
        self.children.insert(index, child);
    }

    fn note(&mut self, index: usize) {
        self.lens[index] = self.children[index].len();
        self.note_first(index);
    }

    #[inline]
    fn note_first(&mut self, index: usize) {
        let first = self.children[index].first();
        if !self.firsts[index].member.is(first) {
            self.firsts[index] = Scored::new(first);
        }
    }
}

impl Scored {
    fn new(member: &Member) -> Scored {
        Scored { score: member.score(), member: member.clone() }
    }
}

#[inline]
fn after(member: &Member) -> Cut<'_> {
    Cut::AfterMember(member.score(), member.bytes())
}

#[inline]
fn position(leaf: &[Member], member: &Member) -> usize {
    leaf.iter().position(|other| other.is(member)).expect("the tree holds the member")
}

/// What a node orders: a leaf's members, or a branch's first members with their scores.
trait Ranked {
    fn score(&self) -> f64;

    fn member(&self) -> &Member;
}

impl Ranked for Member {
    #[inline]
    fn score(&self) -> f64 {
        Member::score(self)
    }

    #[inline]
    fn member(&self) -> &Member {
        self
    }
}

impl Ranked for Scored {
    #[inline]
    fn score(&self) -> f64 {
        self.score
    }

    #[inline]
    fn member(&self) -> &Member {
        &self.member
    }
}

/// Searches by score alone where it can.
#[inline]
fn count_before(keys: &[impl Ranked], cut: Cut) -> usize {
    match cut {
        Cut::BeforeScore(limit) => count_scores(keys, |score| score < limit),
        Cut::AfterScore(limit) => count_scores(keys, |score| score <= limit),
        Cut::AfterMember(limit, name) => match &keys[..count_scores(keys, |score| score <= limit)] {
            lower @ [.., tied, _] if tied.score() == limit => search_names(lower, cut),
            lower @ [.., last] if last.score() == limit && last.member().bytes() > name => lower.len() - 1,
            lower => lower.len(),
        },
        _ => search_names(keys, cut),
    }
}

/// No comparison within a round depends on another, and none is a branch.
#[inline]
fn count_scores(keys: &[impl Ranked], is_before: impl Fn(f64) -> bool) -> usize {
    let start = STRIDE * keys.as_chunks::<STRIDE>().0.iter().filter(|[.., last]| is_before(last.score())).count();
    start + keys[start..].iter().take(STRIDE - 1).filter(|key| is_before(key.score())).count()
}

fn search_names<K: Ranked>(keys: &[K], cut: Cut) -> usize {
    let is_before = |key: &K| cut.follows(key.member().bytes(), key.score());
    let (groups, _) = keys.as_chunks::<STRIDE>();
    groups.iter().for_each(|[.., last]| last.member().prefetch());
    let start = STRIDE * groups.partition_point(|[.., last]| is_before(last));
    let group = &keys[start..keys.len().min(start + STRIDE - 1)];
    group.iter().for_each(|key| key.member().prefetch());
    start + group.partition_point(is_before)
}

fn trade<T>(left: &mut ArrayVec<T, WIDTH>, right: &mut ArrayVec<T, WIDTH>, left_width: usize) {
    if let Some(surplus) = left.len().checked_sub(left_width) {
        right.extend(left.drain(left_width..));
        right.rotate_right(surplus);
    } else {
        left.extend(right.drain(..left_width - left.len()));
    }
}
