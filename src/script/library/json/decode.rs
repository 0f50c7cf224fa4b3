//! `cjson.decode`. It takes more than JSON does (bytes that are not UTF-8, C's forms of numbers), and scripts pass its
//! errors on, so no JSON library will do.

use super::ARRAY_MARK;
use super::settings::{Setting::*, Settings};
use crate::script::fault::{Fault, Result};
use crate::script::tables::MAX_DEPTH;
use crate::script::value::Value;
use crate::script::vm::Stack;
use crate::text::number::{parse_float, parse_int};

/// Most tables have at least this many items, and growing one means moving them.
const FIRST_SIZE: usize = 4;

pub fn decode(stack: &mut Stack) -> Result<usize> {
    super::check_arguments(stack)?;
    let text = stack.string(1)?;
    if let [0, _, ..] | [_, 0, ..] = text {
        return Err("JSON parser does not support UTF-16 or UTF-32".into());
    }
    let mut decoder = Decoder { settings: Settings::of(stack), text, at: 0, unescaped: Vec::new() };
    decoder.value(stack, 0)?;
    if decoder.peek() == 0 { Ok(1) } else { Err(decoder.unexpected("the end")) }
}

struct Decoder<'a> {
    settings: Settings,
    text: &'a [u8],
    at: usize,
    unescaped: Vec<u8>,
}

/// What is wrong at the decoder's place.
type Flaw = &'static str;

impl Decoder<'_> {
    fn value(&mut self, stack: &mut Stack, depth: usize) -> Result<()> {
        match self.peek() {
            b'{' => self.object(stack, depth + 1),
            b'[' => self.array(stack, depth + 1),
            b'}' | b']' | b',' | b':' | 0 => Err(self.unexpected("value")),
            _ => match self.scalar() {
                Ok(value) => stack.give(value).map(drop),
                Err(flaw) => Err(self.fault("value", flaw)),
            },
        }
    }

    fn object(&mut self, stack: &mut Stack, depth: usize) -> Result<()> {
        let mut has_more = self.open(b'}', depth)?;
        let table = stack.push_table(0, if has_more { FIRST_SIZE } else { 0 });
        while has_more {
            if self.peek() != b'"' {
                return Err(self.unexpected("object key string"));
            }
            match self.string() {
                Ok(key) => stack.push(key),
                Err(flaw) => return Err(self.fault("object key string", flaw)),
            }
            if !self.accept(b':') {
                return Err(self.unexpected("colon"));
            }
            self.value(stack, depth)?;
            stack.set_entry(table);
            has_more = self.separator(b'}', "comma or object end")?;
        }
        Ok(())
    }

    fn array(&mut self, stack: &mut Stack, depth: usize) -> Result<()> {
        let (mut has_more, mut len) = (self.open(b']', depth)?, 0);
        let table = stack.push_table(if has_more { FIRST_SIZE } else { 0 }, 0);
        while has_more {
            self.value(stack, depth)?;
            len += 1;
            stack.set_element(table, len);
            has_more = self.separator(b']', "comma or array end")?;
        }
        if self.settings[MarkArrays] == 1 {
            let metatable = stack.push_record(ARRAY_MARK, true);
            stack.set_readonly(metatable, true);
            stack.set_metatable(table);
        }
        Ok(())
    }

    /// Takes the opening bracket, and says whether any item follows.
    fn open(&mut self, close: u8, depth: usize) -> Result<bool> {
        self.at += 1;
        if depth > MAX_DEPTH.min(self.settings[DecodeDepth] as usize) {
            let message = format!("Found too many nested data structures ({depth}) at character {}", self.at);
            return Err(Fault::Message(message));
        }
        Ok(!self.accept(close))
    }

    /// Says whether another item follows.
    #[inline]
    fn separator(&mut self, close: u8, expected: &str) -> Result<bool> {
        let has_more = self.accept(b',');
        if has_more || self.accept(close) { Ok(has_more) } else { Err(self.unexpected(expected)) }
    }

    #[inline]
    fn accept(&mut self, byte: u8) -> bool {
        // Not `at += usize::from(is_next)`: rustc 1.95 miscompiles that when it is inlined into a branch on the result.
        if self.peek() != byte {
            return false;
        }
        self.at += 1;
        true
    }

    /// The next byte after any blanks. A zero byte is the end.
    #[inline]
    fn peek(&mut self) -> u8 {
        while let b' ' | b'\t' | b'\n' | b'\r' = self.byte(0) {
            self.at += 1;
        }
        self.byte(0)
    }

    #[inline]
    fn byte(&self, ahead: usize) -> u8 {
        self.text.get(self.at + ahead).copied().unwrap_or(0)
    }

    #[inline]
    fn scalar(&mut self) -> Result<Value<'_>, Flaw> {
        let (len, value) = match &self.text[self.at..] {
            [b'"', ..] => return self.string().map(Value::String),
            [b't', b'r', b'u', b'e', ..] => (4, true.into()),
            [b'f', b'a', b'l', b's', b'e', ..] => (5, false.into()),
            [b'n', b'u', b'l', b'l', ..] => (4, Value::Null),
            text => {
                let (is_usual, is_lax) = (matches!(text[0], b'-' | b'0'..=b'9'), self.settings[DecodeInvalid] == 1);
                if !(is_usual || is_lax && is_irregular(text)) {
                    return Err("invalid token");
                }
                let (len, number) = number(text).filter(|_| is_lax || !is_irregular(text)).ok_or("invalid number")?;
                (len, number.into())
            }
        };
        self.at += len;
        Ok(value)
    }

    #[inline]
    fn string(&mut self) -> Result<&[u8], Flaw> {
        self.at += 1;
        self.unescaped.clear();
        loop {
            let rest = &self.text[self.at..];
            let plain = &rest[..rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | 0)).count()];
            self.at += plain.len();
            match self.byte(0) {
                0 => return Err("unexpected end of string"),
                b'"' if self.unescaped.is_empty() => {
                    self.at += 1;
                    return Ok(plain);
                }
                _ => self.unescaped.extend_from_slice(plain),
            }
            if self.accept(b'"') {
                return Ok(&self.unescaped);
            }
            let (len, character) = self.escape()?;
            self.unescaped.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            self.at += len;
        }
    }

    /// The length of the escape that comes next, and what it stands for.
    fn escape(&self) -> Result<(usize, char), Flaw> {
        if let Some(index) = memchr::memchr(self.byte(1), b"\"\\/btnfr") {
            return Ok((2, b"\"\\/\x08\t\n\x0c\r"[index].into()));
        } else if self.byte(1) != b'u' {
            return Err("invalid escape code");
        }
        let unit = |ahead: usize| {
            let digits = self.text.get(self.at + ahead..)?.strip_prefix(b"\\u")?.get(..4)?;
            digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
        };
        let character = char::decode_utf16([0, 6].into_iter().map_while(unit)).next().and_then(Result::ok);
        character.map(|character| (6 * character.len_utf16(), character)).ok_or("invalid unicode escape code")
    }

    /// Names the token that comes next.
    #[cold]
    fn unexpected(&mut self, expected: &str) -> Fault {
        let (byte, start) = (self.peek(), self.at);
        let found = match byte {
            b'{' => "T_OBJ_BEGIN",
            b'}' => "T_OBJ_END",
            b'[' => "T_ARR_BEGIN",
            b']' => "T_ARR_END",
            b':' => "T_COLON",
            b',' => "T_COMMA",
            0 => "T_END",
            _ => match self.scalar() {
                Ok(Value::String(_)) => "T_STRING",
                Ok(Value::Number(_)) => "T_NUMBER",
                Ok(Value::Boolean(_)) => "T_BOOLEAN",
                Ok(_) => "T_NULL",
                Err(flaw) => return self.fault(expected, flaw),
            },
        };
        self.at = start;
        self.fault(expected, found)
    }

    #[cold]
    fn fault(&self, expected: &str, found: &str) -> Fault {
        Fault::Message(format!("Expected {expected} but found {found} at character {}", self.at + 1))
    }
}

