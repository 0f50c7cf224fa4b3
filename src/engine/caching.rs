//! Which of a client's reads the keyspace is told that it caches.

use super::row::{NOT_KEY, READONLY};
use super::{Command, Context, Modes};
use crate::keyspace::{Db, Key, Scope};

impl Context<'_, '_> {
    /// Whether the client caches what the command under way reads.
    pub(super) fn caches(&self, command: &Command) -> bool {
        let is_exception = self.session.modes.contains(Modes::CACHING);
        let tracker = || self.db.trackers().get(self.session.client.id);
        self.session.modes.contains(Modes::TRACKING)
            && command.row.has(READONLY)
            && tracker().is_some_and(|tracker| match tracker.scope {
                Scope::Reads => true,
                Scope::OptIn => is_exception,
                Scope::OptOut => !is_exception,
                Scope::Broadcast => false,
            })
    }

    /// For exclusive work, if the client is tracking.
    pub fn stop_tracking(&mut self) {
        if self.session.modes.contains(Modes::TRACKING) {
            self.db.stop_tracking(self.session.client.id);
            self.set_mode(Modes::TRACKING | Modes::CACHING, false);
        }
    }
}

/// The request's keys must be locked.
pub(super) fn note_reads(db: &mut Db, command: &Command, words: &[&[u8]]) {
    for spec in command.row.keys.iter().filter(|spec| spec.usage & NOT_KEY == 0) {
        spec.positions(words).for_each(|position| db.add_reader(Key::new(words[position])));
    }
}
