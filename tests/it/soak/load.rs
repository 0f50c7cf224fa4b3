//! The writers: one that sets, refreshes and cancels timers, and one that does everything else.

use std::ops::Range;
use std::time::{Duration, Instant};

use fastrand::Rng;
use keybell::clock::{Millis, Time};

use super::ledger::{Ledger, Timer};
use super::{Stop, connect};
use crate::contents::random_write;
use crate::support::{Client, Reply, encode};

const ROUND: Duration = Duration::from_millis(20);
const NEW_TIMERS_PER_ROUND: usize = 20;
const BATCH: usize = 500;

#[derive(Clone, Copy)]
enum Step {
    /// With a time-out, and the size of the value.
    Set(Millis, usize),
    Rewrite(Millis, usize),
    Refresh(Millis),
    Cancel,
}

pub fn keep_timers(port: u16, longest: Millis, stop: &Stop) -> Ledger {
    let (mut client, mut ledger, mut rng) = (connect(port), Ledger::default(), Rng::new());
    stop.pace(ROUND, || {
        let (first, count) = (ledger.0.len(), NEW_TIMERS_PER_ROUND);
        let timeout = |rng: &mut Rng| 1 + (rng.i64(0..longest) >> rng.u8(..8));
        let mut steps: Vec<_> =
            (first..first + count).map(|it| (it, Step::Set(timeout(&mut rng), size(&mut rng)))).collect();
        for _ in 0..count {
            // Mostly recent ones, so that many of these race with the deadline.
            let number = first.saturating_sub(rng.usize(..100 * count) >> rng.u8(..8));
            let (timeout, size) = (timeout(&mut rng), size(&mut rng));
            let choices = [Step::Refresh(timeout), Step::Refresh(timeout), Step::Rewrite(timeout, size), Step::Cancel];
            steps.push((number, choices[rng.usize(..choices.len())]));
        }
        take_steps(&mut client, &mut ledger, &steps);
    });
    ledger
}

pub fn store_mass(client: &mut Client, ledger: &mut Ledger, count: usize, size: usize) {
    let numbers = ledger.0.len()..ledger.0.len() + count;
    let steps: Vec<_> = numbers.map(|number| (number, Step::Set(3_600_000, size))).collect();
    steps.chunks(BATCH).for_each(|batch| take_steps(client, ledger, batch));
}

/// Aims all their deadlines at the moment when the last is likely to be set.
pub fn ring_together(client: &mut Client, ledger: &mut Ledger, numbers: Range<usize>) {
    let moment = Instant::now() + Duration::from_micros(40 * numbers.len() as u64);
    for batch in numbers.collect::<Vec<_>>().chunks(BATCH) {
        let timeout = 1 + moment.saturating_duration_since(Instant::now()).as_millis() as Millis;
        take_steps(client, ledger, &batch.iter().map(|&number| (number, Step::Refresh(timeout))).collect::<Vec<_>>());
    }
}

/// A step that is too late for its timer changes nothing, and its reply says so.
fn take_steps(client: &mut Client, ledger: &mut Ledger, steps: &[(usize, Step)]) {
    let (values, mut pipeline): (Vec<_>, _) = (steps.iter().map(|_| fastrand::u32(..)).collect(), Vec::new());
    for (&(number, step), &value) in steps.iter().zip(&values) {
        encode(&mut pipeline, &command(number, step, value).split(' ').collect::<Vec<_>>());
    }
    let sent_at = Time::now().millis();
    client.send_raw(&pipeline);
    for (&(number, step), value) in steps.iter().zip(values) {
        let reply = client.read();
        let has_effect = match reply.items().first().unwrap_or(&reply) {
            Reply::Status(_) | Reply::Int(1) => true,
            Reply::NullBulk | Reply::Int(0 | -2) if !matches!(step, Step::Set(..)) => false,
            _ => panic!("{:.60} got {reply:?}", command(number, step, value)),
        };
        let deadline = |timeout| Some(sent_at + timeout..=Time::now().millis() + timeout);
        match step {
            _ if !has_effect => {}
            Step::Set(timeout, _) => ledger.0.push(Timer { deadline: deadline(timeout), value }),
            Step::Rewrite(timeout, _) => ledger.0[number] = Timer { deadline: deadline(timeout), value },
            Step::Refresh(timeout) => ledger.0[number].deadline = deadline(timeout),
            Step::Cancel => ledger.0[number].deadline = None,
        }
    }
}

/// Most timers are keys. Some are fields of one large hash, and some of many small ones.
fn command(number: usize, step: Step, value: u32) -> String {
    let value = |size| format!("{value}:{}", "v".repeat(size));
    if !number.is_multiple_of(5) {
        return match step {
            Step::Set(timeout, size) => format!("SET timer:{number} {} PX {timeout}", value(size)),
            Step::Rewrite(timeout, size) => format!("SET timer:{number} {} PX {timeout} XX", value(size)),
            Step::Refresh(timeout) => format!("PEXPIRE timer:{number} {timeout}"),
            Step::Cancel => format!("DEL timer:{number}"),
        };
    }
    let (hash, field) = (if number.is_multiple_of(2) { 0 } else { number / 100 }, format!("FIELDS 1 {number}"));
    match step {
        Step::Set(timeout, size) => format!("HSETEX timers:{hash} PX {timeout} {field} {}", value(size)),
        Step::Rewrite(timeout, size) => format!("HSETEX timers:{hash} FXX PX {timeout} {field} {}", value(size)),
        Step::Refresh(timeout) => format!("HPEXPIRE timers:{hash} {timeout} {field}"),
        Step::Cancel => format!("HDEL timers:{hash} {number}"),
    }
}

/// A cache, sessions that never get to expire, a capped stream, scripts and random writes of every type.
pub fn mix(port: u16, cached_keys: usize, stop: &Stop) {
    let (mut client, mut rng) = (connect(port), Rng::new());
    let cache = |key, rng: &mut Rng| format!("SET cache:{key} v{} EX 86400", "v".repeat(size(rng)));
    for batch in (0..cached_keys).collect::<Vec<_>>().chunks(BATCH) {
        client.run_all(batch.iter().map(|&key| cache(key, &mut rng)));
    }
    let (mut fickle, mut serial) = (Client::connect(port), 0);
    stop.pace(ROUND, || {
        let mut commands = Vec::new();
        for _ in 0..8 {
            let [written, read, touched] = [(); 3].map(|()| rng.usize(..cached_keys));
            let session = format!("session:{}", touched % 1000);
            commands.extend([cache(written, &mut rng), format!("GET cache:{read}")]);
            commands.extend([format!("HINCRBY {session} visits 1"), format!("EXPIRE {session} 86400")]);
        }
        serial += 1;
        commands.push(format!("XADD journal MAXLEN ~ 1000 * serial {serial}"));
        commands.push(format!("EVAL return(redis.call('set',KEYS[1],{serial},'px',50)) 1 lease:{serial}"));
        client.run_all(commands);

        // It hangs up with a key watched and tracked.
        if serial % 25 == 0 {
            fickle = Client::connect(port);
            fickle.run_all([format!("CLIENT TRACKING ON BCAST PREFIX {serial}:"), format!("WATCH {serial}:")]);
        }
        let writes: Vec<_> = (0..3).map(|_| random_write(&mut rng)).filter(|words| words[0] != "FLUSHALL").collect();
        writes.iter().for_each(|words| fickle.send(words));
        writes.iter().for_each(|_| _ = fickle.read());
    });
}

/// Mostly small.
fn size(rng: &mut Rng) -> usize {
    rng.usize(..2000) >> rng.u8(..8)
}
