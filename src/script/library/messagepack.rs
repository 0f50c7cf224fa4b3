//! The `cmsgpack` library.

use rmp::{Marker, encode};

use crate::script::fault::{Fault, Result};
use crate::script::tables::MAX_DEPTH;
use crate::script::value::{Value, truncate};
use crate::script::vm::Stack;

/// A table any deeper is packed as nil, which also ends a cycle.
const MAX_PACKED_DEPTH: usize = 16;
const MISSING_BYTES: &str = "Missing bytes in input.";

pub fn open(stack: &mut Stack) {
    let table = stack.push_library(&[
        (c"pack", pack),
        (c"unpack", |stack| unpack(stack, 0, 0)),
        (c"unpack_one", |stack| unpack(stack, 1, stack.optional_integer(2)?.unwrap_or(0))),
        (c"unpack_limit", |stack| unpack(stack, stack.integer(2)?, stack.optional_integer(3)?.unwrap_or(0))),
    ]);
    stack.define(table, c"_NAME", "cmsgpack");
    stack.define(table, c"_VERSION", "lua-cmsgpack 0.4.0");
}

fn pack(stack: &mut Stack) -> Result<usize> {
    if stack.arguments() == 0 {
        return Err(Fault::argument(0, "MessagePack pack needs input."));
    }
    stack.give_written(|stack, out| (1..=stack.arguments()).try_for_each(|at| write(stack, at, 0, out)))
}

/// Writing to memory cannot fail.
fn write(stack: &mut Stack, at: usize, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    match stack.get(at) {
        Value::String(bytes) => {
            _ = encode::write_str_len(out, bytes.len() as u32);
            out.extend_from_slice(bytes);
        }
        Value::Number(number) if truncate(number) as f64 == number => _ = encode::write_sint(out, truncate(number)),
        Value::Number(number) if f64::from(number as f32) == number => _ = encode::write_f32(out, number as f32),
        Value::Number(number) => _ = encode::write_f64(out, number),
        Value::Boolean(yes) => _ = encode::write_bool(out, yes),
        Value::Table if depth < MAX_PACKED_DEPTH => write_table(stack, at, depth + 1, out)?,
        _ => _ = encode::write_nil(out),
    }
    stack.check_room(out.len())
}

fn write_table(stack: &mut Stack, table: usize, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    stack.step()?;
    let Some(sequence) = stack.as_sequence(table).filter(|sequence| sequence.len == sequence.highest) else {
        _ = encode::write_map_len(out, stack.entries(table).count() as u32);
        return stack.each_entry(table, |stack, key| (key..=key + 1).try_for_each(|at| write(stack, at, depth, out)));
    };
    _ = encode::write_array_len(out, sequence.len as u32);
    stack.each_element(table, sequence.len, |stack, at| write(stack, at, depth, out))
}

/// With a limit or an offset, the first result is the next offset, or -1 at the end.
fn unpack(stack: &mut Stack, limit: i64, offset: i64) -> Result<usize> {
    let input = stack.string(1)?;
    let len = input.len();
    let (Ok(most), Ok(start)) = (usize::try_from(limit), usize::try_from(offset)) else {
        // Redis gives the length as the limit.
        return Err(Fault::Message(format!("Invalid request to unpack with offset of {offset} and limit of {len}.")));
    };
    let too_far = || Fault::Message(format!("Start offset {offset} greater than input length {len}."));
    let (mut rest, is_whole) = (input.get(start..).ok_or_else(too_far)?, most == 0 && start == 0);
    while !rest.is_empty() && (is_whole || stack.top() - stack.arguments() < most) {
        read(stack, &mut rest, 0)?;
    }
    if !is_whole {
        stack.push(if rest.is_empty() { -1.0 } else { (len - rest.len()) as f64 });
        stack.insert(stack.arguments() + 1);
    }
    Ok(stack.top() - stack.arguments())
}

fn read(stack: &mut Stack, input: &mut &[u8], depth: usize) -> Result<()> {
    let value = match Marker::from_u8(u8::from_be_bytes(take(input)?)) {
        Marker::Null => Value::Nil,
        Marker::True => true.into(),
        Marker::False => false.into(),
        Marker::FixPos(number) => f64::from(number).into(),
        Marker::FixNeg(number) => f64::from(number).into(),
        Marker::U8 => f64::from(u8::from_be_bytes(take(input)?)).into(),
        Marker::U16 => f64::from(u16::from_be_bytes(take(input)?)).into(),
        Marker::U32 => f64::from(u32::from_be_bytes(take(input)?)).into(),
        Marker::I8 => f64::from(i8::from_be_bytes(take(input)?)).into(),
        Marker::I16 => f64::from(i16::from_be_bytes(take(input)?)).into(),
        Marker::I32 => f64::from(i32::from_be_bytes(take(input)?)).into(),
        // Redis reads both as signed.
        Marker::U64 | Marker::I64 => (i64::from_be_bytes(take(input)?) as f64).into(),
        Marker::F32 => f64::from(f32::from_be_bytes(take(input)?)).into(),
        Marker::F64 => f64::from_be_bytes(take(input)?).into(),
        Marker::FixStr(len) => take_string(len.into(), input)?,
        Marker::Str8 => take_string(take_len::<1>(input)?, input)?,
        Marker::Str16 => take_string(take_len::<2>(input)?, input)?,
        Marker::Str32 => take_string(take_len::<4>(input)?, input)?,
        Marker::FixArray(_) | Marker::Array16 | Marker::Array32 | Marker::FixMap(_) | Marker::Map16 | Marker::Map32
            if depth == MAX_DEPTH =>
        {
            return Err("Too many nested data structures in input.".into());
        }
        Marker::FixArray(len) => return read_array(stack, len.into(), input, depth),
        Marker::Array16 => return read_array(stack, take_len::<2>(input)?, input, depth),
        Marker::Array32 => return read_array(stack, take_len::<4>(input)?, input, depth),
        Marker::FixMap(len) => return read_map(stack, len.into(), input, depth),
        Marker::Map16 => return read_map(stack, take_len::<2>(input)?, input, depth),
        Marker::Map32 => return read_map(stack, take_len::<4>(input)?, input, depth),
        _ => return Err("Bad data format in input.".into()),
    };
    stack.push(value);
    Ok(())
}

fn read_array(stack: &mut Stack, len: usize, input: &mut &[u8], depth: usize) -> Result<()> {
    let table = stack.push_table(len.min(input.len()), 0);
    (1..=len).try_for_each(|index| read(stack, input, depth + 1).map(|()| stack.set_element(table, index)))
}

fn read_map(stack: &mut Stack, len: usize, input: &mut &[u8], depth: usize) -> Result<()> {
    let table = stack.push_table(0, len.min(input.len() / 2));
    for _ in 0..len {
        read(stack, input, depth + 1)?;
        read(stack, input, depth + 1)?;
        stack.set_entry(table);
    }
    Ok(())
}

fn take<const N: usize>(input: &mut &[u8]) -> Result<[u8; N]> {
    let (bytes, rest) = input.split_first_chunk().ok_or(MISSING_BYTES)?;
    *input = rest;
    Ok(*bytes)
}

fn take_len<const N: usize>(input: &mut &[u8]) -> Result<usize> {
    Ok(take::<N>(input)?.into_iter().fold(0, |len, byte| len << 8 | usize::from(byte)))
}

fn take_string<'a>(len: usize, input: &mut &'a [u8]) -> Result<Value<'a>> {
    Ok(input.split_off(..len).ok_or(MISSING_BYTES)?.into())
}
