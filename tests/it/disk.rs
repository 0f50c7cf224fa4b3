//! A file system in memory that can lose its power, fill up and fail.
//!
//! A power cut keeps what was synced. Of the rest it keeps any of the changes to names, and for each sector of a file
//! any of the states that it went through.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind, IoSlice};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use keybell::storage::{Disk, File, Lock};
use parking_lot::{Mutex, RwLock};

/// The directory that a new disk has.
pub const DIR: &str = "/data";
const SECTOR: usize = 512;

/// Clones are the same disk.
#[derive(Clone, Default)]
pub struct SimulatedDisk {
    state: Arc<Mutex<State>>,
    watcher: Arc<RwLock<Option<Arc<Watcher>>>>,
}

type Watcher = dyn Fn(Step, &Path) -> io::Result<()> + Send + Sync;

/// Something that changes the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Create,
    Write,
    Truncate,
    Sync,
    Rename,
    Remove,
    SyncDir,
}

#[derive(Clone, Default)]
struct State {
    names: Names,
    synced_names: Names,
    /// Each happens whole or not at all.
    unsynced_names: Vec<Vec<(PathBuf, Option<Node>)>>,
    files: Vec<Inode>,
    /// How many more bytes fit, if that is limited.
    room: Option<usize>,
}

type Names = BTreeMap<PathBuf, Node>;

#[derive(Clone, Copy)]
enum Node {
    Dir,
    File(usize),
}

#[derive(Clone, Default)]
struct Inode {
    bytes: Vec<u8>,
    synced: Vec<u8>,
    unsynced: Vec<Edit>,
}

#[derive(Clone)]
enum Edit {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

impl SimulatedDisk {
    /// What the next process would find if the one that uses this disk were killed now.
    pub fn kill(&self) -> SimulatedDisk {
        SimulatedDisk::holding(State { room: None, ..self.state.lock().clone() })
    }

    /// One of the things that the next process might find if the power were cut now. Seed 0 keeps the least.
    pub fn power_cut(&self, seed: u64) -> SimulatedDisk {
        let (state, mut rng) = (self.state.lock(), Rng::with_seed(seed));
        let mut names = state.synced_names.clone();
        state.unsynced_names.iter().filter(|_| seed > 0 && rng.bool()).for_each(|change| assign(&mut names, change));
        let all = names.clone();
        names.retain(|path, _| path.ancestors().take_while(|&dir| dir != DIR).all(|dir| all.contains_key(dir)));
        let remains =
            |file: &Inode| Inode::holding(if seed == 0 { file.synced.clone() } else { file.remains(&mut rng) });
        let files = state.files.iter().map(remains).collect();
        SimulatedDisk::holding(State { synced_names: names.clone(), names, files, ..State::default() })
    }

    /// Has `watcher` called before each step. An error from it fails the step.
    pub fn watch(&self, watcher: impl Fn(Step, &Path) -> io::Result<()> + Send + Sync + 'static) {
        *self.watcher.write() = Some(Arc::new(watcher));
    }

    pub fn stop_watching(&self) {
        *self.watcher.write() = None;
    }

    /// Limits how many more bytes can be written.
    pub fn set_room(&self, room: Option<usize>) {
        self.state.lock().room = room;
    }

    /// By their paths within [`DIR`].
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let state = self.state.lock();
        let file = |(path, node): (&PathBuf, &Node)| match *node {
            Node::File(inode) => {
                Some((path.strip_prefix(DIR).ok()?.to_str()?.into(), state.files[inode].bytes.clone()))
            }
            Node::Dir => None,
        };
        state.names.iter().filter_map(file).collect()
    }

    /// A disk that holds these files safely.
    pub fn with_files(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> SimulatedDisk {
        let mut state = State::default();
        for (name, bytes) in files {
            let path = Path::new(DIR).join(name);
            let dirs = path.ancestors().skip(1).take_while(|&dir| dir != DIR);
            state.names.extend(dirs.map(|dir| (dir.into(), Node::Dir)));
            state.names.insert(path, Node::File(state.files.len()));
            state.files.push(Inode::holding(bytes));
        }
        SimulatedDisk::holding(State { synced_names: state.names.clone(), ..state })
    }

    fn holding(state: State) -> SimulatedDisk {
        SimulatedDisk { state: Arc::new(Mutex::new(state)), watcher: Arc::default() }
    }

    fn step(&self, step: Step, path: &Path) -> io::Result<()> {
        let watcher = self.watcher.read().clone();
        watcher.map_or(Ok(()), |watcher| watcher(step, path))
    }

    fn handle(&self, path: &Path, inode: usize, writable: bool) -> Arc<dyn File> {
        Arc::new(Handle { disk: self.clone(), path: path.into(), inode, writable })
    }
}

impl Disk for SimulatedDisk {
    fn open(&self, path: &Path, writable: bool) -> io::Result<Arc<dyn File>> {
        match self.state.lock().find(path)? {
            Node::File(inode) => Ok(self.handle(path, inode, writable)),
            Node::Dir => Err(ErrorKind::IsADirectory.into()),
        }
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        self.step(Step::Create, path)?;
        let mut state = self.state.lock();
        state.find(path.parent().expect("a directory"))?;
        if state.find(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let inode = state.files.len();
        state.files.push(Inode::default());
        state.change(vec![(path.into(), Some(Node::File(inode)))]);
        Ok(self.handle(path, inode, true))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.step(Step::Rename, from)?;
        let mut state = self.state.lock();
        let node = state.find(from)?;
        state.change(vec![(from.into(), None), (to.into(), Some(node))]);
        Ok(())
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.step(Step::Create, to)?;
        let mut state = self.state.lock();
        let node = state.find(from)?;
        state.change(vec![(to.into(), Some(node))]);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.state.lock().find(path)?;
        self.step(Step::Remove, path)?;
        self.state.lock().change(vec![(path.into(), None)]);
        Ok(())
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        if self.state.lock().find(path).is_err() {
            self.step(Step::Create, path)?;
            self.state.lock().change(vec![(path.into(), Some(Node::Dir))]);
        }
        Ok(())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        let state = self.state.lock();
        state.find(dir)?;
        let inside = state.names.keys().filter(|path| path.parent() == Some(dir));
        Ok(inside.filter_map(|path| Some(path.file_name()?.into())).collect())
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.step(Step::SyncDir, dir)?;
        let State { synced_names, unsynced_names, .. } = &mut *self.state.lock();
        for change in unsynced_names.extract_if(.., |change| change.iter().any(|(path, _)| path.parent() == Some(dir)))
        {
            assign(synced_names, &change);
        }
        Ok(())
    }

    fn lock(&self, _: &Path, _: bool) -> io::Result<Lock> {
        Ok(Box::new(()))
    }
}

struct Handle {
    disk: SimulatedDisk,
    /// As it was opened.
    path: PathBuf,
    inode: usize,
    writable: bool,
}

impl File for Handle {
    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.state.lock().files[self.inode].bytes.len() as u64)
    }

