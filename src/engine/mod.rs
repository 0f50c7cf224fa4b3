//! Runs requests against the keyspace: bytes in, bytes out, with no socket in sight.

mod blocking;
mod clients;
mod dispatch;
mod eviction;
mod migration;
pub mod row;
mod session;
mod table;
mod timers;
mod transaction;
mod turn;

use std::sync::Arc;

use tokio::sync::watch;

pub use self::clients::{Client, Clients, Peer, Profile};
pub use self::dispatch::Context;
pub use self::eviction::Eviction;
pub use self::migration::{Destination, Migration};
pub use self::session::Session;
pub use self::table::{Command, CommandTable};
pub use self::transaction::Transaction;
pub use self::turn::{Next, Turn};
use crate::clock::Time;
use crate::config::Config;
use crate::keyspace::{Db, Keyspace, Ticket};

pub struct Engine {
    pub keyspace: Keyspace,
    pub commands: &'static CommandTable,
    pub clients: Clients,
    pub started: Time,
    /// Forty random hexadecimal digits, by which monitors notice a restart.
    pub run_id: String,
    pub eviction: Eviction,
    clock: Box<dyn Fn() -> Time + Send + Sync>,
    /// The settings for those outside a turn. Inside one, `Db::config` is free.
    config: watch::Sender<Arc<Config>>,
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
        let config = Arc::new(config);
        Engine {
            keyspace: Keyspace::new(Arc::clone(&config), threads),
            commands,
            clients: Clients::default(),
            started: clock(),
            run_id: (0..40).map(|_| fastrand::digit(16)).collect(),
            eviction: Eviction::default(),
            clock: Box::new(clock),
            config: watch::Sender::new(config),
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

    pub fn config_changes(&self) -> watch::Receiver<Arc<Config>> {
        self.config.subscribe()
    }

    /// For exclusive work.
    pub fn reconfigure(&self, db: &mut Db, config: Config) {
        let config = Arc::new(config);
        db.set_config(Arc::clone(&config));
        self.config.send_replace(config);
        self.start_eviction();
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
}
