//! Lines of quoted words: the syntax of inline requests and of redis.conf.
//!
//! Blanks separate words. Inside double quotes, `\xHH`, `\n`, `\r`, `\t`, `\b` and `\a` stand for bytes and `\` makes
//! any other byte literal. Inside single quotes only `\'` is special. A quote may open in the middle of a word, but
//! must close at its end. A NUL ends the line.

use super::is_space;

/// The words of `line`, or `None` if its quotes are unbalanced.
pub fn split(line: &[u8]) -> Option<Vec<Vec<u8>>> {
    Words::new(line).collect::<Result<_, _>>().ok()
}

/// `word` in double quotes and printable ASCII, such that [`split`] reads it back.
pub fn quote(word: &[u8]) -> String {
    let mut quoted = String::from('"');
    for &byte in word {
        match byte {
            b'\'' => quoted.push('\''),
            0x07 => quoted.push_str(r"\a"),
            0x08 => quoted.push_str(r"\b"),
            _ => quoted.extend(byte.escape_ascii().map(char::from)),
        }
    }
    quoted.push('"');
    quoted
}

/// Reads a line one word at a time. It ends after an error.
#[derive(Clone, Debug)]
pub struct Words<'a> {
    rest: &'a [u8],
}

/// A quote was never closed, or was closed in the middle of a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnbalancedQuotes;

impl<'a> Words<'a> {
    pub fn new(line: &'a [u8]) -> Self {
        let end = memchr::memchr(0, line).unwrap_or(line.len());
        Self { rest: skip_blanks(&line[..end]) }
    }

    /// The unread text, from the first byte of the next word. It tells `# comment` from `"# word"`.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }
}

impl Iterator for Words<'_> {
    type Item = Result<Vec<u8>, UnbalancedQuotes>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.rest.is_empty() {
            return None;
        }
        let text = std::mem::take(&mut self.rest);
        let (bare, rest) = text.split_at(text.iter().take_while(|byte| !b" \t\r\n\"'".contains(byte)).count());
        let mut word = bare.to_vec();
        let rest = match rest {
            [mark @ (b'"' | b'\''), quoted @ ..] => unquote(*mark, quoted, &mut word),
            _ => Ok(rest),
        };
        Some(rest.map(|rest| {
            self.rest = skip_blanks(rest);
            word
        }))
    }
}

/// Adds the text up to the closing `mark` to `word`, and returns what follows the mark.
fn unquote<'a>(mark: u8, mut text: &'a [u8], word: &mut Vec<u8>) -> Result<&'a [u8], UnbalancedQuotes> {
    loop {
        let (byte, rest) = match (mark, text) {
            (_, []) => return Err(UnbalancedQuotes),
            (b'"', [b'\\', letter, rest @ ..]) => unescape(*letter, rest),
            (b'\'', [b'\\', b'\'', rest @ ..]) => (b'\'', rest),
            (_, [byte, rest @ ..]) if *byte != mark => (*byte, rest),
            (_, [_, next, ..]) if !is_space(*next) => return Err(UnbalancedQuotes),
            (_, [_, rest @ ..]) => return Ok(rest),
        };
        word.push(byte);
        text = rest;
    }
}

fn unescape(letter: u8, rest: &[u8]) -> (u8, &[u8]) {
    let hex = |at: usize| rest.get(at).and_then(|&digit| char::from(digit).to_digit(16));
    match (letter, hex(0).zip(hex(1))) {
        (b'x', Some((high, low))) => ((high * 16 + low) as u8, &rest[2..]),
        (b'n', _) => (b'\n', rest),
        (b'r', _) => (b'\r', rest),
        (b't', _) => (b'\t', rest),
        (b'a', _) => (0x07, rest),
        (b'b', _) => (0x08, rest),
        _ => (letter, rest),
    }
}

fn skip_blanks(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|&&byte| is_space(byte)).count()..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_split_as_in_redis() {
        let cases: &[(&[u8], &[&[u8]])] = &[
            (b" \t\x0b\r\n", &[]),
            (b"  set\tk  v\r\n", &[b"set", b"k", b"v"]),
            (br#"save "" ''"#, &[b"save", b"", b""]),
            (br#""\x41\xZ1\n\"\q" \n"#, &[b"AxZ1\n\"q", br"\n"]),
            (br#"'it\'s "\n"'"#, &[br#"it's "\n""#]),
            (br#"a"b c" d"#, &[b"ab c", b"d"]),
            (b"a\x0cb c\0 d", &[b"a\x0cb", b"c"]),
        ];
        for &(line, words) in cases {
            assert_eq!(split(line).unwrap(), words, "{}", line.escape_ascii());
        }
    }

    #[test]
    fn unbalanced_quotes_are_refused() {
        for line in [r#"a "b"#, "it's", r#""a"b"#, r#""a\""#, r#""a\"#, "'a''b'"] {
            assert_eq!(split(line.as_bytes()), None, "{line}");
        }
    }

    #[test]
    fn the_rest_starts_at_the_next_word() {
        let mut words = Words::new(b"'Ex'  # it's why");
        assert_eq!(words.next(), Some(Ok(b"Ex".to_vec())));
        assert_eq!(words.rest(), b"# it's why");
    }

    #[test]
    fn every_byte_is_quoted_printably_and_reads_back() {
        let word: Vec<u8> = (0..=255).collect();
        let quoted = quote(&word);
        assert!(quoted.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
        assert_eq!(split(quoted.as_bytes()), Some(vec![word]));
        assert_eq!(quote(b"it's\n\xff"), r#""it's\n\xff""#);
    }
}
