//! Reads lengths and strings, and keeps the offset and the checksum.

use std::io::{BufRead, ErrorKind};

use crc_fast::Digest;

use super::codes::{CRC, prefixes};
use super::error::{Cause, Result, require, unsupported};
use crate::clock::Millis;

/// How much is copied from the source at a time.
const STEP: usize = 64 * 1024;
/// Three bytes of LZF stand for at most 264.
const MAX_EXPANSION: usize = 88;

/// A window onto the source. It looks ahead without consuming, so what follows the data is left for the caller.
pub struct Input<'s> {
    source: &'s mut dyn BufRead,
    window: Vec<u8>,
    /// How much of the window has been read.
    at: usize,
    /// How much of the window's end the source still holds.
    peeked: usize,
    /// The length and checksum of what came before the window.
    passed: u64,
    digest: Digest,
    /// The last string that was not stored as it reads.
    expanded: Vec<u8>,
}

impl<'s> Input<'s> {
    pub fn new(source: &'s mut dyn BufRead) -> Input<'s> {
        let (window, expanded) = Default::default();
        Input { source, window, at: 0, peeked: 0, passed: 0, digest: Digest::new(CRC), expanded }
    }

    #[inline]
    pub fn offset(&self) -> u64 {
        self.passed + self.at as u64
    }

    /// Of all that has been read.
    pub fn checksum(&mut self) -> u64 {
        self.slide();
        self.digest.finalize()
    }

    /// Leaves the source just past what has been read.
    pub fn finish(self) {
        self.source.consume(self.peeked - (self.window.len() - self.at));
    }

    #[inline]
    pub fn bytes(&mut self, len: usize) -> Result<&[u8]> {
        self.fill(len)?;
        self.at += len;
        Ok(&self.window[self.at - len..self.at])
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.bytes(N)?.try_into().expect("the length is the array's"))
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.array::<1>()?[0])
    }

    #[inline]
    pub fn time(&mut self) -> Result<Millis> {
        self.array().map(Millis::from_le_bytes)
    }

    /// A length or a count, which nothing should be sized by.
    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.number_from(first)
    }

    #[inline]
    pub fn string(&mut self) -> Result<&[u8]> {
        let number: i32 = match self.byte()? {
            prefixes::INT_8 => i8::from_le_bytes(self.array()?).into(),
            prefixes::INT_16 => i16::from_le_bytes(self.array()?).into(),
            prefixes::INT_32 => i32::from_le_bytes(self.array()?),
            prefixes::COMPRESSED => return self.compressed(),
            first => {
                let len = string_len(self.number_from(first)?)?;
                return self.bytes(len);
            }
        };
        self.expanded.clear();
        self.expanded.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        Ok(&self.expanded)
    }

    #[inline]
    fn number_from(&mut self, first: u8) -> Result<u64> {
        Ok(match first {
            ..prefixes::LENGTH_14 => first.into(),
            prefixes::LENGTH_14..prefixes::LENGTH_32 => u16::from_be_bytes([first & 0x3f, self.byte()?]).into(),
            prefixes::LENGTH_32 => u32::from_be_bytes(self.array()?).into(),
            prefixes::LENGTH_64 => u64::from_be_bytes(self.array()?),
            _ => return Err(Cause::Damaged("a length has an unknown form")),
        })
    }

    fn compressed(&mut self) -> Result<&[u8]> {
        let (stored, len) = (string_len(self.number()?)?, string_len(self.number()?)?);
        require(len <= stored.saturating_mul(MAX_EXPANSION), "a compressed string claims an impossible length")?;
        self.bytes(stored)?;
        self.expanded.clear();
        self.expanded.resize(len, 0);
        let outcome = lzf_rust::decompress(&self.window[self.at - stored..self.at], &mut self.expanded);
        require(outcome.is_ok_and(|written| written == len), "a compressed string is damaged")?;
        Ok(&self.expanded)
    }

    #[inline]
    fn fill(&mut self, len: usize) -> Result<()> {
        if self.window.len() - self.at < len { self.refill(len) } else { Ok(()) }
    }

    /// The window grows as bytes arrive, so a false length costs no more memory than the input has bytes.
    #[cold]
    fn refill(&mut self, len: usize) -> Result<()> {
        self.slide();
        while self.window.len() < len {
            self.source.consume(std::mem::take(&mut self.peeked));
            match self.source.fill_buf() {
                Ok([]) => return Err(Cause::Truncated),
                Ok(more) => {
                    self.peeked = more.len().min(STEP);
                    self.window.extend_from_slice(&more[..self.peeked]);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Cause::Io(error)),
            }
        }
        Ok(())
    }

    fn slide(&mut self) {
        self.digest.update(&self.window[..self.at]);
        self.window.drain(..self.at);
        self.passed += std::mem::take(&mut self.at) as u64;
    }
}

#[inline]
fn string_len(len: u64) -> Result<usize> {
    u32::try_from(len).map(|len| len as usize).map_err(|_| unsupported(format!("a string of {len} bytes")))
}
