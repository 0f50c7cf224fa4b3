//! All that may differ between two correct servers: the order of unordered collections, random picks, readings of
//! the clock and accounts of internals. Every other byte of a reply, and of an event, must be the same.

use std::collections::BTreeSet;
use std::mem;

use super::step::{Command, Step};
use crate::support::Reply;

/// How far apart in time the two servers may run one command.
const SKEW_MS: i64 = 60_000;
/// The templates' absolute deadlines lie past this moment, and their relative ones before it.
const FIXED_DEADLINES_MS: i64 = 20_000_000_000_000;

/// The position of the first command whose replies differ in more than they may. Normalises the replies on its way.
pub fn first_difference(commands: &[Command], got: &mut [Reply], expected: &mut [Reply]) -> Option<usize> {
    let (got_times, expected_times) = (normalise_all(commands, got), normalise_all(commands, expected));
    (0..commands.len()).find(|&index| {
        let near = got_times[index].iter().zip(&expected_times[index]).all(|(a, b)| a.abs_diff(*b) <= SKEW_MS as u64);
        if !near {
            got[index] = with_times(&got[index], &got_times[index]);
            expected[index] = with_times(&expected[index], &expected_times[index]);
        }
        got[index] != expected[index]
    })
}

/// SORT looks weights up in the order in which a set is stored, so its misses come in any order.
pub fn normalise_events(step: &Step, events: &mut [Reply]) {
    if step.uses(&["SORT", "SORT_RO"]) && step.commands.iter().any(|command| command.has("BY")) {
        events.chunk_by_mut(|a, b| is_miss(a) && is_miss(b)).for_each(<[_]>::sort);
    }
}

pub fn is_miss(event: &Reply) -> bool {
    event.items().iter().filter_map(Reply::bytes).any(|part| part.ends_with(b"keymiss"))
}

/// Redis 8.8.0 sends two replies, the old value and an error, to SET with GET and a digest of the wrong length.
/// It also cuts the index of LSET to 32 bits.
pub fn trips_the_reference(command: &Command) -> bool {
    let bad_digest = |pair: &[Vec<u8>]| pair[0].to_ascii_uppercase().starts_with(b"IFD") && pair[1].len() != 16;
    let is_wide =
        |index: &Vec<u8>| String::from_utf8_lossy(index).parse().is_ok_and(|n: i64| i32::try_from(n).is_err());
    command.is(&["SET"]) && command.has("GET") && command.args.windows(2).any(bad_digest)
        || command.is(&["LSET"]) && command.args.get(2).is_some_and(is_wide)
}

fn with_times(reply: &Reply, times: &[i64]) -> Reply {
    Reply::Array(vec![
        note("times in ms"),
        Reply::Array(times.iter().copied().map(Reply::Int).collect()),
        reply.clone(),
    ])
}

/// Returns the times that it took out of each reply.
fn normalise_all<'a>(commands: impl IntoIterator<Item = &'a Command>, replies: &mut [Reply]) -> Vec<Vec<i64>> {
    let (mut queued, mut times) = (Vec::new(), Vec::new());
    for (index, command) in commands.into_iter().take(replies.len()).enumerate() {
        let (earlier, rest) = replies.split_at_mut(index);
        let (reply, mut own_times) = (&mut rest[0], Vec::new());
        if matches!(reply, Reply::Status(text) if text == b"QUEUED") {
            queued.push(command);
        } else if command.is(&["EXEC", "DISCARD"]) {
            own_times = normalise_all(mem::take(&mut queued), reply.items_mut()).concat();
        } else if !reply.is_error() {
            normalise(command, reply, earlier.last(), &mut own_times);
        } else if reply.text().starts_with("ERR Error compiling") {
            *reply = note("a syntax error, in the interpreter's own words");
        }
        times.push(own_times);
    }
    times
}

