//! Each command gets one reply, and whatever commands have run, a restart rebuilds the data.
//!
//! An input is a command on each line, among these:
//!
//! | Line | Meaning |
//! | --- | --- |
//! | `clock MS`, `skip MS` | The clock moves on with the timers running, or either way without them |
//! | `as NAME` | Another client sends what follows |
//! | `close` | The client leaves |

use std::collections::BTreeSet;
use std::sync::LazyLock;

use fastrand::Rng;
use keybell::commands::TABLE;
use keybell::engine::row::{BLOCKING, PUBSUB, UNSUPPORTED};

use super::lines::{self, Line, any_number, any_step, from_text, is_affordable, number, runs, to_text};
use super::server::{Server, find};
use super::{Target, pick};
use crate::harness::Harness;
use crate::support::Reply;
use crate::support::syntax::{Slot, outline};

pub const TARGET: Target =
    Target { check, seeds, mutate: |input, rng, mutate_bytes| lines::mutate(input, rng, mutate_bytes, special) };

/// They need the threads and sockets of a real server, hold back the timers, or only take long.
const LEFT_OUT: &[&str] = &[
    "client|pause",
    "shutdown",
    "replicaof",
    "slaveof",
    "failover",
    "sync",
    "psync",
    "migrate",
    "wait",
    "waitaof",
    "pfselftest",
];
/// The starts of the names of commands after which any client may get more or fewer replies than it sends requests.
const UNSETTLING: [&str; 6] = ["client|", "acl|", "monitor", "quit", "replconf", "save"];
/// What CONFIG SET may change, by the starts of their names. None names a file or an address, or changes
/// the bytes of a value, as `hll-sparse-max-bytes` does.
const SETTINGS: [&str; 9] =
    ["hash-", "set-max", "zset-", "list-", "stream-", "notify-", "slowlog-", "tracking-", "maxmemory-policy"];
/// The clock stays before the last deadline that a hash field can have.
const LATEST: i64 = 1 << 45;

/// What the generator does not make. Lines that belong together are separated by a semicolon.
const EXTRAS: &[&str] = &[
    "NOTIFY CREATE k:stream1 EVENTS *,new,overwritten MAXVALUE 200; XGROUP CREATE k:stream1 g1 0",
    "NOTIFY CREATE k:stream2 MATCH k:* EVENTS expired,hexpired,del MAXLEN 5; SET k:string v PX 5",
    "CONFIG SET notify-keyspace-events KEA",
    "FUNCTION LOAD \"#!lua name=l\\nredis.register_function('f', function(k) return redis.call('INCR', k[1]) end)\"",
    "CONFIG SET hash-max-listpack-entries 1 set-max-listpack-entries 1 set-max-intset-entries 1",
    "CONFIG SET zset-max-listpack-entries 1 list-max-listpack-size 2 stream-node-max-entries 2",
    "CONFIG SET maxmemory-policy allkeys-lfu slowlog-log-slower-than 0",
    "HSETEX k:hash1 PX 5 FIELDS 2 m1 1 m2 2; PEXPIRE k:hash2 5",
    "HELLO 3",
    "BGREWRITEAOF",
];
const WAITS: &[&str] = &[
    "BLMOVE k:queue1 k:queue2 LEFT RIGHT 0",
    "BLMPOP 1 2 k:queue1 k:queue2 RIGHT COUNT 2",
    "BZPOPMAX k:ranking1 k:ranking2 0",
    "XREAD BLOCK 0 STREAMS k:stream1 $",
    "XREADGROUP GROUP g1 c1 BLOCK 0 CLAIM 20 STREAMS k:stream1 >",
    "PSUBSCRIBE *",
    "MONITOR",
    "HELLO 3; CLIENT TRACKING ON; GET k:string",
    "WATCH k:string; MULTI; INCR k:string",
];

/// The name and the reply to COMMAND DOCS of every command.
static DOCS: LazyLock<Vec<(&str, Reply)>> = LazyLock::new(|| {
    let mut harness = Harness::at_ms(1000);
    let names = TABLE.all().iter().filter(|command| !command.row.has(UNSUPPORTED)).map(|command| command.row.name);
    names.map(|name| (name, harness.call("a", &["COMMAND", "DOCS", name]))).collect()
});

