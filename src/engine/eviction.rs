//! Keeps memory within `maxmemory`. Each command evicts a bounded slice before it locks its keys, and the expiry
//! thread does whatever that leaves, so no command waits for more than its share.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::row::{DENYOOM, READONLY, RUNS_SCRIPT};
use super::{Command, Context, Engine, Modes, feeds};
use crate::keyspace::{Conditions, Db};
use crate::memory;
use crate::protocol::{Reply, Result};

/// The keys in a slice. A command may evict one more for each `SMALLEST_ENTRY` bytes that it brings, so that large
/// writes cannot outrun eviction.
const SLICE: usize = 128;
const SMALLEST_ENTRY: usize = 32;
const LARGEST_SLICE: usize = 16 * 1024;

pub struct Eviction {
    /// The bytes that count towards `maxmemory`. The allocator's count is of the whole process, so tests replace it.
    pub gauge: fn(&mut Db) -> usize,
    /// The last search found nothing to evict, so only commands that need memory search again.
    is_stuck: AtomicBool,
    /// The expiry thread has some to do.
    is_unfinished: AtomicBool,
}

impl Default for Eviction {
    fn default() -> Eviction {
        let gauge = |_: &mut Db| memory::used().saturating_sub(memory::exempt());
        Eviction { gauge, is_stuck: false.into(), is_unfinished: false.into() }
    }
}

#[derive(PartialEq, Eq)]
enum Outcome {
    WithinLimit,
    Unfinished,
    Stuck,
}

impl Context<'_, '_> {
    /// Says whether a command may run. As in Redis it may while eviction is still catching up.
    #[inline(never)]
    pub(super) fn make_room(&mut self, command: &Command, words: &[&[u8]], reply: &mut Reply) -> Result<bool> {
        let Context { engine, db, session } = self;
        if !engine.is_over_limit(db) {
            return Ok(true);
        }
        let grows =
            |command: &Command, words: &[&[u8]]| command.row.has(DENYOOM) && !feeds::starts_reading(db, command, words);
        let needs_memory = grows(command, words) || command.row.name == "exec" && session.transaction.any(grows);
        let runs_script = command.row.has(RUNS_SCRIPT) || session.transaction.holds(RUNS_SCRIPT);
        if !needs_memory && !runs_script && engine.eviction.is_stuck.load(Relaxed) {
            return Ok(true);
        }
        let size: usize = words.iter().map(|word| word.len()).sum();
        let outcome = engine.evict(db, LARGEST_SLICE.min(SLICE + size / SMALLEST_ENTRY))?;
        if outcome == Outcome::Unfinished {
            engine.start_eviction();
        }
        // As in Redis, a client that caches hears of the evictions before it gets the value that it reads.
        if command.row.has(READONLY) && !session.modes.intersects(Modes::MUTED) {
            session.collect_mail(reply);
        }
        Ok(outcome != Outcome::Stuck || !needs_memory)
    }
}

impl Engine {
    /// Evicts a slice of what commands have left, of keys and of their readers, and says whether more is to do.
    /// It may wait for the gate, so it is for a thread of its own.
    pub fn evict_slice(&self) -> bool {
        let is_unfinished = self.eviction.is_unfinished.swap(false, Relaxed)
            && self.in_background("eviction-cycle", |engine, db| {
                Ok((engine.evict(db, SLICE)? == Outcome::Unfinished) | db.trim_readers())
            });
        self.eviction.is_unfinished.fetch_or(is_unfinished, Relaxed);
        is_unfinished
    }

    /// Whether `make_room` would have refused the command under way, had that needed memory.
    #[inline]
    pub(super) fn is_out_of_memory(&self, db: &mut Db) -> bool {
        self.eviction.is_stuck.load(Relaxed) && !db.is_replaying() && self.is_over_limit(db)
    }

    pub(super) fn start_eviction(&self) {
        self.eviction.is_stuck.store(false, Relaxed);
        self.eviction.is_unfinished.store(true, Relaxed);
        self.keyspace.alarm.ring();
    }

    fn evict(&self, db: &mut Db, most: usize) -> Result<Outcome> {
        // The first eviction would give the ticket back, and whatever it was for would have to queue again.
        if db.has_ticket() {
            db.exclusive()?;
        }
        for _ in 0..most {
            if !self.is_over_limit(db) {
                return Ok(Outcome::WithinLimit);
            }
            let is_stuck = !db.evict()?;
            self.finish_unit(db);
            if self.eviction.is_stuck.load(Relaxed) != is_stuck {
                self.eviction.is_stuck.store(is_stuck, Relaxed);
            }
            if is_stuck {
                return Ok(Outcome::Stuck);
            }
        }
        Ok(Outcome::Unfinished)
    }

    /// Nothing is evicted while that could not be logged, during a pause, or on a replica.
    fn is_over_limit(&self, db: &mut Db) -> bool {
        let limit = db.config().maxmemory;
        limit > 0
            && !db
                .conditions()
                .intersects(Conditions::LOADING | Conditions::BUSY | Conditions::LOG_FAILS | Conditions::PAUSED)
            && !self.is_replica()
            && (self.eviction.gauge)(db) > limit
    }
}
