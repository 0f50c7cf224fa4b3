//! The data directory: its lock, and the names and lives of the log's files.

use std::io::{self, ErrorKind, IoSlice, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tracing::warn;

use super::disk::with_suffix;
use super::{Disk, Flaw, Lock, Manifest, Segment, Token};
use crate::config::Config;

pub struct Directory {
    pub disk: Arc<dyn Disk>,
    /// `dir` as it was at start-up.
    pub path: PathBuf,
    pub dump_path: PathBuf,
    pub log_dir: PathBuf,
    /// What the names in `log_dir` start with.
    pub(super) prefix: String,
    lock: Option<Lock>,
    is_writable: bool,
}

impl Directory {
    /// Servers that only read a directory can share it.
    pub fn lock(disk: Arc<dyn Disk>, config: &Config, for_writing: bool) -> Result<Directory> {
        let (path, prefix) = (config.dir.clone(), config.appendfilename.clone());
        let (dump_path, log_dir) = (path.join(&config.dbfilename), path.join(&config.appenddirname));
        let mut directory = Directory { disk, path, dump_path, log_dir, prefix, lock: None, is_writable: false };
        directory.relock(for_writing)?;
        Ok(directory)
    }

    pub fn make_writable(&mut self) -> Result<()> {
        if self.is_writable { Ok(()) } else { self.relock(true).inspect_err(|_| _ = self.relock(false)) }
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.log_dir.join(format!("{}.keybell.toml", self.prefix))
    }

    pub fn base_path(&self, number: u64) -> PathBuf {
        self.log_dir.join(format!("{}.{number}.keybell.rdb", self.prefix))
    }

    pub fn read_manifest(&self) -> Result<Option<Manifest>> {
        let path = self.manifest_path();
        let cannot_read = || format!("cannot read {}", path.display());
        if let Some(file) = self.disk.open_if_present(&path).with_context(cannot_read)? {
            return Manifest::decode(&file.excerpt(0, u64::MAX)?).with_context(cannot_read);
        }
        // No record is written before there is a manifest.
        for (_, stray) in self.own_files()?.iter().filter(|(_, path)| path.extension() == Some("aof".as_ref())) {
            let is_empty = self.disk.open(stray, false)?.size()? <= Segment::HEADER_LEN;
            ensure!(is_empty, "{} holds records, but {} is missing", stray.display(), path.display());
        }
        Ok(None)
    }

    /// Whether the log has never held anything.
    pub fn is_blank(&self, manifest: &Manifest) -> bool {
        let is_empty = |segment: &Segment| segment.size == Segment::HEADER_LEN;
        !manifest.has_base && self.open_segments(manifest, false).is_ok_and(|segments| segments.iter().all(is_empty))
    }

    /// Makes the log what `manifest` says, or nothing, and then removes the files that are no part of it.
    pub fn commit(&self, manifest: Option<&Manifest>) -> io::Result<()> {
        self.create_log_dir()?;
        self.disk.replace(&self.manifest_path(), |file| file.write_all(Manifest::encode(manifest).as_bytes()))?;
        self.sweep(manifest);
        Ok(())
    }

    /// Removes files of the log that `manifest` does not list.
    pub fn sweep(&self, manifest: Option<&Manifest>) {
        let is_listed = |number: u64, path: &Path| {
            manifest.is_some_and(|log| {
                log.numbers().contains(&number) && path == self.segment_path(number)
                    || path == self.base_path(log.first)
            })
        };
        for (number, path) in self.own_files().unwrap_or_default() {
            if !is_listed(number, &path)
                && let Err(error) = self.disk.remove(&path)
            {
                warn!(?path, %error, "Cannot remove a file that the log no longer needs");
            }
        }
    }

    fn create_log_dir(&self) -> io::Result<()> {
        self.disk.create_dir(&self.log_dir)?;
        self.disk.sync_dir(&self.path)
    }

    pub fn create_segment(&self, lineage: Token, number: u64) -> io::Result<Segment> {
        let (path, header) = (self.segment_path(number), Segment::header(lineage, number));
        self.create_log_dir()?;
        let file = self.disk.recreate(&path)?;
        file.write_all(&mut [IoSlice::new(&header)], 0)?;
        file.sync()?;
        self.disk.sync_dir(&self.log_dir)?;
        Ok(Segment::new(path, file, Segment::HEADER_LEN, &header))
    }

    pub fn open_segments(&self, manifest: &Manifest, writable: bool) -> Result<Vec<Segment>> {
        let open = |number| {
            let (path, header) = (self.segment_path(number), Segment::header(manifest.lineage, number));
            let file = self.disk.open(&path, writable).with_context(|| format!("cannot open {}", path.display()))?;
            if file.excerpt(0, Segment::HEADER_LEN)? != header {
                bail!("{} is damaged at offset 0: its header is not that of this log", path.display());
            }
            Ok(Segment::new(path, Arc::clone(&file), file.size()?, &header))
        };
        manifest.numbers().map(open).collect()
    }

    /// Ends the log at a flaw. Later segments go first, so that a crash leaves the flaw to be found again.
    pub fn cut(&self, segments: &mut [Segment], flaw: &Flaw) -> io::Result<()> {
        for (index, segment) in segments.iter_mut().enumerate().skip(flaw.segment).rev() {
            segment.size = if index == flaw.segment { flaw.at } else { Segment::HEADER_LEN };
            segment.file.truncate(segment.size)?;
            segment.file.sync()?;
        }
        Ok(())
    }

    /// Copies the segments that a cut at `flaw` would change, and returns the copies' names.
    pub fn keep_originals(&self, segments: &[Segment], flaw: &Flaw) -> io::Result<Vec<PathBuf>> {
        let keep = |segment: &Segment| {
            let path = self.free_name(&with_suffix(&segment.path, ".original"))?;
            self.disk.copy(&*segment.file, &path).map(|_| path)
        };
        segments[flaw.segment..].iter().map(keep).collect()
    }

    /// Removes the snapshot that a process was writing when it ended.
    pub fn remove_draft(&self) {
        if self.is_writable {
            // Usually there is none.
            let _ = self.disk.remove(&with_suffix(&self.dump_path, ".tmp"));
        }
    }

    /// `wanted`, with a number after it if that is taken.
    pub(super) fn free_name(&self, wanted: &Path) -> io::Result<PathBuf> {
        let taken = self.disk.list(wanted.parent().ok_or(ErrorKind::InvalidInput)?)?;
        let mut names =
            [wanted.to_owned()].into_iter().chain((2..).map(|n: u64| with_suffix(wanted, &format!("-{n}"))));
        Ok(names.find(|path| !taken.iter().any(|name| path.file_name() == Some(name))).expect("the names never end"))
    }

    fn segment_path(&self, number: u64) -> PathBuf {
        self.base_path(number).with_extension("aof")
    }

    /// Every segment, base and unfinished base, with its number.
    fn own_files(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let names = match self.disk.list(&self.log_dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            names => names?,
        };
        let number = |name: &str| {
            let (number, kind) = name.strip_prefix(&self.prefix)?.strip_prefix('.')?.split_once(".keybell.")?;
            number.parse().ok().filter(|_| ["aof", "rdb", "rdb.tmp"].contains(&kind))
        };
        Ok(names.iter().filter_map(|name| Some((number(name.to_str()?)?, self.log_dir.join(name)))).collect())
    }

    fn relock(&mut self, for_writing: bool) -> Result<()> {
        self.lock = None;
        let dir = self.path.display();
        self.lock = Some(self.disk.lock(&self.path, for_writing).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => anyhow!("another keybell is using the directory {dir}: give each its own --dir"),
            _ => anyhow!("cannot lock the directory {dir}: {error}"),
        })?);
        self.is_writable = for_writing;
        Ok(())
    }
}