fn check(input: &[u8]) {
    let (mut server, mut client) = (Server::empty(), "a");
    // Those that are known to have had one reply for each request.
    let mut in_step = BTreeSet::from(["a", "b", "c"]);
    for words in from_text(input) {
        let (now, harness) = (server.harness.engine.now().millis(), &mut server.harness);
        let millis = words.get(1).and_then(|word| number::<i64>(word)).unwrap_or(1);
        match &*words[0] {
            b"clock" => harness.advance(millis.clamp(0, LATEST - now)),
            b"skip" => harness.skip(millis.clamp(1 - now, LATEST - now)),
            b"as" => client = ["a", "b", "c"][usize::from(words.concat().pop().unwrap_or(0).wrapping_sub(b'a') % 3)],
            b"close" => {
                harness.receive(client);
                harness.close(client);
            }
            _ if is_allowed(&words) => {
                harness.send(client, &words);
                let replies = harness.receive(client).len();
                let Some(row) = find(&words).map(|command| command.row) else {
                    // The start of an HTTP request ends a connection.
                    in_step.retain(|&other| other != client || replies == 1);
                    continue;
                };
                if UNSETTLING.iter().any(|start| row.name.starts_with(start)) {
                    in_step.clear();
                } else if row.has(PUBSUB) || row.has(BLOCKING) && replies == 0 {
                    in_step.remove(client);
                }
                assert!(replies == 1 || !in_step.contains(client), "{replies} replies to {}", row.name);
            }
            _ => {}
        }
    }
    server.assert_durable();
}

fn is_allowed(words: &Line) -> bool {
    let may_be_set = |name: &Vec<u8>| SETTINGS.iter().any(|start| name.starts_with(start.as_bytes()));
    is_affordable(words)
        && match find(words).map(|command| command.row.name) {
            Some("config|set") => words[2..].iter().step_by(2).all(may_be_set),
            name => name.is_none_or(|name| !LEFT_OUT.contains(&name)),
        }
}

fn special(rng: &mut Rng) -> Vec<Line> {
    let span = rng.u64(..) >> rng.u8(20..64);
    let text = match rng.u8(..12) {
        0 | 1 => format!("clock {span}"),
        2 => format!("skip {}{span}", pick(&["", "", "-"], rng)),
        3 => pick(&["as a", "as b", "as c", "close", "MULTI", "EXEC", "EXEC"], rng).to_string(),
        4 => format!("as {}; {}; as a", pick(&["b", "c"], rng), pick(WAITS, rng)),
        5 | 6 => pick(EXTRAS, rng).to_string(),
        _ => return vec![any_command(rng)],
    };
    steps(&text)
}

/// A form of any command, made up from its syntax.
pub fn any_command(rng: &mut Rng) -> Line {
    let (name, docs) = pick(&DOCS, rng);
    let slots = outline(name, docs, rng);
    let fill = |slot| match slot {
        Slot::Word(word) => word.into(),
        Slot::Key => "k:string".into(),
        Slot::Value if rng.bool() => any_number(rng).into(),
        Slot::Value => any_step(rng).into_iter().flatten().last().unwrap_or_default(),
    };
    slots.into_iter().map(fill).collect()
}

pub fn steps(text: &str) -> Vec<Line> {
    from_text(text.replace("; ", "\n").as_bytes())
}

/// The commands, after one of the extras.
pub fn with_extras(commands: Vec<Line>, index: usize) -> Vec<Line> {
    [steps(EXTRAS[index % EXTRAS.len()]), commands].concat()
}

fn seeds() -> Vec<Vec<u8>> {
    let mut rng = Rng::with_seed(0);
    let seed = |(index, commands)| {
        let mut commands = with_extras(commands, index);
        for _ in 0..4 {
            let at = rng.usize(..=commands.len());
            commands.splice(at..at, special(&mut rng));
        }
        to_text(&commands)
    };
    runs(30).enumerate().map(seed).collect()
}
