//! Every type, small and large, moves between keybell and its peers: by file, by DUMP and by MIGRATE.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use keybell::config::Config;
use keybell::rdb;

use crate::program;
use crate::support::{Client, Reply, Server, scratch_dir};

/// A moment in 2096.
const LATER: u64 = 4_000_000_000_000;

#[test]
fn data_goes_from_redis_to_keybell_and_back() {
    moves_intact("REDIS");
}

#[test]
fn data_comes_from_valkey() {
    moves_intact("VALKEY");
}

#[test]
fn data_comes_from_debians_redis() {
    moves_intact("DEBIAN_REDIS");
}

#[test]
fn data_comes_from_redis_6_whose_format_is_that_of_5() {
    moves_intact("REDIS_6");
}

#[test]
fn what_keybell_cannot_hold_is_refused_by_name() {
    let source = peer("REDIS");
    let mut client = source.client();
    let cases: [(&[&str], _); 3] = [
        (&["ARSET", "odd", "0", "x"], "key odd: keybell cannot hold an array"),
        (&["VADD", "odd", "VALUES", "2", "1", "2", "x"], "key odd: keybell cannot hold a vector set"),
        (&["MOVE", "plain", "20"], "keybell cannot hold database 20 while `databases` is 16"),
    ];
    for (command, complaint) in cases {
        client.run("FLUSHALL");
        client.run("SET plain value");
        assert!(!client.call(command).is_error());
        let error = rdb::check(&mut &*saved_file(&source), &Config::default()).expect_err("it cannot be held");
        assert!(error.to_string().replace('"', "").ends_with(complaint), "{error}");
    }
}

fn moves_intact(name: &str) {
    let (source, keybell, redis) = (peer(name), Server::keybell(&[]), peer("REDIS"));
    fill(&mut source.client());
    let wanted = readout(&mut source.client());
    let check = |server: &Server, route: &str| {
        let seen = readout(&mut server.client());
        // A newer server tells more of a stream.
        for (subject, value) in &wanted {
            assert_eq!(seen.get(subject), Some(value), "{subject}, from {name} {route}");
        }
    };

    let dir = scratch_dir();
    fs::write(dir.path().join("dump.rdb"), saved_file(&source)).expect("write the file");
    let by_file = Server::try_start_in(&dir, &Server::keybell_binary(), &[""; 0]).expect("the file loads");
    check(&by_file, "by file");
    fs::write(redis.dir().join("dump.rdb"), saved_file(&by_file)).expect("write the file");
    assert_eq!(redis.client().run("DEBUG RELOAD NOSAVE"), Reply::ok(), "{}", redis.log());
    check(&redis, "by file and back");

    redis.client().run("FLUSHALL");
    for (from, to) in [(&source, &keybell), (&keybell, &redis)] {
        let (mut from, mut to) = (from.client(), to.client());
        for key in keys(&mut from) {
            let payload = from.call(&["DUMP", &key]);
            let reply = to.call(&[b"RESTORE", key.as_bytes(), b"0", payload.bytes().expect("a payload")]);
            assert_eq!(reply, Reply::ok(), "{key} from {name}");
        }
    }
    check(&keybell, "by DUMP");
    check(&redis, "by DUMP and back");

    for (from, to) in [(&source, &keybell), (&keybell, &redis)] {
        to.client().run("FLUSHALL");
        let (port, names) = (to.port.to_string(), keys(&mut from.client()));
        let words = ["MIGRATE", "127.0.0.1", &port, "", "0", "60000", "KEYS"].into_iter();
        assert_eq!(from.client().call(&words.chain(names.iter().map(|name| &**name)).collect::<Vec<_>>()), Reply::ok());
        assert_eq!(from.client().run("DBSIZE").int(), Some(0));
        assert!(to.client().run("TTL timed").int() > Some(1_000_000));
        check(to, "by MIGRATE");
    }
}

/// It records idle times in its files, and checks all that it loads.
fn peer(name: &str) -> Server {
    let mut args = vec!["--save", "", "--databases", "32", "--maxmemory-policy", "allkeys-lru"];
    if name == "REDIS" {
        args.extend(["--enable-debug-command", "yes", "--sanitize-dump-payload", "yes"]);
    }
    Server::start(program(name), &args)
}

fn saved_file(server: &Server) -> Vec<u8> {
    assert_eq!(server.client().run("SAVE"), Reply::ok());
    fs::read(server.dir().join("dump.rdb")).expect("read the file")
}

