//! ACL. The rules are in `crate::acl`; here they meet the wire.

use tracing::{info, warn};

use super::prelude::*;
use crate::acl::{DEFAULT_USER, Fault, RuleError, Selector, User, Users};
use crate::engine::Attempt;
use crate::protocol::excerpt;

const ANYONE: Flags = NOSCRIPT | LOADING | STALE;
const OPERATOR: Flags = ANYONE | ADMIN;

const MAX_PASSWORD_BITS: i64 = 4096;
const ENTRIES_SHOWN: usize = 10;
const NO_FILE: Error = Error::new(
    "ERR This Redis instance is not configured to use an ACL file. Name one with the aclfile setting, or store the \
     users in the configuration file with CONFIG REWRITE.",
);

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "server", categories: 0, rows: &[
    container("acl").doc("", "Shows and changes the users and their rights."),
    server_row("acl|setuser", -3, OPERATOR | EXCLUSIVE, setuser)
        .doc("username [rule [rule ...]]", "Creates or changes a user, by all of these rules or none."),
    server_row("acl|deluser", -3, OPERATOR | EXCLUSIVE, deluser)
        .doc("username [username ...]", "Removes users, and closes their connections."),
    server_row("acl|getuser", 3, OPERATOR, getuser)
        .doc("username", "Describes a user."),
    server_row("acl|list", 2, OPERATOR, list)
        .doc("", "Gives each user as a line of the ACL file."),
    server_row("acl|users", 2, OPERATOR, users)
        .doc("", "Lists the users' names."),
    server_row("acl|whoami", 2, ANYONE, whoami)
        .doc("", "Names the connection's user."),
    server_row("acl|cat", -2, ANYONE, cat)
        .doc("[category]", "Lists the categories, or the commands in one."),
    server_row("acl|dryrun", -4, OPERATOR, dryrun)
        .doc("username command [arg [arg ...]]", "Says whether a user may make a request."),
    server_row("acl|log", -2, OPERATOR, log)
        .doc("[count | RESET]", "Shows the latest refusals, or forgets them."),
    server_row("acl|load", 2, OPERATOR | EXCLUSIVE, load)
        .doc("", "Replaces the users with those of the ACL file."),
    server_row("acl|save", 2, OPERATOR, save)
        .doc("", "Writes the users to the ACL file."),
    row("acl|genpass", -2, ANYONE, &[], genpass)
        .doc("[bits]", "Makes up a password, of 256 bits unless told otherwise."),
    help_row("acl|help"),
]};

fn setuser(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (name, dialect) = (args.bytes()?, context.engine.dialect());
    User::check_name(name).map_err(|cause| format!("ERR {cause}"))?;
    let user = context.engine.acl.user(name).map_or_else(|| User::new(name, dialect), |user| User::clone(&user));
    let user = user.with_rules(args.rest(), dialect).map_err(|RuleError { fault, rule }| match fault {
        Fault::UnclosedSelector => Error::join(&[b"ERR ", fault.text().as_bytes(), b" starting at '", &rule, b"'."]),
        _ => Error::join(&[b"ERR Error in ACL SETUSER modifier '", &rule, b"': ", fault.text().as_bytes()]),
    })?;
    context.change_users(|users| users.insert(user));
    reply.ok();
    Ok(())
}

fn deluser(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    if args.rest().contains(&DEFAULT_USER) {
        return Err(Error::new("ERR The 'default' user cannot be removed"));
    }
    reply.count(context.change_users(|users| args.filter(|name| users.remove(name)).count()));
    Ok(())
}

fn getuser(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let Some(user) = context.engine.acl.user(args.bytes()?) else {
        reply.null();
        return Ok(());
    };
    let (root, others) = user.selectors().split_first().expect("a user has a selector");
    reply.map(6);
    reply.field("flags").set(user.flags().len());
    user.flags().iter().for_each(|flag| reply.bulk(flag));
    reply.field("passwords").bulks(user.password_hashes());
    describe_selector(root, reply);
    reply.field("selectors").array(others.len());
    for selector in others {
        reply.map(3);
        describe_selector(selector, reply);
    }
    Ok(())
}

fn describe_selector(selector: &Selector, reply: &mut Reply) {
    reply.field("commands").bulk(selector.command_rules().join(&b' '));
    reply.field("keys").bulk(selector.key_rules().join(&b' '));
    reply.field("channels").bulk(selector.channel_rules().join(&b' '));
}

fn list(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.bulks(context.engine.acl.users().iter().map(|user| user.line()));
    Ok(())
}

