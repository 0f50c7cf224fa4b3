//! Reading and changing the settings of a running server, by name.

use std::borrow::Cow;

use super::syntax::Parsed;
use super::{Config, Origin, Setting, Support, Traits};
use crate::text::glob;

/// Why CONFIG SET changed nothing.
#[derive(Debug, PartialEq, Eq)]
pub enum SetError<'a> {
    Unknown { name: &'a [u8] },
    Refused { name: &'a [u8], cause: Cow<'static, str> },
}

impl Config {
    /// The name and value of each setting that a pattern matches. An exact name comes back as it was spelled.
    pub fn get<'a>(&self, patterns: &[&'a [u8]]) -> Vec<(&'a [u8], Vec<u8>)> {
        let patterns: Vec<_> =
            patterns.iter().map(|&pattern| (pattern, pattern.iter().any(|byte| b"*?[".contains(byte)))).collect();
        let mut found = Vec::new();
        for setting in Setting::all().iter().filter(|setting| !setting.traits.contains(Traits::UNLISTED)) {
            let is_hidden = setting.traits.contains(Traits::HIDDEN);
            for name in setting.names().map(str::as_bytes) {
                let spelling = patterns.iter().find_map(|&(pattern, has_wildcards)| match has_wildcards {
                    true => (!is_hidden && glob::matches_ignore_case(pattern, name)).then_some(name),
                    false => pattern.eq_ignore_ascii_case(name).then_some(pattern),
                });
                found.extend(spelling.map(|spelling| (spelling, setting.value(self))));
            }
        }
        found
    }

    /// A copy with every `[name, value]` applied, for a client that is on this machine or is not.
    pub fn with<'a>(&self, changes: &[[&'a [u8]; 2]], client_is_local: bool) -> Result<Self, SetError<'a>> {
        // As in Redis, a bad name is reported before any bad value.
        let mut settings = Vec::new();
        for (index, &[name, _]) in changes.iter().enumerate() {
            let setting = Setting::find(name).filter(|setting| !setting.traits.contains(Traits::UNLISTED));
            let setting = setting.ok_or(SetError::Unknown { name })?;
            let refuse = |cause: &'static str| Err(SetError::Refused { name, cause: cause.into() });
            if setting.traits.contains(Traits::FIXED) {
                return refuse("can't set immutable config");
            }
            if setting.traits.contains(Traits::PROTECTED) && !self.enable_protected_configs.admits(client_is_local) {
                return refuse("can't set protected config");
            }
            if changes[..index].iter().any(|[earlier, _]| earlier.eq_ignore_ascii_case(name)) {
                return refuse("duplicate parameter");
            }
            settings.push(setting);
        }

        let mut changed = self.clone();
        for (setting, &[name, value]) in settings.into_iter().zip(changes) {
            let name =
                setting.names().map(str::as_bytes).find(|known| known.eq_ignore_ascii_case(name)).unwrap_or(name);
            changed.change(setting, value).map_err(|cause| SetError::Refused { name, cause })?;
        }
        // Naming a file again is how a renewed certificate is taken up.
        let is_about_tls = |name: &[u8]| name.to_ascii_lowercase().starts_with(b"tls-");
        if let Some(&[name, _]) = changes.iter().find(|[name, _]| is_about_tls(name)) {
            let cause = |error| format!("Unable to update TLS configuration: {error:#}").into();
            changed.load_tls().map_err(|error| SetError::Refused { name, cause: cause(error) })?;
        }
        Ok(changed)
    }

    fn change(&mut self, setting: &'static Setting, text: &[u8]) -> Parsed<()> {
        let before = setting.value(self);
        setting.assign(self, text, Origin::ConfigSet)?;
        let asks_for_nothing = text.is_empty() || setting.is_default(self) || setting.value(self) == before;
        if setting.support == Support::Dormant && !asks_for_nothing {
            return Err(setting.refusal());
        }
        if self.maxclients > self.client_capacity {
            let advice = "The operating system is not able to handle the specified number of clients, try with";
            return Err(format!("{advice} {}", self.client_capacity).into());
        }
        setting.check_usable(self)
    }
}
