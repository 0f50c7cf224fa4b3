//! What a data directory holds, and which of it is the data.

use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow};

use crate::config::Config;
use crate::rdb::{self, Summary};
use crate::storage::redis_log::RedisLog;
use crate::storage::{Directory, File, Manifest, Token};

const LINEAGE: &str = "keybell-lineage";
const GENERATION: &str = "keybell-generation";

pub struct Survey {
    pub manifest: Option<Manifest>,
    pub dump: Option<Dump>,
    pub redis_log: Option<RedisLog>,
}

/// The file that `dbfilename` names.
pub struct Dump {
    pub path: PathBuf,
    pub file: Arc<dyn File>,
    pub fingerprint: Token,
    header: Summary,
}

/// What places one of keybell's snapshots among the files beside it.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub lineage: Token,
    /// That of the log's last segment while the log is on, and higher once it has been off.
    pub generation: u64,
}

#[derive(Clone, Copy)]
pub enum Source<'s> {
    Nothing,
    Log(&'s Manifest),
    Dump(&'s Dump),
    RedisLog(&'s RedisLog),
}

impl Survey {
    pub fn take(directory: &Directory, config: &Config) -> Result<Survey> {
        let path = &directory.dump_path;
        let dump = Dump::open(directory, config).with_context(|| format!("cannot read {}", path.display()))?;
        let redis_log = RedisLog::find(directory)?;
        redis_log.iter().try_for_each(|log| log.ensure_stopped(directory))?;
        Ok(Survey { manifest: directory.read_manifest()?, dump, redis_log })
    }

    /// The newest data, unless there are files of which neither follows from the other.
    pub fn source(&self, directory: &Directory) -> Result<Source<'_>> {
        let Survey { manifest, dump, redis_log } = self;
        let Some(manifest) = manifest.as_ref().filter(|manifest| !directory.is_blank(manifest)) else {
            return Ok(match (dump, redis_log) {
                (Some(dump), Some(log)) if dump.stamp().is_some() => {
                    return Err(conflict(&log.path, &dump.path, &dump.path.display().to_string()));
                }
                (Some(dump), Some(log)) if dump.is_later_than(log)? => Source::Dump(dump),
                (_, Some(log)) => Source::RedisLog(log),
                (Some(dump), None) => Source::Dump(dump),
                (None, None) => manifest.as_ref().map_or(Source::Nothing, Source::Log),
            });
        };
        let own = directory.manifest_path();
        let all_own = format!("the files *.keybell.* in {}", directory.log_dir.display());
        if let Some(log) = redis_log
            && !manifest.imported.contains(&log.fingerprint()?)
        {
            return Err(conflict(&log.path, &own, &all_own));
        }
        let Some(dump) = dump.as_ref().filter(|dump| !manifest.imported.contains(&dump.fingerprint)) else {
            return Ok(Source::Log(manifest));
        };
        match dump.stamp().filter(|stamp| stamp.lineage == manifest.lineage) {
            Some(stamp) if stamp.generation > manifest.last => Ok(Source::Dump(dump)),
            Some(_) => Ok(Source::Log(manifest)),
            None => Err(conflict(&dump.path, &own, &all_own)),
        }
    }

    /// Of the files that a new log would take the place of.
    pub fn fingerprints(&self) -> Result<Vec<Token>> {
        let log = self.redis_log.as_ref().map(RedisLog::fingerprint).transpose()?;
        Ok(self.dump.iter().map(|dump| dump.fingerprint).chain(log).collect())
    }
}

fn conflict(foreign: &Path, own: &Path, all_own: &str) -> anyhow::Error {
    let (foreign, own) = (foreign.display(), own.display());
    anyhow!(
        "{foreign} was neither written nor imported by the keybell whose data is in {own}, so it is unclear which to \
         load. To keep keybell's data, move {foreign} away. To load that file instead, move {all_own} away"
    )
}

impl Dump {
    fn open(directory: &Directory, config: &Config) -> Result<Option<Dump>> {
        let path = &directory.dump_path;
        let Some(file) = directory.disk.open_if_present(path)? else { return Ok(None) };
        let header = rdb::header(&mut BufReader::new(file.reader(0)), config);
        Ok(Some(Dump { path: path.into(), fingerprint: Token::fingerprint([&*file])?, header, file }))
    }

    pub fn stamp(&self) -> Option<Stamp> {
        Some(Stamp { lineage: self.field(LINEAGE)?, generation: self.field(GENERATION)? })
    }

    /// Redis began it after its last write to the log, so either both hold the same or the log was off.
    fn is_later_than(&self, log: &RedisLog) -> Result<bool> {
        let begun = self.field("ctime").and_then(|seconds| UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
        log.files.iter().try_fold(true, |is_later, (_, file)| Ok(is_later && Some(file.modified()?) < begun))
    }

    fn field<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        str::from_utf8(self.header.aux(name)?).ok()?.parse().ok()
    }
}

impl Stamp {
    pub fn fields(self) -> [(String, Vec<u8>); 2] {
        [(LINEAGE, self.lineage.to_string()), (GENERATION, self.generation.to_string())]
            .map(|(name, value)| (name.into(), value.into()))
    }
}
