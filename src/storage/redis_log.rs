//! Redis's append-only files, which keybell takes over: a directory with a manifest, or one file before Redis 7.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bumpalo::Bump;

use super::disk::with_suffix;
use super::{Directory, File, Token};
use crate::protocol::request::{self, Limits, Stop};
use crate::text::words::split;

const CHUNK: usize = 1 << 20;

pub struct RedisLog {
    /// The manifest, or the one file.
    pub path: PathBuf,
    /// In the order of loading. Each holds a snapshot, or commands, or a snapshot and then commands.
    pub files: Vec<(PathBuf, Arc<dyn File>)>,
}

impl RedisLog {
    pub fn find(directory: &Directory) -> Result<Option<RedisLog>> {
        let path = directory.log_dir.join(format!("{}.manifest", directory.prefix));
        let Some(manifest) = directory.disk.open_if_present(&path)? else {
            let path = directory.path.join(&directory.prefix);
            let file = directory.disk.open_if_present(&path)?;
            return Ok(file.map(|file| RedisLog { files: vec![(path.clone(), file)], path }));
        };
        let names =
            listed(&manifest.excerpt(0, u64::MAX)?).with_context(|| format!("cannot read {}", path.display()))?;
        let open = |name: Vec<u8>| {
            let path = directory.log_dir.join(OsStr::from_bytes(&name));
            let file = directory.disk.open(&path, false).with_context(|| format!("cannot open {}", path.display()))?;
            Ok((path, file))
        };
        Ok(Some(RedisLog { path, files: names.into_iter().map(open).collect::<Result<_>>()? }))
    }

    /// Redis takes no lock. If it ran on after its log had been set aside, its next start would find no data.
    pub fn ensure_stopped(&self, directory: &Directory) -> Result<()> {
        let Some((path, _)) = self.files.last() else { return Ok(()) };
        let Some(process) = directory.disk.writer_of(path) else { return Ok(()) };
        bail!("process {process} is still writing {}: stop that server, or choose another --dir", path.display())
    }

    pub fn fingerprint(&self) -> io::Result<Token> {
        Token::fingerprint(self.files.iter().map(|(_, file)| &**file))
    }

    /// Moves it where Redis will not load it, and returns where. The first rename is the one that counts.
    ///
    /// A `rival` snapshot is kept there too, because only file times said that it was the older, and the next save
    /// replaces it.
    pub fn set_aside(&self, directory: &Directory, rival: Option<&Path>) -> io::Result<PathBuf> {
        let (disk, home) = (&directory.disk, self.path.parent().unwrap_or(Path::new("/")));
        let aside = directory.free_name(&with_suffix(&home.join(&directory.prefix), ".from-redis"))?;
        disk.create_dir(&aside)?;
        disk.sync_dir(home)?;
        if let Some(rival) = rival {
            let kept = aside.join(rival.file_name().unwrap_or_default());
            disk.link(rival, &kept).or_else(|_| disk.copy(&*disk.open(rival, false)?, &kept).map(drop))?;
        }
        for path in
            [&self.path].into_iter().chain(self.files.iter().map(|(path, _)| path).filter(|&path| *path != self.path))
        {
            disk.rename(path, &aside.join(path.file_name().unwrap_or_default()))?;
            disk.sync_dir(&aside)?;
            disk.sync_dir(home)?;
        }
        Ok(aside)
    }
}

/// The base and then the increments that a manifest names. Each line is pairs of a key and a value.
fn listed(manifest: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut names = Vec::new();
    let lines = manifest.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with(b"#")) {
        let words = split(line).unwrap_or_default();
        let field =
            |key: &[u8]| words.chunks_exact(2).find(|pair| pair[0].eq_ignore_ascii_case(key)).map(|pair| &pair[1][..]);
        match (field(b"file").filter(|name| !name.contains(&b'/')), field(b"type")) {
            (Some(name), Some(b"b")) => names.insert(0, name.to_vec()),
            (Some(name), Some(b"i")) => names.push(name.to_vec()),
            (Some(_), Some(b"h")) => {}
            _ => bail!("it has a line that names no file of the log: {}", line.escape_ascii()),
        }
    }
    Ok(names)
}

/// Gives `apply` the commands that start at offset `at` of a file, in runs of whole transactions. Returns the offset
/// of an unfinished end, if there is one.
pub fn read_commands(
    mut file: impl Read,
    mut at: u64,
    mut apply: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Option<u64>> {
    let mut buffer = Vec::new();
    // Doubling keeps the work linear, however long a transaction is.
    while file.by_ref().take(CHUNK.max(buffer.len()) as u64).read_to_end(&mut buffer)? > 0 {
        let len = whole_units(&mut buffer, at)?;
        apply(&buffer[..len]).with_context(|| format!("in the commands from offset {at}"))?;
        buffer.drain(..len);
        at += len as u64;
    }
    Ok((!buffer.is_empty()).then_some(at))
}

/// The length of the whole units that start `bytes`. Annotations are blanked, which makes them empty requests.
fn whole_units(bytes: &mut [u8], offset: u64) -> Result<usize> {
    let (mut at, mut whole, mut in_transaction, arena) = (0, 0, false, Bump::new());
    while at < bytes.len() {
        if bytes[at] == b'#' {
            let Some(len) = memchr::memchr(b'\n', &bytes[at..]) else { break };
            bytes[at..at + len].fill(b' ');
        }
        let (mut words, place) = (Vec::new(), offset + at as u64);
        ensure!(matches!(bytes[at], b'*' | b' '), "it is damaged at offset {place}: no command starts there");
        match request::parse(&bytes[at..], Limits::NONE, &arena, &mut words) {
            Ok(len) => at += len,
            Err(Stop::Incomplete(_)) => break,
            Err(Stop::Invalid(error)) => bail!("it is damaged at offset {place}: {}", error.text().escape_ascii()),
        }
        let is = |name: &[u8]| words.first().is_some_and(|word| word.eq_ignore_ascii_case(name));
        in_transaction = is(b"MULTI") || in_transaction && !is(b"EXEC");
        if !in_transaction {
            whole = at;
        }
    }
    Ok(whole)
}
