//! Lua scripts and functions, on Luau, with the behaviour of Redis's Lua 5.1. This knows nothing of commands or keys:
//! a script reaches those through its [`Host`].

mod arguments;
mod bytecode;
mod cache;
mod fault;
mod flags;
mod functions;
mod library;
mod replies;
mod sandbox;
mod store;
mod tables;
mod value;
mod vm;

use std::collections::BTreeMap;

pub use self::cache::{Cache, ScriptId};
pub use self::flags::Flags;
pub use self::functions::{Functions, Library, Policy, read_metadata};
pub use self::library::Function;
pub use self::sandbox::Kind;
pub use self::store::{Figures, Scripts};
use crate::protocol::{Error, Reply, Result};

/// For a thread that runs or loads Lua: room for the deepest nesting that is allowed. Only what is used takes memory.
pub const STACK_SIZE: usize = 16 << 20;

/// SHA-1 in lower-case hexadecimal.
pub type Digest = [u8; 40];

/// What a script runs in. By default it has no commands and is never stopped.
pub trait Host {
    /// Runs a command, and writes its reply or its error.
    fn call(&mut self, _words: &[&[u8]], reply: &mut Reply) {
        reply.error(NO_COMMANDS.text());
    }

    /// Whether the user has the rights to a command.
    fn may_call(&mut self, _words: &[&[u8]]) -> Result<bool> {
        Err(NO_COMMANDS)
    }

    /// Is called every few milliseconds. An error ends the script, and must then be given every time.
    fn poll(&mut self) -> Result<()> {
        Ok(())
    }

    /// The script's reply is an error, or holds one. If it came from `call`, it is counted already.
    fn note_error(&mut self, _text: &[u8], _is_counted: bool) {}
}

const NO_COMMANDS: Error = Error::new("ERR commands cannot be called here");

pub struct Unattended;

impl Host for Unattended {}

/// One run of a script or function.
pub struct Call<'a> {
    pub kind: Kind,
    /// A script's digest, or a function's name.
    pub name: &'a [u8],
    pub keys: &'a [&'a [u8]],
    pub arguments: &'a [&'a [u8]],
    pub memory_limit: usize,
}

/// What the native functions of one Lua state share.
#[derive(Default)]
struct Scratch {
    /// Takes the replies of commands, in the protocol that the script has chosen.
    reply: Reply,
    /// A buffer for making strings.
    text: Vec<u8>,
    /// The state of `math.random`, once it is seeded.
    random: Option<u64>,
    /// Where the error that is ending the script was raised.
    error_position: Option<String>,
    /// Where a script last looked for something that a library lacks, and its name.
    last_missing: Option<(String, Vec<u8>)>,
    /// The functions of the library that is being loaded.
    registered: Option<BTreeMap<String, Function>>,
}
