//! The vocabulary of the command table. One row states all that the server knows about a command.

use std::ops::Range;

use super::Context;
use crate::keyspace::Db;
use crate::protocol::{Args, Reply, Result};
use crate::text::number::parse_int;

/// The commands of one file.
pub struct Family {
    /// Its group in COMMAND DOCS.
    pub group: &'static str,
    /// The ACL categories of its commands, beyond those that follow from their flags.
    pub categories: Categories,
    pub rows: &'static [Row],
}

pub struct Row {
    /// In lower case. A subcommand is written `container|name`, after its container's row.
    pub name: &'static str,
    /// The number of words, the name included. A negative number is a minimum.
    pub arity: i32,
    pub flags: Flags,
    pub keys: &'static [KeySpec],
    pub channels: Option<Channels>,
    /// For a command that makes its key a feed.
    pub feeds_from: Option<FindPattern>,
    pub handler: Handler,
    /// In place of the family's.
    pub categories: Option<Categories>,
    /// Which word is a member of the collection at the first key, if one is. A negative index counts from the end.
    pub member: Option<i8>,
    pub syntax: &'static str,
    pub summary: &'static str,
}

/// Finds the glob of keys in a request, unless that is malformed.
type FindPattern = fn(&[&[u8]]) -> Option<Box<[u8]>>;

/// Which arguments are channels that the user must have rights to.
#[derive(Clone, Copy)]
pub enum Channels {
    First,
    All,
    /// All, and they are patterns.
    Patterns,
}

#[derive(Clone, Copy)]
pub enum Handler {
    Data(DataHandler),
    Server(ServerHandler),
    /// The command is only a name for its subcommands.
    Container,
}

pub type DataHandler = fn(&mut Db, &mut Args, &mut Reply) -> Result<()>;
pub type ServerHandler = fn(&mut Context, &mut Args, &mut Reply) -> Result<()>;

/// A command that needs only the keyspace.
pub const fn row(name: &'static str, arity: i32, flags: Flags, keys: &'static [KeySpec], handler: DataHandler) -> Row {
    Row { keys, handler: Handler::Data(handler), arity, flags, ..container(name) }
}

/// A command about the connection or the server.
pub const fn server_row(name: &'static str, arity: i32, flags: Flags, handler: ServerHandler) -> Row {
    Row { handler: Handler::Server(handler), arity, flags, ..container(name) }
}

pub const fn container(name: &'static str) -> Row {
    let handler = Handler::Container;
    Row {
        name,
        arity: -2,
        flags: 0,
        keys: &[],
        channels: None,
        feeds_from: None,
        handler,
        categories: None,
        member: None,
        syntax: "",
        summary: "",
    }
}

impl Row {
    /// The arguments in the usual notation, such as `key [NX | XX] [EX seconds]`, and what the command does.
    pub const fn doc(self, syntax: &'static str, summary: &'static str) -> Row {
        Row { syntax, summary, ..self }
    }

    pub const fn keys(self, keys: &'static [KeySpec]) -> Row {
        Row { keys, ..self }
    }

    pub const fn channels(self, channels: Channels) -> Row {
        Row { channels: Some(channels), ..self }
    }

    pub const fn feeds_from(self, pattern: FindPattern) -> Row {
        Row { feeds_from: Some(pattern), ..self }
    }

    pub const fn categories(self, categories: Categories) -> Row {
        Row { categories: Some(categories), ..self }
    }

    /// Has a pipeline prefetch this word's place in a large collection.
    pub const fn member_at(self, index: i8) -> Row {
        Row { member: Some(index), ..self }
    }

    #[inline]
    pub fn has(&self, flags: Flags) -> bool {
        self.flags & flags != 0
    }

    #[inline]
    pub fn accepts(&self, words: usize) -> bool {
        words == self.arity as usize || self.arity < 0 && words >= self.arity.unsigned_abs() as usize
    }
}

