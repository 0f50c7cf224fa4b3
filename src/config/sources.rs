//! The record of which settings were given explicitly, and where.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

/// Where a [`Config`](super::Config) came from.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The configuration file, as an absolute path.
    pub file: Option<PathBuf>,
    /// The working directory at start-up, which is what a relative `dir` in the file is relative to.
    pub(super) start_dir: PathBuf,
    pub(super) origins: BTreeMap<&'static str, Origin>,
}

impl Sources {
    /// Where the setting of this name (not an alias) was last given. `None` means that it has its default.
    pub fn origin(&self, name: &str) -> Option<&Origin> {
        self.origins.get(name)
    }

    pub fn set_origin(&mut self, name: &'static str, origin: Origin) {
        self.origins.insert(name, origin);
    }
}

/// A place where a setting can be given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    File {
        path: PathBuf,
        line: usize,
    },
    Environment,
    CommandLine,
    ConfigSet,
    /// An earlier CONFIG SET, which was stored with the data.
    Stored,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File { path, line } => write!(f, "{}, line {line}", path.display()),
            Self::Environment => f.write_str("environment"),
            Self::CommandLine => f.write_str("command line"),
            Self::ConfigSet => f.write_str("CONFIG SET"),
            Self::Stored => f.write_str("stored data"),
        }
    }
}
