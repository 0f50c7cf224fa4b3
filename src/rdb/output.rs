//! Writes lengths and strings, and keeps the checksum.

use std::io::{self, Write};

use crc_fast::Digest;

use super::codes::{CRC, prefixes};
use crate::clock::Millis;
use crate::text::number::parse_int;

/// How much is gathered for one write.
const STEP: usize = 256 * 1024;
/// Setting the compressor up costs as much as compressing a few kilobytes.
const SHORTEST_COMPRESSED: usize = 2048;

/// The first error is kept for [`Output::status`], and nothing is written after it.
pub struct Output<'s> {
    sink: &'s mut dyn Write,
    buffer: Vec<u8>,
    digest: Digest,
    error: Option<io::Error>,
    compress: bool,
}

impl<'s> Output<'s> {
    pub fn new(sink: &'s mut dyn Write, compress: bool) -> Output<'s> {
        Output { sink, buffer: Vec::new(), digest: Digest::new(CRC), error: None, compress }
    }

    pub fn status(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// Ends with the checksum of all that was written.
    pub fn finish(mut self) -> io::Result<()> {
        self.spill(&[]);
        self.status()?;
        self.sink.write_all(&self.digest.finalize().to_le_bytes())?;
        self.sink.flush()
    }

    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.buffer.push(byte);
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        if self.buffer.len() + bytes.len() > STEP { self.spill(bytes) } else { self.buffer.extend_from_slice(bytes) }
    }

    #[inline]
    pub fn time(&mut self, time: Millis) {
        self.bytes(&time.to_le_bytes());
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    #[inline]
    pub fn number(&mut self, number: u64) {
        match number {
            ..0x40 => self.byte(number as u8),
            0x40..0x4000 => self.prefixed(prefixes::LENGTH_14 | (number >> 8) as u8, &[number as u8]),
            0x4000..=0xffff_ffff => self.prefixed(prefixes::LENGTH_32, &(number as u32).to_be_bytes()),
            _ => self.prefixed(prefixes::LENGTH_64, &number.to_be_bytes()),
        }
    }

    #[inline]
    pub fn string(&mut self, string: &[u8]) {
        if let Some(number) = parse_int(string).and_then(|number| i32::try_from(number).ok()) {
            let (prefix, width) = match number {
                -0x80..0x80 => (prefixes::INT_8, 1),
                -0x8000..0x8000 => (prefixes::INT_16, 2),
                _ => (prefixes::INT_32, 4),
            };
            self.prefixed(prefix, &number.to_le_bytes()[..width]);
        } else if !(self.compress && string.len() >= SHORTEST_COMPRESSED && self.try_compressed(string)) {
            self.count(string.len());
            self.bytes(string);
        }
    }

    /// Writes the string if compressing saves an eighth of it. The compressor's table makes the stack frame huge.
    #[inline(never)]
    fn try_compressed(&mut self, string: &[u8]) -> bool {
        let mut room = vec![0; string.len() - string.len() / 8];
        let Ok(stored) = lzf_rust::compress(string, &mut room) else { return false };
        self.byte(prefixes::COMPRESSED);
        self.count(stored);
        self.count(string.len());
        self.bytes(&room[..stored]);
        true
    }

    #[inline]
    fn prefixed(&mut self, prefix: u8, bytes: &[u8]) {
        self.byte(prefix);
        self.bytes(bytes);
    }

    /// Writes out the buffer, and `more` after it. Only a long string is worth a write of its own.
    #[cold]
    fn spill(&mut self, mut more: &[u8]) {
        if more.len() < STEP {
            self.buffer.extend_from_slice(std::mem::take(&mut more));
        }
        for bytes in [&self.buffer, more] {
            if self.error.is_none() {
                self.digest.update(bytes);
                self.error = self.sink.write_all(bytes).err();
            }
        }
        self.buffer.clear();
    }
}
