//! All that an engine holds, as text to compare, and random writes to fill it with.

use std::collections::BTreeMap;

use fastrand::Rng;
use keybell::collections::entry::Entry;
use keybell::collections::hash::Hash;
use keybell::collections::list::List;
use keybell::collections::set::Set;
use keybell::collections::sorted_set::SortedSet;
use keybell::collections::stream::{Id, Stream};
use keybell::collections::string::Str;
use keybell::collections::value::Kind;
use keybell::engine::Engine;
use keybell::keyspace::Db;
use ref_cast::RefCast;

/// By database and key.
pub type Contents = BTreeMap<(usize, String), String>;

pub fn exclusive(engine: &Engine) -> Db<'_> {
    engine.enter_alone()
}

/// Overdue keys and fields too.
pub fn contents(db: &mut Db) -> Contents {
    let mut all = Contents::new();
    for index in db.databases_in_use() {
        db.within(index, |db| all.extend(db.entries().map(|entry| ((index, text(entry.key())), describe(entry)))));
    }
    all
}

/// Without what stands between ‹ and ›: statistics that a command may change without making a record.
pub fn logged_contents(engine: &Engine) -> Contents {
    let logged = |value: String| value.split(['‹', '›']).step_by(2).collect();
    contents(&mut exclusive(engine)).into_iter().map(|(key, value)| (key, logged(value))).collect()
}

#[track_caller]
pub fn assert_same(seen: &Contents, wanted: &Contents, context: &str) {
    if let Some(key) = seen.keys().chain(wanted.keys()).find(|key| seen.get(key) != wanted.get(key)) {
        let [seen, wanted] = [seen, wanted].map(|all| all.get(key).map_or(vec![], |value| value.split(", ").collect()));
        let common = seen.iter().zip(&wanted).take_while(|(one, other)| one == other).count().saturating_sub(3);
        let [seen, wanted] = [seen, wanted].map(|parts| parts[common..].join(", "));
        panic!("{context}: after {common} equal parts, {key:?} is\n{seen:.500}\nand should be\n{wanted:.500}");
    }
}

pub fn describe(entry: &Entry) -> String {
    let mut parts: Vec<String> = match entry.kind() {
        Kind::String => vec![text(Str::ref_cast(entry).bytes())],
        Kind::List => List::ref_cast(entry).iter().map(text).collect(),
        Kind::Set => Set::ref_cast(entry).iter().map(|member| text(member.as_ref())).collect(),
        Kind::SortedSet => {
            SortedSet::ref_cast(entry).iter().map(|(member, score)| format!("{} {score}", text(member))).collect()
        }
        Kind::Hash => (Hash::ref_cast(entry).iter())
            .map(|field| format!("{} {} {:?}", text(field.name), text(field.value), field.deadline))
            .collect(),
        Kind::Stream => describe_stream(Stream::ref_cast(entry)),
    };
    if matches!(entry.kind(), Kind::Set | Kind::Hash) {
        parts.sort();
    }
    format!("{} {:?} {}", entry.kind().name(), entry.deadline(), parts.join(", "))
}

fn describe_stream(stream: &Stream) -> Vec<String> {
    let (entries, producers) = (&stream.entries, &stream.producers);
    let counters = (entries.last_id, entries.max_deleted_id, entries.added, producers.added);
    let mut parts = vec![format!("{counters:?} ‹{}›", producers.duplicates)];
    for record in entries.from(Id::MIN) {
        parts.push(format!("{:?} {}", record.id, record.fields().flatten().map(text).collect::<Vec<_>>().join(" ")));
    }
    for (name, group) in &stream.groups {
        parts.push(format!("group {} {:?} {:?}", text(name), group.last_delivered, group.entries_read));
        parts.extend(group.consumers().map(|it| format!("{} ‹{} {:?}›", text(&it.name), it.seen_at, it.active_at)));
        for (id, pending) in group.pending_from(Id::MIN) {
            let owner = pending.owner.map(|owner| text(&group.consumer(owner).name));
            parts.push(format!("{id:?} {owner:?} {} {}", pending.delivered_at, pending.delivery_count));
        }
    }
    for (producer, messages) in producers.iter() {
        parts.extend(messages.map(|(message, id)| format!("{} {} {id:?}", text(producer), text(message))));
    }
    parts
}

fn text(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), String::from)
}

/// In these, `x:` starts a key for one type, `key` is any key, `word` any string, `n` a small number, and what follows
/// `...` is repeated, sometimes enough to make the value large.
const WRITES: &[&str] = &[
    "SET s: word",
    "SET key word PX n",
    "APPEND s: word",
    "MSET ... s: word",
    "RPUSH l: ... word",
    "LPOP l: n",
    "LSET l: 0 word",
    "LMOVE l: l: LEFT RIGHT",
    "SADD e: ... word",
    "SADD e: ... n",
    "SPOP e: n",
    "SUNIONSTORE key e: e:",
    "ZADD z: ... n word",
    "ZINCRBY z: 0.1 word",
    "ZPOPMIN z: n",
    "HSET h: ... word word",
    "HSETEX h: PX n FIELDS 2 n word n word",
    "HDEL h: ... n",
    "XADD x: * ... word word",
    "XADD x: IDMP n n * name word",
    "XTRIM x: MAXLEN 2",
    "XGROUP CREATE x: group 0 MKSTREAM",
    "XREADGROUP GROUP group n COUNT 2 STREAMS x: >",
    "XAUTOCLAIM x: group n 0 0 COUNT 1",
    "PEXPIRE key n",
    "PERSIST key",
    "DEL key",
    "RENAME key key",
    "COPY key key REPLACE",
    "MOVE key db",
    "SELECT db",
];
const RARE_WRITES: &[&str] = &["SWAPDB db db", "SWAPDB db db", "SWAPDB db db", "FLUSHDB", "FLUSHDB", "FLUSHALL"];

/// A write of any type. Some fail, as a key may be missing or of another type.
pub fn random_write(rng: &mut Rng) -> Vec<String> {
    let templates = if rng.u8(..150) == 0 { RARE_WRITES } else { WRITES };
    let template = *rng.choice(templates).expect("there are templates");
    let (head, repeated) = template.split_once("...").unwrap_or((template, ""));
    let repeats = if rng.u8(..12) == 0 { rng.usize(100..600) } else { rng.usize(1..4) };
    let words = head.split_whitespace().chain((0..repeats).flat_map(|_| repeated.split_whitespace()));
    words.map(|word| fill_in(word, rng)).collect()
}

fn fill_in(word: &str, rng: &mut Rng) -> String {
    match word {
        "key" => fill_in(rng.choice(["s:", "l:", "e:", "z:", "h:", "x:"]).expect("there are types"), rng),
        "db" => rng.u8(..3).to_string(),
        "n" => rng.u16(1..700).to_string(),
        "word" => match rng.u16(..600) {
            0 => "long ".repeat(rng.usize(..3000)),
            1..200 => (rng.i64(..) >> rng.u8(..64)).to_string(),
            _ => format!("w{}", rng.u16(..)),
        },
        _ if word.ends_with(':') => format!("{word}{}", rng.u8(..6)),
        _ => word.into(),
    }
}
