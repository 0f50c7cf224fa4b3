//! Blocked commands. The writer that brings the data runs them again before it releases its locks, so no later
//! command can take their element.

use std::sync::Arc;

use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::caching::note_reads;
use super::row::Handler;
use super::turn::Request;
use super::{Attempt, Client, Command, Context, Engine, Modes, Session};
use crate::clock::Millis;
use crate::keyspace::{Caller, Db, Key, Ticket, Wait, Waiter};
use crate::protocol::{Args, Error, Protocol, Reply, Result};

impl Context<'_, '_> {
    pub(super) fn block(&mut self, mut wait: Wait, command: &Command, request: &Request, protocol: Protocol) {
        wait.request.get_or_insert_with(|| request.words.iter().copied().collect());
        wait.caller = Caller { is_muted: self.session.modes.intersects(Modes::MUTED), tracks: self.caches(command) };
        // It counts when it is answered.
        self.db.stats().command(command.id).calls -= 1;
        self.session.commands -= 1;
        let mailbox = Arc::clone(&self.session.client.mailbox);
        self.session.waiter =
            Some(self.db.enqueue(wait, request.keys.len(), protocol, mailbox, self.session.as_owner()));
    }
}

impl Session {
    /// The last millisecond that a blocked command waits.
    pub fn wait_deadline(&self) -> Option<Millis> {
        self.waiter.as_ref()?.wait.deadline
    }

    /// For a deferred reply that CLIENT UNBLOCK may cut short. It brings the error to answer with, if there is one.
    pub fn interruption(&self) -> oneshot::Receiver<Option<Error>> {
        let (interrupt, interruption) = oneshot::channel();
        self.client.profile.lock().interrupt = Some(interrupt);
        interruption
    }
}

impl Engine {
    /// Answers a blocked command with null, unless it has been served meanwhile. With a ticket it cannot fail.
    pub fn time_out<'a>(&'a self, session: &Session, ticket: Option<Ticket<'a>>) -> Result<()> {
        let Some(waiter) = &session.waiter else { return Ok(()) };
        let mut db = self.enter(ticket).ok_or(Error::NeedsGate)?;
        db.lock(&waiter.wait.keys.iter().map(Key::new).collect::<Vec<_>>())?;
        self.give_up(&mut db, waiter, None);
        db.commit();
        Ok(())
    }

    /// Ends a client's wait as if its time were up, or with an error, and says whether it had one. For exclusive work.
    pub fn unblock(&self, db: &mut Db, client: &Client, error: Option<Error>) -> bool {
        let mut profile = client.profile.lock();
        let Some(waiter) = profile.waiter.clone() else {
            return profile.interrupt.take().is_some_and(|interrupt| interrupt.send(error).is_ok());
        };
        drop(profile);
        self.give_up(db, &waiter, error)
    }

    /// Answers a blocked command with null or an error, and says whether it was still waiting. Its keys must be locked.
    fn give_up(&self, db: &mut Db, waiter: &Waiter, error: Option<Error>) -> bool {
        let mut reply = Reply::new(waiter.protocol);
        match &error {
            Some(error) => reply.error(error.text()),
            None => reply.null_array(),
        }
        let was_waiting = db.answer(waiter, reply.output);
        if was_waiting {
            let (command, words) = self.request_of(waiter);
            error.inspect(|error| db.stats().count_failure(command.id, error.text()));
            self.count_answer(db, waiter, command, &words, 0);
        }
        was_waiting
    }

    #[inline(never)]
    pub(super) fn serve_ready_keys(&self, db: &mut Db) {
        while let Some((database, key)) = db.next_ready() {
            let mut last: Option<Arc<Waiter>> = None;
            db.within(database, |db| {
                while let Some(waiter) = db.next_waiter(Key::new(&key), last.as_deref()) {
                    self.retry(db, &waiter);
                    last = Some(waiter);
                }
            });
        }
    }

    fn retry(&self, db: &mut Db, waiter: &Waiter) {
        let ((command, words), started) = (self.request_of(waiter), self.now());
        let writer = std::mem::replace(&mut db.client, waiter.owner.client);
        let Handler::Data(handler) = command.row.handler else { unreachable!("only data commands wait for keys") };
        let mut reply = Reply::new(waiter.protocol);
        let permission = self.reauthorize(db, waiter, Attempt { command, words: &words });
        let is_refused = permission.is_err();
        let outcome = permission.and_then(|()| handler(db, &mut Args::new(&words, command.name_words), &mut reply));
        db.end_command(&words);
        if let Err(error) = reply.conclude(outcome) {
            reply = Reply::new(waiter.protocol);
            reply.error(error.text());
            db.stats().count_error(error.text());
            let stats = db.stats().command(command.id);
            if is_refused { stats.rejected_calls += 1 } else { stats.failed_calls += 1 }
        }
        if db.take_wait().is_none() {
            db.answer(waiter, reply.output);
            if !is_refused {
                self.count_answer(db, waiter, command, &words, started.until(self.now()).as_micros() as u64);
            }
            if waiter.wait.caller.tracks {
                note_reads(db, command, &words);
            }
        }
        db.client = writer;
    }

    fn request_of<'w>(&self, waiter: &'w Waiter) -> (&'static Command, SmallVec<[&'w [u8]; 16]>) {
        let words = waiter.wait.request.as_ref().expect("`block` keeps the request").slices();
        (self.commands.real().find(&words).expect("the request has run before"), words)
    }

    fn count_answer(&self, db: &mut Db, waiter: &Waiter, command: &Command, words: &[&[u8]], micros: u64) {
        db.stats().command(command.id).calls += 1;
        let client = db.config().is_slow(micros).then(|| self.clients.get(waiter.owner.client)).flatten();
        self.account(db, client.as_deref(), command, words, micros, 1);
    }
}
