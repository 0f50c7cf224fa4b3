//! Applying a primary's stream, which arrives cut anywhere, a whole unit at a time.

use std::sync::Arc;

use anyhow::{Result, bail};
use bumpalo::Bump;
use bytes::Buf;

use super::replay::Meaning;
use super::turn::Window;
use super::{Client, Context, Engine, Replay};
use crate::keyspace::{Db, EXEC, History};
use crate::protocol::Reply;
use crate::protocol::request::{self, Limits, Progress, Stop};
use crate::replication::Status;

#[derive(Default)]
pub struct Follower {
    replay: Replay,
    arrival: Arrival,
    /// The primary has asked how far the stream has been applied.
    pub wants_ack: bool,
}

/// How much of a unit has been seen, so that a long one is not read again with every packet.
#[derive(Default)]
struct Arrival {
    whole_commands: usize,
    progress: Progress,
    is_transaction: bool,
}

/// How far a batch has come: to the end of a unit, which left a database selected, and perhaps into the next.
#[derive(Default)]
struct Applied {
    units: usize,
    database: usize,
    commands: usize,
}

impl Follower {
    /// `primary` is the connection that the commands are shown to come from.
    pub fn new(primary: Arc<Client>) -> Follower {
        let mut follower = Follower::default();
        follower.replay.session.client = primary;
        follower
    }

    /// Whether there is anything to apply. Until there is, `input` must start with the same bytes each time.
    pub fn has_unit(&mut self, input: &[u8]) -> Result<bool> {
        self.arrival.is_whole(input)
    }

    /// Applies, stores and passes on the whole units that start `input`, and returns their length. After an error,
    /// the data is what the stream gave up to the command that failed. For exclusive work.
    pub fn apply<'e>(&mut self, engine: &'e Engine, mut db: Db<'e>, input: &[u8]) -> Result<usize> {
        let database = engine.keyspace.journal.history(History::end).database;
        db.select(database);
        db.start_following();
        let (mut context, mut applied) =
            (Context { engine, db, session: &mut self.replay.session }, Applied { database, ..Applied::default() });
        let outcome = context.follow_units(input, &mut applied, &mut self.replay.reply, &mut self.wants_ack);
        let Context { mut db, .. } = context;
        db.end_replay();
        db.relay(&input[..applied.units], applied.database);
        if applied.commands > applied.units {
            // No offset of the stream describes half a transaction, but the log must still describe the data.
            db.edit_history(true, History::stop);
            db.relay(&[&input[applied.units..applied.commands], EXEC].concat(), db.index());
            engine.replication.update(db.time(), Status::drop_replicas);
        }
        engine.finish_unit(&mut db);
        outcome.map(|()| applied.units)
    }
}

impl Context<'_, '_> {
    fn follow_units(
        &mut self,
        input: &[u8],
        applied: &mut Applied,
        reply: &mut Reply,
        wants_ack: &mut bool,
    ) -> Result<()> {
        let (arena, mut window, mut in_transaction) = (Bump::new(), Window::for_input(input), false);
        let is_monitored = self.engine.observers.monitors.are_present();
        loop {
            // Whatever stops the window is met again by `has_unit`, once it is at the front.
            let is_last =
                window.fill(self.engine.commands.real(), &input[applied.commands..], Limits::NONE, &arena).is_err();
            window.prefetch(&mut self.db);
            for (request, len) in window.requests() {
                match self.repeat(&request, reply)? {
                    Meaning::Multi if !Arrival::default().is_whole(&input[applied.commands..])? => return Ok(()),
                    Meaning::Multi => in_transaction = true,
                    Meaning::Exec => in_transaction = false,
                    Meaning::WantsAck => *wants_ack = true,
                    Meaning::Position(_) => bail!("the stream holds a record that belongs in a log"),
                    Meaning::Nothing => {}
                }
                if let Some(command) = request.command {
                    self.db.stats().command(command.id).calls += 1;
                    if is_monitored {
                        self.show_to_monitors(command, request.words, self.db.time());
                    }
                }
                applied.commands += len;
                if !in_transaction {
                    (applied.units, applied.database) = (applied.commands, self.db.index());
                }
            }
            reply.output.advance(reply.output.remaining());
            if is_last || applied.commands == input.len() {
                return Ok(());
            }
        }
    }
}

impl Arrival {
    fn is_whole(&mut self, input: &[u8]) -> Result<bool> {
        let arena = Bump::new();
        let mut words = Vec::new();
        loop {
            let rest = &input[self.whole_commands..];
            words.clear();
            let parsed = request::resume(rest, std::mem::take(&mut self.progress), Limits::NONE)
                .and_then(|()| request::parse(rest, Limits::NONE, &arena, &mut words));
            match parsed {
                Ok(len) => self.whole_commands += len,
                Err(Stop::Incomplete(progress)) => {
                    self.progress = progress;
                    return Ok(false);
                }
                Err(Stop::Invalid(error)) => bail!("{}", error.text().escape_ascii()),
            }
            let is = |name: &[u8]| words.first().is_some_and(|word| word.eq_ignore_ascii_case(name));
            self.is_transaction = is(b"MULTI") || self.is_transaction && !is(b"EXEC");
            if !self.is_transaction {
                *self = Arrival::default();
                return Ok(true);
            }
        }
    }
}