/// Declares bits, and a list of their names in the order that Redis shows them. Unnamed bits are keybell's own.
macro_rules! bits {
    ($list:ident: $type:ty { $($(#[$doc:meta])* $bit:ident $($name:literal)?,)+ }) => {
        bits!(@from 0, $type, $($(#[$doc])* $bit,)+);
        pub const $list: &[($type, &str)] = &[$($(($bit, $name),)?)+];
    };
    (@from $index:expr, $type:ty, $(#[$doc:meta])* $bit:ident, $($rest:tt)*) => {
        $(#[$doc])*
        pub const $bit: $type = 1 << ($index);
        bits!(@from $index + 1, $type, $($rest)*);
    };
    (@from $index:expr, $type:ty,) => {};
}

pub type Flags = u32;

bits!(FLAG_NAMES: Flags {
    WRITE "write",
    READONLY "readonly",
    DENYOOM "denyoom",
    ADMIN "admin",
    PUBSUB "pubsub",
    NOSCRIPT "noscript",
    BLOCKING "blocking",
    LOADING "loading",
    STALE "stale",
    SKIP_MONITOR "skip_monitor",
    SKIP_SLOWLOG "skip_slowlog",
    ASKING "asking",
    FAST "fast",
    NO_AUTH "no_auth",
    NO_MANDATORY_KEYS "no_mandatory_keys",
    NO_ASYNC_LOADING "no_async_loading",
    NO_MULTI "no_multi",
    ALLOW_BUSY "allow_busy",
    /// Runs with the whole keyspace to itself.
    EXCLUSIVE,
    /// Takes the whole keyspace itself if its arguments call for that. A transaction cannot, so it does so beforehand.
    MAY_NEED_GATE,
    /// It is no write, but may add to the log, so a pause holds it back.
    MAY_REPLICATE,
    /// Redis has it, and its handler only says that keybell has not.
    UNSUPPORTED,
    /// Runs at once after MULTI instead of being queued.
    NOT_QUEUED,
    /// A RESP2 subscriber may send it.
    WHILE_SUBSCRIBED,
    /// What it needs depends on the script or function that it runs.
    RUNS_SCRIPT,
});

pub type Categories = u32;

/// ACL categories.
pub mod category {
    bits!(NAMES: super::Categories {
        KEYSPACE "keyspace",
        READ "read",
        WRITE "write",
        SET "set",
        SORTEDSET "sortedset",
        LIST "list",
        HASH "hash",
        STRING "string",
        ARRAY "array",
        BITMAP "bitmap",
        HYPERLOGLOG "hyperloglog",
        GEO "geo",
        STREAM "stream",
        PUBSUB "pubsub",
        ADMIN "admin",
        FAST "fast",
        SLOW "slow",
        BLOCKING "blocking",
        DANGEROUS "dangerous",
        CONNECTION "connection",
        TRANSACTION "transaction",
        SCRIPTING "scripting",
    });

    pub fn named(name: &[u8]) -> Option<super::Categories> {
        NAMES.iter().find(|(_, known)| name.eq_ignore_ascii_case(known.as_bytes())).map(|&(category, _)| category)
    }
}

/// What a command does with a key, in the terms of Redis's key specifications.
pub type KeyUse = u16;

bits!(KEY_USE_NAMES: KeyUse {
    RO "RO",
    RW "RW",
    OW "OW",
    RM "RM",
    ACCESS "access",
    UPDATE "update",
    INSERT "insert",
    DELETE "delete",
    NOT_KEY "not_key",
    INCOMPLETE "incomplete",
    VARIABLE_FLAGS "variable_flags",
});

/// Where some of a command's keys are.
pub struct KeySpec {
    pub find: Find,
    pub usage: KeyUse,
    narrow: Option<Narrowing>,
}

/// Finds what one request does with its keys, where that depends on its options.
type Narrowing = fn(&[&[u8]]) -> KeyUse;

pub enum Find {
    /// A negative `last` counts from the end.
    Range { first: usize, last: isize, step: usize },
    /// The word at `count_at` says how many keys follow it.
    Counted { count_at: usize, step: usize },
    /// The function must cope with any request of the right arity, and find every key that the handler may use.
    Custom(fn(&[&[u8]]) -> Range<usize>),
}

pub const fn key_at(index: usize, usage: KeyUse) -> KeySpec {
    key_range(index, index as isize, 1, usage)
}

pub const fn key_range(first: usize, last: isize, step: usize, usage: KeyUse) -> KeySpec {
    KeySpec { find: Find::Range { first, last, step }, usage, narrow: None }
}

pub const fn counted_keys(count_at: usize, step: usize, usage: KeyUse) -> KeySpec {
    KeySpec { find: Find::Counted { count_at, step }, usage, narrow: None }
}

pub const fn found_keys(find: fn(&[&[u8]]) -> Range<usize>, usage: KeyUse) -> KeySpec {
    KeySpec { find: Find::Custom(find), usage, narrow: None }
}

impl KeySpec {
    pub const fn narrowed_by(self, narrow: Narrowing) -> KeySpec {
        KeySpec { usage: self.usage | VARIABLE_FLAGS, narrow: Some(narrow), ..self }
    }

    #[inline]
    pub fn usage_in(&self, words: &[&[u8]]) -> KeyUse {
        self.narrow.map_or(self.usage, |narrow| narrow(words))
    }

    /// Whether the request lacks the keys that it announces, so that its handler will refuse it.
    #[inline]
    pub fn is_miscounted(&self, words: &[&[u8]]) -> bool {
        let Find::Counted { count_at, .. } = self.find else { return false };
        words.get(count_at).and_then(|count| parse_int(count)) != Some(self.positions(words).count() as i64)
    }

    /// The indices of the keys among the words of a request.
    #[inline(always)]
    pub fn positions(&self, words: &[&[u8]]) -> impl Iterator<Item = usize> + use<> {
        let (span, step) = match self.find {
            Find::Range { first, last: last @ 0.., step } => (first..last as usize + 1, step),
            Find::Range { first, last, step } => (first..words.len().saturating_add_signed(last + 1), step),
            Find::Counted { count_at, step } => {
                let count = words.get(count_at).and_then(|word| usize::try_from(parse_int(word)?).ok()).unwrap_or(0);
                (count_at + 1..count.saturating_mul(step).saturating_add(count_at + 1), step)
            }
            Find::Custom(find) => (find(words), 1),
        };
        // `step_by` would divide.
        let (mut next, end) = (span.start, span.end.min(words.len()));
        std::iter::from_fn(move || {
            let position = (next < end).then_some(next)?;
            next += step;
            Some(position)
        })
    }
}
