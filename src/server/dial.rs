//! Outgoing connections, plain or TLS: for replication, MIGRATE and the command-line tools.

use std::io::{self, ErrorKind};
use std::net::IpAddr;

use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream, lookup_host};
use tokio_rustls::TlsConnector;

use crate::config::{Config, Tls};

/// TLS holds back what the socket does not take at once, so flush after writing.
pub type Stream = Box<dyn Duplex>;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// It has no time limit of its own.
pub async fn connect(host: &str, port: u16, tls: Option<&Tls>) -> io::Result<Stream> {
    set_up(TcpStream::connect((host, port)).await?, host, tls).await
}

/// As `tls-replication` and `bind-source-addr` say.
pub async fn connect_to_primary(host: &str, port: u16, config: &Config) -> io::Result<Stream> {
    let tls = config.tls.as_ref().filter(|_| config.tls_replication);
    let Ok(source) = config.bind_source_addr.parse::<IpAddr>() else { return connect(host, port, tls).await };
    let primary = lookup_host((host, port)).await?.find(|primary| primary.is_ipv4() == source.is_ipv4());
    let socket = if source.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.bind((source, 0).into())?;
    set_up(socket.connect(primary.ok_or(ErrorKind::AddrNotAvailable)?).await?, host, tls).await
}

async fn set_up(stream: TcpStream, host: &str, tls: Option<&Tls>) -> io::Result<Stream> {
    stream.set_nodelay(true)?;
    let Some(tls) = tls else { return Ok(Box::new(stream)) };
    let connector = TlsConnector::from(tls.outgoing.clone().ok_or(ErrorKind::Unsupported)?);
    let name = ServerName::try_from(host.to_owned()).or_else(|_| stream.peer_addr().map(|peer| peer.ip().into()))?;
    Ok(Box::new(connector.connect(name, stream).await?))
}
