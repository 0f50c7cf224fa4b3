//! All the users, and how they come from and go to `user` directives and the ACL file.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{DEFAULT_USER, Dialect, Fault, RuleError, Selector, User};
use crate::config::{self, Config};
use crate::text::is_space;

/// By name. The default user is always among them.
pub struct Users(BTreeMap<Arc<[u8]>, Arc<User>>);

impl Users {
    /// Only the default user, as `requirepass` makes it.
    pub fn stock(config: &Config) -> Users {
        Users(BTreeMap::new()).completed(config)
    }

    /// Those of the ACL file, or else of the `user` directives.
    ///
    /// A file that is empty or cut short leaves the default user open, so it may not replace users who `are_guarded`.
    pub fn load(config: &Config, dialect: Dialect, are_guarded: bool) -> Result<Users> {
        let mut users = Users(BTreeMap::new());
        if let Some(path) = Users::file(config) {
            ensure!(config.user.is_empty(), "users come from either `user` directives or an `aclfile`, not both");
            users.read_file(&path, dialect)?;
            if users.get(DEFAULT_USER).is_none() && config.requirepass.is_empty() {
                let remedy =
                    "so anybody could do anything with no password. Add a line for it, such as `user default off`";
                ensure!(!are_guarded, "{} does not define the default user, {remedy}", path.display());
                tracing::warn!(?path, "The ACL file does not define the default user, {remedy}");
            }
        }
        for definition in &config.user {
            let name = definition.first().map_or(&[][..], Vec::as_slice).escape_ascii();
            users.define(definition, dialect).with_context(|| format!("user {name}"))?;
        }
        Ok(users.completed(config))
    }

    pub fn file(config: &Config) -> Option<PathBuf> {
        (!config.aclfile.is_empty()).then(|| config.dir.join(&config.aclfile))
    }

    pub fn get(&self, name: &[u8]) -> Option<&Arc<User>> {
        self.0.get(name)
    }

    pub fn default_user(&self) -> &Arc<User> {
        &self.0[DEFAULT_USER]
    }

    /// Whether a client that has not logged in is kept from anything.
    pub fn are_guarded(&self) -> bool {
        let default = self.default_user();
        !(default.is_enabled
            && default.takes_any_password
            && default.selectors().iter().any(Selector::allows_everything))
    }

    /// In the order of their names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<User>> {
        self.0.values()
    }

    pub fn insert(&mut self, user: User) {
        self.0.insert(Arc::clone(&user.name), Arc::new(user));
    }

    pub fn remove(&mut self, name: &[u8]) -> bool {
        name != DEFAULT_USER && self.0.remove(name).is_some()
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let text: Vec<_> = self.iter().flat_map(|user| user.line().into_iter().chain([b'\n'])).collect();
        config::replace_file(path, &text).with_context(|| format!("cannot write {}", path.display()))
    }

    /// CONFIG REWRITE, with these users as the `user` directives unless they have a file of their own.
    pub fn rewrite_config(&self, config: &Config, path: &Path, dialect: Dialect) -> Result<()> {
        let mut config = config.clone();
        // A line for the default user would silence whatever `requirepass` is later edited to say.
        let implied = Users::stock(&config).default_user().definition();
        let was_defined = config.user.iter().any(|words| words.first().is_some_and(|name| name == DEFAULT_USER));
        if config.aclfile.is_empty() {
            let definitions = self.iter().map(|user| user.definition());
            config.user = definitions.filter(|words| was_defined || *words != implied).collect();
        }
        config.rewrite_with(path, |words| parse(words, dialect).map_or_else(|_| words.into(), |user| user.definition()))
    }

    fn completed(mut self, config: &Config) -> Users {
        if self.get(DEFAULT_USER).is_none() {
            self.insert(User::unrestricted(DEFAULT_USER, &config.requirepass));
        }
        self
    }

    /// Blanks separate words, and quotes are ordinary bytes. A `#` opens a comment at the start of a line, or as a rule.
    fn read_file(&mut self, path: &Path, dialect: Dialect) -> Result<()> {
        let text = fs::read(path).with_context(|| format!("Error loading ACLs, opening file '{}'", path.display()))?;
        for (index, line) in config::lines_of(&config::decode(text)).enumerate() {
            let mut words: Vec<_> = line.split(|&byte| is_space(byte)).filter(|word| !word.is_empty()).collect();
            words.truncate((2..words.len()).find(|&at| words[at] == b"#").unwrap_or(words.len()));
            let outcome = match &words[..] {
                [] | [[b'#', ..], ..] => Ok(()),
                [keyword, definition @ ..] if keyword.eq_ignore_ascii_case(b"user") => self.define(definition, dialect),
                _ => Err(anyhow!("the line should start with user keyword followed by the username")),
            };
            outcome.with_context(|| format!("{}:{}", path.display(), index + 1))?;
        }
        Ok(())
    }

    fn define(&mut self, definition: &[impl AsRef<[u8]>], dialect: Dialect) -> Result<()> {
        let user = parse(definition, dialect)?;
        ensure!(self.get(&user.name).is_none(), "Duplicate user '{}' found", user.name.escape_ascii());
        self.insert(user);
        Ok(())
    }
}

fn parse(definition: &[impl AsRef<[u8]>], dialect: Dialect) -> Result<User> {
    let [name, rules @ ..] = definition else { bail!("the user has no name") };
    User::check_name(name.as_ref()).map_err(anyhow::Error::msg)?;
    User::new(name.as_ref(), dialect).with_rules(rules, dialect).map_err(|RuleError { fault, rule }| match fault {
        Fault::UnknownName => anyhow!("Error in applying operation '{}': {}", rule.escape_ascii(), fault.text()),
        // What is not understood at all may be a password that lacks its `>`.
        _ => anyhow!(fault.text()),
    })
}
