//! Commands that ask for work on the files, or wait for it. Only their own client waits.

use std::future::pending;

use super::prelude::*;
use super::shared::timeout;
use crate::clock::{Millis, Time};
use crate::engine::{Answer, Deferred};
use crate::storage::{Status, Task};

const ON_FILES: Flags = ADMIN | NOSCRIPT | NO_ASYNC_LOADING;
const SAVING: Error = Error::new("ERR Background save already in progress");
const REWRITING: Error = Error::new("ERR Background append only file rewriting already in progress");
const BUSY: Error = Error::new(
    "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE SCHEDULE in order to schedule a \
     BGSAVE whenever possible.",
);
const NO_LOG: Error = Error::new("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "server", categories: 0, rows: &[
    server_row("save", 1, ON_FILES | NO_MULTI, save)
        .doc("", "Writes a snapshot, and replies when it is on the disk."),
    server_row("bgsave", -1, ON_FILES, bgsave)
        .doc("[SCHEDULE]", "Starts to write a snapshot."),
    server_row("lastsave", 1, LOADING | STALE | FAST, lastsave).categories(category::ADMIN | category::DANGEROUS)
        .doc("", "Returns the Unix time of the last snapshot."),
    server_row("bgrewriteaof", 1, ON_FILES, bgrewriteaof)
        .doc("", "Starts to compact the append-only file."),
    server_row("wait", 3, BLOCKING, wait).categories(category::CONNECTION)
        .doc("numreplicas timeout", "Waits until that many replicas have this client's writes."),
    server_row("waitaof", 4, BLOCKING, waitaof).categories(category::CONNECTION)
        .doc("numlocal numreplicas timeout", "Waits until this client's writes are synced to the disk."),
]};

fn save(context: &mut Context, _: &mut Args, _: &mut Reply) -> Result<()> {
    let run = context.engine.board.ask(|status| {
        if status.save.running_since.is_some() && !status.save_is_awaited {
            return Err(SAVING);
        }
        (status.save.is_wanted, status.save_is_awaited) = (true, true);
        Ok(status.save.started + 1)
    })?;
    let ended = context.engine.board.until(move |status| status.save.ended >= run);
    defer(context, false, async {
        match ended.await.save.failures_in_a_row {
            0 => answer(Reply::ok),
            _ => Err(Error::new("ERR The snapshot could not be saved. Check logs.")),
        }
    })
}

fn bgsave(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let may_schedule = args.accept("SCHEDULE") || !context.db.may_wait;
    args.finish()?;
    start(context, reply, Task::Save, |status| match status.current() {
        Some(Task::Save) => Err(SAVING),
        Some(Task::Rewrite) if !may_schedule => Err(BUSY),
        _ => Ok(["Background saving started", "Background saving scheduled"]),
    })
}

fn bgrewriteaof(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    start(context, reply, Task::Rewrite, |status| match status.current() {
        Some(Task::Rewrite) => Err(REWRITING),
        _ => Ok(["Background append only file rewriting started", "Background append only file rewriting scheduled"]),
    })
}

/// `admit` gives the replies for a job that starts now and for one that must wait. The first is sent only once the
/// job has its moment of the data, so that the client's later writes are no part of it.
fn start(
    context: &mut Context,
    reply: &mut Reply,
    task: Task,
    admit: impl FnOnce(&Status) -> Result<[&'static str; 2]>,
) -> Result<()> {
    let ([started, scheduled], is_idle, run) = context.engine.board.ask(|status| {
        let outcome = (admit(status)?, status.current().is_none(), status.job(task).started + 1);
        status.job_mut(task).is_wanted = true;
        Ok::<_, Error>(outcome)
    })?;
    if !is_idle || !context.db.may_wait {
        reply.status(scheduled);
        return Ok(());
    }
    let begun = context.engine.board.until(move |status| status.job(task).begun >= run);
    defer(context, false, async move {
        begun.await;
        answer(move |reply| reply.status(started))
    })
}

fn lastsave(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.int(context.engine.board.status().last_save.millis() / 1000);
    Ok(())
}

fn wait(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (replicas, deadline) = (args.int()?, timeout::after_millis(args.bytes()?, context.db.now())?);
    if replicas <= 0 || !context.db.may_wait {
        reply.int(0);
        return Ok(());
    }
    let timer = sleep_until(context.db.time(), deadline);
    defer(context, true, async {
        timer.await;
        answer(|reply| reply.int(0))
    })
}

fn waitaof(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let wants_local = match args.int()? {
        count @ 0..=1 => count == 1,
        _ => return Err(Error::new("ERR value is out of range, value must between 0 and 1")),
    };
    let replicas = args.at_least(0, Error::NOT_POSITIVE)?;
    let deadline = timeout::after_millis(args.bytes()?, context.db.now())?;
    if wants_local && !context.db.config().appendonly {
        return Err(NO_LOG);
    }
    let (log, offset) = (context.engine.log.clone(), reply.output.follows().max(context.db.logged_to()));
    let counts = |reply: &mut Reply, is_synced: bool| {
        reply.array(2);
        reply.int(i64::from(is_synced));
        reply.int(0);
    };
    if !context.db.may_wait || replicas == 0 && !wants_local {
        // The transaction's own records are not even in the log yet.
        counts(reply, context.db.config().appendonly && log.is_synced(offset) && !context.db.has_records());
        return Ok(());
    }
    let (timer, mut config) = (sleep_until(context.db.time(), deadline), context.engine.config_changes());
    defer(context, true, async move {
        tokio::select! {
            () = timer => {}
            () = log.synced(offset), if replicas == 0 => {}
            _ = config.wait_for(|config| !config.appendonly), if wants_local => return Err(NO_LOG),
        }
        answer(move |reply| counts(reply, log.is_synced(offset)))
    })
}

async fn sleep_until(now: Time, deadline: Option<Millis>) {
    match deadline {
        Some(deadline) => tokio::time::sleep(now.until(Time::from_millis(deadline.saturating_add(1)))).await,
        None => pending().await,
    }
}

fn defer(
    context: &mut Context,
    is_open_ended: bool,
    answer: impl Future<Output = Result<Answer>> + Send + 'static,
) -> Result<()> {
    context.session.deferred = Some(Deferred { answer: Box::pin(answer), is_open_ended });
    Ok(())
}

fn answer(write: impl FnOnce(&mut Reply) + Send + 'static) -> Result<Answer> {
    Ok(Box::new(write))
}
