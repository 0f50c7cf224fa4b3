//! Start-up: reading the data, and only then making the directory ready for more.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tracing::{info, warn};

use super::Keeper;
use super::survey::{Dump, Source, Survey};
use crate::clock::Time;
use crate::config::Origin;
use crate::engine::{Engine, Replay, feeds, state};
use crate::keyspace::{Conditions, Position};
use crate::rdb;
use crate::storage::redis_log::{self, RedisLog};
use crate::storage::{Directory, End, File, Manifest, Segment, scan};

const READ_SIZE: usize = 256 * 1024;
const REPORT_STEP: u64 = 256 * 1024;
const LOG_INTERVAL: Duration = Duration::from_secs(2);

impl Keeper {
    /// If the data cannot be read, nothing in the directory is changed.
    pub fn load(&mut self) -> Result<()> {
        let (engine, config) = (self.engine.clone(), self.engine.config());
        let survey = Survey::take(&self.directory, &config)?;
        let source = survey.source(&self.directory)?;
        let mut loader = Loader::new(&engine);
        let log = loader.read(&self.directory, source, config.appendonly)?;
        if let Some(flaw) = log.as_ref().and_then(|log| log.end.flaw.as_ref()) {
            let advice = "`keybell check --repair` cuts it there, and keeps the original";
            ensure!(flaw.is_tolerated(&config), "{flaw}. {advice}");
            warn!("{flaw}: cutting it off");
        }
        self.take_over(&survey, source, log).with_context(|| {
            format!(
                "cannot store data in {}: choose another --dir, or store nothing with --save \"\"",
                config.dir.display()
            )
        })?;

        let mut db = engine.enter_alone();
        engine.take_up_role(&mut db, loader.position);
        let (keys, changes) = (db.total_key_count(), db.changes());
        if db.config().sources.origin(state::NOTIFY_FLAGS) == Some(&Origin::ConfigSet) {
            state::store_flags(&engine, &mut db);
            db.end_command(&[]);
            db.commit();
        }
        let created = if engine.is_replica() { Ok(()) } else { feeds::create_configured(&mut db) };
        engine.finish_unit(&mut db);
        created?;
        engine.keyspace.journal.set_condition(Conditions::LOADING, false);
        engine.board.update(|status| {
            (status.loading, status.keys_loaded) = (None, keys);
            // What only a log holds is still to be saved.
            status.saved_changes = if matches!(source, Source::Dump(_) | Source::Nothing) { changes } else { 0 };
        });
        drop(db);
        if !matches!(source, Source::Nothing) {
            let seconds = format!("{:.3}", loader.started.until(engine.now()).as_secs_f64());
            info!(keys, %seconds, "DB loaded from disk");
        }
        Ok(())
    }

    /// Makes the loaded data keybell's own, and starts the log if it is on.
    fn take_over(&mut self, survey: &Survey, source: Source, loaded: Option<LoadedLog>) -> Result<()> {
        let keeps_log = self.engine.config().appendonly;
        (self.manifest, self.imported) = (survey.manifest.clone(), survey.fingerprints()?);
        self.directory.remove_draft();
        if let Some(manifest) = &self.manifest {
            let dump = survey.dump.as_ref().and_then(Dump::stamp).filter(|stamp| stamp.lineage == manifest.lineage);
            self.stamp.lineage = manifest.lineage;
            self.stamp.generation = manifest.last.max(dump.map_or(0, |stamp| stamp.generation));
        }
        match (source, loaded) {
            (Source::Log(manifest), Some(log)) if keeps_log => self.resume_log(manifest, log)?,
            (Source::Log(_), _) => {}
            (Source::Nothing, _) if keeps_log => self.start_log(None)?,
            (Source::Dump(dump), _) if keeps_log => self.start_log(Some(&*dump.file))?,
            // The manifest is what remembers that Redis's log has been imported.
            _ if survey.redis_log.is_some() => self.rewrite()?,
            _ => {}
        }
        if let Some(log) = &survey.redis_log {
            self.directory.make_writable()?;
            let rival =
                survey.dump.as_ref().filter(|dump| !matches!(source, Source::Dump(_)) && dump.stamp().is_none());
            let place = log.set_aside(&self.directory, rival.map(|dump| &*dump.path))?;
            warn!(?place, "Moved Redis's append-only files aside, so that Redis cannot load them once they are stale");
        }
        Ok(())
    }

    fn resume_log(&mut self, manifest: &Manifest, mut log: LoadedLog) -> io::Result<()> {
        // The last process may have been killed between replacing the manifest and syncing that.
        self.directory.disk.sync_dir(&self.directory.log_dir)?;
        if let Some(flaw) = &log.end.flaw {
            // A crash seldom leaves frames after a flaw, so somebody may want to look at them.
            if flaw.has_sequel || !flaw.is_torn {
                let copies = self.directory.keep_originals(&log.segments, flaw)?;
                warn!(?copies, "Kept the log as it was before the cut");
            }
            self.directory.cut(&mut log.segments, flaw)?;
        }
        self.directory.sweep(Some(manifest));
        let _alone = self.engine.enter_alone();
        self.engine.log.resume(log.segments, manifest.offset..log.end.offset, log.base_size);
        Ok(())
    }

