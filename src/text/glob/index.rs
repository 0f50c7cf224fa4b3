//! Many patterns, of which a text is matched against only those that start or end as it does.

use super::{literal_prefix, literal_suffix, matches, matches_rest};

/// A pattern is filed under no more bytes than this, which bounds the depth of a tree.
const MAX_ANCHOR: usize = 96;

#[derive(Clone)]
pub struct Index<T> {
    by_start: Node<T>,
    /// The bytes of this tree's paths run backwards.
    by_end: Node<T>,
}

/// A node of a radix tree. Every child has patterns in or under it.
#[derive(Clone)]
struct Node<T> {
    label: Vec<u8>,
    patterns: Vec<(Box<[u8]>, T)>,
    /// The first byte of each child's label.
    initials: Vec<u8>,
    children: Vec<Node<T>>,
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Index { by_start: Node::new(&[]), by_end: Node::new(&[]) }
    }
}

impl<T> Index<T> {
    pub fn insert(&mut self, pattern: &[u8], value: T) {
        let (tree, anchor, rest) = self.place(pattern);
        tree.reach(&anchor).patterns.push((rest.into(), value));
    }

    pub fn remove(&mut self, pattern: &[u8], value: &T)
    where
        T: PartialEq,
    {
        let (tree, anchor, _) = self.place(pattern);
        tree.remove(&anchor, value);
    }

    /// Visits the value of each pattern that matches `text`.
    #[inline]
    pub fn matching<'a>(&'a self, text: &[u8], mut visit: impl FnMut(&'a T)) {
        if text.is_empty() {
            return self.by_start.patterns.iter().filter(|(all, _)| matches(all, text)).for_each(|(_, it)| visit(it));
        }
        let (mut next, mut rest) = (Some(&self.by_start), text);
        while let Some(node) = next {
            node.patterns.iter().filter(|(tail, _)| matches_rest::<false>(tail, rest)).for_each(|(_, it)| visit(it));
            next = node.child(rest.first()).filter(|child| rest.starts_with(&child.label));
            rest = &rest[next.map_or(0, |child| child.label.len())..];
        }
        let (mut node, mut rest) = (&self.by_end, text);
        while let Some(child) = node.child(rest.last())
            && child.label.iter().eq(rest.iter().rev().take(child.label.len()))
        {
            (node, rest) = (child, &rest[..rest.len() - child.label.len()]);
            node.patterns.iter().filter(|(all, _)| matches(all, text)).for_each(|(_, it)| visit(it));
        }
    }

    /// The tree and path for a pattern, by its longer literal end, and what is left to match once a text is there.
    fn place<'p>(&mut self, pattern: &'p [u8]) -> (&mut Node<T>, Vec<u8>, &'p [u8]) {
        let ((prefix, rest), suffix) = (literal_prefix(pattern, MAX_ANCHOR), literal_suffix(pattern));
        let backwards: Vec<u8> = suffix.into_iter().rev().take(MAX_ANCHOR).collect();
        if backwards.len() > prefix.len() {
            (&mut self.by_end, backwards, pattern)
        } else {
            (&mut self.by_start, prefix, rest)
        }
    }
}

impl<T> Node<T> {
    fn new(label: &[u8]) -> Node<T> {
        Node { label: label.into(), patterns: Vec::new(), initials: Vec::new(), children: Vec::new() }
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

    fn remove(&mut self, path: &[u8], value: &T)
    where
        T: PartialEq,
    {
        if path.is_empty() {
            return self.patterns.retain(|(_, other)| other != value);
        }
        let Some(position) = self.position(path.first()) else { return };
        let child = &mut self.children[position];
        let Some(rest) = path.strip_prefix(&*child.label) else { return };
        child.remove(rest, value);
        if child.patterns.is_empty() && child.children.is_empty() {
            self.initials.swap_remove(position);
            self.children.swap_remove(position);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            if patterns.len() > 40 {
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
        assert!(index.by_start.children.is_empty() && index.by_end.children.is_empty(), "seed {seed}");
    }
}
