//! One connection's task: it moves bytes between the socket and the engine, and never waits for only one of
//! reading, writing and mail.

use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Buf;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{Instant, Sleep, timeout};
use tracing::{debug, warn};

use super::busy;
use super::limits::{Backlog, OutputWatch};
use super::{migrate, replication};
use crate::clock::Time;
use crate::engine::{Engine, Next, Peer, Session};
use crate::memory;
use crate::protocol::{Output, Reply};

/// The room for a read starts small and doubles, up to the larger size, while reads fill it.
const FIRST_READ: usize = 2 * 1024;
const LARGEST_READ: usize = 128 * 1024;
const MOST_GROWTH: usize = 7;
/// With this much output unsent, requests wait in the input buffer, which has a limit of its own.
const PAUSE_AT_OUTPUT: usize = 128 << 20;
/// Less output than this, which the socket takes at once, is not worth checking against the limits.
const SMALL_OUTPUT: usize = 16 * 1024;
const LIMIT_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_SLICES: usize = 256;
const MAX_INPUT_BEFORE_AUTH: usize = 1 << 20;

pub async fn serve(engine: Arc<Engine>, mut stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer) {
    let mut reply = Reply::default();
    let session = match engine.connect(peer) {
        Ok(session) => session,
        Err(refusal) => {
            reply.error(refusal.text());
            // The client is turned away whether or not it hears why.
            let _ = stream.write_all_buf(&mut reply.output).await;
            return drop(stream.flush().await);
        }
    };
    let mut connection = Connection {
        engine: &engine,
        stream,
        session,
        reply,
        input: Vec::new(),
        consumed: 0,
        read_size: FIRST_READ,
        input_ended: false,
        next: Next::Input,
        is_cleared: false,
        output_watch: OutputWatch::default(),
        wait_timer: None,
        limit_timer: None,
    };
    if let Err(error) = connection.converse().await {
        debug!(client = connection.session.client.peer.address, %error, "Lost a connection");
    } else if let Some(handshake) = connection.session.handshake.as_ref().filter(|said| said.request.is_some()) {
        let (client, input) = (&connection.session.client, connection.input.split_off(connection.consumed));
        Box::pin(replication::serve(&engine, &mut connection.stream, client, handshake, input)).await;
    }
    while connection.session.has_many_subscriptions() {
        engine.shed_subscriptions(&mut connection.session, engine.keyspace.ticket().await);
        tokio::task::yield_now().await;
    }
    if engine.disconnect(&mut connection.session, None).is_err() {
        let ticket = engine.keyspace.ticket().await;
        engine.disconnect(&mut connection.session, Some(ticket)).expect("a ticket opens the gate");
    }
}

struct Connection<'e, S> {
    engine: &'e Engine,
    stream: S,
    session: Session,
    reply: Reply,
    input: Vec<u8>,
    consumed: usize,
    read_size: usize,
    input_ended: bool,
    next: Next,
    /// The output has just waited for the log, and may go whatever has been logged since.
    is_cleared: bool,
    output_watch: OutputWatch,
    wait_timer: Option<Pin<Box<Sleep>>>,
    limit_timer: Option<Pin<Box<Sleep>>>,
}

enum Step {
    Run,
    AwaitLog { seen: u64 },
    TimeOut,
    End,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Connection<'_, S> {
    async fn converse(&mut self) -> io::Result<()> {
        self.session.client.mailbox.attach(poll_fn(|cx| Poll::Ready(cx.waker().clone())).await);
        loop {
            match poll_fn(|cx| self.poll_step(cx)).await? {
                Step::Run => self.take_turn().await,
                Step::AwaitLog { seen } => Box::pin(self.await_log(seen)).await?,
                Step::TimeOut => {
                    if self.engine.time_out(&self.session, None).is_err() {
                        let ticket = self.engine.keyspace.ticket().await;
                        self.engine.time_out(&self.session, Some(ticket)).expect("a ticket opens the gate");
                    }
                }
                Step::End => return Ok(()),
            }
        }
    }

