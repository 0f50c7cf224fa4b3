//! What rules are read against, and what can be wrong with them.

use std::borrow::Cow;

use crate::config::Config;
use crate::text::{glob, is_space};

/// Of passwords or first arguments, each of which is compared with all the others.
pub(super) const MAX_LISTED: usize = 1024;

/// The commands and categories that rules may name. A command is known by its number.
pub trait Vocabulary {
    /// By its full and real name, in any case.
    fn command(&self, name: &[u8]) -> Option<Named>;
    fn category(&self, name: &[u8]) -> Option<Vec<usize>>;
}

pub struct Named {
    pub id: usize,
    pub subcommands: Vec<usize>,
}

/// All that the meaning of a rule depends on.
#[derive(Clone, Copy)]
pub struct Dialect<'a> {
    pub vocabulary: &'a dyn Vocabulary,
    pub starts_with_all_channels: bool,
}

impl<'a> Dialect<'a> {
    pub fn new(vocabulary: &'a dyn Vocabulary, config: &Config) -> Dialect<'a> {
        Dialect { vocabulary, starts_with_all_channels: config.acl_pubsub_default == "allchannels" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Syntax,
    UnknownName,
    KeysAfterAll,
    ChannelsAfterAll,
    NoSuchPassword,
    BadHash,
    ArgumentOfSubcommand,
    UnclosedSelector,
    CostlyPattern,
    TooMany,
}

impl Fault {
    pub fn text(self) -> &'static str {
        match self {
            Fault::Syntax => "Syntax error",
            Fault::UnknownName => "Unknown command or category name in ACL",
            Fault::KeysAfterAll => {
                "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any \
                 effect. Try 'resetkeys' to start with an empty list of patterns"
            }
            Fault::ChannelsAfterAll => {
                "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any \
                 effect. Try 'resetchannels' to start with an empty list of channels"
            }
            Fault::NoSuchPassword => "The password you are trying to remove from the user does not exist",
            Fault::BadHash => {
                "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
            }
            Fault::ArgumentOfSubcommand => "Allowing first-arg of a subcommand is not supported",
            Fault::UnclosedSelector => "Unmatched parenthesis in acl selector",
            Fault::CostlyPattern => glob::TOO_COSTLY,
            Fault::TooMany => "A user may have at most 1024 passwords, and a selector as many first arguments",
        }
    }
}

#[derive(Debug)]
pub struct RuleError {
    pub fault: Fault,
    /// The rule, cut short where a password may start.
    pub rule: Vec<u8>,
}

impl RuleError {
    pub(super) fn new(fault: Fault, rule: &[u8]) -> RuleError {
        let starts_word = |at: usize| at == 0 || is_space(rule[at - 1]) || b"(\"'".contains(&rule[at - 1]);
        let secret = (0..rule.len()).find(|&at| b"><#!".contains(&rule[at]) && starts_word(at));
        RuleError { fault, rule: secret.map_or_else(|| rule.into(), |at| [&rule[..=at], b"..."].concat()) }
    }
}

/// Joins the words of each selector in parentheses into one rule.
pub(super) fn join_selectors(words: &[impl AsRef<[u8]>]) -> Result<Vec<Cow<'_, [u8]>>, RuleError> {
    let (words, mut rules): (Vec<&[u8]>, _) = (words.iter().map(AsRef::as_ref).collect(), Vec::new());
    let mut rest = &words[..];
    while let Some(&first) = rest.first() {
        let last = if first.starts_with(b"(") { rest.iter().position(|word| word.ends_with(b")")) } else { Some(0) };
        let last = last.ok_or_else(|| RuleError::new(Fault::UnclosedSelector, first))?;
        rules.push(if last == 0 { first.into() } else { rest[..=last].join(&b' ').into() });
        rest = &rest[last + 1..];
    }
    Ok(rules)
}

/// Whether it can stand in a line of the ACL file, which has no quoting.
pub(super) fn is_one_word(text: &[u8]) -> bool {
    !text.iter().any(|&byte| byte == 0 || is_space(byte))
}
