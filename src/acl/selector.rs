//! One set of commands, keys and channels. A request is allowed if one of its user's selectors allows all of it.

use indexmap::{IndexMap, IndexSet};

use super::pattern::Pattern;
use super::rules::{MAX_LISTED, is_one_word};
use super::{Dialect, Fault, Named, Vocabulary};

bitflags::bitflags! {
    /// What is done to a key's value. Asking whether it exists, or for its size, is neither.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Access: u8 {
        const READ = 1;
        const WRITE = 2;
    }
}

#[derive(Clone, Default)]
pub struct Selector {
    commands: Commands,
    all_keys: bool,
    keys: IndexMap<Pattern, Access>,
    all_channels: bool,
    channels: IndexSet<Pattern>,
}

#[derive(Clone, Default)]
struct Commands {
    /// The rules start from `+@all`, and not from `-@all`.
    starts_allowed: bool,
    /// In lower case, without those that a later one has overruled by name.
    rules: Vec<Vec<u8>>,
    /// By command. Those beyond its end are as they started.
    allowed: Vec<bool>,
    /// Commands that are allowed with only these first arguments, as by `+select|0`.
    first_arguments: Vec<(usize, Vec<u8>)>,
}

/// What it allows.
impl Selector {
    pub fn allows_everything(&self) -> bool {
        self.all_keys && self.all_channels && self.commands.starts_allowed && !self.commands.allowed.contains(&false)
    }

    #[inline]
    pub fn allows_command(&self, id: usize, words: &[&[u8]]) -> bool {
        let Commands { starts_allowed, allowed, first_arguments, .. } = &self.commands;
        let is_first = |argument: &[u8]| words.get(1).is_some_and(|word| word.eq_ignore_ascii_case(argument));
        *allowed.get(id).unwrap_or(starts_allowed)
            || first_arguments.iter().any(|(command, argument)| *command == id && is_first(argument))
    }

    #[inline]
    pub fn allows_all_keys(&self) -> bool {
        self.all_keys
    }

    #[inline]
    pub fn allows_key(&self, key: &[u8], access: Access) -> bool {
        self.all_keys || self.keys.iter().any(|(pattern, granted)| granted.contains(access) && pattern.matches(key))
    }

    /// Whether one of its patterns shows that it may read every key that `glob` matches.
    pub fn reads_all(&self, glob: &[u8]) -> bool {
        self.all_keys
            || self.keys.iter().any(|(pattern, granted)| granted.contains(Access::READ) && pattern.covers(glob))
    }

    /// A subscription to a pattern needs that very pattern.
    pub fn allows_channel(&self, name: &[u8], is_pattern: bool) -> bool {
        let allows = |pattern: &Pattern| if is_pattern { *pattern.text == *name } else { pattern.matches(name) };
        self.all_channels || self.channels.iter().any(allows)
    }
}

/// Reading rules.
impl Selector {
    pub(super) fn new(dialect: Dialect) -> Selector {
        Selector { all_channels: dialect.starts_with_all_channels, ..Selector::default() }
    }

    pub(super) fn everything() -> Selector {
        let commands = Commands { starts_allowed: true, ..Commands::default() };
        Selector { commands, all_keys: true, all_channels: true, ..Selector::default() }
    }

    pub(super) fn apply(&mut self, rule: &[u8], vocabulary: &dyn Vocabulary) -> Result<(), Fault> {
        match &rule.to_ascii_lowercase()[..] {
            b"allkeys" | b"~*" => (self.all_keys, self.keys) = (true, IndexMap::new()),
            b"resetkeys" => (self.all_keys, self.keys) = (false, IndexMap::new()),
            b"allchannels" | b"&*" => (self.all_channels, self.channels) = (true, IndexSet::new()),
            b"resetchannels" => (self.all_channels, self.channels) = (false, IndexSet::new()),
            b"allcommands" | b"+@all" => self.commands = Commands { starts_allowed: true, ..Commands::default() },
            b"nocommands" | b"-@all" => self.commands = Commands::default(),
            [b'~' | b'%', ..] if self.all_keys => return Err(Fault::KeysAfterAll),
            [b'~' | b'%', ..] => {
                let (access, pattern) = parse_key_rule(rule)?;
                *self.keys.entry(Pattern::new(pattern)?).or_insert(access) |= access;
            }
            [b'&', ..] if self.all_channels => return Err(Fault::ChannelsAfterAll),
            [b'&', ..] => _ = self.channels.insert(Pattern::new(&rule[1..])?),
            rule @ [b'+' | b'-', ..] => self.commands.apply(rule, vocabulary)?,
            _ => return Err(Fault::Syntax),
        }
        Ok(())
    }
}

