//! The sparse form: runs of equal registers.
//!
//! ```text
//! 00llllll            up to 64 zeros
//! 01llllll llllllll   up to 16,384 zeros
//! 1rrrrrll            up to 4 registers with a rank of up to 32
//! ```
//! Lengths and ranks are stored less one. Neighbouring runs are joined when Redis would join them, so that the same
//! commands give the same bytes.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{Fault, REGISTERS};
use crate::collections::packed::Buffer;

const MAX_SHORT_ZEROS: usize = 64;
const MAX_RANKED: usize = 4;
const MAX_RANK: u8 = 32;
/// How many steps the search for runs to join takes after an edit.
const JOIN_STEPS: usize = 5;

#[derive(Clone, Copy)]
pub struct Run {
    pub rank: u8,
    pub len: usize,
    /// The bytes of its code.
    size: usize,
}

/// Where a run's code starts, and the index of its first register.
#[derive(Clone, Copy, Default)]
struct Place {
    at: usize,
    first: usize,
}

/// Visits each run with the index of its first register. The runs must cover the registers exactly.
pub fn for_each_run(runs: &[u8], mut visit: impl FnMut(usize, Run)) -> Result<(), Fault> {
    let mut place = Place::default();
    while place.first < REGISTERS {
        let run = decode(runs, place.at).filter(|run| place.first + run.len <= REGISTERS).ok_or(Fault::Corrupt)?;
        visit(place.first, run);
        place = place.after(run);
    }
    if place.at == runs.len() { Ok(()) } else { Err(Fault::Corrupt) }
}

/// Edits a copy of the runs, which it makes at the first change.
pub struct Editor<'a> {
    pub runs: Cow<'a, [u8]>,
    limit: usize,
    /// The run before the one last visited, so that ascending indexes take one pass.
    resume: Place,
}

impl<'a> Editor<'a> {
    pub fn new(runs: &'a [u8], limit: usize) -> Result<Editor<'a>, Fault> {
        if runs.len() > 2 * REGISTERS {
            return Err(Fault::Corrupt);
        }
        Ok(Editor { runs: runs.into(), limit, resume: Place::default() })
    }

    /// Raises a register to at least `rank`. Returns false, with nothing changed, if only the dense form can.
    pub fn raise(&mut self, index: usize, rank: u8) -> Result<bool, Fault> {
        if rank > MAX_RANK {
            return Ok(false);
        }
        let (place, run) = self.seek(index).ok_or(Fault::Corrupt)?;
        if run.rank >= rank {
            return Ok(true);
        }
        let before = index - place.first;
        let parts = [(run.rank, before), (rank, 1), (run.rank, run.len - before - 1)];
        let mut codes = SmallVec::<[u8; 8]>::new();
        parts.into_iter().for_each(|(rank, len)| encode(&mut codes, rank, len));
        if codes.len() > run.size && self.runs.len() - run.size + codes.len() > self.limit {
            return Ok(false);
        }
        self.runs.to_mut().replace_span(place.at..place.at + run.size, &codes);
        join(self.runs.to_mut(), self.resume.at);
        Ok(true)
    }

    fn seek(&mut self, index: usize) -> Option<(Place, Run)> {
        let runs = &*self.runs;
        let is_ahead = decode(runs, self.resume.at).is_some_and(|run| index >= self.resume.after(run).first);
        let mut place = if is_ahead { self.resume } else { Place::default() };
        let mut previous = place;
        loop {
            let run = decode(runs, place.at)?;
            if index < place.first + run.len {
                self.resume = previous;
                return Some((place, run));
            }
            (previous, place) = (place, place.after(run));
        }
    }
}

impl Place {
    #[inline]
    fn after(self, run: Run) -> Place {
        Place { at: self.at + run.size, first: self.first + run.len }
    }
}

fn join(runs: &mut Vec<u8>, mut at: usize) {
    for _ in 0..JOIN_STEPS {
        let Some(run) = decode(runs, at) else { return };
        match decode(runs, at + run.size) {
            Some(next) if run.rank > 0 && next.rank == run.rank && run.len + next.len <= MAX_RANKED => {
                runs[at] += next.len as u8;
                runs.remove(at + 1);
            }
            _ => at += run.size,
        }
    }
}

#[inline]
fn decode(runs: &[u8], at: usize) -> Option<Run> {
    let code = *runs.get(at)?;
    if code >> 6 == 0b01 {
        let len = u16::from_be_bytes([code & 0x3f, *runs.get(at + 1)?]);
        return Some(Run { rank: 0, len: usize::from(len) + 1, size: 2 });
    }
    // The two short codes alternate unpredictably, so a branch between them would be slow.
    let is_ranked = code >= 0x80;
    let rank = std::hint::select_unpredictable(is_ranked, (code >> 2 & 0x1f) + 1, 0);
    Some(Run { rank, len: usize::from(std::hint::select_unpredictable(is_ranked, code & 3, code)) + 1, size: 1 })
}

fn encode(codes: &mut SmallVec<[u8; 8]>, rank: u8, len: usize) {
    match (rank, len) {
        (_, 0) => {}
        (0, ..=MAX_SHORT_ZEROS) => codes.push(len as u8 - 1),
        (0, _) => codes.extend((0x4000 | (len as u16 - 1)).to_be_bytes()),
        _ => codes.push(0x80 | (rank - 1) << 2 | (len as u8 - 1)),
    }
}
