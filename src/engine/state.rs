//! What keybell stores with the data besides keys. It travels in carriers that Redis ignores: an AUX field
//! `keybell:1:PART` of a snapshot, and a record `PING keybell:1:PART:VALUE` of the log.
//!
//! A new part is a row of `PARTS`, and a call of `log` after each change to it.

use anyhow::{Context, Result, anyhow};

use super::{Engine, feeds};
use crate::config::{Config, NotifyFlags, Origin};
use crate::keyspace::{Conditions, Db, Position};
use crate::protocol::Error;
use crate::rdb::LIBRARY_FIELD;

const NAMESPACE: &str = "keybell:";
const VERSION: &str = "1";
pub const NOTIFY_FLAGS: &str = "notify-keyspace-events";

/// Both functions are exclusive work.
struct Part {
    name: &'static str,
    /// All of the part, if there is any.
    save: fn(&Db) -> Option<Vec<u8>>,
    /// Replaces all of it. In a snapshot, this comes after the keys.
    restore: fn(&Engine, &mut Db, &[u8]) -> Result<()>,
}

const PARTS: &[Part] = &[
    Part { name: NOTIFY_FLAGS, save: save_flags, restore: restore_flags },
    Part { name: feeds::RULES, save: feeds::save, restore: |_, db, lines| feeds::restore(db, lines) },
];

/// Logs a part as it now is, in the unit under way.
pub fn log(db: &mut Db, name: &str) {
    let part = PARTS.iter().find(|part| part.name == name).expect("the part is listed");
    db.log(&[b"PING", &[part.label().as_bytes(), b":", &(part.save)(db).unwrap_or_default()].concat()]);
}

/// The AUX fields for a snapshot that begins now, with its position in the stream and the function libraries.
pub fn fields(engine: &Engine, db: &Db) -> Vec<(String, Vec<u8>)> {
    let libraries = engine.scripts.library_sources().into_iter().map(|source| (LIBRARY_FIELD.into(), source.to_vec()));
    let position = db.position().into_iter().flat_map(Position::fields);
    PARTS.iter().filter_map(|part| Some((part.label(), (part.save)(db)?))).chain(position).chain(libraries).collect()
}

/// Applies all the fields of a snapshot whose keys have been installed.
pub fn restore_fields(engine: &Engine, db: &mut Db, fields: &[(Vec<u8>, Vec<u8>)]) -> Result<()> {
    let sources: Vec<_> =
        fields.iter().filter(|(name, _)| name == LIBRARY_FIELD.as_bytes()).map(|(_, source)| &**source).collect();
    let refusal = |error: Error| anyhow!("cannot restore a function library: {}", error.text().escape_ascii());
    engine.scripts.restore_libraries(&sources, db.config()).map_err(refusal)?;
    fields.iter().try_for_each(|(name, value)| restore_field(engine, db, name, value))
}

/// Applies an AUX field, if it is one of these.
fn restore_field(engine: &Engine, db: &mut Db, label: &[u8], value: &[u8]) -> Result<()> {
    if !label.starts_with(NAMESPACE.as_bytes()) {
        return Ok(());
    }
    let part = PARTS.iter().find(|part| part.label().as_bytes() == label);
    let part = part.with_context(|| format!("{} needs a later version of keybell", label.escape_ascii()))?;
    (part.restore)(engine, db, value).with_context(|| format!("cannot restore {}", part.name))
}

/// Applies the argument of a logged PING, if it is one of these.
pub(super) fn restore_record(engine: &Engine, db: &mut Db, message: &[u8]) -> Result<()> {
    match memchr::memchr_iter(b':', message).nth(2) {
        Some(colon) => restore_field(engine, db, &message[..colon], &message[colon + 1..]),
        None => Ok(()),
    }
}

impl Part {
    fn label(&self) -> String {
        format!("{NAMESPACE}{VERSION}:{}", self.name)
    }
}

/// Stores the notification flags in force with the data. For exclusive work.
pub fn store_flags(engine: &Engine, db: &mut Db) {
    let stored_flags = Some(db.config().notify_keyspace_events);
    engine.reconfigure(db, Config { stored_flags, ..db.config().clone() });
    log(db, NOTIFY_FLAGS);
}

fn save_flags(db: &Db) -> Option<Vec<u8>> {
    db.config().stored_flags.map(|flags| flags.to_string().into())
}

/// Flags from the configuration file or the command line come first, and so do those that a client gave while the
/// data was loading.
fn restore_flags(engine: &Engine, db: &mut Db, letters: &[u8]) -> Result<()> {
    let flags: NotifyFlags = str::from_utf8(letters)?.parse().map_err(|cause: &str| anyhow!(cause))?;
    let mut config = db.config().clone();
    let is_overridden = match config.sources.origin(NOTIFY_FLAGS) {
        None | Some(Origin::Stored) => false,
        Some(Origin::ConfigSet) => db.conditions().contains(Conditions::LOADING),
        Some(Origin::File { .. } | Origin::Environment | Origin::CommandLine) => {
            !config.notify_keyspace_events.is_empty()
        }
    };
    if !is_overridden {
        config.notify_keyspace_events = flags;
        config.sources.set_origin(NOTIFY_FLAGS, Origin::Stored);
    }
    config.stored_flags = Some(flags);
    engine.reconfigure(db, config);
    Ok(())
}
