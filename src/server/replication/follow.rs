//! A replica's end of a link: the handshake, a snapshot if need be, and then the stream.

use std::convert::Infallible;
use std::fmt::{self, Display};
use std::io::{BufRead, Read};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::runtime::Runtime;
use tracing::{error, info, warn};

use super::link::{Link, TICK, Term};
use crate::engine::{Engine, Follower};
use crate::keyspace::{History, Position, StreamId};
use crate::rdb::{self, Cause};
use crate::replication::{LinkState, Status};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How often it looks whether a pause has ended, or the log has been synced for a primary that waits for that.
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Valkey writes its snapshot for the version that a replica gives, and refuses hash fields' deadlines to older ones.
const VALKEY_VERSION: &[u8] = b"9.1.0";

/// Marks an error that another attempt would only meet again.
#[derive(Debug)]
struct Unusable;

pub fn run(engine: &Engine, runtime: &Runtime) {
    runtime.block_on(engine.board.until(|status| status.loading.is_none()));
    while !engine.is_stopping() {
        let order = |status: &Status| {
            let upstream = status.upstream.as_ref().filter(|upstream| upstream.state != LinkState::Stopped)?;
            Some((engine.replication.term(), upstream.primary.clone()))
        };
        let (number, primary) = runtime.block_on(engine.replication.until(order));
        serve_term(&Term { engine, runtime, number, primary });
    }
}

fn serve_term(term: &Term) {
    let (mut pause, mut last_cause) = (FIRST_PAUSE, String::new());
    loop {
        let Err(failure) = follow(term);
        if !term.is_current() {
            return;
        }
        let (cause, is_final, mut was_up) = (format!("{failure:#}"), failure.is::<Unusable>(), false);
        term.report(|upstream| {
            was_up = upstream.state == LinkState::Connected;
            upstream.down_since = if was_up { Some(term.engine.now()) } else { upstream.down_since };
            upstream.state = if is_final { LinkState::Stopped } else { LinkState::Waiting };
            upstream.error = Some(cause.clone());
        });
        if is_final {
            return error!("{cause}. The data stays as it is, and REPLICAOF tries again");
        } else if was_up || cause != last_cause {
            warn!(host = term.primary.host, port = term.primary.port, "No link to the primary: {cause}");
        }
        (pause, last_cause) = (if was_up { FIRST_PAUSE } else { LONGEST_PAUSE.min(2 * pause) }, cause);
        if term.sleep(pause).is_err() {
            return;
        }
    }
}

fn follow(term: &Term) -> Result<Infallible> {
    term.report(|upstream| upstream.state = LinkState::Connecting);
    let mut link = Link::open(term).context("cannot connect")?;
    term.report(|upstream| upstream.state = LinkState::Handshake);
    introduce(&mut link)?;
    let answer = ask_for_stream(&mut link)?;
    let id = |word: &str| StreamId::parse(word.as_bytes()).with_context(|| format!("it answered {answer}"));
    match answer.split(' ').collect::<Vec<_>>()[..] {
        ["+CONTINUE"] => {}
        ["+CONTINUE", name] => term.engine.resume(&mut term.enter()?, id(name)?),
        ["+FULLRESYNC", name, offset] => {
            let offset = offset.parse::<i64>().ok().and_then(|offset| offset.try_into().ok());
            load_snapshot(&mut link, id(name)?, offset.with_context(|| format!("it answered {answer}"))?)?;
        }
        _ => bail!("it answered PSYNC with {answer}"),
    }
    info!(resumed = answer.starts_with("+CONTINUE"), "In step with the primary");
    term.report(|upstream| (upstream.state, upstream.heard_at) = (LinkState::Connected, term.engine.now()));
    apply_stream(&mut link)
}

/// A primary may refuse any REPLCONF that it does not know.
fn introduce(link: &mut Link) -> Result<()> {
    let config = link.term.engine.config();
    if !config.masterauth.is_empty() {
        let words = [&b"AUTH"[..], config.masteruser.as_bytes(), &config.masterauth];
        let answer = link.call(&words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>())?;
        ensure!(answer == "+OK", "it refused masterauth: {answer}");
    }
    let own_port = if config.tls_replication && config.tls_port > 0 { config.tls_port } else { config.port };
    let port = if config.replica_announce_port > 0 { config.replica_announce_port } else { own_port };
    link.call(&[b"REPLCONF", b"listening-port", port.to_string().as_bytes()])?;
    if !config.replica_announce_ip.is_empty() {
        link.call(&[b"REPLCONF", b"ip-address", config.replica_announce_ip.as_bytes()])?;
    }
    link.call(&[b"REPLCONF", b"capa", b"eof", b"capa", b"psync2"])?;
    link.call(&[b"REPLCONF", b"version", VALKEY_VERSION])?;
    Ok(())
}

/// In a FAILOVER, the request also tells the other server to take over.
fn ask_for_stream(link: &mut Link) -> Result<String> {
    let (term, engine) = (link.term, link.term.engine);
    let hands_over = engine.replication.status().failover.is_some();
    let (id, offset) = match engine.keyspace.journal.history(History::position) {
        Some(position) => (position.id.as_str().to_owned(), (position.offset + 1).to_string()),
        None => ("?".into(), "-1".into()),
    };
    let words = [&b"PSYNC"[..], id.as_bytes(), offset.as_bytes(), b"FAILOVER"];
    let answer = link.call(&words[..3 + usize::from(hands_over)])?;
    if hands_over {
        engine.end_failover(&mut term.enter()?, answer.strip_prefix('-'));
    }
    Ok(answer)
}

