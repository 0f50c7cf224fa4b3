//! The globals that scripts see.

mod base;
mod bit;
mod json;
mod messagepack;
mod redis;
mod register;
mod strings;
mod structs;

use std::ffi::CStr;

pub use self::redis::digest;
pub use self::register::{Function, is_name};
use super::fault::{self, Fault, Result};
use super::sandbox::Kind;
use super::value::Value;
use super::vm::{Native, Stack};
use crate::protocol::excerpt;

/// What is kept of Luau's globals. Whatever a later Luau adds stays out until it is listed.
const GLOBALS: &str = "_G assert coroutine error gcinfo getmetatable ipairs math next os pairs rawequal rawget rawset \
    select setmetatable string table tonumber tostring type unpack xpcall";
const DEPRECATED: &str = "getfenv newproxy setfenv";
const LIBRARIES: [(&CStr, &str); 5] = [
    (c"coroutine", "create resume running status wrap yield"),
    (
        c"math",
        "abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10 max min modf pi pow rad \
         sin sinh sqrt tan tanh",
    ),
    (c"os", "clock"),
    (c"string", "byte char find format gmatch gsub len lower match rep reverse sub upper"),
    (c"table", "concat foreach foreachi getn insert maxn remove sort"),
];
/// Lua 5.0's names, each with the one that it stands for.
const ALIASES: [(&CStr, &CStr, &CStr); 2] = [(c"math", c"mod", c"fmod"), (c"string", c"gfind", c"gmatch")];

/// Fills the table of globals, pushes it, and returns its place.
pub fn open(stack: &mut Stack, kind: Kind, with_deprecated: bool) -> usize {
    let globals = stack.push_globals();
    retain(stack, globals, &[GLOBALS, if with_deprecated { DEPRECATED } else { "" }].join(" "));
    for (library, names) in LIBRARIES {
        stack.push_field(globals, library);
        retain(stack, globals + 1, names);
        // A string's methods are looked up in its library, and Luau names a missing method by itself.
        if library != c"string" {
            set_fallback(stack, globals + 1, note_name);
        }
        stack.pop(1);
    }
    for (library, alias, name) in ALIASES {
        stack.push_field(globals, library);
        stack.push_field(globals + 1, name);
        stack.set_field(globals + 1, alias);
        stack.pop(1);
    }
    base::open(stack, globals);
    strings::open(stack, globals);
    let libraries: [(_, fn(&mut Stack)); 4] =
        [(c"bit", bit::open), (c"cjson", json::open), (c"cmsgpack", messagepack::open), (c"struct", structs::open)];
    for (name, open) in libraries {
        open(stack);
        stack.set_field(globals, name);
    }
    redis::open(stack, kind);
    set_fallback(stack, stack.top(), note_name);
    name_api(stack, globals);
    if kind == Kind::Script {
        [c"KEYS", c"ARGV"].into_iter().for_each(|name| stack.define(globals, name, false));
    }
    set_fallback(stack, globals, refuse_name);
    globals
}

/// Pushes the globals that a function library has while it is loaded, and returns their place.
pub fn open_for_loading(stack: &mut Stack) -> usize {
    let globals = stack.push_table(0, 1);
    let redis = stack.push_library(&[(c"register_function", register::register_function)]);
    redis::define_log_and_version(stack, redis);
    set_fallback(stack, redis, refuse_name);
    name_api(stack, globals);
    set_fallback(stack, globals, refuse_name);
    globals
}

/// Pops the `redis` table. Valkey also calls it `server`, and so do the libraries in its snapshots.
fn name_api(stack: &mut Stack, globals: usize) {
    stack.push_copy(stack.top());
    [c"redis", c"server"].into_iter().for_each(|name| stack.set_field(globals, name));
}

fn retain(stack: &mut Stack, table: usize, names: &str) {
    let mut cursor = 0;
    while stack.push_next(table, &mut cursor) {
        stack.pop(1);
        if names.split(' ').any(|name| stack.get(stack.top()) == name.into()) {
            stack.pop(1);
        } else {
            stack.push(Value::Nil);
            stack.set_entry(table);
        }
    }
}

fn set_fallback(stack: &mut Stack, table: usize, fallback: Native) {
    let metatable = stack.push_table(0, 1);
    stack.define_natives(metatable, &[(c"__index", fallback)], metatable);
    stack.set_metatable(table);
}

fn refuse_name(stack: &mut Stack) -> Result<usize> {
    // Luau tries a chunk's globals as it loads it. It would ignore the error, but that costs as much as compiling.
    if stack.caller(2).is_none() && stack.caller(1).is_some_and(|frame| frame.line.is_none()) {
        return Ok(0);
    }
    let name = String::from_utf8_lossy(stack.string(2)?);
    Err(Fault::Message(format!("Script attempted to access nonexistent global variable '{name}'")))
}

/// Luau's error for calling nil does not say what was called.
fn note_name(stack: &mut Stack) -> Result<usize> {
    let missing = stack.argument_as_string(2).map(|name| (fault::position(stack), excerpt(name, 128).into()));
    stack.scratch().last_missing = missing;
    Ok(0)
}