    fn modified(&self) -> io::Result<SystemTime> {
        Ok(UNIX_EPOCH)
    }

    fn read(&self, into: &mut [u8], at: u64) -> io::Result<usize> {
        let state = self.disk.state.lock();
        io::Read::read(&mut state.files[self.inode].bytes.get(at as usize..).unwrap_or_default(), into)
    }

    fn write(&self, parts: &[IoSlice], at: u64) -> io::Result<usize> {
        self.disk.step(Step::Write, &self.path)?;
        let mut bytes = parts.iter().map(|part| &**part).collect::<Vec<_>>().concat();
        if let Some(room) = &mut self.disk.state.lock().room {
            bytes.truncate(Some(*room).filter(|&room| room > 0).ok_or(ErrorKind::StorageFull)?);
            *room -= bytes.len();
        }
        let count = bytes.len();
        self.edit(Edit::Write(at as usize, bytes));
        Ok(count)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.disk.step(Step::Truncate, &self.path)?;
        self.edit(Edit::Truncate(size as usize));
        Ok(())
    }

    /// As on Linux, a sync that fails forgets what it should have stored, and the next one does not try that again.
    fn sync(&self) -> io::Result<()> {
        let outcome = self.disk.step(Step::Sync, &self.path);
        let Inode { synced, unsynced, .. } = &mut self.disk.state.lock().files[self.inode];
        unsynced.drain(..).filter(|_| outcome.is_ok()).for_each(|edit| edit.apply(synced));
        outcome
    }
}

impl Handle {
    fn edit(&self, edit: Edit) {
        assert!(self.writable, "{} was opened only for reading", self.path.display());
        let file = &mut self.disk.state.lock().files[self.inode];
        edit.apply(&mut file.bytes);
        file.unsynced.push(edit);
    }
}

impl State {
    fn find(&self, path: &Path) -> io::Result<Node> {
        if path == Path::new(DIR) { Ok(Node::Dir) } else { Ok(*self.names.get(path).ok_or(ErrorKind::NotFound)?) }
    }

    fn change(&mut self, change: Vec<(PathBuf, Option<Node>)>) {
        assign(&mut self.names, &change);
        self.unsynced_names.push(change);
    }
}

fn assign(names: &mut Names, change: &[(PathBuf, Option<Node>)]) {
    for (path, node) in change {
        match node {
            Some(node) => names.insert(path.clone(), *node),
            None => names.remove(path),
        };
    }
}

impl Inode {
    fn holding(bytes: Vec<u8>) -> Inode {
        Inode { synced: bytes.clone(), bytes, unsynced: Vec::new() }
    }

    /// The file as it was at some moment since its last sync, perhaps cut short, with some sectors older than that.
    fn remains(&self, rng: &mut Rng) -> Vec<u8> {
        let after = |edits: usize| {
            let mut bytes = self.synced.clone();
            self.unsynced[..edits].iter().for_each(|edit| edit.apply(&mut bytes));
            bytes
        };
        let edits = rng.usize(..=self.unsynced.len());
        let (mut bytes, mut older) = (after(edits), after(rng.usize(..=edits)));
        if rng.bool() {
            bytes.truncate(rng.usize(self.synced.len().min(bytes.len())..=bytes.len()));
        }
        older.resize(bytes.len(), 0);
        let odds = rng.u8(..4);
        for (sector, older) in bytes.chunks_mut(SECTOR).zip(older.chunks(SECTOR)).filter(|_| rng.u8(..4) < odds) {
            sector.copy_from_slice(older);
        }
        bytes
    }
}

impl Edit {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Edit::Write(at, bytes) => {
                file.resize(file.len().max(at + bytes.len()), 0);
                file[*at..][..bytes.len()].copy_from_slice(bytes);
            }
            Edit::Truncate(size) => file.resize(*size, 0),
        }
    }
}
