//! Commands that ask for work on the files, or wait for it. Only their own client waits.

use super::prelude::*;
use super::shared::later::{answer, defer};
use crate::keyspace::Conditions;
use crate::storage::{Status, Task};

const ON_FILES: Flags = ADMIN | NOSCRIPT | NO_ASYNC_LOADING;
const SAVING: Error = Error::new("ERR Background save already in progress");
const REWRITING: Error = Error::new("ERR Background append only file rewriting already in progress");
const BUSY: Error = Error::new(
    "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE SCHEDULE in order to schedule a \
     BGSAVE whenever possible.",
);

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
]};

fn save(context: &mut Context, _: &mut Args, _: &mut Reply) -> Result<()> {
    let ask = |status: &mut Status| if status.saves_in_background() { Err(SAVING) } else { Ok(status.await_save()) };
    let run = context.engine.board.ask(ask)?;
    let ended = context.engine.board.until(move |status| status.save.ended >= run);
    defer(context, false, async {
        match ended.await.save.failures_in_a_row {
            0 => answer(Reply::ok),
            _ => Err(Error::new("ERR The snapshot could not be saved. Check logs.")),
        }
    })
}

/// Answers a FLUSHALL. Where only snapshots keep the data, it first saves one, or a restart would bring the keys back.
/// In a transaction or script, that follows at once.
pub(super) fn save_flush(context: &mut Context, reply: &mut Reply) -> Result<()> {
    let (config, board) = (context.db.config(), &context.engine.board);
    if !config.appendonly && !config.save.is_empty() && !context.db.conditions().contains(Conditions::LOADING) {
        let run = board.ask(|status| {
            status.save_is_outdated |= status.saves_in_background();
            status.await_save()
        });
        if context.db.may_wait {
            let ended = board.until(move |status| status.save.ended >= run);
            return defer(context, false, async {
                ended.await;
                answer(Reply::ok)
            });
        }
    }
    reply.ok();
    Ok(())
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
