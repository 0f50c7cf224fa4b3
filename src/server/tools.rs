//! The program's command line: a tool's name, or else the server's settings.

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Result;
use clap::{ArgMatches, Command, ValueHint, arg, value_parser};
use clap_complete::Shell;

use super::check::check;
use super::{ping, watch};
use crate::config;

type Tool = (Command, fn(&ArgMatches) -> Result<()>);

fn tools() -> Vec<Tool> {
    let check = Command::new("check").about("Check the data files of a stopped server").args([
        arg!(--repair "Mend the log, keeping what comes before the damage"),
        arg!([PLACE] "The data directory or configuration file, then any settings").value_hint(ValueHint::AnyPath),
    ]);
    let completions = Command::new("completions")
        .about("Print a shell's completion script")
        .arg(arg!(<SHELL>).value_parser(value_parser!(Shell)));
    vec![
        (ping::command(), ping::run),
        (watch::command(), watch::run),
        // Settings are beyond clap, so `main` hands it its arguments unread.
        (check, |_| unreachable!()),
        (completions, print_completions),
    ]
}

/// `args` starts with the program's name.
pub fn main(args: Vec<OsString>) -> Result<()> {
    let first = args.get(1).and_then(|word| word.to_str()).unwrap_or_default();
    let wants_help = |word: &OsString| word == "-h" || word == "--help";
    if first == "check" && !args.iter().any(wants_help) {
        return check(args.into_iter().skip(1));
    }
    let tool = tools().into_iter().find(|(command, _)| command.get_name() == first);
    if tool.is_none() && !args.get(1).is_some_and(wants_help) {
        return super::run(config::from_command_line(args)?);
    }
    // For help, this prints it and ends the process.
    let matches = command().get_matches_from(&args);
    tool.zip(matches.subcommand()).map_or(Ok(()), |((_, run), (_, matches))| run(matches))
}

fn command() -> Command {
    let tools = tools().into_iter().map(|(command, _)| command);
    config::command().subcommands(tools).subcommand_help_heading("Tools").disable_help_subcommand(true)
}

fn print_completions(matches: &ArgMatches) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(
        *matches.get_one::<Shell>("SHELL").expect("required"),
        &mut command(),
        "keybell",
        &mut script,
    );
    Ok(io::stdout().write_all(&script)?)
}
