//! A server refuses a log and leaves it alone, or loads data like any other. Damage never passes for records.
//!
//! An input is a record on each line, among the lines below. The files are made from it, with the right checksums.
//!
//! | Line | Meaning |
//! | --- | --- |
//! | `frame TIME [synced]` | A frame begins, perhaps after all before it were synced |
//! | `raw BYTES` | Bytes among the records |
//! | `fill AT COUNT BYTE`, `cut AT` | Damage to the finished file |
//! | `manifest FROM TO` | Text is replaced in the manifest |
//! | `redis [MANIFEST]` | The records are in Redis's file, or in the file `log` beside that manifest |

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fastrand::Rng;
use keybell::clock::Time;
use keybell::storage::FrameHeader;
use xxhash_rust::xxh3::xxh3_64;

use super::commands::{any_command, steps, with_extras};
use super::lines::{self, Line, any_number, from_text, is_affordable, number, runs, to_text};
use super::server::{START, Server};
use super::{Target, pick};
use crate::contents::logged_contents;
use crate::disk::SimulatedDisk;
use crate::harness::{Harness, parse};
use crate::support::{Reply, encode};

pub const TARGET: Target =
    Target { check, seeds, mutate: |input, rng, mutate_bytes| lines::mutate(input, rng, mutate_bytes, special) };

const SEGMENT: &str = "appendonlydir/appendonly.aof.1.keybell.aof";
const MANIFEST: &str = "appendonlydir/appendonly.aof.keybell.toml";

type Files = BTreeMap<String, Vec<u8>>;

/// What a server leaves that was sent nothing.
static BLANK: LazyLock<Files> = LazyLock::new(|| Server::empty().disk.files());

#[derive(Default)]
struct Frame {
    time: i64,
    follows_sync: bool,
    records: Vec<u8>,
}

fn check(input: &[u8]) {
    let (lines, mut frames) = (from_text(input), vec![Frame::default()]);
    let (mut files, mut damage, mut redis) = (BLANK.clone(), Vec::new(), None);
    for words in lines.iter().filter(|words| is_affordable(words)) {
        let records = &mut frames.last_mut().expect("a frame").records;
        match (&*words[0], &words[1..]) {
            (b"frame", [time, rest @ ..]) => {
                let time = number(time).unwrap_or(START);
                frames.push(Frame { time, follows_sync: !rest.is_empty(), records: Vec::new() });
            }
            (b"raw", [bytes]) => records.extend(bytes),
            (b"fill" | b"cut", numbers) => {
                damage.push(numbers.iter().map_while(|word| number(word)).collect::<Vec<_>>())
            }
            (b"manifest", [from, to]) => edit_manifest(files.get_mut(MANIFEST).expect("a manifest"), from, to),
            (b"redis", manifest) => redis = Some(manifest.first()),
            _ => encode(records, words),
        }
    }

    let mut log =
        if redis.is_some() { frames.iter().flat_map(|it| it.records.clone()).collect() } else { seal(&frames) };
    let whole = log.clone();
    damage.iter().for_each(|numbers| harm(&mut log, numbers));
    let sound = log.iter().zip(&whole).take_while(|(one, other)| one == other).count();
    let with_log = |log| match redis {
        None => files.clone().into_iter().chain([(SEGMENT.into(), log)]).collect(),
        Some(None) => Files::from([("appendonly.aof".into(), log)]),
        Some(Some(manifest)) => {
            [("appendonlydir/appendonly.aof.manifest".into(), manifest.clone()), ("appendonlydir/log".into(), log)]
                .into()
        }
    };

    let Ok(mut server) = start(with_log(log)) else { return };
    if redis.is_none() && sound < whole.len() {
        let ends = frames.iter().scan(BLANK[SEGMENT].len(), |end, frame| {
            *end += FrameHeader::LEN + frame.records.len();
            Some(*end)
        });
        let before_damage = seal(&frames[..ends.take_while(|&end| end <= sound).count()]);
        assert_eq!(names(&server), names(&start(with_log(before_damage)).expect("the sound frames load")));
    }
    server.use_values(lines.len() as u8);
    // Redis's files become a snapshot. In keybell's, a record such as SPOP would not give the same twice.
    if redis.is_none() {
        server.harness.run("a", "BGREWRITEAOF");
    }
    server.assert_durable();
}

fn start(files: Files) -> anyhow::Result<Server> {
    // So that records which involve chance do the same in each server.
    fastrand::seed(0);
    Server::start(SimulatedDisk::with_files(files), START)
}

fn names(server: &Server) -> Vec<(usize, String)> {
    logged_contents(&server.harness.engine).into_keys().collect()
}

fn seal(frames: &[Frame]) -> Vec<u8> {
    let (mut file, mut offset, mut synced) = (BLANK[SEGMENT].clone(), 0, 0);
    let seed = xxh3_64(&file);
    for Frame { time, follows_sync, records } in frames {
        synced = if *follows_sync { offset } else { synced };
        file.extend(FrameHeader::new(records, offset, synced, Time::from_millis(*time), seed).encode(seed));
        file.extend(records);
        offset += records.len() as u64;
    }
    file
}

fn harm(file: &mut Vec<u8>, numbers: &[usize]) {
    match *numbers {
        [at] => file.truncate(at),
        [at, count, byte] => file.iter_mut().skip(at).take(count).for_each(|place| *place = byte as u8),
        _ => {}
    }
}

fn edit_manifest(manifest: &mut Vec<u8>, from: &[u8], to: &[u8]) {
    let [text, from, to] = [&**manifest, from, to].map(String::from_utf8_lossy);
    let body = text.split_once('\n').expect("a checksum").1.replacen(&*from, &to, 1);
    *manifest = format!("checksum = \"{:016x}\"\n{body}", xxh3_64(body.as_bytes())).into();
}

fn special(rng: &mut Rng) -> Vec<Line> {
    let (place, value) = (rng.usize(..3000), any_number(rng));
    steps(&match rng.u8(..12) {
        0 | 1 => format!("frame {value} {}", pick(&["", "synced"], rng)),
        2 => format!("fill {place} {} {}", pick(&[1, 40, 600, 9000], rng), pick(&[0, 0, 42], rng)),
        3 => format!("cut {place}"),
        4 => pick(&[r#"raw "*1\r\n""#, r##"raw "#TS:1\r\n""##, "MULTI", "EXEC"], rng).to_string(),
        5 => {
            let (name, old) = pick(&[("first", 1), ("last", 1), ("offset", 0), ("version", 1)], rng);
            format!("manifest '{name} = {old}' '{name} = {value}'")
        }
        6 => pick(&["redis", r#"redis "file log seq 1 type i\n""#], rng).to_string(),
        7 => format!("PING 'keybell:1:position:{} {value} 0'", "0".repeat(40)),
        _ => return vec![any_command(rng)],
    })
}

fn seeds() -> Vec<Vec<u8>> {
    let seed = |(index, commands)| {
        let (mut harness, mut lines) = (Harness::at_ms(START), steps(if index % 5 == 0 { "redis" } else { "" }));
        for some in with_extras(commands, index).chunks(12) {
            some.iter().filter(|words| is_affordable(words)).for_each(|words| harness.send("a", words));
            let records = parse(&harness.engine.keyspace.journal.exchange(Vec::new()));
            lines.extend(records.iter().map(|it| it.items().iter().filter_map(Reply::bytes).map(Vec::from).collect()));
            lines.extend(steps("frame 1000 synced"));
        }
        to_text(&lines)
    };
    runs(40).step_by(2).enumerate().map(seed).collect()
}
