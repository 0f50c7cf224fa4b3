//! The errors that native functions raise, and the wording of Luau's own.

use memchr::memmem;

use super::value::Value;
use super::vm::Stack;
use crate::protocol::Error;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

pub const NO_MEMORY: &str = "not enough memory";

pub enum Fault {
    /// A string, after the position of the call.
    Message(String),
    /// What is wrong with the argument that has this number.
    Argument(usize, String),
    /// A table whose `err` is the text of an error reply.
    Reply(Error),
    /// The value at the top of the stack.
    Raised,
}

impl Fault {
    pub fn argument(number: usize, cause: impl Into<String>) -> Fault {
        Fault::Argument(number, cause.into())
    }

    pub fn reply(text: &'static str) -> Fault {
        Fault::Reply(Error::new(text))
    }

    /// Puts the error's value at the top of the stack.
    #[cold]
    #[inline(never)]
    pub fn push(self, stack: &mut Stack) {
        match self {
            Fault::Message(message) => stack.push(&*(position(stack) + &message)),
            Fault::Argument(number, cause) => {
                let name = stack.caller(0).map(|frame| frame.name).unwrap_or_default();
                Fault::Message(format!("bad argument #{number} to '{name}' ({cause})")).push(stack);
            }
            Fault::Reply(error) => _ = stack.push_record(c"err", error.text()),
            Fault::Raised => {}
        }
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Fault {
        Fault::Message(message.into())
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault::Reply(error)
    }
}

/// Where the native function was called, as an error's message starts.
pub fn position(stack: &Stack) -> String {
    stack.caller(1).and_then(|frame| Some(format!("{}:{}: ", frame.short_source, frame.line?))).unwrap_or_default()
}

/// The text of the error reply for the value at the top of the stack.
pub fn describe(stack: &mut Stack) -> Vec<u8> {
    let text = match stack.get(stack.top()) {
        Value::Table => {
            let text = stack.push_field(stack.top(), c"err").to_bytes();
            stack.pop(1);
            return text.unwrap_or_else(|| b"ERR unknown error".into());
        }
        Value::Boolean(yes) => yes.to_string().into(),
        value => value.to_bytes().map_or_else(|| value.type_name().into(), |text| in_redis_words(stack, text)),
    };
    [b"ERR ", &*text].concat()
}

/// Rewords Luau's commonest messages.
pub fn in_redis_words(stack: &Stack, message: Vec<u8>) -> Vec<u8> {
    let start = memmem::find(&message, b": ").filter(|_| message.starts_with(b"user_")).map_or(0, |colon| colon + 2);
    let (position, text) = message.split_at(start);
    if text == b"attempt to modify a readonly table" {
        [position, b"A", &text[1..]].concat()
    } else if let Some(rest) = text.strip_prefix(b"invalid argument #") {
        [position, b"bad argument #", rest].concat()
    } else if let Some(rest) = text.strip_prefix(b"missing argument #").and_then(|rest| rest.strip_suffix(b")")) {
        [position, b"bad argument #", rest, b", got no value)"].concat()
    } else if text == b"attempt to call a nil value"
        && let Some((_, name)) = stack.scratch().last_missing.take_if(|(place, _)| place.as_bytes() == position)
    {
        [position, b"attempt to call field '", &name, b"' (a nil value)"].concat()
    } else {
        message
    }
}
