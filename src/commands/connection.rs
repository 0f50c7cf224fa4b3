//! The handshake and the other commands about one's own connection.

use super::client::check_label;
use super::prelude::*;
use crate::acl::DEFAULT_USER;
use crate::engine::Modes;
use crate::protocol::Protocol;

const HANDSHAKE: Flags = NOSCRIPT | LOADING | STALE | FAST | NO_AUTH | ALLOW_BUSY;

const NO_PASSWORD: Error = Error::new(
    "ERR AUTH <password> called without any password configured for the default user. Are you sure your \
     configuration is correct?",
);
const HELLO_BEFORE_AUTH: Error = Error::new(
    "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> \
     <pass> option can be used to authenticate the client and select the RESP protocol version at the same time",
);

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "connection", categories: category::CONNECTION, rows: &[
    server_row("hello", -1, HANDSHAKE, hello)
        .doc("[protover [AUTH username password] [SETNAME clientname]]", "Chooses the protocol and describes the server."),
    server_row("auth", -2, HANDSHAKE, auth)
        .doc("[username] password", "Logs in, as the default user unless another is named."),
    row("echo", 2, LOADING | STALE | FAST, &[], echo)
        .doc("message", "Answers with the message."),
    server_row("ping", -1, FAST | WHILE_SUBSCRIBED, ping)
        .doc("[message]", "Answers PONG, or the message."),
    row("select", 2, LOADING | STALE | FAST, &[], select)
        .doc("index", "Chooses the connection's database."),
    server_row("reset", 1, HANDSHAKE | NOT_QUEUED | WHILE_SUBSCRIBED, reset)
        .doc("", "Makes the connection as good as new."),
    server_row("quit", -1, HANDSHAKE | NOT_QUEUED | WHILE_SUBSCRIBED, quit)
        .doc("", "Closes the connection."),
]};

fn hello(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let protocol = match args.is_done() {
        true => reply.protocol,
        false => match args.int_or(Error::new("ERR Protocol version is not an integer or out of range"))? {
            2 => Protocol::Resp2,
            3 => Protocol::Resp3,
            _ => return Err(Error::new("NOPROTO unsupported protocol version")),
        },
    };
    let (mut credentials, mut name) = (None, None);
    while let Some(option) = args.keyword() {
        match &*option {
            b"AUTH" if args.len() >= 2 => credentials = Some((args.bytes()?, args.bytes()?)),
            b"SETNAME" if !args.is_done() => name = Some(check_label(b"Client names", args.bytes()?)?),
            _ => return Err(Error::join(&[b"ERR Syntax error in HELLO option '", option.as_sent, b"'"])),
        }
    }
    if let Some((user, password)) = credentials {
        context.log_in(user, password, args.request()[0])?;
    }
    if !context.session.is_authenticated() {
        return Err(HELLO_BEFORE_AUTH);
    }
    if let Some(name) = name {
        context.session.client.profile.lock().name = name.into();
    }
    context.session.set_protocol(reply, protocol);

    reply.map(7);
    reply.field("server").bulk("redis");
    reply.field("version").bulk(crate::REDIS_VERSION);
    reply.field("proto").count(protocol as usize);
    reply.field("id").int(context.session.client.id as i64);
    reply.field("mode").bulk("standalone");
    reply.field("role").bulk(if context.engine.is_replica() { "replica" } else { "master" });
    reply.field("modules").array(0);
    Ok(())
}

fn auth(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    match *args.rest() {
        [_] if context.engine.acl.users().default_user().takes_any_password => return Err(NO_PASSWORD),
        [password] => context.log_in(DEFAULT_USER, password, args.request()[0])?,
        [user, password] => context.log_in(user, password, args.request()[0])?,
        _ => return Err(Error::SYNTAX),
    }
    reply.ok();
    Ok(())
}

fn echo(_: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.bulk(args.bytes()?);
    Ok(())
}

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

/// The library's name and version stay: they describe the program, which has not changed.
fn reset(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    if context.session.is_subscriber() || context.session.modes.contains(Modes::TRACKING) {
        context.db.exclusive()?;
    }
    context.discard()?;
    context.unsubscribe_from_all();
    context.db.select(0);
    context.clear_modes();
    context.session.set_protocol(reply, Protocol::Resp2);
    context.session.log_out(&context.engine.acl);
    context.session.client.profile.lock().name.clear();
    reply.status("RESET");
    Ok(())
}

fn quit(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    context.session.closing = true;
    context.session.client.mailbox.set_leaving();
    reply.ok();
    Ok(())
}
