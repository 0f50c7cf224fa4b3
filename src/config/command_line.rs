//! The command line, as redis-server takes it: `keybell [FILE] [--name value...]... [-]`.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::{Arg, ArgAction, Command, ValueHint, value_parser};

use super::document::{Directive, Document, Format};
use super::load::Loader;
use super::syntax::Arity;
use super::{Config, Origin, Setting, Support, password_from_environment};
use crate::text::words::split;

/// Reads the settings from a file, then standard input, the environment and the options. `args` starts with the
/// program's name.
///
/// For `--help`, `--version` or a stray argument, it prints a message and ends the process.
pub fn from_command_line(args: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Config> {
    let Arguments { others, options, reads_stdin } = Arguments::sort(args.into_iter().map(Into::into))?;
    let matches = command().get_matches_from(others);
    let file = matches.get_one::<PathBuf>("file");

    let mut loader = Loader::new(&std::env::current_dir().context("cannot find the working directory")?);
    if let Some(path) = file {
        loader.apply_document(&Document::read(path)?)?;
    }
    if reads_stdin {
        let mut text = Vec::new();
        io::stdin().read_to_end(&mut text).context("cannot read standard input")?;
        loader.apply_document(&Document::parse(Path::new("standard input"), text)?)?;
    }
    if let Some(password) = password_from_environment()? {
        let directive = Directive { name: "requirepass".into(), args: vec![password], origin: Origin::Environment };
        loader.apply(&directive, Format::Redis)?;
    }
    options.iter().try_for_each(|option| loader.apply(option, Format::Redis))?;
    let mut config = loader.finish();
    config.sources.file = file.map(path::absolute).transpose()?;

    // Checked last, so that an option can put right what the file asks for in vain.
    for setting in Setting::all() {
        if let Some(origin) = config.sources.origin(&setting.name) {
            setting.check_usable(&config).map_err(|cause| anyhow!("{origin}: {}: {cause}", setting.name))?;
        }
    }
    Ok(config)
}

/// For help and completions.
pub fn command() -> Command {
    let working = Setting::all().iter().filter(|setting| setting.support == Support::Works);
    Command::new("keybell")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .override_usage("keybell [FILE] [--SETTING VALUE...]... [-]\n       keybell TOOL [ARGUMENT]...")
        .after_help(
            "KEYBELL_PASSWORD or KEYBELL_PASSWORD_FILE overrides the file, and options override both. A final - reads more settings from standard input. A size may end in k, kb, m, \
             mb, g or gb. Redis's other settings are listed in docs/configuration.md.",
        )
        .disable_version_flag(true)
        .arg(Arg::new("version").short('v').long("version").action(ArgAction::Version).help("Print version"))
        .arg(
            Arg::new("file")
                .value_name("FILE")
                .value_hint(ValueHint::FilePath)
                .value_parser(value_parser!(PathBuf))
                .help("A redis.conf, or a TOML file whose name ends in .toml"),
        )
        .args(working.map(|setting| {
            let default = if setting.default.is_empty() { "none" } else { setting.default };
            Arg::new(&setting.name)
                .long(&setting.name)
                .value_name(&setting.takes)
                .help(format!("{} [default: {default}]", setting.help))
                .help_heading(setting.section)
                .next_line_help(true)
        }))
}

/// The arguments, with the settings taken out. clap lists those but cannot read them: a setting takes any number of
/// values, which may start with hyphens (`--bind * -::*`), and its name may be in any case.
#[derive(Default)]
struct Arguments {
    /// What is left for clap.
    others: Vec<OsString>,
    options: Vec<Directive>,
    reads_stdin: bool,
}

impl Arguments {
    fn sort(args: impl Iterator<Item = OsString>) -> Result<Self> {
        let mut sorted = Self::default();
        for arg in args {
            match (arg.as_bytes(), sorted.options.last_mut()) {
                (_, Some(option)) if needs_value(option) => option.args.push(arg.into_vec()),
                (b"-", _) => sorted.reads_stdin = true,
                (b"--help" | b"--version", _) => sorted.others.push(arg),
                ([b'-', b'-', option @ ..], _) => sorted.options.push(parse_option(option)?),
                (_, Some(option)) => option.args.push(arg.into_vec()),
                (_, None) => sorted.others.push(arg),
            }
        }
        Ok(sorted)
    }
}

/// Whether the next argument is a value whatever it looks like, as a password that starts with `--` is.
fn needs_value(option: &Directive) -> bool {
    option.args.is_empty() && Setting::find(&option.name).is_some_and(|setting| setting.arity == Arity::One)
}

/// Reads `name`, `name=value`, or `name value...` in one argument, as container definitions often have it.
fn parse_option(option: &[u8]) -> Result<Directive> {
    let name_ends = |&byte: &u8| byte == b'=' || byte.is_ascii_whitespace();
    let (name, rest) = option.split_at(option.iter().position(name_ends).unwrap_or(option.len()));
    let origin = Origin::CommandLine;
    let args = match rest {
        [b'=', value @ ..] => vec![value.into()],
        _ => split(rest).with_context(|| format!("{origin}: {}: unbalanced quotes", name.escape_ascii()))?,
    };
    Ok(Directive { name: name.into(), args, origin })
}
