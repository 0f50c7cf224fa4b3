//! A script's way to the keyspace. It runs as exclusive work inside one unit, so it is atomic, may touch any key, and is
//! logged by the records of the commands that it calls.

use super::busy::LongRun;
use super::dispatch::OUT_OF_MEMORY;
use super::row::{DENYOOM, MAY_REPLICATE, NOSCRIPT, WRITE};
use super::{Command, Context, feeds};
use crate::acl::Scope;
use crate::clock::Time;
use crate::protocol::{Error, Reply, Result};
use crate::script::{Call, Flags, Host};

const KILLED: Error = Error::new("ERR Script killed by user with SCRIPT KILL...");
const READ_ONLY: Error = Error::new("ERR Write commands are not allowed from read-only scripts.");
const TOO_MANY_EFFECTS: Error =
    Error::new("ERR not enough memory for the script's log records and messages (script-memory-limit)");

/// A request to run a script or function.
pub struct Invocation<'a> {
    pub request: &'a [&'a [u8]],
    pub call: Call<'a>,
    pub flags: Flags,
    /// It came by one of the `_RO` commands.
    pub is_read_only: bool,
}

struct Run<'r, 's, 'e> {
    context: &'r mut Context<'s, 'e>,
    invocation: &'r Invocation<'r>,
    may_write: bool,
    /// The first write may not be one that needs memory. Later ones may, because the script cannot be undone.
    lacks_memory: bool,
    /// Effects leave only when the script ends, so until then they are held to a limit.
    most_uncommitted: usize,
    has_written: bool,
    has_failed: bool,
    /// When it was first polled, which is within a few milliseconds of its start.
    started: Option<Time>,
    is_busy: bool,
    is_killed: bool,
}

impl Context<'_, '_> {
    /// Admits a script, and gives `run` the host for it.
    #[inline]
    pub fn run_script(&mut self, invocation: &Invocation, run: impl FnOnce(&mut dyn Host) -> Result<()>) -> Result<()> {
        let Invocation { flags, is_read_only, request, .. } = *invocation;
        let will_write = !flags.intersects(Flags::UNDECLARED | Flags::NO_WRITES);
        let lacks_memory = !flags.contains(Flags::ALLOW_OOM) && self.engine.is_out_of_memory(&mut self.db);
        if !self.db.is_replaying() {
            // A script is refused wherever a plain command with its flags would be.
            let model = if will_write {
                "set"
            } else if flags.contains(Flags::ALLOW_STALE) {
                "time"
            } else {
                "get"
            };
            self.check_storage(self.engine.commands.real().find(&[model.as_bytes()]).expect("the command exists"))?;
        }
        if will_write && lacks_memory {
            return Err(OUT_OF_MEMORY);
        } else if will_write && is_read_only {
            return Err(Error::new("ERR Can not execute a script with write flag using *_ro command."));
        }
        let (database, may_wait) = (self.db.index(), std::mem::take(&mut self.db.may_wait));
        self.session.is_in_script = true;
        let may_write = !is_read_only && !flags.contains(Flags::NO_WRITES);
        let (has_written, has_failed, started, is_busy, is_killed) = Default::default();
        let most_uncommitted = self.db.uncommitted_size().saturating_add(invocation.call.memory_limit);
        let mut host = Run {
            context: self,
            invocation,
            may_write,
            lacks_memory,
            most_uncommitted,
            has_written,
            has_failed,
            started,
            is_busy,
            is_killed,
        };
        let outcome = run(&mut host);
        let Run { has_failed, is_busy, .. } = host;
        if is_busy {
            self.engine.busy.end();
        }
        if has_failed && outcome.is_ok() {
            let command = self.engine.commands.real().find(request).expect("the request is running");
            self.db.stats().command(command.id).failed_calls += 1;
        }
        self.db.select(database);
        (self.db.may_wait, self.session.is_in_script) = (may_wait, false);
        outcome
    }
}

impl Run<'_, '_, '_> {
    /// Every check on a command that a script calls, in Redis's order.
    #[inline]
    fn admit(&mut self, command: Option<&'static Command>, words: &[&[u8]]) -> Result<&'static Command> {
        let command = command.ok_or(Error::new("ERR Unknown Redis command called from script"))?;
        let row = command.row;
        if self.is_killed {
            return Err(KILLED);
        } else if !row.accepts(words.len()) {
            return Err(Error::new("ERR Wrong number of args calling Redis command from script"));
        } else if row.has(NOSCRIPT) {
            return Err(Error::new("ERR This Redis command is not allowed from script"));
        }
        self.context.authorize(command, words, Scope::Script)?;
        if row.has(WRITE | MAY_REPLICATE) && !self.may_write {
            return Err(READ_ONLY);
        }
        if !self.context.db.is_replaying() {
            self.context.check_storage(command)?;
        }
        if self.lacks_memory
            && row.has(DENYOOM)
            && !self.has_written
            && !feeds::starts_reading(&self.context.db, command, words)
        {
            return Err(OUT_OF_MEMORY);
        }
        // Reads count too: they can expire keys and announce misses.
        if self.context.db.uncommitted_size() > self.most_uncommitted {
            return Err(TOO_MANY_EFFECTS);
        }
        self.has_written |= row.has(WRITE);
        Ok(command)
    }
}

impl Host for Run<'_, '_, '_> {
    fn call(&mut self, words: &[&[u8]], reply: &mut Reply) {
        let found = self.context.engine.commands.find(words);
        match self.admit(found, words) {
            Ok(command) => self.context.call(command, words, reply).expect("a script has the gate"),
            Err(error) => {
                found.inspect(|command| self.context.db.stats().command(command.id).rejected_calls += 1);
                self.context.reply_error(&error, reply);
            }
        }
    }

    fn may_call(&mut self, words: &[&[u8]]) -> Result<bool> {
        match self.context.engine.commands.find(words) {
            Some(command) if command.row.accepts(words.len()) => Ok(self.context.is_permitted(command, words)),
            Some(_) => Err(Error::new("ERR Wrong number of args for redis.acl_check_cmd()")),
            None => Err(Error::new("ERR Invalid command passed to redis.acl_check_cmd()")),
        }
    }

    fn poll(&mut self) -> Result<()> {
        let (engine, threshold) = (self.context.engine, self.context.db.config().busy_reply_threshold);
        if !self.is_busy && threshold > 0 && !self.context.db.is_replaying() {
            let now = engine.now();
            // The clock may be set back.
            let started = *self.started.insert(self.started.map_or(now, |started| started.min(now)));
            self.is_busy = started.until(now).as_millis() >= threshold.into();
            if self.is_busy {
                engine.busy.begin(LongRun::new(self.invocation, started));
            }
        }
        if self.is_busy && !self.is_killed {
            self.is_killed = self.context.receive_visitors(self.has_written);
        }
        if self.is_killed { Err(KILLED) } else { Ok(()) }
    }

    fn note_error(&mut self, text: &[u8], is_counted: bool) {
        self.has_failed = true;
        if !is_counted {
            self.context.db.stats().count_error(text);
        }
    }
}
