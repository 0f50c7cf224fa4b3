//! The bytes of a segment of the log: a header, then checksummed frames that each hold whole units of records.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{File, Token};
use crate::clock::Time;

pub const VERSION: u32 = 1;
const MAGIC: &[u8; 12] = b"keybell log\n";
/// It starts every frame, so that frames can be found again after a flaw.
pub const MARKER: &[u8; 4] = b"\xffKBF";

/// One file of the log.
#[derive(Clone)]
pub struct Segment {
    pub path: PathBuf,
    pub file: Arc<dyn File>,
    pub size: u64,
    /// Seeds its checksums, so that bytes from another file or inside a value never pass for one of its frames.
    pub(super) seed: u64,
}

impl Segment {
    pub const HEADER_LEN: u64 = 32;

    pub(super) fn new(path: PathBuf, file: Arc<dyn File>, size: u64, header: &[u8]) -> Segment {
        Segment { path, file, size, seed: xxh3_64(header) }
    }

    pub(super) fn header(lineage: Token, number: u64) -> Vec<u8> {
        [&MAGIC[..], &VERSION.to_le_bytes(), &lineage.0.to_le_bytes(), &number.to_le_bytes()].concat()
    }
}

/// What precedes a frame's records. Offsets count bytes of records, through all segments.
#[derive(Clone, Copy)]
pub struct FrameHeader {
    pub len: u64,
    /// Of its first record.
    pub offset: u64,
    /// All before this offset was on the disk when the frame was made, so no power cut explains a flaw there.
    pub synced: u64,
    /// When it was made, which is the time that a replay gives its records.
    pub time: Time,
    checksum: u64,
}

impl FrameHeader {
    pub const LEN: usize = 48;

    pub fn new(records: &[u8], offset: u64, synced: u64, time: Time, seed: u64) -> FrameHeader {
        FrameHeader { len: records.len() as u64, offset, synced, time, checksum: xxh3_64_with_seed(records, seed) }
    }

    pub fn encode(&self, seed: u64) -> [u8; Self::LEN] {
        let mut bytes = [0; Self::LEN];
        let (mut start, fields) = bytes.split_at_mut(8);
        let mut rest = &mut *fields;
        for field in [self.len, self.offset, self.synced, self.time.millis() as u64, self.checksum] {
            rest.put_u64_le(field);
        }
        start.put_slice(MARKER);
        start.put_u32_le(xxh3_64_with_seed(fields, seed) as u32);
        bytes
    }

    /// The header that starts `bytes`, if one does.
    pub fn decode(bytes: &[u8], seed: u64) -> Option<FrameHeader> {
        let bytes = bytes.get(..Self::LEN)?;
        let mut fields = &bytes[8..];
        let [len, offset, synced, millis, checksum] = std::array::from_fn(|_| fields.get_u64_le());
        let time = Time::from_millis(millis as i64);
        Some(FrameHeader { len, offset, synced, time, checksum }).filter(|header| header.encode(seed) == bytes)
    }

    pub fn describes(&self, records: &[u8], seed: u64) -> bool {
        self.checksum == xxh3_64_with_seed(records, seed)
    }
}
