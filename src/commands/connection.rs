//! The handshake and the other commands about one's own connection.

use super::prelude::*;

const HANDSHAKE: Flags = NOSCRIPT | LOADING | STALE | FAST | NO_AUTH | ALLOW_BUSY;

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "connection", categories: category::CONNECTION, rows: &[
    server_row("ping", -1, FAST | WHILE_SUBSCRIBED, ping)
        .doc("[message]", "Answers PONG, or the message."),
    row("select", 2, LOADING | STALE | FAST, &[], select)
        .doc("index", "Chooses the connection's database."),
    server_row("quit", -1, HANDSHAKE | NOT_QUEUED | WHILE_SUBSCRIBED, quit)
        .doc("", "Closes the connection."),
]};

fn ping(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let message = args.next();
    args.finish().map_err(|_| Error::arity("ping"))?;
    match message {
        _ if context.session.is_subscriber() && !reply.is_resp3() => reply.bulks([b"pong", message.unwrap_or(b"")]),
        Some(message) => reply.bulk(message),
        None => reply.status("PONG"),
    }
    Ok(())
}

fn select(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    db.select(db.database(args.int()?)?);
    reply.ok();
    Ok(())
}

fn quit(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    context.session.closing = true;
    reply.ok();
    Ok(())
}