    async fn take_turn(&mut self) {
        let before = self.consumed;
        let has_waited = self.engine.anticipate(&self.session, &self.input[before..]);
        if has_waited {
            go_behind_ready_tasks().await;
        }
        let mut turn = self.engine.run(&mut self.session, &self.input[before..], &mut self.reply, None);
        loop {
            (self.consumed, self.next) = (self.consumed + turn.consumed, turn.next);
            if turn.outran_snapshot {
                self.engine.keyspace.snapshot_room().await;
            }
            if turn.next != Next::Ticket {
                break;
            }
            let Connection { engine, session, input, consumed, reply, .. } = self;
            turn = match busy::ticket(engine, session.migration.is_none()).await {
                Some(ticket) => engine.run(session, &input[*consumed..], reply, Some(ticket)),
                None => Box::pin(busy::visit(engine, session, input, *consumed, reply)).await,
            };
        }
        if let Some(migration) = self.session.migration.as_mut().filter(|_| self.next == Next::Migration) {
            Box::pin(migrate::send(migration, self.engine.config())).await;
            self.next = Next::Others;
        }
        if let Some(deadline) = self.session.wait_deadline() {
            let patience = self.engine.now().until(Time::from_millis(deadline.saturating_add(1)));
            self.wait_timer = Some(Box::pin(tokio::time::sleep(patience)));
        }
        // A socket that is always ready would otherwise keep the worker for many turns.
        if self.next == Next::Others || self.consumed - before > LARGEST_READ / 8 {
            tokio::task::yield_now().await;
        } else if !has_waited || !self.engine.log.has_cleared(self.engine.keyspace.journal.end()) {
            // One wait makes a burst of the replies. Only a shared write of the log is worth a second.
            go_behind_ready_tasks().await;
        }
    }

    /// Waits until the output may leave. If that takes long, the mail that piles up is held to its limits.
    async fn await_log(&mut self, mut seen: u64) -> io::Result<()> {
        let engine = self.engine;
        while timeout(LIMIT_CHECK_INTERVAL, engine.log.cleared(seen, self.reply.output.follows())).await.is_err() {
            if self.session.client.mailbox.is_closed() {
                return Ok(());
            }
            self.session.collect_mail(&mut self.reply);
            self.check_output()?;
            seen = seen.max(self.reply.output.follows());
        }
        self.is_cleared = true;
        Ok(())
    }

    /// Does all the I/O that can be done, and says what else there is to do.
    fn poll_step(&mut self, cx: &mut Context) -> Poll<io::Result<Step>> {
        if self.session.client.mailbox.is_closed() {
            return Poll::Ready(Ok(Step::End));
        }
        if std::mem::take(&mut self.is_cleared) {
            // What came meanwhile must wait for the log in its turn.
            cx.waker().wake_by_ref();
        } else {
            self.session.collect_mail(&mut self.reply);
            if self.next == Next::Answer {
                self.session.poll_deferred(cx, &mut self.reply);
            }
            let output = &self.reply.output;
            let seen = if output.is_empty() { output.follows() } else { self.engine.keyspace.journal.end() };
            if !self.engine.log.clears(seen) {
                return Poll::Ready(Ok(Step::AwaitLog { seen }));
            }
        }
        self.send(cx)?;
        // TLS holds back what the socket does not take at once.
        let is_flushed = Pin::new(&mut self.stream).poll_flush(cx)?.is_ready();
        if self.next == Next::Answer && !self.session.is_blocked() {
            (self.next, self.wait_timer) = (Next::Others, None);
        }
        let pause_at = if self.session.authenticated { PAUSE_AT_OUTPUT } else { SMALL_OUTPUT };
        let may_run = self.reply.output.remaining() < pause_at;
        while !(may_run && self.next == Next::Others) && self.next != Next::Close && self.receive(cx)? {
            if self.next == Next::Input {
                self.next = Next::Others;
            }
        }
        Poll::Ready(Ok(match self.next {
            Next::Others if may_run => Step::Run,
            Next::Answer
                if self.input_ended && self.session.deferred.as_ref().is_none_or(|reply| reply.is_open_ended) =>
            {
                Step::End
            }
            Next::Answer if is_due(&mut self.wait_timer, cx) => Step::TimeOut,
            Next::Input if self.input_ended && is_flushed && self.reply.output.is_empty() => Step::End,
            Next::Close if is_flushed && self.reply.output.is_empty() => Step::End,
            _ => return Poll::Pending,
        }))
    }

    /// Reads once, and says whether that brought anything.
    fn receive(&mut self, cx: &mut Context) -> io::Result<bool> {
        if self.input_ended {
            return Ok(false);
        }
        if self.consumed == self.input.len() {
            memory::recycle(&mut self.input);
            self.consumed = 0;
        } else if self.consumed >= self.input.len() / 2 {
            self.input.drain(..std::mem::take(&mut self.consumed));
        }
        let held = self.input.len() - self.consumed;
        let missing = self.session.progress.least_len.saturating_sub(held);
        // A long request is given its room in few steps, but never far ahead of what has really come.
        if self.input.capacity() - self.input.len() < self.read_size.min(missing + FIRST_READ) || missing == 0 {
            self.input.reserve(self.read_size + missing.min(MOST_GROWTH * held));
        }
        let Poll::Ready(count) = pin!(self.stream.read_buf(&mut self.input)).poll(cx)? else {
            let traffic = &self.session.client.traffic;
            traffic.input_waiting.store(self.input.len() - self.consumed, Relaxed);
            traffic.input_room.store(self.input.capacity() - self.input.len(), Relaxed);
            return Ok(false);
        };
        self.input_ended = count == 0;
        if count >= self.read_size {
            self.read_size = LARGEST_READ.min(2 * self.read_size);
        }
        add(&self.session.client.traffic.bytes_in, count);
        self.check_input()?;
        Ok(count > 0)
    }

