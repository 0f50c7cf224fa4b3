//! The `bit` library: operations on signed 32-bit integers.

use crate::script::fault::Result;
use crate::script::vm::Stack;

pub fn open(stack: &mut Stack) {
    stack.push_library(&[
        (c"tobit", |stack| unary(stack, |bits| bits)),
        (c"bnot", |stack| unary(stack, |bits| !bits)),
        (c"bswap", |stack| unary(stack, i32::swap_bytes)),
        (c"band", |stack| fold(stack, |a, b| a & b)),
        (c"bor", |stack| fold(stack, |a, b| a | b)),
        (c"bxor", |stack| fold(stack, |a, b| a ^ b)),
        (c"lshift", |stack| shift(stack, i32::wrapping_shl)),
        (c"arshift", |stack| shift(stack, i32::wrapping_shr)),
        (c"rshift", |stack| shift(stack, |bits, by| (bits as u32).wrapping_shr(by) as i32)),
        (c"rol", |stack| shift(stack, i32::rotate_left)),
        (c"ror", |stack| shift(stack, i32::rotate_right)),
        (c"tohex", tohex),
    ]);
}

/// Adding 1.5 * 2^52 rounds a number and leaves it in the low bits.
#[inline]
fn bits(stack: &Stack, number: usize) -> Result<i32> {
    Ok((stack.number(number)? + (3_u64 << 51) as f64).to_bits() as i32)
}

fn unary(stack: &mut Stack, operation: impl Fn(i32) -> i32) -> Result<usize> {
    stack.give(f64::from(operation(bits(stack, 1)?)))
}

fn fold(stack: &mut Stack, operation: impl Fn(i32, i32) -> i32) -> Result<usize> {
    let mut all = bits(stack, 1)?;
    for number in (2..=stack.arguments()).rev() {
        all = operation(all, bits(stack, number)?);
    }
    stack.give(f64::from(all))
}

fn shift(stack: &mut Stack, operation: impl Fn(i32, u32) -> i32) -> Result<usize> {
    stack.give(f64::from(operation(bits(stack, 1)?, bits(stack, 2)? as u32)))
}

/// A negative number of digits asks for upper case.
fn tohex(stack: &mut Stack) -> Result<usize> {
    let (value, digits) = (bits(stack, 1)?, if stack.arguments() < 2 { 8 } else { bits(stack, 2)? });
    let text = if digits < 0 { format!("{value:08X}") } else { format!("{value:08x}") };
    stack.give(&text[8 - digits.unsigned_abs().min(8) as usize..])
}
