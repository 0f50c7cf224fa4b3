//! The server's clock, its version, and its end.

use super::prelude::*;
use crate::engine::{Deferred, LongRun};
use crate::storage::Shutdown;

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "server", categories: 0, rows: &[
    row("time", 1, LOADING | STALE | FAST, &[], time)
        .doc("", "Returns the server's Unix time in seconds and microseconds."),
    row("lolwut", -1, READONLY | FAST, &[], lolwut)
        .doc("[VERSION version]", "Draws a bell, and names the server's version."),
    server_row("shutdown", -1, ADMIN | NOSCRIPT | LOADING | STALE | NO_MULTI | ALLOW_BUSY, shutdown)
        .doc("[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Stops the server."),
]};

fn time(db: &mut Db, _: &mut Args, reply: &mut Reply) -> Result<()> {
    let micros = db.time().micros();
    reply.bulks([micros / 1_000_000, micros % 1_000_000].map(|part| part.to_string()));
    Ok(())
}

fn lolwut(_: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    if args.len() >= 2 && args.accept("VERSION") {
        args.int()?;
    }
    let bell = "   .-o-.\n  /     \\\n  |     |\n /_______\\\n     o\n";
    reply.verbatim(format!("{bell}\nkeybell {}, answering as Redis ver. {}\n", crate::VERSION, crate::REDIS_VERSION));
    Ok(())
}

/// Success has no reply: the connection closes.
fn shutdown(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let [mut nosave, mut save, mut now, mut force, mut abort] = [false; 5];
    while let Some(option) = args.keyword() {
        match &*option {
            b"NOSAVE" => nosave = true,
            b"SAVE" => save = true,
            b"NOW" => now = true,
            b"FORCE" => force = true,
            b"ABORT" => abort = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    if save && nosave || abort && (save || nosave || now || force) {
        return Err(Error::SYNTAX);
    } else if abort && !context.engine.stop_leaving() {
        return Err(Error::new("ERR No shutdown in progress."));
    } else if abort {
        reply.ok();
        return Ok(());
    }
    let busy = context.engine.busy.inspect(LongRun::refusal);
    if let Some(refusal) = busy.clone().filter(|_| !nosave) {
        return Err(refusal);
    }
    tracing::info!(client = context.session.client.peer.address, "Received SHUTDOWN");
    if busy.is_some() {
        context.engine.stop();
    }
    let failure = context.engine.shut_down(Shutdown { save: (save || nosave).then_some(save), force, now });
    let answer = async {
        failure.await;
        Err(Error::new("ERR Errors trying to SHUTDOWN. Check logs."))
    };
    context.session.deferred = Some(Deferred { answer: Box::pin(answer), is_open_ended: false });
    Ok(())
}
