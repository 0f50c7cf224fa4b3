//! COMMAND: the command table, as clients see it.

mod arguments;
mod describe;

use super::prelude::*;
use crate::engine::{Command, CommandTable};
use crate::text::glob;

const ANY_TIME: Flags = LOADING | STALE;

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "server", categories: category::CONNECTION, rows: &[
    server_row("command", -1, ANY_TIME, info)
        .doc("", "Describes every command."),
    server_row("command|count", 2, ANY_TIME, count)
        .doc("", "Counts the commands."),
    server_row("command|info", -2, ANY_TIME, info)
        .doc("[command-name [command-name ...]]", "Gives commands' arity, flags and key positions."),
    server_row("command|docs", -2, ANY_TIME, docs)
        .doc("[command-name [command-name ...]]", "Gives commands' summaries and arguments."),
    server_row("command|list", -2, ANY_TIME, list)
        .doc("[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]", "Lists the commands' names."),
    server_row("command|getkeys", -3, ANY_TIME, getkeys)
        .doc("command [arg [arg ...]]", "Picks the keys out of a request."),
    server_row("command|getkeysandflags", -3, ANY_TIME, getkeysandflags)
        .doc("command [arg [arg ...]]", "Picks the keys out of a request, and says what it may do to each."),
    help_row("command|help"),
]};

fn count(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(chosen(context.engine.commands, &[]).len());
    Ok(())
}

fn info(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let table = context.engine.commands;
    let commands = chosen(table, args.rest());
    reply.array(commands.len());
    for command in commands {
        match command {
            Some(command) => describe::info(table, command, reply),
            None => reply.null(),
        }
    }
    Ok(())
}

fn docs(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let table = context.engine.commands;
    describe::docs(table, chosen(table, args.rest()).into_iter().flatten(), reply);
    Ok(())
}

/// The commands with these names, or with no names all that are not subcommands.
fn chosen<'t>(table: &'t CommandTable, names: &[&[u8]]) -> Vec<Option<&'t Command>> {
    match names {
        [] => table.offered().filter(|command| command.name_words == 1).map(Some).collect(),
        _ => names.iter().map(|name| table.named(name)).collect(),
    }
}

fn list(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let mut commands: Vec<_> = context.engine.commands.offered().collect();
    if args.accept("FILTERBY") {
        let (filter, wanted) = (args.keyword().ok_or(Error::SYNTAX)?, args.bytes()?);
        match &*filter {
            b"MODULE" => commands.clear(),
            b"ACLCAT" => {
                let category = category::named(wanted).unwrap_or(0);
                commands.retain(|command| command.categories() & category != 0);
            }
            b"PATTERN" => commands.retain(|command| glob::matches_ignore_case(wanted, command.row.name.as_bytes())),
            _ => return Err(Error::SYNTAX),
        }
    }
    args.finish()?;
    reply.bulks(commands.iter().map(|command| command.row.name));
    Ok(())
}

fn getkeys(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.bulks(keys_of(context.engine.commands, args.rest())?.iter().map(|(key, _)| key));
    Ok(())
}

fn getkeysandflags(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let keys = keys_of(context.engine.commands, args.rest())?;
    reply.array(keys.len());
    for (key, usage) in keys {
        reply.array(2);
        reply.bulk(key);
        describe::key_use(usage & !(VARIABLE_FLAGS | INCOMPLETE), reply);
    }
    Ok(())
}

fn keys_of<'w>(table: &CommandTable, words: &[&'w [u8]]) -> Result<Vec<(&'w [u8], KeyUse)>> {
    const INVALID: Error = Error::new("ERR Invalid arguments specified for command");
    let row = table.find(words).ok_or(Error::new("ERR Invalid command specified"))?.row;
    if row.keys.iter().all(|spec| spec.usage & NOT_KEY != 0) {
        return Err(Error::new("ERR The command has no key arguments"));
    }
    if !row.accepts(words.len()) {
        return Err(Error::new("ERR Invalid number of arguments specified for command"));
    }
    let mut keys = Vec::new();
    for spec in row.keys {
        if spec.is_miscounted(words) {
            return Err(INVALID);
        }
        let usage = spec.usage_in(words);
        keys.extend(spec.positions(words).map(|position| (words[position], usage)));
    }
    if keys.is_empty() && !row.has(NO_MANDATORY_KEYS) { Err(INVALID) } else { Ok(keys) }
}
