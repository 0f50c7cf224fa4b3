//! A replica's connection to its primary, for a thread that may block. Every wait ends when the primary is changed,
//! when the connection is killed, or after `repl-timeout`.

use std::future::{pending, poll_fn};
use std::io::{self, BufRead, ErrorKind, Read};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::runtime::Runtime;

use crate::config::Primary;
use crate::engine::{self, Client, Engine, Peer};
use crate::keyspace::Db;
use crate::protocol::encode_command;
use crate::replication::Upstream;
use crate::server::dial::{self, Stream};

/// One read is applied with the keyspace held, so this also bounds how long a replica's clients wait.
const READ_SIZE: usize = 64 * 1024;
const LONGEST_LINE: u64 = 4096;
/// How often the primary is told that the replica is alive, and INFO of the link's progress.
pub const TICK: Duration = Duration::from_secs(1);

/// One stretch of following one primary.
pub struct Term<'a> {
    pub engine: &'a Engine,
    pub runtime: &'a Runtime,
    pub number: u64,
    pub primary: Primary,
}

pub struct Link<'a> {
    pub term: &'a Term<'a>,
    stream: Stream,
    /// How CLIENT LIST and CLIENT KILL know it.
    pub client: Arc<Client>,
    buffer: Vec<u8>,
    consumed: usize,
    heard_at: Instant,
    /// When the primary was last sent anything.
    pub spoke_at: Instant,
    /// A snapshot is being read, of which this much has come.
    pub snapshot_bytes: Option<u64>,
}

impl<'a> Term<'a> {
    /// Takes the whole keyspace, unless the term has ended.
    pub fn enter(&self) -> io::Result<Db<'a>> {
        let db = self.engine.enter_alone();
        if self.is_current() { Ok(db) } else { Err(ended()) }
    }

    pub fn is_current(&self) -> bool {
        self.engine.replication.term() == self.number && !self.engine.is_stopping()
    }

    pub fn report(&self, edit: impl FnOnce(&mut Upstream)) {
        let replication = &self.engine.replication;
        replication.update(self.engine.now(), |status| {
            status.upstream.as_mut().filter(|_| replication.term() == self.number).map(edit);
        });
    }

    /// Gives `None` once `patience` has passed, and fails if the term ends first.
    pub fn wait<T>(&self, patience: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<Option<T>> {
        let mut terms = self.engine.replication.terms();
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                outcome = tokio::time::timeout(patience, work) => outcome.ok().transpose(),
                _ = terms.wait_for(|&number| number != self.number) => Err(ended()),
            }
        })
    }

    pub fn sleep(&self, time: Duration) -> io::Result<()> {
        self.wait(time, pending::<io::Result<()>>()).map(drop)
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(self.engine.config().repl_timeout)
    }
}

