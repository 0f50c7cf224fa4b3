//! CONFIG. The rules are in `crate::config`; here they meet the wire.

use tracing::{info, warn};

use super::prelude::*;
use crate::config::SetError;
use crate::engine::state;
use crate::keyspace::reset_reclamation;
use crate::stats::Stats;
use crate::text::glob;

const OPERATOR: Flags = ADMIN | NOSCRIPT | LOADING | STALE;
const NO_FILE: Error = Error::new("ERR The server is running without a config file");

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "server", categories: 0, rows: &[
    container("config").doc("", "Reads and changes the server's settings."),
    row("config|get", -3, OPERATOR, &[], get)
        .doc("pattern [pattern ...]", "Shows the settings whose names match."),
    server_row("config|set", -4, OPERATOR | EXCLUSIVE, set)
        .doc("name value [name value ...]", "Changes all of these settings, or none."),
    server_row("config|rewrite", 2, OPERATOR, rewrite)
        .doc("", "Saves the settings in force to the configuration file."),
    server_row("config|resetstat", 2, OPERATOR | EXCLUSIVE, resetstat)
        .doc("", "Sets the counters in INFO to zero."),
    help_row("config|help"),
]};

fn get(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let found = db.config().get(args.rest());
    reply.map(found.len());
    for (name, value) in found {
        reply.bulk(name);
        reply.bulk(value);
    }
    Ok(())
}

fn set(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (changes, []) = args.rest().as_chunks() else { return Err(Error::SYNTAX) };
    let config = context.db.config().with(changes, context.session.client.peer.is_local).map_err(refusal)?;
    context.engine.prepare_for(&config).map_err(|error| {
        let mut names = changes.iter().map(|&[name, _]| name);
        let name = names.find(|name| glob::matches_ignore_case(b"*port", name)).unwrap_or(b"bind");
        refusal(SetError::Refused { name, cause: format!("Unable to listen on this port: {error:#}").into() })
    })?;
    context.engine.reconfigure(&mut context.db, config);
    context.follow_users();
    if changes.iter().any(|[name, _]| name.eq_ignore_ascii_case(state::NOTIFY_FLAGS.as_bytes())) {
        state::store_flags(context.engine, &mut context.db);
    }
    reply.ok();
    Ok(())
}

fn refusal(error: SetError) -> Error {
    match error {
        SetError::Unknown { name } => {
            Error::join(&[b"ERR Unknown option or number of arguments for CONFIG SET - '", name, b"'"])
        }
        SetError::Refused { name, cause } => {
            Error::join(&[b"ERR CONFIG SET failed (possibly related to argument '", name, b"') - ", cause.as_bytes()])
        }
    }
}

/// It writes the file within its turn, so no CONFIG SET can come between reading the settings and saving them.
fn rewrite(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    let (engine, config) = (context.engine, context.db.config());
    let path = config.sources.file.as_ref().ok_or(NO_FILE)?;
    if let Err(error) = engine.acl.users().rewrite_config(config, path, engine.dialect()) {
        let cause = format!("{error:#}");
        warn!(cause, "CONFIG REWRITE failed");
        return Err(Error::join(&[b"ERR Rewriting config file: ", cause.as_bytes()]));
    }
    info!(?path, "CONFIG REWRITE saved the settings");
    reply.ok();
    Ok(())
}

fn resetstat(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    context.db.all_stats().for_each(|stats| *stats = Stats::default());
    context.engine.clients.reset_counters();
    context.engine.scripts.reset_figures();
    context.engine.replication.reset_counters();
    context.engine.board.update(|status| {
        (status.save.uncounted, status.rewrite.uncounted) = (status.save.started, status.rewrite.started);
    });
    reset_reclamation();
    reply.ok();
    Ok(())
}
