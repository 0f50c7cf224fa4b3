//! Loading the data from its files, and writing snapshots of it. `docs/persistence.md` says what is promised.
//!
//! The [`Keeper`] does one thing at a time and may wait for the disk, so the server gives it a thread.

mod check;
mod jobs;
mod load;
mod loader;
mod survey;

use std::sync::Arc;

use anyhow::Result;

pub use self::check::check;
use self::survey::Stamp;
use crate::engine::{Engine, feeds};
use crate::keyspace::Conditions;
use crate::storage::{Directory, Disk, Loading, Manifest, Token};

pub struct Keeper {
    engine: Arc<Engine>,
    directory: Directory,
    /// As it is on the disk. With `appendonly no`, it lists a log that has ended.
    manifest: Option<Manifest>,
    /// The generation is the highest that any file has been given.
    stamp: Stamp,
    imported: Vec<Token>,
    is_shutting_down: bool,
}

impl Keeper {
    /// Locks the data directory. Until `load` is done, the engine answers LOADING.
    pub fn new(engine: Arc<Engine>, disk: Arc<dyn Disk>) -> Result<Keeper> {
        let config = engine.config();
        feeds::configured(&config)?;
        let directory = Directory::lock(disk, &config, config.appendonly || !config.save.is_empty())?;
        engine.log.set_policy(config.appendfsync);
        engine.keyspace.journal.set_condition(Conditions::LOADING, true);
        engine.board.update(|status| {
            (status.loading, status.last_save) =
                (Some(Loading { started: engine.now(), ..Loading::default() }), engine.now());
        });
        let stamp = Stamp { lineage: Token::random(), generation: 0 };
        Ok(Keeper { engine, directory, manifest: None, stamp, imported: Vec::new(), is_shutting_down: false })
    }
}
