//! The operating system's files.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, IoSlice};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::{Disk, File, Lock};

pub struct SystemDisk;

impl Disk for SystemDisk {
    fn open(&self, path: &Path, writable: bool) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(OpenOptions::new().read(true).write(writable).open(path)?))
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        fs::File::open(dir)?.sync_all()
    }

    fn lock(&self, dir: &Path, exclusive: bool) -> io::Result<Lock> {
        let dir = fs::File::open(dir)?;
        match if exclusive { dir.try_lock() } else { dir.try_lock_shared() } {
            Err(TryLockError::WouldBlock) => return Err(ErrorKind::WouldBlock.into()),
            Err(TryLockError::Error(error)) => tracing::warn!(%error, "This file system cannot lock the directory"),
            Ok(()) => {}
        }
        Ok(Box::new(dir))
    }

    /// Linux lists each process's open files as links, which are writable if the file was opened so.
    fn writer_of(&self, path: &Path) -> Option<u32> {
        let path = fs::canonicalize(path).ok()?;
        let writes_it = |link: fs::DirEntry| {
            fs::read_link(link.path()).is_ok_and(|target| target == path)
                && link.metadata().is_ok_and(|link| !link.permissions().readonly())
        };
        fs::read_dir("/proc").ok()?.flatten().find_map(|process| {
            let id = process.file_name().to_str()?.parse().ok()?;
            fs::read_dir(process.path().join("fd")).ok()?.flatten().any(writes_it).then_some(id)
        })
    }
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn modified(&self) -> io::Result<SystemTime> {
        self.metadata()?.modified()
    }

    fn read(&self, into: &mut [u8], at: u64) -> io::Result<usize> {
        self.read_at(into, at)
    }

    fn write(&self, parts: &[IoSlice], at: u64) -> io::Result<usize> {
        Ok(nix::sys::uio::pwritev(self, parts, at as i64)?)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
