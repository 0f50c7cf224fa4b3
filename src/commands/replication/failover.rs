//! FAILOVER only starts or ends one. `server/replication/chores.rs` sees it through.

use crate::commands::prelude::*;
use crate::replication::{Failover, Phase, Status};

pub fn failover(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let Context { engine, db, .. } = context;
    if args.len() == 1 && args.accept("ABORT") {
        if engine.replication.status().failover.is_none() {
            return Err(Error::new("ERR No failover in progress."));
        }
        engine.end_failover(db, Some("FAILOVER ABORT"));
    } else {
        let failover = parse(args, db)?;
        check(&failover, &engine.replication.status())?;
        engine.begin_failover(db, failover);
    }
    reply.ok();
    Ok(())
}

fn parse(args: &mut Args, db: &Db) -> Result<Failover> {
    let mut failover = Failover { target: None, deadline: None, is_forced: false };
    while let Some(option) = args.keyword() {
        match &*option {
            b"TIMEOUT" if !args.is_done() && failover.deadline.is_none() => match args.int()? {
                ..=0 => return Err(Error::new("ERR FAILOVER timeout must be greater than 0")),
                millis => failover.deadline = Some(db.now().saturating_add(millis)),
            },
            b"TO" if args.len() >= 2 && failover.target.is_none() => {
                failover.target = Some(super::address(args, Error::NOT_INTEGER)?);
            }
            b"FORCE" if !failover.is_forced => failover.is_forced = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    Ok(failover)
}

fn check(failover: &Failover, status: &Status) -> Result<()> {
    let target =
        failover.target.as_ref().map(|target| status.replicas.iter().find(|replica| replica.address.is(target)));
    Err(Error::new(match target {
        _ if status.failover.is_some() => "ERR FAILOVER already in progress.",
        _ if status.upstream.is_some() => "ERR FAILOVER is not valid when server is a replica.",
        _ if status.replicas.is_empty() => "ERR FAILOVER requires connected replicas.",
        _ if failover.is_forced && (failover.deadline.is_none() || target.is_none()) => {
            "ERR FAILOVER with force option requires both a timeout and target HOST and IP."
        }
        Some(None) => "ERR FAILOVER target HOST and PORT is not a replica.",
        Some(Some(replica)) if replica.phase != Phase::Online => "ERR FAILOVER target replica is not online.",
        _ => return Ok(()),
    }))
}
