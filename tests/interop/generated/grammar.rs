//! Reads a family's file: a template or a rule (`name = ...`) on each line, and comments after `# `.
//!
//! | Notation | Meaning |
//! | --- | --- |
//! | `(a \| b)`, `[a \| b]` | one of them; one of them or nothing |
//! | `3: a` | the weight of a template or an alternative, 10 unless given |
//! | `{a}`, `#{a}` | one to four times; the same after the number of times |
//! | `{a}*5`, `(a)*<1..9>` | that many times; that many times within one argument |
//! | `<1..9>` | a number, ends included |
//! | `<name>` | the family's rule, or else that of `common.txt` |
//! | `<=name>` | what that rule last gave |
//! | `<#>`, `<n>` | how many times the last `{}` repeated; which time this is, from 0 |
//! | `<key>`, `<any-key>` | the rule `key`, now and then or always of any family under test |
//! | `a; b` | two commands in one step |
//! | `?GET` | a command that may be spoiled, as one that stands alone always may |
//! | `''`, `\(`, `\x00` | an empty argument; a character that is otherwise notation; a byte |
//!
//! Spaces separate arguments, and whatever touches is joined: `m<0..9>` is one argument.

use std::collections::HashMap;
use std::fs;
use std::ops::RangeInclusive;

const USUAL_WEIGHT: u32 = 10;

pub struct Family {
    pub templates: Node,
    pub rules: HashMap<String, Node>,
}

pub enum Node {
    Text(Vec<u8>),
    Number(RangeInclusive<i64>),
    Rule(String),
    Recall(String),
    Sequence(Vec<Node>),
    Choice(Vec<(u32, Node)>),
    Repeat { body: Box<Node>, times: Box<Node>, announced: bool },
    Times,
    Index,
    EndOfArgument,
    EndOfCommand,
    MaySpoil,
}

impl Family {
    /// Reads the file at run time, so that a change to it needs no build. Tests run in the project's root.
    pub fn load(name: &str) -> Self {
        let path = format!("tests/interop/generated/families/{name}.txt");
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
        let (mut templates, mut rules) = (Vec::new(), HashMap::new());
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with("# ")) {
            let rule = line.split_once(" = ").filter(|(name, _)| !name.contains(' '));
            let mut parser = Parser { line, rest: rule.map_or(line, |(_, body)| body) };
            let alternatives = parser.alternatives("");
            assert!(parser.rest.is_empty(), "unexpected `{}` in: {line}", parser.rest);
            match rule {
                Some((name, _)) => drop(rules.insert(name.to_owned(), Node::Choice(alternatives))),
                None => templates.extend(alternatives),
            }
        }
        Self { templates: Node::Choice(templates), rules }
    }
}

struct Parser<'a> {
    line: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn alternatives(&mut self, closer: &str) -> Vec<(u32, Node)> {
        let mut alternatives = vec![self.alternative()];
        while self.eat("|") {
            alternatives.push(self.alternative());
        }
        assert!(self.eat(closer), "missing `{closer}` in: {}", self.line);
        alternatives
    }

    fn alternative(&mut self) -> (u32, Node) {
        self.rest = self.rest.trim_start();
        let weighted = self.rest.split_once(": ").and_then(|(weight, rest)| Some((weight.parse().ok()?, rest)));
        let weight;
        (weight, self.rest) = weighted.unwrap_or((USUAL_WEIGHT, self.rest));
        let mut nodes = Vec::new();
        while !self.rest.trim_start().starts_with(['|', ')', ']', '}']) && !self.rest.trim_start().is_empty() {
            nodes.push(self.node());
        }
        self.rest = self.rest.trim_start();
        (weight, Node::Sequence(nodes))
    }

    fn node(&mut self) -> Node {
        if self.eat("''") {
            return Node::Text(Vec::new());
        }
        if self.eat("\\x") {
            return Node::Text(vec![u8::from_str_radix(self.take(2), 16).expect("two hex digits")]);
        }
        match self.take(1) {
            " " => Node::EndOfArgument,
            ";" => Node::EndOfCommand,
            "?" if self.rest.starts_with(|next: char| next.is_ascii_uppercase() || next == '(') => Node::MaySpoil,
            "\\" => Node::Text(self.take(1).into()),
            "<" => self.reference(),
            "(" => {
                let body = Node::Choice(self.alternatives(")"));
                match self.times() {
                    Some(times) => Node::Repeat { body: body.into(), times: times.into(), announced: false },
                    None => body,
                }
            }
            "[" => {
                let body = Node::Choice(self.alternatives("]"));
                Node::Choice(vec![(1, body), (1, Node::Sequence(Vec::new()))])
            }
            "{" => self.repeated_arguments(false),
            "#" if self.eat("{") => self.repeated_arguments(true),
            text => Node::Text(text.into()),
        }
    }

    fn repeated_arguments(&mut self, announced: bool) -> Node {
        let body = Node::Sequence(vec![Node::Choice(self.alternatives("}")), Node::EndOfArgument]);
        let few = || Node::Choice(vec![(1, Node::Number(1..=1)), (2, Node::Number(1..=4))]);
        Node::Repeat { body: body.into(), times: self.times().unwrap_or_else(few).into(), announced }
    }

    fn times(&mut self) -> Option<Node> {
        if self.eat("*<") {
            return Some(self.reference());
        }
        let digits = self.rest.strip_prefix('*')?.bytes().take_while(u8::is_ascii_digit).count();
        (digits > 0).then(|| Node::Text(self.take(1 + digits)[1..].into()))
    }

    fn reference(&mut self) -> Node {
        let name;
        (name, self.rest) = self.rest.split_once('>').unwrap_or_else(|| panic!("missing `>` in: {}", self.line));
        let number = |text: &str| text.parse().unwrap_or_else(|_| panic!("bad range in: {}", self.line));
        match (name, name.split_once(".."), name.strip_prefix('=')) {
            ("#", ..) => Node::Times,
            ("n", ..) => Node::Index,
            (_, Some((low, high)), _) => Node::Number(number(low)..=number(high)),
            (_, _, Some(rule)) => Node::Recall(rule.to_owned()),
            _ => Node::Rule(name.to_owned()),
        }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }
}
