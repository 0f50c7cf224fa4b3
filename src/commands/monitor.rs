//! MONITOR and SLOWLOG: the commands that others run.

use super::prelude::*;
use crate::engine::Modes;

const OPERATOR: Flags = ADMIN | LOADING | STALE;
const DEFAULT_COUNT: usize = 10;
const BAD_COUNT: Error = Error::new("ERR count should be greater than or equal to -1");

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "server", categories: 0, rows: &[
    server_row("monitor", 1, OPERATOR | NOSCRIPT | EXCLUSIVE, monitor)
        .doc("", "Shows every command as it runs, except those of administrators."),
    container("slowlog").doc("", "Shows the last commands that took long."),
    server_row("slowlog|get", -2, OPERATOR, get)
        .doc("[count]", "Returns the newest entries: ten, or that many, or with -1 all."),
    server_row("slowlog|len", 2, OPERATOR, len)
        .doc("", "Counts the entries."),
    server_row("slowlog|reset", 2, OPERATOR, reset)
        .doc("", "Removes all entries."),
    help_row("slowlog|help"),
]};

fn monitor(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    if !context.db.may_wait {
        return Err(Error::new("ERR MONITOR isn't allowed for DENY BLOCKING client"));
    }
    // As in Redis, a second MONITOR gets no reply.
    if !context.session.modes.contains(Modes::MONITOR) {
        context.engine.observers.monitors.add(&context.session.client);
        context.set_mode(Modes::MONITOR, true);
        reply.ok();
    }
    Ok(())
}

fn get(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let count = match args.len() {
        0 => DEFAULT_COUNT,
        1 => match args.int_or(BAD_COUNT)? {
            -1 => usize::MAX,
            count => count.try_into().map_err(|_| BAD_COUNT)?,
        },
        _ => return Err(args.bad_subcommand_syntax()),
    };
    let log = context.engine.observers.slow_log.contents(context.db.config());
    reply.array(log.entries.len().min(count));
    for entry in log.entries.iter().take(count) {
        reply.array(6);
        reply.count(entry.id);
        reply.int(entry.time.millis() / 1000);
        reply.int(entry.micros as i64);
        reply.bulks(entry.words.iter());
        reply.bulk(&entry.address);
        reply.bulk(&entry.name);
    }
    Ok(())
}

fn len(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(context.engine.observers.slow_log.contents(context.db.config()).entries.len());
    Ok(())
}

fn reset(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    context.engine.observers.slow_log.contents(context.db.config()).entries = Default::default();
    reply.ok();
    Ok(())
}