/// Whether the text starts as a number does in C but not in JSON.
fn is_irregular(text: &[u8]) -> bool {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    text[0] == b'+' || matches!(unsigned, [b'0', b'x' | b'X' | b'0'..=b'9', ..]) || word_len(unsigned).is_some()
}

/// The length of the name of a number that the text starts with.
fn word_len(text: &[u8]) -> Option<usize> {
    let starts = |word: &&str| text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
    ["infinity", "inf", "nan"].into_iter().find(starts).map(str::len)
}

/// The longest number that the text starts with, as C's `strtod` reads it, and its length.
#[inline]
fn number(text: &[u8]) -> Option<(usize, f64)> {
    let sign = usize::from(matches!(text[0], b'+' | b'-'));
    let is_hex = matches!(&text[sign..], [b'0', b'x' | b'X', b'.', digit, ..] | [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit());
    let (radix, exponent_mark) = if is_hex { (16, b'p') } else { (10, b'e') };
    let after_digits =
        |at: usize, radix| at + text[at..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count();
    let mut end = after_digits(sign + 2 * usize::from(is_hex), radix);
    if text.get(end) == Some(&b'.') {
        end = after_digits(end + 1, radix);
    }
    if end == sign {
        end += word_len(&text[sign..])?;
    } else if text.get(end).is_some_and(|mark| mark.to_ascii_lowercase() == exponent_mark) {
        let digits = end + 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-')));
        end = Some(after_digits(digits, 10)).filter(|&after| after > digits).unwrap_or(end);
    }
    let text = &text[..end];
    let whole = parse_int(text).map(|whole| whole as f64);
    Some((end, whole.or_else(|| str::from_utf8(text).ok()?.parse().ok()).or_else(|| parse_float(text))?))
}
