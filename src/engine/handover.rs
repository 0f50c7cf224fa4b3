//! A primary's two orderly ends, FAILOVER and SHUTDOWN. Both hold writes back until replicas have all of the stream.

use std::thread;
use std::time::{Duration, Instant};

use tracing::{info, warn};

use super::{Engine, Hold, PausedBy};
use crate::clock::NEVER;
use crate::keyspace::{Db, History};
use crate::replication::Failover;
use crate::storage::Shutdown;

const POLL_INTERVAL: Duration = Duration::from_millis(5);

impl Engine {
    /// Holds writes back until [`Engine::end_failover`].
    pub fn begin_failover(&self, db: &mut Db, failover: Failover) {
        info!(target = ?failover.target, "FAILOVER has begun");
        self.replication.update(db.time(), |status| status.failover = Some(failover));
        self.pause(PausedBy::Failover, Hold::Writes, NEVER);
        self.ask_for_acks(db, u64::MAX);
    }

    /// Lets writes go on, as a replica or, if the failover has failed, as the primary again.
    pub fn end_failover(&self, db: &mut Db, failure: Option<&str>) {
        if self.replication.update(db.time(), |status| status.failover.take()).is_none() {
            return;
        }
        if let Some(cause) = failure {
            warn!(cause, "FAILOVER was abandoned");
            if db.config().replicaof.is_some() {
                self.promote(db);
            }
        }
        self.unpause(PausedBy::Failover);
    }

    /// Gives the replicas up to `shutdown-timeout` to catch up. Returns the options of the last SHUTDOWN, or `None` if
    /// that was ABORT. For a thread of its own.
    pub fn await_replicas(&self, mut options: Shutdown) -> Option<Shutdown> {
        let (patience, started) = (Duration::from_secs(self.config().shutdown_timeout), Instant::now());
        if options.now || self.replication.status().replicas.is_empty() {
            return Some(options);
        }
        let mut db = self.enter_alone();
        self.pause(PausedBy::Shutdown, Hold::Writes, NEVER);
        self.replication.update(db.time(), |status| status.is_leaving = true);
        let end = self.keyspace.journal.history(History::end).offset;
        self.ask_for_acks(&mut db, end);
        drop(db);
        let is_leaving = || self.replication.status().is_leaving;
        while self.is_ahead_of_replicas(end) && !options.now && started.elapsed() < patience && is_leaving() {
            thread::sleep(POLL_INTERVAL);
            options = self.board.update(|status| status.shutdown.take()).unwrap_or(options);
        }
        if !self.stop_leaving() {
            info!("The shutdown was aborted");
            self.unpause(PausedBy::Shutdown);
            return None;
        } else if self.is_ahead_of_replicas(end) {
            warn!("Shutting down although a replica lacks the last writes");
        }
        Some(options)
    }

    /// Ends a shutdown's wait for replicas, and says whether there was one.
    pub fn stop_leaving(&self) -> bool {
        self.replication.update(self.now(), |status| std::mem::take(&mut status.is_leaving))
    }

    /// One that is still taking its snapshot counts too.
    fn is_ahead_of_replicas(&self, offset: u64) -> bool {
        self.replication
            .status()
            .replicas
            .iter()
            .any(|replica| replica.will_acknowledge && replica.acknowledged < Some(offset))
    }
}
