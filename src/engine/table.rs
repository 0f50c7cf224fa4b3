//! The command table: the families' rows, indexed by name.

use anyhow::{bail, ensure};

use super::row::{self, Categories, Family, Find, KeySpec, Row, category};
use crate::acl::{Named, Vocabulary};
use crate::keyspace::Key;
use crate::protocol::{Error, excerpt};

/// How much of a client's words an error quotes.
const MAX_QUOTED: usize = 128;
/// So many more than there are commands that a name is nearly always in the first place tried.
const PLACES: usize = 4096;
const VACANT: u16 = u16::MAX;

pub struct CommandTable {
    commands: Vec<Command>,
    /// Each command's id, at the first place from its name's on that was vacant.
    by_name: Box<[u16; PLACES]>,
    /// The table that this one renames commands of. Their ids are the same in both.
    real: Option<&'static CommandTable>,
}

#[derive(Clone)]
pub struct Command {
    pub row: &'static Row,
    pub family: &'static Family,
    /// Its place in the table.
    pub id: usize,
    /// How many of a request's words name it: two for a subcommand.
    pub name_words: usize,
    subcommands: Vec<usize>,
    /// The first word of its requests, in lower case. It is empty if the command has been taken away.
    called: Box<[u8]>,
    short: Name,
    is_renamed: bool,
    /// `short` is all of `called`, and holds only letters.
    is_plain: bool,
}

impl CommandTable {
    pub fn new(families: &[&'static Family]) -> CommandTable {
        let mut commands = Vec::<Command>::new();
        for (family, row) in families.iter().flat_map(|&family| family.rows.iter().map(move |row| (family, row))) {
            let (id, container) = (commands.len(), row.name.split_once('|').map(|(container, _)| container));
            commands.push(Command {
                row,
                family,
                id,
                name_words: 1 + usize::from(container.is_some()),
                subcommands: vec![],
                called: container.unwrap_or(row.name).as_bytes().into(),
                short: Name::of(b""),
                is_renamed: false,
                is_plain: false,
            });
            if let Some(name) = container {
                let container = commands.iter_mut().find(|command| command.row.name == name);
                container.expect("a container comes before its subcommands").subcommands.push(id);
            }
        }
        CommandTable::indexed(commands, None)
    }

    /// The table as clients are to see it after these `rename-command` directives. No error quotes a new name, which
    /// may be a secret.
    pub fn renamed(&'static self, directives: &[Vec<Vec<u8>>]) -> anyhow::Result<&'static CommandTable> {
        let mut commands = self.commands.clone();
        for directive in directives {
            let [old, new] = &directive[..] else { bail!("rename-command: wrong number of arguments") };
            let is_taken = |name| commands.iter().any(|command| is_named(&command.called, name)) && !name.is_empty();
            ensure!(is_taken(old), "rename-command {}: no such command", old.escape_ascii());
            let is_free = !is_taken(new) || old.eq_ignore_ascii_case(new);
            ensure!(is_free, "rename-command {}: the new name is taken", old.escape_ascii());
            for command in commands.iter_mut().filter(|command| is_named(&command.called, old)) {
                (command.called, command.is_renamed) = (new.to_ascii_lowercase().into(), true);
            }
        }
        Ok(if directives.is_empty() { self } else { Box::leak(Box::new(CommandTable::indexed(commands, Some(self)))) })
    }

    fn indexed(mut commands: Vec<Command>, real: Option<&'static CommandTable>) -> CommandTable {
        let mut by_name = Box::new([VACANT; PLACES]);
        for command in commands.iter_mut().filter(|command| command.name_words == 1 && !command.called.is_empty()) {
            command.short = Name::of(&command.called);
            command.is_plain =
                (2..=16).contains(&command.short.len) && command.called.iter().all(u8::is_ascii_lowercase);
            let place = (command.short.place()..).find(|place| by_name[place % PLACES] == VACANT);
            by_name[place.expect("there are more places than commands") % PLACES] = command.id as u16;
        }
        CommandTable { commands, by_name, real }
    }

    /// The table with no command renamed: for the log, replication, ACL rules and requests that are already running.
    pub fn real(&self) -> &CommandTable {
        self.real.unwrap_or(self)
    }

    /// The commands and subcommands that have not been taken away.
    pub fn offered(&self) -> impl Iterator<Item = &Command> {
        self.commands.iter().filter(|command| !command.called.is_empty())
    }

    pub fn in_category(&self, name: &[u8]) -> Option<impl Iterator<Item = &Command>> {
        let category = category::named(name)?;
        Some(self.commands.iter().filter(move |command| command.categories() & category != 0))
    }

    /// Every command and subcommand, by id.
    pub fn all(&self) -> &[Command] {
        &self.commands
    }

    pub fn subcommands(&self, container: &Command) -> impl ExactSizeIterator<Item = &Command> {
        container.subcommands.clone().into_iter().map(|id| &self.commands[id])
    }

    /// A command by its full name, such as `get` or `client|list`, in any case.
    pub fn named(&self, name: &[u8]) -> Option<&Command> {
        let words: Vec<_> = name.splitn(2, |&byte| byte == b'|').collect();
        self.find(&words).filter(|command| command.name_words == words.len())
    }

    /// The command or subcommand that a request names.
    #[inline(always)]
    pub fn find(&self, words: &[&[u8]]) -> Option<&Command> {
        let (name, short) = words.first().map(|&name| (name, Name::of(name)))?;
        let mut place = short.place();
        let command = loop {
            let command = self.commands.get(usize::from(self.by_name[place % PLACES]))?;
            if command.short == short && (command.is_plain || is_named(&command.called, name)) {
                break command;
            }
            place += 1;
        };
        let Some(sub) = words.get(1).filter(|_| !command.subcommands.is_empty()) else { return Some(command) };
        let mut subcommands = command.subcommands.iter().map(|&id| &self.commands[id]);
        subcommands.find(|candidate| is_named(&candidate.row.name.as_bytes()[command.row.name.len() + 1..], sub))
    }

    #[cold]
    pub(super) fn unknown(&self, words: &[&[u8]]) -> Error {
        let name = excerpt(words[0], MAX_QUOTED);
        if self.find(&words[..1]).is_some() {
            let (sub, name) = (excerpt(words[1], MAX_QUOTED), name.to_ascii_uppercase());
            return Error::join(&[b"ERR unknown subcommand '", sub, b"'. Try ", &name, b" HELP."]);
        }
        let mut quoted = Vec::new();
        for word in &words[1..] {
            let Some(room @ 1..) = MAX_QUOTED.checked_sub(quoted.len()) else { break };
            quoted.extend([b"'", excerpt(word, room), b"' "].concat());
        }
        let lead: &[u8] = if quoted.is_empty() { b"" } else { b", with args beginning with: " };
        Error::join(&[b"ERR unknown command '", name, b"'", lead, &quoted])
    }
}

impl Vocabulary for CommandTable {
    fn command(&self, name: &[u8]) -> Option<Named> {
        self.named(name).map(|command| Named { id: command.id, subcommands: command.subcommands.clone() })
    }

    /// As in Redis, a container brings all its subcommands.
    fn category(&self, name: &[u8]) -> Option<Vec<usize>> {
        let commands = self.in_category(name)?;
        Some(commands.flat_map(|command| command.subcommands.iter().copied().chain([command.id])).collect())
    }
}

impl Command {
    #[inline(always)]
    pub(super) fn is_renamed(&self) -> bool {
        self.is_renamed
    }

    /// What takes the place of a renamed command's first word, so that the new name goes no further.
    #[cold]
    pub(super) fn real_name(&self) -> &'static [u8] {
        self.row.name.split_once('|').map_or(self.row.name, |(container, _)| container).as_bytes()
    }

    /// Appends the keys of a request. They are all that its handler may touch, unless it is exclusive.
    #[inline(always)]
    pub fn keys<'a>(&self, words: &[&'a [u8]], mut each: impl FnMut(Key<'a>)) {
        match *self.row.keys {
            [KeySpec { find: Find::Range { first, last, .. }, .. }] if first as isize == last => {
                words.get(first).into_iter().for_each(|word| each(Key::new(word)));
            }
            _ => self.several_keys(words, &mut each),
        }
    }

