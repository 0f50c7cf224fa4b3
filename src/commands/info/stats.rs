//! The counters that CONFIG RESETSTAT zeroes.

use std::sync::atomic::Ordering::Relaxed;

use super::{Report, Sources, Value};
use crate::pubsub::TopicKind;

pub fn stats(report: &mut Report, Sources { engine, db, stats }: &mut Sources) {
    let (counters, (received, sent)) = (&engine.clients.counters, engine.clients.traffic());
    report.add("total_connections_received", counters.accepted.load(Relaxed));
    report.add("total_commands_processed", stats.commands.iter().map(|command| command.calls).sum::<u64>());
    report.add("total_net_input_bytes", received);
    report.add("total_net_output_bytes", sent);
    report.add("rejected_connections", counters.rejected.load(Relaxed));
    let syncs = engine.replication.status().syncs;
    report.add("sync_full", syncs.full);
    report.add("sync_partial_ok", syncs.resumed);
    report.add("sync_partial_err", syncs.not_resumed);
    report.add("expired_subkeys", stats.expired_subkeys);
    report.add("expired_keys", stats.expired_keys);
    report.add("evicted_keys", stats.evicted_keys);
    report.add("evicted_scripts", engine.scripts.figures().evicted_scripts);
    report.add("keyspace_hits", stats.keyspace_hits);
    report.add("keyspace_misses", stats.keyspace_misses);
    report.add("pubsub_channels", db.hub().names(TopicKind::Channel).len());
    report.add("pubsub_patterns", db.hub().names(TopicKind::Pattern).len());
    report.add("pubsubshard_channels", db.hub().names(TopicKind::ShardChannel).len());
    report.add("total_error_replies", stats.error_replies);
    report.add("client_query_buffer_limit_disconnections", counters.cut_off_for_input.load(Relaxed));
    report.add("client_output_buffer_limit_disconnections", counters.cut_off_for_output.load(Relaxed));
    report.add("expiry_listener_disconnections", counters.listeners_cut_off.load(Relaxed));
    for (reason, count) in ["auth", "cmd", "key", "channel", "tls_cert"].iter().zip(engine.acl.log.lock().denials) {
        report.add(format!("acl_access_denied_{reason}"), count);
    }
}

pub fn commandstats(report: &mut Report, Sources { engine, stats, .. }: &mut Sources) {
    for (command, counts) in engine.commands.all().iter().zip(&stats.commands) {
        let (calls, rejected, failed) = (counts.calls, counts.rejected_calls, counts.failed_calls);
        if calls + rejected + failed > 0 {
            let name = format_args!("cmdstat_{}", command.row.name);
            report.add(name, Value::group([("calls", calls), ("rejected_calls", rejected), ("failed_calls", failed)]));
        }
    }
}

pub fn errorstats(report: &mut Report, Sources { stats, .. }: &mut Sources) {
    for (code, count) in &stats.errors_by_code {
        let code = String::from_utf8_lossy(code).replace(['#', ':'], "_");
        report.add(format_args!("errorstat_{code}"), Value::group([("count", *count)]));
    }
}
