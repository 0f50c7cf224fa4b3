//! The timing of commands on a busy server, with a command that takes as long as it is told to.

use std::cell::Cell;
use std::sync::LazyLock;

use keybell::clock::Time;
use keybell::config::Config;
use keybell::engine::observe::Ticker;
use keybell::engine::row::{FAST, Family, server_row};
use keybell::engine::{CommandTable, Context, Engine, Peer};
use keybell::protocol::{Args, Reply, Result};

thread_local! {
    static MICROS: Cell<i64> = const { Cell::new(0) };
    static READINGS: Cell<usize> = const { Cell::new(0) };
}

const FAMILY: Family = Family { group: "test", categories: 0, rows: &[server_row("take", 2, FAST, take)] };
static TABLE: LazyLock<CommandTable> = LazyLock::new(|| CommandTable::new(&[&FAMILY]));

/// Fails unless the turn's time is within a period of the clock.
fn take(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (before, period) = (MICROS.get(), Ticker::PERIOD.as_micros() as i64);
    assert!(before - context.db.time().micros() < period, "the turn's time is stale");
    MICROS.set(before + args.int()?);
    if MICROS.get() / period > before / period {
        context.engine.observers.ticker.tick();
    }
    reply.ok();
    Ok(())
}

/// Pipelines a command for each duration while the ticker runs.
fn run(config: Config, durations: &[i64]) -> Engine {
    let clock = || {
        READINGS.set(READINGS.get() + 1);
        Time::from_micros(MICROS.get())
    };
    let engine = Engine::new(config, &TABLE, 1, clock);
    engine.observers.ticker.tick();
    let mut session = engine.connect(Peer { is_local: true, ..Peer::default() }).unwrap();
    let input: String = durations.iter().map(|micros| format!("TAKE {micros}\r\n")).collect();
    let mut rest = input.as_bytes();
    while !rest.is_empty() {
        rest = &rest[engine.run(&mut session, rest, &mut Reply::default(), None).consumed..];
    }
    engine
}

#[test]
fn quick_commands_are_sampled_and_yet_every_slow_one_is_caught() {
    let mut rng = fastrand::Rng::with_seed(1);
    let durations: Vec<_> =
        (0..50_000).map(|_| if rng.u16(..1000) == 0 { rng.i64(10_000..20_000) } else { 1 }).collect();
    let engine = run(Config::default(), &durations);
    assert!(READINGS.get() < durations.len() / 10, "the clock was read {} times", READINGS.get());

    let slow: Vec<_> = durations.iter().rev().filter(|&&micros| micros > 1).collect();
    let log = engine.observers.slow_log.contents(&engine.config());
    assert_eq!(log.entries.len(), slow.len());
    for (entry, &micros) in log.entries.iter().zip(slow) {
        assert_eq!(entry.words.slices()[1], micros.to_string().as_bytes());
        assert!((micros..micros + 32).contains(&(entry.micros as i64)), "{micros} was logged as {}", entry.micros);
    }
    let counts = engine.enter_alone().total_stats().commands.remove(0);
    assert_eq!(counts.calls, 50_000);
    assert!(counts.micros.abs_diff(MICROS.get() as u64) < 2000, "{} of {}", counts.micros, MICROS.get());
    assert_eq!(counts.durations.unwrap().percentile(99.0), 1);
}

#[test]
fn a_low_threshold_has_every_command_timed() {
    let config = Config { slowlog_log_slower_than: 3, slowlog_max_len: 10_000, ..Config::default() };
    let engine = run(config, &[1, 1, 1, 3].repeat(1000));
    assert_eq!(engine.observers.slow_log.contents(&engine.config()).entries.len(), 1000);
}