    #[inline(never)]
    fn several_keys<'a>(&self, words: &[&'a [u8]], each: &mut impl FnMut(Key<'a>)) {
        for spec in self.row.keys {
            spec.positions(words).for_each(|position| each(Key::new(words[position])));
        }
    }

    pub fn categories(&self) -> Categories {
        let stated = self.row.categories.unwrap_or(self.family.categories);
        let implied = [
            (self.row.has(row::WRITE), category::WRITE),
            (self.row.has(row::READONLY) && stated & category::SCRIPTING == 0, category::READ),
            (self.row.has(row::ADMIN), category::ADMIN | category::DANGEROUS),
            (self.row.has(row::PUBSUB), category::PUBSUB),
            (self.row.has(row::BLOCKING), category::BLOCKING),
            (self.row.has(row::FAST), category::FAST),
            (!self.row.has(row::FAST), category::SLOW),
        ];
        implied.into_iter().filter(|(applies, _)| *applies).fold(stated, |all, (_, category)| all | category)
    }
}

/// The two ends of a name with the case bit set in every byte, which compare in a few instructions.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Name {
    ends: [u64; 2],
    len: usize,
}

impl Name {
    #[inline(always)]
    fn of(name: &[u8]) -> Name {
        let ends = if let (Some(first), Some(last)) = (name.first_chunk(), name.last_chunk()) {
            [u64::from_le_bytes(*first), u64::from_le_bytes(*last)]
        } else if let (Some(first), Some(last)) = (name.first_chunk(), name.last_chunk()) {
            [u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into()]
        } else if let (Some(first), Some(last)) = (name.first_chunk(), name.last_chunk()) {
            [u16::from_le_bytes(*first).into(), u16::from_le_bytes(*last).into()]
        } else {
            [0, 0]
        };
        Name { ends: ends.map(|end| end | u64::from_le_bytes([0x20; 8])), len: name.len() }
    }

    /// The table is fixed, so nobody can flood it.
    #[inline(always)]
    fn place(self) -> usize {
        ((self.ends[0] ^ self.ends[1].rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - PLACES.ilog2()))
            as usize
    }
}

fn is_named(lower_case: &[u8], name: &[u8]) -> bool {
    lower_case.len() == name.len()
        && lower_case.iter().zip(name).all(|(known, sent)| *known == sent.to_ascii_lowercase())
}
