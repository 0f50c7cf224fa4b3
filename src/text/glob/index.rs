//! Many patterns, of which a text is matched against only those whose literal parts it has.
//!
//! A radix tree holds them by how they start. Where many start alike, as `__keyspace@*__:order:1:*` and its kin do,
//! a second tree holds them by a later literal that few others have.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::{literal_prefix, literals, matches, matches_rest};

/// A pattern is filed under no more bytes than this, which bounds the depth of a tree.
const MAX_ANCHOR: usize = 96;
/// Trying this many patterns is about as quick as searching a second tree.
const FEW: usize = 8;
/// How many of a pattern's literals are considered.
const MAX_ANCHORS: usize = 16;

#[derive(Clone)]
pub struct Index<T>(Node<T>);

/// Every child has patterns in or under it.
#[derive(Clone)]
struct Node<T> {
    label: Vec<u8>,
    /// What is left of each pattern after its literal start.
    patterns: Vec<(Box<[u8]>, T)>,
    more_patterns: Option<Box<Node<T>>>,
    /// The first byte of each child's label.
    initials: Vec<u8>,
    children: Vec<Node<T>>,
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Index(Node::new(&[]))
    }
}

impl<T> Index<T> {
    pub fn insert(&mut self, pattern: &[u8], value: T) {
        let (prefix, rest) = literal_prefix(pattern, MAX_ANCHOR);
        let mut node = self.0.reach(&prefix);
        if let anchors @ [.., last] = &*if node.patterns.len() < FEW { Vec::new() } else { anchors(rest) } {
            let tree = node.more_patterns.get_or_insert_with(|| Node::new(&[]).into());
            let uncrowded = anchors.iter().find(|anchor| tree.reach(anchor).patterns.len() < FEW);
            node = tree.reach(uncrowded.unwrap_or(last));
        }
        node.patterns.push((rest.into(), value));
    }

    pub fn remove(&mut self, pattern: &[u8], value: &T)
    where
        T: PartialEq,
    {
        let (prefix, rest) = literal_prefix(pattern, MAX_ANCHOR);
        let remove = |node: &mut Node<T>| node.patterns.retain(|(tail, other)| other != value || **tail != *rest);
        self.0.prune(&prefix, |node| {
            remove(node);
            node.more_patterns.take_if(|tree| {
                anchors(rest).iter().for_each(|anchor| tree.prune(anchor, remove));
                tree.is_empty()
            });
        });
    }

    /// Visits the value of each pattern that matches `text`.
    #[inline]
    pub fn matching<'a>(&'a self, text: &[u8], mut visit: impl FnMut(&'a T)) {
        if text.is_empty() {
            return self.0.patterns.iter().filter(|(all, _)| matches(all, text)).for_each(|(_, it)| visit(it));
        }
        for (node, rest) in self.0.along(text) {
            node.try_patterns(rest, &mut visit);
            if let Some(tree) = &node.more_patterns {
                tree.try_anywhere(rest, &mut visit);
            }
        }
    }
}

/// The longest come first, since they occur in the fewest texts.
fn anchors(pattern: &[u8]) -> Vec<Vec<u8>> {
    let mut literals = literals(pattern, MAX_ANCHOR);
    literals.sort_by_key(|literal| Reverse(literal.len()));
    literals.truncate(MAX_ANCHORS);
    literals
}

impl<T> Node<T> {
    fn new(label: &[u8]) -> Node<T> {
        let (patterns, more_patterns, initials, children) = Default::default();
        Node { label: label.into(), patterns, more_patterns, initials, children }
    }

    fn is_empty(&self) -> bool {
        self.patterns.is_empty() && self.more_patterns.is_none() && self.children.is_empty()
    }

