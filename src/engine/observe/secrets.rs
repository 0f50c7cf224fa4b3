//! The words of a request that MONITOR and the slow log must not show.

use crate::engine::Command;

const REDACTED: &[u8] = b"(redacted)";
const SECRET_SETTINGS: &[&str] =
    &["requirepass", "masterauth", "masteruser", "tls-key-file-pass", "tls-client-key-file-pass"];

/// The request's words, with a stand-in for each secret. A malformed request has its secrets hidden all the same.
pub fn without_secrets<'w>(command: &Command, words: &'w [&'w [u8]]) -> impl ExactSizeIterator<Item = &'w [u8]> {
    let name = command.row.name;
    let is = move |index: Option<usize>, word: &str| {
        index.is_some_and(|index| words[index].eq_ignore_ascii_case(word.as_bytes()))
    };
    words.iter().enumerate().map(move |(index, &word)| {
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
