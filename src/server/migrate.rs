//! MIGRATE's conversation with the other server, on the task of the connection that asked for it.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::dial;
use crate::clock::Millis;
use crate::collections::entry::Entry;
use crate::config::Config;
use crate::engine::{Destination, Migration};
use crate::protocol::{Error, Result, encode_command};
use crate::rdb::payload;

/// So few keys are sent at a time that their replies fit in the sockets' buffers.
const BATCH: usize = 128;
const LONGEST_REPLY: u64 = 4096;
const CANNOT_WRITE: Error = Error::new("IOERR error or timeout writing to target instance");
const CANNOT_READ: Error = Error::new("IOERR error or timeout reading to target instance");

/// Sends the parcels, and notes how each fared.
pub async fn send(migration: &mut Migration, config: Arc<Config>) {
    if let Err(error) = converse(migration, config).await {
        migration.failure.get_or_insert(error);
    }
}

async fn converse(migration: &mut Migration, config: Arc<Config>) -> Result<()> {
    let mut link = Link::open(&migration.destination, &config).await?;
    let (mut parcels, replace) = (std::mem::take(&mut migration.parcels).into_iter(), migration.destination.replace);
    while parcels.len() > 0 {
        let (batch, config): (Vec<_>, _) = (parcels.by_ref().take(BATCH).collect(), Arc::clone(&config));
        let count = batch.len();
        // A large value takes long to write out.
        let requests = tokio::task::spawn_blocking(move || restore_requests(batch, replace, &config));
        link.write(&requests.await.or(Err(CANNOT_WRITE))?).await?;
        for _ in 0..count {
            let refusal = link.read_refusal().await?;
            migration.arrived.push(refusal.is_none());
            migration.failure = migration.failure.take().or(refusal);
        }
    }
    Ok(())
}

fn restore_requests(batch: Vec<(Entry, Millis)>, replace: bool, config: &Config) -> Vec<u8> {
    let mut requests = Vec::new();
    for (entry, ttl) in batch {
        let (ttl, payload) = (ttl.to_string(), payload::dump(&entry, config));
        let words = [b"RESTORE", entry.key(), ttl.as_bytes(), &payload, b"REPLACE"];
        encode_command(&mut requests, words.into_iter().take(4 + usize::from(replace)));
    }
    requests
}

struct Link {
    stream: BufReader<dial::Stream>,
    patience: Duration,
}

impl Link {
    /// No key is sent before the destination has accepted the password and the database.
    async fn open(destination: &Destination, config: &Config) -> Result<Link> {
        let host = str::from_utf8(&destination.host).or(Err(CANNOT_WRITE))?;
        let port: u16 =
            str::from_utf8(&destination.port).ok().and_then(|port| port.parse().ok()).ok_or(CANNOT_WRITE)?;
        let connecting = dial::connect(host, port, config.tls.as_ref().filter(|_| config.tls_cluster));
        let stream = within(destination.patience, connecting).await.or(Err(CANNOT_WRITE))?;
        let mut link = Link { stream: BufReader::new(stream), patience: destination.patience };
        if !destination.credentials.is_empty() {
            link.call(&[&[&b"AUTH"[..]], &*destination.credentials.slices()].concat()).await?;
        }
        link.call(&[b"SELECT", destination.database.to_string().as_bytes()]).await?;
        Ok(link)
    }

    async fn call(&mut self, words: &[&[u8]]) -> Result<()> {
        let mut request = Vec::new();
        encode_command(&mut request, words.iter().copied());
        self.write(&request).await?;
        self.read_refusal().await?.map_or(Ok(()), Err)
    }

    async fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            within(self.patience, self.stream.write_buf(&mut bytes)).await.or(Err(CANNOT_WRITE))?;
        }
        within(self.patience, self.stream.flush()).await.or(Err(CANNOT_WRITE))
    }

    /// Reads a reply, which is `None` if it is OK.
    async fn read_refusal(&mut self) -> Result<Option<Error>> {
        let (mut line, mut limited) = (Vec::new(), (&mut self.stream).take(LONGEST_REPLY));
        within(self.patience, limited.read_until(b'\n', &mut line)).await.or(Err(CANNOT_READ))?;
        match line.strip_suffix(b"\r\n") {
            Some(b"+OK") => Ok(None),
            Some([b'-', text @ ..]) => Ok(Some(Error::join(&[b"ERR Target instance replied with error: ", text]))),
            _ => Err(CANNOT_READ),
        }
    }
}

async fn within<T>(patience: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(patience, work).await.unwrap_or(Err(ErrorKind::TimedOut.into()))
}
