//! The parts of Lua's own library that Luau lacks, or that Redis replaces.

use std::ffi::CString;

use crate::protocol::excerpt;
use crate::script::bytecode::Bytecode;
use crate::script::fault::{Fault, Result, in_redis_words};
use crate::script::value::Value;
use crate::script::vm::{Native, Stack};

pub fn open(stack: &mut Stack, globals: usize) {
    let natives: [(_, Native); _] =
        [(c"pcall", pcall), (c"loadstring", loadstring), (c"load", load), (c"collectgarbage", collectgarbage)];
    stack.define_natives(globals, &natives, globals);
    stack.define(globals, c"_VERSION", "Lua 5.1");
    stack.push_field(globals, c"math");
    stack.define_natives(stack.top(), &[(c"random", random), (c"randomseed", randomseed)], globals);
    stack.pop(1);
}

/// An error reply is caught as its text.
fn pcall(stack: &mut Stack) -> Result<usize> {
    let arguments = stack.arguments();
    if arguments == 0 {
        return Err(Fault::argument(1, "value expected"));
    }
    stack.push(true);
    (1..=arguments).for_each(|number| stack.push_copy(number));
    if stack.call(arguments + 2, None).is_ok() {
        return Ok(stack.top() - arguments);
    }
    let error = stack.top();
    let text = match stack.get(error) {
        Value::String(text) => Some(in_redis_words(stack, text.into())),
        Value::Table => stack.push_field(error, c"err").to_bytes(),
        _ => None,
    };
    stack.push(false);
    match text {
        Some(text) => stack.push(&*text),
        None => stack.push_copy(error),
    }
    Ok(2)
}

fn loadstring(stack: &mut Stack) -> Result<usize> {
    let source = stack.string(1)?;
    load_source(stack, source, excerpt(source, 256))
}

fn load(stack: &mut Stack) -> Result<usize> {
    if stack.argument(1) != Value::Function {
        return Err(stack.expected(1, "function"));
    }
    let (mut source, piece) = (Vec::new(), stack.top() + 1);
    loop {
        stack.push_copy(1);
        if stack.call(piece, None).is_err() {
            return give_failure(stack);
        }
        match stack.get(piece) {
            Value::Nil | Value::String([]) => return load_source(stack, &source, b"=(load)"),
            value => source.extend(value.to_bytes().ok_or("reader function must return a string")?),
        }
        stack.check_room(source.len())?;
        stack.pop_to(piece - 1);
        stack.step()?;
    }
}

/// The source is always compiled, so there is no way to load bytecode.
fn load_source(stack: &mut Stack, source: &[u8], default_name: &[u8]) -> Result<usize> {
    let name = stack.argument_as_string(2).unwrap_or(default_name);
    let name = CString::new(excerpt(name, 256)).expect("an excerpt has no zero byte");
    let globals = stack.push_companion();
    let loaded = match Bytecode::compile(source, &name) {
        Ok(bytecode) => stack.push_chunk(&name, &bytecode, globals).is_ok(),
        Err(message) => {
            stack.push(&*message);
            false
        }
    };
    if loaded { Ok(1) } else { give_failure(stack) }
}

/// Returns nil and the error at the top of the stack.
fn give_failure(stack: &mut Stack) -> Result<usize> {
    stack.push(Value::Nil);
    stack.insert(stack.top() - 1);
    Ok(2)
}

/// The collector is shared by all scripts, so none may stop or tune it.
fn collectgarbage(stack: &mut Stack) -> Result<usize> {
    let option = if stack.argument(1) == Value::Nil { b"collect" } else { stack.string(1)? };
    match option {
        b"count" => return stack.give(stack.bytes_in_values() as f64 / 1024.0),
        b"collect" | b"step" => stack.collect_garbage(),
        b"stop" | b"restart" => {}
        b"setpause" | b"setstepmul" => return stack.give(200.0),
        _ => return Err(Fault::argument(1, format!("invalid option '{}'", option.escape_ascii()))),
    }
    if option == b"step" { stack.give(true) } else { stack.give(0.0) }
}

/// POSIX's `lrand48`, so that a seed gives the same numbers as in Redis.
fn random(stack: &mut Stack) -> Result<usize> {
    let mut scratch = stack.scratch();
    let state = scratch.random.get_or_insert_with(|| fastrand::u64(..));
    *state = state.wrapping_mul(0x5_deec_e66d).wrapping_add(11) & ((1 << 48) - 1);
    let fraction = f64::from((*state >> 17) as i32 % i32::MAX) / f64::from(i32::MAX);
    let bound = |number| stack.integer(number).map(|bound| f64::from(bound as i32));
    let (low, high) = match stack.arguments() {
        0 => return stack.give(fraction),
        1 => (1.0, bound(1)?),
        2 => (bound(1)?, bound(2)?),
        _ => return Err("wrong number of arguments".into()),
    };
    if low > high {
        return Err(Fault::argument(stack.arguments(), "interval is empty"));
    }
    stack.give((fraction * (high - low + 1.0)) as i64 as f64 + low)
}

fn randomseed(stack: &mut Stack) -> Result<usize> {
    stack.scratch().random = Some(u64::from(stack.integer(1)? as u32) << 16 | 0x330e);
    Ok(0)
}
