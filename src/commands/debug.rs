//! DEBUG: the few of Redis's subcommands that do not depend on its internals.

use std::io::{BufReader, Seek};
use std::time::Duration;

use anyhow::{Context as _, ensure};

use super::prelude::*;
use crate::engine::state;
use crate::keyspace::{Conditions, Walk};
use crate::rdb;

const NOT_ALLOWED: Error = Error::new(
    "ERR DEBUG command not allowed. If the enable-debug-command option is set to \"local\", you can run it from a \
     local connection, otherwise you need to set this option in the configuration file, and then restart the server.",
);
const HELP: [&str; 9] = [
    "DEBUG <subcommand> [<arg> [value] [opt] ...]. Subcommands are:",
    "LOG message",
    "    Writes the message to the server's log.",
    "RELOAD",
    "    Saves the data to a temporary file, and replaces it with what it loads from that.",
    "SLEEP seconds",
    "    Stops the whole server for that long.",
    "HELP",
    "    Lists the subcommands.",
];

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "server", categories: 0, rows: &[
    server_row("debug", -2, ADMIN | NOSCRIPT | LOADING | STALE | EXCLUSIVE, debug)
        .doc("<SLEEP seconds | RELOAD | LOG message | HELP>", "Helps with tests, if `enable-debug-command` allows."),
]};

fn debug(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    if !context.db.config().enable_debug_command.admits(context.session.client.peer.is_local) {
        return Err(NOT_ALLOWED);
    }
    let subcommand = args.keyword().expect("the arity asks for one");
    match (&*subcommand, args.len()) {
        (b"SLEEP", 1) => {
            std::thread::sleep(Duration::try_from_secs_f64(args.float()?).map_err(|_| Error::NOT_POSITIVE)?)
        }
        (b"LOG", 1) => tracing::warn!("DEBUG LOG: {}", args.bytes()?.escape_ascii()),
        (b"RELOAD", 0) => reload(context).map_err(|error| format!("ERR DEBUG RELOAD failed: {error:#}"))?,
        (b"HELP", 0) => {
            reply.array(HELP.len());
            HELP.into_iter().for_each(|line| reply.status(line));
            return Ok(());
        }
        _ => return Err(Error::new("ERR this DEBUG subcommand is not supported by keybell. Try DEBUG HELP.")),
    }
    reply.ok();
    Ok(())
}

fn reload(Context { engine, db, .. }: &mut Context) -> anyhow::Result<()> {
    ensure!(db.may_wait, "it cannot be part of a transaction");
    ensure!(!db.conditions().contains(Conditions::LOADING), "the data is being loaded");
    let _turn = engine.snapshot_turn.try_lock().context("a snapshot is under way")?;
    let (config, fields) = (db.config().clone(), state::fields(engine, db));
    let mut file = tempfile::tempfile_in(&config.dir)?;
    let snapshot = db.begin_snapshot().context("a snapshot is under way")?;
    rdb::save(snapshot, Walk::Within(db), &config, &fields, &mut file, |_| true)?;
    file.rewind()?;
    let (dataset, summary) = rdb::load(&mut BufReader::new(file), &config, db.now(), drop)?;
    db.install(dataset);
    state::restore_fields(engine, db, &summary.aux)
}
