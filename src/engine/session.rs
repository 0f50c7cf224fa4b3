//! What the server remembers about one connection, from its admission to its departure.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{self, Poll};

use bytes::Buf;

use super::observe::Stopwatch;
use super::{Client, Command, Context, Engine, Login, Migration, Modes, Peer, Transaction};
use crate::keyspace::{Ticket, Waiter, Watched};
use crate::protocol::request::Progress;
use crate::protocol::{Error, Output, Protocol, Reply, Result};
use crate::pubsub::TopicKind;
use crate::replication::Handshake;

const SUBSCRIPTIONS_AT_ONCE: usize = 512;

const TOO_MANY_CLIENTS: Error = Error::new("ERR max number of clients reached");
const PROTECTED: Error = Error::new(
    "DENIED keybell is running in protected mode: it has no password, so it accepts connections only from its own \
     machine. To let others in, either set a password (KEYBELL_PASSWORD, --requirepass, or CONFIG SET requirepass \
     from that machine), or, if the network is trusted, turn the mode off (--protected-mode no, or CONFIG SET \
     protected-mode no).",
);

#[derive(Default)]
pub struct Session {
    pub client: Arc<Client>,
    pub authenticated: bool,
    pub login: Login,
    /// By `TopicKind`.
    pub subscriptions: [BTreeSet<Box<[u8]>>; 3],
    pub transaction: Transaction,
    pub watched: Watched,
    pub modes: Modes,
    /// The connection ends once its replies are sent.
    pub closing: bool,
    /// A MIGRATE that is waiting to be sent, or to be finished by the next turn.
    pub migration: Option<Box<Migration>>,
    pub deferred: Option<Deferred>,
    /// What a replica has said of itself.
    pub handshake: Option<Box<Handshake>>,
    pub(super) database: usize,
    pub(super) waiter: Option<Arc<Waiter>>,
    pub(super) last_command: Option<&'static Command>,
    pub(super) commands: u64,
    pub(super) stopwatch: Stopwatch,
    /// Its commands come from a script that it runs.
    pub is_in_script: bool,
    /// At most this much of its output is mail.
    pub unsent_mail: usize,
    /// Of the request that the input ends in the middle of.
    pub progress: Progress,
}

/// The reply of a command that waits for something other than keys. The connection drives it.
pub struct Deferred {
    pub answer: Pin<Box<dyn Future<Output = Result<Answer>> + Send>>,
    /// It may never come, so the client counts as blocked, and the end of its input ends the wait.
    pub is_open_ended: bool,
}

/// Writes a deferred reply.
pub type Answer = Box<dyn FnOnce(&mut Reply) + Send>;

impl Engine {
    /// Whether only local clients are let in.
    pub fn is_protected(&self) -> bool {
        self.config().protected_mode && self.acl.users().default_user().takes_any_password
    }

    /// Admits a connection, or gives the error to send before closing it.
    pub fn connect(&self, peer: Peer) -> Result<Session> {
        let config = self.config();
        if !peer.is_local && self.is_protected() {
            self.clients.counters.rejected.fetch_add(1, Relaxed);
            return Err(PROTECTED);
        }
        let client = self.clients.admit(peer, self.now().millis(), config.maxclients).ok_or(TOO_MANY_CLIENTS)?;
        let mut session = Session { client, ..Session::default() };
        session.log_out(&self.acl);
        if let Some(name) = session.client.peer.certificate_name.clone() {
            self.log_in_by_certificate(&mut session, &name);
        }
        Ok(session)
    }

