//! The change log: every change as a command that repeats it exactly, in one total order.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};

use parking_lot::Mutex;

use crate::memory::{self, Exemption};
use crate::protocol::encode_command;

#[derive(Default)]
pub struct Journal {
    conditions: AtomicU32,
    /// Written only while `tail` is held.
    end: AtomicU64,
    tail: Mutex<Tail>,
}

bitflags::bitflags! {
    /// What decides whether data may change, and what follows if it does. A turn reads these once, as it starts.
    #[derive(Clone, Copy)]
    pub struct Conditions: u32 {
        const RECORDING = 1 << 0;
        const LOADING = 1 << 1;
        /// Writes wait, and overdue keys are hidden instead of removed.
        const PAUSED = 1 << 16;
        /// Only a turn has this: its client's lookups leave no stamps.
        const NO_TOUCH = 1 << 17;
        /// Records cannot be stored. Writes are refused, and overdue keys are hidden instead of removed.
        const LOG_FAILS = 1 << 2;
        const SAVES_FAIL = 1 << 3;
        /// Only a turn has this: see [`Db::start_replay`](super::Db::start_replay).
        const REPLAYING = 1 << 4;
        /// Only a turn has this: see [`Db::suspend`](super::Db::suspend).
        const BUSY = 1 << 15;
    }
}

#[derive(Default)]
struct Tail {
    bytes: Vec<u8>,
    exemption: Exemption,
    /// The database that a reader of the log has selected by its end.
    database: Option<usize>,
}

/// The records of one command or transaction, which enter the log together.
#[derive(Default)]
pub(super) struct Unit {
    bytes: Vec<u8>,
    records: usize,
    first_database: usize,
    last_database: usize,
}

impl Journal {
    /// Nothing is recorded until something reads the log. From here on, the records can be read by themselves: they
    /// start by selecting their database. For exclusive work, once all earlier records have been taken.
    pub fn start_at(&self, offset: u64) {
        *self.tail.lock() = Tail::default();
        self.end.store(offset, Release);
        self.set_condition(Conditions::RECORDING, true);
    }

    /// For exclusive work.
    pub fn stop(&self) {
        self.set_condition(Conditions::RECORDING, false);
        *self.tail.lock() = Tail::default();
    }

    /// The offset after the last record. Offsets count bytes.
    #[inline]
    pub fn end(&self) -> u64 {
        self.end.load(Acquire)
    }

    /// The records since the last call, in RESP. The next ones go into `empty`.
    pub fn exchange(&self, empty: Vec<u8>) -> Vec<u8> {
        let mut tail = self.tail.lock();
        tail.exemption.set(empty.capacity());
        std::mem::replace(&mut tail.bytes, empty)
    }

    /// Gives back the room that a burst of records has left.
    pub fn shrink(&self) {
        let tail = &mut *self.tail.lock();
        tail.bytes.shrink_to_fit();
        tail.exemption.set(tail.bytes.capacity());
    }

    #[inline]
    pub fn conditions(&self) -> Conditions {
        Conditions::from_bits_retain(self.conditions.load(Acquire))
    }

    pub fn set_condition(&self, condition: Conditions, holds: bool) {
        match (self.conditions().contains(condition), holds) {
            (false, true) => _ = self.conditions.fetch_or(condition.bits(), Release),
            (true, false) => _ = self.conditions.fetch_and(!condition.bits(), Release),
            _ => {}
        }
    }

    /// Returns the offset after the unit's records, if it has any.
    #[inline]
    pub(super) fn commit(&self, unit: &mut Unit) -> Option<u64> {
        (unit.records > 0).then(|| self.append(unit))
    }

    #[inline(never)]
    fn append(&self, unit: &mut Unit) -> u64 {
        let mut tail = self.tail.lock();
        let before = tail.bytes.len();
        if tail.database.replace(unit.last_database) != Some(unit.first_database) {
            select(&mut tail.bytes, unit.first_database);
        }
        if unit.records > 1 {
            tail.bytes.extend_from_slice(b"*1\r\n$5\r\nMULTI\r\n");
        }
        tail.bytes.extend_from_slice(&unit.bytes);
        if unit.records > 1 {
            tail.bytes.extend_from_slice(b"*1\r\n$4\r\nEXEC\r\n");
        }
        let end = self.end.load(Relaxed) + (tail.bytes.len() - before) as u64;
        self.end.store(end, Release);
        let capacity = tail.bytes.capacity();
        tail.exemption.set(capacity);
        drop(tail);
        unit.records = 0;
        memory::recycle(&mut unit.bytes);
        end
    }
}

impl Unit {
    pub fn is_empty(&self) -> bool {
        self.records == 0
    }

    pub fn push(&mut self, database: usize, command: &[&[u8]]) {
        if self.records == 0 {
            self.first_database = database;
        } else if database != self.last_database {
            select(&mut self.bytes, database);
        }
        self.last_database = database;
        self.records += 1;
        encode_command(&mut self.bytes, command.iter().copied());
    }
}

fn select(log: &mut Vec<u8>, database: usize) {
    encode_command(log, [b"SELECT", itoa::Buffer::new().format(database).as_bytes()].into_iter());
}