    /// A snapshot that has just been loaded serves as the base. Copying it is quicker than writing one.
    fn start_log(&mut self, base: Option<&dyn File>) -> io::Result<()> {
        let (segment, mut manifest) = self.next_segment()?;
        let path = self.directory.base_path(manifest.first);
        let base_size = base.map_or(Ok(0), |base| self.directory.disk.copy(base, &path))?;
        manifest.has_base = base.is_some();
        self.commit(Some(manifest))?;
        let _alone = self.engine.enter_alone();
        self.engine.log.resume(vec![segment], 0..0, base_size);
        Ok(())
    }
}

/// Reads files into an engine, and shows how far it is.
pub(super) struct Loader<'e> {
    engine: &'e Engine,
    started: Time,
    last_logged: Time,
    loaded: u64,
    reported: u64,
    /// Where the data stands in a primary's stream.
    position: Option<Position>,
}

pub(super) struct LoadedLog {
    pub segments: Vec<Segment>,
    pub end: End,
    base_size: u64,
}

impl<'e> Loader<'e> {
    pub fn new(engine: &'e Engine) -> Loader<'e> {
        Loader { engine, started: engine.now(), last_logged: engine.now(), loaded: 0, reported: 0, position: None }
    }

    /// keybell's own log is read up to its first flaw, and returned.
    pub fn read(&mut self, directory: &Directory, source: Source, writable: bool) -> Result<Option<LoadedLog>> {
        match source {
            Source::Nothing => {}
            Source::Log(manifest) => return self.log(directory, manifest, writable).map(Some),
            Source::Dump(dump) => {
                self.expect(&dump.path, dump.file.size()?);
                self.snapshot(&dump.path, &mut BufReader::with_capacity(READ_SIZE, dump.file.reader(0)))?;
            }
            Source::RedisLog(log) => self.redis_log(log)?,
        }
        Ok(None)
    }

    fn log(&mut self, directory: &Directory, manifest: &Manifest, writable: bool) -> Result<LoadedLog> {
        let (segments, path) = (directory.open_segments(manifest, writable)?, directory.base_path(manifest.first));
        let base = manifest.has_base.then(|| directory.disk.open(&path, false)).transpose();
        let base = base.with_context(|| format!("cannot open {}", path.display()))?;
        let base_size = base.as_ref().map_or(Ok(0), |base| base.size())?;
        self.expect(&directory.manifest_path(), base_size + segments.iter().map(|segment| segment.size).sum::<u64>());
        if let Some(base) = base {
            self.snapshot(&path, &mut BufReader::with_capacity(READ_SIZE, base.reader(0)))?;
        }
        let mut replay = Replay::default();
        replay.position = self.position;
        let end = scan(&segments, manifest.offset, |records, time, size| {
            self.advance_to(self.loaded + size);
            replay.time = Some(time);
            replay.apply(self.engine, records)
        })?;
        self.position = replay.position;
        Ok(LoadedLog { segments, end, base_size })
    }

    fn redis_log(&mut self, log: &RedisLog) -> Result<()> {
        self.expect(&log.path, log.files.iter().map(|(_, file)| file.size()).sum::<io::Result<u64>>()?);
        for (index, (path, file)) in log.files.iter().enumerate() {
            let (mut reader, mut replay) = (BufReader::with_capacity(READ_SIZE, file.reader(0)), Replay::default());
            let start =
                if index == 0 && rdb::is_rdb(reader.fill_buf()?) { self.snapshot(path, &mut reader)? } else { 0 };
            let unfinished = redis_log::read_commands(reader, start, |records| {
                self.advance_to(self.loaded + records.len() as u64);
                replay.apply(self.engine, records)
            });
            match unfinished.with_context(|| format!("cannot load {}", path.display()))? {
                Some(offset) if index + 1 == log.files.len() && self.engine.config().aof_load_truncated => {
                    warn!(?path, offset, "Left out the torn tail of Redis's append-only file");
                }
                Some(offset) => bail!("{} is cut short at offset {offset}", path.display()),
                None => {}
            }
        }
        self.position = None;
        Ok(())
    }

    /// Returns its length.
    fn snapshot(&mut self, path: &Path, reader: &mut dyn BufRead) -> Result<u64> {
        let (engine, cannot_load) = (self.engine, || format!("cannot load {}", path.display()));
        let (dataset, summary) =
            rdb::load(reader, &engine.config(), engine.now().millis(), |bytes| self.advance_to(bytes))
                .with_context(cannot_load)?;
        self.advance_to(summary.bytes);
        let mut db = engine.enter_alone();
        db.start_replay();
        db.install(dataset);
        state::restore_fields(engine, &mut db, &summary.aux).with_context(cannot_load)?;
        self.position = summary.position();
        engine.finish_unit(&mut db);
        Ok(summary.bytes)
    }

    fn expect(&self, path: &Path, bytes: u64) {
        info!(?path, bytes, "Loading");
        self.engine.board.update(|status| status.loading.iter_mut().for_each(|loading| loading.total_bytes = bytes));
    }

    fn advance_to(&mut self, bytes: u64) {
        self.loaded = bytes;
        if bytes - self.reported < REPORT_STEP {
            return;
        }
        self.reported = bytes;
        let (now, board) = (self.engine.now(), &self.engine.board);
        board.update(|status| status.loading.iter_mut().for_each(|loading| loading.loaded_bytes = bytes));
        if let Some(loading) = board.status().loading.filter(|_| self.last_logged.until(now) >= LOG_INTERVAL) {
            self.last_logged = now;
            info!("Loading: {:.0}% done, about {} s left", loading.percent(), loading.seconds_left(now));
        }
    }
}
