//! Start-up: reading the data, and only then making the directory ready for more.

use std::io;

use anyhow::{Context, Result, ensure};
use tracing::{info, warn};

use super::Keeper;
use super::loader::{LoadedLog, Loader};
use super::survey::{Dump, Source, Survey};
use crate::config::Origin;
use crate::engine::{feeds, state};
use crate::keyspace::Conditions;
use crate::storage::{File, Manifest};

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