/// Clients are served from the old data until all of the new has come and has been verified.
fn load_snapshot(link: &mut Link, id: StreamId, offset: u64) -> Result<()> {
    let (term, engine) = (link.term, link.term.engine);
    term.report(|upstream| (upstream.state, upstream.received, upstream.expected) = (LinkState::Syncing, 0, None));
    let header = link.read_line()?;
    let (mark, len) = (header.strip_prefix("$EOF:"), header.strip_prefix('$').and_then(|len| len.parse().ok()));
    ensure!(mark.is_some() || len.is_some(), "it sent {header} in place of a snapshot");
    term.report(|upstream| upstream.expected = len);
    link.snapshot_bytes = Some(link.unread().len() as u64);
    let config = engine.config();
    let loaded = rdb::load(&mut link.by_ref().take(len.unwrap_or(u64::MAX)), &config, engine.now().millis(), drop);
    let (dataset, summary) = loaded.map_err(|error| {
        let is_final = matches!(error.cause, Cause::Unsupported(_));
        let error = anyhow!(error).context("cannot load its snapshot");
        if is_final { error.context(Unusable) } else { error }
    })?;
    let mut end = vec![0; mark.map_or(0, str::len)];
    link.read_exact(&mut end)?;
    let is_whole = mark.map_or(len == Some(summary.bytes), |mark| mark.as_bytes() == end);
    ensure!(is_whole, "its snapshot does not end where it should");
    link.snapshot_bytes = None;
    let database = summary.position().map_or(0, |position| position.database);
    if database >= config.databases {
        return Err(anyhow!("it uses database {database} while `databases` is {}", config.databases).context(Unusable));
    }
    let _turn = loop {
        match engine.snapshot_turn.try_lock_for(TICK).filter(|_| !engine.is_paused()) {
            Some(turn) => break turn,
            None => link.keep_alive().and_then(|()| term.sleep(POLL_INTERVAL))?,
        }
    };
    engine.adopt(&mut term.enter()?, dataset, &summary, Position { id, offset, database }).context(Unusable)?;
    info!(keys = summary.keys, bytes = summary.bytes, "Loaded the primary's snapshot");
    Ok(())
}

fn apply_stream(link: &mut Link) -> Result<Infallible> {
    let (term, engine, mut follower) = (link.term, link.term.engine, Follower::new(link.client.clone()));
    // The primary last asked at `asked`, and may be waiting to hear that this much is on the disk.
    let (mut asked, mut reported) = (0, acknowledge(link)?);
    let is_held = || engine.is_paused() || engine.log.is_stalled();
    loop {
        while !is_held() && follower.has_unit(link.unread()).context(Unusable)? {
            let db = term.enter()?;
            let len = if is_held() { 0 } else { follower.apply(engine, db, link.unread()).context(Unusable)? };
            link.consume(len);
        }
        store(link)?;
        let is_asked = std::mem::take(&mut follower.wants_ack);
        if is_asked {
            asked = applied(engine);
        }
        let owes_sync = |reported: Option<u64>| reported.is_some_and(|synced| synced < asked);
        if is_asked || link.spoke_at.elapsed() >= TICK || owes_sync(reported) && synced(engine) > reported {
            reported = acknowledge(link)?;
        }
        if is_held() {
            term.sleep(POLL_INTERVAL)?;
        } else if !follower.has_unit(link.unread()).context(Unusable)? {
            link.receive(if owes_sync(reported) {
                POLL_INTERVAL
            } else {
                TICK.saturating_sub(link.spoke_at.elapsed())
            })?;
        }
    }
}

/// Waits until the log has all that has been applied.
fn store(link: &mut Link) -> Result<()> {
    let (log, end) = (&link.term.engine.log, link.term.engine.keyspace.journal.end());
    while !log.clears(end) {
        link.term.wait(TICK, async {
            log.cleared(end, end).await;
            Ok(())
        })?;
        link.keep_alive()?;
    }
    Ok(())
}

/// Returns the offset that it gave as synced.
fn acknowledge(link: &mut Link) -> Result<Option<u64>> {
    let engine = link.term.engine;
    store(link)?;
    let (applied, synced) = (applied(engine), synced(engine));
    // After a promotion the offset is that of another stream.
    ensure!(link.term.is_current(), "the server no longer follows it");
    let offsets = [applied, synced.unwrap_or(0)].map(|offset| offset.to_string());
    let words = [&b"REPLCONF"[..], b"ACK", offsets[0].as_bytes(), b"FACK", offsets[1].as_bytes()];
    link.send(&words[..if synced.is_some() { 5 } else { 3 }])?;
    Ok(synced)
}

fn applied(engine: &Engine) -> u64 {
    engine.keyspace.journal.history(History::end).offset
}

/// An offset up to which the stream would survive a power cut here.
fn synced(engine: &Engine) -> Option<u64> {
    let (applied, log) = (applied(engine), engine.log.status());
    (log.is_on && log.is_sound).then(|| applied.saturating_sub(log.unwritten + log.unsynced))
}

impl Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Stopped following the primary")
    }
}
