//! The guide to feeds, typed into redis-cli, and feeds as the reference sees them.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use keybell::text::words;

use crate::program;
use crate::support::{Client, Reply, Server, scratch_dir, wait_until};

/// The digits of a time in milliseconds.
const TIME_DIGITS: usize = 13;

#[test]
fn the_guide_shows_what_its_commands_answer() {
    let guide = include_str!("../../docs/feeds.md");
    let sessions = guide.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next());
    let session: String = sessions.flat_map(|session| ["\n", session.trim_end()]).collect();
    let server = Server::keybell(&[]);
    // The guide's times and IDs, and those of this run.
    let mut actual = BTreeMap::<String, String>::new();
    for step in session.split("\n> ").skip(1) {
        let (command, expected) = step.split_once('\n').expect("a reply");
        let words = command.split(' ').map(|word| actual.get(word).map_or(word, String::as_str));
        let mut cli = Command::new(program("REDIS_BIN").join("redis-cli"));
        let output = cli.args(["--no-raw", "-p", &server.port.to_string()]).args(words).output().expect("redis-cli");
        let output = String::from_utf8_lossy(&output.stdout);
        let shown: Vec<_> = expected.lines().take_while(|line| *line != "...").collect();
        let count = output.lines().count();
        assert!(count == shown.len() || count > shown.len() && expected.ends_with("..."), "{command}:\n{output}");
        for (shown, seen) in shown.into_iter().zip(output.lines()) {
            match time_in(shown).zip(time_in(seen)) {
                Some((shown, seen)) => _ = actual.insert(shown.into(), seen.into()),
                None => assert_eq!(seen, shown, "{command}"),
            }
        }
    }
    assert!(actual.len() >= 3, "the guide's sessions were not found");
}

#[test]
fn the_reference_gets_the_same_streams_from_a_snapshot_and_as_a_replica() {
    let ours = Server::keybell(&["--repl-diskless-sync-delay", "0"]);
    let replica = Server::start(program("REDIS"), &["--save", "", "--replicaof", "127.0.0.1", &ours.port.to_string()]);
    let (mut client, mut copy) = (ours.client(), replica.client());
    wait_until("the replica follows", || copy.run("INFO").info_field("master_link_status") == "up");
    let script = r#"NOTIFY CREATE f EVENTS * MAXLEN 6; XGROUP CREATE f g $; MSET a 1 b 2 c 3 d 4; HSET h x "\xff"
        XREADGROUP GROUP g w STREAMS f >; ack; ack; DEL h a b; SET e 5 PXAT 1; XGROUP CREATE f other $; DEL f c
        SET a 1; XREADGROUP GROUP g w STREAMS f >; FLUSHALL; MSET a 1 b 2 c 3; XREADGROUP GROUP other w NOACK STREAMS f >
        XREADGROUP GROUP g w STREAMS f >; ack; XGROUP SETID f g $; SET d 4"#;
    for command in script.split([';', '\n']).map(str::trim) {
        let reply = match command {
            // The second of those pending, so that it leaves a hole.
            "ack" => {
                let id = client.run("XPENDING f g - + 2").items()[1].items()[0].text();
                client.call(&["XACK", "f", "g", &id])
            }
            _ => client.call(&words::split(command.as_bytes()).expect("balanced quotes")),
        };
        assert!(!reply.is_error(), "{command}: {reply:?}");
        assert_eq!(client.run("WAIT 1 0"), Reply::Int(1));
        assert_eq!(stream(&mut copy), stream(&mut client), "after {command}");
    }

    let dir = scratch_dir();
    assert_eq!(client.run("SAVE"), Reply::ok());
    fs::copy(ours.dir().join("dump.rdb"), dir.path().join("dump.rdb")).expect("copy the snapshot");
    let loaded = Server::try_start_in(&dir, &program("REDIS"), &["--save", ""]).expect("the reference starts");
    assert_eq!(stream(&mut loaded.client()), stream(&mut client));
}

/// The entries of `f`, its last ID, and where each group stands.
fn stream(client: &mut Client) -> Vec<Option<Reply>> {
    let (info, groups) = (client.run("XINFO STREAM f"), client.run("XINFO GROUPS f"));
    let of_group =
        |group: &Reply| ["name", "consumers", "pending", "last-delivered-id"].map(|name| group.field(name).cloned());
    let of_stream = ["last-generated-id", "entries-added"].map(|name| info.field(name).cloned());
    groups.items().iter().flat_map(of_group).chain(of_stream).chain([Some(client.run("XRANGE f - +"))]).collect()
}

fn time_in(line: &str) -> Option<&str> {
    line.split('"').nth(1).filter(|text| text.bytes().take_while(u8::is_ascii_digit).count() == TIME_DIGITS)
}
