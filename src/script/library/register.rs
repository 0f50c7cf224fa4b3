//! `redis.register_function`.

use crate::protocol::Error;
use crate::script::Flags;
use crate::script::fault::{Fault, Result};
use crate::script::value::Value;
use crate::script::vm::{Handle, Stack};

const MAX_FUNCTIONS: usize = 10_000;
const MAX_TEXT: usize = 16 * 1024;

pub struct Function {
    pub name: String,
    pub description: Option<Vec<u8>>,
    pub flags: Flags,
    pub(in crate::script) code: Handle,
}

#[derive(Default)]
struct Parts {
    name: Option<Vec<u8>>,
    description: Option<Vec<u8>>,
    flags: Flags,
    code: Option<Handle>,
}

pub fn is_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub fn register_function(stack: &mut Stack) -> Result<usize> {
    register(stack).map(|()| 0).map_err(|cause| Fault::Reply(Error::from(format!("ERR {cause}"))))
}

fn register(stack: &mut Stack) -> Result<(), &'static str> {
    if stack.scratch().registered.is_none() {
        return Err("redis.register_function can only be called on FUNCTION LOAD command");
    }
    let Parts { name, description, flags, code } = match stack.arguments() {
        1 => named_parts(stack)?,
        2 => positional_parts(stack)?,
        _ => return Err("wrong number of arguments to redis.register_function"),
    };
    let name = name.ok_or("redis.register_function must get a function name argument")?;
    let code = code.ok_or("redis.register_function must get a callback argument")?;
    let name = String::from_utf8(name).ok().filter(|name| is_name(name)).ok_or(
        "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long",
    )?;
    let mut scratch = stack.scratch();
    let registered = scratch.registered.get_or_insert_default();
    if registered.contains_key(&name) {
        return Err("Function already exists in the library");
    } else if registered.len() == MAX_FUNCTIONS {
        return Err("the library has too many functions");
    } else if name.len() + description.as_ref().map_or(0, Vec::len) > MAX_TEXT {
        return Err("the function's name and description are too long");
    }
    registered.insert(name.clone(), Function { name, description, flags, code });
    Ok(())
}

fn positional_parts(stack: &mut Stack) -> Result<Parts, &'static str> {
    let name = stack.argument(1).to_bytes().ok_or("first argument to redis.register_function must be a string")?;
    if stack.argument(2) != Value::Function {
        return Err("second argument to redis.register_function must be a function");
    }
    Ok(Parts { name: Some(name), code: Some(stack.hold(2)), ..Parts::default() })
}

fn named_parts(stack: &mut Stack) -> Result<Parts, &'static str> {
    if stack.argument(1) != Value::Table {
        return Err("calling redis.register_function with a single argument is only applicable to Lua table \
            (representing named arguments).");
    }
    let mut parts = Parts::default();
    stack.each_entry(1, |stack, key| {
        let name =
            stack.get(key).to_bytes().ok_or("named argument key given to redis.register_function is not a string")?;
        let value = stack.get(key + 1);
        match &*name.to_ascii_lowercase() {
            b"function_name" => {
                let error = "function_name argument given to redis.register_function must be a string";
                parts.name = Some(value.to_bytes().ok_or(error)?);
            }
            b"description" => {
                let error = "description argument given to redis.register_function must be a string";
                parts.description = Some(value.to_bytes().ok_or(error)?);
            }
            b"callback" if value == Value::Function => parts.code = Some(stack.hold(key + 1)),
            b"callback" => return Err("callback argument given to redis.register_function must be a function"),
            b"flags" if value == Value::Table => parts.flags = flags(stack, key + 1)?,
            b"flags" => {
                return Err("flags argument to redis.register_function must be a table representing function flags");
            }
            _ => return Err("unknown argument given to redis.register_function"),
        }
        Ok(())
    })?;
    Ok(parts)
}

fn flags(stack: &mut Stack, table: usize) -> Result<Flags, &'static str> {
    let (len, mut flags) = (stack.count_elements(table), Flags::empty());
    let add = |stack: &mut Stack, at| {
        let flag = stack.get(at).to_bytes().and_then(|name| Flags::named(&name.to_ascii_lowercase()));
        flag.map(|flag| flags |= flag).ok_or("unknown flag given")
    };
    stack.each_element(table, len, add).map(|()| flags)
}
