//! The command line of `keybell check`.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::clock::Time;
use crate::engine::Engine;
use crate::storage::SystemDisk;
use crate::{commands, config, persistence};

/// Takes `check [--repair] [DIR | FILE] [--SETTING VALUE...]...`.
pub fn check(args: impl Iterator<Item = OsString>) -> Result<()> {
    let (repairs, mut args): (Vec<_>, Vec<_>) = args.partition(|arg| arg == "--repair");
    if args.get(1).is_some_and(|first| Path::new(first).is_dir()) {
        args.insert(1, "--dir".into());
    }
    let engine = Engine::new(config::from_command_line(args)?, &commands::TABLE, 1, Time::now);
    let outcome = persistence::check(&engine, Arc::new(SystemDisk), !repairs.is_empty(), &mut std::io::stdout());
    // The system frees the data faster than we could.
    std::mem::forget(engine);
    outcome
}
