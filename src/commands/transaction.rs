//! MULTI, EXEC and WATCH. The queue itself is the engine's.

use super::prelude::*;

const CONTROL: Flags = NOSCRIPT | LOADING | STALE | FAST | ALLOW_BUSY;

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "transactions", categories: category::TRANSACTION, rows: &[
    server_row("multi", 1, CONTROL | NOT_QUEUED, multi)
        .doc("", "Starts to queue commands for EXEC."),
    server_row("exec", 1, NOSCRIPT | LOADING | STALE | SKIP_SLOWLOG | NOT_QUEUED, exec)
        .doc("", "Runs the queued commands as one, unless a watched key has changed."),
    server_row("discard", 1, CONTROL | NOT_QUEUED, discard)
        .doc("", "Drops the queued commands and ends all watches."),
    server_row("watch", -2, CONTROL | NOT_QUEUED, watch).keys(&[key_range(1, -1, 1, RO)])
        .doc("key [key ...]", "Makes the next EXEC depend on these keys staying as they are."),
    server_row("unwatch", 1, CONTROL, unwatch)
        .doc("", "Ends all watches."),
]};

fn multi(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    if context.session.transaction.is_open() {
        return Err(Error::new("ERR MULTI calls can not be nested"));
    }
    context.session.transaction.open();
    reply.ok();
    Ok(())
}

fn exec(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    if !context.session.transaction.is_open() {
        return Err(Error::new("ERR EXEC without MULTI"));
    }
    context.exec(reply)
}

fn discard(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    if !context.session.transaction.is_open() {
        return Err(Error::new("ERR DISCARD without MULTI"));
    }
    context.discard()?;
    reply.ok();
    Ok(())
}

fn watch(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    if context.session.transaction.is_open() {
        return Err(Error::new("ERR WATCH inside MULTI is not allowed"));
    }
    args.for_each(|key| context.db.watch(Key::new(key), &mut context.session.watched));
    reply.ok();
    Ok(())
}

fn unwatch(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    context.unwatch()?;
    reply.ok();
    Ok(())
}
