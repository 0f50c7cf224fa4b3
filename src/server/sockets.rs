//! Opening listening sockets, and setting up the connections that they accept.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::time::Duration;

use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::net::{TcpListener, TcpStream, UnixListener};

use crate::config::Config;
use crate::engine::Peer;

pub fn bind_tcp(host: &str, port: u16, config: &Config) -> io::Result<TcpListener> {
    let address = match host {
        "*" => SocketAddr::new(Ipv4Addr::UNSPECIFIED.into(), port),
        "::*" => SocketAddr::new(Ipv6Addr::UNSPECIFIED.into(), port),
        // As in Redis, a name stands for its IPv4 address.
        _ => (host, port).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or(ErrorKind::AddrNotAvailable)?,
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

pub fn bind_unix(config: &Config) -> io::Result<UnixListener> {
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

pub fn prepare_tcp(stream: &TcpStream, address: SocketAddr, config: &Config) -> io::Result<Peer> {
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
        ..Peer::default()
    })
}
