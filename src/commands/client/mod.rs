//! CLIENT: naming one's own connection, and seeing and ending those of others.

mod switches;
mod tracking;

use super::prelude::*;
use crate::engine::{Client, Link, Modes};
use crate::protocol::Keyword;

const OWN: Flags = NOSCRIPT | LOADING | STALE;
/// Others' profiles are exact only between their turns.
const OTHERS: Flags = OWN | ADMIN | EXCLUSIVE;

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "connection", categories: category::CONNECTION, rows: &[
    container("client").categories(0).doc("", "Shows and manages connections."),
    server_row("client|id", 2, OWN, id)
        .doc("", "Returns the connection's number."),
    server_row("client|setname", 3, OWN, setname)
        .doc("connection-name", "Names the connection. The empty name removes it."),
    server_row("client|getname", 2, OWN, getname)
        .doc("", "Returns the connection's name."),
    server_row("client|setinfo", 4, OWN, setinfo)
        .doc("<LIB-NAME libname | LIB-VER libver>", "Says which library the connection comes from."),
    server_row("client|info", 2, OWN, info)
        .doc("", "Describes the connection."),
    server_row("client|list", -2, OTHERS, list)
        .doc("[TYPE <NORMAL | MASTER | REPLICA | PUBSUB> | ID client-id [client-id ...]]", "Describes connections."),
    server_row("client|kill", -3, OTHERS, kill)
        .doc(
            "<ip:port | [ID client-id] [TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [USER username] [ADDR ip:port] \
             [LADDR ip:port] [SKIPME <YES | NO>] [MAXAGE seconds]>",
            "Closes the connections that meet every condition.",
        ),
    server_row("client|unblock", -3, OTHERS, unblock)
        .doc("client-id [TIMEOUT | ERROR]", "Ends another connection's blocking command."),
    server_row("client|pause", -3, OTHERS, switches::pause)
        .doc("timeout [WRITE | ALL]", "Holds back commands, expiry and eviction for that many milliseconds."),
    server_row("client|unpause", 2, OTHERS, switches::unpause)
        .doc("", "Ends a pause."),
    server_row("client|reply", 3, OWN, switches::reply)
        .doc("<ON | OFF | SKIP>", "Turns the connection's replies on or off, or skips the next one."),
    server_row("client|no-evict", 3, OWN | ADMIN, |context, args, reply| switches::switch(Modes::NO_EVICT, context, args, reply))
        .doc("<ON | OFF>", "Exempts the connection from `maxmemory-clients`."),
    server_row("client|no-touch", 3, OWN, |context, args, reply| switches::switch(Modes::NO_TOUCH, context, args, reply))
        .doc("<ON | OFF>", "Keeps the connection's commands, except TOUCH, from counting as uses of keys."),
    server_row("client|tracking", -3, OWN | EXCLUSIVE, tracking::tracking)
        .doc(
            "<ON | OFF> [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
            "Has the server tell the connection when a key that it may have cached changes.",
        ),
    server_row("client|caching", 3, OWN, tracking::caching)
        .doc("<YES | NO>", "Says whether the next command's keys are tracked, under OPTIN or OPTOUT."),
    server_row("client|getredir", 2, OWN, tracking::getredir)
        .doc("", "Returns the connection that gets this one's invalidations."),
    server_row("client|trackinginfo", 2, OWN, tracking::trackinginfo)
        .doc("", "Describes the connection's tracking."),
    help_row("client|help"),
]};

fn id(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.int(context.session.client.id as i64);
    Ok(())
}

fn setname(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    context.session.client.profile.lock().name = check_label(b"Client names", args.bytes()?)?.into();
    reply.ok();
    Ok(())
}

fn getname(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.bulk_or_null(Some(&context.session.client.profile.lock().name).filter(|name| !name.is_empty()));
    Ok(())
}

fn setinfo(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (attribute, mut profile) = (args.bytes()?, context.session.client.profile.lock());
    let label = match &*Keyword::new(attribute) {
        b"LIB-NAME" => &mut profile.library_name,
        b"LIB-VER" => &mut profile.library_version,
        _ => return Err(Error::join(&[b"ERR Unrecognized option '", attribute, b"'"])),
    };
    *label = check_label(attribute, args.bytes()?)?.into();
    reply.ok();
    Ok(())
}

/// Labels appear in CLIENT LIST, which is split at spaces and line ends.
pub(super) fn check_label<'a>(what: &[u8], label: &'a [u8]) -> Result<&'a [u8]> {
    let refusal = || Error::join(&[b"ERR ", what, b" cannot contain spaces, newlines or special characters."]);
    label.iter().all(u8::is_ascii_graphic).then_some(label).ok_or_else(refusal)
}

