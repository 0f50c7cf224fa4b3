//! Glob patterns, as KEYS, SCAN, PSUBSCRIBE and CONFIG GET take them.
//!
//! `*` is any run of bytes, `?` any one byte, `[a-c]` and `[^a-c]` a class, and `\` makes the next byte literal.
//! No pattern is malformed, and Redis's quirks are kept:
//! - Empty text matches only the empty pattern. Commands that list everything for `*` must test for it themselves.
//! - A class that is never closed runs to the end of the pattern, and a range may end on `]`.
//! - A range may be written backwards, and orders bytes as signed.
//! - A pattern with more than 1,000 runs of stars before its last literal, `?` or class matches nothing.

mod index;
mod long;

pub use self::index::Index;

const MAX_STARS: usize = 1000;
/// The most bytes from a star to the next one, or to the end. A match's time for each byte of text grows with them.
const MAX_RUN: usize = 4096;
/// Past both of these, trying each position could cost more than preparing a better search.
const SHORT_TEXT: usize = 1024;
const SHORT_PATTERN: usize = 16;

pub const TOO_COSTLY: &str = "a pattern may have at most 4096 bytes between a * and the next * or its end";

/// Whether a client's pattern must be refused, with [`TOO_COSTLY`].
#[inline]
pub fn is_too_costly(pattern: &[u8]) -> bool {
    let mut run = 0;
    pattern.len() > MAX_RUN
        && elements(pattern).skip_while(|&element| element != b"*").any(|element| {
            run = if element == b"*" { 0 } else { run + element.len() };
            run > MAX_RUN
        })
}

/// Whether `pattern` matches all of `text`.
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    if text.is_empty() { pattern.is_empty() } else { matches_rest::<false>(pattern, text) }
}

/// Like [`matches`], but ASCII letters match in either case, except for one escaped inside a class.
pub fn matches_ignore_case(pattern: &[u8], text: &[u8]) -> bool {
    if text.is_empty() { pattern.is_empty() } else { matches_rest::<true>(pattern, text) }
}

/// Up to `most` bytes that every match of `pattern` starts with, and the pattern for what follows them.
pub fn literal_prefix(mut pattern: &[u8], most: usize) -> (Vec<u8>, &[u8]) {
    let mut prefix = Vec::new();
    while let Some((byte, rest)) = literal(pattern).filter(|_| prefix.len() < most) {
        prefix.push(byte);
        pattern = rest;
    }
    (prefix, pattern)
}

/// Runs of at most `most` bytes that every match of `pattern` holds.
fn literals(pattern: &[u8], most: usize) -> Vec<Vec<u8>> {
    let bytes: Vec<_> = elements(pattern).map(|element| literal(element).map(|(byte, _)| byte)).collect();
    let runs = bytes.split(Option::is_none).flat_map(|run| run.chunks(most));
    runs.map(|run| run.iter().flatten().copied().collect()).collect()
}

/// The text of each star, `?`, class and literal.
fn elements(mut pattern: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let rest = match pattern {
            [] => return None,
            [b'[', b'^', class @ ..] | [b'[', class @ ..] => search_class::<false>(class, 0).1,
            [b'\\', _, rest @ ..] | [_, rest @ ..] => rest,
        };
        pattern.split_off(..pattern.len() - rest.len())
    })
}

/// For all or the rest of a text that is not empty.
#[inline]
fn matches_rest<const FOLD: bool>(mut pattern: &[u8], mut text: &[u8]) -> bool {
    // Only the latest star ever needs to grow: whatever an earlier one could swallow, it can swallow too.
    let mut latest_star = None;
    let mut stars = 0;
    while let [byte, later_text @ ..] = text {
        if let [b'*', ..] = pattern {
            while let [b'*', rest @ ..] = pattern {
                pattern = rest;
            }
            stars += 1;
            if pattern.is_empty() || stars > MAX_STARS {
                return pattern.is_empty();
            } else if text.len() > SHORT_TEXT && pattern.len() > SHORT_PATTERN {
                return long::matches_after_star::<FOLD>(pattern, text, stars);
            }
        } else if let Some(rest) = accept::<FOLD>(pattern, *byte) {
            (pattern, text) = (rest, later_text);
            continue;
        } else if let Some(retry) = latest_star {
            (pattern, text) = retry;
        } else {
            return false;
        }
        let start = match literal(pattern) {
            Some((wanted, _)) if !FOLD => text.iter().position(|&byte| byte == wanted),
            _ => text.iter().position(|&byte| accept::<FOLD>(pattern, byte).is_some()),
        };
        let Some(start) = start else { return false };
        text = &text[start..];
        latest_star = Some((pattern, &text[1..]));
    }
    pattern.iter().all(|&byte| byte == b'*')
}

