//! The `redis` table.

use bytes::Buf;
use sha1::{Digest as _, Sha1};
use smallvec::SmallVec;

use crate::REDIS_VERSION;
use crate::protocol::{Protocol, excerpt};
use crate::script::fault::{Fault, Result};
use crate::script::value::Value;
use crate::script::vm::{Native, Stack};
use crate::script::{Digest, Kind, replies};
use crate::text::number::FloatText;

const NATIVES: &[(&std::ffi::CStr, Native)] = &[
    (c"call", |stack| if call(stack)? { Ok(1) } else { Err(Fault::Raised) }),
    (c"pcall", |stack| call(stack).map_or_else(|fault| give_fault(stack, fault), |_| Ok(1))),
    (c"acl_check_cmd", acl_check_cmd),
    (c"error_reply", error_reply),
    (c"status_reply", status_reply),
    (c"setresp", setresp),
    (c"set_repl", set_repl),
    (c"sha1hex", sha1hex),
];

/// What these do outside Redis's debugger, and since it has replicated scripts by their effects.
const ONLY_IN_SCRIPTS: &[(&std::ffi::CStr, Native)] = &[
    (c"breakpoint", |stack| stack.give(false)),
    (c"debug", |_| Ok(0)),
    (c"replicate_commands", |stack| stack.give(true)),
];

pub fn open(stack: &mut Stack, kind: Kind) {
    let table = stack.push_library(NATIVES);
    if kind == Kind::Script {
        stack.define_natives(table, ONLY_IN_SCRIPTS, table);
    }
    let targets = [(c"REPL_NONE", 0), (c"REPL_AOF", 1), (c"REPL_SLAVE", 2), (c"REPL_REPLICA", 2), (c"REPL_ALL", 3)];
    targets.into_iter().for_each(|(name, bits)| stack.define(table, name, f64::from(bits)));
    define_log_and_version(stack, table);
}

pub fn define_log_and_version(stack: &mut Stack, table: usize) {
    stack.define_natives(table, &[(c"log", log)], table);
    for (level, name) in [c"LOG_DEBUG", c"LOG_VERBOSE", c"LOG_NOTICE", c"LOG_WARNING"].into_iter().enumerate() {
        stack.define(table, name, level as f64);
    }
    let parts = REDIS_VERSION.split('.').map(|part| part.parse::<f64>().expect("a version is made of numbers"));
    stack.define(table, c"REDIS_VERSION_NUM", parts.fold(0.0, |number, part| 256.0 * number + part));
    stack.define(table, c"REDIS_VERSION", REDIS_VERSION);
}

/// Pushes a command's reply, and says whether it succeeded.
#[inline]
fn call(stack: &mut Stack) -> Result<bool> {
    let reply = &mut stack.scratch().reply;
    // Running out of memory may have left the last reply there.
    if !reply.output.is_empty() {
        reply.output = Default::default();
    }
    with_words(stack, |words| stack.host().call(words, reply))?;
    let (len, succeeded) = (reply.output.remaining(), reply.output.chunk()[0] != b'-');
    if reply.output.chunk().len() == len {
        replies::push(stack, &mut reply.output.chunk());
        reply.output.advance(len);
    } else {
        stack.check_room(len)?;
        replies::push(stack, &mut &*reply.output.copy_to_bytes(len));
    }
    Ok(succeeded)
}

/// The arguments as a request. A number keeps all its digits, unlike one that Lua turns into a string.
#[inline]
fn with_words<R>(stack: &Stack, work: impl FnOnce(&[&[u8]]) -> R) -> Result<R> {
    let mut numbers = SmallVec::<[(usize, FloatText); 4]>::new();
    let mut words = SmallVec::<[&[u8]; 16]>::new();
    for index in 0..stack.arguments() {
        words.push(match stack.argument(index + 1) {
            Value::String(bytes) => bytes,
            Value::Number(number) => {
                // Adding zero turns -0 into 0.
                numbers.push((index, FloatText::new(number + 0.0)));
                b""
            }
            _ => return Err(Fault::reply("ERR Lua redis lib command arguments must be strings or integers")),
        });
    }
    if words.is_empty() {
        return Err(Fault::reply("ERR Please specify at least one argument for this redis lib call"));
    }
    numbers.iter().for_each(|(index, text)| words[*index] = text.as_bytes());
    Ok(work(&words))
}

