//! The change log: every change as a command that repeats it exactly, in one total order.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};

use parking_lot::Mutex;

use super::History;
use crate::memory::{self, Exemption};
use crate::protocol::encode_command;

/// The record that ends a unit of several.
pub const EXEC: &[u8] = b"*1\r\n$4\r\nEXEC\r\n";

#[derive(Default)]
pub struct Journal {
    conditions: AtomicU32,
    /// A copy of the tail's, for those who do not hold it.
    end: AtomicU64,
    pub(super) tail: Mutex<Tail>,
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
        /// The server follows a primary, which alone expires keys.
        const REPLICA = 1 << 10;
        /// A replica that is not in touch with its primary.
        const LINK_DOWN = 1 << 11;
        /// A primary whose records enter the history, for replicas.
        const SHARING = 1 << 12;
        /// A primary with fewer replicas in touch than `min-replicas-to-write`.
        const TOO_FEW_REPLICAS = 1 << 13;
        /// A replaying turn whose records come from the primary, so that their events are news.
        const FOLLOWING = 1 << 14;
    }
}

#[derive(Default)]
pub(super) struct Tail {
    /// The records that the log has yet to take, if it is on.
    bytes: Vec<u8>,
    is_logged: bool,
    exemption: Exemption,
    pub end: u64,
    /// The database that every reader has selected by the end, if that is known.
    pub database: Option<usize>,
    pub history: History,
    pub is_replica: bool,
    /// Since the offset `in_step_from`, the log and the stream have had the same bytes.
    pub is_in_step: bool,
    pub in_step_from: u64,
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
        self.change(|tail| {
            (tail.bytes, tail.is_logged, tail.end) = (Vec::new(), true, offset);
            tail.note_position(tail.history.position());
        });
    }

    /// The log takes no more records. For exclusive work.
    pub fn stop(&self) {
        self.change(|tail| (tail.bytes, tail.is_logged) = (Vec::new(), false));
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
        let is_shared = tail.shares_own();
        if tail.database.replace(unit.last_database) != Some(unit.first_database) {
            let mut record = Vec::new();
            select(&mut record, unit.first_database);
            tail.put(&record, is_shared);
        }
        if unit.records > 1 {
            tail.put(b"*1\r\n$5\r\nMULTI\r\n", is_shared);
            unit.bytes.extend_from_slice(EXEC);
        }
        tail.put(&unit.bytes, is_shared);
        if is_shared {
            tail.history.end.database = unit.last_database;
        }
        let end = self.publish(&mut tail);
        drop(tail);
        unit.records = 0;
        memory::recycle(&mut unit.bytes);
        end
    }

    /// Returns the offset after whatever the edit adds.
    pub(super) fn change(&self, edit: impl FnOnce(&mut Tail)) -> u64 {
        let mut tail = self.tail.lock();
        edit(&mut tail);
        let is_sharing = tail.history.is_kept() && !tail.is_replica;
        self.set_condition(Conditions::SHARING, is_sharing);
        self.set_condition(Conditions::RECORDING, is_sharing || tail.is_logged);
        self.publish(&mut tail)
    }

    #[inline]
    fn publish(&self, tail: &mut Tail) -> u64 {
        self.end.store(tail.end, Release);
        tail.exemption.set(tail.bytes.capacity());
        tail.end
    }
}

impl Tail {
    #[inline(always)]
    pub fn put(&mut self, records: &[u8], is_shared: bool) {
        self.end += records.len() as u64;
        if self.is_logged {
            self.bytes.extend_from_slice(records);
        }
        if is_shared {
            self.history.push(records);
        }
    }
}

impl Unit {
    pub fn is_empty(&self) -> bool {
        self.records == 0
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len()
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
