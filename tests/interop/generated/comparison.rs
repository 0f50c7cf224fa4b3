//! Plays rounds on a server and on the reference, and describes where they part.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::{slice, thread};

use super::generator::Generator;
use super::player::{Outcome, Player, Protocol};
use super::step::{Command, Step};
use super::unspecified::{self, is_miss};
use crate::program;
use crate::support::Reply;

const MOST_DIFFERENCES: usize = 12;
const HISTORY: usize = 8;
/// The databases that the templates use.
const DATABASES: [&str; 3] = ["0", "1", "15"];

pub struct Comparison {
    binary: PathBuf,
    events: &'static str,
    server: Player,
    reference: Player,
    /// The first difference in the replies, and in the events, of each command.
    differences: BTreeMap<String, String>,
}

impl Comparison {
    pub fn new(binary: &Path, events: &'static str) -> Self {
        let (server, reference) = (Player::start(binary, events), Player::start(&program("REDIS"), events));
        Self { binary: binary.to_owned(), events, server, reference, differences: BTreeMap::new() }
    }

    /// Plays whole rounds until `count` commands have run, and describes the differences.
    pub fn run(mut self, generator: &Generator, mut seed: u64, count: u64) -> Vec<String> {
        let mut played = 0;
        while played < count && self.differences.len() < MOST_DIFFERENCES {
            let protocol = if seed.is_multiple_of(2) { Protocol::Resp2 } else { Protocol::Resp3 };
            let mut round = Round { seed, protocol, steps: generator.round(seed), suspect_keys: HashSet::new() };
            played += round.steps.iter().map(|step| step.commands.len() as u64).sum::<u64>();
            self.server.reset(protocol);
            self.reference.reset(protocol);
            self.compare(&mut round, 0);
            let generated = round.steps.len();
            round.steps.extend(self.steps_that_read_everything());
            self.compare(&mut round, generated);
            seed += 1;
        }
        println!("{played} commands played");
        self.differences.into_values().collect()
    }

    fn compare(&mut self, round: &mut Round, from: usize) {
        let steps = &round.steps[from..];
        let (got, expected) = thread::scope(|scope| {
            let expected = scope.spawn(|| self.reference.play(steps));
            (self.server.play(steps), expected.join().expect("the reference's player"))
        });
        let expected = expected.unwrap_or_else(|error| {
            panic!("the reference failed on SEED={}: {error}\n{}", round.seed, self.reference.server.log())
        });
        let got = got.unwrap_or_else(|error| {
            panic!("SEED={}: {error}\n{}\n{}", round.seed, self.server.server.log(), self.find_fatal_step(round))
        });
        for (position, (got, expected)) in (from..).zip(got.into_iter().zip(expected)) {
            if let Some((kind, detail)) = round.judge(position, got, expected)
                && self.differences.len() < MOST_DIFFERENCES
            {
                self.differences.entry(kind).or_insert_with(|| round.describe(position, &detail));
            }
        }
    }

    /// A pipeline does not show which of its commands stopped a server, so play them one by one on another.
    fn find_fatal_step(&self, round: &Round) -> String {
        let mut player = Player::start(&self.binary, self.events);
        player.reset(round.protocol);
        match round.steps.iter().position(|step| player.play(slice::from_ref(step)).is_err()) {
            Some(position) => round.describe(position, "  no answer"),
            None => "it does not happen without pipelining".to_owned(),
        }
    }

    fn steps_that_read_everything(&mut self) -> Vec<Step> {
        let mut commands = Vec::new();
        for database in DATABASES {
            self.reference.ask(&["SELECT", database]);
            commands.extend([Command::new(&["SELECT", database]), Command::new(&["KEYS", "*"])]);
            for key in self.reference.ask(&["KEYS", "*"]).items().iter().filter_map(Reply::bytes) {
                commands.push(Command::new(&[b"PEXPIRETIME", key]));
                commands.extend(self.commands_that_read(key));
            }
        }
        commands.into_iter().map(|command| Step { commands: vec![command] }).collect()
    }

