//! The matchers and the index of patterns agree with a matcher that tries everything.
//!
//! An input is a text and then patterns, a line each. A byte before them says whether to make the text long.

use keybell::text::glob::{self, Index};

use super::lines::generated;
use super::{Target, as_bytes};

pub const TARGET: Target = Target { check, seeds, mutate: as_bytes };

/// Long texts have a matcher of their own.
const LONG: usize = 1030;

fn check(input: &[u8]) {
    let Some((shape, input)) = input.split_first() else { return };
    let mut lines = input.split(|&byte| byte == b'\n');
    let (text, patterns): (_, Vec<_>) = (lines.next().unwrap_or_default(), lines.collect());
    let text = if *shape == b'L' { [&[b'a'; LONG], text].concat() } else { text.to_vec() };

    let (mut index, mut matching) = (Index::default(), Vec::new());
    for (number, pattern) in patterns.iter().enumerate() {
        let is_match = naive(pattern, &text, |byte| byte);
        assert_eq!(glob::matches(pattern, &text), is_match);
        assert_eq!(glob::matches_ignore_case(pattern, &text), naive(pattern, &text, |byte| byte.to_ascii_lowercase()));
        assert!(!is_match || text.starts_with(&glob::literal_prefix(pattern, usize::MAX).0));
        index.insert(pattern, number);
        matching.extend(is_match.then_some(number));
    }
    for (number, pattern) in patterns.iter().enumerate() {
        let mut found = Vec::new();
        index.matching(&text, |&number| found.push(number));
        found.sort();
        assert_eq!(found, matching);
        index.remove(pattern, &number);
        matching.retain(|&other| other != number);
    }
}

/// Follows every length of the text that the pattern so far can match.
fn naive(mut pattern: &[u8], text: &[u8], fold: fn(u8) -> u8) -> bool {
    if text.is_empty() {
        return pattern.is_empty();
    }
    let mut lengths = vec![0];
    while let [first, rest @ ..] = pattern
        && let Some(&shortest) = lengths.first()
    {
        let accepts: Box<dyn Fn(u8) -> bool>;
        (accepts, pattern) = match (first, rest) {
            (b'*', _) => {
                (lengths, pattern) = ((shortest..=text.len()).collect(), rest);
                continue;
            }
            (b'?', _) => (Box::new(|_| true) as _, rest),
            (b'[', _) => {
                let (listed, after) = class(rest.strip_prefix(b"^").unwrap_or(rest), fold);
                (Box::new(move |byte| listed.iter().any(|lists| lists(byte)) != rest.starts_with(b"^")) as _, after)
            }
            (b'\\', [wanted, rest @ ..]) | (wanted, rest) => {
                (Box::new(move |byte| fold(byte) == fold(*wanted)) as _, rest)
            }
        };
        lengths.retain(|&length| text.get(length).is_some_and(|&byte| accepts(byte)));
        lengths.iter_mut().for_each(|length| *length += 1);
    }
    lengths.last() == Some(&text.len())
}

type Member = Box<dyn Fn(u8) -> bool>;

/// The members of a class, and what follows it.
fn class(mut pattern: &[u8], fold: fn(u8) -> u8) -> (Vec<Member>, &[u8]) {
    let mut members: Vec<Member> = Vec::new();
    let mut range = |low: i8, high: i8, fold: fn(u8) -> u8| {
        let order = move |byte: u8| fold(byte) as i8;
        members.push(Box::new(move |byte| order(low as u8) <= order(byte) && order(byte) <= order(high as u8)));
    };
    loop {
        let used = match *pattern {
            [] | [b']', ..] => return (members, pattern.get(1..).unwrap_or_default()),
            [b'\\', byte, ..] => (range(byte as i8, byte as i8, |byte| byte), 2).1,
            [from, b'-', to, ..] => (range((from as i8).min(to as i8), (from as i8).max(to as i8), fold), 3).1,
            [byte, ..] => (range(byte as i8, byte as i8, fold), 1).1,
        };
        pattern = &pattern[used..];
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let searches = generated().filter(|words| words.len() == 2 && words[0] == b"KEYS").take(60);
    let patterns: Vec<_> = searches.map(|words| &words[1][..]).collect();
    let seed = |few: &[&[u8]]| {
        [[b"Sk:k1\n", &*few.join(&b'\n')].concat(), [b"Lk:many1\n*aaaaaaaaaaaaaaaa", &*few.join(&b'*')].concat()]
    };
    patterns.chunks(3).flat_map(seed).collect()
}
