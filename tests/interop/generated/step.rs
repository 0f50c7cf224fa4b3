//! What the generator makes: commands, grouped into steps.

use std::fmt::{self, Display, Formatter};

/// The commands of one template. Their events are compared together.
#[derive(Default)]
pub struct Step {
    pub commands: Vec<Command>,
}

impl Step {
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.commands.iter().flat_map(|command| &command.args).map(Vec::as_slice).filter(|arg| is_key(arg))
    }

    pub fn uses(&self, names: &[&str]) -> bool {
        self.commands.iter().any(|command| command.is(names))
    }
}

/// Templates give their keys a prefix, so that keys are known without a table of their positions.
pub fn is_key(arg: &[u8]) -> bool {
    arg.starts_with(b"k:")
}

#[derive(Default)]
pub struct Command {
    pub args: Vec<Vec<u8>>,
}

impl Command {
    pub const SCANS: &[&str] = &["SCAN", "SSCAN", "HSCAN", "ZSCAN"];

    pub fn new(args: &[impl AsRef<[u8]>]) -> Self {
        Self { args: args.iter().map(|arg| arg.as_ref().to_vec()).collect() }
    }

    /// In upper case, with the subcommand if there is one: `XINFO|STREAM`.
    pub fn name(&self) -> String {
        let words = if self.is(&["OBJECT", "XGROUP", "XINFO"]) { self.args.len().min(2) } else { 1 };
        String::from_utf8_lossy(&self.args[..words].join(&b'|')).to_uppercase()
    }

    pub fn is(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.args[0].eq_ignore_ascii_case(name.as_bytes()))
    }

    pub fn has(&self, option: &str) -> bool {
        self.args[1..].iter().any(|arg| arg.eq_ignore_ascii_case(option.as_bytes()))
    }

    /// The position of the cursor, if this command begins an iteration.
    pub fn first_cursor(&self) -> Option<usize> {
        let position = if self.is(&["SCAN"]) { 1 } else { 2 };
        (self.is(Self::SCANS) && self.args.get(position)? == b"0").then_some(position)
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.commands.iter().map(Command::to_string).collect::<Vec<_>>().join("; "))
    }
}

/// As redis-cli would take it, but with the middle of long commands and arguments left out.
impl Display for Command {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 24;
        for (position, arg) in self.args.iter().enumerate().take(SHOWN) {
            f.write_str(if position == 0 { "" } else { " " })?;
            let text = arg.escape_ascii().to_string();
            match arg.len() {
                41.. => write!(f, "\"{}…({} bytes)\"", arg[..12].escape_ascii(), arg.len())?,
                _ if text.is_empty() || text.contains([' ', '\\']) => write!(f, "\"{text}\"")?,
                _ => f.write_str(&text)?,
            }
        }
        if self.args.len() > SHOWN { write!(f, " …({} arguments)", self.args.len()) } else { Ok(()) }
    }
}
