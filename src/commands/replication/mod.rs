//! Commands that set a server's role, start a replica's link, or wait for replicas.

mod failover;
mod handshake;
mod wait;

use super::prelude::*;
use crate::config::Primary;
use crate::keyspace::History;
use crate::replication::{LinkState, Phase};

const ON_ROLE: Flags = ADMIN | NOSCRIPT | STALE | EXCLUSIVE;
const ON_LINK: Flags = ADMIN | NOSCRIPT | NO_ASYNC_LOADING | NO_MULTI | EXCLUSIVE;

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "server", categories: 0, rows: &[
    server_row("replicaof", 3, ON_ROLE | NO_ASYNC_LOADING, replicaof)
        .doc("<host port | NO ONE>", "Follows a primary, or makes this server one."),
    server_row("slaveof", 3, ON_ROLE | NO_ASYNC_LOADING, replicaof)
        .doc("<host port | NO ONE>", "The older name of REPLICAOF."),
    server_row("role", 1, NOSCRIPT | LOADING | STALE | FAST, role).categories(category::ADMIN | category::DANGEROUS)
        .doc("", "Says whether the server is a primary or a replica, and how far replication is."),
    server_row("failover", -1, ON_ROLE, failover::failover)
        .doc("[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]", "Changes places with a replica, losing no write."),
    server_row("replconf", -1, ADMIN | NOSCRIPT | LOADING | STALE | ALLOW_BUSY, handshake::replconf)
        .doc("[option value [option value ...]]", "Describes a replica to its primary."),
    server_row("psync", -3, ON_LINK, handshake::psync)
        .doc("replicationid offset", "Makes the connection a replica's link, resuming if it can."),
    server_row("sync", 1, ON_LINK, handshake::sync)
        .doc("", "Sends a snapshot, and then every change."),
]};

#[rustfmt::skip]
pub const WAITING: Family = Family { group: "generic", categories: 0, rows: &[
    server_row("wait", 3, BLOCKING, wait::wait).categories(category::CONNECTION)
        .doc("numreplicas timeout", "Waits until that many replicas have this client's writes."),
    server_row("waitaof", 4, BLOCKING, wait::waitaof).categories(category::CONNECTION)
        .doc("numlocal numreplicas timeout", "Waits until this client's writes are synced to the disk."),
]};

fn replicaof(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let Context { engine, db, .. } = context;
    let status = engine.replication.status();
    if status.failover.is_some() {
        return Err(Error::new("ERR REPLICAOF not allowed while failing over."));
    }
    let is_stopped = status.upstream.as_ref().is_some_and(|upstream| upstream.state == LinkState::Stopped);
    drop(status);
    let mut words = args.clone();
    if !(words.accept("NO") && words.accept("ONE")) {
        let primary = address(args, Error::new("ERR Invalid master port"))?;
        if db.config().replicaof.as_ref().is_some_and(|current| current.is(&primary)) && !is_stopped {
            reply.status("OK Already connected to specified master");
            return Ok(());
        }
        engine.follow(db, primary);
    } else if db.config().replicaof.is_some() {
        engine.promote(db);
    }
    reply.ok();
    Ok(())
}

fn role(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    let offset = context.engine.keyspace.journal.history(History::end).offset as i64;
    let status = context.engine.replication.status();
    if let Some(upstream) = &status.upstream {
        reply.array(5);
        reply.bulk("slave");
        reply.bulk(&upstream.primary.host);
        reply.int(upstream.primary.port.into());
        reply.bulk(match upstream.state {
            LinkState::Waiting => "connect",
            LinkState::Connecting => "connecting",
            LinkState::Handshake => "handshake",
            LinkState::Syncing => "sync",
            LinkState::Connected => "connected",
            LinkState::Stopped => "none",
        });
        reply.int(if upstream.state == LinkState::Connected { offset } else { -1 });
        return Ok(());
    }
    let online: Vec<_> = status.replicas.iter().filter(|replica| replica.phase == Phase::Online).collect();
    reply.array(3);
    reply.bulk("master");
    reply.int(offset);
    reply.array(online.len());
    for replica in online {
        let Primary { host, port } = &replica.address;
        reply.bulks([host, &port.to_string(), &replica.acknowledged.unwrap_or(0).to_string()]);
    }
    Ok(())
}

/// `host port`
fn address(args: &mut Args, bad_port: Error) -> Result<Primary> {
    let host = host(args.bytes()?).ok_or(Error::new("ERR Invalid master host"))?;
    Ok(Primary { host, port: args.int_or(bad_port.clone())?.try_into().or(Err(bad_port))? })
}

/// A host's name goes into INFO's lists and the configuration file, so it may hold nothing that divides those.
fn host(name: &[u8]) -> Option<String> {
    let is_plain = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._:%[]".contains(byte));
    (is_plain && (1..256).contains(&name.len())).then(|| String::from_utf8_lossy(name).into())
}
