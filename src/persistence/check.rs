//! `keybell check`: loads a directory as a start would, says what it finds, and can cut a log at its flaw.

use std::io::{BufReader, Write};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::loader::Loader;
use super::survey::{Source, Survey};
use crate::engine::Engine;
use crate::rdb;
use crate::storage::{Directory, Disk};

/// Fails if a server would not start on the directory. `engine` is empty, and has the settings.
pub fn check(engine: &Engine, disk: Arc<dyn Disk>, repair: bool, report: &mut dyn Write) -> Result<()> {
    let config = engine.config();
    let directory = Directory::lock(disk, &config, repair)?;
    let survey = Survey::take(&directory, &config)?;
    let source = survey.source(&directory)?;
    match source {
        Source::Nothing => writeln!(report, "{} holds no data", directory.path.display())?,
        Source::Log(_) => writeln!(report, "The data is the log {}", directory.manifest_path().display())?,
        Source::Dump(dump) => writeln!(report, "The data is the snapshot {}", dump.path.display())?,
        Source::RedisLog(log) => writeln!(report, "The data is Redis's log {}", log.path.display())?,
    }
    let log = Loader::new(engine).read(&directory, source, repair)?;
    writeln!(report, "{} keys can be loaded", engine.enter_alone().total_key_count())?;
    if let Some(time) = log.as_ref().and_then(|log| log.end.time) {
        writeln!(report, "The last of it was written {} s ago", time.until(engine.now()).as_secs())?;
    }
    if let Some(dump) = survey.dump.as_ref().filter(|_| !matches!(source, Source::Dump(_))) {
        let verdict = match rdb::check(&mut BufReader::new(dump.file.reader(0)), &config) {
            Ok(summary) => format!("holds {} keys", summary.keys),
            Err(error) => format!("cannot be loaded: {error}"),
        };
        writeln!(report, "The older snapshot {} {verdict}", dump.path.display())?;
    }
    let Some((mut segments, flaw)) = log.and_then(|log| Some((log.segments, log.end.flaw?))) else {
        return Ok(writeln!(report, "OK")?);
    };
    if repair {
        writeln!(report, "{flaw}")?;
        for copy in directory.keep_originals(&segments, &flaw)? {
            writeln!(report, "Kept the original as {}", copy.display())?;
        }
        directory.cut(&mut segments, &flaw)?;
        writeln!(report, "Repaired: the log now ends there")?;
    } else if flaw.is_tolerated(&config) {
        writeln!(report, "{flaw}. The next start cuts it off\nOK")?;
    } else {
        bail!("{flaw}. `keybell check --repair` cuts it there, and keeps the original");
    }
    Ok(())
}
