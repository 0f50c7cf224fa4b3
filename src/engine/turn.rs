//! A connection's turn: parse a window of requests, prefetch their keys, run them in order, and repeat.

use std::ops::Range;

use arrayvec::ArrayVec;
use bumpalo::Bump;
use bytes::Buf;

use super::anticipation::prefetch_expected;
use super::{Command, CommandTable, Context, Engine, Hold, Modes, Session};
use crate::keyspace::{Conditions, Db, Key, Ticket};
use crate::protocol::request::{self, Limits, Stop};
use crate::protocol::{Reply, Result};

/// Enough requests to overlap their cache misses, and few enough that what is fetched is still there when needed.
const WINDOW: usize = 32;
/// A window takes no further request once it has this many keys.
const WINDOW_KEYS: usize = 128;
/// Keys beyond this many would be out of the cache again before they were needed.
const MAX_PREFETCH: usize = 2048;
/// A turn ends after this many windows or this much output, so that one client cannot starve the rest.
const MAX_WINDOWS: usize = 16;
const MAX_OUTPUT: usize = 256 * 1024;

pub struct Turn {
    /// How many bytes of the input were dealt with.
    pub consumed: usize,
    pub next: Next,
    /// The next turn must also wait for [`Keyspace::snapshot_room`](crate::keyspace::Keyspace::snapshot_room).
    pub outran_snapshot: bool,
}

impl Turn {
    pub const SHUT_OUT: Turn = Turn { consumed: 0, next: Next::Ticket, outran_snapshot: false };
}

/// What the connection's next turn waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Input,
    /// Only for others to have had theirs.
    Others,
    Ticket,
    /// The answer to a blocked command.
    Answer,
    /// The sending of the session's migration.
    Migration,
    /// There is none: send the replies and hang up.
    Close,
}

/// A parsed request.
pub(super) struct Request<'w> {
    pub command: Option<&'static Command>,
    pub words: &'w [&'w [u8]],
    pub keys: &'w [Key<'w>],
}

#[derive(Default)]
pub(super) struct Window<'i> {
    requests: ArrayVec<Parsed, WINDOW>,
    words: Vec<&'i [u8]>,
    keys: Vec<Key<'i>>,
    members: Vec<(Key<'i>, &'i [u8])>,
}

struct Parsed {
    command: Option<&'static Command>,
    words: Range<usize>,
    keys: Range<usize>,
    /// Its length in the input.
    len: usize,
}

impl Engine {
    /// Runs the requests at the start of `input`.
    pub fn run<'a>(
        &'a self,
        session: &mut Session,
        input: &[u8],
        reply: &mut Reply,
        ticket: Option<Ticket<'a>>,
    ) -> Turn {
        let Some(mut db) = self.enter(ticket) else { return Turn::SHUT_OUT };
        prefetch_expected(&mut db);
        let mut context = Context { engine: self, db, session };
        let before = context.db.own_changes();
        let turn = context.take_turn(input, reply);
        let changes = context.db.own_changes().saturating_sub(before);
        if changes > 0 && self.keyspace.alarm.wants_help(context.db.now()) {
            drop(context);
            self.help_expiry(changes as usize, turn.consumed);
        }
        turn
    }
}

impl Context<'_, '_> {
    #[inline]
    pub(super) fn take_turn(&mut self, input: &[u8], reply: &mut Reply) -> Turn {
        self.db.select(self.session.database);
        self.db.set_condition(Conditions::NO_TOUCH, self.session.modes.contains(Modes::NO_TOUCH));
        self.db.client = self.session.client.id;
        self.reset_stopwatch(self.db.time());
        let mut consumed = 0;
        let next = self.run_windows(input, &mut consumed, reply);
        self.session.database = self.db.index();
        reply.output.follow(self.db.logged_to());
        self.update_profile(reply.protocol);
        Turn { consumed, next, outran_snapshot: self.db.outran_snapshot }
    }

