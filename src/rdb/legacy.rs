//! The packed sequences that keybell only reads: integer sets, and the ziplists and zipmaps of older versions.

use super::error::{Cause, Result, require};
use super::listpack::{Cursor, Item};

const END: u8 = 0xff;
/// A length of four bytes follows.
const LONG: u8 = 0xfe;

/// `width (u32) | count (u32) | ascending numbers`
pub fn read_intset(intset: &[u8], mut visit: impl FnMut(Item)) -> Result<()> {
    const DAMAGED: &str = "an integer set is damaged";
    let mut rest = Cursor::new(intset, DAMAGED);
    let (width, count) = (u32::from_le_bytes(rest.array()?), u32::from_le_bytes(rest.array()?));
    require(matches!(width, 2 | 4 | 8) && rest.len() as u64 == u64::from(width) * u64::from(count), DAMAGED)?;
    (0..count).try_for_each(|_| rest.integer(width as usize).map(|number| visit(Item::Integer(number))))
}

/// `size (u32) | offset of the last (u32) | count (u16) | previous item's size, tag, contents | ... | 0xff`
pub fn read_ziplist(ziplist: &[u8], mut visit: impl FnMut(Item)) -> Result<()> {
    const DAMAGED: &str = "a ziplist is damaged";
    let mut rest = Cursor::new(ziplist, DAMAGED);
    require(u32::from_le_bytes(rest.array()?) as usize == ziplist.len(), DAMAGED)?;
    rest.bytes(4)?;
    let (claimed, mut count) = (u16::from_le_bytes(rest.array()?), 0_usize);
    while length(&mut rest)?.is_some() {
        visit(match rest.byte()? {
            tag @ ..=0x80 => {
                let len = match tag {
                    ..0x40 => tag.into(),
                    0x40..0x80 => u16::from_be_bytes([tag & 0x3f, rest.byte()?]).into(),
                    _ => u32::from_be_bytes(rest.array()?),
                };
                Item::Bytes(rest.bytes(len as usize)?)
            }
            0xfe => Item::Integer(rest.integer(1)?),
            0xc0 => Item::Integer(rest.integer(2)?),
            0xf0 => Item::Integer(rest.integer(3)?),
            0xd0 => Item::Integer(rest.integer(4)?),
            0xe0 => Item::Integer(rest.integer(8)?),
            tag @ 0xf1..=0xfd => Item::Integer((tag - 0xf1).into()),
            _ => return Err(Cause::Damaged(DAMAGED)),
        });
        count += 1;
    }
    require(rest.len() == 0 && (claimed == u16::MAX || count == usize::from(claimed)), DAMAGED)
}

/// `count | length, name, length, spare length, value, spare bytes | ... | 0xff`
pub fn read_zipmap(zipmap: &[u8], mut visit: impl FnMut(Item)) -> Result<()> {
    const DAMAGED: &str = "a zipmap is damaged";
    let mut rest = Cursor::new(zipmap, DAMAGED);
    let (claimed, mut count) = (rest.byte()?, 0_usize);
    while let Some(len) = length(&mut rest)? {
        visit(Item::Bytes(rest.bytes(len)?));
        let (len, spare) = (length(&mut rest)?.ok_or(Cause::Damaged(DAMAGED))?, rest.byte()?);
        visit(Item::Bytes(rest.bytes(len)?));
        rest.bytes(spare.into())?;
        count += 1;
    }
    require(rest.len() == 0 && (claimed >= LONG || count == usize::from(claimed)), DAMAGED)
}

/// `None` at the end of the sequence.
fn length(rest: &mut Cursor) -> Result<Option<usize>> {
    Ok(match rest.byte()? {
        END => None,
        LONG => Some(u32::from_le_bytes(rest.array()?) as usize),
        len => Some(len.into()),
    })
}
