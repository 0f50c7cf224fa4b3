//! Waiting until a client's writes are on replicas, or on disks.

use std::future::pending;
use std::sync::Arc;

use crate::clock::{Millis, Time};
use crate::commands::prelude::*;
use crate::commands::shared::later::{answer, defer};
use crate::commands::shared::timeout;
use crate::engine::DEMOTED;
use crate::replication::{Replication, Status};

const NO_LOG: Error = Error::new("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");
const WAIT_ON_REPLICA: Error = Error::new(
    "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a replica is configured \
     to be writable (which is not the default) writes to replicas are just local and are not propagated.",
);
const WAITAOF_ON_REPLICA: Error = Error::new(
    "ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just local and \
     are not propagated.",
);

pub fn wait(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    if context.db.config().replicaof.is_some() {
        return Err(WAIT_ON_REPLICA);
    }
    let (wanted, deadline) = (args.int()?.max(0) as usize, timeout::after_millis(args.bytes()?, context.db.now())?);
    let (replication, writes) = (Arc::clone(&context.engine.replication), Writes::of(context, reply));
    let count = replication.status().acknowledged(writes.in_stream);
    if count >= wanted || !context.db.may_wait {
        // The transaction's own records are not even in the stream yet.
        reply.count(if context.db.has_records() { 0 } else { count });
        return Ok(());
    }
    context.engine.ask_for_acks(&mut context.db, writes.in_stream);
    let cut_short = cut_short(context, deadline);
    defer(context, true, async move {
        tokio::select! {
            outcome = cut_short => outcome?,
            () = replication.until(|status| (status.acknowledged(writes.in_stream) >= wanted).then_some(())) => {}
        }
        let count = writes.count(&replication, Status::acknowledged)?;
        answer(move |reply| reply.count(count))
    })
}

pub fn waitaof(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (wants_local, wanted) = (zero_or_one(args)?, args.at_least(0, Error::NOT_POSITIVE)?);
    let deadline = timeout::after_millis(args.bytes()?, context.db.now())?;
    if context.db.config().replicaof.is_some() {
        return Err(WAITAOF_ON_REPLICA);
    } else if wants_local && !context.db.config().appendonly {
        return Err(NO_LOG);
    }
    let (replication, log) = (Arc::clone(&context.engine.replication), Arc::clone(&context.engine.log));
    let (writes, counts) = (Writes::of(context, reply), |reply: &mut Reply, is_synced: bool, replicas: usize| {
        reply.array(2);
        reply.flag(is_synced);
        reply.count(replicas);
    });
    let count = replication.status().synced(writes.in_stream);
    if !context.db.may_wait || count >= wanted && !wants_local {
        let is_sent = !context.db.has_records();
        let is_synced = context.db.config().appendonly && log.is_synced(writes.in_log);
        counts(reply, is_sent && is_synced, if is_sent { count } else { 0 });
        return Ok(());
    }
    if count < wanted {
        context.engine.ask_for_acks(&mut context.db, writes.in_stream);
    }
    let cut_short = cut_short(context, deadline);
    let mut config = context.engine.config_changes();
    defer(context, true, async move {
        let everywhere = async {
            if wants_local {
                log.synced(writes.in_log).await;
            }
            replication.until(|status| (status.synced(writes.in_stream) >= wanted).then_some(())).await;
        };
        tokio::select! {
            outcome = cut_short => outcome?,
            () = everywhere => {}
            _ = config.wait_for(|config| !config.appendonly), if wants_local => return Err(NO_LOG),
        }
        let count = writes.count(&replication, Status::synced)?;
        answer(move |reply| counts(reply, log.is_synced(writes.in_log), count))
    })
}

pub fn zero_or_one(args: &mut Args) -> Result<bool> {
    match args.int()? {
        number @ 0..=1 => Ok(number == 1),
        _ => Err(Error::new("ERR value is out of range, value must between 0 and 1")),
    }
}

/// Where a client's writes end.
#[derive(Clone, Copy)]
struct Writes {
    in_log: u64,
    in_stream: u64,
    term: u64,
}

impl Writes {
    fn of(Context { engine, db, .. }: &Context, reply: &Reply) -> Writes {
        let in_log = reply.output.follows().max(db.logged_to());
        Writes { in_log, in_stream: engine.keyspace.journal.stream_offset(in_log), term: engine.replication.term() }
    }

    /// Once the server has followed another, its offsets may be those of other records.
    fn count(self, replication: &Replication, count: fn(&Status, u64) -> usize) -> Result<usize> {
        let count = count(&replication.status(), self.in_stream);
        if replication.term() == self.term { Ok(count) } else { Err(DEMOTED) }
    }
}

/// What ends a wait early: its deadline, a change of role, or CLIENT UNBLOCK.
fn cut_short(context: &Context, deadline: Option<Millis>) -> impl Future<Output = Result<()>> + use<> {
    let (timer, interruption) = (sleep_until(context.db.time(), deadline), context.session.interruption());
    let mut terms = context.engine.replication.terms();
    async move {
        tokio::select! {
            () = timer => Ok(()),
            _ = terms.changed() => Ok(()),
            Ok(error) = interruption => error.map_or(Ok(()), Err),
        }
    }
}

async fn sleep_until(now: Time, deadline: Option<Millis>) {
    match deadline {
        Some(deadline) => tokio::time::sleep(now.until(Time::from_millis(deadline.saturating_add(1)))).await,
        None => pending().await,
    }
}
