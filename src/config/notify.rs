//! The flags of `notify-keyspace-events`.

use std::fmt::{self, Write};
use std::str::FromStr;

bitflags::bitflags! {
    /// Which classes of event are published, and on which families of channel.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct NotifyFlags: u32 {
        /// `K`: publish on `__keyspace@<db>__:<key>`.
        const KEYSPACE = 1 << 0;
        /// `E`: publish on `__keyevent@<db>__:<event>`.
        const KEYEVENT = 1 << 1;
        const GENERIC = 1 << 2;
        const STRING = 1 << 3;
        const LIST = 1 << 4;
        const SET = 1 << 5;
        const HASH = 1 << 6;
        const ZSET = 1 << 7;
        const EXPIRED = 1 << 8;
        const EVICTED = 1 << 9;
        const STREAM = 1 << 10;
        const KEY_MISS = 1 << 11;
        const MODULE = 1 << 12;
        const NEW = 1 << 13;
        const OVERWRITTEN = 1 << 14;
        const TYPE_CHANGED = 1 << 15;
        const ARRAY = 1 << 16;
        /// `S`: publish on `__subkeyspace@<db>__:<key>`.
        const SUBKEYSPACE = 1 << 17;
        /// `T`: publish on `__subkeyevent@<db>__:<event>`.
        const SUBKEYEVENT = 1 << 18;
        /// `I`: publish on `__subkeyspaceitem@<db>__:<key>\n<subkey>`, once for each subkey.
        const SUBKEYSPACE_ITEM = 1 << 19;
        /// `V`: publish on `__subkeyspaceevent@<db>__:<event>|<key>`.
        const SUBKEYSPACE_EVENT = 1 << 20;
        /// `A`: every class but key misses and new, overwritten and type-changed keys.
        const ALL = Self::GENERIC.bits() | Self::STRING.bits() | Self::LIST.bits() | Self::SET.bits()
            | Self::HASH.bits() | Self::ZSET.bits() | Self::EXPIRED.bits() | Self::EVICTED.bits()
            | Self::STREAM.bits() | Self::MODULE.bits() | Self::ARRAY.bits();
    }
}

/// In the order in which CONFIG GET shows them.
const LETTERS: [(char, NotifyFlags); 22] = [
    ('A', NotifyFlags::ALL),
    ('g', NotifyFlags::GENERIC),
    ('$', NotifyFlags::STRING),
    ('l', NotifyFlags::LIST),
    ('s', NotifyFlags::SET),
    ('h', NotifyFlags::HASH),
    ('z', NotifyFlags::ZSET),
    ('x', NotifyFlags::EXPIRED),
    ('e', NotifyFlags::EVICTED),
    ('t', NotifyFlags::STREAM),
    ('d', NotifyFlags::MODULE),
    ('a', NotifyFlags::ARRAY),
    ('n', NotifyFlags::NEW),
    ('o', NotifyFlags::OVERWRITTEN),
    ('c', NotifyFlags::TYPE_CHANGED),
    ('K', NotifyFlags::KEYSPACE),
    ('E', NotifyFlags::KEYEVENT),
    ('m', NotifyFlags::KEY_MISS),
    ('S', NotifyFlags::SUBKEYSPACE),
    ('T', NotifyFlags::SUBKEYEVENT),
    ('I', NotifyFlags::SUBKEYSPACE_ITEM),
    ('V', NotifyFlags::SUBKEYSPACE_EVENT),
];

impl FromStr for NotifyFlags {
    type Err = &'static str;

    fn from_str(letters: &str) -> Result<Self, Self::Err> {
        let flag_of = |given| LETTERS.iter().find(|(letter, _)| *letter == given).map(|(_, flag)| *flag);
        let flags: Option<Self> = letters.chars().map(flag_of).collect();
        flags.ok_or("Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.")
    }
}

/// The shortest spelling that shows every flag in force.
impl fmt::Display for NotifyFlags {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut unwritten = *self;
        for (letter, flag) in LETTERS {
            if unwritten.contains(flag) {
                unwritten.remove(flag);
                f.write_char(letter)?;
            }
        }
        Ok(())
    }
}
