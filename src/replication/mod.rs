//! What a server knows of its replicas and of its primary. `docs/replication.md` says what is promised.
//!
//! The stream itself is the journal's (`keyspace/history.rs`), roles change in `engine/roles.rs`, and the sockets are
//! in `server/replication`.

mod replica;
mod upstream;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::watch;

pub use self::replica::{Handshake, Phase, Replica, Request};
pub use self::upstream::{Failover, LinkState, Upstream};
use crate::clock::Time;
use crate::config::Config;
use crate::keyspace::{Conditions, Journal, Position};

pub struct Replication {
    journal: Arc<Journal>,
    status: watch::Sender<Status>,
    /// Counts the changes of primary. A link serves one term.
    term: watch::Sender<u64>,
    /// The expiry thread has yet to notice a promotion.
    was_promoted: AtomicBool,
}

#[derive(Default)]
pub struct Status {
    /// In the order that they came.
    pub replicas: Vec<Replica>,
    /// When a replica last left, or the server became a primary.
    pub alone_since: Time,
    /// The offset in the stream at which replicas were last asked to acknowledge.
    pub asked_at: Option<u64>,
    /// On a replica.
    pub upstream: Option<Upstream>,
    pub failover: Option<Failover>,
    /// A shutdown is waiting for the replicas to catch up.
    pub is_leaving: bool,
    pub syncs: Syncs,
    /// `min-replicas-to-write` and `min-replicas-max-lag`, unless either is off.
    quorum: Option<(usize, u64)>,
}

/// How replicas' requests have been answered.
#[derive(Clone, Copy, Default)]
pub struct Syncs {
    pub full: u64,
    pub resumed: u64,
    pub not_resumed: u64,
}

impl Replication {
    pub fn new(journal: Arc<Journal>, config: &Config, now: Time) -> Replication {
        let status = Status { upstream: config.replicaof.clone().map(Upstream::new), ..Status::default() };
        let (status, term) = (watch::Sender::new(status), watch::Sender::new(0));
        let replication = Replication { journal, status, term, was_promoted: false.into() };
        replication.configure(config, now);
        replication
    }

    pub fn configure(&self, config: &Config, now: Time) {
        self.journal.resize_history(config.repl_backlog_size);
        let quorum = (config.min_replicas_to_write, config.min_replicas_max_lag);
        self.update(now, |status| status.quorum = Some(quorum).filter(|&(count, lag)| count > 0 && lag > 0));
    }

    pub fn status(&self) -> watch::Ref<'_, Status> {
        self.status.borrow()
    }

    /// Edits the status, and brings the conditions that follow from it up to date.
    pub fn update<R>(&self, now: Time, edit: impl FnOnce(&mut Status) -> R) -> R {
        let mut result = None;
        self.status.send_modify(|status| {
            result = Some(edit(status));
            let is_down = status.upstream.as_ref().is_some_and(|upstream| upstream.state != LinkState::Connected);
            let is_short = status.quorum.is_some_and(|(count, _)| status.in_touch(now) < Some(count));
            self.journal.set_condition(Conditions::LINK_DOWN, is_down);
            self.journal.set_condition(Conditions::TOO_FEW_REPLICAS, is_short && status.upstream.is_none());
        });
        result.expect("the edit has run")
    }

    /// Waits until `look` finds something.
    pub async fn until<R>(&self, mut look: impl FnMut(&Status) -> Option<R>) -> R {
        let mut found = None;
        // The sender is in `self`, so the wait cannot fail.
        _ = self
            .status
            .subscribe()
            .wait_for(|status| {
                found = look(status);
                found.is_some()
            })
            .await;
        found.expect("the wait has ended")
    }

    pub fn update_replica(&self, client: u64, now: Time, edit: impl FnOnce(&mut Replica)) {
        self.update(now, |status| status.replicas.iter_mut().find(|replica| replica.client == client).map(edit));
    }

    /// Holds the stream from `position` on for a replica, unless that has left meanwhile.
    pub fn start_reading(&self, client: u64, position: Position) {
        let status = self.status();
        if status.replicas.iter().any(|replica| replica.client == client) {
            self.journal.add_reader(client, position.id, position.offset);
        }
    }

    pub fn detach(&self, client: u64, now: Time) {
        self.update(now, |status| {
            if status.replicas.extract_if(.., |replica| replica.client == client).count() > 0 {
                status.alone_since = now;
            }
            self.journal.remove_reader(client);
        });
    }

    pub fn term(&self) -> u64 {
        *self.term.borrow()
    }

    pub fn terms(&self) -> watch::Receiver<u64> {
        self.term.subscribe()
    }

    /// Ends the link to the primary, and starts one to `upstream`. For exclusive work.
    pub fn start_term(&self, upstream: Option<Upstream>, now: Time) {
        self.was_promoted.store(upstream.is_none(), Relaxed);
        self.update(now, |status| {
            (status.upstream, status.alone_since, status.asked_at) = (upstream, now, None);
            self.term.send_modify(|term| *term += 1);
        });
    }

    /// Says, once, that the server has become a primary.
    pub fn take_promotion(&self) -> bool {
        self.was_promoted.load(Relaxed) && self.was_promoted.swap(false, Relaxed)
    }

    pub fn reset_counters(&self) {
        self.status.send_modify(|status| status.syncs = Syncs::default());
    }
}

impl Status {
    /// How many replicas count towards `min-replicas-to-write`, if that is on.
    pub fn in_touch(&self, now: Time) -> Option<usize> {
        let (_, most) = self.quorum?;
        Some(self.replicas.iter().filter(|replica| replica.acknowledged.is_some() && replica.lag(now) <= most).count())
    }

    /// How many replicas have applied the stream up to `offset`.
    pub fn acknowledged(&self, offset: u64) -> usize {
        self.replicas.iter().filter(|replica| replica.acknowledged >= Some(offset)).count()
    }

    /// How many have it on their disks.
    pub fn synced(&self, offset: u64) -> usize {
        self.replicas.iter().filter(|replica| replica.synced >= Some(offset)).count()
    }

    /// Closes the links of all replicas, whose stream has been replaced or renamed. They connect again.
    pub fn drop_replicas(&mut self) {
        self.replicas.drain(..).for_each(|replica| replica.mailbox.close());
    }
}