fn normalise(command: &Command, reply: &mut Reply, previous: Option<&Reply>, times: &mut Vec<i64>) {
    let name = command.name();
    match name.as_str() {
        "KEYS" | "SMEMBERS" | "SINTER" | "SUNION" | "SDIFF" | "HKEYS" | "HVALS" => reply.items_mut().sort(),
        "HGETALL" => {
            let (pairs, _) = reply.items_mut().as_chunks_mut::<2>();
            pairs.sort();
        }
        "SCAN" | "SSCAN" | "HSCAN" | "ZSCAN" if command.first_cursor().is_none() => *reply = note("a page"),
        "RANDOMKEY" | "SPOP" | "SRANDMEMBER" | "HRANDFIELD" | "ZRANDMEMBER" => {
            hide_picks(command, reply, previous.expect("a template lists the candidates before it picks"));
        }
        "GEOSEARCH" | "GEORADIUS" | "GEORADIUS_RO" | "GEORADIUSBYMEMBER" | "GEORADIUSBYMEMBER_RO" => {
            if command.has("ANY") {
                hide_content(reply);
            } else if !["ASC", "DESC", "COUNT"].iter().any(|option| command.has(option)) {
                reply.items_mut().sort();
            }
        }

        "TTL" | "HTTL" | "PTTL" | "HPTTL" | "EXPIRETIME" | "HEXPIRETIME" | "PEXPIRETIME" | "HPEXPIRETIME" => {
            let unit_ms = if name.trim_start_matches('H').starts_with('P') { 1 } else { 1000 };
            for_each_scalar(reply, &mut |time| {
                let fixed = name.ends_with("TIME") && time.int() >= Some(FIXED_DEADLINES_MS / unit_ms);
                if !fixed {
                    take_time(time, unit_ms, times);
                }
            });
        }
        "XPENDING" if command.args.len() > 3 => take_column(reply, 2, times),
        "XREADGROUP" if command.has("CLAIM") => {
            let keyed = matches!(reply, Reply::Map(_));
            for stream in reply.items_mut() {
                let entries = if keyed { Some(stream) } else { stream.items_mut().get_mut(1) };
                entries.into_iter().for_each(|entries| take_column(entries, 2, times));
            }
        }
        "XINFO|STREAM" | "XINFO|CONSUMERS" => normalise_stream_info(reply, times),

        "OBJECT|ENCODING" | "OBJECT|REFCOUNT" | "OBJECT|IDLETIME" => hide_content(reply),
        _ if name.ends_with("|HELP") && !reply.items().is_empty() => *reply = note("lines of help"),
        _ => {}
    }
}

/// Hides what was picked, provided that it is among `candidates` and repeats only where it may.
fn hide_picks(command: &Command, reply: &mut Reply, candidates: &Reply) {
    let width = if command.has("WITHVALUES") || command.has("WITHSCORES") { 2 } else { 1 };
    let (picked, candidates) = (texts(reply), texts(candidates));
    let (distinct, allowed): (BTreeSet<_>, BTreeSet<_>) =
        (picked.chunks(width).collect(), candidates.windows(width).collect());
    let may_repeat = command.args.get(2).is_some_and(|count| count.starts_with(b"-"));
    if distinct.is_subset(&allowed) && (may_repeat || distinct.len() * width == picked.len()) {
        hide_content(reply);
    }
}

fn normalise_stream_info(info: &mut Reply, times: &mut Vec<i64>) {
    let mut label = String::new();
    for item in info.items_mut() {
        match label.as_str() {
            "radix-tree-keys" | "radix-tree-nodes" => hide_content(item),
            // The reference also counts a producer whose only XADD failed.
            "pids-tracked" => hide_content(item),
            "idle" | "inactive" | "seen-time" | "active-time" => take_time(item, 1, times),
            // A group's pending entry names its consumer before the time; a consumer's does not.
            "pending" => {
                let column = item.items().first().map_or(0, |entry| entry.items().len().saturating_sub(2));
                take_column(item, column, times);
            }
            _ => normalise_stream_info(item, times),
        }
        label = item.text();
    }
}

fn take_column(rows: &mut Reply, column: usize, times: &mut Vec<i64>) {
    let cells = rows.items_mut().iter_mut().filter_map(|row| row.items_mut().get_mut(column));
    cells.for_each(|cell| take_time(cell, 1, times));
}

/// Negative numbers are codes, not times, and stay.
fn take_time(reply: &mut Reply, unit_ms: i64, times: &mut Vec<i64>) {
    if let Reply::Int(time @ 0..) = *reply {
        times.push(time.saturating_mul(unit_ms));
        *reply = note("a time");
    }
}

/// Leaves only the types and the numbers of elements.
fn hide_content(reply: &mut Reply) {
    for_each_scalar(reply, &mut |scalar| match scalar {
        Reply::Bulk(text) | Reply::Double(text) => *text = b"?".to_vec(),
        Reply::Int(number) => *number = 0,
        _ => {}
    });
}

fn texts(reply: &Reply) -> Vec<&[u8]> {
    reply.bytes().into_iter().chain(reply.items().iter().flat_map(texts)).collect()
}

fn for_each_scalar(reply: &mut Reply, visit: &mut impl FnMut(&mut Reply)) {
    if reply.items().is_empty() {
        visit(reply);
    }
    reply.items_mut().iter_mut().for_each(|item| for_each_scalar(item, visit));
}

fn note(text: &str) -> Reply {
    Reply::Status(format!("({text})").into_bytes())
}
