//! The command line of `keybell check`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, Read, Write, stdout};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::clock::Time;
use crate::engine::Engine;
use crate::storage::SystemDisk;
use crate::{commands, config, persistence, rdb};

/// Takes `check [--repair] [DIR | FILE | SNAPSHOT] [--SETTING VALUE...]...`.
pub fn check(args: impl Iterator<Item = OsString>) -> Result<()> {
    let (repairs, mut args): (Vec<_>, Vec<_>) = args.partition(|arg| arg == "--repair");
    if args.get(1).is_some_and(|first| Path::new(first).is_dir()) {
        args.insert(1, "--dir".into());
    } else if args.get(1).is_some_and(|first| is_snapshot(first.as_ref())) {
        ensure!(repairs.is_empty(), "only the log can be repaired, and not a snapshot");
        let path = PathBuf::from(args.remove(1));
        let summary = rdb::check(&mut BufReader::new(File::open(&path)?), &config::from_command_line(args)?);
        let keys = summary.with_context(|| format!("cannot load {}", path.display()))?.keys;
        return Ok(writeln!(stdout(), "{keys} keys can be loaded\nOK")?);
    }
    let engine = Engine::new(config::from_command_line(args)?, &commands::TABLE, 1, Time::now);
    let outcome = persistence::check(&engine, Arc::new(SystemDisk), !repairs.is_empty(), &mut stdout());
    // The system frees the data faster than we could.
    std::mem::forget(engine);
    outcome
}

/// Looking into a pipe would use up the start of the settings.
fn is_snapshot(path: &Path) -> bool {
    let mut start = [0; 9];
    path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && rdb::is_rdb(&start)
}
