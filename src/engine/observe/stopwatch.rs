//! Times commands without reading the clock for each.
//!
//! On a quiet server every command is timed. On a busy one the ticker runs, and quick commands are timed only now and
//! then, each sample standing for the calls since the last. A command that turns out long has seen the ticker move,
//! and is timed from the last reading of the clock. So a command that nobody observes costs three comparisons.

use std::time::Duration;

use super::Ticker;
use super::secrets::without_secrets;
use crate::clock::Time;
use crate::engine::caching::note_reads;
use crate::engine::row::{ADMIN, FAST, SKIP_MONITOR, SKIP_SLOWLOG};
use crate::engine::{Client, Command, Context, Engine, Modes};
use crate::keyspace::Db;

const PERIOD_MICROS: u64 = Ticker::PERIOD.as_micros() as u64;
/// The ticker may be late, so it is trusted only to catch commands that take this long.
const SHORTEST_CAUGHT_MICROS: u64 = 4 * PERIOD_MICROS;
/// At most about this many microseconds of a command's calls pass between two samples.
const SAMPLE_SPAN: u64 = 256;
/// A command's first calls are all timed.
const FIRST_CALLS: u64 = 128;
/// A thread asks for the ticker each time that it has run this many commands.
const BUSY_CALLS: u64 = 1024;
/// Stands for a count that the ticker never has.
const UNTRUSTED: u64 = 0;

#[derive(Clone, Copy, Default)]
pub struct Stopwatch {
    read_at: Time,
    /// The ticker's count at that time, or `UNTRUSTED` if the next command is to be timed.
    tick: u64,
}

impl Context<'_, '_> {
    /// `now` has just been read.
    #[inline]
    pub(in crate::engine) fn reset_stopwatch(&mut self, now: Time) {
        let tick = self.engine.observers.ticker.running().filter(|_| !self.observes_every_command());
        self.session.stopwatch = Stopwatch { read_at: now, tick: tick.unwrap_or(UNTRUSTED) };
    }

    #[inline(always)]
    pub(in crate::engine) fn start_lap(&mut self, command: &Command, words: &[&[u8]]) -> Stopwatch {
        let (lap, counts) = (self.session.stopwatch, self.db.stats().command(command.id));
        let is_skipped = counts.calls < counts.next_sample && lap.tick == self.engine.observers.ticker.count();
        if is_skipped { lap } else { self.start_timing(command, words) }
    }

    /// After the command has been counted, and while its keys are still locked.
    #[inline(always)]
    pub(in crate::engine) fn end_lap(&mut self, lap: Stopwatch, command: &Command, words: &[&[u8]]) {
        if lap.tick != self.engine.observers.ticker.count() {
            self.observe(lap, command, words);
        }
    }

    #[inline]
    fn observes_every_command(&self) -> bool {
        let config = self.db.config();
        (0..SHORTEST_CAUGHT_MICROS as i64).contains(&config.slowlog_log_slower_than)
            || (1..SHORTEST_CAUGHT_MICROS / 1000).contains(&config.latency_monitor_threshold)
            || self.engine.observers.monitors.are_present()
            || self.session.modes.contains(Modes::TRACKING)
    }

    #[inline(never)]
    fn start_timing(&mut self, command: &Command, words: &[&[u8]]) -> Stopwatch {
        let now = self.engine.now();
        // A script is shown before the commands that it runs.
        if command.row.has(SKIP_MONITOR) {
            self.show_to_monitors(command, words, now);
        }
        Stopwatch { read_at: now, tick: UNTRUSTED }
    }

    #[inline(never)]
    fn observe(&mut self, lap: Stopwatch, command: &Command, words: &[&[u8]]) {
        let (now, is_sample) = (self.engine.now(), lap.tick == UNTRUSTED);
        let started = if is_sample { lap.read_at } else { lap.read_at.max(self.db.time()) };
        let micros = started.until(now).as_micros() as u64;
        if self.db.is_about_to_wait() {
            // It is timed when it is answered.
        } else if micros >= PERIOD_MICROS {
            self.engine.account(&mut self.db, Some(&self.session.client), command, words, micros, 1);
        } else if is_sample {
            self.take_sample(command, words, micros);
        }
        if !command.row.has(SKIP_MONITOR) {
            self.show_to_monitors(command, words, now);
            if self.caches(command) {
                note_reads(&mut self.db, command, words);
            }
        }
        // A stale time would make the next time-out short. It stands still inside a transaction or script.
        if self.db.may_wait {
            self.db.set_time(now);
        }
        self.reset_stopwatch(now);
    }

    fn take_sample(&mut self, command: &Command, words: &[&[u8]], micros: u64) {
        let (mut rng, stats) = (self.db.rng(), self.db.stats());
        let counts = stats.command(command.id);
        // What an administrator's command changes may bear on the stopwatch itself.
        let may_skip = counts.calls >= FIRST_CALLS && !command.row.has(ADMIN);
        counts.next_sample = counts.calls + if may_skip { rng.u64(..=SAMPLE_SPAN / (micros + 1)) } else { 0 };
        let calls = counts.calls.saturating_sub(counts.timed_calls).max(1);
        stats.sampled_calls += calls;
        let is_busy = stats.sampled_calls % BUSY_CALLS < calls;
        if is_busy && !self.observes_every_command() {
            self.engine.observers.ticker.want();
        }
        self.engine.account(&mut self.db, Some(&self.session.client), command, words, micros, calls);
    }
}

impl Engine {
    /// Records that a command took `micros`, and lets that stand for so many of its `calls`.
    /// With no client it cannot enter the slow log.
    pub(in crate::engine) fn account(
        &self,
        db: &mut Db,
        client: Option<&Client>,
        command: &Command,
        words: &[&[u8]],
        micros: u64,
        calls: u64,
    ) {
        let keeps_histogram = db.config().latency_tracking;
        db.stats().command(command.id).add_time(micros, calls, keeps_histogram);
        let event = if command.row.has(FAST) { "fast-command" } else { "command" };
        self.observers.delays.note(db.config(), event, db.time(), Duration::from_micros(micros));
        if let Some(client) = client.filter(|_| db.config().is_slow(micros) && !command.row.has(SKIP_SLOWLOG)) {
            db.stats().command(command.id).slow.add_one(micros);
            let words = without_secrets(self.commands, command, words);
            self.observers.slow_log.push(db.config(), client, words, db.time(), micros);
        }
    }
}
