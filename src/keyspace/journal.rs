//! The change log: every change as a command that repeats it exactly, in one total order.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::memory;
use crate::protocol::encode_command;

#[derive(Default)]
pub struct Journal {
    enabled: AtomicBool,
    tail: Mutex<Tail>,
}

#[derive(Default)]
struct Tail {
    bytes: Vec<u8>,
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
    /// Nothing is recorded until something reads the log.
    pub fn enable(&self) {
        self.enabled.store(true, Relaxed);
    }

    #[inline]
    pub fn is_enabled(&self) -> bool {
        self.enabled.load(Relaxed)
    }

    /// The records since the last call, in RESP.
    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut self.tail.lock().bytes)
    }

    #[inline]
    pub(super) fn commit(&self, unit: &mut Unit) {
        if unit.records > 0 {
            self.append(unit);
        }
    }

    #[inline(never)]
    fn append(&self, unit: &mut Unit) {
        let mut tail = self.tail.lock();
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
        drop(tail);
        unit.records = 0;
        memory::recycle(&mut unit.bytes);
    }
}

impl Unit {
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
