//! Arguments that Lua 5.1's string functions take, put in a form in which Luau's give the same result.

use std::ops::RangeInclusive;

use crate::script::fault::Result;
use crate::script::value::{Value, truncate};
use crate::script::vm::{Native, Stack};

pub fn open(stack: &mut Stack, globals: usize) {
    let (range, start): (Native, Native) =
        (|stack| clamp_positions(stack, 2..=3), |stack| clamp_positions(stack, 3..=3));
    stack.push_field(globals, c"string");
    let library = stack.top();
    for (name, adapter) in
        [(c"byte", range), (c"sub", range), (c"find", start), (c"match", start), (c"gsub", drop_needless_escapes)]
    {
        stack.push_field(library, name);
        stack.push_adapted(name, adapter);
        stack.set_field(library, name);
    }
    stack.pop(1);
}

/// Luau wraps a position to 32 bits, and finds nothing from one that is past the end.
fn clamp_positions(stack: &mut Stack, positions: RangeInclusive<usize>) -> Result<usize> {
    let beyond = stack.string(1)?.len() as i64 + 1;
    let clamped = |stack: &Stack, number| {
        let position = truncate(positions.contains(&number).then(|| stack.argument_as_number(number))??);
        (!(-beyond..=beyond).contains(&position)).then(|| Value::Number(position.clamp(-beyond, beyond) as f64))
    };
    let is_needed = positions.clone().any(|number| clamped(stack, number).is_some());
    Ok(if is_needed { push_arguments(stack, clamped) } else { 0 })
}

/// In a replacement, `%` before anything but a digit stands for that character. Luau allows only `%%`.
fn drop_needless_escapes(stack: &mut Stack) -> Result<usize> {
    let Value::String(replacement) = stack.argument(3) else { return Ok(0) };
    if !replacement.contains(&b'%') {
        return Ok(0);
    }
    let (mut plain, mut bytes) = (Vec::with_capacity(replacement.len()), replacement.iter().copied());
    while let Some(byte) = bytes.next() {
        // Lua 5.1 reads the zero that ends the string.
        match (byte == b'%').then(|| bytes.next().unwrap_or(0)) {
            Some(next @ (b'%' | b'0'..=b'9')) => plain.extend([byte, next]),
            next => plain.push(next.unwrap_or(byte)),
        }
    }
    Ok(push_arguments(stack, |_, number| (number == 3).then_some(Value::String(&plain))))
}

/// Pushes each argument or its substitute, and returns how many. None of these functions takes more than four.
fn push_arguments<'a>(stack: &mut Stack, substitute: impl Fn(&Stack, usize) -> Option<Value<'a>>) -> usize {
    let count = stack.arguments().min(4);
    for number in 1..=count {
        match substitute(stack, number) {
            Some(value) => stack.push(value),
            None => stack.push_copy(number),
        }
    }
    count
}
