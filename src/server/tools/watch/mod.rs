//! `keybell watch`: a server's events as they happen, from its notifications or from a feed.
//!
//! Events go to standard output and everything else to standard error, so that the output can be piped.

mod feed;
mod link;
mod live;
mod print;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, anyhow};
use clap::{ArgMatches, Command, arg, value_parser};

use self::link::Link;
use self::print::Printer;
use super::target::with_long_help;
use crate::keyspace::Events;
use crate::text::glob;

pub fn command() -> Command {
    let bytes = || value_parser!(OsString);
    let command = Command::new("watch").about("Print a server's keyspace events as they happen").args([
        arg!([PATTERN] "Only keys that match this glob").value_parser(bytes()),
        arg!(--events <NAMES> "Only these events, such as expired,del").value_parser(events),
        arg!(--feed <NAME> "Follow this feed, values included, and take nothing from its workers")
            .value_parser(bytes()),
        arg!(--json "Print JSON lines"),
    ]);
    link::with_connection_flags(with_long_help(command))
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let bytes = |name| matches.get_one::<OsString>(name).map(|word| word.as_bytes());
    let filter =
        Filter { pattern: bytes("PATTERN").filter(|it| *it != b"*"), events: matches.get_one("events").copied() };
    let mut printer = Printer::new(matches.get_flag("json"), filter);
    let outcome = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut link = Link::open(matches).await?;
        match bytes("feed") {
            Some(name) => feed::follow(&mut link, name, &mut printer).await,
            None => live::follow(&mut link, &mut printer).await,
        }
    });
    // The reader of the output has had enough, as `head` does.
    let is_unread = printer.flush().is_err_and(|error: io::Error| error.kind() == ErrorKind::BrokenPipe);
    if is_unread { Ok(()) } else { outcome }
}

/// Which events are shown.
#[derive(Clone, Copy)]
struct Filter<'a> {
    pattern: Option<&'a [u8]>,
    events: Option<Events>,
}

impl Filter<'_> {
    fn passes(&self, event: &[u8], key: &[u8]) -> bool {
        self.pattern.is_none_or(|pattern| glob::matches(pattern, key))
            && self.events.is_none_or(|events| events.iter().any(|wanted| wanted.name().as_bytes() == event))
    }
}

fn events(names: &str) -> Result<Events> {
    Events::parse(names.as_bytes()).map_err(|_| anyhow!("expected * or names of keyspace events, such as expired,del"))
}
