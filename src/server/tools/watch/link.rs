//! The connection to the server that is watched, and the flags that name it.

use std::os::unix::ffi::OsStringExt;

use anyhow::{Context, Result, bail, ensure};
use bytes::{Buf, BytesMut};
use clap::{ArgMatches, Command, arg, value_parser};
use percent_encoding::percent_decode_str;
use redis_protocol::resp2::decode::decode;
pub use redis_protocol::resp2::types::OwnedFrame as Frame;
use tokio::io::AsyncReadExt;

use crate::server::dial::Stream;
use crate::server::tools::target::{Address, Target, send};

const READ_SIZE: usize = 64 * 1024;
const DEFAULT_PORT: u16 = 6379;

pub struct Link {
    /// The one that was asked for, if any was.
    pub database: Option<usize>,
    stream: Stream,
    input: BytesMut,
}

/// redis-cli's.
pub fn with_connection_flags(command: Command) -> Command {
    let more = [
        arg!(-n --db <NUMBER> "The database [default: all of them, or 0 for a feed]")
            .value_parser(value_parser!(usize)),
        arg!(-u --uri <URI> "redis://[[user]:password@]host[:port][/db], or rediss:// with --tls")
            .conflicts_with("socket"),
    ];
    command.args(Target::args()).args(more.map(|arg| arg.help_heading("Connection")))
}

impl Link {
    pub async fn open(matches: &ArgMatches) -> Result<Link> {
        let (mut target, mut database) = (Target::from_matches(matches)?, matches.get_one("db").copied());
        target.password = target.password.or_else(|| std::env::var_os("REDISCLI_AUTH").map(OsStringExt::into_vec));
        if let Some(uri) = matches.get_one::<String>("uri") {
            // The URI is not quoted, since it may hold a password.
            database = database.or(apply_uri(uri, &mut target).context("cannot use the URI")?);
        }
        let mut link = Link { database, stream: target.open().await?, input: BytesMut::new() };
        if let Some(database) = database {
            link.call(&[b"SELECT", database.to_string().as_bytes()]).await?;
        }
        Ok(link)
    }

    /// Fails if the reply is an error.
    pub async fn call(&mut self, words: &[&[u8]]) -> Result<Frame> {
        accepted(self.try_call(words).await?)
    }

    pub async fn try_call(&mut self, words: &[&[u8]]) -> Result<Frame> {
        send(&mut self.stream, words).await?;
        self.read().await
    }

    pub async fn read(&mut self) -> Result<Frame> {
        loop {
            if let Some(frame) = self.arrived()? {
                return Ok(frame);
            }
            self.input.reserve(READ_SIZE.max(self.input.len()));
            ensure!(self.stream.read_buf(&mut self.input).await? > 0, "the server closed the connection");
        }
    }

    /// The next frame, if it takes no waiting.
    pub fn arrived(&mut self) -> Result<Option<Frame>> {
        let decoded = decode(&self.input).ok().context("the server does not speak Redis's protocol")?;
        Ok(decoded.map(|(frame, length)| {
            self.input.advance(length);
            frame
        }))
    }
}

pub fn accepted(reply: Frame) -> Result<Frame> {
    match reply {
        Frame::Error(text) if text.starts_with("NOAUTH") => bail!("the server wants a password: give it with -a"),
        Frame::Error(text) => bail!("the server answered: {}", text.replace(char::is_control, " ")),
        reply => Ok(reply),
    }
}

pub fn items(frame: &Frame) -> &[Frame] {
    if let Frame::Array(items) = frame { items } else { &[] }
}

pub fn bytes(frame: &Frame) -> &[u8] {
    if let Frame::BulkString(bytes) = frame { bytes } else { b"" }
}

/// Looks a name up in a list of names and values.
pub fn field<'f>(map: &'f Frame, name: &str) -> &'f Frame {
    let pair = items(map).as_chunks().0.iter().find(|[other, _]| bytes(other) == name.as_bytes());
    pair.map_or(&Frame::Null, |[_, value]| value)
}

/// Returns the database that it names.
fn apply_uri(uri: &str, target: &mut Target) -> Result<Option<usize>> {
    let uri: hyper::Uri = uri.parse()?;
    let (Some(authority), Address::Tcp { host, port, tls }) = (uri.authority(), &mut target.address) else {
        bail!("it names no host");
    };
    match uri.scheme_str() {
        Some("redis" | "valkey") => {}
        Some("rediss" | "valkeys") => ensure!(tls.is_some(), "rediss:// needs --tls and --cacert"),
        _ => bail!("it must start with redis:// or rediss://"),
    }
    ensure!(authority.port().is_some() || authority.as_str().ends_with(authority.host()), "its port is no number");
    (*host, *port) = (authority.host().trim_matches(['[', ']']).into(), authority.port_u16().unwrap_or(DEFAULT_PORT));
    if let Some((credentials, _)) = authority.as_str().rsplit_once('@') {
        let (user, password) = credentials.split_once(':').unwrap_or(("", credentials));
        target.user = Some(percent_decode_str(user).decode_utf8()?.into_owned()).filter(|user| !user.is_empty());
        target.password = Some(percent_decode_str(password).collect());
    }
    let database = Some(uri.path().trim_start_matches('/')).filter(|number| !number.is_empty());
    database.map(|number| number.parse().context("its database is no number")).transpose()
}
