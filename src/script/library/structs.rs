//! The `struct` library: numbers and strings to and from binary records.

use crate::protocol::excerpt;
use crate::script::fault::{Fault, Result};
use crate::script::value::{Value, truncate};
use crate::script::vm::Stack;

const MAX_INTEGER_SIZE: usize = 32;

pub fn open(stack: &mut Stack) {
    stack.push_library(&[(c"pack", pack), (c"unpack", unpack), (c"size", size)]);
}

fn pack(stack: &mut Stack) -> Result<usize> {
    stack.give_written(|stack, out| {
        let (mut format, mut argument) = (Format::new(stack.string(1)?), 1);
        while let Some(Field { kind, size, padding }) = format.next(out.len())? {
            out.resize(out.len() + padding, 0);
            argument += usize::from(kind != Kind::Padding);
            let start = out.len();
            match kind {
                Kind::Padding => out.push(0),
                Kind::Signed | Kind::Unsigned => {
                    let number = stack.number(argument)?;
                    out.extend(if number < 0.0 { truncate(number) as u64 } else { number as u64 }.to_le_bytes());
                    out.resize(start + size, 0);
                }
                Kind::Float if size == 4 => out.extend((stack.number(argument)? as f32).to_le_bytes()),
                Kind::Float => out.extend(stack.number(argument)?.to_le_bytes()),
                Kind::Characters | Kind::Terminated => {
                    let string = stack.string(argument)?;
                    let string = if size == 0 { Some(string) } else { string.get(..size) };
                    // Redis names the next argument.
                    out.extend(string.ok_or_else(|| Fault::argument(argument + 1, "string too short"))?);
                    out.extend((kind == Kind::Terminated).then_some(0));
                    stack.check_room(out.len())?;
                    continue;
                }
            }
            format.order(&mut out[start..]);
            stack.check_room(out.len())?;
        }
        Ok(())
    })
}

fn unpack(stack: &mut Stack) -> Result<usize> {
    let (mut format, data) = (Format::new(stack.string(1)?), stack.string(2)?);
    let start = stack.optional_integer(3)?.unwrap_or(1) as usize;
    let mut at = start.checked_sub(1).ok_or_else(|| Fault::argument(3, "offset must be 1 or greater"))?;
    let too_short = || Fault::argument(2, "data string too short");
    while let Some(Field { kind, mut size, padding }) = format.next(at)? {
        at = at.saturating_add(padding);
        let rest = data.get(at..).ok_or_else(too_short)?;
        if kind == Kind::Characters && size == 0 {
            size = take_size(stack).ok_or("format 'c0' needs a previous size")?;
        } else if kind == Kind::Terminated {
            size = 1 + memchr::memchr(0, rest).ok_or("unfinished string in data")?;
        }
        let bytes = rest.get(..size).ok_or_else(too_short)?;
        match kind {
            Kind::Padding => {}
            Kind::Characters => stack.push(bytes),
            Kind::Terminated => stack.push(&bytes[..size - 1]),
            _ => stack.push(format.number(kind, bytes)),
        }
        at += size;
    }
    stack.push(at as f64 + 1.0);
    Ok(stack.top() - stack.arguments())
}

/// Takes back the last result, which says how long the next is.
fn take_size(stack: &mut Stack) -> Option<usize> {
    let size = match stack.get(stack.top()) {
        _ if stack.top() == stack.arguments() => return None,
        Value::Number(size) => size,
        Value::String(digits) => str::from_utf8(digits).ok()?.trim().parse().ok()?,
        _ => return None,
    };
    stack.pop(1);
    Some(truncate(size) as usize)
}

fn size(stack: &mut Stack) -> Result<usize> {
    let (mut format, mut total) = (Format::new(stack.string(1)?), 0);
    while let Some(field) = format.next(total)? {
        match field.kind {
            Kind::Terminated => return Err(Fault::argument(1, "option 's' has no fixed size")),
            Kind::Characters if field.size == 0 => return Err(Fault::argument(1, "option 'c0' has no fixed size")),
            _ => total += field.padding + field.size,
        }
    }
    stack.give(total as f64)
}

struct Format<'a> {
    rest: &'a [u8],
    is_big_endian: bool,
    alignment: usize,
}

struct Field {
    kind: Kind,
    size: usize,
    /// The bytes before it that align it.
    padding: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Characters,
    Terminated,
    Padding,
}

impl<'a> Format<'a> {
    fn new(text: &'a [u8]) -> Format<'a> {
        Format { rest: excerpt(text, usize::MAX), is_big_endian: false, alignment: 1 }
    }

    /// The field that follows `offset` bytes of a record.
    #[inline]
    fn next(&mut self, offset: usize) -> Result<Option<Field>> {
        while let Some(&letter) = self.rest.split_off_first() {
            let integer = if letter.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
            let (kind, size) = match letter {
                b'b' | b'B' => (integer, 1),
                b'h' | b'H' => (integer, 2),
                b'l' | b'L' | b'T' => (integer, 8),
                b'i' | b'I' => match self.count(4)? {
                    size @ ..=MAX_INTEGER_SIZE => (integer, size),
                    size => return Err(Fault::Message(format!("integral size {size} is larger than limit of 32"))),
                },
                b'f' => (Kind::Float, 4),
                b'd' => (Kind::Float, 8),
                b'x' => (Kind::Padding, 1),
                b'c' => (Kind::Characters, self.count(1)?),
                b's' => (Kind::Terminated, 0),
                option => {
                    self.set(option)?;
                    continue;
                }
            };
            let unit = if kind == Kind::Characters { 1 } else { size.clamp(1, self.alignment) };
            return Ok(Some(Field { kind, size, padding: (unit - (offset & (unit - 1))) & (unit - 1) }));
        }
        Ok(None)
    }

    fn set(&mut self, option: u8) -> Result<()> {
        match option {
            b' ' => {}
            b'<' | b'>' => self.is_big_endian = option == b'>',
            b'!' => match self.count(8)? {
                alignment if alignment.is_power_of_two() => self.alignment = alignment,
                alignment => return Err(Fault::Message(format!("alignment {alignment} is not a power of 2"))),
            },
            _ => return Err(Fault::argument(1, format!("invalid format option '{}'", char::from(option)))),
        }
        Ok(())
    }

    fn count(&mut self, default: usize) -> Result<usize> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let count =
            digits.iter().try_fold(0_i32, |count, digit| count.checked_mul(10)?.checked_add((digit - b'0').into()));
        Ok(if digits.is_empty() { default } else { count.ok_or("integral size overflow")? as usize })
    }

    /// Turns little-endian bytes into the record's order.
    fn order(&self, bytes: &mut [u8]) {
        if self.is_big_endian {
            bytes.reverse();
        }
    }

    /// Only the lowest eight bytes count.
    fn number(&self, kind: Kind, bytes: &[u8]) -> f64 {
        let shift_in = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.is_big_endian { bytes.iter().fold(0, shift_in) } else { bytes.iter().rfold(0, shift_in) };
        let unused = 64 - 8 * bytes.len().clamp(1, 8);
        match kind {
            Kind::Float if bytes.len() == 4 => f32::from_bits(bits as u32).into(),
            Kind::Float => f64::from_bits(bits),
            Kind::Signed => ((bits as i64) << unused >> unused) as f64,
            _ => bits as f64,
        }
    }
}
