//! Feeds, by the promises of `docs/feeds.md`.

mod bounds;
mod entries;
mod process;
mod rules;
mod simulation;
mod watch;

use crate::harness::{Harness, show};
use crate::support::Reply;

/// A server at 1,000 ms that has run `commands`, none of which may fail.
#[track_caller]
fn server(commands: &[&str]) -> Harness {
    let mut server = Harness::at_ms(1000);
    run_all(&mut server, commands);
    server
}

#[track_caller]
fn run_all(server: &mut Harness, commands: &[&str]) {
    for command in commands {
        let reply = server.run("a", command);
        assert!(!reply.is_error(), "{command}: {reply:?}");
    }
    server.observe();
}

/// The fields of each entry of a stream.
fn entries(server: &mut Harness, stream: &str) -> Vec<String> {
    let range = server.run("reader", &format!("XRANGE {stream} - +"));
    range.items().iter().map(|entry| show(&entry.items()[1]).trim_matches(['[', ']']).into()).collect()
}

/// A figure of the first feed in NOTIFY LIST.
#[track_caller]
fn figure(server: &mut Harness, name: &str) -> i64 {
    server.run("reader", "NOTIFY LIST").items()[0].field(name).and_then(Reply::int).expect("a figure")
}
