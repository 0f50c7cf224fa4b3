//! A configuration file in either format: its text, and the directives in it.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Origin, Setting, redis_format, toml_format};

pub struct Document {
    pub format: Format,
    pub text: Vec<u8>,
    /// Each directive in the order in which it applies, with the part of `text` that spells it.
    pub entries: Vec<(Directive, Range<usize>)>,
}

/// A name and the words after it.
pub struct Directive {
    pub name: Vec<u8>,
    pub args: Vec<Vec<u8>>,
    pub origin: Origin,
}

impl Directive {
    pub fn is_include(&self) -> bool {
        self.name.eq_ignore_ascii_case(b"include")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Redis,
    Toml,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, fs::read(path).with_context(|| format!("cannot read {}", path.display()))?)
    }

    pub fn mentions(&self, name: &str) -> impl Iterator<Item = &(Directive, Range<usize>)> {
        self.entries.iter().filter(|(directive, _)| directive.name.eq_ignore_ascii_case(name.as_bytes()))
    }

    /// `path` names the text in errors, and its extension chooses the format.
    pub fn parse(path: &Path, text: Vec<u8>) -> Result<Self> {
        let text = decode(text);
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            Ok(Self { format: Format::Toml, entries: toml_format::parse(path, &text)?, text })
        } else {
            Ok(Self { format: Format::Redis, entries: redis_format::parse(path, &text)?, text })
        }
    }
}

impl Format {
    /// The line, without its ending, that gives `setting` this value.
    pub fn spell(self, setting: &Setting, value: &[u8]) -> Result<String> {
        match self {
            Self::Redis => Ok(redis_format::spell(setting, value)),
            Self::Toml => toml_format::spell(setting, value),
        }
    }
}

/// A file's text, with UTF-16 turned into UTF-8.
pub fn decode(text: Vec<u8>) -> Vec<u8> {
    from_utf16(&text).map_or(text, String::into_bytes)
}

/// Decodes text that starts with a UTF-16 byte-order mark, as Windows PowerShell writes it.
fn from_utf16(text: &[u8]) -> Option<String> {
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match text {
        [0xff, 0xfe, rest @ ..] => (u16::from_le_bytes, rest),
        [0xfe, 0xff, rest @ ..] => (u16::from_be_bytes, rest),
        _ => return None,
    };
    let (pairs, []) = rest.as_chunks() else { return None };
    char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
}
