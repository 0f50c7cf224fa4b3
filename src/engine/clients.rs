//! The connected clients, as other clients and INFO see them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Command, Modes};
use crate::clock::Millis;
use crate::keyspace::{Db, Waiter};
use crate::protocol::{Error, Protocol};
use crate::pubsub::Mailbox;

#[derive(Default)]
pub struct Clients {
    by_id: Mutex<BTreeMap<u64, Arc<Client>>>,
    last_id: AtomicU64,
    last_http_warning: AtomicI64,
    pub counters: Counters,
}

/// Rare events, counted outside any turn. CONFIG RESETSTAT zeroes them.
#[derive(Default)]
pub struct Counters {
    pub accepted: AtomicU64,
    pub rejected: AtomicU64,
    pub cut_off_for_input: AtomicU64,
    pub cut_off_for_output: AtomicU64,
    pub evicted: AtomicU64,
    /// Those cut off for their output while expiry events waited for them.
    pub listeners_cut_off: AtomicU64,
    /// The traffic of clients that have left, less that of all clients before the last reset.
    departed: Mutex<Totals>,
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub commands: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
}

/// The ends of a connection.
#[derive(Clone, Default)]
pub struct Peer {
    pub address: String,
    pub local_address: String,
    pub fd: i32,
    /// On the loopback interface or the Unix socket.
    pub is_local: bool,
    pub is_unix: bool,
    /// The common name in its TLS certificate, if `tls-auth-clients-user` asks for it.
    pub certificate_name: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct Client {
    pub id: u64,
    pub peer: Peer,
    pub connected_at: Millis,
    pub mailbox: Arc<Mailbox>,
    pub profile: Mutex<Profile>,
    pub traffic: Traffic,
}

/// Written only by the client's own connection.
#[derive(Default)]
pub struct Traffic {
    pub commands: AtomicU64,
    pub bytes_in: AtomicU64,
    pub bytes_out: AtomicU64,
    pub input_waiting: AtomicUsize,
    pub input_room: AtomicUsize,
    pub output_waiting: AtomicUsize,
    pub last_active: AtomicI64,
}

/// A session's state as of the end of its last turn, so exclusive work sees it exactly.
#[derive(Default)]
pub struct Profile {
    pub name: Vec<u8>,
    pub user: Arc<[u8]>,
    pub library_name: Vec<u8>,
    pub library_version: Vec<u8>,
    pub database: usize,
    pub protocol: Protocol,
    pub last_command: Option<&'static Command>,
    /// By `TopicKind`.
    pub subscriptions: [usize; 3],
    /// Commands queued since MULTI.
    pub queued: Option<usize>,
    pub queued_bytes: usize,
    pub watched: usize,
    pub modes: Modes,
    pub waiter: Option<Arc<Waiter>>,
    pub is_deferred: bool,
    /// Cuts its deferred reply short, if that is one which CLIENT UNBLOCK may end.
    pub(super) interrupt: Option<oneshot::Sender<Option<Error>>>,
    pub link: Option<Link>,
}

/// What is at the other end of a connection that carries replication.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    Replica,
    Primary,
}

impl Totals {
    fn plus(self, other: Totals) -> Totals {
        Totals {
            commands: self.commands.wrapping_add(other.commands),
            bytes_in: self.bytes_in.wrapping_add(other.bytes_in),
            bytes_out: self.bytes_out.wrapping_add(other.bytes_out),
        }
    }

    fn negated(self) -> Totals {
        let [commands, bytes_in, bytes_out] = [self.commands, self.bytes_in, self.bytes_out].map(u64::wrapping_neg);
        Totals { commands, bytes_in, bytes_out }
    }
}

impl Traffic {
    pub fn totals(&self) -> Totals {
        let [commands, bytes_in, bytes_out] =
            [&self.commands, &self.bytes_in, &self.bytes_out].map(|it| it.load(Relaxed));
        Totals { commands, bytes_in, bytes_out }
    }

    pub fn waiting_bytes(&self) -> usize {
        self.input_waiting.load(Relaxed) + self.output_waiting.load(Relaxed)
    }
}

impl Profile {
    pub fn is_subscriber(&self) -> bool {
        self.subscriptions != [0; 3]
    }

    /// A client whose answer is on its way is not blocked any more. For exclusive work, or one's own profile.
    pub fn is_blocked(&self, db: &Db) -> bool {
        self.is_deferred || self.waiter.as_ref().is_some_and(|waiter| db.is_waiting(waiter))
    }
}

impl Clients {
    /// Registers a client, unless there are `most` already.
    pub fn admit(&self, peer: Peer, now: Millis, most: usize) -> Option<Arc<Client>> {
        let mut by_id = self.by_id.lock();
        if by_id.len() >= most {
            self.counters.rejected.fetch_add(1, Relaxed);
            return None;
        }
        self.counters.accepted.fetch_add(1, Relaxed);
        let (id, traffic) =
            (self.last_id.fetch_add(1, Relaxed) + 1, Traffic { last_active: now.into(), ..Traffic::default() });
        let client = Arc::new(Client { id, peer, connected_at: now, traffic, ..Client::default() });
        by_id.insert(id, Arc::clone(&client));
        Some(client)
    }

    /// Closes a client's connection and forgets it.
    pub fn remove(&self, client: &Client) {
        client.mailbox.close();
        let mut by_id = self.by_id.lock();
        if by_id.remove(&client.id).is_some() {
            let mut departed = self.counters.departed.lock();
            *departed = departed.plus(client.traffic.totals());
        }
    }

    /// Warns, at most once a minute.
    pub(super) fn note_http_request(&self, client: &Client, now: Millis) {
        if self.last_http_warning.swap(now / 60_000, Relaxed) != now / 60_000 {
            tracing::warn!(
                client = client.peer.address,
                "Closed a connection that spoke HTTP: a web page may be attacking"
            );
        }
    }

    pub fn get(&self, id: u64) -> Option<Arc<Client>> {
        self.by_id.lock().get(&id).cloned()
    }

    pub fn count(&self) -> usize {
        self.by_id.lock().len()
    }

    /// In the order that they connected.
    pub fn all(&self) -> Vec<Arc<Client>> {
        self.by_id.lock().values().cloned().collect()
    }

    /// The requests not yet run and the replies not yet sent, of all clients.
    pub fn waiting_bytes(&self) -> usize {
        self.by_id.lock().values().map(|client| client.traffic.waiting_bytes()).sum()
    }

    /// Since the last reset.
    pub fn totals(&self) -> Totals {
        let registry = self.by_id.lock();
        registry.values().fold(*self.counters.departed.lock(), |sum, client| sum.plus(client.traffic.totals()))
    }

    pub fn reset_counters(&self) {
        let (counters, registry) = (&self.counters, self.by_id.lock());
        let present = registry.values().fold(Totals::default(), |sum, client| sum.plus(client.traffic.totals()));
        *counters.departed.lock() = present.negated();
        let Counters { accepted, rejected, cut_off_for_input, cut_off_for_output, evicted, listeners_cut_off, .. } =
            counters;
        for counter in [accepted, rejected, cut_off_for_input, cut_off_for_output, evicted, listeners_cut_off] {
            counter.store(0, Relaxed);
        }
    }
}
