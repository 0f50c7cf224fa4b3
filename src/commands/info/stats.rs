//! The counters of commands, connections, keys and errors.

use std::sync::atomic::Ordering::Relaxed;

use super::{Report, Sources, Value};
use crate::pubsub::TopicKind;
use crate::stats::{CommandStats, SlowCalls};

pub fn stats(report: &mut Report, Sources { engine, db, stats, .. }: &mut Sources) {
    let (counters, totals, rates) = (&engine.clients.counters, engine.clients.totals(), engine.rates());
    report.add("total_connections_received", counters.accepted.load(Relaxed));
    report.add("total_commands_processed", stats.commands.iter().map(|command| command.calls).sum::<u64>());
    report.add("instantaneous_ops_per_sec", rates.commands);
    report.add("total_net_input_bytes", totals.bytes_in);
    report.add("total_net_output_bytes", totals.bytes_out);
    report.add("instantaneous_input_kbps", Value::Real(rates.bytes_in as f64 / 1024.0, 2));
    report.add("instantaneous_output_kbps", Value::Real(rates.bytes_out as f64 / 1024.0, 2));
    report.add("rejected_connections", counters.rejected.load(Relaxed));
    let syncs = engine.replication.status().syncs;
    report.add("sync_full", syncs.full);
    report.add("sync_partial_ok", syncs.resumed);
    report.add("sync_partial_err", syncs.not_resumed);
    report.add("expired_subkeys", stats.expired_subkeys);
    report.add("expired_keys", stats.expired_keys);
    report.add("evicted_keys", stats.evicted_keys);
    report.add("evicted_scripts", engine.scripts.figures().evicted_scripts);
    report.add("evicted_clients", counters.evicted.load(Relaxed));
    report.add("keyspace_hits", stats.keyspace_hits);
    report.add("keyspace_misses", stats.keyspace_misses);
    report.add("pubsub_channels", db.hub().names(TopicKind::Channel).len());
    report.add("pubsub_patterns", db.hub().names(TopicKind::Pattern).len());
    report.add("pubsubshard_channels", db.hub().names(TopicKind::ShardChannel).len());
    report.add("tracking_total_keys", db.trackers().key_count());
    report.add("tracking_total_items", db.trackers().reader_count());
    report.add("tracking_total_prefixes", db.trackers().prefix_count());
    report.add("total_error_replies", stats.error_replies);
    report.add("client_query_buffer_limit_disconnections", counters.cut_off_for_input.load(Relaxed));
    report.add("client_output_buffer_limit_disconnections", counters.cut_off_for_output.load(Relaxed));
    report.add("expiry_listener_disconnections", counters.listeners_cut_off.load(Relaxed));
    let mut slow = SlowCalls::default();
    stats.commands.iter().for_each(|command| slow.add(command.slow));
    report.add("slowlog_commands_count", slow.count);
    report.add("slowlog_commands_time_ms_max", in_millis(slow.most_micros));
    report.add("slowlog_commands_time_ms_sum", in_millis(slow.micros));
    for (reason, count) in ["auth", "cmd", "key", "channel", "tls_cert"].iter().zip(engine.acl.log.lock().denials) {
        report.add(format!("acl_access_denied_{reason}"), count);
    }
}

pub fn commandstats(report: &mut Report, Sources { engine, stats, .. }: &mut Sources) {
    for (command, counts) in engine.commands.all().iter().zip(&stats.commands) {
        let CommandStats { calls, rejected_calls, failed_calls, micros, slow, .. } = *counts;
        let mut parts = vec![
            ("calls", calls.into()),
            ("usec", micros.into()),
            ("usec_per_call", Value::Real(micros as f64 / calls.max(1) as f64, 2)),
            ("rejected_calls", rejected_calls.into()),
            ("failed_calls", failed_calls.into()),
        ];
        if slow.count > 0 {
            parts.push(("slowlog_count", slow.count.into()));
            parts.push(("slowlog_time_ms_sum", in_millis(slow.micros)));
            parts.push(("slowlog_time_ms_max", in_millis(slow.most_micros)));
        }
        if calls + rejected_calls + failed_calls > 0 {
            report.add(format!("cmdstat_{}", command.row.name), Value::group(parts));
        }
    }
}

pub fn latencystats(report: &mut Report, Sources { engine, db, stats, .. }: &mut Sources) {
    let percentiles = &db.config().latency_tracking_info_percentiles;
    for (command, counts) in engine.commands.all().iter().zip(&stats.commands) {
        if let Some(durations) = counts.durations.as_ref().filter(|_| db.config().latency_tracking) {
            let part = |&rank: &f64| (format!("p{rank}"), Value::Real(durations.percentile(rank) as f64, 3));
            let name = format!("latency_percentiles_usec_{}", command.row.name);
            report.add(name, Value::group(percentiles.iter().map(part)));
        }
    }
}

pub fn errorstats(report: &mut Report, Sources { stats, .. }: &mut Sources) {
    for (code, count) in &stats.errors_by_code {
        let code = String::from_utf8_lossy(code);
        report.add(format!("errorstat_{code}"), Value::group([("count", *count)]));
    }
}

fn in_millis(micros: u64) -> Value {
    Value::Real(micros as f64 / 1000.0, 2)
}
