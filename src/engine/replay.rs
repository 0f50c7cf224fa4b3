//! Repeating logged commands, with the handlers that first ran them.

use anyhow::{Result, anyhow, ensure};
use bumpalo::Bump;
use bytes::Buf;

use super::row::{ADMIN, Handler, PUBSUB, UNSUPPORTED};
use super::turn::{Request, Window};
use super::{Context, Engine, Session, state};
use crate::clock::Time;
use crate::keyspace::{Conditions, Position};
use crate::protocol::request::Limits;
use crate::protocol::{Args, Reply};

/// What one run of records leaves for the next.
#[derive(Default)]
pub struct Replay {
    /// When the next records were made, if that is known. It dates what they do not, such as a consumer's last read.
    pub time: Option<Time>,
    /// Where the records so far have brought the data in a primary's stream.
    pub position: Option<Position>,
    pub(super) session: Session,
    pub(super) reply: Reply,
}

/// What a record means to its reader, beyond its effect on the data.
pub(super) enum Meaning {
    Nothing,
    Multi,
    Exec,
    WantsAck,
    Position(Option<Position>),
}

impl Replay {
    /// Applies whole units, with the keyspace to itself. The first command that fails ends it, because going on would
    /// give other data than the log's writer had. For a thread of its own.
    pub fn apply(&mut self, engine: &Engine, mut records: &[u8]) -> Result<()> {
        let mut db = engine.enter_alone();
        self.time.inspect(|&time| db.set_time(time));
        db.start_replay();
        db.select(self.session.database);
        let mut context = Context { engine, db, session: &mut self.session };
        let (arena, mut window) = (Bump::new(), Window::for_input(records));
        while !records.is_empty() {
            window
                .fill(engine.commands.real(), records, Limits::NONE, &arena)
                .map_err(|_| anyhow!("a record is not a command"))?;
            window.prefetch(&mut context.db);
            for (request, len) in window.requests() {
                match (context.repeat(&request, &mut self.reply)?, &mut self.position) {
                    (Meaning::Position(given), position) => {
                        *position = given;
                        let database = given.map_or(context.db.index(), |position| position.database);
                        ensure!(database < context.db.config().databases, "there is no database {database}");
                        context.db.select(database);
                    }
                    (_, Some(position)) => {
                        (position.offset, position.database) = (position.offset + len as u64, context.db.index());
                    }
                    (_, None) => {}
                }
                records = &records[len..];
            }
            self.reply.output.advance(self.reply.output.remaining());
        }
        engine.finish_unit(&mut context.db);
        context.session.database = context.db.index();
        Ok(())
    }
}

impl Context<'_, '_> {
    #[inline]
    pub(super) fn repeat(&mut self, request: &Request, reply: &mut Reply) -> Result<Meaning> {
        let Request { command, words, keys } = *request;
        let Some(name) = words.first() else { return Ok(Meaning::Nothing) };
        let cannot_apply = || anyhow!("keybell cannot apply the command {}", name[..name.len().min(64)].escape_ascii());
        let command = command
            .filter(|command| command.row.accepts(words.len()) && !command.row.has(UNSUPPORTED))
            .ok_or_else(cannot_apply)?;
        let (row, mut args) = (command.row, Args::new(words, command.name_words).knowing(keys));
        let outcome = match (row.handler, row.name) {
            (Handler::Data(handler), _) if !row.has(ADMIN | PUBSUB) => handler(&mut self.db, &mut args, reply),
            (_, "multi") => return Ok(Meaning::Multi),
            (_, "exec") => return Ok(Meaning::Exec),
            (_, "replconf") if args.accept("GETACK") => return Ok(Meaning::WantsAck),
            (_, "ping") => {
                let message = args.next().unwrap_or_default();
                return match Position::from_record(message) {
                    Some(position) => Ok(Meaning::Position(position)),
                    None => state::restore_record(self.engine, &mut self.db, message).map(|()| Meaning::Nothing),
                };
            }
            (Handler::Data(handler), "publish" | "spublish") => {
                let is_news = self.db.conditions().contains(Conditions::FOLLOWING);
                if is_news { handler(&mut self.db, &mut args, reply) } else { Ok(()) }
            }
            (Handler::Server(handler), _) if !row.has(ADMIN | PUBSUB) => handler(self, &mut args, reply),
            _ => return Err(cannot_apply()),
        };
        self.db.end_command(words);
        outcome.map_err(|error| anyhow!("{} failed: {}", row.name, String::from_utf8_lossy(error.text())))?;
        Ok(Meaning::Nothing)
    }
}