    fn commands_that_read(&mut self, key: &[u8]) -> Vec<Command> {
        let on_key = |template: &str| {
            let args = template.split(' ').map(|word| if word == "key" { key } else { word.as_bytes() });
            Command::new(&args.collect::<Vec<_>>())
        };
        match self.reference.ask(&on_key("TYPE key").args).text().as_str() {
            "string" => vec![on_key("GET key")],
            "list" => vec![on_key("LRANGE key 0 -1")],
            "set" => vec![on_key("SMEMBERS key")],
            "zset" => vec![on_key("ZRANGE key 0 -1 WITHSCORES")],
            "stream" => vec![on_key("XINFO STREAM key FULL COUNT 0")],
            "hash" => {
                let fields = self.reference.ask(&on_key("HKEYS key").args);
                let mut deadlines = on_key(&format!("HPEXPIRETIME key FIELDS {}", fields.items().len()));
                deadlines.args.extend(fields.items().iter().filter_map(Reply::bytes).map(<[_]>::to_vec));
                vec![on_key("HGETALL key"), deadlines]
            }
            other => panic!("no way to read a key of type {other}"),
        }
    }
}

struct Round {
    seed: u64,
    protocol: Protocol,
    steps: Vec<Step>,
    /// Keys whose values may have parted already. What follows from that is not reported again.
    suspect_keys: HashSet<Vec<u8>>,
}

impl Round {
    /// The kind and the details of a step's difference, if it has one of its own.
    fn judge(&mut self, position: usize, mut got: Outcome, mut expected: Outcome) -> Option<(String, String)> {
        let step = &self.steps[position];
        let suspect = step.keys().any(|key| self.suspect_keys.contains(key))
            || (!self.suspect_keys.is_empty() && step.uses(&["KEYS", "SCAN", "DBSIZE", "RANDOMKEY"]));
        let odd_reply = unspecified::first_difference(&step.commands, &mut got.replies, &mut expected.replies);
        unspecified::normalise_events(step, &mut got.events);
        unspecified::normalise_events(step, &mut expected.events);
        let wrote = [&got, &expected].iter().any(|outcome| !outcome.events.iter().all(is_miss));
        if wrote && (suspect || odd_reply.is_some() || got.events != expected.events) {
            self.suspect_keys.extend(step.keys().map(<[_]>::to_vec));
        }
        if suspect {
            None
        } else if let Some(index) = odd_reply {
            let command = &step.commands[index];
            let [got, expected] = [got, expected].map(|outcome| format!("{:?}", outcome.replies[index]));
            Some((command.name(), format!("  reply to {command}\n{}", contrast(&got, &expected))))
        } else if got.events != expected.events {
            let names: Vec<_> = step.commands.iter().map(Command::name).collect();
            let [got, expected] = [got, expected].map(|outcome| show_events(&outcome.events));
            Some((format!("{names:?} events"), format!("  events\n{}", contrast(&got, &expected))))
        } else {
            None
        }
    }

    fn describe(&self, position: usize, detail: &str) -> String {
        let step = &self.steps[position];
        let related = |earlier: &&Step| {
            step.keys().next().is_none()
                || earlier.uses(&["SELECT", "SWAPDB", "FLUSHDB", "FLUSHALL"])
                || earlier.keys().any(|key| step.keys().any(|own| own == key))
        };
        let recent = self.steps[..position].iter().rev().filter(related).take(HISTORY);
        let history = recent.fold(String::new(), |later, step| format!("    {step}\n{later}"));
        format!("{step}\n  in SEED={} on {:?}\n{detail}\n  after\n{history}", self.seed, self.protocol)
    }
}

/// Each event's channel and message, without the words that all of them share.
fn show_events(events: &[Reply]) -> String {
    format!("{events:?}").replace("\"pmessage\", \"*\", ", "")
}

/// Two texts, one above the other, cut down to the place where they part.
fn contrast(got: &str, expected: &str) -> String {
    let agreed = got.bytes().zip(expected.bytes()).take_while(|(a, b)| a == b).count();
    let start = agreed.saturating_sub(150);
    let excerpt = |text: &str| {
        let end = text.len().min(start + 400);
        format!("{}{}{}", if start > 0 { "…" } else { "" }, &text[start..end], if end < text.len() { "…" } else { "" })
    };
    format!("    keybell:   {}\n    reference: {}", excerpt(got), excerpt(expected))
}
