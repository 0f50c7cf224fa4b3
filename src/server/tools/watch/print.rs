//! An event as a line of text or of JSON.

use std::io::{self, BufWriter, StdoutLock, Write};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Map, Value};

use super::Filter;
use crate::clock::Millis;
use crate::text::number::parse_int;
use crate::text::words::quote;

/// The last millisecond of the year 9999, past which there is no such notation.
const LATEST: Millis = 253_402_300_799_999;

pub struct Line<'a> {
    pub time: Millis,
    pub database: usize,
    pub event: &'a [u8],
    pub key: &'a [u8],
    /// The other fields of a feed's entry.
    pub details: &'a [[&'a [u8]; 2]],
}

pub struct Printer<'a> {
    pub filter: Filter<'a>,
    is_json: bool,
    out: BufWriter<StdoutLock<'static>>,
}

impl<'a> Printer<'a> {
    pub fn new(is_json: bool, filter: Filter<'a>) -> Printer<'a> {
        Printer { filter, is_json, out: BufWriter::new(io::stdout().lock()) }
    }

    pub fn print(&mut self, line: &Line) -> io::Result<()> {
        if !self.filter.passes(line.event, line.key) {
            return Ok(());
        }
        writeln!(self.out, "{}", if self.is_json { line.json().to_string() } else { line.text() })
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Line<'_> {
    fn text(&self) -> String {
        let details: String =
            self.details.iter().map(|[name, value]| format!(" {}={}", word(name), word(value))).collect();
        format!("{} db{} {} {}{details}", self.timestamp(), self.database, word(self.event), word(self.key))
    }

    /// JSON cannot hold bytes that are not UTF-8. A line with any has all its text escaped, and says so.
    fn json(&self) -> Value {
        let words = self.details.as_flattened().iter().chain([&self.event, &self.key]);
        let is_escaped = { words }.any(|word| str::from_utf8(word).is_err());
        let text = |word: &[u8]| match is_escaped {
            true => word.escape_ascii().to_string(),
            false => String::from_utf8_lossy(word).into_owned(),
        };
        let mut object = Map::new();
        for &[name, value] in self.details {
            let number = parse_int(value).filter(|_| matches!(name, b"deadline" | b"omitted"));
            object.insert(text(name), number.map_or_else(|| text(value).into(), Value::from));
        }
        object.insert("time".into(), self.timestamp().into());
        object.insert("db".into(), self.database.into());
        object.insert("event".into(), text(self.event).into());
        object.insert("key".into(), text(self.key).into());
        object.extend(is_escaped.then(|| ("escaped".into(), true.into())));
        object.into()
    }

    fn timestamp(&self) -> String {
        humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(self.time.clamp(0, LATEST) as u64))
            .to_string()
    }
}

/// As it is if that is plain, or else quoted as redis-cli would read it back.
pub fn word(bytes: &[u8]) -> String {
    let is_plain = !bytes.is_empty() && bytes.iter().all(|byte| byte.is_ascii_graphic() && !br#""'\"#.contains(byte));
    if is_plain { String::from_utf8_lossy(bytes).into_owned() } else { quote(bytes) }
}
