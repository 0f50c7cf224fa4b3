//! INFO. Every figure is measured, so a field of Redis's that keybell has no figure for is left out.
//!
//! A feature adds a line to a section, or a file and a row of `SECTIONS`.

mod clients;
mod feeds;
mod keyspace;
mod memory;
mod persistence;
mod replication;
mod report;
mod server;
mod stats;

pub use self::report::{Report, Value};
use super::prelude::*;
use crate::engine::Engine;
use crate::stats::Stats;

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "server", categories: category::DANGEROUS, rows: &[
    server_row("info", -1, LOADING | STALE | EXCLUSIVE, info)
        .doc("[section [section ...]]", "Reports the server's state and counters."),
]};

pub struct Section {
    pub title: &'static str,
    /// Whether INFO gives it unasked.
    pub is_default: bool,
    write: fn(&mut Report, &mut Sources),
}

const SECTIONS: &[Section] = &[
    Section { title: "Server", is_default: true, write: server::server },
    Section { title: "Clients", is_default: true, write: clients::clients },
    Section { title: "Memory", is_default: true, write: memory::memory },
    Section { title: "Persistence", is_default: true, write: persistence::persistence },
    Section { title: "Stats", is_default: true, write: stats::stats },
    Section { title: "Replication", is_default: true, write: replication::replication },
    Section { title: "CPU", is_default: true, write: server::cpu },
    Section { title: "Commandstats", is_default: false, write: stats::commandstats },
    Section { title: "Errorstats", is_default: true, write: stats::errorstats },
    Section { title: "Latencystats", is_default: false, write: stats::latencystats },
    Section { title: "Cluster", is_default: true, write: server::cluster },
    Section { title: "Feeds", is_default: true, write: feeds::feeds },
    Section { title: "Keyspace", is_default: true, write: keyspace::keyspace },
];

/// What the sections read.
struct Sources<'a, 'e> {
    engine: &'a Engine,
    db: &'a mut Db<'e>,
    /// From before the report itself took any.
    used_memory: usize,
    /// Of all threads.
    stats: Stats,
}

/// The figures of the sections that are wanted. For exclusive work.
pub fn gather(engine: &Engine, db: &mut Db, is_wanted: impl Fn(&Section) -> bool) -> Report {
    let (used_memory, stats) = (crate::memory::used(), db.total_stats());
    let (mut report, mut sources) = (Report::default(), Sources { engine, db, used_memory, stats });
    for section in SECTIONS.iter().filter(|section| is_wanted(section)) {
        report.start(section.title);
        (section.write)(&mut report, &mut sources);
    }
    report
}

fn info(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let is_named = |name: &str| args.rest().iter().any(|word| word.eq_ignore_ascii_case(name.as_bytes()));
    let (wants_all, wants_default) = (is_named("all") || is_named("everything"), args.is_done() || is_named("default"));
    context.update_profile(reply.protocol);
    let is_wanted = |section: &Section| wants_all || wants_default && section.is_default || is_named(section.title);
    reply.verbatim(gather(context.engine, &mut context.db, is_wanted).to_string());
    Ok(())
}
