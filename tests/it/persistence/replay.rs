//! Whatever commands ran, a restart rebuilds exactly the data. `SEEDS` sets how many rounds each test plays.

use fastrand::Rng;

use super::{after, start};
use crate::contents::{assert_same, exclusive, logged_contents, random_write};
use crate::disk::SimulatedDisk;
use crate::generated::FAMILIES;
use crate::generated::generator::Generator;
use crate::harness::Harness;
use crate::support::env_or;

/// Their streams are keys that the commands name.
const FEEDS: [&str; 3] = [
    "NOTIFY CREATE k:stream1 EVENTS *,new,overwritten MAXVALUE 200",
    "NOTIFY CREATE k:stream2 EVENTS expired,hexpired,del MAXLEN 20",
    "NOTIFY CREATE x:0 MATCH [a-j]:* EVENTS * MAXVALUE 200 MAXLEN 100",
];
const WAITS: [&str; 5] = [
    "BLMOVE l:0 l:1 LEFT RIGHT 0",
    "BLMPOP 0 2 l:2 l:3 RIGHT COUNT 2",
    "BZPOPMAX z:0 z:1 0",
    "XREADGROUP GROUP group waiter BLOCK 0 STREAMS x:0 x:1 > >",
    "XREADGROUP GROUP group claimer BLOCK 0 CLAIM 20 STREAMS x:2 >",
];

#[test]
fn every_form_of_every_command_replays_exactly() {
    for families in FAMILIES {
        let generator = Generator::new(&families, &[]);
        for seed in 0..env_or("SEEDS", 2) {
            let steps = generator.round(seed).into_iter().map(|step| step.commands.into_iter().map(|it| it.args));
            // The templates' time-outs are of up to centuries.
            play(&format!("{families:?}"), seed, 400_000_000_000, steps.map(Iterator::collect));
        }
    }
}

#[test]
fn short_time_outs_and_blocked_clients_replay_exactly() {
    for seed in 0..env_or("SEEDS", 3) {
        let mut rng = Rng::with_seed(seed);
        play("writes", seed, 200, (0..800).map(|_| vec![random_write(&mut rng).into_iter().map(Vec::from).collect()]));
    }
}

#[test]
fn a_replay_dates_what_the_records_do_not() {
    let disk = SimulatedDisk::default();
    start(&disk, &[]).transcript(
        "a> XGROUP CREATE x g 0 MKSTREAM   < OK
        a> XGROUP CREATECONSUMER x g ann   < 1",
    );
    Harness::on_disk(&disk.kill(), 9000, &[])
        .unwrap()
        .transcript("a> XINFO CONSUMERS x g   < [[name ann pending 0 idle 8000…");
}

#[test]
fn a_frame_from_before_1970_dates_its_records_as_a_snapshot_can() {
    (crate::fuzz::log::TARGET.check)(b"XGROUP CREATE x g 0 MKSTREAM\nframe -5\nXGROUP CREATECONSUMER x g ann");
}

#[test]
fn a_message_that_was_forgotten_before_the_clock_went_back_replays() {
    let disk = SimulatedDisk::default();
    start(&disk, &[]).transcript(
        "a> XADD x IDMP p m * f v   < 1000-0
        clock +200000ms
        skip -200000ms
        a> XADD x IDMP p m * f v    < 1000-1",
    );
    start(&disk.kill(), &[]).transcript("a> XADD x IDMP p m * f v   < 1000-1");
}

#[test]
fn entries_that_a_group_skips_count_as_dropped_in_a_replay_too() {
    let skips = [
        ["SET a v PXAT 1", "SET b v PXAT 1", "XCLAIM feed g ann 0 1000-1 FORCE LASTID 1000-1"],
        ["XGROUP SETID feed g 1000-0", "SET a v PXAT 1", "SET b v PXAT 1"],
        ["XGROUP SETID feed g 1000-0", "XADD feed * f v", "XADD feed * f v"],
    ];
    for skip in skips {
        let commands = [&["NOTIFY CREATE feed", "XGROUP CREATE feed g 0"][..], &skip].concat();
        let mut server = start(&after(&SimulatedDisk::default(), &[], &commands), &[]);
        assert!(feed_figures(&server)[0].ends_with("2 written, 1 dropped"), "{skip:?}");
        server.transcript("a> XLEN feed   < 1");
    }
}

#[test]
fn a_limit_that_was_lowered_later_does_not_stop_a_replay() {
    let disk = after(&SimulatedDisk::default(), &[], &["SETRANGE k 1100000 x", "SETBIT k 9600000 1"]);
    start(&disk, &["proto-max-bulk-len 1mb"]).transcript("a> STRLEN k   < 1200001");
}

/// Between steps the clock moves by up to `leap`, with or without the timers running, and the log is compacted.
/// Odd seeds have feeds.
fn play(name: &str, seed: u64, leap: i64, steps: impl Iterator<Item = Vec<Vec<Vec<u8>>>>) {
    let (disk, mut rng) = (SimulatedDisk::default(), Rng::with_seed(seed));
    let mut server = start(&disk, &["save ", "appendonly yes"]);
    let feeds = if seed % 2 == 1 { &FEEDS[..] } else { &[] };
    feeds.iter().for_each(|rule| assert!(!server.run("b", rule).is_error()));
    for (index, step) in steps.enumerate() {
        step.iter().for_each(|command| server.send("a", command));
        match rng.u16(..400) {
            0 => server.send("b", &["BGREWRITEAOF"]),
            1..6 => server.advance(rng.i64(0..leap)),
            6..20 => server.skip(rng.i64(0..leap)),
            20..30 => {
                let waiter = rng.usize(..WAITS.len());
                server.send(&format!("w{waiter}"), &WAITS[waiter].split(' ').collect::<Vec<_>>());
            }
            _ => {}
        }
        if index % 200 == 199 {
            server.advance(0);
            let context = format!("{name}, seed {seed}, step {index}");
            // The time of the restart has no say, until the timers run.
            let now = server.engine.now().millis();
            let restart = rng.choice([1, now, now + leap]).expect("a time");
            let mut restarted =
                Harness::on_disk(&disk.kill(), restart, &[]).unwrap_or_else(|error| panic!("{context}: {error:#}"));
            restarted.advance(now - restart);
            assert_same(&logged_contents(&restarted.engine), &logged_contents(&server.engine), &context);
            assert_eq!(feed_figures(&restarted), feed_figures(&server), "{context}");
        }
    }
}

fn feed_figures(server: &Harness) -> Vec<String> {
    let db = exclusive(&server.engine);
    db.feed_statuses()
        .map(|feed| format!("{}: {} written, {} dropped", feed.rule, feed.written, feed.dropped))
        .collect()
}
