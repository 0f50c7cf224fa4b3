//! The redis.conf format: a directive on each line, as words that may be quoted.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, anyhow};

use super::document::Directive;
use super::syntax::{Arity, words};
use super::{Origin, Setting};
use crate::text::words::{Words, quote};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn parse(path: &Path, text: &[u8]) -> Result<Vec<(Directive, Range<usize>)>> {
    let mut entries = Vec::new();
    for (index, Range { start, end }) in lines(text).enumerate() {
        let line = trim_start(&text[start..end]);
        let origin = Origin::File { path: path.into(), line: index + 1 };
        let (mut args, spelling) = split_line(line).map_err(|cause| anyhow!("{origin}: {cause}"))?;
        if !args.is_empty() {
            let start = end - line.len();
            entries.push((Directive { name: args.remove(0), args, origin }, start..start + spelling.len()));
        }
    }
    Ok(entries)
}

pub fn lines_of(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    lines(text).map(|span| trim_start(&text[span]))
}

/// Files that were joined together have a byte-order mark on a later line too.
fn trim_start(line: &[u8]) -> &[u8] {
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii_start()
}

/// Lines end with LF, CRLF or CR.
fn lines(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let ends = memchr::memchr2_iter(b'\r', b'\n', text).filter(|&at| !text[at..].starts_with(b"\r\n"));
    ends.chain([text.len()]).scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end))
}

/// The words of a line, and the line up to the end of the last of them.
fn split_line(line: &[u8]) -> Result<(Vec<Vec<u8>>, &[u8]), &'static str> {
    if line.contains(&0) && !line.starts_with(b"#") {
        return Err("the line holds a NUL byte; save the file as UTF-8");
    }
    let mut reader = Words::new(line);
    let mut words = Vec::new();
    while !starts_comment(&words, reader.rest())
        && let Some(word) = reader.next()
    {
        words.push(word.or(Err("unbalanced quotes; a closing quote must be followed by a blank"))?);
    }
    Ok((words, line[..line.len() - reader.rest().len()].trim_ascii_end()))
}

/// Redis has no trailing comments, so `#` opens one only where Redis could not have taken it for a value.
fn starts_comment(words_before: &[Vec<u8>], rest: &[u8]) -> bool {
    let [b'#', after @ ..] = rest else { return false };
    match words_before {
        [] => true,
        // A password may start with it,
        [_] => false,
        // and so may an ACL rule or a command's new name.
        [name, ..] if Setting::find(name).is_some_and(|setting| setting.arity == Arity::Quoted) => {
            after.first().is_none_or(u8::is_ascii_whitespace)
        }
        _ => true,
    }
}

pub fn spell(setting: &Setting, value: &[u8]) -> String {
    let args = if setting.arity == Arity::Many && !value.is_empty() { words(value) } else { vec![value] };
    args.into_iter().fold(setting.name.clone(), |line, arg| line + " " + &quote_if_needed(arg))
}

/// One mention of a setting that may be repeated, without its name.
pub fn spell_mention(words: &[Vec<u8>]) -> String {
    let spell = |(index, word): (usize, &Vec<u8>)| match &word[..] {
        [b'#', hash @ ..] if index > 0 && !hash.is_empty() && hash.iter().all(u8::is_ascii_hexdigit) => {
            word.escape_ascii().to_string()
        }
        _ => quote_if_needed(word),
    };
    words.iter().enumerate().map(spell).collect::<Vec<_>>().join(" ")
}

fn quote_if_needed(word: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !br#""'\#"#.contains(byte);
    if !word.is_empty() && word.iter().all(is_plain) { String::from_utf8_lossy(word).into() } else { quote(word) }
}