    /// Ends a slice of the subscriptions of a client that has gone, so that a great many are no pause.
    pub fn shed_subscriptions<'a>(&'a self, session: &mut Session, ticket: Ticket<'a>) {
        session.client.mailbox.close();
        Context { engine: self, db: self.enter_alone_with(ticket), session }.unsubscribe_from(SUBSCRIPTIONS_AT_ONCE);
    }

    /// Removes every trace of a session. With a ticket it cannot fail.
    pub fn disconnect<'a>(&'a self, session: &mut Session, ticket: Option<Ticket<'a>>) -> Result<()> {
        self.clients.remove(&session.client);
        if session.handshake.is_some() {
            self.replication.detach(session.client.id, self.now());
        }
        if session.waiter.is_none()
            && session.migration.is_none()
            && !session.is_subscriber()
            && !session.modes.intersects(Modes::MONITOR | Modes::TRACKING)
            && session.watched.keys().len() == 0
        {
            return Ok(());
        }
        let mut context = Context { engine: self, db: self.enter(ticket).ok_or(Error::NeedsGate)?, session };
        context.db.exclusive()?;
        if let Some(waiter) = context.session.waiter.take() {
            context.db.answer(&waiter, Output::default());
        }
        context.finish_migration(&mut Reply::default())?;
        context.unsubscribe_from_all();
        context.clear_modes();
        context.db.unwatch(&mut context.session.watched);
        self.finish_unit(&mut context.db);
        Ok(())
    }
}

impl Session {
    #[inline]
    pub fn is_subscriber(&self) -> bool {
        self.subscriptions.iter().any(|names| !names.is_empty())
    }

    pub fn has_many_subscriptions(&self) -> bool {
        self.subscriptions.iter().any(|names| names.len() > SUBSCRIPTIONS_AT_ONCE)
    }

    #[inline]
    pub fn is_blocked(&self) -> bool {
        self.waiter.is_some() || self.deferred.is_some()
    }

    /// Moves what others have sent to this client behind its replies. An answer ends its wait.
    #[inline(always)]
    pub fn collect_mail(&mut self, reply: &mut Reply) {
        if self.client.mailbox.has_mail() {
            self.open_mail(reply);
        }
    }

    #[inline(never)]
    fn open_mail(&mut self, reply: &mut Reply) {
        let before = reply.output.remaining();
        if !self.client.mailbox.collect(&mut reply.output) {
            self.unsent_mail = self.unsent_mail.min(before) + reply.output.remaining() - before;
        } else {
            self.waiter = None;
            self.commands += 1;
            self.client.traffic.commands.store(self.commands, Relaxed);
            self.client.profile.lock().waiter = None;
        }
    }

    /// Writes the deferred reply, if it has come.
    pub fn poll_deferred(&mut self, cx: &mut task::Context, reply: &mut Reply) {
        if let Some(Poll::Ready(outcome)) = self.deferred.as_mut().map(|deferred| deferred.answer.as_mut().poll(cx)) {
            self.deferred = None;
            self.client.profile.lock().is_deferred = false;
            match outcome {
                Ok(answer) => answer(reply),
                Err(error) => reply.error(error.text()),
            }
        }
    }

    pub fn set_protocol(&self, reply: &mut Reply, protocol: Protocol) {
        reply.protocol = protocol;
        self.client.mailbox.set_protocol(protocol);
    }
}

impl Context<'_, '_> {
    /// Ends all subscriptions without a word. For exclusive work.
    pub fn unsubscribe_from_all(&mut self) {
        self.unsubscribe_from(usize::MAX);
    }

    /// At most so many of each kind.
    fn unsubscribe_from(&mut self, most: usize) {
        for kind in [TopicKind::Channel, TopicKind::Pattern, TopicKind::ShardChannel] {
            for name in std::iter::from_fn(|| self.session.subscriptions[kind as usize].pop_first()).take(most) {
                self.db.hub_mut().unsubscribe(kind, &name, self.session.client.id);
            }
        }
    }

    /// Shows the session's state to others. Every turn ends with this.
    pub fn update_profile(&mut self, protocol: Protocol) {
        let session = &*self.session;
        session.client.traffic.last_active.store(self.db.now(), Relaxed);
        session.client.traffic.commands.store(session.commands, Relaxed);
        session.client.mailbox.set_subscriber(session.is_subscriber());
        let mut profile = session.client.profile.lock();
        profile.database = self.db.index();
        profile.protocol = protocol;
        profile.last_command = session.last_command;
        profile.subscriptions = session.subscriptions.each_ref().map(BTreeSet::len);
        profile.queued = session.transaction.queued();
        profile.modes = session.modes;
        profile.queued_bytes = session.transaction.size();
        profile.watched = session.watched.keys().len();
        profile.is_deferred = session.deferred.is_some();
        profile.waiter.clone_from(&session.waiter);
    }
}
