//! The TLS port's handshakes, and the stream that they lead to.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::runtime::{self, Handle, Runtime};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tracing::debug;

use super::connection;
use super::strangers::Strangers;
use crate::config::common_name;
use crate::engine::{Engine, Peer};

const PATIENCE: Duration = Duration::from_secs(10);
const FEWEST_PENDING: usize = 1024;

static PENDING: Strangers = Strangers::new();

/// Unfinished handshakes give way as clients of any port take the descriptors.
pub fn limit_handshakes(maxclients: usize, spare_descriptors: usize) {
    PENDING.keep_to(maxclients.max(FEWEST_PENDING).min(spare_descriptors / 2 + 2));
}

/// A handshake's signatures take as long as thousands of commands, so handshakes have threads of their own.
pub struct Handshakes {
    threads: Option<Runtime>,
}

impl Handshakes {
    pub fn new() -> io::Result<Handshakes> {
        let count = Handle::current().metrics().num_workers().div_ceil(2);
        let threads =
            runtime::Builder::new_multi_thread().worker_threads(count).thread_name("tls").enable_time().build()?;
        Ok(Handshakes { threads: Some(threads) })
    }

    /// Shakes hands, and then serves the client on the caller's runtime.
    pub fn start(&self, engine: &Arc<Engine>, stream: TcpStream, mut peer: Peer) {
        let (config, engine, workers) = (engine.config(), Arc::clone(engine), Handle::current());
        let (Some(threads), Some(tls)) = (&self.threads, config.tls.as_ref().and_then(|tls| tls.incoming.clone()))
        else {
            return;
        };
        let names_user = config.tls_auth_clients_user == "CN";
        let handshake = threads.spawn(async move {
            let handshake = tokio::time::timeout(PATIENCE, TlsAcceptor::from(tls).accept(stream));
            match handshake.await.unwrap_or(Err(ErrorKind::TimedOut.into())) {
                Ok(stream) => {
                    let chain = stream.get_ref().1.peer_certificates().filter(|_| names_user);
                    peer.certificate_name = chain.and_then(|chain| common_name(chain.first()?)).map(Vec::from);
                    workers.spawn(connection::serve(engine, Encrypted(Box::new(stream)), peer));
                }
                Err(error) => debug!(client = peer.address, %error, "A TLS handshake failed"),
            }
        });
        PENDING.add(handshake.abort_handle());
    }
}

impl Drop for Handshakes {
    fn drop(&mut self) {
        // Dropping a runtime waits for its threads, which a task may not do.
        if let Some(threads) = self.threads.take() {
            threads.shutdown_background();
        }
    }
}

/// A TLS stream that begins and ends as a plain one does.
struct Encrypted(Box<TlsStream<TcpStream>>);

impl AsyncRead for Encrypted {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        match Pin::new(&mut self.0).poll_read(cx, buffer) {
            // Many clients hang up without TLS's farewell. Requests carry their own lengths, so a cut one never runs.
            Poll::Ready(Err(error)) if error.kind() == ErrorKind::UnexpectedEof => Poll::Ready(Ok(())),
            outcome => outcome,
        }
    }
}

impl AsyncWrite for Encrypted {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(cx, slices)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}

impl Drop for Encrypted {
    /// Says farewell, if the socket takes it at once.
    fn drop(&mut self) {
        let _ = Pin::new(self).poll_shutdown(&mut Context::from_waker(Waker::noop()));
    }
}
