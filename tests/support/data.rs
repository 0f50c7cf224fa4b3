//! Whether two servers hold the same data, asked through commands that all of them have.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::{Client, Reply, Server, catch_up, encode};

/// What XINFO tells that no stream carries, that only some servers have, or that each works out in its own way.
const UNREPLICATED: [&str; 12] = [
    "lag",
    "radix-tree-keys",
    "radix-tree-nodes",
    "seen-time",
    "active-time",
    "idmp-duration",
    "idmp-maxsize",
    "pids-tracked",
    "iids-tracked",
    "iids-added",
    "iids-duplicates",
    "nacked-count",
];

type Data = BTreeMap<String, String>;

/// Keys may expire while they are read, so only a difference that stays while the stream stands still is one.
#[track_caller]
pub fn assert_equal(primary: &Server, replica: &Server, context: &str) {
    let (started, offset) = (Instant::now(), || primary.client().figure("master_repl_offset"));
    // Redis and Valkey tell their replicas nothing when a consumer reads its pending entries again, or is made by
    // a command that hands it nothing.
    let with_deliveries = primary.client().run("INFO server").text().contains("keybell_version");
    loop {
        let before = offset();
        catch_up(primary, replica);
        let (seen, wanted) = (read(replica, with_deliveries), read(primary, with_deliveries));
        let Some(subject) = seen.keys().chain(wanted.keys()).find(|&key| seen.get(key) != wanted.get(key)) else {
            return;
        };
        let show = |data: &Data| data.get(subject).map(|value| value.chars().take(3000).collect::<String>());
        assert!(
            offset() != before || started.elapsed() < Duration::from_secs(3),
            "{context}: {subject} is\n{:?}\nand should be\n{:?}",
            show(&seen),
            show(&wanted)
        );
    }
}

fn read(server: &Server, with_deliveries: bool) -> Data {
    let (mut client, mut data) = (server.client(), Data::new());
    for database in 0..16 {
        client.run(&format!("SELECT {database}"));
        data.insert(format!("{database}"), format!("{:?} keys", client.run("DBSIZE")));
        let names = client.run("KEYS *");
        let names: Vec<_> = names.items().iter().filter_map(Reply::bytes).collect();
        let mut pipeline = Vec::new();
        names
            .iter()
            .for_each(|name| [&b"TYPE"[..], b"PEXPIRETIME"].iter().for_each(|ask| encode(&mut pipeline, &[ask, name])));
        client.send_raw(&pipeline);
        let keys: Vec<_> = names.into_iter().map(|name| (name, client.read().text(), client.read())).collect();
        for (name, kind, deadline) in keys {
            let value = read_value(&mut client, name, &kind, with_deliveries);
            data.insert(format!("{database} {}", name.escape_ascii()), format!("{kind} {deadline:?} {value}"));
        }
    }
    data
}

fn read_value(client: &mut Client, key: &[u8], kind: &str, with_deliveries: bool) -> String {
    let mut ask = |template: &str, more: &[&[u8]]| {
        let words = template.split(' ').map(|word| if word == "key" { key } else { word.as_bytes() });
        client.call(&words.chain(more.iter().copied()).collect::<Vec<_>>())
    };
    let mut parts: Vec<String> = match kind {
        "string" => {
            // A HyperLogLog's header caches its count, which a read may fill in.
            let value = ask("GET key", &[]);
            let registers = value.bytes().filter(|bytes| bytes.starts_with(b"HYLL")).and_then(|bytes| bytes.get(16..));
            return format!("{:?}", registers.map_or(value.clone(), Reply::bulk));
        }
        "list" => return format!("{:?}", ask("LRANGE key 0 -1", &[])),
        "stream" => return format!("{:?}", replicated(&ask("XINFO STREAM key FULL COUNT 0", &[]), with_deliveries)),
        "set" => ask("SMEMBERS key", &[]).items().iter().map(|member| format!("{member:?}")).collect(),
        "zset" => {
            // Servers spell a score differently.
            let pairs = ask("ZRANGE key 0 -1 WITHSCORES", &[]);
            let score = |text: String| text.parse::<f64>().expect("a score") + 0.0;
            pairs.items().chunks(2).map(|pair| format!("{:?} {}", pair[0], score(pair[1].text()))).collect()
        }
        _ => {
            let pairs = ask("HGETALL key", &[]);
            let names: Vec<_> = pairs.items().iter().step_by(2).filter_map(Reply::bytes).collect();
            let deadlines = ask(&format!("HPEXPIRETIME key FIELDS {}", names.len()), &names);
            pairs.items().chunks(2).zip(deadlines.items()).map(|field| format!("{field:?}")).collect()
        }
    };
    parts.sort();
    parts.join(", ")
}

fn replicated(reply: &Reply, with_deliveries: bool) -> Reply {
    let Reply::Array(items) = reply else { return reply.clone() };
    if let ([Reply::Bulk(_), .., Reply::Int(_), Reply::Int(_)], false) = (&items[..], with_deliveries) {
        return Reply::Array(items[..items.len() - 2].to_vec());
    }
    let is_idle_consumer = |item: &&Reply| {
        !with_deliveries && item.field("seen-time").is_some() && item.field("pel-count") == Some(&Reply::Int(0))
    };
    let items: Vec<_> = items.iter().filter(|item| !is_idle_consumer(item)).collect();
    let is_map = items.first().is_some_and(|first| ["length", "name"].contains(&&*first.text()));
    let kept =
        items.chunks(if is_map { 2 } else { 1 }).filter(|pair| !(is_map && UNREPLICATED.contains(&&*pair[0].text())));
    Reply::Array(kept.flatten().map(|item| replicated(item, with_deliveries)).collect())
}
