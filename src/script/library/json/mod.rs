//! The `cjson` library.

mod decode;
mod encode;
mod settings;

use std::ffi::CStr;

use self::settings::Settings;
use crate::script::fault::{Fault, Result};
use crate::script::value::Value;
use crate::script::vm::{Native, Stack};

/// A field of a metatable, which makes even an empty table an array.
const ARRAY_MARK: &CStr = c"__is_cjson_array";

pub fn open(stack: &mut Stack) {
    let natives: [(_, Native); _] = [(c"encode", encode::encode), (c"decode", decode::decode), (c"new", new)];
    let (table, settings) = (stack.push_table(0, 16), Settings::push_defaults(stack));
    stack.define_natives(table, &natives, settings);
    stack.define_natives(table, settings::NATIVES, settings);
    stack.pop(1);
    stack.define(table, c"null", Value::Null);
    stack.define(table, c"_NAME", "cjson");
    stack.define(table, c"_VERSION", "2.1.0");
}

/// Another copy of the library, with settings of its own.
fn new(stack: &mut Stack) -> Result<usize> {
    open(stack);
    Ok(1)
}

fn check_arguments(stack: &Stack) -> Result<()> {
    if stack.arguments() == 1 { Ok(()) } else { Err(Fault::argument(1, "expected 1 argument")) }
}