fn give_fault(stack: &mut Stack, fault: Fault) -> Result<usize> {
    let Fault::Reply(_) = fault else { return Err(fault) };
    fault.push(stack);
    Ok(1)
}

fn acl_check_cmd(stack: &mut Stack) -> Result<usize> {
    let may_call = with_words(stack, |words| stack.host().may_call(words))??;
    stack.give(may_call)
}

fn error_reply(stack: &mut Stack) -> Result<usize> {
    give_record(stack, |stack, text| {
        let text = excerpt(text, usize::MAX);
        stack.push_record(c"err", &*replies::with_code(text.strip_prefix(b"-").unwrap_or(text)))
    })
}

fn status_reply(stack: &mut Stack) -> Result<usize> {
    give_record(stack, |stack, text| stack.push_record(c"ok", text))
}

fn give_record(stack: &mut Stack, push: fn(&mut Stack, &[u8]) -> usize) -> Result<usize> {
    let (1, Value::String(text)) = (stack.arguments(), stack.argument(1)) else {
        return give_fault(stack, Fault::reply("ERR wrong number or type of arguments"));
    };
    push(stack, text);
    Ok(1)
}

/// What is not a number counts as 0.
fn only_argument(stack: &Stack, error: &'static str) -> Result<i64> {
    if stack.arguments() == 1 { Ok(stack.integer(1).unwrap_or(0)) } else { Err(Fault::reply(error)) }
}

fn setresp(stack: &mut Stack) -> Result<usize> {
    stack.scratch().reply.protocol = match only_argument(stack, "ERR redis.setresp() requires one argument.")? {
        2 => Protocol::Resp2,
        3 => Protocol::Resp3,
        _ => return Err(Fault::reply("ERR RESP version must be 2 or 3.")),
    };
    Ok(0)
}

/// Every effect is logged whatever a script asks for, or else the log could not rebuild the data.
fn set_repl(stack: &mut Stack) -> Result<usize> {
    match only_argument(stack, "ERR redis.set_repl() requires one argument.")? {
        0..=3 => Ok(0),
        _ => Err(Fault::reply("ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")),
    }
}

fn sha1hex(stack: &mut Stack) -> Result<usize> {
    only_argument(stack, "ERR wrong number of arguments")?;
    let digest = digest(stack.argument_as_string(1).unwrap_or_default());
    stack.give(&digest[..])
}

pub fn digest(bytes: &[u8]) -> Digest {
    let mut digest = [0; _];
    hex::encode_to_slice(Sha1::digest(bytes), &mut digest).expect("there are two digits for each byte");
    digest
}

fn log(stack: &mut Stack) -> Result<usize> {
    const MAX_TEXT: usize = 4096;
    if stack.arguments() < 2 {
        return Err(Fault::reply("ERR redis.log() requires two arguments or more."));
    }
    let level = stack.integer(1).map_err(|_| Fault::reply("ERR First argument must be a number (log level)."))?;
    let words: Vec<_> = (2..=stack.arguments()).filter_map(|number| stack.argument_as_string(number)).collect();
    let bytes = words.iter().flat_map(|word| b" ".iter().chain(*word)).skip(1).take(MAX_TEXT);
    let line = || String::from_utf8_lossy(&bytes.copied().collect::<Vec<_>>()).replace(char::is_control, " ");
    match level {
        0 => tracing::trace!("{}", line()),
        1 => tracing::debug!("{}", line()),
        2 => tracing::info!("{}", line()),
        3 => tracing::warn!("{}", line()),
        _ => return Err(Fault::reply("ERR Invalid log level.")),
    }
    Ok(0)
}
