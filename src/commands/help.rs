//! Every container's HELP subcommand, written from the table.

use super::prelude::*;

/// `name` is the subcommand's, such as `client|help`.
pub const fn help_row(name: &'static str) -> Row {
    server_row(name, 2, LOADING | STALE, help).doc("", "Lists the subcommands.")
}

fn help(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let table = context.engine.commands.real();
    let container = table.find(&args.request()[..1]).expect("the request named a container");
    let name = container.row.name.to_uppercase();
    reply.array(1 + 2 * table.subcommands(container).len());
    reply.status(&format!("{name} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"));
    for row in table.subcommands(container).map(|subcommand| subcommand.row) {
        reply.status(format!("{} {}", row.name[name.len() + 1..].to_uppercase(), row.syntax).trim_end());
        reply.status(&format!("    {}", row.summary));
    }
    Ok(())
}
