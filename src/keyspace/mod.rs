//! The data, and the one way to change it. No I/O happens here, and the time is given.

mod access;
mod alarm;
mod dataset;
mod db;
mod event;
mod eviction;
mod expiry;
mod feeds;
mod fields;
mod gate;
mod history;
mod journal;
mod own_deadlines;
mod position;
mod present;
mod primitives;
mod read;
mod reclaim;
mod record;
mod shard;
mod sharing;
mod snapshot;
mod suspend;
mod trackers;
mod tracking;
mod waiters;
mod watches;
mod whole;
mod write;

use std::sync::Arc;

pub use self::access::{Stamps, Usage};
pub use self::dataset::{Dataset, DatasetBuilder};
pub use self::db::Db;
pub use self::event::Event;
pub use self::feeds::{Events, FeedStatus, FormerRule, Rule};
pub use self::gate::{SHARDS, Ticket};
pub use self::history::History;
pub use self::journal::{Conditions, EXEC, Journal};
pub use self::position::{Position, StreamId};
pub use self::read::Lookup;
pub use self::reclaim::{discard, reclamation, reset_reclamation};
pub use self::snapshot::{Frozen, Snapshot, Walk};
pub use self::trackers::{Scope, Tracker, Trackers};
pub use self::waiters::{Caller, Owner, Wait, Waiter};
pub use self::watches::Watched;
pub use self::whole::Census;
pub use self::write::{Change, Deadline};
use self::{alarm::Alarm, gate::Gate, shard::Shard};
use crate::clock::Clock;
use crate::collections::entry::Entry;
pub use crate::collections::table::Key;
use crate::config::Config;
use crate::pubsub::{Courier, Hub};
use crate::stats::Stats;

pub struct Keyspace {
    gate: Gate<Globals, Local, Shard>,
    pub alarm: Alarm,
    present: present::Present,
    pub journal: Arc<Journal>,
    backlog: Arc<snapshot::Backlog>,
    own_deadlines: parking_lot::Mutex<own_deadlines::OwnDeadlines>,
}

/// What any command may read for free, and only exclusive work may change.
struct Globals {
    config: Arc<Config>,
    hub: Hub,
    feeds: feeds::Feeds,
    trackers: Trackers,
}

/// What a thread has to itself during its turn.
#[derive(Default)]
struct Local {
    stats: Stats,
    /// How many commands and expiries have changed data. Unlike `stats`, it is never reset.
    changes: u64,
    key_counts: whole::KeyCounts,
    rng: fastrand::Rng,
    courier: Courier,
    invalidations: tracking::Invalidations,
    eviction_pool: eviction::Pool,
    /// The log records of the unit of work under way.
    unit: journal::Unit,
    /// The hash fields that the change under way has named.
    fields: write::TouchedFields,
    outbox: feeds::Outbox,
    /// Stands in for a hash whose overdue fields cannot be removed yet.
    pruned: Option<Entry>,
    /// Keys with blocked clients that the unit has changed, each with its database.
    ready: std::collections::VecDeque<(usize, Box<[u8]>)>,
}

impl Keyspace {
    /// `threads` is how many threads may run commands at once.
    pub fn new(config: Arc<Config>, threads: usize, clock: Clock) -> Keyspace {
        let (hub, feeds, trackers) = Default::default();
        let gate = Gate::new(Globals { config, hub, feeds, trackers }, threads);
        Keyspace {
            gate,
            alarm: Alarm::default(),
            present: present::Present::new(clock),
            journal: Arc::default(),
            backlog: Arc::default(),
            own_deadlines: Default::default(),
        }
    }

    pub async fn ticket(&self) -> Ticket<'_> {
        self.gate.ticket().await
    }

    pub fn blocking_ticket(&self) -> Ticket<'_> {
        self.gate.blocking_ticket()
    }
}
