//! Repeating logged commands, with the handlers that first ran them.

use anyhow::{Result, anyhow, bail};
use bumpalo::Bump;
use bytes::Buf;

use super::row::{ADMIN, Handler, PUBSUB};
use super::turn::{Request, Window};
use super::{Context, Engine, Session, state};
use crate::clock::Time;
use crate::protocol::request::Limits;
use crate::protocol::{Args, Reply};

/// What one run of records leaves for the next.
#[derive(Default)]
pub struct Replay {
    /// When the next records were made, if that is known. It dates what they do not, such as a consumer's last read.
    pub time: Option<Time>,
    session: Session,
    reply: Reply,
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
                context.repeat(&request, &mut self.reply)?;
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
    fn repeat(&mut self, request: &Request, reply: &mut Reply) -> Result<()> {
        let Request { command, words, keys } = *request;
        let Some(name) = words.first() else { return Ok(()) };
        let Some(command) = command.filter(|command| command.row.accepts(words.len()) && !command.row.has(ADMIN))
        else {
            bail!("keybell cannot apply the command {}", name[..name.len().min(64)].escape_ascii());
        };
        let mut args = Args::new(words, command.name_words).knowing(keys);
        let outcome = match (command.row.handler, command.row.name) {
            (Handler::Data(handler), _) => handler(&mut self.db, &mut args, reply),
            (_, "ping") => {
                return args.try_for_each(|message| state::restore_record(self.engine, &mut self.db, message));
            }
            (_, "multi" | "exec") => Ok(()),
            (Handler::Server(handler), _) if !command.row.has(PUBSUB) => handler(self, &mut args, reply),
            (_, name) => bail!("keybell cannot apply the command {name}"),
        };
        self.db.end_command(words);
        outcome.map_err(|error| anyhow!("{} failed: {}", command.row.name, String::from_utf8_lossy(error.text())))
    }
}