pub fn fill(client: &mut Client) {
    // Integers at the edges of every width, and strings at those of every form of length.
    let edges = (0..64).flat_map(|bits| [1_i64 << bits, (1_i64 << bits).wrapping_sub(1), -1 << bits, !(1 << bits)]);
    let numbers: Vec<_> = edges.chain(0..14).map(|number| number.to_string()).collect();
    let lengths = [0, 1, 63, 64, 125, 126, 253, 254, 4095, 4096, 8193, 16_377, 16_378, 16_379, 16_384, 70_000];
    let strings = lengths.map(|len| "ab".repeat(len)[..len].to_owned());
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(300_000).collect();
    let many: Vec<_> = (0..1500).map(|index| format!("member {index}")).collect();
    let few = ["b", "7", "a", "007", "-0", "-300"].map(String::from);
    let mut run = |words: &[&str]| assert!(!client.call(words).is_error(), "{}", words[0]);
    for (index, value) in numbers.iter().chain(&strings).chain([&noise]).enumerate() {
        run(&["SET", &format!("string:{index}"), value]);
    }
    let shapes =
        [("few", &few[..]), ("narrow", &numbers[..40]), ("numbers", &numbers), ("long", &strings), ("many", &many)];
    for (shape, members) in shapes {
        let key = |kind| format!("{kind}:{shape}");
        for (index, member) in members.iter().enumerate() {
            run(&["RPUSH", &key("list"), member]);
            run(&["SADD", &key("set"), member]);
            run(&["HSET", &key("hash"), member, &members[index / 2]]);
            run(&["HSET", &key("timed"), member, "v"]);
            run(&["ZADD", &key("zset"), ["inf", "-inf", "0.1", "3", "-1e300", "5e-324"][index % 6], member]);
            run(&["XADD", &key("stream"), &format!("{}-{}", index / 3 + 1, index % 3), &members[index / 4], member]);
        }
        run(&["XDEL", &key("stream"), "1-1"]);
        run(&["XGROUP", "CREATE", &key("stream"), "idle", "$"]);
        run(&["XGROUP", "CREATE", &key("stream"), "busy", "0"]);
        run(&["XREADGROUP", "GROUP", "busy", "ann", "COUNT", "3", "STREAMS", &key("stream"), ">"]);
        run(&["XREADGROUP", "GROUP", "busy", "bob", "COUNT", "200", "STREAMS", &key("stream"), ">"]);
    }
    run(&["XGROUP", "CREATE", "stream:empty", "idle", "$", "MKSTREAM"]);
    run(&["XADD", "stream:far", "1-18446744073709551615", "a", "1", "b", "2"]);
    run(&["XADD", "stream:far", "18446744073709551615-0", "a", "3", "b", "4"]);
    run(&["SET", "timed", "v"]);
    run(&["PEXPIREAT", "timed", &LATER.to_string()]);

    // Not every peer has these.
    let mut offer = |words: &[&str]| {
        let reply = client.call(words);
        assert!(!reply.is_error() || reply.text().contains("unknown command"), "{reply:?}");
        !reply.is_error()
    };
    for (shape, members) in shapes {
        for (index, member) in members.iter().enumerate().filter(|(index, _)| index % 3 > 0) {
            let deadline = (LATER + index as u64 / 4).to_string();
            offer(&["HPEXPIREAT", &format!("timed:{shape}"), &deadline, "FIELDS", "1", member]);
        }
    }
    if offer(&["XNACK", "stream:many", "busy", "FAIL", "IDS", "2", "3-0", "1-2"]) {
        offer(&["XCFGSET", "stream:few", "IDMP-DURATION", "5000", "IDMP-MAXSIZE", "7"]);
        for [producer, message] in [["p", "1"], ["p", "2"], ["q", "1"], ["p", "1"]] {
            offer(&["XADD", "stream:few", "IDMP", producer, message, "*", "a", "b"]);
        }
    }
}

fn keys(client: &mut Client) -> Vec<String> {
    client.run("KEYS *").items().iter().map(Reply::text).collect()
}

/// All that a server says of its values, by subject.
pub fn readout(client: &mut Client) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    for key in keys(client) {
        let kind = client.call(&["TYPE", &key]).text();
        let mut ask = |command: &str| client.run(&command.replace("key", &key));
        match &*kind {
            "string" => flatten(&key, &ask("GET key"), &mut all),
            "list" => flatten(&key, &ask("LRANGE key 0 -1"), &mut all),
            "set" => {
                let members: BTreeSet<_> = ask("SMEMBERS key").items().iter().map(Reply::text).collect();
                all.insert(key.clone(), format!("{members:?}"));
            }
            "zset" => {
                // Versions spell a score differently.
                let score = |text: String| text.parse::<f64>().expect("a score");
                let members = ask("ZRANGE key 0 -1 WITHSCORES");
                let pairs = members.items().chunks(2).map(|pair| (pair[0].text(), score(pair[1].text())));
                all.insert(key.clone(), format!("{:?}", pairs.collect::<Vec<_>>()));
            }
            "hash" => {
                let fields: Vec<_> = ask("HGETALL key").items().iter().map(Reply::text).collect();
                let start = ["HPEXPIRETIME", &key, "FIELDS", &(fields.len() / 2).to_string()].map(String::from);
                let deadlines = client.call(&start.iter().chain(fields.iter().step_by(2)).collect::<Vec<_>>());
                for (index, pair) in fields.chunks(2).enumerate() {
                    let deadline = if deadlines.is_error() { Some(-1) } else { deadlines.items()[index].int() };
                    all.insert(format!("{key}/{}", pair[0]), format!("{} {deadline:?}", pair[1]));
                }
            }
            _ => {
                flatten(&key, &ask("XRANGE key - +"), &mut all);
                if let state @ Reply::Array(_) = ask("XINFO STREAM key FULL COUNT 0") {
                    flatten(&format!("{key}/state"), &state, &mut all);
                }
                flatten(&format!("{key}/groups"), &ask("XINFO GROUPS key"), &mut all);
            }
        }
    }
    all.retain(|subject, _| !subject.contains("radix-tree"));
    all
}

fn flatten(subject: &str, reply: &Reply, all: &mut BTreeMap<String, String>) {
    let Reply::Array(items) = reply else {
        all.insert(subject.into(), format!("{reply:?}"));
        return;
    };
    if items.first().is_some_and(|first| [Reply::bulk("length"), Reply::bulk("name")].contains(first)) {
        items.chunks(2).for_each(|pair| flatten(&format!("{subject}/{}", pair[0].text()), &pair[1], all));
    } else {
        all.insert(format!("{subject}/count"), items.len().to_string());
        items.iter().enumerate().for_each(|(index, item)| flatten(&format!("{subject}/{index}"), item, all));
    }
}
