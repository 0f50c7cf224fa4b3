//! The set of listening sockets, which follows the settings, and the tasks that accept on them.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{self, Poll, ready};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use sd_notify::NotifyState;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::task::AbortHandle;
use tracing::{info, warn};

use super::tls::{self, Handshakes};
use super::{connection, metrics, service, sockets};
use crate::config::Config;
use crate::engine::{Engine, Peer};

/// After running out of descriptors, accepting again at once would only spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
/// More than a task accepts before the runtime makes it yield.
const FEW_DESCRIPTORS: usize = 1024;
const LONG_LOAD: u64 = 1 << 20;

/// Dropping this removes the Unix socket's file.
pub struct Listeners {
    unix_path: Option<PathBuf>,
}

pub fn start(engine: &Arc<Engine>) -> Result<Listeners> {
    let config = engine.config();
    let mut ports = Ports { engine: Arc::clone(engine), runtime: Handle::current(), open: Vec::new() };
    ports.follow(&config, false)?;
    let unix_path = (!config.unixsocket.is_empty()).then(|| std::path::absolute(&config.unixsocket)).transpose()?;
    ensure!(
        ports.open.iter().any(|listener| listener.endpoint.service != Service::Metrics) || unix_path.is_some(),
        "there is nothing to listen on: check port, tls-port, bind and unixsocket"
    );
    if let Some(path) = &unix_path {
        let listener = sockets::bind_unix(&config).with_context(|| format!("cannot listen on {path:?}"))?;
        let (address, engine) = (format!("{}:0", config.unixsocket), Arc::clone(engine));
        let peer = Peer { local_address: address.clone(), address, is_local: true, is_unix: true, ..Peer::default() };
        tokio::spawn(async move {
            answering(&engine).await;
            loop {
                let (stream, _) = accept(|cx| listener.poll_accept(cx)).await;
                let peer = Peer { fd: stream.as_raw_fd(), ..peer.clone() };
                tokio::spawn(connection::serve(Arc::clone(&engine), stream, peer));
                make_room(&engine).await;
            }
        });
    }
    if ports.open.iter().any(Listener::is_open_to_others) && engine.is_protected() {
        warn!(
            "Protected mode refuses clients from other machines and containers. To let them in, set a password \
             (KEYBELL_PASSWORD or --requirepass), or, if the network is trusted, give --protected-mode no"
        );
    }
    let ports = Mutex::new(ports);
    engine.on_new_settings(move |config| ports.lock().change(config));
    Ok(Listeners { unix_path })
}

/// Logs the lines that people's tools wait for, and tells the service manager.
pub fn announce(config: &Config) {
    service::notify(config, NotifyState::Ready);
    if config.port != 0 {
        info!(port = config.port, "Ready to accept connections tcp");
    }
    if config.tls_port != 0 {
        info!(port = config.tls_port, "Ready to accept connections tls");
    }
    if !config.unixsocket.is_empty() {
        info!(path = config.unixsocket, "Ready to accept connections unix");
    }
}

/// Waits until clients are let in. A short load is better waited for than answered with LOADING.
pub async fn answering(engine: &Engine) {
    engine.board.until(|status| status.loading.is_none_or(|loading| loading.loaded_bytes >= LONG_LOAD)).await;
}

impl Drop for Listeners {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.unix_path.as_ref().map(fs::remove_file) {
            warn!(%error, "Cannot remove the Unix socket");
        }
    }
}

/// The TCP listeners.
struct Ports {
    engine: Arc<Engine>,
    runtime: Handle,
    open: Vec<Listener>,
}

#[derive(Clone, PartialEq)]
struct Endpoint {
    service: Service,
    /// As `bind` has it.
    address: String,
    port: u16,
}

#[derive(Clone, Copy, PartialEq)]
enum Service {
    Plain,
    Tls,
    Metrics,
}

/// Dropping it closes the socket at once, so that the port can be bound again.
struct Listener {
    endpoint: Endpoint,
    socket: Arc<Mutex<Option<TcpListener>>>,
    task: AbortHandle,
}

impl Ports {
    /// Listens as the new settings say, or else as before.
    fn change(&mut self, config: &Config) -> Result<()> {
        let old = self.engine.config();
        if endpoints(config) == endpoints(&old) {
            return Ok(());
        }
        self.follow(config, true).inspect_err(|_| {
            if let Err(error) = self.follow(&old, false) {
                warn!("Cannot listen as before: {error:#}");
            }
        })
    }

