//! Pauses. While one lasts the data stands still: writes wait, overdue keys are only hidden, and nothing is evicted.

use tokio::sync::watch;

use super::modes::silence;
use super::row::{MAY_REPLICATE, WRITE};
use super::{Command, Context, Deferred, Engine};
use crate::clock::{Millis, NEVER};
use crate::keyspace::Conditions;
use crate::script::Flags;

/// Who has asked for a pause. Each lifts only its own.
#[derive(Clone, Copy)]
pub enum PausedBy {
    Client,
    Failover,
    Shutdown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    Writes,
    Everything,
}

/// By `PausedBy`: what is held, and the last millisecond for which it is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Pauses([Option<(Hold, Millis)>; 3]);

impl Pauses {
    pub fn hold(&self) -> Option<Hold> {
        self.0.iter().flatten().map(|&(hold, _)| hold).max()
    }

    pub fn next_end(&self) -> Millis {
        self.0.iter().flatten().map(|&(_, end)| end).min().unwrap_or(NEVER)
    }
}

impl Engine {
    /// Starts a pause, or makes it longer or stricter. It holds from the end of the unit under way. For exclusive work.
    pub fn pause(&self, by: PausedBy, hold: Hold, until: Millis) {
        self.change_pauses(|pauses| {
            let (old_hold, old_end) = pauses.0[by as usize].unwrap_or((hold, until));
            pauses.0[by as usize] = Some((hold.max(old_hold), until.max(old_end)));
        });
    }

    pub fn unpause(&self, by: PausedBy) {
        self.change_pauses(|pauses| pauses.0[by as usize] = None);
    }

    pub fn end_due_pauses(&self) {
        let now = self.now().millis();
        self.change_pauses(|pauses| pauses.0 = pauses.0.map(|pause| pause.filter(|&(_, end)| end >= now)));
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        self.keyspace.journal.conditions().contains(Conditions::PAUSED)
    }

    pub fn pause_changes(&self) -> watch::Receiver<Pauses> {
        self.pauses.subscribe()
    }

    fn change_pauses(&self, edit: impl FnOnce(&mut Pauses)) {
        self.pauses.send_if_modified(|pauses| {
            let before = *pauses;
            edit(pauses);
            self.keyspace.journal.set_condition(Conditions::PAUSED, pauses.hold().is_some());
            *pauses != before
        });
        if !self.is_paused() {
            // This also wakes the timers.
            self.start_eviction();
        }
    }
}

impl Context<'_, '_> {
    /// Says whether a pause holds the command back. If so, the session is blocked until it may try again.
    #[cold]
    pub(super) fn is_held(&mut self, command: &Command, words: &[&[u8]]) -> bool {
        let may_write = match command.row.name {
            "exec" => self.session.transaction.any(|command, words| self.may_write(command, words)),
            _ => self.may_write(command, words),
        };
        self.wait_out_pause(if may_write { Hold::Writes } else { Hold::Everything })
    }

    fn may_write(&self, command: &Command, words: &[&[u8]]) -> bool {
        let (scripts, config) = (&self.engine.scripts, self.db.config());
        let flags = match command.row.name {
            "eval" => Flags::of_script(words[1]).ok().map(|(flags, _)| flags),
            "evalsha" => {
                let cache = scripts.cache(config);
                cache.find(words[1]).map(|id| cache.describe(id).1)
            }
            "fcall" => scripts.functions(config).find(words[1]).map(|function| function.flags),
            _ => None,
        };
        command.row.has(WRITE | MAY_REPLICATE) && !flags.is_some_and(|flags| flags.contains(Flags::NO_WRITES))
    }

    /// Blocks the session while a pause holds `least` or more, and says whether one does.
    pub(super) fn wait_out_pause(&mut self, least: Hold) -> bool {
        let mut changes = self.engine.pause_changes();
        if changes.borrow().hold() < Some(least) {
            // A write must not run in a turn that still hides overdue keys.
            self.db.set_condition(Conditions::PAUSED, least != Hold::Writes && self.engine.is_paused());
            return false;
        }
        let lifted = async move {
            let _ = changes.wait_for(|pauses| pauses.hold() < Some(least)).await;
            Ok(silence())
        };
        self.session.deferred = Some(Deferred { answer: Box::pin(lifted), is_open_ended: true });
        true
    }
}
