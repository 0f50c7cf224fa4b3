//! The numbers of the format.

use crc_fast::CrcAlgorithm;

pub const CRC: CrcAlgorithm = CrcAlgorithm::Crc64Redis;

/// The version that Redis 8.8 writes.
pub const VERSION: u16 = 14;
/// The version that Valkey 9 writes. Its codes past Redis 7.2's have meanings of their own.
pub const VALKEY_VERSION: u16 = 80;

pub fn is_known(version: u16) -> bool {
    version <= VERSION || version == VALKEY_VERSION
}

/// What precedes a key, and says how its value is laid out.
pub mod types {
    pub const STRING: u8 = 0;
    pub const LIST: u8 = 1;
    pub const SET: u8 = 2;
    pub const SORTED_SET_TEXT: u8 = 3;
    pub const HASH: u8 = 4;
    pub const SORTED_SET: u8 = 5;
    pub const MODULE_EARLY: u8 = 6;
    pub const MODULE: u8 = 7;
    pub const HASH_ZIPMAP: u8 = 9;
    pub const LIST_ZIPLIST: u8 = 10;
    pub const SET_INTSET: u8 = 11;
    pub const SORTED_SET_ZIPLIST: u8 = 12;
    pub const HASH_ZIPLIST: u8 = 13;
    pub const LIST_ZIPLISTS: u8 = 14;
    pub const STREAM_1: u8 = 15;
    pub const HASH_LISTPACK: u8 = 16;
    pub const SORTED_SET_LISTPACK: u8 = 17;
    pub const LIST_NODES: u8 = 18;
    pub const STREAM_2: u8 = 19;
    pub const SET_LISTPACK: u8 = 20;
    pub const STREAM_3: u8 = 21;
    pub const VALKEY_TIMED_HASH: u8 = 22;
    pub const TIMED_HASH_EARLY: u8 = 22;
    pub const TIMED_HASH_LISTPACK_EARLY: u8 = 23;
    pub const TIMED_HASH: u8 = 24;
    pub const TIMED_HASH_LISTPACK: u8 = 25;
    pub const STREAM_4: u8 = 26;
    pub const STREAM_5: u8 = 27;
    pub const ARRAY: u8 = 28;
}

/// What else may stand where a type does.
pub mod opcodes {
    pub const VALKEY_SLOT_IMPORT: u8 = 243;
    pub const KEY_METADATA: u8 = 243;
    pub const SLOT_SIZES: u8 = 244;
    pub const LIBRARY: u8 = 245;
    pub const LIBRARY_EARLY: u8 = 246;
    pub const MODULE_DATA: u8 = 247;
    pub const IDLE: u8 = 248;
    pub const FREQUENCY: u8 = 249;
    pub const AUX: u8 = 250;
    pub const SIZES: u8 = 251;
    pub const DEADLINE: u8 = 252;
    pub const DEADLINE_SECONDS: u8 = 253;
    pub const SELECT: u8 = 254;
    pub const END: u8 = 255;
}

/// First bytes of a length or a string. Below `0x80`, the length is in the byte's low bits, and perhaps the next byte.
pub mod prefixes {
    pub const LENGTH_14: u8 = 0x40;
    pub const LENGTH_32: u8 = 0x80;
    pub const LENGTH_64: u8 = 0x81;
    pub const INT_8: u8 = 0xc0;
    pub const INT_16: u8 = 0xc1;
    pub const INT_32: u8 = 0xc2;
    pub const COMPRESSED: u8 = 0xc3;
}

/// What a node of `LIST_NODES` holds.
pub mod nodes {
    pub const ELEMENT: u64 = 1;
    pub const LISTPACK: u64 = 2;
}
