//! The words of a request that MONITOR and the slow log must not show.

use crate::engine::{Command, CommandTable};

const REDACTED: &[u8] = b"(redacted)";
const SECRET_SETTINGS: &[&str] =
    &["requirepass", "masterauth", "masteruser", "tls-key-file-pass", "tls-client-key-file-pass"];

/// The request's words, with a stand-in for each secret. A malformed request has its secrets hidden all the same.
pub fn without_secrets<'w>(
    table: &CommandTable,
    command: &Command,
    words: &'w [&'w [u8]],
) -> impl ExactSizeIterator<Item = &'w [u8]> {
    let (name, start) = innermost(table, command, words);
    let is = move |index: Option<usize>, word: &str| {
        index.is_some_and(|index| words[start + index].eq_ignore_ascii_case(word.as_bytes()))
    };
    words.iter().enumerate().map(move |(index, &word)| {
        let index = index.saturating_sub(start);
        let (one_before, two_before) = (index.checked_sub(1), index.checked_sub(2));
        let is_secret = match name {
            "auth" => index >= 1,
            "acl|setuser" | "acl|getuser" | "acl|deluser" => index >= 2,
            "hello" => is(one_before, "AUTH") || is(two_before, "AUTH"),
            "migrate" => is(one_before, "AUTH") || is(one_before, "AUTH2") || is(two_before, "AUTH2"),
            "config|set" => SECRET_SETTINGS.iter().any(|setting| is(one_before, setting)),
            _ => false,
        };
        if is_secret { REDACTED } else { word }
    })
}

/// Some requests ask about another. This gives the name of the command that is asked about, and where it starts.
fn innermost(table: &CommandTable, command: &Command, words: &[&[u8]]) -> (&'static str, usize) {
    let (mut name, mut start) = (command.row.name, 0);
    loop {
        start += match name {
            "command|getkeys" | "command|getkeysandflags" => 2,
            "acl|dryrun" => 3,
            _ => return (name, start),
        };
        let inner = words.get(start..).filter(|inner| !inner.is_empty());
        let found = inner.and_then(|inner| table.find(inner).or_else(|| table.real().find(inner)));
        name = found.map_or("", |command| command.row.name);
    }
}
