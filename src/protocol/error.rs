//! A client's mistakes, with their text on the wire. An error that only one family of commands gives is a constant
//! beside those commands.

use std::borrow::Cow;

use crate::text::glob;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The text of an error reply, starting with its code.
    Reply(Cow<'static, [u8]>),
    /// The command has had no effect, and is to start again when it can have the whole keyspace.
    NeedsGate,
}

impl Error {
    pub const SYNTAX: Error = Error::new("ERR syntax error");
    pub const WRONG_TYPE: Error = Error::new("WRONGTYPE Operation against a key holding the wrong kind of value");
    pub const NOT_INTEGER: Error = Error::new("ERR value is not an integer or out of range");
    pub const NOT_32_BITS: Error =
        Error::new("ERR value is out of range, value must between -2147483648 and 2147483647");
    pub const NOT_FLOAT: Error = Error::new("ERR value is not a valid float");
    pub const NOT_POSITIVE: Error = Error::new("ERR value is out of range, must be positive");
    pub const NO_MAGNITUDE: Error =
        Error::new("ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807");
    pub const OVERFLOW: Error = Error::new("ERR increment or decrement would overflow");
    pub const NOT_FINITE: Error = Error::new("ERR increment would produce NaN or Infinity");
    pub const NO_SUCH_KEY: Error = Error::new("ERR no such key");
    pub const NO_SUCH_DATABASE: Error = Error::new("ERR DB index is out of range");

    pub const fn new(text: &'static str) -> Error {
        Error::Reply(Cow::Borrowed(text.as_bytes()))
    }

    /// An error whose text quotes a client's bytes, each part up to any zero byte.
    #[cold]
    pub fn join(parts: &[&[u8]]) -> Error {
        Error::Reply(parts.iter().flat_map(|part| excerpt(part, usize::MAX)).copied().collect())
    }

    #[cold]
    pub fn arity(command: &str) -> Error {
        format!("ERR wrong number of arguments for '{command}' command").into()
    }

    #[cold]
    pub fn unsupported(command: &str) -> Error {
        format!("ERR {} is not supported by keybell", command.replace('|', " ").to_uppercase()).into()
    }

    pub fn text(&self) -> &[u8] {
        match self {
            Error::Reply(text) => text,
            Error::NeedsGate => unreachable!("the dispatcher starts the command again instead of replying"),
        }
    }
}

impl From<String> for Error {
    fn from(text: String) -> Error {
        Error::Reply(text.into_bytes().into())
    }
}

/// Refuses a client's glob if matching it could hold up the server.
#[inline]
pub fn check_pattern(pattern: &[u8]) -> Result<&[u8]> {
    if glob::is_too_costly(pattern) { Err(format!("ERR {}", glob::TOO_COSTLY).into()) } else { Ok(pattern) }
}

/// What an error quotes of a client's word. Redis formats errors from C strings, which end at a zero byte.
pub fn excerpt(word: &[u8], most: usize) -> &[u8] {
    &word[..word.iter().take(most).take_while(|&&byte| byte != 0).count()]
}
