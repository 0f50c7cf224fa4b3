//! Becoming a replica or a primary, and what each refuses. Changing a role is exclusive work.

use anyhow::Result as Outcome;
use tracing::{info, warn};

use super::row::STALE;
use super::{Command, Context, Engine, feeds, state};
use crate::config::{Config, Origin, Primary};
use crate::keyspace::{Conditions, Dataset, Db, History, Position, StreamId};
use crate::protocol::{Error, Result};
use crate::rdb::Summary;
use crate::replication::{Status, Upstream};

const READ_ONLY: Error = Error::new("READONLY You can't write against a read only replica.");
const TOO_FEW_REPLICAS: Error = Error::new("NOREPLICAS Not enough good replicas to write.");
const LINK_DOWN: Error = Error::new("MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.");
pub const DEMOTED: Error =
    Error::new("UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)");

impl Context<'_, '_> {
    pub fn check_role(&self, command: &Command, writes: bool) -> Result<()> {
        let (conditions, config) = (self.db.conditions(), self.db.config());
        if writes && conditions.contains(Conditions::TOO_FEW_REPLICAS) {
            Err(TOO_FEW_REPLICAS)
        } else if writes && conditions.contains(Conditions::REPLICA) && config.replica_read_only {
            Err(READ_ONLY)
        } else if conditions.contains(Conditions::LINK_DOWN)
            && !config.replica_serve_stale_data
            && !command.row.has(STALE)
        {
            Err(LINK_DOWN)
        } else {
            Ok(())
        }
    }
}

impl Engine {
    pub fn is_replica(&self) -> bool {
        self.keyspace.journal.conditions().contains(Conditions::REPLICA)
    }

    /// Takes the configured role, once data that stands at `position` has been loaded.
    pub fn take_up_role(&self, db: &mut Db, position: Option<Position>) {
        let is_replica = db.config().replicaof.is_some();
        let position = position.filter(|position| position.database < db.config().databases);
        db.edit_history(is_replica, |history| {
            let Some(position) = position else { return };
            history.start_at(position);
            // Replicas may have records that a power cut took from the log, so new ones must not pass for those.
            if !is_replica {
                history.rename(StreamId::default());
            }
        });
        self.replication.update(db.time(), |status| status.alone_since = db.time());
    }

    pub fn follow(&self, db: &mut Db, primary: Primary) {
        info!(host = ?primary.host, port = primary.port, "Following a primary");
        if db.config().replicaof.is_none() {
            // A blocked command would take its element from the replica alone, so it fails.
            self.clients.all().iter().for_each(|client| _ = self.unblock(db, client, Some(DEMOTED)));
        }
        // What the transaction under way has changed will be in no stream.
        let has_diverged = db.has_records();
        db.edit_history(true, if has_diverged { History::stop } else { |_: &mut History| {} });
        self.start_term(db, Some(primary));
    }

    pub fn promote(&self, db: &mut Db) {
        info!("This server is now a primary");
        db.edit_history(false, |history| history.rename(StreamId::default()));
        self.replication.update(db.time(), Status::drop_replicas);
        self.start_term(db, None);
        if let Err(error) = feeds::create_configured(db) {
            warn!("{error:#}");
        }
        self.keyspace.forget_own_deadlines();
        self.keyspace.alarm.ring();
    }

    /// Goes on with the stream where it broke off, under the name that the primary now has for it.
    pub fn resume(&self, db: &mut Db, id: StreamId) {
        if db.position().is_some_and(|position| position.id != id) {
            db.edit_history(true, |history| history.rename(id));
            self.replication.update(db.time(), Status::drop_replicas);
        }
    }

    /// Replaces the data with the primary's, which stands at `position`. The caller holds `snapshot_turn`.
    pub fn adopt(&self, db: &mut Db, dataset: Dataset, summary: &Summary, position: Position) -> Outcome<()> {
        // The files keep the old data whole, until the keeper has written the new.
        self.log.stop();
        self.board.ask(|status| status.rewrite.is_wanted |= db.config().appendonly);
        self.replication.update(db.time(), Status::drop_replicas);
        self.keyspace.forget_own_deadlines();
        db.start_replay();
        db.install(dataset);
        let outcome = state::restore_fields(self, db, &summary.aux);
        db.end_replay();
        db.count_changes(summary.keys.max(1));
        db.edit_history(true, |history| if outcome.is_ok() { history.start_at(position) } else { history.stop() });
        self.finish_unit(db);
        outcome
    }

    /// Where a snapshot that begins now stands. On a primary, the stream is kept from here on.
    pub fn share_from_here(&self, db: &mut Db) -> Option<Position> {
        if db.config().replicaof.is_none() {
            db.edit_history(false, |history| {
                if !history.is_kept() {
                    history.start_at(history.end());
                }
            });
        }
        db.position()
    }

    pub fn drop_unused_history(&self, db: &mut Db) {
        if self.is_history_unused() {
            info!("Dropped the replication backlog, which no replica has used for repl-backlog-ttl seconds");
            db.edit_history(false, History::stop);
        }
    }

    /// Whether a primary keeps the stream, and has had no replica for `repl-backlog-ttl`.
    pub fn is_history_unused(&self) -> bool {
        let (ttl, status) = (self.config().repl_backlog_ttl, self.replication.status());
        self.keyspace.journal.conditions().contains(Conditions::SHARING)
            && status.replicas.is_empty()
            && (1..=status.alone_since.until(self.now()).as_secs()).contains(&ttl)
    }

    /// Has the replicas say how far they are, unless a question that follows `offset` is on its way.
    pub fn ask_for_acks(&self, db: &mut Db, offset: u64) {
        if self.replication.status().asked_at < Some(offset) {
            let end = self.keyspace.journal.history(History::end).offset;
            self.replication.update(db.time(), |status| status.asked_at = Some(end));
            db.signal(&[b"REPLCONF", b"GETACK", b"*"]);
        }
    }

    fn start_term(&self, db: &mut Db, primary: Option<Primary>) {
        self.replication.start_term(primary.clone().map(Upstream::new), db.time());
        let mut config = Config { replicaof: primary, ..db.config().clone() };
        config.sources.set_origin("replicaof", Origin::ConfigSet);
        self.reconfigure(db, config);
    }
}
