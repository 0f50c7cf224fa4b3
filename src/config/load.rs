//! Builds a [`Config`] by applying directives in order.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::document::{Directive, Document, Format};
use super::syntax::{Arity, Parsed, spaced};
use super::{Config, Setting, Traits};
use crate::text::words::quote;

/// Directives of older versions that Redis still reads past.
const OBSOLETE: [&str; 4] =
    ["io-threads-do-reads", "list-max-ziplist-entries", "list-max-ziplist-value", "lua-replicate-commands"];
/// Directives that are not settings, and ask for what keybell does not do.
const UNSUPPORTED: [&str; 2] = ["loadmodule", "sentinel"];

pub struct Loader {
    config: Config,
    /// The chain of includes that is being read.
    including: Vec<PathBuf>,
}

impl Loader {
    /// Starts from the defaults, in `start_dir`.
    pub fn new(start_dir: &Path) -> Self {
        let mut config = Config { dir: start_dir.into(), ..Config::default() };
        config.sources.start_dir = start_dir.into();
        Self { config, including: Vec::new() }
    }

    pub fn apply_document(&mut self, document: &Document) -> Result<()> {
        document.entries.iter().try_for_each(|(directive, _)| self.apply(directive, document.format))
    }

    pub fn apply(&mut self, directive: &Directive, format: Format) -> Result<()> {
        let Directive { name, args, origin } = directive;
        let is_among = |names: &[&str]| names.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(name));
        if let Some(setting) = Setting::find(name) {
            self.text_for(setting, args, format)
                .and_then(|text| setting.assign(&mut self.config, &text, origin.clone()))
                .map_err(|cause| anyhow!("{origin}: {}: {cause}", setting.name))
        } else if directive.is_include() {
            self.include(args).with_context(|| format!("{origin}: include"))
        } else if is_among(&UNSUPPORTED) {
            bail!("{origin}: {}: not supported by keybell", name.escape_ascii())
        } else if is_among(&OBSOLETE) {
            Ok(())
        } else {
            // In `requirepass=secret`, only the start is a name.
            let shown = name.split_inclusive(|byte| b"=:".contains(byte)).next().unwrap_or_default();
            bail!("{origin}: unknown directive '{}'", shown.escape_ascii())
        }
    }

    /// The settings as they stand, whether or not keybell can run with them.
    pub fn finish(mut self) -> Config {
        // `save ""` is how people ask Redis to store nothing.
        if self.config.sources.origin("appendonly").is_none() {
            self.config.appendonly = !self.config.save.is_empty();
        }
        self.config
    }

    /// The one text that a directive's arguments make.
    fn text_for(&self, setting: &Setting, args: &[Vec<u8>], format: Format) -> Parsed<Vec<u8>> {
        let text = match (setting.arity, args) {
            (Arity::One, [arg]) => arg.clone(),
            (Arity::Many, _) => args.join(&b' '),
            (Arity::Quoted, [_, ..]) => spaced(args.iter().map(|arg| quote(arg))),
            _ => return Err("wrong number of arguments".into()),
        };
        let adds = setting.traits.contains(Traits::ADDS_UP) && format == Format::Redis && !text.is_empty();
        if adds && self.config.sources.origin(&setting.name).is_some() {
            return Ok([setting.value(&self.config), text].join(&b' ').trim_ascii_start().into());
        }
        Ok(text)
    }

    /// Applies a file, or those that match a pattern in the order of their names. A relative path starts at `dir`.
    fn include(&mut self, args: &[Vec<u8>]) -> Result<()> {
        let [pattern] = args else { bail!("wrong number of arguments") };
        let path = Path::new(OsStr::from_bytes(pattern));
        if !pattern.iter().any(|byte| b"*?[".contains(byte)) {
            return self.include_file(self.config.dir.join(path));
        }
        let pattern = Path::new(&glob::Pattern::escape(&self.config.dir.to_string_lossy())).join(path);
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        glob::glob_with(&pattern.to_string_lossy(), options)?.try_for_each(|path| self.include_file(path?))
    }

    fn include_file(&mut self, path: PathBuf) -> Result<()> {
        ensure!(!self.including.contains(&path), "{} includes itself", path.display());
        let document = Document::read(&path)?;
        self.including.push(path);
        self.apply_document(&document)?;
        self.including.pop();
        Ok(())
    }
}
