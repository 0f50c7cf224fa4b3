//! The tests on a stored string with which SET and DELEX compare and swap.

use xxhash_rust::xxh3::xxh3_64;

use crate::collections::string::Str;
use crate::commands::prelude::*;
use crate::protocol::Keyword;

const BAD_DIGEST: Error = Error::new("ERR must be exactly 16 hexadecimal characters");

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Comparison {
    by_digest: bool,
    wants_equal: bool,
}

impl Comparison {
    /// The test that an option in upper case asks for.
    pub fn named(option: &[u8]) -> Option<Comparison> {
        let (by_digest, wants_equal) = match option {
            b"IFEQ" => (false, true),
            b"IFNE" => (false, false),
            b"IFDEQ" => (true, true),
            b"IFDNE" => (true, false),
            _ => return None,
        };
        Some(Comparison { by_digest, wants_equal })
    }

    /// Only a digest's length is checked: one that is not hexadecimal just differs.
    pub fn holds(self, value: &Str, operand: &[u8]) -> Result<bool> {
        let equal = match (self.by_digest, operand.len()) {
            (false, _) => value.bytes() == operand,
            (true, 16) => digest(value).eq_ignore_ascii_case(operand),
            (true, _) => return Err(BAD_DIGEST),
        };
        Ok(equal == self.wants_equal)
    }

    /// A missing key differs from everything.
    pub fn holds_for_missing_key(self) -> bool {
        !self.wants_equal
    }
}

/// The string's XXH3 hash in hexadecimal.
pub fn digest(value: &Str) -> [u8; 16] {
    let hash = xxh3_64(value.bytes());
    std::array::from_fn(|place| b"0123456789abcdef"[(hash >> (60 - 4 * place)) as usize % 16])
}

/// Whether any of the options names a comparison.
pub fn is_among(options: &[&[u8]]) -> bool {
    options.iter().any(|option| Comparison::named(&Keyword::new(option)).is_some())
}
