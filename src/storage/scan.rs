//! Reading the log, and telling a torn tail from damage.
//!
//! A crash can only cut a frame short, or leave sectors that were not yet synced unwritten, which read as zeros.
//! Any other flaw is damage, and so is one in bytes that a later frame shows to have been synced.

use std::fmt;
use std::io::{self, BufReader, Read};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Segment;
use super::frame::{FrameHeader, MARKER};
use crate::clock::Time;
use crate::config::Config;

const CHUNK: u64 = 1 << 20;
const SECTOR: u64 = 512;
/// Longer than any run of zeros in a frame's header.
const SHORTEST_HOLE: usize = 32;
const HEADER_LEN: u64 = FrameHeader::LEN as u64;

/// Where the readable log ends.
pub struct End {
    pub offset: u64,
    /// Of the last sound frame.
    pub time: Option<Time>,
    pub flaw: Option<Flaw>,
}

/// The first frame that cannot be read.
pub struct Flaw {
    pub path: PathBuf,
    /// The index of its segment, and its place in that file.
    pub segment: usize,
    pub at: u64,
    /// The bytes from there to the end of the log.
    pub rest: u64,
    /// A crash explains it.
    pub is_torn: bool,
    /// Frames start after it.
    pub has_sequel: bool,
}

/// How a frame is wrong.
enum Fault {
    BadHeader,
    CutShort,
    BadRecords {
        end: u64,
    },
    /// It is sound, but does not start where the one before it ends.
    OutOfPlace {
        after_gap: bool,
    },
}

/// Gives `apply` the records of each frame, their time, and the frame's size. `offset` is that of the first record.
pub fn scan(segments: &[Segment], offset: u64, mut apply: impl FnMut(&[u8], Time, u64) -> Result<()>) -> Result<End> {
    let (mut records, mut end) = (Vec::new(), End { offset, time: None, flaw: None });
    for (index, segment) in segments.iter().enumerate() {
        let mut at = Segment::HEADER_LEN;
        let mut reader = BufReader::with_capacity(CHUNK as usize, segment.file.reader(at));
        while at < segment.size {
            let place = || format!("cannot load the frame at offset {at} of {}", segment.path.display());
            let header = match read_frame(&mut reader, segment, at, end.offset, &mut records).with_context(place)? {
                Ok(header) => header,
                Err(fault) => {
                    let flaw = judge(segments, index, at, end.offset, fault).with_context(place)?;
                    return Ok(End { flaw: Some(flaw), ..end });
                }
            };
            // No clock shows a time before 1970, and no snapshot could hold one.
            apply(&records, header.time.max(Time::default()), HEADER_LEN + header.len).with_context(place)?;
            (at, end.offset, end.time) = (at + HEADER_LEN + header.len, end.offset + header.len, Some(header.time));
        }
    }
    Ok(end)
}

fn read_frame(
    reader: &mut impl Read,
    segment: &Segment,
    at: u64,
    offset: u64,
    records: &mut Vec<u8>,
) -> io::Result<Result<FrameHeader, Fault>> {
    let Some(room) = (segment.size - at).checked_sub(HEADER_LEN) else { return Ok(Err(Fault::CutShort)) };
    let mut bytes = [0; FrameHeader::LEN];
    reader.read_exact(&mut bytes)?;
    let header = match FrameHeader::decode(&bytes, segment.seed) {
        None => return Ok(Err(Fault::BadHeader)),
        Some(header) if header.offset != offset => {
            return Ok(Err(Fault::OutOfPlace { after_gap: header.offset > offset }));
        }
        Some(header) if header.len > room => return Ok(Err(Fault::CutShort)),
        Some(header) => header,
    };
    records.resize(header.len as usize, 0);
    reader.read_exact(records)?;
    Ok(if header.describes(records, segment.seed) {
        Ok(header)
    } else {
        Err(Fault::BadRecords { end: at + HEADER_LEN + header.len })
    })
}

/// Judges the frame at `at` in segment `index`, whose records should start at `offset`.
fn judge(segments: &[Segment], index: usize, at: u64, offset: u64, fault: Fault) -> io::Result<Flaw> {
    let (mut is_last, mut was_synced, mut has_sequel, mut rest) = (true, false, false, 0);
    for (distance, later) in segments[index..].iter().enumerate() {
        let from = if distance == 0 { at } else { Segment::HEADER_LEN };
        rest += later.size - from;
        find_frames(later, from, |place, header| {
            is_last &= distance > 0 || place == at;
            has_sequel |= distance > 0 || place > at;
            was_synced |= header.synced > offset;
        })?;
    }
    let is_torn = !was_synced && crash_explains(&segments[index], at, fault, is_last)?;
    Ok(Flaw { path: segments[index].path.clone(), segment: index, at, rest, is_torn, has_sequel })
}

/// `is_last` says that no frame starts later in the same file.
fn crash_explains(segment: &Segment, at: u64, fault: Fault, is_last: bool) -> io::Result<bool> {
    let byte_at = |place| segment.file.excerpt(place, 1);
    Ok(match fault {
        Fault::CutShort => is_last,
        // The segment before this one lost its last frames whole.
        Fault::OutOfPlace { after_gap } => after_gap && at == Segment::HEADER_LEN,
        Fault::BadRecords { end } => is_last && byte_at(end - 1)? == [0] || has_hole(segment, at, end)?,
        Fault::BadHeader => {
            let has_whole_records = byte_at(at + HEADER_LEN)? == b"*" && byte_at(segment.size - 1)? == b"\n";
            is_last && !has_whole_records || has_hole(segment, at, at + HEADER_LEN)?
        }
    })
}

/// Visits every sound frame header from `from` on, with its place.
fn find_frames(segment: &Segment, from: u64, mut visit: impl FnMut(u64, FrameHeader)) -> io::Result<()> {
    for start in (from..segment.size).step_by(CHUNK as usize) {
        let bytes = segment.file.excerpt(start, CHUNK + HEADER_LEN)?;
        for found in memchr::memmem::find_iter(&bytes, MARKER) {
            if let Some(header) = FrameHeader::decode(&bytes[found..], segment.seed) {
                visit(start + found as u64, header);
            }
        }
    }
    Ok(())
}

/// Whether some sector of the frame from `start` to `end` is unwritten, wholly or from some point on.
fn has_hole(segment: &Segment, start: u64, end: u64) -> io::Result<bool> {
    let mut from = start;
    while from < end {
        let bytes = segment.file.excerpt(from, SECTOR - from % SECTOR)?;
        if bytes.iter().rev().take(SHORTEST_HOLE).all(|&byte| byte == 0) {
            return Ok(true);
        }
        from += bytes.len() as u64;
    }
    Ok(false)
}

impl Flaw {
    /// Whether a server may cut the log here by itself.
    pub fn is_tolerated(&self, config: &Config) -> bool {
        if self.is_torn { config.aof_load_truncated } else { self.rest <= config.aof_load_corrupt_tail_max_size }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let what = if self.is_torn { "has a torn tail" } else { "is damaged" };
        write!(f, "{} {what} at offset {}, {} bytes before the end of the log", self.path.display(), self.at, self.rest)
    }
}
