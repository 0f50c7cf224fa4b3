//! A replica, as its primary sees it.

use std::sync::Arc;

use crate::clock::Time;
use crate::config::Primary;
use crate::pubsub::Mailbox;

/// What a connection has said with REPLCONF, and then asked for.
#[derive(Clone, Default)]
pub struct Handshake {
    pub host: Option<String>,
    pub port: u16,
    /// It can read a snapshot whose end is marked, and so need not be told its length first.
    pub reads_marked_end: bool,
    /// It wants to be told the stream's name when it resumes.
    pub knows_renaming: bool,
    /// It takes a backup, and wants no stream after the snapshot.
    pub wants_only_snapshot: bool,
    pub omits_keys: bool,
    pub omits_functions: bool,
    /// With this, the connection stops taking commands and carries the stream.
    pub request: Option<Request>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Request {
    /// The stream, from where the replica left it.
    Resume,
    /// A snapshot with its position, and then the stream.
    Full,
    /// As `Full`, for SYNC, whose client knows no positions and never acknowledges.
    Legacy,
}

pub struct Replica {
    pub client: u64,
    pub mailbox: Arc<Mailbox>,
    /// Where it says that it listens.
    pub address: Primary,
    pub phase: Phase,
    /// Not so a client of SYNC, or one that takes a backup.
    pub will_acknowledge: bool,
    /// How far it has applied the stream, and how far it has that on its disk.
    pub acknowledged: Option<u64>,
    pub synced: Option<u64>,
    pub heard_at: Time,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    AwaitsSnapshot,
    ReceivesSnapshot,
    Online,
}

impl Replica {
    /// Seconds since it last acknowledged.
    pub fn lag(&self, now: Time) -> u64 {
        if self.phase == Phase::Online { self.heard_at.until(now).as_secs() } else { 0 }
    }
}
