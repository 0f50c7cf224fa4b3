//! A glob of key or channel names in a user's rules.

use super::Fault;
use super::rules::is_one_word;
use crate::text::glob;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub text: Box<[u8]>,
    /// If it has the usual form, `prefix*`.
    prefix: Option<Box<[u8]>>,
}

impl Pattern {
    pub fn new(text: &[u8]) -> Result<Pattern, Fault> {
        if !is_one_word(text) {
            return Err(Fault::Syntax);
        } else if glob::is_too_costly(text) {
            return Err(Fault::CostlyPattern);
        }
        let (prefix, rest) = glob::literal_prefix(text, usize::MAX);
        Ok(Pattern { text: text.into(), prefix: (rest == b"*").then(|| prefix[..].into()) })
    }

    #[inline]
    pub fn matches(&self, name: &[u8]) -> bool {
        match &self.prefix {
            Some(prefix) => !name.is_empty() && name.starts_with(prefix),
            None => glob::matches(&self.text, name),
        }
    }

    /// Whether it plainly matches all that `other` does: it is the same, or a `prefix*` that `other` starts with.
    pub fn covers(&self, other: &[u8]) -> bool {
        let starts_other = |prefix: &[u8]| glob::literal_prefix(other, prefix.len()).0[..] == *prefix;
        *self.text == *other || self.prefix.as_deref().is_some_and(starts_other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_as_its_glob_does_and_covers_only_what_it_matches() {
        let seed = 1;
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut draw = |alphabet: &[u8]| -> Vec<u8> {
            (0..rng.usize(..4)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
        };
        for _ in 0..20_000 {
            let (text, other, name) = (draw(br"aab***?[]\"), draw(br"aab***?[]\"), draw(br"aaab*\"));
            let pattern = Pattern::new(&text).unwrap();
            assert_eq!(pattern.matches(&name), glob::matches(&text, &name), "seed {seed}");
            // As in Redis, `*` does not match the empty name, though it counts as covering everything.
            let leaks =
                pattern.covers(&other) && glob::matches(&other, &name) && !pattern.matches(&name) && !name.is_empty();
            assert!(!leaks, "seed {seed}");
        }
    }
}