fn users(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.bulks(context.engine.acl.users().iter().map(|user| &user.name));
    Ok(())
}

fn whoami(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.bulk(&context.session.login.user.name);
    Ok(())
}

fn cat(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    match optional_argument(args)? {
        None => reply.bulks(category::NAMES.iter().map(|(_, name)| name)),
        Some(name) => {
            let unknown = || Error::join(&[b"ERR Unknown category '", excerpt(name, 128), b"'"]);
            let commands = context.engine.commands.in_category(name).ok_or_else(unknown)?;
            reply.bulks(commands.map(|command| command.row.name).collect::<Vec<_>>());
        }
    }
    Ok(())
}

fn dryrun(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (name, words) = (args.bytes()?, args.rest());
    let not_found = |what: &[u8], name| Error::join(&[b"ERR ", what, b" '", name, b"' not found"]);
    let user = context.engine.acl.user(name).ok_or_else(|| not_found(b"User", name))?;
    let command = context.engine.commands.find(words).ok_or_else(|| not_found(b"Command", words[0]))?;
    if !command.row.accepts(words.len()) {
        return Err(Error::arity(command.row.name));
    }
    let attempt = Attempt { command, words };
    match attempt.check(&user, &context.db) {
        Ok(()) => reply.ok(),
        Err(denial) => reply.bulk(attempt.explain(denial, &user, true)),
    }
    Ok(())
}

fn log(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let entries = &mut context.engine.acl.log.lock().entries;
    let count = match optional_argument(args)? {
        None => ENTRIES_SHOWN,
        Some(word) if word.eq_ignore_ascii_case(b"RESET") => {
            entries.clear();
            reply.ok();
            return Ok(());
        }
        Some(_) => args.int()?.try_into().unwrap_or(0),
    };
    reply.array(count.min(entries.len()));
    for entry in entries.iter().take(count) {
        reply.map(10);
        reply.field("count").int(entry.count as i64);
        reply.field("reason").bulk(entry.incident.reason.name());
        reply.field("context").bulk(entry.incident.scope.name());
        reply.field("object").bulk(&entry.incident.object);
        reply.field("username").bulk(&entry.incident.username);
        reply.field("age-seconds").double((context.db.now() - entry.updated).max(0) as f64 / 1000.0);
        reply.field("client-info").bulk(entry.client.trim_ascii_end());
        reply.field("entry-id").int(entry.id as i64);
        reply.field("timestamp-created").int(entry.created);
        reply.field("timestamp-last-updated").int(entry.updated);
    }
    Ok(())
}

fn load(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    let path = Users::file(context.db.config()).ok_or(NO_FILE)?;
    let are_guarded = context.engine.acl.users().are_guarded();
    let loaded = Users::load(context.db.config(), context.engine.dialect(), are_guarded);
    let loaded = loaded.map_err(|error| format!("ERR {error:#}. The users are as they were"))?;
    context.change_users(|users| *users = loaded);
    info!(?path, "ACL LOAD replaced the users");
    reply.ok();
    Ok(())
}

/// It writes the file within its turn, so no change can come between reading the users and saving them.
fn save(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    let path = Users::file(context.db.config()).ok_or(NO_FILE)?;
    if let Err(error) = context.engine.acl.users().save(&path) {
        let cause = format!("{error:#}");
        warn!(cause, "ACL SAVE failed");
        return Err(format!("ERR There was an error trying to save the ACLs: {cause}").into());
    }
    reply.ok();
    Ok(())
}

fn genpass(_: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let bits = if optional_argument(args)?.is_some() { args.int()? } else { 256 };
    if !(1..=MAX_PASSWORD_BITS).contains(&bits) {
        let expected = "the number of bits for the output password, a positive number up to";
        return Err(format!("ERR ACL GENPASS argument must be {expected} {MAX_PASSWORD_BITS}").into());
    }
    let mut bytes = vec![0; (bits as usize).div_ceil(8)];
    getrandom::fill(&mut bytes).map_err(|error| format!("ERR the system gave no random bytes: {error}"))?;
    reply.bulk(&hex::encode(bytes)[..(bits as usize).div_ceil(4)]);
    Ok(())
}

/// Looks at the one argument that may follow, without taking it.
fn optional_argument<'a>(args: &Args<'a>) -> Result<Option<&'a [u8]>> {
    if args.len() > 1 { Err(args.bad_subcommand_syntax()) } else { Ok(args.rest().first().copied()) }
}
