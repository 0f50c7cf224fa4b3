//! Snapshots on their way to replicas.
//!
//! A snapshot that is read slowly holds writers up, so it is written at full speed whatever the replicas take. What
//! they are not ready for waits in a nameless file. Replicas that ask while one is being written share the next.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tracing::warn;

use crate::engine::{Engine, state};
use crate::keyspace::{Position, Snapshot, Walk};
use crate::memory::Exemption;
use crate::rdb;
use crate::replication::Handshake;

const PIECE: usize = 256 * 1024;
const PIECES_IN_MEMORY: usize = 64;

/// A snapshot is a `Start`, its pieces, and an `End`. One that has failed just stops.
#[derive(Clone)]
pub enum Part {
    /// The position is missing if there is no stream to go with it. Nothing may leave before the log is at `logged_to`.
    Start {
        position: Option<Position>,
        logged_to: u64,
    },
    Piece(Piece),
    End,
}

#[derive(Clone)]
pub enum Piece {
    InMemory(Arc<Held>),
    InFile { file: Arc<File>, at: u64, len: usize },
}

pub struct Held {
    pub bytes: Vec<u8>,
    _place: Option<OwnedSemaphorePermit>,
    _exemption: Exemption,
}

struct Order {
    client: u64,
    handshake: Handshake,
    parts: mpsc::UnboundedSender<Part>,
}

/// Those that wait for the next snapshot. A process serves one engine.
static ORDERS: Mutex<Vec<Order>> = Mutex::new(Vec::new());

/// Has a snapshot made for a replica, which also becomes a reader of the stream from its moment on.
pub fn order(engine: &Arc<Engine>, client: u64, handshake: &Handshake) -> mpsc::UnboundedReceiver<Part> {
    let (engine, (parts, receiver)) = (Arc::clone(engine), mpsc::unbounded_channel());
    ORDERS.lock().push(Order { client, handshake: handshake.clone(), parts });
    tokio::task::spawn_blocking(move || {
        let _turn = engine.snapshot_turn.lock();
        let orders = take_like_orders();
        if let Some(Err(error)) = (!orders.is_empty()).then(|| fill(&engine, &orders)) {
            warn!(%error, "A snapshot for a replica was not finished");
        }
    });
    receiver
}

fn take_like_orders() -> Vec<Order> {
    let (mut orders, contents) =
        (ORDERS.lock(), |order: &Order| (order.handshake.omits_keys, order.handshake.omits_functions));
    orders.retain(|order| !order.parts.is_closed());
    let wanted = orders.first().map(contents);
    orders.extract_if(.., |order| Some(contents(order)) == wanted).collect()
}

fn fill(engine: &Engine, orders: &[Order]) -> io::Result<()> {
    let followers = || orders.iter().filter(|order| !order.handshake.wants_only_snapshot);
    let (mut db, omits_keys) = (engine.enter_alone(), orders[0].handshake.omits_keys);
    let snapshot = if omits_keys { Some(Snapshot::empty(db.now())) } else { db.begin_snapshot() };
    let snapshot = snapshot.ok_or_else(|| io::Error::other("another snapshot is under way"))?;
    let position = if followers().next().is_some() { engine.share_from_here(&mut db) } else { db.position() };
    for (order, position) in followers().zip(position.iter().cycle()) {
        engine.replication.start_reading(order.client, *position);
    }
    let (mut fields, logged_to) = (state::fields(engine, &db), engine.keyspace.journal.end());
    // Without the keys, the data is not what that position stands for.
    fields.retain(|(name, _)| !(omits_keys && name.starts_with("repl-")));
    fields.retain(|(name, _)| !(orders[0].handshake.omits_functions && name == rdb::LIBRARY_FIELD));
    drop(db);

    let config = engine.config();
    let places = Arc::new(Semaphore::new(PIECES_IN_MEMORY));
    let mut spool = Spool { orders, piece: Vec::new(), places, dir: config.dir.clone(), file: None, file_len: 0 };
    spool.send(Part::Start { position, logged_to });
    let is_wanted = |_| orders.iter().any(|order| !order.parts.is_closed()) && !engine.is_stopping();
    rdb::save(snapshot, Walk::Beside(&engine.keyspace), &config, &fields, &mut spool, is_wanted)?;
    spool.flush()?;
    spool.send(Part::End);
    Ok(())
}

struct Spool<'o> {
    orders: &'o [Order],
    piece: Vec<u8>,
    places: Arc<Semaphore>,
    dir: PathBuf,
    /// Made when it is first needed. `Some(None)` means that it has failed.
    file: Option<Option<Arc<File>>>,
    file_len: u64,
}

impl Spool<'_> {
    fn send(&self, part: Part) {
        self.orders.iter().for_each(|order| _ = order.parts.send(part.clone()));
    }

    fn spill(&mut self) -> Option<Piece> {
        let open = || tempfile::tempfile_in(&self.dir).or_else(|_| tempfile::tempfile()).map(Arc::new);
        let file = match &self.file {
            Some(file) => Ok(Arc::clone(file.as_ref()?)),
            None => open(),
        };
        let (at, len) = (self.file_len, self.piece.len());
        let written = file.and_then(|file| file.write_all_at(&self.piece, at).map(|()| file));
        let warn =
            |error: &_| warn!(%error, "Cannot put a snapshot for a slow replica in a file: keeping it in memory");
        let file = self.file.insert(written.inspect_err(warn).ok()).clone()?;
        self.file_len += len as u64;
        self.piece.clear();
        Some(Piece::InFile { file, at, len })
    }
}

impl Write for Spool<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = bytes.len().min(PIECE - self.piece.len());
        self.piece.reserve_exact(PIECE - self.piece.len());
        self.piece.extend_from_slice(&bytes[..len]);
        if self.piece.len() == PIECE {
            self.flush()?;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.piece.is_empty() {
            let _place = Arc::clone(&self.places).try_acquire_owned().ok();
            let piece = _place.is_none().then(|| self.spill()).flatten().unwrap_or_else(|| {
                let (bytes, _exemption) = (std::mem::take(&mut self.piece), Exemption::new(PIECE));
                Piece::InMemory(Arc::new(Held { bytes, _place, _exemption }))
            });
            self.send(Part::Piece(piece));
        }
        Ok(())
    }
}

impl Piece {
    pub fn len(&self) -> usize {
        match self {
            Piece::InMemory(held) => held.bytes.len(),
            Piece::InFile { len, .. } => *len,
        }
    }

    pub async fn load(self) -> io::Result<Arc<Held>> {
        match self {
            Piece::InMemory(held) => Ok(held),
            Piece::InFile { file, at, len } => {
                let mut held = Held { bytes: vec![0; len], _place: None, _exemption: Exemption::new(len) };
                tokio::task::spawn_blocking(move || file.read_exact_at(&mut held.bytes, at).map(|()| Arc::new(held)))
                    .await?
            }
        }
    }
}
