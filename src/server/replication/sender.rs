//! A primary's end of a link: a snapshot if need be, then the stream, while the replica says how far it is.

use std::convert::Infallible;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bumpalo::Bump;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::link::killed;
use super::spool::{self, Part, Piece};
use crate::engine::{Client, Engine};
use crate::keyspace::StreamId;
use crate::protocol::Args;
use crate::protocol::request::{self, Limits, Stop};
use crate::replication::{Handshake, Phase, Replica, Request};
use crate::server::limits::OutputWatch;

const KEEPALIVE: Duration = Duration::from_secs(1);
const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// A replica has only short things to say.
const LONGEST_REQUEST: usize = 64 * 1024;

/// Carries the stream on a connection that has asked for it. `input` is what that has sent since.
pub async fn serve(
    engine: &Arc<Engine>,
    stream: impl AsyncRead + AsyncWrite,
    client: &Client,
    handshake: &Handshake,
    input: Vec<u8>,
) {
    let (sender, (from, to)) = (Sender { engine, client, handshake }, tokio::io::split(stream));
    let outcome = tokio::select! {
        biased;
        () = killed(client) => Ok(()),
        Err(error) = sender.listen(from, input) => Err(error),
        Err(error) = sender.enforce_limits() => Err(error),
        outcome = sender.send(to) => outcome,
    };
    match outcome {
        Ok(()) => info!(client = client.peer.address, "Closed a replica's link"),
        Err(error) => warn!(client = client.peer.address, "Lost a replica: {error:#}"),
    }
}

struct Sender<'a> {
    engine: &'a Arc<Engine>,
    client: &'a Client,
    handshake: &'a Handshake,
}

