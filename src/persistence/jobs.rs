//! The keeper's work while the server runs: snapshots, compaction, turning the log on and off, and the shutdown.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tracing::{info, warn};

use super::Keeper;
use crate::engine::{PausedBy, state};
use crate::keyspace::{Conditions, Db, Walk};
use crate::rdb;
use crate::storage::{Job, Manifest, Segment, Shutdown, Task};

/// A job that has failed is not started again by itself before a pause, which doubles up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// No write waits for a compaction, and each attempt adds a segment and may fill the disk for a moment.
const LONGEST_COMPACTION_PAUSE: Duration = Duration::from_secs(3600);
/// A snapshot offers its core to others this often. The system alone would leave requests and timers waiting for
/// several milliseconds.
const STINT: Duration = Duration::from_micros(500);

impl Keeper {
    /// Does one thing that is asked for or due, and says whether there was any.
    pub fn work(&mut self) -> bool {
        self.stop_unwanted_log();
        if let Some(options) = self.engine.board.update(|status| status.shutdown.take()) {
            self.shut_down(options);
            return true;
        }
        let wanted = self.engine.board.status().current();
        wanted.or_else(|| self.due()).map(|task| self.run(task)).is_some()
    }

    fn due(&self) -> Option<Task> {
        let (config, now) = (self.engine.config(), self.engine.now());
        let (status, log) = (self.engine.board.status().clone(), self.engine.log.status());
        let has_rested = |job: Job, longest: Duration| {
            let pause = |failures: u64| longest.min(Duration::from_secs(1 << failures.min(16)));
            job.failures_in_a_row.checked_sub(1).is_none_or(|failures| job.last_end.until(now) >= pause(failures))
        };
        let percentage = config.auto_aof_rewrite_percentage;
        let has_grown = percentage > 0
            && log.size > config.auto_aof_rewrite_min_size as u64
            && log.size - log.base_size
                >= (log.base_size.saturating_mul(percentage) / 100).max(Segment::HEADER_LEN + 1);
        // A snapshot would only take the last room from a log that cannot be written.
        let must_compact = has_grown && log.error.is_none() && has_rested(status.rewrite, LONGEST_COMPACTION_PAUSE);
        if config.appendonly && (must_compact || !log.is_sound && has_rested(status.rewrite, LONGEST_PAUSE)) {
            return Some(Task::Rewrite);
        }
        let elapsed = status.last_save.until(now).as_secs();
        let needed = config.save.iter().filter(|point| elapsed >= point.seconds).map(|point| point.changes).min();
        let has_failed =
            self.engine.keyspace.journal.conditions().contains(Conditions::SAVES_FAIL) && !config.save.is_empty();
        let is_due = has_failed
            || needed.is_some_and(|needed| self.engine.enter_alone().changes() - status.saved_changes >= needed);
        (is_due && has_rested(status.save, LONGEST_PAUSE)).then_some(Task::Save)
    }

    /// Says whether it succeeded.
    fn run(&mut self, task: Task) -> bool {
        let engine = self.engine.clone();
        let (_turn, started) = (engine.snapshot_turn.lock(), engine.now());
        self.engine.board.update(|status| {
            let job = status.job_mut(task);
            (job.is_wanted, job.running_since, job.started) = (false, Some(started), job.started + 1);
        });
        let (outcome, name) = match task {
            Task::Save => (self.save(), "Saving the snapshot"),
            Task::Rewrite => (self.rewrite(), "Rewriting the append-only file"),
        };
        let (ended, error) = (self.engine.now(), outcome.as_ref().err());
        let was_cancelled = error
            .and_then(|error| error.downcast_ref::<io::Error>())
            .is_some_and(|error| error.kind() == ErrorKind::Interrupted);
        match error {
            None => info!("{name} took {:.3} s", started.until(ended).as_secs_f64()),
            Some(_) if was_cancelled => info!("{name} was cancelled"),
            Some(error) => warn!("{name} failed: {error:#}"),
        }
        // A failure that somebody waits for is theirs to deal with.
        let is_unattended = !(was_cancelled || self.is_shutting_down || self.engine.board.status().save_is_awaited);
        if task == Task::Save && (error.is_none() || is_unattended) {
            self.engine.keyspace.journal.set_condition(Conditions::SAVES_FAIL, error.is_some());
        }
        self.engine.board.update(|status| {
            let job = status.job_mut(task);
            (job.running_since, job.begun, job.ended) = (None, job.started, job.started);
            (job.last_end, job.last_duration) = (ended, Some(started.until(ended)));
            job.failures_in_a_row = if error.is_some() { job.failures_in_a_row + 1 } else { 0 };
            (status.keys_written, status.keys_to_write, status.save_is_outdated) = (0, 0, false);
            status.save_is_awaited &= status.save.is_wanted;
        });
        outcome.is_ok()
    }

    fn save(&mut self) -> Result<()> {
        self.directory.make_writable()?;
        let (config, is_logged) = (self.engine.config(), self.engine.log.status().is_on);
        let path = config.dir.join(&config.dbfilename);
        self.stamp.generation += u64::from(!is_logged);
        let (changes, _) = self.write_snapshot(Task::Save, &path, |db| db.changes())?;
        self.engine.board.update(|status| (status.saved_changes, status.last_save) = (changes, self.engine.now()));
        // A log that has ended is now out of date, if this is the snapshot that a restart would find.
        if !is_logged && self.manifest.is_some() && path == self.directory.dump_path {
            self.commit(None).context("cannot remove the old append-only file")?;
        }
        Ok(())
    }

