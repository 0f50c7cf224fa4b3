//! Turns a line such as `SET key:{i} [32]; GET key:{i}` into requests.
//!
//! - `{size}` is the scene's size, and `{i}` a random number below it that is the same throughout one use of the line.
//! - `{seq}` counts the uses, and `{1000}` is a new random number below 1000.
//! - `{skewed}` is a number below the size that is as likely to have one count of digits as another.
//! - A number after a colon has twelve digits, so that keys have one length.
//! - `[32]` is 32 bytes of filler, and `[8..200]` a new random length each time, from 8 to 200.
//! - `@lock` is the source of one of the [`scripts`], and `@@lock` its digest.

use std::io::Write;

use fastrand::Rng;

use crate::scripts;
use crate::support::encode;

pub struct Template {
    commands: Vec<Vec<Argument>>,
    size: u64,
    uses: u64,
    rng: Rng,
}

struct Argument {
    parts: Vec<Part>,
    bytes: Vec<u8>,
}

enum Part {
    Text(String),
    Index,
    Sequence,
    Random(u64),
    Skewed,
    Filler { text: String, shortest: usize },
}

impl Template {
    pub fn new(line: &str, size: u64) -> Self {
        let line = line.replace("{size}", &size.to_string());
        let commands =
            line.split_terminator(';').map(|command| command.split_whitespace().map(Argument::new).collect());
        Self { commands: commands.collect(), size, uses: 0, rng: Rng::new() }
    }

    /// How many commands one use sends.
    pub fn commands(&self) -> usize {
        self.commands.len()
    }

    /// Replaces `pipeline` with so many uses of the line.
    pub fn write(&mut self, pipeline: &mut Vec<u8>, uses: usize) {
        pipeline.clear();
        for _ in 0..uses {
            let index = self.rng.u64(..self.size.max(1));
            for command in &mut self.commands {
                command.iter_mut().for_each(|argument| argument.draw(self.size, index, self.uses, &mut self.rng));
                encode(pipeline, command);
            }
            self.uses += 1;
        }
    }
}

impl Argument {
    fn new(word: &str) -> Self {
        if let Some(text) = scripts::expand(word) {
            return Self { parts: vec![Part::Text(text)], bytes: Vec::new() };
        }
        let number = |digits: &str| digits.parse::<u64>().unwrap_or_else(|_| panic!("bad template: {word}"));
        let part = |(position, piece)| match piece {
            _ if position % 2 == 0 => Part::Text(String::from(piece)),
            "i" => Part::Index,
            "seq" => Part::Sequence,
            "skewed" => Part::Skewed,
            bound => Part::Random(number(bound)),
        };
        let parts = match word.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(lengths) => {
                let (shortest, longest) = lengths.split_once("..").unwrap_or((lengths, lengths));
                let text = (0..number(longest)).map(|_| fastrand::lowercase()).collect();
                vec![Part::Filler { text, shortest: number(shortest) as usize }]
            }
            None => word.split(['{', '}']).enumerate().map(part).collect(),
        };
        Self { parts, bytes: Vec::new() }
    }

    fn draw(&mut self, size: u64, index: u64, sequence: u64, rng: &mut Rng) {
        self.bytes.clear();
        for part in &self.parts {
            let number = match part {
                Part::Text(text) => {
                    self.bytes.extend_from_slice(text.as_bytes());
                    continue;
                }
                Part::Filler { text, shortest } => {
                    self.bytes.extend_from_slice(&text.as_bytes()[..rng.usize(*shortest..=text.len())]);
                    continue;
                }
                Part::Skewed => (size as f64).powf(rng.f64()) as u64 - 1,
                Part::Index => index,
                Part::Sequence => sequence,
                Part::Random(bound) => rng.u64(..*bound),
            };
            let width = if self.bytes.ends_with(b":") { 12 } else { 0 };
            write!(self.bytes, "{number:0width$}").expect("a vector takes any write");
        }
    }
}

impl AsRef<[u8]> for Argument {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
