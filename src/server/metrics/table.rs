//! The metrics, each with the field of INFO that it shows. One whose field is absent is left out.

use prometheus::proto::MetricType::{self, COUNTER, GAUGE, HISTOGRAM};

use self::Source::*;

/// The name after `keybell_`, the type, the source and the help. Times in `usec` or `ms` become seconds.
pub struct Row(pub &'static str, pub MetricType, pub Source, pub &'static str);

pub enum Source {
    Field(&'static str),
    /// 1 if the field has this text, and otherwise 0.
    Is(&'static str, &'static str),
    /// Always 1, with these fields as labels.
    Labels(&'static [&'static str]),
    /// One part of each line of a kind.
    Each(Lines, &'static str),
    /// A field with a `sum` and a `count`, and one whose parts are `le_` and a bound.
    Histogram(&'static str, &'static str),
}

/// The fields whose names start with `prefix`.
pub struct Lines {
    pub prefix: &'static str,
    /// The label for the rest of the name.
    pub rest: Option<&'static str>,
    /// The parts that are labels.
    pub labels: &'static [&'static str],
}

const COMMANDS: Lines = Lines { prefix: "cmdstat_", rest: Some("command"), labels: &[] };
const ERRORS: Lines = Lines { prefix: "errorstat_", rest: Some("code"), labels: &[] };
const DATABASES: Lines = Lines { prefix: "db", rest: Some("db"), labels: &[] };
const FEEDS: Lines = Lines { prefix: "feed_", rest: None, labels: &["db", "stream"] };
const REPLICAS: Lines = Lines { prefix: "slave", rest: None, labels: &["ip", "port"] };

#[rustfmt::skip]
pub const METRICS: &[Row] = &[
    Row("build_info", GAUGE, Labels(&["keybell_version", "redis_version"]), "The server's version."),
    Row("uptime_seconds", GAUGE, Field("uptime_in_seconds"), "Time since the start."),
    Row("cpu_user_seconds_total", COUNTER, Field("used_cpu_user"), "CPU time in the process."),
    Row("cpu_system_seconds_total", COUNTER, Field("used_cpu_sys"), "CPU time in the kernel."),

    Row("expiry_lateness_seconds", HISTOGRAM, Histogram("expiry_lateness_usec", "expiry_lateness_buckets_usec"),
        "Time from a deadline to its expiry."),
    Row("expired_keys_total", COUNTER, Field("expired_keys"), "Keys that expired."),
    Row("expired_fields_total", COUNTER, Field("expired_subkeys"), "Hash fields that expired."),
    Row("listeners_cut_off_total", COUNTER, Field("expiry_listener_disconnections"),
        "Listeners that were cut off while expiry events waited for them."),
    Row("feed_backlog_entries", GAUGE, Each(FEEDS, "backlog"), "Entries that a feed holds."),
    Row("feed_oldest_age_seconds", GAUGE, Each(FEEDS, "oldest_age_ms"), "Age of the oldest entry that a feed holds."),
    Row("feed_written_total", COUNTER, Each(FEEDS, "written"), "Entries added to a feed."),
    Row("feed_dropped_total", COUNTER, Each(FEEDS, "dropped"), "Entries removed from a feed before they were handled."),

    Row("commands_total", COUNTER, Each(COMMANDS, "calls"), "Commands that ran."),
    Row("commands_failed_total", COUNTER, Each(COMMANDS, "failed_calls"), "Commands that ran and gave an error."),
    Row("commands_rejected_total", COUNTER, Each(COMMANDS, "rejected_calls"), "Commands refused before they ran."),
    Row("commands_seconds_total", COUNTER, Each(COMMANDS, "usec"), "Time spent in commands."),
    Row("errors_total", COUNTER, Each(ERRORS, "count"), "Error replies."),
    Row("keys", GAUGE, Each(DATABASES, "keys"), "Keys in a database."),
    Row("timers", GAUGE, Each(DATABASES, "expires"), "Keys that have a deadline."),
    Row("keyspace_hits_total", COUNTER, Field("keyspace_hits"), "Reads that found their key."),
    Row("keyspace_misses_total", COUNTER, Field("keyspace_misses"), "Reads that did not."),

    Row("clients", GAUGE, Field("connected_clients"), "Connected clients."),
    Row("clients_limit", GAUGE, Field("maxclients"), "The maxclients setting."),
    Row("clients_blocked", GAUGE, Field("blocked_clients"), "Clients that wait in a blocking command."),
    Row("clients_subscribed", GAUGE, Field("pubsub_clients"), "Clients that have a subscription."),
    Row("clients_cut_off_total", COUNTER, Field("client_output_buffer_limit_disconnections"),
        "Clients that were cut off for passing an output limit."),
    Row("connections_total", COUNTER, Field("total_connections_received"), "Connections admitted."),
    Row("connections_rejected_total", COUNTER, Field("rejected_connections"), "Connections turned away."),
    Row("failed_logins_total", COUNTER, Field("acl_access_denied_auth"), "Wrong passwords."),
    Row("received_bytes_total", COUNTER, Field("total_net_input_bytes"), "Bytes from clients."),
    Row("sent_bytes_total", COUNTER, Field("total_net_output_bytes"), "Bytes to clients."),

    Row("memory_used_bytes", GAUGE, Field("used_memory"), "Memory allocated."),
    Row("memory_resident_bytes", GAUGE, Field("used_memory_rss"), "Memory that the process occupies."),
    Row("memory_limit_bytes", GAUGE, Field("maxmemory"), "The maxmemory setting. 0 is no limit."),
    Row("evicted_keys_total", COUNTER, Field("evicted_keys"), "Keys evicted at maxmemory."),

    Row("loading", GAUGE, Field("loading"), "1 while the data is being loaded."),
    Row("aof_enabled", GAUGE, Field("aof_enabled"), "1 if writes go to the append-only file."),
    Row("aof_write_ok", GAUGE, Is("aof_last_write_status", "ok"), "0 while that file cannot be written."),
    Row("aof_rewrite_ok", GAUGE, Is("aof_last_bgrewrite_status", "ok"), "0 if its last compaction failed."),
    Row("aof_size_bytes", GAUGE, Field("aof_current_size"), "Its size."),
    Row("aof_unsynced_bytes", GAUGE, Field("aof_unsynced_bytes"), "What it holds that may not be on the disk yet."),
    Row("snapshot_ok", GAUGE, Is("rdb_last_bgsave_status", "ok"), "0 if the last snapshot failed."),
    Row("snapshot_in_progress", GAUGE, Field("rdb_bgsave_in_progress"), "1 while a snapshot is being written."),
    Row("snapshot_timestamp_seconds", GAUGE, Field("rdb_last_save_time"), "When the last snapshot was taken."),
    Row("changes_since_snapshot", GAUGE, Field("rdb_changes_since_last_save"), "Changes since then."),

    Row("is_primary", GAUGE, Is("role", "master"), "0 on a replica."),
    Row("replicas", GAUGE, Field("connected_slaves"), "Connected replicas."),
    Row("replication_offset_bytes", GAUGE, Field("master_repl_offset"), "Position in the replication stream."),
    Row("primary_link_up", GAUGE, Is("master_link_status", "up"), "On a replica, 1 while it follows its primary."),
    Row("replica_offset_bytes", GAUGE, Each(REPLICAS, "offset"), "Position that a replica has confirmed."),
    Row("replica_lag_seconds", GAUGE, Each(REPLICAS, "lag"), "Time since a replica last confirmed one."),
];