fn info(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    context.update_profile(reply.protocol);
    let mut line = Vec::new();
    context.session.client.describe(&context.db, &mut line);
    reply.verbatim(line);
    Ok(())
}

fn list(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    context.update_profile(reply.protocol);
    let clients = &context.engine.clients;
    let mut listed = Vec::new();
    match args.keyword().as_deref() {
        None => listed = clients.all(),
        Some(b"TYPE") if args.len() == 1 => {
            let class = Class::parse(args.bytes()?)?;
            listed.extend(clients.all().into_iter().filter(|client| Class::of(client) == class));
        }
        Some(b"ID") if !args.is_done() => {
            while !args.is_done() {
                listed.extend(clients.get(args.int_or(Error::new("ERR Invalid client ID"))? as u64));
            }
        }
        Some(_) => return Err(Error::SYNTAX),
    }
    let mut lines = Vec::new();
    listed.iter().for_each(|client| client.describe(&context.db, &mut lines));
    reply.verbatim(lines);
    Ok(())
}

fn kill(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    context.update_profile(reply.protocol);
    let only_address = if args.len() == 1 { args.next() } else { None };
    let (mut spares_self, mut doomed) = (only_address.is_none(), context.engine.clients.all());
    let (mut address, mut local_address, mut id, mut class, mut age) = (only_address, None, None, None, None);
    let mut username = None;
    while let Some(condition) = args.keyword() {
        match &*condition {
            b"ID" => id = Some(args.at_least(1, Error::new("ERR client-id should be greater than 0"))? as u64),
            b"TYPE" => class = Some(Class::parse(args.bytes()?)?),
            b"ADDR" => address = Some(args.bytes()?),
            b"LADDR" => local_address = Some(args.bytes()?),
            b"USER" => match args.bytes()? {
                user if context.engine.acl.user(user).is_some() => username = Some(user),
                user => return Err(Error::join(&[b"ERR No such user '", user, b"'"])),
            },
            b"MAXAGE" => match args.int_or(Error::new("ERR maxage is not an integer or out of range"))? {
                ..=0 => return Err(Error::new("ERR maxage should be greater than 0")),
                seconds => age = Some(seconds),
            },
            b"SKIPME" if args.accept("YES") => spares_self = true,
            b"SKIPME" if args.accept("NO") => spares_self = false,
            _ => return Err(Error::SYNTAX),
        }
    }
    let own_id = context.session.client.id;
    doomed.retain(|client| {
        !(spares_self && client.id == own_id)
            && id.is_none_or(|id| id == client.id)
            && username.is_none_or(|name| *name == *client.profile.lock().user)
            && class.is_none_or(|class| class == Class::of(client))
            && address.is_none_or(|address| address == client.peer.address.as_bytes())
            && local_address.is_none_or(|address| address == client.peer.local_address.as_bytes())
            && age.is_none_or(|age| (context.db.now() - client.connected_at) / 1000 >= age)
    });
    doomed.iter().for_each(|client| context.expel(client));
    match only_address {
        None => reply.count(doomed.len()),
        Some(_) if doomed.is_empty() => return Err(Error::new("ERR No such client")),
        Some(_) => reply.ok(),
    }
    Ok(())
}

fn unblock(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let with_error = match args.rest() {
        [_] => false,
        [_, reason] if reason.eq_ignore_ascii_case(b"TIMEOUT") => false,
        [_, reason] if reason.eq_ignore_ascii_case(b"ERROR") => true,
        [_, _] => return Err(Error::new("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")),
        _ => return Err(args.bad_subcommand_syntax()),
    };
    let client = context.engine.clients.get(args.int()? as u64);
    let error = with_error.then_some(Error::new("UNBLOCKED client unblocked via CLIENT UNBLOCK"));
    reply.flag(client.is_some_and(|client| context.engine.unblock(&mut context.db, &client, error)));
    Ok(())
}

/// What TYPE selects.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Normal,
    Subscriber,
    Replica,
    Primary,
}

impl Class {
    fn parse(name: &[u8]) -> Result<Class> {
        match &*Keyword::new(name) {
            b"NORMAL" => Ok(Class::Normal),
            b"PUBSUB" => Ok(Class::Subscriber),
            b"REPLICA" | b"SLAVE" => Ok(Class::Replica),
            b"MASTER" => Ok(Class::Primary),
            _ => Err(Error::join(&[b"ERR Unknown client type '", name, b"'"])),
        }
    }

    fn of(client: &Client) -> Class {
        let profile = client.profile.lock();
        match profile.link {
            Some(Link::Replica) => Class::Replica,
            Some(Link::Primary) => Class::Primary,
            None if profile.is_subscriber() => Class::Subscriber,
            None => Class::Normal,
        }
    }
}
