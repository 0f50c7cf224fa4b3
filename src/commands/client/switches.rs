//! The subcommands that change how requests are served: those of everybody, or one's own.

use crate::commands::prelude::*;
use crate::commands::shared::timeout;
use crate::engine::{Hold, Modes, PausedBy};

pub fn pause(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let hold = match args.rest() {
        [_] => Hold::Everything,
        [_, mode] if mode.eq_ignore_ascii_case(b"ALL") => Hold::Everything,
        [_, mode] if mode.eq_ignore_ascii_case(b"WRITE") => Hold::Writes,
        [_, _] => return Err(Error::new("ERR CLIENT PAUSE mode must be WRITE or ALL")),
        _ => return Err(args.bad_subcommand_syntax()),
    };
    // With no time of its own it can still make a pause stricter.
    let until = timeout::after_millis(args.bytes()?, context.db.now())?.unwrap_or(0);
    context.engine.pause(PausedBy::Client, hold, until);
    context.engine.end_due_pauses();
    reply.ok();
    Ok(())
}

pub fn unpause(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    context.engine.unpause(PausedBy::Client);
    reply.ok();
    Ok(())
}

/// The mode that it sets takes its own reply away.
pub fn reply(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    match args.keyword().as_deref() {
        Some(b"ON") => context.set_mode(Modes::MUTED, false),
        Some(b"OFF") => context.set_mode(Modes::REPLIES_OFF, true),
        Some(b"SKIP") => context.set_mode(Modes::SKIP_NEXT, true),
        _ => return Err(Error::SYNTAX),
    }
    reply.ok();
    Ok(())
}

pub fn switch(mode: Modes, context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    match args.keyword().as_deref() {
        Some(b"ON") => context.set_mode(mode, true),
        Some(b"OFF") => context.set_mode(mode, false),
        _ => return Err(Error::SYNTAX),
    }
    reply.ok();
    Ok(())
}