/// Reads `~pattern`, or `%R~pattern`, `%W~pattern` or `%RW~pattern`.
fn parse_key_rule(rule: &[u8]) -> Result<(Access, &[u8]), Fault> {
    let tilde = memchr::memchr(b'~', rule).unwrap_or(rule.len());
    let access = match &rule[..tilde].to_ascii_uppercase()[..] {
        b"" | b"%RW" | b"%WR" => Access::all(),
        b"%R" => Access::READ,
        b"%W" => Access::WRITE,
        _ => return Err(Fault::Syntax),
    };
    Ok((access, rule.get(tilde + 1..).unwrap_or_default()))
}

impl Commands {
    fn apply(&mut self, rule: &[u8], vocabulary: &dyn Vocabulary) -> Result<(), Fault> {
        let (allow, name) = (rule[0] == b'+', &rule[1..]);
        if let Some(category) = name.strip_prefix(b"@") {
            self.set(vocabulary.category(category).ok_or(Fault::UnknownName)?, allow);
        } else if let Some(Named { id, subcommands }) = vocabulary.command(name) {
            self.set([vec![id], subcommands].concat(), allow);
        } else {
            let bar = memchr::memrchr(b'|', name).filter(|_| allow).ok_or(Fault::UnknownName)?;
            self.allow_first_argument(&name[..bar], &name[bar + 1..], vocabulary)?;
        }
        self.rules.retain(|earlier| !matches!(earlier[1..].strip_prefix(name), Some([] | [b'|', ..])));
        self.rules.push(rule.into());
        Ok(())
    }

    fn set(&mut self, commands: Vec<usize>, allow: bool) {
        self.first_arguments.retain(|(id, _)| !commands.contains(id));
        for id in commands {
            self.allowed.resize(self.allowed.len().max(id + 1), self.starts_allowed);
            self.allowed[id] = allow;
        }
    }

    fn allow_first_argument(&mut self, name: &[u8], argument: &[u8], vocabulary: &dyn Vocabulary) -> Result<(), Fault> {
        let Named { id, subcommands } = vocabulary.command(name).ok_or(Fault::UnknownName)?;
        if name.contains(&b'|') {
            return Err(Fault::ArgumentOfSubcommand);
        } else if argument.is_empty() || !is_one_word(argument) {
            return Err(Fault::Syntax);
        } else if !subcommands.is_empty() {
            return Err(Fault::UnknownName);
        }
        let exception = (id, argument.into());
        if !self.first_arguments.contains(&exception) {
            self.first_arguments.push(exception);
        }
        if self.first_arguments.len() > MAX_LISTED { Err(Fault::TooMany) } else { Ok(()) }
    }
}

/// Writing rules.
impl Selector {
    pub fn command_rules(&self) -> Vec<Vec<u8>> {
        let start = if self.commands.starts_allowed { b"+@all" } else { b"-@all" };
        [&[start.into()], &self.commands.rules[..]].concat()
    }

    pub fn key_rules(&self) -> Vec<Vec<u8>> {
        let spell = |(pattern, access): (&Pattern, &Access)| match *access {
            Access::READ => [b"%R~", &*pattern.text].concat(),
            Access::WRITE => [b"%W~", &*pattern.text].concat(),
            _ => [b"~", &*pattern.text].concat(),
        };
        if self.all_keys { vec![b"~*".into()] } else { self.keys.iter().map(spell).collect() }
    }

    pub fn channel_rules(&self) -> Vec<Vec<u8>> {
        let spell = |pattern: &Pattern| [b"&", &*pattern.text].concat();
        if self.all_channels { vec![b"&*".into()] } else { self.channels.iter().map(spell).collect() }
    }

    /// The rules that make it anew.
    pub(super) fn rules(&self) -> Vec<Vec<u8>> {
        let mut rules = self.key_rules();
        // A plain `~*` would do away with the patterns before it, and forbid those after it.
        if let (Some(index), 2..) = (rules.iter().position(|rule| rule == b"~*"), rules.len()) {
            rules[index] = b"%RW~*".into();
        }
        rules.extend((!self.all_channels).then(|| b"resetchannels".into()));
        [rules, self.channel_rules(), self.command_rules()].concat()
    }
}
