//! One request: admit it, lock its keys, run its handler, and finish the unit of work.

use super::row::{EXCLUSIVE, Handler, LOADING, NO_AUTH, NO_MULTI, NOT_QUEUED, UNSUPPORTED, WHILE_SUBSCRIBED, WRITE};
use super::turn::Request;
use super::{Command, Engine, Session, feeds};
use crate::acl::Scope;
use crate::keyspace::{Conditions, Db};
use crate::protocol::{Args, Error, Reply, Result};

const NOT_AUTHENTICATED: Error = Error::new("NOAUTH Authentication required.");
pub(super) const OUT_OF_MEMORY: Error = Error::new("OOM command not allowed when used memory > 'maxmemory'.");
const NOT_IN_TRANSACTION: Error = Error::new("ERR Command not allowed inside a transaction");
const STILL_LOADING: Error = Error::new("LOADING Redis is loading the dataset in memory");
const CANNOT_SAVE: Error = Error::new(
    "MISCONF keybell cannot save its snapshot, so it refuses writes (stop-writes-on-bgsave-error). Its log says why.",
);
const TROUBLE: Conditions = Conditions::LOADING
    .union(Conditions::BUSY)
    .union(Conditions::LOG_FAILS)
    .union(Conditions::SAVES_FAIL)
    .union(Conditions::REPLICA)
    .union(Conditions::TOO_FEW_REPLICAS);

/// What a command about the connection or the server works with.
pub struct Context<'s, 'e> {
    pub engine: &'e Engine,
    pub db: Db<'e>,
    pub session: &'s mut Session,
}

impl Context<'_, '_> {
    /// Fails only if the request must start again: when the session is no longer blocked, or else with the gate.
    #[inline]
    pub(super) fn dispatch(&mut self, request: &Request, reply: &mut Reply) -> Result<()> {
        self.session.last_command = request.command;
        let command = match self.admit(request, reply) {
            Ok(command) => command,
            Err(error) => return self.reject(request, error, reply),
        };
        if self.db.conditions().contains(Conditions::PAUSED) && self.is_held(command, request.words) {
            return Err(Error::NeedsGate);
        }
        if self.db.config().maxmemory > 0 && !self.make_room(command, request.words, reply)? {
            return self.reject(request, OUT_OF_MEMORY, reply);
        }
        if self.session.transaction.is_open() && !command.row.has(NOT_QUEUED) {
            self.enqueue(command, request.words, reply);
            return Ok(());
        }
        if command.row.has(EXCLUSIVE) {
            self.db.exclusive()?
        } else {
            self.db.lock(request.keys)?
        }
        self.call_with(command, Args::new(request.words, command.name_words).knowing(request.keys), reply)?;
        if let Some(wait) = self.db.take_wait() {
            self.block(*wait, command, request, reply.protocol);
        }
        self.engine.finish_unit(&mut self.db);
        if self.db.is_exclusive() {
            self.db.set_condition(Conditions::PAUSED, self.engine.is_paused());
        }
        Ok(())
    }

    /// Runs a command whose keys are locked, and writes its reply or its error. Fails only with [`Error::NeedsGate`].
    pub fn call(&mut self, command: &Command, words: &[&[u8]], reply: &mut Reply) -> Result<()> {
        let renamed = command.is_renamed().then(|| [&[command.real_name()], &words[1..]].concat());
        self.call_with(command, Args::new(renamed.as_deref().unwrap_or(words), command.name_words), reply)
    }

    #[inline(always)]
    fn call_with(&mut self, command: &Command, mut args: Args, reply: &mut Reply) -> Result<()> {
        let (words, mark) = (args.request(), reply.mark());
        let lap = self.start_lap(command, words);
        let admission = if self.db.may_touch_feeds() { feeds::admit(&self.db, command, words) } else { Ok(()) };
        let outcome = match command.row.handler {
            _ if admission.is_err() => admission,
            Handler::Data(handler) => handler(&mut self.db, &mut args, reply),
            Handler::Server(handler) => handler(self, &mut args, reply),
            Handler::Container => unreachable!("a container's arity asks for a subcommand"),
        };
        self.db.end_command(words);
        if let Err(error) = reply.conclude(outcome) {
            if error == Error::NeedsGate {
                return Err(error);
            }
            reply.rewind(mark);
            reply.error(error.text());
            self.db.stats().count_failure(command.id, error.text());
        }
        self.db.stats().command(command.id).calls += 1;
        self.session.commands += 1;
        self.end_lap(lap, command, words);
        Ok(())
    }

