//! What a script declares about itself.

use crate::protocol::{Error, Result};
use crate::text::words;

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Flags: u8 {
        const NO_WRITES = 1 << 0;
        const ALLOW_OOM = 1 << 1;
        const ALLOW_STALE = 1 << 2;
        const NO_CLUSTER = 1 << 3;
        const ALLOW_CROSS_SLOT_KEYS = 1 << 4;
        /// It has no `#!` line, so it is judged by what it does.
        const UNDECLARED = 1 << 5;
    }
}

const NAMES: [&str; 5] = ["no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"];

impl Flags {
    pub fn named(name: &[u8]) -> Option<Flags> {
        NAMES.iter().position(|known| known.as_bytes() == name).map(|bit| Flags::from_bits_retain(1 << bit))
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        NAMES.into_iter().enumerate().filter(move |(bit, _)| self.bits() >> bit & 1 == 1).map(|(_, name)| name)
    }

    /// The flags of a script for EVAL, and its Lua.
    pub fn of_script(source: &[u8]) -> Result<(Flags, &[u8])> {
        if !source.starts_with(b"#!") {
            return Ok((Flags::UNDECLARED, source));
        }
        let (line, body) = split_first_line(source).ok_or(Error::new("ERR Invalid script shebang"))?;
        let words = words::split(line).ok_or(Error::new("ERR Invalid engine in script shebang"))?;
        if words[0] != b"#!lua" {
            return Err(Error::join(&[b"ERR Unexpected engine in script shebang: ", &words[0]]));
        }
        let mut flags = Flags::empty();
        for word in &words[1..] {
            let unknown = || Error::join(&[b"ERR Unknown lua shebang option: ", word]);
            let names = word.strip_prefix(b"flags=").ok_or_else(unknown)?;
            for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
                let unexpected = || Error::join(&[b"ERR Unexpected flag in script shebang: ", name]);
                flags |= Flags::named(name).ok_or_else(unexpected)?;
            }
        }
        Ok((flags, body))
    }
}

/// The rest keeps the line break, so that lines keep their numbers.
pub fn split_first_line(source: &[u8]) -> Option<(&[u8], &[u8])> {
    memchr::memchr(b'\n', source).map(|end| source.split_at(end))
}
