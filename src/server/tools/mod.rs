//! The program's command line: a tool's name, or else the server's settings.

mod check;
mod ping;
mod target;
mod watch;

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Result;
use clap::{ArgMatches, Command, ValueHint, arg, value_parser};
use clap_complete::Shell;

use self::check::check;
use crate::config;

/// The tools whose arguments clap reads.
const TOOLS: &[Tool] = &[(ping::command, ping::run), (watch::command, watch::run), (completions, print_completions)];

type Tool = (fn() -> Command, fn(&ArgMatches) -> Result<()>);

/// `args` starts with the program's name.
pub fn main(args: Vec<OsString>) -> Result<()> {
    let first = args.get(1).and_then(|word| word.to_str()).unwrap_or_default();
    let is_help = |word: &OsString| word == "-h" || word == "--help";
    if let Some((_, run)) = TOOLS.iter().find(|(command, _)| command().get_name() == first) {
        return run(program().get_matches_from(&args).subcommand_matches(first).expect("it was named"));
    }
    match first {
        "-h" | "--help" => Ok(program().print_help()?),
        "check" if args.iter().any(is_help) => Ok(check_help().bin_name("keybell check").print_help()?),
        "check" => check(args.into_iter().skip(1)),
        _ => super::run(config::from_command_line(args)?),
    }
}

/// The whole command line. Settings are beyond clap, so it only describes the server's and those of `check`.
fn program() -> Command {
    let tools = TOOLS.iter().map(|(command, _)| command()).chain([check_help()]);
    config::command().subcommands(tools).subcommand_help_heading("Tools").disable_help_subcommand(true)
}

fn check_help() -> Command {
    Command::new("check").about("Check the data files of a stopped server").args([
        arg!(--repair "Mend the log, keeping what comes before the damage"),
        arg!([PLACE] "The data directory, the configuration file or a snapshot, then any settings")
            .value_hint(ValueHint::AnyPath),
    ])
}

fn completions() -> Command {
    let shell = arg!(<SHELL>).value_parser(value_parser!(Shell));
    Command::new("completions").about("Print a shell's completion script").arg(shell)
}

fn print_completions(matches: &ArgMatches) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(
        *matches.get_one::<Shell>("SHELL").expect("required"),
        &mut program(),
        "keybell",
        &mut script,
    );
    Ok(io::stdout().write_all(&script)?)
}
