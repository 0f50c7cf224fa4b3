//! What ACL LOG and INFO show of refusals.

use std::collections::VecDeque;

use crate::clock::Millis;

/// A refusal is counted in an equal entry that is among this many of the latest, and no older than this.
const GROUPED_ENTRIES: usize = 10;
const GROUPED_MILLIS: u64 = 60_000;
/// Clients choose the names in an entry, so no more than this is kept of each.
const MAX_NAME: usize = 4096;

/// Of several selectors' refusals, the greatest is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Auth,
    Command,
    Key,
    Channel,
    Certificate,
}

/// Where a command was about to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    TopLevel,
    Transaction,
    Script,
}

#[derive(PartialEq, Eq)]
pub struct Incident {
    pub reason: Reason,
    pub scope: Scope,
    /// The command, key or channel.
    pub object: Box<[u8]>,
    pub username: Box<[u8]>,
}

pub struct Entry {
    pub incident: Incident,
    pub id: u64,
    pub count: u64,
    pub created: Millis,
    pub updated: Millis,
    /// The latest client, as CLIENT INFO shows it.
    pub client: Vec<u8>,
}

#[derive(Default)]
pub struct Log {
    /// The latest comes first.
    pub entries: VecDeque<Entry>,
    /// Since the start, by [`Reason`].
    pub denials: [u64; 5],
    next_id: u64,
}

impl Incident {
    pub fn new(reason: Reason, scope: Scope, object: &[u8], username: &[u8]) -> Incident {
        let [object, username] = [object, username].map(|name| name[..name.len().min(MAX_NAME)].into());
        Incident { reason, scope, object, username }
    }
}

impl Log {
    pub fn record(&mut self, incident: Incident, client: Vec<u8>, now: Millis, capacity: usize) {
        self.denials[incident.reason as usize] += 1;
        let repeats = |entry: &Entry| entry.incident == incident && entry.updated.abs_diff(now) <= GROUPED_MILLIS;
        let earlier = self.entries.iter().take(GROUPED_ENTRIES).position(repeats);
        let entry = match earlier.and_then(|index| self.entries.remove(index)) {
            Some(earlier) => Entry { count: earlier.count + 1, updated: now, client, ..earlier },
            None => {
                self.next_id += 1;
                Entry { incident, id: self.next_id - 1, count: 1, created: now, updated: now, client }
            }
        };
        self.entries.push_front(entry);
        self.entries.truncate(capacity);
    }
}

impl Reason {
    pub fn name(self) -> &'static str {
        ["auth", "command", "key", "channel", "tls-cert"][self as usize]
    }
}

impl Scope {
    pub fn name(self) -> &'static str {
        ["toplevel", "multi", "lua"][self as usize]
    }
}
