//! A row in the forms of COMMAND INFO and COMMAND DOCS.

use super::arguments::{self, Argument, Shape};
use crate::commands::prelude::*;
use crate::engine::{Command, CommandTable};

pub fn info(table: &CommandTable, command: &Command, reply: &mut Reply) {
    let row = command.row;
    let (span, has_other_keys) = key_span(row.keys);
    reply.array(10);
    reply.bulk(row.name);
    reply.int(row.arity.into());
    statuses(names(FLAG_NAMES, row.flags).chain(has_other_keys.then_some("movablekeys")), reply);
    span.into_iter().for_each(|number| reply.int(number as i64));
    statuses(names(category::NAMES, command.categories()).map(|name| format!("@{name}")), reply);
    // The tips, which are for cluster proxies.
    reply.set(0);
    reply.set(row.keys.len());
    row.keys.iter().for_each(|spec| key_spec(spec, reply));
    match table.subcommands(command).len() {
        0 => reply.set(0),
        count => reply.array(count),
    }
    table.subcommands(command).for_each(|subcommand| info(table, subcommand, reply));
}

/// The first key, last key and step that older clients go by, and whether there are keys that those miss.
fn key_span(specs: &[KeySpec]) -> ([isize; 3], bool) {
    let (mut span, mut has_other_keys) = (None::<[isize; 3]>, false);
    for spec in specs {
        has_other_keys |= spec.usage & INCOMPLETE != 0;
        match (&spec.find, &mut span) {
            (&Find::Range { first, last, step }, None) => span = Some([first as isize, last, step as isize]),
            (&Find::Range { first, last, step: 1 }, Some([_, end, 1])) if first as isize == *end + 1 => *end = last,
            _ => has_other_keys = true,
        }
    }
    (span.unwrap_or_default(), has_other_keys)
}

fn key_spec(spec: &KeySpec, reply: &mut Reply) {
    let step = |reply: &mut Reply, kind: &str, numbers: &[(&str, isize)]| {
        reply.map(2);
        reply.field("type").bulk(kind);
        reply.field("spec").map(numbers.len());
        numbers.iter().for_each(|&(name, number)| reply.field(name).int(number as i64));
    };
    reply.map(3);
    key_use(spec.usage, reply.field("flags"));
    match spec.find {
        Find::Range { first, last, step: stride } => {
            step(reply.field("begin_search"), "index", &[("index", first as isize)]);
            let last = if last < 0 { last } else { last - first as isize };
            step(reply.field("find_keys"), "range", &[("lastkey", last), ("keystep", stride as isize), ("limit", 0)]);
        }
        Find::Counted { count_at, step: stride } => {
            step(reply.field("begin_search"), "index", &[("index", count_at as isize)]);
            let numbers = [("keynumidx", 0), ("firstkey", 1), ("keystep", stride as isize)];
            step(reply.field("find_keys"), "keynum", &numbers);
        }
        // This tells a client to ask COMMAND GETKEYS.
        Find::Custom(_) => {
            ["begin_search", "find_keys"].iter().for_each(|name| step(reply.field(name), "unknown", &[]))
        }
    }
}

pub fn key_use(usage: KeyUse, reply: &mut Reply) {
    statuses(names(KEY_USE_NAMES, usage), reply);
}

pub fn docs<'t>(table: &'t CommandTable, commands: impl Iterator<Item = &'t Command>, reply: &mut Reply) {
    reply.counted(Reply::map, |reply| commands.map(|command| doc(table, command, reply)).count());
}

fn doc(table: &CommandTable, command: &Command, reply: &mut Reply) {
    let (row, has_subcommands) = (command.row, table.subcommands(command).len() > 0);
    let arguments = arguments::parse(row.syntax);
    reply.field(row.name).map(2 + usize::from(!arguments.is_empty()) + usize::from(has_subcommands));
    reply.field("summary").bulk(row.summary);
    reply.field("group").bulk(command.family.group);
    if !arguments.is_empty() {
        argument_list(&arguments, &mut KeyNumbers { next: 0, specs: row.keys.len() }, reply.field("arguments"));
    }
    if has_subcommands {
        docs(table, table.subcommands(command), reply.field("subcommands"));
    }
}

fn argument_list(arguments: &[Argument], keys: &mut KeyNumbers, reply: &mut Reply) {
    reply.array(arguments.len());
    for argument in arguments {
        let key_spec = keys.number(argument);
        let (kind, parts) = match &argument.shape {
            Shape::Token => ("pure-token", None),
            Shape::Value(_) => (if key_spec.is_some() { "key" } else { "string" }, None),
            Shape::OneOf(parts) => ("oneof", Some(parts)),
            Shape::Block(parts) => ("block", Some(parts)),
        };
        let flags = [
            ("optional", argument.optional),
            ("multiple", argument.repeats),
            ("multiple_token", argument.token_repeats),
        ];
        let flags: Vec<_> = flags.into_iter().filter_map(|(name, is_set)| is_set.then_some(name)).collect();
        let extras = [key_spec.is_some(), argument.token.is_some(), !flags.is_empty()];
        reply.map(3 + extras.into_iter().filter(|&is_there| is_there).count());
        reply.field("name").bulk(argument.name());
        reply.field("type").bulk(kind);
        if let Some(index) = key_spec {
            reply.field("key_spec_index").count(index);
        }
        if let Some(token) = argument.token {
            reply.field("token").bulk(token);
        }
        if !flags.is_empty() {
            statuses(flags.into_iter(), reply.field("flags"));
        }
        match parts {
            Some(parts) => argument_list(parts, keys, reply.field("arguments")),
            None => reply.field("display_text").bulk(argument.name()),
        }
    }
}

/// Pairs a command's key arguments with its key specifications, in order.
struct KeyNumbers {
    next: usize,
    specs: usize,
}

impl KeyNumbers {
    fn number(&mut self, argument: &Argument) -> Option<usize> {
        let last = self.specs.checked_sub(1).filter(|_| argument.is_key())?;
        self.next += 1;
        Some(last.min(self.next - 1))
    }
}

fn names<B: Copy + Into<u32>>(list: &'static [(B, &str)], bits: B) -> impl Iterator<Item = &'static str> {
    list.iter().filter(move |&&(bit, _)| bit.into() & bits.into() != 0).map(|&(_, name)| name)
}

fn statuses(items: impl Iterator<Item: AsRef<str>>, reply: &mut Reply) {
    reply.counted(Reply::set, |reply| items.map(|item| reply.status(item.as_ref())).count());
}
