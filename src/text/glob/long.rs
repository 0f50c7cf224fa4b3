//! Matching against a long text, where trying a run of the pattern at each position would take too long.
//!
//! A run is what lies between stars. It is searched for at all its offsets at once, with a bit for each (Shift-And).

use super::{MAX_STARS, accept, elements, literal};

/// Whether `text` matches the star that is number `stars` of its pattern, followed by `pattern`.
#[cold]
pub fn matches_after_star<const FOLD: bool>(pattern: &[u8], mut text: &[u8], mut stars: usize) -> bool {
    let mut run = Vec::new();
    for element in elements(pattern) {
        if element != b"*" {
            run.push(element);
        } else if !run.is_empty() {
            let Some(end) = find_end::<FOLD>(&run, text).filter(|_| stars <= MAX_STARS) else { return false };
            (text, stars) = (&text[end..], stars + 1);
            run.clear();
        }
    }
    let ends_text = run.iter().rev().zip(text.iter().rev()).all(|(it, &byte)| accept::<FOLD>(it, byte).is_some());
    run.is_empty() || stars <= MAX_STARS && run.len() <= text.len() && ends_text
}

/// Where the first occurrence of `run` ends.
fn find_end<const FOLD: bool>(run: &[&[u8]], text: &[u8]) -> Option<usize> {
    let (words, last) = (run.len().div_ceil(64), run.len() - 1);
    let mut accepting = vec![0_u64; 256 * words];
    for (index, element) in run.iter().enumerate() {
        let candidates = literal(element).filter(|_| !FOLD).map_or(0..=u8::MAX, |(byte, _)| byte..=byte);
        for byte in candidates.filter(|&byte| accept::<FOLD>(element, byte).is_some()) {
            accepting[usize::from(byte) * words + index / 64] |= 1 << (index % 64);
        }
    }
    // Bit n is set while the text so far ends with the first n + 1 elements.
    let mut matched = vec![0_u64; words];
    let found = text.iter().position(|&byte| {
        let mut carry = 1;
        for (word, accepts) in matched.iter_mut().zip(&accepting[usize::from(byte) * words..]) {
            (*word, carry) = ((*word << 1 | carry) & accepts, *word >> 63);
        }
        matched[last / 64] >> (last % 64) & 1 != 0
    });
    found.map(|at| at + 1)
}

#[cfg(test)]
mod tests {
    use super::super::{matches, matches_ignore_case};
    use super::*;

    #[test]
    fn it_agrees_with_the_matcher_for_short_texts() {
        for seed in 0..10_000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let padding = vec![b'a'; if seed % 20 == 0 { rng.usize(60..140) } else { 0 }];
            let mut draw = |alphabet: &[u8]| -> Vec<u8> {
                let mut bytes: Vec<_> = (0..rng.usize(1..9)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
                let at = rng.usize(..=bytes.len());
                bytes.splice(at..at, padding.iter().copied());
                bytes
            };
            let (pattern, text) = (draw(br"aaAbb****?[]^-\"), draw(b"aaaAbbb*]"));
            let whole = [b"*", &pattern[..]].concat();
            assert_eq!(matches_after_star::<false>(&pattern, &text, 1), matches(&whole, &text), "seed {seed}");
            assert_eq!(
                matches_after_star::<true>(&pattern, &text, 1),
                matches_ignore_case(&whole, &text),
                "seed {seed}"
            );
        }
    }
}
