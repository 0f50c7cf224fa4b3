//! Expands templates into steps, and spoils some of them.

use std::collections::HashMap;
use std::mem;

use fastrand::Rng;

use super::grammar::{Family, Node};
use super::step::{Command, Step, is_key};
use super::unspecified::trips_the_reference;

const STEPS_PER_ROUND: usize = 1000;

/// No small positive integer is among these: as a time-out it would make the outcome depend on the clock.
const JUNK: &[&str] = &[
    "",
    "junk",
    "0",
    "-1",
    "-0",
    "1.5",
    " 1",
    "1 ",
    "+1",
    "01",
    "nan",
    "inf",
    "9223372036854775807",
    "9223372036854775808",
    "-9223372036854775808",
    "18446744073709551616",
];

pub struct Generator {
    /// The first is `common.txt`.
    families: Vec<Family>,
    without: Vec<String>,
    with_transactions: bool,
}

impl Generator {
    pub fn new(families: &[&str], without: &[&str]) -> Self {
        Self {
            families: ["common"].iter().chain(families).copied().map(Family::load).collect(),
            without: without.iter().map(|&name| name.to_owned()).collect(),
            with_transactions: families.contains(&"transaction"),
        }
    }

    /// The steps of one round, which begins on an empty server.
    pub fn round(&self, seed: u64) -> Vec<Step> {
        let mut rng = Rng::with_seed(seed);
        // Three families at a time: with more, none would build up data worth reading.
        let active = rng.choose_multiple(&self.families[1..], 3);
        let without: Vec<_> = self.without.iter().map(String::as_str).collect();
        let steps = (0..STEPS_PER_ROUND).map(|_| self.step(&active, &mut rng));
        steps.filter(|step| !step.uses(&without) && !step.commands.iter().any(trips_the_reference)).collect()
    }

    fn step(&self, active: &[&Family], rng: &mut Rng) -> Step {
        let common = &self.families[0];
        let family = if rng.u8(..14) == 0 { common } else { active[rng.usize(..active.len())] };
        let mut expansion = Expansion { common, family, active, rng, state: State::default() };
        expansion.expand(&family.templates);
        expansion.expand(&Node::EndOfCommand);
        let State { mut step, spoilable, .. } = expansion.state;

        let target = if step.commands.len() == 1 { Some(0) } else { spoilable };
        if let Some(target) = target.filter(|_| rng.u8(..7) == 0) {
            spoil(&mut step.commands[target].args, rng);
        }
        if self.with_transactions && rng.u8(..20) == 0 && !step.uses(&["MULTI"]) && !step.uses(Command::SCANS) {
            step.commands.insert(0, Command::new(&["MULTI"]));
            step.commands.push(Command::new(&["EXEC"]));
        }
        step
    }
}

/// Makes a mistake that a client could make. Arguments keep their places, so none turns into a time-out or a size.
fn spoil(args: &mut Vec<Vec<u8>>, rng: &mut Rng) {
    let junk = JUNK[rng.usize(..JUNK.len())].into();
    let position = rng.usize(1..=args.len());
    match rng.u8(..8) {
        0 | 1 => args.truncate(position),
        2 => args.extend_from_within(position.max(args.len().saturating_sub(3))..),
        3 => args.iter_mut().for_each(|arg| arg.make_ascii_lowercase()),
        _ if args.get(position).is_some_and(|arg| !is_key(arg)) => args[position] = junk,
        _ => args.push(junk),
    }
}

/// One template on its way to becoming a step.
struct Expansion<'a> {
    common: &'a Family,
    family: &'a Family,
    active: &'a [&'a Family],
    rng: &'a mut Rng,
    state: State<'a>,
}

#[derive(Default)]
struct State<'a> {
    step: Step,
    command: Command,
    argument: Option<Vec<u8>>,
    spoilable: Option<usize>,
    last_of_rule: HashMap<&'a str, Vec<u8>>,
    times: usize,
    index: usize,
}

impl<'a> Expansion<'a> {
    fn expand(&mut self, node: &'a Node) {
        match node {
            Node::Text(text) => self.write(text),
            Node::Number(range) => {
                let number = self.rng.i64(range.clone());
                self.write(number.to_string());
            }
            Node::Rule(name) => self.rule(name),
            Node::Recall(name) => self.write(self.state.last_of_rule[name.as_str()].clone()),
            Node::Sequence(nodes) => nodes.iter().for_each(|node| self.expand(node)),
            Node::Choice(alternatives) => {
                let mut draw = self.rng.u32(..alternatives.iter().map(|(weight, _)| weight).sum::<u32>());
                for (weight, node) in alternatives {
                    match draw.checked_sub(*weight) {
                        Some(rest) => draw = rest,
                        None => return self.expand(node),
                    }
                }
            }
            Node::Repeat { body, times, announced } => self.repeat(body, times, *announced),
            Node::Times => self.write(self.state.times.to_string()),
            Node::Index => self.write(self.state.index.to_string()),
            Node::EndOfArgument => self.state.command.args.extend(self.state.argument.take()),
            Node::EndOfCommand => {
                self.expand(&Node::EndOfArgument);
                let command = mem::take(&mut self.state.command);
                self.state.step.commands.extend((!command.args.is_empty()).then_some(command));
            }
            Node::MaySpoil => self.state.spoilable = Some(self.state.step.commands.len()),
        }
    }

    fn rule(&mut self, name: &'a str) {
        let (family, rule) = match name {
            "any-key" => (self.any_family(), "key"),
            "key" if self.rng.u8(..10) == 0 => (self.any_family(), "key"),
            _ => (self.family, name),
        };
        let node = family.rules.get(rule).or(self.common.rules.get(rule)).unwrap_or_else(|| panic!("no rule {rule}"));
        let start = self.state.argument.as_ref().map_or(0, Vec::len);
        self.expand(node);
        if let Some(text) = self.state.argument.as_ref().and_then(|argument| argument.get(start..)) {
            self.state.last_of_rule.insert(name, text.to_vec());
        }
    }

    fn any_family(&mut self) -> &'a Family {
        self.active.get(self.rng.usize(..=self.active.len())).unwrap_or(&self.common)
    }

    fn repeat(&mut self, body: &'a Node, times: &'a Node, announced: bool) {
        let begun = self.state.argument.take();
        self.expand(times);
        let digits = mem::replace(&mut self.state.argument, begun).unwrap_or_default();
        let times = String::from_utf8_lossy(&digits).parse().expect("a number of repetitions");
        if announced {
            self.state.command.args.push(digits);
        }
        let outer = (self.state.index, self.state.times);
        for index in 0..times {
            self.state.index = index;
            self.expand(body);
        }
        // Repetition within an argument, as in a long key, does not count as the last `{}`.
        (self.state.index, self.state.times) = if self.state.argument.is_some() { outer } else { (outer.0, times) };
    }

    fn write(&mut self, text: impl AsRef<[u8]>) {
        self.state.argument.get_or_insert_default().extend_from_slice(text.as_ref());
    }
}