    /// Starts a new segment and writes a base for it. Until that is done, the older files and the new segment together
    /// are the log.
    pub(super) fn rewrite(&mut self) -> Result<()> {
        self.directory.make_writable()?;
        let (log, status) = (self.engine.log.clone(), self.engine.log.status());
        // A failed commit may or may not have happened, and no record may be written while there is no manifest.
        self.commit(self.manifest.clone())?;
        let (segment, manifest) = self.next_segment()?;
        if let Some(current) = self.manifest.clone().filter(|_| status.is_on) {
            self.commit(Some(Manifest { last: manifest.last, ..current }))?;
        }
        let (number, path) = (manifest.first, self.directory.base_path(manifest.first));
        let outcome = self.write_snapshot(Task::Rewrite, &path, |_| log.rotate(segment)).and_then(|(offset, size)| {
            self.commit(Some(Manifest { offset, ..manifest }))?;
            log.rebase(offset, size);
            Ok(())
        });
        if outcome.is_err() && !status.is_on {
            let _alone = self.engine.enter_alone();
            log.stop();
            self.stamp.generation = number;
        }
        self.stop_unwanted_log();
        outcome
    }

    /// An empty segment, and the manifest of a log that starts with it.
    pub(super) fn next_segment(&mut self) -> io::Result<(Segment, Manifest)> {
        let (lineage, number) = (self.stamp.lineage, self.stamp.generation + 1);
        let segment = self.directory.create_segment(lineage, number)?;
        let imported = self.imported.clone();
        Ok((segment, Manifest { lineage, imported, has_base: true, first: number, last: number, offset: 0 }))
    }

    pub(super) fn commit(&mut self, manifest: Option<Manifest>) -> io::Result<()> {
        self.directory.commit(manifest.as_ref())?;
        self.stamp.generation = self.stamp.generation.max(manifest.as_ref().map_or(0, |manifest| manifest.last));
        self.manifest = manifest;
        Ok(())
    }

    /// `at_moment` runs under the gate as the snapshot begins. Returns what it gave, and the file's size.
    fn write_snapshot(&self, task: Task, path: &Path, at_moment: impl FnOnce(&mut Db) -> u64) -> Result<(u64, u64)> {
        let (engine, mut given) = (&*self.engine, 0);
        let size = self.directory.disk.replace(path, |file| {
            let mut db = engine.enter_alone();
            let snapshot = db.begin_snapshot().ok_or_else(|| io::Error::other("another snapshot is under way"))?;
            given = at_moment(&mut db);
            let mut fields = state::fields(engine, &db);
            fields.push(("ctime".into(), (db.now() / 1000).to_string().into()));
            fields.extend(self.stamp.fields().into_iter().filter(|_| task == Task::Save));
            drop(db);
            engine.board.update(|status| {
                (status.job_mut(task).begun, status.keys_to_write) = (status.job(task).started, snapshot.key_count());
            });
            let mut stint_start = Instant::now();
            let proceed = |keys_written| {
                if stint_start.elapsed() > STINT {
                    engine.board.update(|status| status.keys_written = keys_written);
                    std::thread::yield_now();
                    stint_start = Instant::now();
                }
                let status = engine.board.status();
                self.is_shutting_down || status.shutdown.is_none() && !status.save_is_outdated
            };
            rdb::save(snapshot, Walk::Beside(&engine.keyspace), &engine.config(), &fields, file, proceed)?;
            // A restart prefers the log, so a power cut must not leave that behind the snapshot.
            if task == Task::Save {
                engine.log.sync();
            }
            Ok(())
        });
        Ok((given, size.with_context(|| format!("cannot write {}", path.display()))?))
    }

    fn stop_unwanted_log(&self) {
        let log = &self.engine.log;
        if !self.engine.config().appendonly && log.status().is_on {
            log.seal();
            let _alone = self.engine.enter_alone();
            log.stop();
        }
    }

    /// No reply leaves meanwhile, so nothing is acknowledged that the files will lack.
    fn shut_down(&mut self, options: Shutdown) {
        let Some(options) = self.engine.await_replicas(options) else {
            return self.engine.board.update(|status| status.failed_shutdowns += 1);
        };
        let (config, log) = (self.engine.config(), self.engine.log.clone());
        let must_save = options.save.unwrap_or(!config.save.is_empty());
        if must_save {
            // A long script may have the gate. Until it ends, those who could kill it must get their replies.
            drop(self.engine.enter_alone());
        }
        log.set_paused(true);
        self.is_shutting_down = true;
        let is_logged =
            !config.appendonly || log.status().is_sound || options.save == Some(false) || self.run(Task::Rewrite);
        let is_saved = !must_save || self.run(Task::Save);
        if is_logged && is_saved || options.force {
            log.seal();
            self.engine.stop();
        } else {
            warn!("Errors trying to shut down: the server goes on. SHUTDOWN NOSAVE or FORCE stops it regardless");
            log.set_paused(false);
            self.engine.unpause(PausedBy::Shutdown);
            self.is_shutting_down = false;
            self.engine.board.update(|status| status.failed_shutdowns += 1);
        }
    }
}
