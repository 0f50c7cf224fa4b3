//! The threads that work on the files, and may wait for the disk.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use anyhow::{Error, Result};
use tokio::sync::mpsc;

use super::{listen, timers};
use crate::engine::Engine;
use crate::persistence::Keeper;

/// How often save points and the log's size are looked at.
const TICK: Duration = Duration::from_secs(1);

/// Loads the data, starts the timers, and then does the keeper's jobs. The channel tells of a failure to start.
pub fn start(engine: Arc<Engine>, keeper: Keeper) -> io::Result<mpsc::Receiver<Error>> {
    let (report, failure) = mpsc::channel(1);
    let log = Arc::clone(&engine.log);
    thread::Builder::new().name("sync".into()).spawn(move || log.keep_syncing())?;
    thread::Builder::new()
        .stack_size(crate::script::STACK_SIZE)
        .name("keeper".into())
        .spawn(move || run(&engine, keeper).map_err(|error| report.try_send(error)))?;
    Ok(failure)
}

fn run(engine: &Arc<Engine>, mut keeper: Keeper) -> Result<()> {
    engine.board.attend();
    keeper.load()?;
    timers::start(Arc::clone(engine))?;
    listen::announce(&engine.config());
    while !engine.is_stopping() {
        if !keeper.work() {
            engine.log.rest();
            crate::memory::join_release();
            thread::park_timeout(TICK);
        }
    }
    Ok(())
}