    /// Refuses a command while the data is loading, if it writes and the disk is failing, or if the
    /// server's role forbids it.
    #[inline]
    pub fn check_storage(&self, command: &Command) -> Result<()> {
        if self.db.conditions().intersects(TROUBLE) { self.check_troubled_storage(command) } else { Ok(()) }
    }

    #[cold]
    fn check_troubled_storage(&self, command: &Command) -> Result<()> {
        let (conditions, config) = (self.db.conditions(), self.db.config());
        if conditions.contains(Conditions::BUSY) {
            self.check_busy(command)?;
        }
        if conditions.contains(Conditions::LOADING) && !command.row.has(LOADING) {
            return Err(STILL_LOADING);
        }
        let is_exec = command.row.name == "exec";
        let writes = command.row.has(WRITE) || is_exec && self.session.transaction.holds(WRITE);
        self.check_role(command, writes)?;
        if !writes {
            return Ok(());
        }
        if conditions.contains(Conditions::LOG_FAILS) {
            let cause = self.engine.log.status().error.unwrap_or_else(|| "try again".into());
            return Err(format!("MISCONF Errors writing to the AOF file: {cause}").into());
        }
        let must_save = config.stop_writes_on_bgsave_error && !config.save.is_empty();
        if conditions.contains(Conditions::SAVES_FAIL) && must_save { Err(CANNOT_SAVE) } else { Ok(()) }
    }

    #[cold]
    pub fn reply_error(&mut self, error: &Error, reply: &mut Reply) {
        self.db.stats().count_error(error.text());
        reply.error(error.text());
    }

    /// The checks that come before any lock, in Redis's order.
    #[inline]
    fn admit(&mut self, request: &Request, reply: &Reply) -> Result<&'static Command> {
        let command = request.command.ok_or_else(|| self.engine.commands.unknown(request.words))?;
        let row = command.row;
        if !row.accepts(request.words.len()) {
            return Err(Error::arity(row.name));
        }
        if !self.session.is_authenticated() && !row.has(NO_AUTH) {
            return Err(NOT_AUTHENTICATED);
        }
        if row.has(NO_MULTI | UNSUPPORTED) && self.session.transaction.is_open() {
            return Err(if row.has(UNSUPPORTED) { Error::unsupported(row.name) } else { NOT_IN_TRANSACTION });
        }
        self.authorize(command, request.words, Scope::TopLevel)?;
        self.check_storage(command)?;
        if self.session.is_subscriber() && !reply.is_resp3() && !row.has(WHILE_SUBSCRIBED) {
            let allowed = "only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context";
            return Err(format!("ERR Can't execute '{}': {allowed}", row.name).into());
        }
        Ok(command)
    }

    #[cold]
    fn reject(&mut self, request: &Request, mut error: Error, reply: &mut Reply) -> Result<()> {
        // A web page can make a browser post to a local port. Its body must never be read as commands.
        if ["post", "host:"].iter().any(|http| request.words[0].eq_ignore_ascii_case(http.as_bytes())) {
            self.engine.clients.note_http_request(&self.session.client, self.db.now());
            self.session.closing = true;
            return Ok(());
        }
        if request.command.is_some_and(|command| command.row.name == "exec") {
            self.discard()?;
            self.engine.finish_unit(&mut self.db);
            let cause = error.text().strip_prefix(b"ERR ").unwrap_or(error.text());
            error = Error::join(&[b"EXECABORT Transaction discarded because of: ", cause]);
        }
        self.session.transaction.doom();
        if let Some(command) = request.command {
            self.db.stats().command(command.id).rejected_calls += 1;
        }
        self.reply_error(&error, reply);
        Ok(())
    }
}

impl Engine {
    /// Serves the blocked clients and the feeds that a unit of work has something for, then commits it.
    #[inline(always)]
    pub fn finish_unit(&self, db: &mut Db) {
        if db.has_ready() {
            self.serve_ready_keys(db);
        }
        if db.owes_feeds() {
            db.deliver_to_feeds();
            self.serve_ready_keys(db);
        }
        db.commit();
    }
}