impl<'a> Link<'a> {
    pub fn open(term: &'a Term<'a>) -> io::Result<Link<'a>> {
        let (engine, config, Primary { host, port }) = (term.engine, term.engine.config(), &term.primary);
        let connecting = dial::connect_to_primary(host, *port, &config);
        let stream = term.wait(term.timeout(), connecting)?.ok_or_else(silent)?;
        let peer = Peer { address: format!("{host}:{port}"), fd: -1, ..Peer::default() };
        let client = engine.clients.admit(peer, engine.now().millis(), usize::MAX).expect("there is no limit");
        client.profile.lock().link = Some(engine::Link::Primary);
        client.mailbox.attach(term.runtime.block_on(poll_fn(|cx| Poll::Ready(cx.waker().clone()))));
        let (heard_at, spoke_at) = (Instant::now(), Instant::now());
        Ok(Link { term, stream, client, buffer: Vec::new(), consumed: 0, heard_at, spoke_at, snapshot_bytes: None })
    }

    /// Sends a command whose reply is one line.
    pub fn call(&mut self, words: &[&[u8]]) -> io::Result<String> {
        self.send(words)?;
        self.read_line()
    }

    pub fn send(&mut self, words: &[&[u8]]) -> io::Result<()> {
        let mut request = Vec::new();
        encode_command(&mut request, words.iter().copied());
        self.write(&request)
    }

    /// Empty lines, which only keep the link alive, are passed over.
    pub fn read_line(&mut self) -> io::Result<String> {
        loop {
            let mut line = Vec::new();
            self.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)?;
            if !line.ends_with(b"\n") {
                return Err(io::Error::other("it does not speak Redis's protocol"));
            } else if !line.trim_ascii().is_empty() {
                return Ok(line.trim_ascii().escape_ascii().to_string().replace("\\'", "'"));
            }
        }
    }

    /// While a snapshot is being loaded, the primary takes an empty line for a sign of life.
    pub fn keep_alive(&mut self) -> io::Result<()> {
        if self.spoke_at.elapsed() >= TICK { self.write(b"\n") } else { Ok(()) }
    }

    /// What has come and has not been consumed.
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    /// Reads once, unless nothing comes within `patience`.
    pub fn receive(&mut self, patience: Duration) -> io::Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        if self.buffer.len() < READ_SIZE {
            self.buffer.shrink_to(4 * READ_SIZE);
        }
        self.buffer.reserve(READ_SIZE);
        let Link { term, stream, client, buffer, .. } = self;
        let mut limited = bytes::BufMut::limit(buffer, READ_SIZE);
        match term.wait(patience, unless_killed(client, tokio::io::AsyncReadExt::read_buf(stream, &mut limited)))? {
            Some(0) => return Err(io::Error::new(ErrorKind::ConnectionReset, "it closed the connection")),
            Some(count) => self.note_arrival(count),
            None if self.heard_at.elapsed() > term.timeout() => return Err(silent()),
            None => {}
        }
        Ok(())
    }

    fn note_arrival(&mut self, count: usize) {
        let (now, traffic) = (self.term.engine.now(), &self.client.traffic);
        traffic.bytes_in.fetch_add(count as u64, Relaxed);
        self.heard_at = Instant::now();
        self.snapshot_bytes.iter_mut().for_each(|bytes| *bytes += count as u64);
        if traffic.last_active.swap(now.millis(), Relaxed) / 100 != now.millis() / 100 {
            self.term
                .report(|upstream| (upstream.heard_at, upstream.received) = (now, self.snapshot_bytes.unwrap_or(0)));
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Link { term, stream, client, .. } = self;
        let writing = async { stream.write_all(bytes).await.and(stream.flush().await) };
        term.wait(term.timeout(), unless_killed(client, writing))?.ok_or_else(silent)?;
        self.client.traffic.bytes_out.fetch_add(bytes.len() as u64, Relaxed);
        self.spoke_at = Instant::now();
        Ok(())
    }
}

impl BufRead for Link<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.unread().is_empty() {
            if !self.term.is_current() {
                return Err(ended());
            } else if self.snapshot_bytes.is_some() {
                self.keep_alive()?;
            }
            self.receive(TICK)?;
        }
        Ok(self.unread())
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
    }
}

impl Read for Link<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = Read::read(&mut self.fill_buf()?, into)?;
        self.consume(count);
        Ok(count)
    }
}

impl Drop for Link<'_> {
    fn drop(&mut self) {
        self.term.engine.clients.remove(&self.client);
    }
}

/// Completes once the client has been killed, in the task that its mailbox wakes.
pub async fn killed(client: &Client) {
    poll_fn(|_| if client.mailbox.is_closed() { Poll::Ready(()) } else { Poll::Pending }).await;
}

async fn unless_killed<T>(client: &Client, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::select! {
        biased;
        () = killed(client) => Err(io::Error::other("CLIENT KILL closed the link")),
        outcome = work => outcome,
    }
}

fn ended() -> io::Error {
    io::Error::other("the server no longer follows it")
}

fn silent() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "it was silent for longer than repl-timeout")
}
