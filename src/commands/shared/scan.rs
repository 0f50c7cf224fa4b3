//! The arguments and the paging that SCAN shares with the commands that scan one collection.

use crate::protocol::{Args, Error, Reply, Result, check_pattern};
use crate::text::{glob, is_space};

const INVALID_CURSOR: Error = Error::new("ERR invalid cursor");
const NOVALUES_MISPLACED: Error = Error::new("ERR NOVALUES option can only be used in HSCAN");

/// What is being scanned, as far as it decides the options.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scanned {
    Keys,
    Hash,
    Members,
}

pub struct ScanOptions<'a> {
    pattern: &'a [u8],
    count: usize,
    pub type_name: Option<&'a [u8]>,
    pub with_values: bool,
}

impl<'a> ScanOptions<'a> {
    pub fn parse(args: &mut Args<'a>, scanned: Scanned) -> Result<ScanOptions<'a>> {
        let mut options = ScanOptions { pattern: b"*", count: 10, type_name: None, with_values: true };
        while let Some(option) = args.keyword() {
            match &*option {
                b"MATCH" => options.pattern = check_pattern(args.bytes()?)?,
                b"COUNT" => {
                    options.count = args.int()?.try_into().ok().filter(|&count| count > 0).ok_or(Error::SYNTAX)?;
                }
                b"TYPE" if scanned == Scanned::Keys => options.type_name = Some(args.bytes()?),
                b"NOVALUES" if scanned == Scanned::Hash => options.with_values = false,
                b"NOVALUES" => return Err(NOVALUES_MISPLACED),
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        selects(self.pattern, name)
    }

    /// Takes steps from `cursor` until about COUNT items have been seen, matching or not, and returns the cursor to go
    /// on from. A step adds what it sees to the tally and returns the next cursor, which is 0 at the end.
    pub fn page(&self, mut cursor: u64, mut step: impl FnMut(u64, &mut usize) -> u64) -> u64 {
        let mut seen = 0;
        // A sparse table must not make one call walk all of it.
        for _ in 0..self.count.saturating_mul(10) {
            cursor = step(cursor, &mut seen);
            if cursor == 0 || seen >= self.count {
                break;
            }
        }
        cursor
    }
}

/// Whether a listing with this pattern includes `name`. Only the pattern `*` includes the empty name.
pub fn selects(pattern: &[u8], name: &[u8]) -> bool {
    pattern == b"*" || glob::matches(pattern, name)
}

/// Unlike other numbers, a cursor may have leading blanks, a `+` and leading zeros.
pub fn parse_cursor(text: &[u8]) -> Result<u64> {
    let blanks = text.iter().take_while(|&&byte| is_space(byte)).count();
    let number = std::str::from_utf8(&text[blanks..]).ok().and_then(|digits| digits.parse::<i128>().ok());
    number.and_then(|number| number.try_into().ok()).ok_or(INVALID_CURSOR)
}

/// Starts the reply. An array of the items must follow.
pub fn reply_cursor(reply: &mut Reply, cursor: u64) {
    reply.array(2);
    reply.bulk(itoa::Buffer::new().format(cursor));
}
