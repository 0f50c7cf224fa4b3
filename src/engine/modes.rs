//! The switches that a client sets for its own connection.

use super::{Answer, Context, Deferred};
use crate::keyspace::Conditions;
use crate::protocol::{Mark, Reply};

bitflags::bitflags! {
    #[derive(Clone, Copy, Default)]
    pub struct Modes: u8 {
        const REPLIES_OFF = 1 << 0;
        /// The next request gets no reply.
        const SKIP_NEXT = 1 << 1;
        const SKIPPING = 1 << 2;
        const NO_EVICT = 1 << 3;
        const NO_TOUCH = 1 << 4;
        const MONITOR = 1 << 5;
        const TRACKING = 1 << 6;
        /// CLIENT CACHING has made an exception of the next command or transaction.
        const CACHING = 1 << 7;

        const MUTED = Self::REPLIES_OFF.bits() | Self::SKIP_NEXT.bits() | Self::SKIPPING.bits();
    }
}

impl Context<'_, '_> {
    pub fn set_mode(&mut self, mode: Modes, is_on: bool) {
        self.session.modes.set(mode, is_on);
        self.reset_stopwatch(self.db.time());
        self.db.set_condition(Conditions::NO_TOUCH, self.session.modes.contains(Modes::NO_TOUCH));
    }

    /// For exclusive work, if the client is tracking.
    pub fn clear_modes(&mut self) {
        self.stop_tracking();
        self.engine.observers.monitors.remove(&self.session.client);
        self.set_mode(Modes::all(), false);
    }

    /// Applies the modes to a request whose reply starts at `mark`. For MIGRATE, that is when it finishes.
    #[inline(never)]
    pub(super) fn apply_modes(&mut self, reply: &mut Reply, mark: Mark) {
        let session = &mut *self.session;
        if session.migration.is_some() {
            return;
        }
        let name = session.last_command.map_or("", |command| command.row.name);
        // Confirmations of subscriptions are messages and not replies.
        if session.modes.intersects(Modes::MUTED) && !name.ends_with("subscribe") {
            reply.rewind(mark);
            session.deferred = session.deferred.take().map(muted);
        }
        session.modes.set(Modes::SKIPPING, session.modes.contains(Modes::SKIP_NEXT));
        session.modes.remove(Modes::SKIP_NEXT);
        if !session.transaction.is_open() && !name.starts_with("client|") {
            session.modes.remove(Modes::CACHING);
        }
        if session.modes.contains(Modes::TRACKING) && self.db.trim_readers() {
            self.engine.start_eviction();
        }
    }
}

fn muted(Deferred { answer, is_open_ended }: Deferred) -> Deferred {
    let answer = async {
        let _unheard = answer.await;
        Ok(silence())
    };
    Deferred { answer: Box::pin(answer), is_open_ended }
}

pub(super) fn silence() -> Answer {
    Box::new(|_| {})
}