    fn run_windows(&mut self, input: &[u8], consumed: &mut usize, reply: &mut Reply) -> Next {
        self.follow_users();
        if self.session.client.mailbox.is_closed() || self.session.closing {
            return Next::Close;
        }
        if self.session.migration.is_some() && self.wait_out_pause(Hold::Writes) {
            return Next::Answer;
        }
        if self.session.migration.is_some() && self.finish_migration(reply).is_err() {
            return Next::Ticket;
        }
        if let Err(stop) = request::resume(input, std::mem::take(&mut self.session.progress), self.limits()) {
            return self.stop_parsing(stop, reply);
        }
        let (arena, output_limit) = (Bump::new(), reply.output.remaining() + MAX_OUTPUT);
        let mut window = Window::for_input(input);
        for round in 0..MAX_WINDOWS {
            if *consumed == input.len() {
                return Next::Input;
            }
            if round > 0 {
                self.db.set_time(self.engine.now());
            }
            // What stops a window later than its first request is met again, under the limits that hold by then.
            if let Err(stop) = window.fill(self.engine.commands, &input[*consumed..], self.limits(), &arena)
                && window.requests.is_empty()
            {
                return self.stop_parsing(stop, reply);
            }
            window.prefetch(&mut self.db);
            for (request, len) in window.requests() {
                if !request.words.is_empty() && self.serve(&request, reply).is_err() {
                    return if self.session.is_blocked() { Next::Answer } else { Next::Ticket };
                }
                *consumed += len;
                if self.session.closing {
                    return Next::Close;
                } else if self.session.is_blocked() {
                    return Next::Answer;
                } else if self.session.migration.is_some() {
                    return Next::Migration;
                } else if reply.output.remaining() > output_limit {
                    return Next::Others;
                }
            }
        }
        Next::Others
    }

    #[inline(always)]
    fn serve(&mut self, request: &Request, reply: &mut Reply) -> Result<()> {
        // Messages go between replies, so one that the client caused itself follows its whole reply.
        self.session.collect_mail(reply);
        let mark = reply.mark();
        self.dispatch(request, reply)?;
        if self.db.has_letters() && self.session.is_subscriber() {
            self.db.post();
        }
        if !self.session.modes.is_empty() {
            self.apply_modes(reply, mark);
        }
        Ok(())
    }

    fn limits(&self) -> Limits {
        Limits {
            max_bulk: self.db.config().proto_max_bulk_len.min(request::MAX_BULK),
            authenticated: self.session.is_authenticated(),
        }
    }

    fn stop_parsing(&mut self, stop: Stop, reply: &mut Reply) -> Next {
        match stop {
            Stop::Incomplete(progress) => {
                self.session.progress = progress;
                Next::Input
            }
            Stop::Invalid(error) => {
                self.reply_error(&error, reply);
                Next::Close
            }
        }
    }
}

impl<'i> Window<'i> {
    pub fn for_input(input: &[u8]) -> Window<'i> {
        let words = (input.len() / 6).min(4 * WINDOW);
        Window { words: Vec::with_capacity(words), keys: Vec::with_capacity(words / 2), ..Window::default() }
    }

    #[inline(always)]
    pub fn prefetch(&self, db: &mut Db) {
        if self.keys.len() > 1 {
            db.prefetch(&self.keys[..self.keys.len().min(MAX_PREFETCH)], &self.members);
        }
    }

    /// Each with its length in the input.
    #[inline(always)]
    pub fn requests(&self) -> impl Iterator<Item = (Request<'_>, usize)> {
        self.requests.iter().map(|Parsed { command, words, keys, len }| {
            (Request { command: *command, words: &self.words[words.clone()], keys: &self.keys[keys.clone()] }, *len)
        })
    }

    #[inline(never)]
    pub fn fill(
        &mut self,
        table: &'static CommandTable,
        mut input: &'i [u8],
        limits: Limits,
        arena: &'i Bump,
    ) -> Result<(), Stop> {
        self.requests.clear();
        self.words.clear();
        self.keys.clear();
        self.members.clear();
        while !self.requests.is_full() && self.keys.len() < WINDOW_KEYS && !input.is_empty() {
            let (first_word, first_key) = (self.words.len(), self.keys.len());
            let len = request::parse(input, limits, arena, &mut self.words)?;
            let words = &mut self.words[first_word..];
            let command = table.find(words);
            if let Some(command) = command.filter(|command| command.is_renamed()) {
                words[0] = command.real_name();
            }
            if let Some(command) = command.filter(|command| command.row.accepts(words.len())) {
                command.keys(words, |key| self.keys.push(key));
                if let Some(index) = command.row.member {
                    let member =
                        words.get(usize::try_from(index).unwrap_or(words.len().wrapping_add_signed(index.into())));
                    self.members.extend(self.keys.get(first_key).copied().zip(member.copied()));
                }
            }
            let (words, keys) = (first_word..self.words.len(), first_key..self.keys.len());
            self.requests.push(Parsed { command, words, keys, len });
            input = &input[len..];
        }
        Ok(())
    }
}