    /// Settings that are `pending` are not yet in force, and no client is accepted until they are.
    fn follow(&mut self, config: &Config, is_pending: bool) -> Result<()> {
        let _runtime = self.runtime.enter();
        let mut wanted = endpoints(config);
        self.open.retain(|listener| wanted.contains(&listener.endpoint));
        wanted.retain(|endpoint| self.open.iter().all(|listener| listener.endpoint != *endpoint));
        for endpoint in wanted {
            let Endpoint { address, port, .. } = &endpoint;
            match sockets::bind_tcp(address.trim_start_matches('-'), *port, config) {
                Ok(socket) => self.open.push(Listener::start(&self.engine, endpoint, socket, is_pending)?),
                // A leading hyphen marks an address that the machine need not have.
                Err(error) if address.starts_with('-') && error.kind() != ErrorKind::AddrInUse => {
                    info!(address, %error, "Skipped an optional address");
                }
                Err(error) => return Err(error).context(format!("cannot listen on {address:?}, port {port}")),
            }
        }
        Ok(())
    }
}

fn endpoints(config: &Config) -> Vec<Endpoint> {
    let mut endpoints = Vec::new();
    let metrics_bind = if config.metrics_bind.is_empty() { &config.bind } else { &config.metrics_bind };
    for (service, addresses, port) in [
        (Service::Plain, &config.bind, config.port),
        (Service::Tls, &config.bind, config.tls_port),
        (Service::Metrics, metrics_bind, config.metrics_port),
    ] {
        let addresses = addresses.iter().filter(|_| port != 0).cloned();
        endpoints.extend(addresses.map(|address| Endpoint { service, address, port }));
    }
    endpoints
}

impl Listener {
    fn start(engine: &Arc<Engine>, endpoint: Endpoint, socket: TcpListener, is_pending: bool) -> io::Result<Listener> {
        let socket = Arc::new(Mutex::new(Some(socket)));
        let (shared, engine, mut settings) = (Arc::clone(&socket), Arc::clone(engine), engine.config_changes());
        let mut admit = admission(endpoint.service, Arc::clone(&engine))?;
        let task = tokio::spawn(async move {
            if is_pending {
                drop(settings.changed().await);
            }
            if endpoint.service != Service::Metrics {
                answering(&engine).await;
            }
            loop {
                let (peer, stream) = accept(|cx| {
                    let (stream, address) =
                        ready!(shared.lock().as_ref().map_or(Poll::Pending, |s| s.poll_accept(cx)))?;
                    Poll::Ready(sockets::prepare_tcp(&stream, address, &engine.config()).map(|peer| (peer, stream)))
                })
                .await;
                admit(stream, peer);
                make_room(&engine).await;
            }
        });
        Ok(Listener { endpoint, socket, task: task.abort_handle() })
    }

    fn is_open_to_others(&self) -> bool {
        let address = self.socket.lock().as_ref().and_then(|socket| socket.local_addr().ok());
        self.endpoint.service != Service::Metrics && address.is_some_and(|address| !address.ip().is_loopback())
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.task.abort();
        self.socket.lock().take();
    }
}

/// What is done with each connection.
fn admission(service: Service, engine: Arc<Engine>) -> io::Result<Box<dyn FnMut(TcpStream, Peer) + Send>> {
    Ok(match service {
        Service::Plain => {
            Box::new(move |stream, peer| _ = tokio::spawn(connection::serve(Arc::clone(&engine), stream, peer)))
        }
        Service::Metrics => Box::new(move |stream, _| metrics::serve(Arc::clone(&engine), stream)),
        Service::Tls => {
            let handshakes = Handshakes::new()?;
            Box::new(move |stream, peer| handshakes.start(&engine, stream, peer))
        }
    })
}

/// Keeps descriptors free for files, between one connection and the next.
async fn make_room(engine: &Engine) {
    let config = engine.config();
    let spare = config.client_capacity.saturating_sub(engine.clients.count());
    tls::limit_handshakes(config.maxclients, spare);
    // Whoever is turned away, or gives way, frees a descriptor only when its task has run.
    if spare < FEW_DESCRIPTORS {
        tokio::task::yield_now().await;
    }
}

async fn accept<T>(mut poll: impl FnMut(&mut task::Context) -> Poll<io::Result<T>>) -> T {
    loop {
        match std::future::poll_fn(&mut poll).await {
            Ok(accepted) => return accepted,
            Err(error) if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
            Err(error) => {
                warn!(%error, "Cannot accept a connection");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
}
