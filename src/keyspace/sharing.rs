//! The journal's part in replication: it feeds the [`History`], and keeps the log's place in the stream.
//!
//! The log has the stream's bytes, and a few of its own: a replica's local writes, and records that give a
//! [`Position`]. From such a record on, a reader of the log only has to count bytes to know where the data stands.

use std::task::{Poll, Waker};

use super::journal::Tail;
use super::{Conditions, Db, History, Journal, Position, StreamId};
use crate::protocol::encode_command;

impl Journal {
    pub fn history<R>(&self, read: impl FnOnce(&History) -> R) -> R {
        read(&self.tail.lock().history)
    }

    pub fn resize_history(&self, size: usize) {
        self.tail.lock().history.resize(size);
    }

    /// Holds the stream `id` from `offset` on for a client, or says that this part of it is not here.
    pub fn add_reader(&self, client: u64, id: StreamId, offset: u64) -> bool {
        self.tail.lock().history.add_reader(client, id, offset)
    }

    pub fn remove_reader(&self, client: u64) {
        self.tail.lock().history.remove_reader(client);
    }

    pub fn poll_unread(&self, client: u64, waker: &Waker) -> Poll<()> {
        self.tail.lock().history.poll_unread(client, waker)
    }

    /// Appends the next bytes for a reader, and gives the offset that the log must reach before they may leave.
    /// `None` means that the stream has been replaced or renamed.
    pub fn read(&self, client: u64, into: &mut Vec<u8>) -> Option<u64> {
        let mut tail = self.tail.lock();
        tail.history.read(client, into).then_some(tail.end)
    }

    /// The offset in the stream that a replica must reach to have the journal's records before `offset`.
    pub fn stream_offset(&self, offset: u64) -> u64 {
        let tail = self.tail.lock();
        tail.history.end.offset.saturating_sub(tail.end - offset.clamp(tail.in_step_from, tail.end))
    }
}

impl Db<'_> {
    /// Where the data stands in the stream, if it is in one. For exclusive work.
    pub fn position(&self) -> Option<Position> {
        self.keyspace.journal.history(History::position)
    }

    /// Changes the history, and whether the stream is a primary's that this server relays. For exclusive work.
    pub fn edit_history(&mut self, is_replica: bool, edit: impl FnOnce(&mut History)) {
        let journal = &self.keyspace.journal;
        journal.set_condition(Conditions::REPLICA, is_replica);
        journal.change(|tail| {
            edit(&mut tail.history);
            tail.is_replica = is_replica;
            tail.note_position(tail.history.position());
        });
        self.refresh_conditions();
    }

    /// Passes a command that changes no data on to the replicas, in the unit under way.
    #[inline]
    pub fn share(&mut self, command: &[&[u8]]) {
        if self.can_share() {
            self.log_aside(command);
        }
    }

    /// Sends the replicas a command about the link itself, at once.
    pub fn signal(&mut self, command: &[&[u8]]) {
        if self.can_share() {
            let mut record = Vec::new();
            encode_command(&mut record, command.iter().copied());
            self.keyspace.journal.change(|tail| tail.put(&record, true));
        }
    }

    /// Stores and passes on records from the primary that have just been applied, and that left `database` selected.
    pub fn relay(&mut self, records: &[u8], database: usize) {
        self.logged_to = self.keyspace.journal.change(|tail| {
            if !tail.is_in_step && tail.history.is_kept() {
                tail.note_position(tail.history.position());
            }
            tail.put(records, tail.history.is_kept());
            (tail.history.end.database, tail.database) = (database, None);
        });
    }

    /// The records wait for the log, so a failing disk would hold up a client that has written nothing.
    #[inline]
    fn can_share(&self) -> bool {
        self.conditions.contains(Conditions::SHARING) && !self.conditions.contains(Conditions::LOG_FAILS)
    }
}

impl Tail {
    /// Says whether the server's own next records enter the stream. If not, a reader of the log is told so.
    #[inline]
    pub(super) fn shares_own(&mut self) -> bool {
        if self.is_replica && self.is_in_step {
            self.note_position(None);
        }
        self.is_in_step
    }

    #[cold]
    pub(super) fn note_position(&mut self, position: Option<Position>) {
        if self.is_in_step || position.is_some() {
            let mut record = Vec::new();
            Position::write_record(position, &mut record);
            self.put(&record, false);
        }
        (self.is_in_step, self.in_step_from, self.database) = (position.is_some(), self.end, None);
    }
}
