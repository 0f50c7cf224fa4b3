//! Runs requests against the keyspace: bytes in, bytes out, with no socket in sight.

mod access;
mod anticipation;
mod blocking;
mod busy;
mod caching;
mod client_eviction;
mod client_line;
mod clients;
mod dispatch;
mod eviction;
pub mod feeds;
mod follower;
mod handover;
mod idle;
mod login;
mod migration;
mod modes;
pub mod observe;
mod pause;
mod replay;
mod roles;
pub mod row;
mod scripting;
mod session;
pub mod state;
mod table;
mod timers;
mod transaction;
mod turn;

use std::sync::{Arc, OnceLock};

use tokio::sync::watch;

pub use self::access::Attempt;
pub use self::busy::{Busy, LongRun, Visitor};
pub use self::clients::{Client, Clients, Link, Peer, Profile, Totals};
pub use self::dispatch::Context;
pub use self::eviction::Eviction;
pub use self::follower::Follower;
pub use self::idle::IdleWatch;
pub use self::login::Login;
pub use self::migration::{Destination, Migration};
pub use self::modes::Modes;
pub use self::pause::{Hold, PausedBy, Pauses};
pub use self::replay::Replay;
pub use self::roles::DEMOTED;
pub use self::scripting::Invocation;
pub use self::session::{Answer, Deferred, Session};
pub use self::table::{Command, CommandTable};
pub use self::transaction::Transaction;
pub use self::turn::{Next, Turn};
use crate::acl::{Acl, Users};
use crate::clock::{Clock, Time};
use crate::config::Config;
use crate::keyspace::{Db, Keyspace, Ticket};
use crate::replication::Replication;
use crate::script::Scripts;
use crate::storage::{Board, Log, Shutdown};

type Preparation = Box<dyn Fn(&Config) -> anyhow::Result<()> + Send + Sync>;

pub struct Engine {
    pub keyspace: Keyspace,
    pub log: Arc<Log>,
    pub board: Board,
    pub replication: Arc<Replication>,
    /// Taken before the gate by whoever takes a snapshot or replaces the data, since only one may at a time.
    pub snapshot_turn: parking_lot::Mutex<()>,
    pub commands: &'static CommandTable,
    pub clients: Clients,
    pub acl: Acl,
    pub scripts: Scripts,
    pub busy: Busy,
    pub started: Time,
    /// The bytes that were in use before there was any data or client.
    pub startup_memory: usize,
    /// Forty random hexadecimal digits, by which monitors notice a restart.
    pub run_id: String,
    pub eviction: Eviction,
    pub observers: observe::Observers,
    clock: Clock,
    /// The settings for those outside a turn. Inside one, `Db::config` is free.
    config: watch::Sender<Arc<Config>>,
    pauses: watch::Sender<Pauses>,
    on_new_settings: OnceLock<Preparation>,
    stopping: watch::Sender<bool>,
}

impl Engine {
    /// `threads` is how many threads may run commands at once.
    pub fn new(
        config: Config,
        commands: &'static CommandTable,
        threads: usize,
        clock: impl Fn() -> Time + Send + Sync + 'static,
    ) -> Engine {
        let (config, clock) = (Arc::new(config), Arc::new(clock) as Clock);
        let keyspace = Keyspace::new(Arc::clone(&config), threads, Arc::clone(&clock));
        Engine {
            log: Arc::new(Log::new(Arc::clone(&keyspace.journal), Arc::clone(&clock))),
            board: Board::default(),
            replication: Arc::new(Replication::new(Arc::clone(&keyspace.journal), &config, clock())),
            snapshot_turn: parking_lot::Mutex::default(),
            keyspace,
            commands,
            clients: Clients::default(),
            acl: Acl::new(Users::stock(&config)),
            scripts: Scripts::default(),
            busy: Busy::default(),
            started: clock(),
            startup_memory: crate::memory::used(),
            run_id: (0..40).map(|_| fastrand::digit(16)).collect(),
            eviction: Eviction::default(),
            observers: observe::Observers::default(),
            clock,
            config: watch::Sender::new(config),
            pauses: watch::Sender::default(),
            on_new_settings: OnceLock::new(),
            stopping: watch::Sender::new(false),
        }
    }

    #[inline]
    pub fn now(&self) -> Time {
        (self.clock)()
    }

    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.config.borrow())
    }

    /// An estimate of the bytes in use that are not keys and values.
    pub fn memory_overhead(&self) -> usize {
        self.startup_memory + self.clients.waiting_bytes().max(crate::memory::exempt())
    }

    pub fn config_changes(&self) -> watch::Receiver<Arc<Config>> {
        self.config.subscribe()
    }

    /// Registers the server's part in CONFIG SET, which may fail: opening the ports that new settings name.
    pub fn on_new_settings(&self, prepare: impl Fn(&Config) -> anyhow::Result<()> + Send + Sync + 'static) {
        assert!(self.on_new_settings.set(Box::new(prepare)).is_ok(), "an engine has one server");
    }

    /// If this succeeds, `reconfigure` must follow.
    pub fn prepare_for(&self, config: &Config) -> anyhow::Result<()> {
        self.on_new_settings.get().map_or(Ok(()), |prepare| prepare(config))
    }

    /// For exclusive work.
    pub fn reconfigure(&self, db: &mut Db, config: Config) {
        let (starts_log, config) = (config.appendonly && !db.config().appendonly, Arc::new(config));
        if config.requirepass != db.config().requirepass {
            self.require_password(&config.requirepass);
        }
        db.set_config(Arc::clone(&config));
        self.log.set_policy(config.appendfsync);
        self.replication.configure(&config, db.time());
        db.refresh_conditions();
        self.config.send_replace(config);
        self.start_eviction();
        self.board.ask(|status| status.rewrite.is_wanted |= starts_log);
    }

    /// Asks for an orderly end. The future completes only if that fails, and the server goes on.
    pub fn shut_down(&self, options: Shutdown) -> impl Future<Output = ()> + use<> {
        if self.board.status().loading.is_some() {
            self.stop();
        }
        let failures = self.board.ask(|status| {
            status.shutdown = Some(options);
            status.failed_shutdowns
        });
        let failure = self.board.until(move |status| status.failed_shutdowns > failures);
        async { _ = failure.await }
    }

    pub fn stop(&self) {
        self.stopping.send_replace(true);
    }

    pub fn is_stopping(&self) -> bool {
        *self.stopping.borrow()
    }

    pub async fn stopped(&self) {
        // The sender is in `self`, so the wait cannot fail.
        let _ = self.stopping.subscribe().wait_for(|&stopping| stopping).await;
    }

    /// Starts a turn. Without a ticket, this fails while exclusive work is under way.
    #[inline]
    pub fn enter<'a>(&'a self, ticket: Option<Ticket<'a>>) -> Option<Db<'a>> {
        self.keyspace.enter(ticket, self.now())
    }

    /// Takes the whole keyspace. For threads of their own, which may block.
    pub fn enter_alone(&self) -> Db<'_> {
        self.enter_alone_with(self.keyspace.blocking_ticket())
    }

    /// As `enter_alone`, for a task that has awaited its ticket.
    pub fn enter_alone_with<'a>(&'a self, ticket: Ticket<'a>) -> Db<'a> {
        let mut db = self.enter(Some(ticket)).expect("a ticket opens the gate");
        db.exclusive().expect("a ticket opens the gate");
        db
    }
}
