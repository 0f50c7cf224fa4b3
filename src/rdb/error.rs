//! Why something could not be read.

use std::{fmt, io};

use crate::text::words::quote;

/// How much of a key's name an error shows.
const NAME_SHOWN: usize = 128;

pub(super) type Result<T, E = Cause> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Error {
    /// How many bytes had been read when the fault showed.
    pub offset: u64,
    /// The key whose value was being read.
    pub key: Option<Box<[u8]>>,
    pub cause: Cause,
}

#[derive(Debug)]
pub enum Cause {
    Io(io::Error),
    /// The input ends before the data does.
    Truncated,
    Damaged(&'static str),
    /// A collection has been read to its end, and has no members.
    Empty,
    /// The data may be sound, but keybell cannot hold it. The text names it.
    Unsupported(Box<str>),
}

/// Fails with `fault` unless the data is sound.
#[inline]
pub(super) fn require(sound: bool, fault: &'static str) -> Result<()> {
    if sound { Ok(()) } else { Err(Cause::Damaged(fault)) }
}

#[cold]
pub(super) fn unsupported(what: impl Into<Box<str>>) -> Cause {
    Cause::Unsupported(what.into())
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "at byte {}", self.offset)?;
        if let Some(key) = &self.key {
            write!(f, ", key {}", quote(&key[..key.len().min(NAME_SHOWN)]))?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Cause::Io(error) => error.fmt(f),
            Cause::Truncated => f.write_str("the data ends too soon"),
            Cause::Damaged(fault) => f.write_str(fault),
            Cause::Empty => f.write_str("a collection is empty"),
            Cause::Unsupported(what) => write!(f, "keybell cannot hold {what}"),
        }
    }
}

impl std::error::Error for Error {}
