//! The server's role, its links, and the stream. Sentinel reads these fields.

use super::{Report, Sources, Value};
use crate::clock::Time;
use crate::config::Config;
use crate::keyspace::History;
use crate::replication::{LinkState, Phase, Replica, Upstream};

pub fn replication(report: &mut Report, Sources { engine, db, .. }: &mut Sources) {
    let (status, journal, now) = (engine.replication.status(), &engine.keyspace.journal, db.time());
    report.add("role", if status.upstream.is_some() { "slave" } else { "master" });
    if let Some(upstream) = &status.upstream {
        link(report, upstream, journal.history(History::end).offset, db.config(), now);
    }
    report.add("connected_slaves", status.replicas.len());
    if let Some(count) = status.in_touch(now) {
        report.add("min_slaves_good_slaves", count);
    }
    for (index, replica) in status.replicas.iter().enumerate() {
        report.add(format!("slave{index}"), describe(replica, now));
    }
    let failover = match (&status.failover, &status.upstream) {
        (None, _) => "no-failover",
        (Some(_), None) => "waiting-for-sync",
        (Some(_), Some(_)) => "failover-in-progress",
    };
    report.add("master_failover_state", failover);
    journal.history(|history| stream(report, history, db.config()));
}

fn link(report: &mut Report, upstream: &Upstream, offset: u64, config: &Config, now: Time) {
    let seconds_since = |time: Option<Time>| time.map_or(-1, |time| time.until(now).as_secs() as i64);
    let (is_up, is_syncing) = (upstream.state == LinkState::Connected, upstream.state == LinkState::Syncing);
    report.add("master_host", upstream.primary.host.as_str());
    report.add("master_port", upstream.primary.port);
    report.add("master_link_status", if is_up { "up" } else { "down" });
    report.add("master_last_io_seconds_ago", seconds_since(is_up.then_some(upstream.heard_at)));
    report.add("master_sync_in_progress", is_syncing);
    report.add("slave_repl_offset", offset);
    if is_syncing {
        report.add("master_sync_total_bytes", upstream.expected.unwrap_or(0));
        report.add("master_sync_read_bytes", upstream.received);
        report.add("master_sync_last_io_seconds_ago", seconds_since(Some(upstream.heard_at)));
    }
    if !is_up {
        report.add("master_link_down_since_seconds", seconds_since(upstream.down_since));
    }
    report.add("master_link_stopped", upstream.state == LinkState::Stopped);
    if let Some(error) = upstream.error.as_deref().filter(|_| !is_up) {
        report.add("master_link_error", error);
    }
    report.add("slave_priority", config.replica_priority);
    report.add("slave_read_only", config.replica_read_only);
    report.add("replica_announced", config.replica_announced);
}

fn describe(replica: &Replica, now: Time) -> Value {
    let state = match replica.phase {
        Phase::AwaitsSnapshot => "wait_bgsave",
        Phase::ReceivesSnapshot => "send_bulk",
        Phase::Online => "online",
    };
    Value::group([
        ("ip", Value::from(replica.address.host.as_str())),
        ("port", replica.address.port.into()),
        ("state", state.into()),
        ("offset", replica.acknowledged.unwrap_or(0).into()),
        ("lag", replica.lag(now).into()),
    ])
}

/// The first byte of a stream has the offset 1 here.
fn stream(report: &mut Report, history: &History, config: &Config) {
    let (end, previous) = (history.end(), history.previous());
    report.add("master_replid", end.id.as_str());
    report.add("master_replid2", previous.map_or("0".repeat(40), |(id, _)| id.as_str().into()));
    report.add("master_repl_offset", end.offset);
    report.add("second_repl_offset", previous.map_or(-1, |(_, offset)| offset as i64 + 1));
    report.add("repl_backlog_active", history.is_kept());
    report.add("repl_backlog_size", config.repl_backlog_size);
    report.add("repl_backlog_first_byte_offset", if history.is_kept() { end.offset - history.held() + 1 } else { 0 });
    report.add("repl_backlog_histlen", history.held());
}
