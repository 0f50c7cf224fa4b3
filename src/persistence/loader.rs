//! Reads files into an engine, and shows how far it is. It changes none of them.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tracing::{info, warn};

use super::survey::Source;
use crate::clock::Time;
use crate::engine::{Engine, Replay, state};
use crate::keyspace::Position;
use crate::rdb;
use crate::storage::redis_log::{self, RedisLog};
use crate::storage::{Directory, End, Manifest, Segment, scan};

const READ_SIZE: usize = 256 * 1024;
const REPORT_STEP: u64 = 256 * 1024;
const LOG_INTERVAL: Duration = Duration::from_secs(2);

pub(super) struct Loader<'e> {
    engine: &'e Engine,
    pub started: Time,
    last_logged: Time,
    loaded: u64,
    reported: u64,
    /// Where the data stands in a primary's stream.
    pub position: Option<Position>,
}

pub(super) struct LoadedLog {
    pub segments: Vec<Segment>,
    pub end: End,
    pub base_size: u64,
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
