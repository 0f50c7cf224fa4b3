//! The file that says which files make up the log. Replacing it is the one step that changes that.

use std::num::ParseIntError;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::{fmt, io};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::File;
use super::frame::VERSION;

/// How much of each end of a file its fingerprint covers. A snapshot starts with its time and ends with its checksum.
const FINGERPRINT_SPAN: u64 = 64 * 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// Shared by this log and the snapshots that are saved beside it.
    pub lineage: Token,
    /// The fingerprints of other files whose data this log has taken over.
    pub imported: Vec<Token>,
    /// Whether a snapshot comes before the first segment. Otherwise the log starts from no data.
    pub has_base: bool,
    pub first: u64,
    pub last: u64,
    /// Of the first segment's first record.
    pub offset: u64,
}

#[derive(Serialize, Deserialize)]
struct Document<Log> {
    version: u32,
    log: Option<Log>,
}

impl Manifest {
    pub fn numbers(&self) -> RangeInclusive<u64> {
        self.first..=self.last
    }

    /// `None` stands for a directory with no log.
    pub(super) fn encode(log: Option<&Manifest>) -> String {
        let body = toml::to_string(&Document { version: VERSION, log }).expect("every field has a TOML form");
        checksum_line(body.as_bytes()) + &body
    }

    pub(super) fn decode(text: &[u8]) -> Result<Option<Manifest>> {
        let version = toml::from_slice::<Document<serde::de::IgnoredAny>>(text)?.version;
        ensure!(version == VERSION, "its format is version {version}, and this keybell reads version {VERSION}");
        let (first_line, body) = text.split_at(memchr::memchr(b'\n', text).map_or(0, |end| end + 1));
        ensure!(first_line == checksum_line(body).as_bytes(), "it is damaged: its checksum does not match");
        let log = toml::from_slice::<Document<Manifest>>(text)?.log;
        ensure!(log.as_ref().is_none_or(|log| log.first <= log.last), "it lists no segment");
        Ok(log)
    }
}

/// A wrong number could drop a segment from the log, so the file starts with the checksum of the rest.
fn checksum_line(body: &[u8]) -> String {
    format!("checksum = \"{}\"\n", Token(xxhash_rust::xxh3::xxh3_64(body)))
}

/// A lineage or a fingerprint, written as 16 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Token(pub u64);

impl Token {
    pub fn random() -> Token {
        Token(std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()))
    }

    /// Recognises files again without reading all of them.
    pub fn fingerprint<'f>(files: impl IntoIterator<Item = &'f dyn File>) -> io::Result<Token> {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        for file in files {
            let size = file.size()?;
            hasher.update(&size.to_le_bytes());
            hasher.update(&file.excerpt(0, FINGERPRINT_SPAN)?);
            hasher.update(&file.excerpt(size.saturating_sub(FINGERPRINT_SPAN), FINGERPRINT_SPAN)?);
        }
        Ok(Token(hasher.digest()))
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for Token {
    type Err = ParseIntError;

    fn from_str(digits: &str) -> Result<Token, ParseIntError> {
        u64::from_str_radix(digits, 16).map(Token)
    }
}

impl From<Token> for String {
    fn from(token: Token) -> String {
        token.to_string()
    }
}

impl TryFrom<String> for Token {
    type Error = ParseIntError;

    fn try_from(digits: String) -> Result<Token, ParseIntError> {
        digits.parse()
    }
}