impl Sender<'_> {
    async fn send(&self, mut socket: impl AsyncWrite + Unpin) -> Result<()> {
        if self.handshake.request != Some(Request::Resume) {
            self.send_snapshot(&mut socket).await?;
            if self.handshake.wants_only_snapshot {
                return Ok(socket.shutdown().await?);
            }
            self.advance_to(Phase::Online);
            if self.handshake.reads_marked_end {
                // The replica looks for the mark at the end of what it has read, so nothing may follow that yet.
                let has_loaded = |replica: &Replica| replica.client == self.client.id && replica.acknowledged.is_some();
                self.engine.replication.until(|status| status.replicas.iter().any(has_loaded).then_some(())).await;
            }
        }
        let (journal, mut records) = (&self.engine.keyspace.journal, Vec::new());
        loop {
            poll_fn(|cx| journal.poll_unread(self.client.id, cx.waker())).await;
            // The clients that are ready have their turns first, so that one write carries all their records.
            tokio::task::yield_now().await;
            let Some(logged_to) = journal.read(self.client.id, &mut records) else { return Ok(()) };
            self.await_log(logged_to).await;
            self.write(&mut socket, &records).await?;
            records.clear();
        }
    }

    async fn send_snapshot(&self, socket: &mut (impl AsyncWrite + Unpin)) -> Result<()> {
        let mut parts = spool::order(self.engine, self.client.id, self.handshake);
        let Part::Start { position, logged_to } = self.next_part(&mut parts, socket).await? else { unreachable!() };
        self.await_log(logged_to).await;
        if self.handshake.request == Some(Request::Full) {
            let position = position.context("this replica has no stream to pass on")?;
            self.write(socket, format!("+FULLRESYNC {} {}\r\n", position.id.as_str(), position.offset).as_bytes())
                .await?;
        }
        if self.handshake.reads_marked_end {
            let mark = StreamId::default();
            self.write(socket, format!("$EOF:{}\r\n", mark.as_str()).as_bytes()).await?;
            while let Part::Piece(piece) = parts.recv().await.context("its snapshot was not finished")? {
                self.send_piece(socket, piece).await?;
            }
            return self.write(socket, mark.as_str().as_bytes()).await;
        }
        let mut pieces = Vec::new();
        while let Part::Piece(piece) = self.next_part(&mut parts, socket).await? {
            pieces.push(piece);
        }
        self.write(socket, format!("${}\r\n", pieces.iter().map(Piece::len).sum::<usize>()).as_bytes()).await?;
        for piece in pieces {
            self.send_piece(socket, piece).await?;
        }
        Ok(())
    }

    /// Until the snapshot starts to leave, empty lines tell the replica that it is not forgotten.
    async fn next_part(
        &self,
        parts: &mut UnboundedReceiver<Part>,
        socket: &mut (impl AsyncWrite + Unpin),
    ) -> Result<Part> {
        loop {
            let part = timeout(KEEPALIVE, parts.recv()).await;
            if !matches!(part, Ok(Some(Part::Start { .. } | Part::End))) {
                self.write(socket, b"\n").await?;
            }
            if let Ok(part) = part {
                return part.context("its snapshot was not finished");
            }
        }
    }

    async fn send_piece(&self, socket: &mut (impl AsyncWrite + Unpin), piece: Piece) -> Result<()> {
        self.advance_to(Phase::ReceivesSnapshot);
        self.write(socket, &piece.load().await?.bytes).await
    }

    async fn write(&self, socket: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> Result<()> {
        socket.write_all(bytes).await?;
        self.client.traffic.bytes_out.fetch_add(bytes.len() as u64, Relaxed);
        Ok(socket.flush().await?)
    }

    /// A replica must never have what a restart of this server would lack.
    async fn await_log(&self, offset: u64) {
        if !self.engine.log.clears(offset) {
            self.engine.log.cleared(offset, offset).await;
        }
    }

    fn advance_to(&self, phase: Phase) {
        self.note(|replica| replica.phase = phase);
    }

    /// Records a sign of life.
    fn note(&self, edit: impl FnOnce(&mut Replica)) {
        let now = self.engine.now();
        self.client.traffic.last_active.store(now.millis(), Relaxed);
        self.engine.replication.update_replica(self.client.id, now, |replica| {
            replica.heard_at = now;
            edit(replica);
        });
    }

    /// Takes acknowledgements. Anything else is only a sign of life, since a reply would corrupt the stream.
    async fn listen(&self, mut socket: impl AsyncRead + Unpin, mut input: Vec<u8>) -> Result<Infallible> {
        loop {
            while let Some(len) = self.hear(&input)? {
                input.drain(..len);
            }
            ensure!(input.len() <= LONGEST_REQUEST, "it sent a request that is too long");
            input.reserve(1024);
            let count = socket.read_buf(&mut input).await?;
            ensure!(count > 0, "it closed the connection");
            self.client.traffic.bytes_in.fetch_add(count as u64, Relaxed);
        }
    }

    /// Returns the length of the request, if a whole one is there.
    fn hear(&self, input: &[u8]) -> Result<Option<usize>> {
        let (arena, mut words) = (Bump::new(), Vec::new());
        let len = match request::parse(input, Limits::NONE, &arena, &mut words) {
            Ok(len) => len,
            Err(Stop::Incomplete(_)) => return Ok(None),
            Err(Stop::Invalid(error)) => bail!("{}", error.text().escape_ascii()),
        };
        let mut args = Args::new(&words, 0);
        let is_replconf = args.accept("REPLCONF");
        let mut offset = |name| u64::try_from((is_replconf && args.accept(name)).then(|| args.int())?.ok()?).ok();
        let (acknowledged, synced) = (offset("ACK"), offset("FACK"));
        self.note(|replica| {
            replica.acknowledged = replica.acknowledged.max(acknowledged);
            replica.synced = replica.synced.max(synced);
        });
        Ok(Some(len))
    }

    async fn enforce_limits(&self) -> Result<Infallible> {
        let (engine, id, mut watch) = (self.engine, self.client.id, OutputWatch::default());
        loop {
            sleep(CHECK_INTERVAL).await;
            let (config, unread) = (engine.config(), engine.keyspace.journal.history(|history| history.unread(id)));
            let unread = unread.unwrap_or(0) as usize;
            self.client.traffic.output_waiting.store(unread, Relaxed);
            // What the backlog holds anyway costs nothing.
            let counted = if unread > config.repl_backlog_size { unread } else { 0 };
            if watch.passes(config.client_output_buffer_limit.replica, counted, Instant::now()) {
                engine.clients.counters.cut_off_for_output.fetch_add(1, Relaxed);
                bail!("it is {unread} bytes behind, which is past client-output-buffer-limit");
            }
            let owes_word = |replica: &&Replica| match replica.phase {
                Phase::AwaitsSnapshot => false,
                Phase::ReceivesSnapshot => true,
                Phase::Online => self.handshake.request != Some(Request::Legacy),
            };
            let status = engine.replication.status();
            let heard_at = status
                .replicas
                .iter()
                .find(|replica| replica.client == id)
                .filter(owes_word)
                .map(|replica| replica.heard_at);
            let silence = heard_at.map_or(0, |time| time.until(engine.now()).as_secs());
            ensure!(silence <= config.repl_timeout, "it was silent for longer than repl-timeout");
        }
    }
}
