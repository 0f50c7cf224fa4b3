//! Listpacks: Redis's packed sequences of strings and integers.
//!
//! ```text
//! size (u32) | count (u16) | tag, contents, their length | ... | 0xff
//! ```

use super::error::{Cause, Result, require};
use crate::text::number::parse_int;

const HEADER: usize = 6;
const END: u8 = 0xff;
/// This count says that the items have to be counted.
const MANY: u16 = u16::MAX;
const LONG_STRING: u8 = 0xf0;
/// The tags of integers, with their widths in bytes.
const INTEGERS: [(u8, usize); 4] = [(0xf1, 2), (0xf2, 3), (0xf3, 4), (0xf4, 8)];
const DAMAGED: &str = "a listpack is damaged";

#[derive(Clone, Copy)]
pub enum Item<'a> {
    Bytes(&'a [u8]),
    Integer(i64),
}

impl Item<'_> {
    #[inline]
    pub fn with_bytes<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        match self {
            Item::Bytes(bytes) => read(bytes),
            Item::Integer(number) => read(itoa::Buffer::new().format(number).as_bytes()),
        }
    }
}

pub struct Reader<'a> {
    rest: Cursor<'a>,
    claimed: u16,
    count: usize,
}

impl<'a> Reader<'a> {
    pub fn new(listpack: &'a [u8]) -> Result<Reader<'a>> {
        let mut rest = Cursor::new(listpack, DAMAGED);
        require(u32::from_le_bytes(rest.array()?) as usize == listpack.len(), DAMAGED)?;
        Ok(Reader { claimed: u16::from_le_bytes(rest.array()?), rest, count: 0 })
    }

    /// `None` at the end, where the whole has been checked.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Item<'a>>> {
        let rest = &mut self.rest;
        let before = rest.len();
        let item = match rest.byte()? {
            tag @ ..0x80 => Item::Integer(tag.into()),
            tag @ 0x80..0xc0 => Item::Bytes(rest.bytes((tag & 0x3f).into())?),
            tag @ 0xc0..0xe0 => Item::Integer((i16::from_be_bytes([tag, rest.byte()?]) << 3 >> 3).into()),
            tag @ 0xe0..0xf0 => {
                let len = u16::from_be_bytes([tag & 0x0f, rest.byte()?]);
                Item::Bytes(rest.bytes(len.into())?)
            }
            LONG_STRING => {
                let len = u32::from_le_bytes(rest.array()?);
                Item::Bytes(rest.bytes(len as usize)?)
            }
            tag @ 0xf1..=0xf4 => Item::Integer(rest.integer(INTEGERS[usize::from(tag - 0xf1)].1)?),
            END if rest.len() == 0 && (self.claimed == MANY || self.count == usize::from(self.claimed)) => {
                return Ok(None);
            }
            _ => return Err(Cause::Damaged(DAMAGED)),
        };
        // Older versions put a zero before a length that only just fits its bytes, such as 16,383.
        if rest.bytes(back_len_size(before - rest.len()))?[0] == 0 {
            rest.byte()?;
        }
        self.count += 1;
        Ok(Some(item))
    }
}

/// Builds one listpack after another in the same buffer.
#[derive(Default)]
pub struct Writer {
    buffer: Vec<u8>,
    count: usize,
}

impl Writer {
    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        match (parse_int(bytes), bytes.len()) {
            (Some(number), _) => self.push_integer(number),
            (None, len @ ..0x40) => self.item(&[0x80 | len as u8], bytes),
            (None, len @ ..0x1000) => self.item(&(0xe000 | len as u16).to_be_bytes(), bytes),
            (None, len) => {
                let [a, b, c, d] = (len as u32).to_le_bytes();
                self.item(&[LONG_STRING, a, b, c, d], bytes);
            }
        }
    }

    #[inline]
    pub fn push_integer(&mut self, number: i64) {
        match number {
            0..0x80 => self.item(&[number as u8], &[]),
            -0x1000..0x1000 => self.item(&(0xc000 | number as u16 & 0x1fff).to_be_bytes(), &[]),
            _ => {
                let fits = |&(_, width): &(u8, usize)| matches!(number >> (8 * width - 1), -1 | 0);
                let (tag, width) = INTEGERS.into_iter().find(fits).expect("the widest holds any");
                self.item(&[tag], &number.to_le_bytes()[..width]);
            }
        }
    }

    /// The listpack of the items pushed since the last call, which must be one or more.
    pub fn finish(&mut self) -> &[u8] {
        self.buffer.push(END);
        let (size, count) = (self.buffer.len() as u32, std::mem::take(&mut self.count).try_into().unwrap_or(MANY));
        self.buffer[..4].copy_from_slice(&size.to_le_bytes());
        self.buffer[4..HEADER].copy_from_slice(&count.to_le_bytes());
        &self.buffer
    }

    #[inline]
    fn item(&mut self, head: &[u8], contents: &[u8]) {
        if self.count == 0 {
            self.buffer.resize(HEADER, 0);
        }
        self.count += 1;
        self.buffer.extend_from_slice(head);
        self.buffer.extend_from_slice(contents);
        // Seven bits to a byte, the highest first. A reader going backwards stops at the byte without a top bit.
        let len = head.len() + contents.len();
        let size = back_len_size(len);
        let digit = |index: usize| (len >> (7 * (size - 1 - index))) as u8 & 0x7f | if index > 0 { 0x80 } else { 0 };
        self.buffer.extend((0..size).map(digit));
    }
}

#[inline]
fn back_len_size(len: usize) -> usize {
    len.ilog2() as usize / 7 + 1
}

/// The unread part of a packed sequence. Reading past its end is the given fault.
pub struct Cursor<'a> {
    rest: &'a [u8],
    fault: &'static str,
}

impl<'a> Cursor<'a> {
    pub fn new(rest: &'a [u8], fault: &'static str) -> Cursor<'a> {
        Cursor { rest, fault }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.rest.len()
    }

    #[inline]
    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or(Cause::Damaged(self.fault))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.bytes(N)?.try_into().expect("the length is the array's"))
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.array::<1>()?[0])
    }

    /// Signed and little-endian, of one to eight bytes.
    #[inline]
    pub fn integer(&mut self, width: usize) -> Result<i64> {
        let mut bytes = [0; 8];
        bytes[8 - width..].copy_from_slice(self.bytes(width)?);
        Ok(i64::from_le_bytes(bytes) >> (64 - 8 * width))
    }
}