    /// The nodes whose paths start `text`, each with what is left of it.
    #[inline]
    fn along<'t>(&self, text: &'t [u8]) -> impl Iterator<Item = (&Node<T>, &'t [u8])> {
        std::iter::successors(Some((self, text)), |&(node, rest)| {
            let child = node.child(rest.first())?;
            Some((child, rest.strip_prefix(&*child.label)?))
        })
    }

    #[inline]
    fn try_patterns<'a>(&'a self, text: &[u8], visit: &mut impl FnMut(&'a T)) {
        self.patterns.iter().filter(|(tail, _)| matches_rest::<false>(tail, text)).for_each(|(_, it)| visit(it));
    }

    /// Tries, once each, the patterns of the nodes whose paths occur anywhere in `text`.
    #[inline(never)]
    fn try_anywhere<'a>(&'a self, text: &[u8], visit: &mut impl FnMut(&'a T)) {
        let mut tried = HashSet::default();
        for (node, _) in (0..text.len()).flat_map(|start| self.along(&text[start..])) {
            if !node.patterns.is_empty() && tried.insert(std::ptr::from_ref(node)) {
                node.try_patterns(text, visit);
            }
        }
    }

    #[inline]
    fn position(&self, initial: Option<&u8>) -> Option<usize> {
        let initial = initial?;
        self.initials.iter().position(|other| other == initial)
    }

    #[inline]
    fn child(&self, initial: Option<&u8>) -> Option<&Node<T>> {
        self.children.get(self.position(initial)?)
    }

    fn adopt(&mut self, child: Node<T>) -> usize {
        self.initials.push(child.label[0]);
        self.children.push(child);
        self.children.len() - 1
    }

    /// The node at the end of `path`, made if need be.
    fn reach(&mut self, path: &[u8]) -> &mut Node<T> {
        if path.is_empty() {
            return self;
        }
        let position = self.position(path.first()).unwrap_or_else(|| self.adopt(Node::new(path)));
        let child = &mut self.children[position];
        let shared = child.label.iter().zip(path).take_while(|(a, b)| a == b).count();
        if shared < child.label.len() {
            let mut lower = std::mem::replace(child, Node::new(&path[..shared]));
            lower.label.drain(..shared);
            child.adopt(lower);
        }
        child.reach(&path[shared..])
    }

    /// Edits the node at the end of `path`, and drops the nodes that this leaves empty.
    fn prune(&mut self, path: &[u8], edit: impl FnOnce(&mut Node<T>)) {
        if path.is_empty() {
            return edit(self);
        }
        let Some(position) = self.position(path.first()) else { return };
        let child = &mut self.children[position];
        let Some(rest) = path.strip_prefix(&*child.label) else { return };
        child.prune(rest, edit);
        if child.is_empty() {
            self.initials.swap_remove(position);
            self.children.swap_remove(position);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_that_differ_in_any_literal_are_kept_apart() {
        fn most_in_a_node(node: &Node<usize>) -> usize {
            let below = node.children.iter().chain(node.more_patterns.as_deref());
            below.map(most_in_a_node).fold(node.patterns.len(), usize::max)
        }
        for form in ["order:#:*", "*:#", "__keyspace@*__:order:#:*", "*:notifications:*:#", "a*#*notifications"] {
            let mut index = Index::default();
            (0..1000).for_each(|id| index.insert(form.replace('#', &id.to_string()).as_bytes(), id));
            assert!(most_in_a_node(&index.0) <= FEW, "{form}");
        }
    }

    #[test]
    fn finds_what_trying_every_pattern_finds() {
        let seed = 1;
        let mut rng = fastrand::Rng::with_seed(seed);
        let draw = |rng: &mut fastrand::Rng, alphabet: &[u8]| -> Vec<u8> {
            (0..rng.usize(..7)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
        };
        let (mut index, mut patterns) = (Index::default(), Vec::<(Vec<u8>, usize)>::new());
        for id in 0..3000 {
            patterns.push((draw(&mut rng, br"aaaaabbbb***?[]^\"), id));
            index.insert(&patterns[patterns.len() - 1].0, id);
            if patterns.len() > 150 {
                let (pattern, id) = patterns.remove(rng.usize(..patterns.len()));
                index.remove(&pattern, &id);
            }
            let (text, mut found) = (draw(&mut rng, b"aaaabbb*]"), Vec::new());
            index.matching(&text, |&id| found.push(id));
            found.sort();
            let expected: Vec<_> = patterns.iter().filter(|(it, _)| matches(it, &text)).map(|&(_, id)| id).collect();
            assert_eq!(found, expected, "seed {seed}");
        }
        patterns.iter().for_each(|(pattern, id)| index.remove(pattern, id));
        assert!(index.0.is_empty(), "seed {seed}");
    }
}
