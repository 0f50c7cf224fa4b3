//! What a row of the settings table is, and the macro that turns the rows into a struct.

use std::borrow::Cow;
use std::sync::LazyLock;

use super::syntax::{Arity, Parsed};
use super::{Config, Origin};

/// One row of the settings table.
pub struct Setting {
    pub name: String,
    pub alias: Option<&'static str>,
    pub section: &'static str,
    pub help: &'static str,
    /// The default, spelled as CONFIG GET shows it.
    pub default: &'static str,
    /// The values that it takes, for `--help` and the manual.
    pub takes: String,
    pub support: Support,
    pub traits: Traits,
    pub(super) arity: Arity,
    pub(super) write: fn(&mut Config, &[u8]) -> Parsed<()>,
    pub(super) read: fn(&Config) -> Vec<u8>,
    pub(super) check: fn(&Config) -> Parsed<()>,
}

/// What keybell does about a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Works,
    /// It only tunes Redis's internals. Any valid value is accepted and remembered.
    NoEffect,
    /// It adjusts a feature that keybell lacks. Any valid value is accepted at start-up, so that existing files load,
    /// but CONFIG SET does not pretend to act on it.
    Dormant,
    /// It turns on a feature that keybell lacks, so only the default is accepted.
    Unsupported,
}

bitflags::bitflags! {
    /// How CONFIG treats a setting.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// CONFIG SET cannot change it.
        const FIXED = 1 << 0;
        /// CONFIG SET changes it only if `enable-protected-configs` allows.
        const PROTECTED = 1 << 1;
        /// CONFIG GET shows it only when asked for by name.
        const HIDDEN = 1 << 2;
        /// CONFIG does not know it: only a file or the command line gives it.
        const UNLISTED = 1 << 3;
        /// At start-up, each mention after the first adds to the value. An empty one clears it.
        const ADDS_UP = 1 << 4;
    }
}

impl Setting {
    /// Every setting, in the table's order.
    pub fn all() -> &'static [Setting] {
        static ALL: LazyLock<Vec<Setting>> = LazyLock::new(super::table::rows);
        &ALL
    }

    /// The setting with this name or alias, in any case.
    pub fn find(name: &[u8]) -> Option<&'static Setting> {
        Self::all().iter().find(|setting| setting.is_named(name))
    }

    pub(super) fn is_named(&self, name: &[u8]) -> bool {
        self.names().any(|known| known.as_bytes().eq_ignore_ascii_case(name))
    }

    /// Its name, then its alias.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [self.name.as_str()].into_iter().chain(self.alias)
    }

    /// Its value in `config`, as CONFIG GET shows it.
    pub fn value(&self, config: &Config) -> Vec<u8> {
        (self.read)(config)
    }

    /// Gives it a value. After an error, `config` is fit only to be dropped.
    pub(super) fn assign(&'static self, config: &mut Config, text: &[u8], origin: Origin) -> Parsed<()> {
        (self.write)(config, text)?;
        config.sources.origins.insert(&self.name, origin);
        Ok(())
    }

    pub(super) fn is_default(&self, config: &Config) -> bool {
        self.value(config) == self.default.as_bytes()
    }

    /// Refuses a final value that keybell cannot run with.
    pub(super) fn check_usable(&self, config: &Config) -> Parsed<()> {
        if self.support == Support::Unsupported && !self.is_default(config) {
            return Err(self.refusal());
        }
        (self.check)(config)
    }

    pub(super) fn refusal(&self) -> Cow<'static, str> {
        match self.default {
            "" => "not supported by keybell".into(),
            default => format!("not supported by keybell, except as '{default}'").into(),
        }
    }
}

/// Declares `Config`, its `Default` and `rows()`. See the table for the form of a row.
macro_rules! settings {
    ($($section:literal {$(
        $(#[doc = $help:literal])*
        $field:ident $(or $alias:literal)?: $type:ty = $default:literal,
        $syntax:expr, $support:ident $(, $trait:ident)*;
    )*})*) => {
        /// The value of every setting. A field is named after its directive.
        #[derive(Clone)]
        pub struct Config {
            $($($(#[doc = $help])* pub $field: $type,)*)*
            pub sources: super::Sources,
            /// The highest `maxclients` that the process has descriptors for. The server fills it in.
            pub client_capacity: usize,
            /// The last `notify-keyspace-events` that CONFIG SET gave, which is stored with the data.
            pub stored_flags: Option<NotifyFlags>,
            /// What `load_tls` made of the `tls-*` settings.
            pub tls: Option<super::Tls>,
        }

        impl Default for Config {
            fn default() -> Self {
                Self {
                    $($($field: Syntax::<$type>::parse(&$syntax, $default.as_bytes()).expect("a valid default"),)*)*
                    sources: super::Sources::default(),
                    client_capacity: usize::MAX,
                    stored_flags: None,
                    tls: None,
                }
            }
        }

        pub(super) fn rows() -> Vec<super::Setting> {
            vec![$($(super::Setting {
                name: stringify!($field).replace('_', "-"),
                alias: None$(.or(Some($alias)))?,
                section: $section,
                help: concat!($($help),*).trim_ascii(),
                default: $default,
                takes: Syntax::<$type>::describe(&$syntax),
                support: super::Support::$support,
                traits: super::Traits::empty()$(.union(super::Traits::$trait))*,
                arity: Syntax::<$type>::arity(&$syntax),
                write: |config, text| $syntax.update(&mut config.$field, text),
                read: |config| $syntax.show(&config.$field),
                check: |config| $syntax.check(&config.$field),
            },)*)*]
        }
    };
}
pub(super) use settings;
