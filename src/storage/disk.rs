//! All that persistence asks of a file system, as traits, so that tests can cut the power and fill the disk.

use std::ffi::OsString;
use std::io::{self, BufReader, ErrorKind, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

/// Syncing a long file as it grows keeps the log's own syncs from queueing behind all of it.
const SYNC_EVERY: u64 = 2 << 20;
const COPY_STEP: usize = 256 * 1024;

/// A new, renamed or removed name may be undone by a power cut until `sync_dir`.
pub trait Disk: Send + Sync {
    fn open(&self, path: &Path, writable: bool) -> io::Result<Arc<dyn File>>;
    /// Makes a file that only its owner may read. The name must be free.
    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Gives a file a second name.
    fn link(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Succeeds if it exists already.
    fn create_dir(&self, path: &Path) -> io::Result<()>;
    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>>;
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
    /// Fails with [`ErrorKind::WouldBlock`] if another holder is in the way.
    fn lock(&self, dir: &Path, exclusive: bool) -> io::Result<Lock>;
    /// A process that has the file open for writing, if one can be seen.
    fn writer_of(&self, _path: &Path) -> Option<u32> {
        None
    }
}

/// Held until it is dropped.
pub type Lock = Box<dyn Send + Sync>;

/// What is written may be lost in a power cut, in any part, until `sync`.
pub trait File: Send + Sync + 'static {
    fn size(&self) -> io::Result<u64>;
    fn modified(&self) -> io::Result<SystemTime>;
    fn read(&self, into: &mut [u8], at: u64) -> io::Result<usize>;
    /// May write only the start of `parts`.
    fn write(&self, parts: &[IoSlice], at: u64) -> io::Result<usize>;
    fn truncate(&self, size: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

impl dyn Disk {
    pub fn open_if_present(&self, path: &Path) -> io::Result<Option<Arc<dyn File>>> {
        match self.open(path, false) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// As `create`, in place of whatever an interrupted attempt has left.
    pub fn recreate(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        match self.remove(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => self.create(path),
        }
    }

    /// Whatever happens, `path` holds either what it did before or all that `fill` writes.
    pub fn replace(&self, path: &Path, fill: impl FnOnce(&mut Writer) -> io::Result<()>) -> io::Result<u64> {
        let draft = with_suffix(path, ".tmp");
        let mut writer = Writer { file: self.recreate(&draft)?, at: 0 };
        if let Err(error) = fill(&mut writer).and_then(|()| writer.file.sync()).and_then(|()| self.rename(&draft, path))
        {
            // If this fails too, the next attempt removes it.
            let _ = self.remove(&draft);
            return Err(error);
        }
        self.sync_dir(path.parent().ok_or(ErrorKind::InvalidInput)?)?;
        Ok(writer.at)
    }

    /// As `replace`, with the bytes of `source`.
    pub fn copy(&self, source: &dyn File, path: &Path) -> io::Result<u64> {
        self.replace(path, |copy| io::copy(&mut BufReader::with_capacity(COPY_STEP, source.reader(0)), copy).map(drop))
    }
}

impl dyn File + '_ {
    pub fn write_all(&self, mut parts: &mut [IoSlice], mut at: u64) -> io::Result<()> {
        while !parts.is_empty() {
            match self.write(parts, at) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => {
                    IoSlice::advance_slices(&mut parts, count);
                    at += count as u64;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn reader(&self, at: u64) -> Reader<'_> {
        Reader { file: self, at }
    }

    /// Up to `most` bytes.
    pub fn excerpt(&self, at: u64, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut io::Read::take(self.reader(at), most), &mut bytes)?;
        Ok(bytes)
    }
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub struct Reader<'f> {
    file: &'f dyn File,
    at: u64,
}

impl io::Read for Reader<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.file.read(into, self.at).inspect(|&count| self.at += count as u64)
    }
}

/// Writes a file from its start, unbuffered.
pub struct Writer {
    file: Arc<dyn File>,
    at: u64,
}

impl io::Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (before, count) = (self.at, self.file.write(&[IoSlice::new(bytes)], self.at)?);
        self.at += count as u64;
        if self.at / SYNC_EVERY > before / SYNC_EVERY {
            self.file.sync()?;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
