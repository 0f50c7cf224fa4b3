//! Inputs that are lines of quoted words, and mutations that keep them so.

use std::sync::LazyLock;

use fastrand::Rng;
use keybell::text::words::{quote, split};

use super::{MutateBytes, pick};
use crate::generated::generator::Generator;
use crate::generated::step::is_key;
use crate::generated::{EXTREME_INTEGERS, FAMILIES, OTHER_EXTREMES};

pub type Line = Vec<Vec<u8>>;

/// In bytes. Enough for a command that makes a collection large.
const LONGEST_STEP: usize = 2500;

/// A round of the generator's steps for each set of families.
static ROUNDS: LazyLock<Vec<Vec<Vec<Line>>>> = LazyLock::new(|| {
    let round = |families: &[&str; 3]| {
        let steps = Generator::new(families, &[]).round(0).into_iter();
        let steps = steps.map(|step| step.commands.into_iter().map(|command| command.args).collect::<Vec<_>>());
        steps.filter(|step| step.iter().flatten().map(|word| word.len() + 1).sum::<usize>() < LONGEST_STEP).collect()
    };
    FAMILIES.iter().map(round).collect()
});

pub fn generated() -> impl Iterator<Item = &'static Line> {
    ROUNDS.iter().flatten().flatten()
}

pub fn any_step(rng: &mut Rng) -> Vec<Line> {
    let round = &ROUNDS[rng.usize(..ROUNDS.len())];
    pick(round, rng).clone()
}

/// All the generated commands, in runs of so many steps.
pub fn runs(steps: usize) -> impl Iterator<Item = Vec<Line>> {
    ROUNDS.iter().flat_map(move |round| round.chunks(steps).map(<[_]>::concat))
}

pub fn from_text(text: &[u8]) -> Vec<Line> {
    text.split(|&byte| byte == b'\n').filter_map(split).filter(|words| !words.is_empty()).collect()
}

pub fn to_text<'a>(lines: impl IntoIterator<Item = &'a Line>) -> Vec<u8> {
    let mut text = Vec::new();
    for line in lines {
        for (index, word) in line.iter().enumerate() {
            let is_plain =
                !word.is_empty() && word.iter().all(|byte| byte.is_ascii_graphic() && !b"\"'".contains(byte));
            text.extend((index > 0).then_some(b' '));
            // A request that starts with a star is not inline.
            if is_plain && (index > 0 || word[0] != b'*') {
                text.extend_from_slice(word);
            } else {
                text.extend_from_slice(quote(word).as_bytes());
            }
        }
        text.push(b'\n');
    }
    text
}

pub fn number<T: std::str::FromStr>(word: &[u8]) -> Option<T> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// `special` makes up lines of the kinds that only one target knows.
pub fn mutate(input: &mut Vec<u8>, rng: &mut Rng, mutate_bytes: MutateBytes, special: fn(&mut Rng) -> Vec<Line>) {
    let mut lines = from_text(input);
    if lines.is_empty() || rng.u8(..3) == 0 {
        let mut new = if rng.bool() { special(rng) } else { any_step(rng) };
        // A command is of most interest on a key that has a value.
        let keys: Vec<_> = lines.iter().flatten().filter(|word| is_key(word)).collect();
        if let Some(key) = rng.choice(keys).filter(|_| rng.bool()) {
            new.iter_mut().flatten().filter(|word| is_key(word)).for_each(|word| word.clone_from(key));
        }
        let at = rng.usize(..=lines.len());
        lines.splice(at..at, new);
    } else {
        edit(&mut lines, rng, mutate_bytes);
    }
    *input = to_text(&lines);
}

fn edit(lines: &mut Vec<Line>, rng: &mut Rng, mutate_bytes: MutateBytes) {
    let (at, other) = (rng.usize(..lines.len()), pick(lines, rng).clone());
    let line = &mut lines[at];
    let place = rng.usize(1.min(line.len() - 1)..line.len());
    match rng.u8(..12) {
        0 => _ = lines.drain(at..lines.len().min(at + rng.usize(1..8))),
        1 => lines.insert(at, other),
        2 => _ = line.remove(place),
        3 => line.insert(place + 1, pick(&other, rng).clone()),
        4 => line.extend_from_slice(&other[rng.usize(..other.len())..]),
        5 | 6 => line[place].clone_from(pick(&other, rng)),
        7 | 8 => mutate_bytes(&mut line[place], rng),
        _ => {
            let numbers = line.iter_mut().filter(|word| !is_key(word) && word.iter().take(2).any(u8::is_ascii_digit));
            if let Some(word) = rng.choice(numbers.collect::<Vec<_>>()) {
                *word = any_number(rng).into();
            }
        }
    }
}

/// Small ones also make time-outs that come due.
pub fn any_number(rng: &mut Rng) -> String {
    match rng.u8(..6) {
        0 | 1 => pick(&EXTREME_INTEGERS.split(' ').collect::<Vec<_>>(), rng).to_string(),
        2 => pick(&OTHER_EXTREMES.split(' ').collect::<Vec<_>>(), rng).to_string(),
        3 => rng.i64(-9..3000).to_string(),
        _ => rng.i64(-2..9).to_string(),
    }
}

/// Whether the words leave out what is meant to take much time or memory: Lua's loops, long strings and long samples.
pub fn is_affordable(words: &[impl AsRef<[u8]>]) -> bool {
    let has = |names: &[&str]| {
        words.iter().any(|word| names.iter().any(|name| word.as_ref().eq_ignore_ascii_case(name.as_bytes())))
    };
    let asks_for = |range: std::ops::Range<i64>| {
        let mut numbers =
            words.iter().filter_map(|word| number(word.as_ref().strip_prefix(b"#").unwrap_or(word.as_ref())));
        numbers.any(|number| range.contains(&number))
    };
    !(words.iter().any(|word| has_loop(word.as_ref()))
        || has(&["SETRANGE", "SETBIT", "BITFIELD"]) && asks_for(200_000..1 << 35)
        || has(&["SRANDMEMBER", "HRANDFIELD", "ZRANDMEMBER"]) && asks_for(-(1 << 27)..-10_000))
}

pub fn has_loop(source: &[u8]) -> bool {
    ["while", "until", "for "].iter().any(|keyword| memchr::memmem::find(source, keyword.as_bytes()).is_some())
}