    fn send(&mut self, cx: &mut Context) -> io::Result<()> {
        if self.reply.output.is_empty() {
            return Ok(());
        }
        if self.reply.output.remaining() > SMALL_OUTPUT {
            self.check_output()?;
        }
        while !self.reply.output.is_empty() {
            let output = &mut self.reply.output;
            let Poll::Ready(count) = poll_write(Pin::new(&mut self.stream), cx, output)? else { break };
            output.advance(count);
            add(&self.session.client.traffic.bytes_out, count);
            self.output_watch.note_progress(output.is_empty());
        }
        self.session.client.traffic.output_waiting.store(self.reply.output.remaining(), Relaxed);
        if self.reply.output.is_empty() {
            (self.limit_timer, self.session.unsent_mail) = (None, 0);
            return Ok(());
        }
        // Limits that depend on time must be checked even if nothing else happens.
        while self.limit_timer.is_none() || is_due(&mut self.limit_timer, cx) {
            self.limit_timer.get_or_insert_with(|| Box::pin(tokio::time::sleep(LIMIT_CHECK_INTERVAL)));
        }
        self.check_output()
    }

    fn check_input(&self) -> io::Result<()> {
        let held = self.input.len() - self.consumed + self.session.transaction.size();
        // No limit can be set lower than this.
        if held <= MAX_INPUT_BEFORE_AUTH {
            return Ok(());
        }
        let config = self.engine.config();
        if held <= config.client_query_buffer_limit && self.session.is_authenticated() {
            return Ok(());
        }
        self.engine.clients.counters.cut_off_for_input.fetch_add(1, Relaxed);
        Err(self.cut_off("client-query-buffer-limit", held))
    }

    fn check_output(&mut self) -> io::Result<()> {
        let (bytes, expiry_bytes) = (self.reply.output.remaining(), self.reply.output.expiry_len());
        let mail_bytes = self.session.unsent_mail.min(bytes).saturating_sub(expiry_bytes);
        let backlog = Backlog { bytes, expiry_bytes, mail_bytes, is_subscriber: self.session.is_subscriber() };
        let Some(limit) = self.output_watch.exceeded(backlog, &self.engine.config(), Instant::now()) else {
            return Ok(());
        };
        self.engine.clients.counters.cut_off_for_output.fetch_add(1, Relaxed);
        self.engine.clients.counters.listeners_cut_off.fetch_add((expiry_bytes > 0).into(), Relaxed);
        Err(self.cut_off(limit, bytes))
    }

    fn cut_off(&self, limit: &str, bytes: usize) -> io::Error {
        let client = &self.session.client;
        warn!(id = client.id, client = client.peer.address, limit, bytes, "Cut off a client that passed a limit");
        ErrorKind::QuotaExceeded.into()
    }
}

/// Lets the connections that are ready now run before this one sends. Replies then leave in bursts, and a client
/// with many connections is woken once for a burst, which costs the sender far less. Unlike `yield_now`, this does
/// not ask the system for more events first.
async fn go_behind_ready_tasks() {
    let mut has_yielded = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

fn poll_write(stream: Pin<&mut impl AsyncWrite>, cx: &mut Context, output: &Output) -> Poll<io::Result<usize>> {
    if output.chunk().len() == output.remaining() {
        return stream.poll_write(cx, output.chunk());
    }
    let mut slices = [IoSlice::new(&[]); MAX_SLICES];
    let count = output.chunks_vectored(&mut slices);
    stream.poll_write_vectored(cx, &slices[..count])
}

/// Polls a timer, and removes it once it has fired.
fn is_due(timer: &mut Option<Pin<Box<Sleep>>>, cx: &mut Context) -> bool {
    timer.take_if(|timer| timer.as_mut().poll(cx).is_ready()).is_some()
}

/// The counter has one writer, so it needs no atomic addition.
fn add(counter: &AtomicU64, count: usize) {
    counter.store(counter.load(Relaxed) + count as u64, Relaxed);
}
