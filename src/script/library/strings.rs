//! The string functions in which Luau's differ from Lua 5.1's. Luau wraps a position to 32 bits, finds nothing from one
//! that is past the end, and searches for plain text in quadratic time with no interrupt.

use std::ops::Range;

use memchr::memmem;

use crate::script::fault::Result;
use crate::script::value::Value;
use crate::script::vm::{Adapted, Adapter, Stack};

pub fn open(stack: &mut Stack, globals: usize) {
    stack.push_field(globals, c"string");
    let library = stack.top();
    stack.define_natives(library, &[(c"byte", byte), (c"sub", sub)], library);
    let adapters: [(_, Adapter); _] = [(c"find", find), (c"match", clamp_start), (c"gsub", drop_needless_escapes)];
    for (name, adapter) in adapters {
        stack.push_field(library, name);
        stack.push_adapted(name, adapter);
        stack.set_field(library, name);
    }
    stack.pop(1);
}

fn byte(stack: &mut Stack) -> Result<usize> {
    let (text, first) = (stack.string(1)?, stack.optional_integer(2)?.unwrap_or(1));
    let bytes = &text[span(text, first, stack.optional_integer(3)?.unwrap_or(first))];
    bytes.iter().for_each(|&byte| stack.push(f64::from(byte)));
    Ok(bytes.len())
}

fn sub(stack: &mut Stack) -> Result<usize> {
    let (text, first, last) = (stack.string(1)?, stack.integer(2)?, stack.optional_integer(3)?.unwrap_or(-1));
    stack.give(&text[span(text, first, last)])
}

/// Positions count from 1, or from the end if they are negative.
#[inline]
fn span(text: &[u8], first: i64, last: i64) -> Range<usize> {
    let len = text.len() as i64;
    let from_start = |position: i64| if position < 0 { position + len + 1 } else { position };
    let start = (from_start(first).max(1) - 1).min(len);
    start as usize..from_start(last).max(start).min(len) as usize
}

fn find(stack: &mut Stack) -> Result<Adapted> {
    let (text, pattern) = (stack.string(1)?, stack.string(2)?);
    // Lua 5.1 looks no further than a zero byte.
    let is_special = |byte: &u8| matches!(byte, b'^' | b'$' | b'*' | b'+' | b'?' | b'.' | b'(' | b'[' | b'%' | b'-');
    if !stack.argument(4).is_true() && pattern.iter().take_while(|&&byte| byte != 0).any(is_special) {
        return clamp_start(stack);
    }
    let start = span(text, stack.optional_integer(3)?.unwrap_or(1), -1).start;
    let found = match pattern {
        &[byte] => memchr::memchr(byte, &text[start..]),
        _ => memmem::find(&text[start..], pattern),
    };
    let Some(at) = found else { return stack.give(Value::Nil).map(Adapted::Answered) };
    stack.push((start + at + 1) as f64);
    stack.push((start + at + pattern.len()) as f64);
    Ok(Adapted::Answered(2))
}

fn clamp_start(stack: &mut Stack) -> Result<Adapted> {
    let Some(position) = stack.optional_integer(3)? else { return Ok(Adapted::AsGiven) };
    let start = span(stack.string(1)?, position, -1).start;
    stack.push((start + 1) as f64);
    Ok(Adapted::Replacing(3))
}

/// In a replacement, `%` before anything but a digit stands for that character. Luau allows only `%%`.
fn drop_needless_escapes(stack: &mut Stack) -> Result<Adapted> {
    let Value::String(replacement) = stack.argument(3) else { return Ok(Adapted::AsGiven) };
    if !replacement.contains(&b'%') {
        return Ok(Adapted::AsGiven);
    }
    let (mut plain, mut bytes) = (Vec::with_capacity(replacement.len()), replacement.iter().copied());
    while let Some(byte) = bytes.next() {
        // Lua 5.1 reads the zero that ends the string.
        match (byte == b'%').then(|| bytes.next().unwrap_or(0)) {
            Some(next @ (b'%' | b'0'..=b'9')) => plain.extend([byte, next]),
            next => plain.push(next.unwrap_or(byte)),
        }
    }
    stack.push(&*plain);
    Ok(Adapted::Replacing(3))
}