/// The rest of `pattern`, if its first element, which is not a star, accepts `byte`.
#[inline(always)]
fn accept<const FOLD: bool>(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (accepted, rest) = match pattern {
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (listed, rest) = search_class::<FOLD>(class, byte);
            (!listed, rest)
        }
        [b'[', class @ ..] => search_class::<FOLD>(class, byte),
        _ => literal(pattern).map(|(wanted, rest)| (fold::<FOLD>(wanted) == fold::<FOLD>(byte), rest))?,
    };
    accepted.then_some(rest)
}

/// Whether the class lists `byte`, and the pattern that follows the class.
fn search_class<const FOLD: bool>(mut class: &[u8], byte: u8) -> (bool, &[u8]) {
    let signed = |byte| fold::<FOLD>(byte) as i8;
    let mut listed = false;
    loop {
        let (found, rest) = match *class {
            [] => return (listed, class),
            [b']', ref rest @ ..] => return (listed, rest),
            [b'\\', escaped, ref rest @ ..] => (escaped == byte, rest),
            [from, b'-', to, ref rest @ ..] => {
                let (low, high) = if from as i8 <= to as i8 { (from, to) } else { (to, from) };
                ((signed(low)..=signed(high)).contains(&signed(byte)), rest)
            }
            [member, ref rest @ ..] => (signed(member) == signed(byte), rest),
        };
        listed |= found;
        class = rest;
    }
}

/// The plain or escaped byte that `pattern` starts with, and the rest.
#[inline(always)]
fn literal(pattern: &[u8]) -> Option<(u8, &[u8])> {
    match pattern {
        [] | [b'*' | b'?' | b'[', ..] => None,
        [b'\\', byte, rest @ ..] | [byte, rest @ ..] => Some((*byte, rest)),
    }
}

#[inline(always)]
fn fold<const FOLD: bool>(byte: u8) -> u8 {
    if FOLD { byte.to_ascii_lowercase() } else { byte }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_redis() {
        let cases: &[(&[u8], &[u8], bool)] = &[
            (b"__key*__:*", b"__keyevent@0__:expired", true),
            (b"__keyevent@*__:expired", b"__keyevent@12__:expire", false),
            (b"h?llo**", b"hello", true),
            (b"", b"", true),
            (b"*", b"", false),
            (br"a\*", b"a*", true),
            (br"a\*", b"ab", false),
            (br"a\", br"a\", true),
            (b"[^a-c]", b"b", false),
            (b"[c-a]", b"b", true),
            (b"[ab", b"b", true),
            (b"[", b"[", false),
            (b"[^", b"x", true),
            (b"[]a]", b"a", false),
            (br"[\]]", b"]", true),
            (b"[a-]", b"^", true),
            (b"[a-\xff]", b"A", true),
            (b"[a-\xff]", b"b", false),
        ];
        for &(pattern, text, expected) in cases {
            assert_eq!(matches(pattern, text), expected, "{} on {}", pattern.escape_ascii(), text.escape_ascii());
        }
    }

    #[test]
    fn case_is_ignored_only_on_request() {
        assert!(matches_ignore_case(b"MAX*[A-Z]", b"maxmemory"));
        assert!(!matches(b"MAX*[A-Z]", b"maxmemory"));
        assert!(!matches_ignore_case(br"[\A]", b"a"));
    }

    #[test]
    fn many_stars_end_quickly_and_too_many_match_nothing() {
        let text = [b'a'; 2000];
        assert!(!matches(&[b"a*".repeat(100), b"b".to_vec()].concat(), &text));
        assert!(matches(&b"*a".repeat(MAX_STARS), &text));
        assert!(!matches(&b"*a".repeat(MAX_STARS + 1), &text));
    }

    #[test]
    fn the_literal_prefix_is_unescaped_and_stops_at_a_wildcard() {
        assert_eq!(literal_prefix(br"a\*b?c", 9), (b"a*b".to_vec(), &b"?c"[..]));
        assert_eq!(literal_prefix(b"[a]", 9).0, b"");
    }

    #[test]
    fn agrees_with_trying_every_length_for_every_star() {
        fn naive(pattern: &[u8], text: &[u8]) -> bool {
            match (pattern, text) {
                ([b'*', rest @ ..], _) => (0..=text.len()).any(|skip| naive(rest, &text[skip..])),
                (_, [byte, later @ ..]) => accept::<false>(pattern, *byte).is_some_and(|rest| naive(rest, later)),
                (_, []) => pattern.is_empty(),
            }
        }
        let seed = 1;
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut draw = |alphabet: &[u8]| -> Vec<u8> {
            (0..rng.usize(1..9)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
        };
        for _ in 0..20_000 {
            let (pattern, text) = (draw(br"aaabb****?[]^-\"), draw(b"aaaabbb*]"));
            let matched = matches(&pattern, &text);
            assert_eq!(matched, naive(&pattern, &text), "seed {seed}");
            let has_literals = text.starts_with(&literal_prefix(&pattern, 9).0)
                && literals(&pattern, 3).iter().all(|run| memchr::memmem::find(&text, run).is_some());
            assert!(!matched || has_literals, "seed {seed}");
        }
    }
}
