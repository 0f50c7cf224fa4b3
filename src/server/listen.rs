//! Listening sockets, and the admission of what they accept.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{self, Poll, ready};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tracing::{info, warn};

use super::connection;
use crate::config::Config;
use crate::engine::{Engine, Peer};

/// After running out of descriptors, accepting again at once would only spin.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);
const LONG_LOAD: u64 = 1 << 20;

/// Dropping this removes the Unix socket's file.
pub struct Listeners {
    unix_path: Option<PathBuf>,
}

pub fn start(engine: &Arc<Engine>) -> Result<Listeners> {
    let config = engine.config();
    let tcp = bind_all(&config)?;
    let unix_path = (!config.unixsocket.is_empty()).then(|| std::path::absolute(&config.unixsocket)).transpose()?;
    ensure!(!tcp.is_empty() || unix_path.is_some(), "there is nothing to listen on: check port, bind and unixsocket");
    let unix = unix_path.as_ref().map(|path| bind_unix(&config).with_context(|| format!("cannot listen on {path:?}")));
    let unix = unix.transpose()?;
    for listener in tcp {
        let settings = Arc::clone(engine);
        tokio::spawn(accept_all(Arc::clone(engine), move |cx| {
            let (stream, address) = ready!(listener.poll_accept(cx))?;
            Poll::Ready(prepare_tcp(&stream, address, &settings.config()).map(|peer| (peer, stream)))
        }));
    }
    if let Some(listener) = unix {
        let address = format!("{}:0", config.unixsocket);
        let peer = Peer { local_address: address.clone(), address, fd: 0, is_local: true, is_unix: true };
        tokio::spawn(accept_all(Arc::clone(engine), move |cx| {
            listener.poll_accept(cx).map_ok(|(stream, _)| (Peer { fd: stream.as_raw_fd(), ..peer.clone() }, stream))
        }));
    }
    Ok(Listeners { unix_path })
}

/// Logs the lines that people's tools wait for.
pub fn announce(config: &Config) {
    if config.port != 0 {
        info!(port = config.port, "Ready to accept connections tcp");
    }
    if !config.unixsocket.is_empty() {
        info!(path = config.unixsocket, "Ready to accept connections unix");
    }
}

impl Drop for Listeners {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.unix_path.as_ref().map(fs::remove_file) {
            warn!(%error, "Cannot remove the Unix socket");
        }
    }
}

async fn accept_all<S>(engine: Arc<Engine>, mut accept: impl FnMut(&mut task::Context) -> Poll<io::Result<(Peer, S)>>)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    // A short load is better waited for than answered with LOADING.
    engine.board.until(|status| status.loading.is_none_or(|loading| loading.loaded_bytes >= LONG_LOAD)).await;
    loop {
        match std::future::poll_fn(&mut accept).await {
            Ok((peer, stream)) => _ = tokio::spawn(connection::serve(Arc::clone(&engine), stream, peer)),
            Err(error) if matches!(error.kind(), ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset) => {}
            Err(error) => {
                warn!(%error, "Cannot accept a connection");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
}

fn bind_all(config: &Config) -> Result<Vec<TcpListener>> {
    let mut listeners = Vec::new();
    for address in config.bind.iter().filter(|_| config.port != 0) {
        match bind_tcp(address.trim_start_matches('-'), config) {
            Ok(listener) => listeners.push(listener),
            // A leading hyphen marks an address that the machine need not have.
            Err(error) if address.starts_with('-') && error.kind() != ErrorKind::AddrInUse => {
                info!(address, %error, "Skipped an optional address");
            }
            Err(error) => return Err(error).context(format!("cannot listen on {address:?}, port {}", config.port)),
        }
    }
    Ok(listeners)
}

fn bind_tcp(host: &str, config: &Config) -> io::Result<TcpListener> {
    let address = match host {
        "*" => SocketAddr::new(Ipv4Addr::UNSPECIFIED.into(), config.port),
        "::*" => SocketAddr::new(Ipv6Addr::UNSPECIFIED.into(), config.port),
        // As in Redis, a name stands for its IPv4 address.
        _ => {
            (host, config.port).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or(ErrorKind::AddrNotAvailable)?
        }
    };
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(config.tcp_backlog.try_into().unwrap_or(i32::MAX))?;
    TcpListener::from_std(socket.into())
}

fn bind_unix(config: &Config) -> io::Result<UnixListener> {
    let path = &config.unixsocket;
    // A killed server leaves its socket behind. Any other kind of file is not ours to remove.
    if fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket()) {
        fs::remove_file(path)?;
    }
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.bind(&socket2::SockAddr::unix(path)?)?;
    if config.unixsocketperm != 0 {
        fs::set_permissions(path, Permissions::from_mode(config.unixsocketperm))?;
    }
    socket.listen(config.tcp_backlog.try_into().unwrap_or(i32::MAX))?;
    UnixListener::from_std(socket.into())
}

fn prepare_tcp(stream: &TcpStream, address: SocketAddr, config: &Config) -> io::Result<Peer> {
    stream.set_nodelay(true)?;
    if config.tcp_keepalive > 0 {
        // The kernel takes no longer time than this.
        let idle = config.tcp_keepalive.min(i16::MAX as u64);
        let keepalive = TcpKeepalive::new().with_time(Duration::from_secs(idle)).with_retries(3);
        SockRef::from(stream).set_tcp_keepalive(&keepalive.with_interval(Duration::from_secs(idle.div_ceil(3))))?;
    }
    Ok(Peer {
        address: address.to_string(),
        local_address: stream.local_addr()?.to_string(),
        fd: stream.as_raw_fd(),
        is_local: [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()].contains(&address.ip()),
        is_unix: false,
    })
}
