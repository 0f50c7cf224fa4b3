//! The settings table. A row reads:
//!
//! ```text
//! /// Help, for `--help` and the manual. Every setting that works has some.
//! field [or "alias"]: Type = "default", Syntax, Support [, TRAIT]...;
//! ```
//!
//! The directive is the field's name with hyphens. To build a feature, change its rows to `Works` and read the fields.
//! A row that works and is not `FIXED` must take effect when CONFIG SET changes it.

use std::path::PathBuf;

use super::setting::settings;
use super::syntax::{AnyOf, Choice, Int, OneOf, Permissions, Size, Syntax, Text, Then, YesNo};
use super::values::*;
use super::{NotifyFlags, checks};

const I32: i64 = i32::MAX as i64;
const I64: i64 = i64::MAX;
const U32: i64 = u32::MAX as i64;
const PORT: Int = Int(0, 65535);
const SHUTDOWN_OPTIONS: Then<AnyOf, Vec<&str>> =
    Then(AnyOf(&["default", "save", "nosave", "now", "force"]), checks::shutdown_options);
const SYSLOG_FACILITIES: OneOf =
    OneOf(&["user", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7"]);

settings! {
    "Events" {
        /// Which keyspace events are published. `Ex` announces expired keys.
        notify_keyspace_events: NotifyFlags = "", Own, Works;
        /// A feed: a database's number, then the arguments of NOTIFY CREATE. It may be given many times.
        notify_stream: Vec<Vec<Vec<u8>>> = "", Repeated("db stream option ..."), Works, UNLISTED;
        /// Bytes of expiry events that may wait for one listener before it is cut off. 0 is no limit.
        expiry_backlog_limit: usize = "1073741824", Size::at_least(0), Works;
        /// Seconds that a listener may read nothing before its waiting expiry events count against the `pubsub`
        /// output limit.
        expiry_backlog_stall_seconds: u64 = "30", Int(0, I32), Works;
    }

    "Network" {
        /// TCP port. 0 turns TCP off.
        port: u16 = "6379", PORT, Works;
        /// Addresses to listen on. `*` is every IPv4 address, `::*` every IPv6 one; a leading `-` makes one optional.
        bind: Vec<String> = "* -::*", Then(ListOf("address", checks::address), checks::bind), Works;
        /// Path of a Unix socket to listen on.
        unixsocket: String = "", Text, Works, FIXED;
        /// Permissions of the Unix socket. 0 leaves them to the umask.
        unixsocketperm: u32 = "0", Permissions, Works, FIXED;
        /// Connections that may wait to be accepted.
        tcp_backlog: u32 = "511", Int(0, I32), Works, FIXED;
        /// Seconds of silence before TCP probes a peer. 0 turns probes off.
        tcp_keepalive: u64 = "300", Int(0, I32), Works;
        socket_mark_id: u32 = "0", Int(0, U32), Unsupported, FIXED;
    }

    "Clients" {
        /// Most clients connected at once.
        maxclients: usize = "10000", Int(1, U32), Works;
        /// Seconds after which an idle client is disconnected. 0 is never.
        timeout: u64 = "0", Int(0, I32), Works;
        /// Longest string in a request or a value.
        proto_max_bulk_len: usize = "536870912", Size::at_least(1 << 20), Works;
        /// Bytes up to which a HyperLogLog keeps its sparse form, which is smaller and slower.
        hll_sparse_max_bytes: usize = "3000", Size::at_least(0), Works;
        /// Bytes of unprocessed requests at which a client is cut off.
        client_query_buffer_limit: usize = "1073741824", Size::at_least(1 << 20), Works;
        /// Bytes of unsent replies at which a `normal`, `replica` or `pubsub` client is cut off: at once at the hard
        /// limit, or after that many seconds over the soft one. 0 is no limit.
        client_output_buffer_limit: OutputLimits =
            "normal 0 0 0 slave 268435456 67108864 60 pubsub 33554432 8388608 60", Own, Works;
        /// Bytes, or a percentage of `maxmemory`, of all clients' waiting requests and replies at which those with the
        /// most are cut off. 0 is no limit.
        maxmemory_clients: MemoryShare = "0", Own, Works;
        /// Most keys remembered for client-side caching. 0 is no limit.
        tracking_table_max_keys: usize = "1000000", Int(0, I64), Works;
    }

    "Security" {
        /// While the default user needs no password, serve only clients on loopback and the Unix socket.
        protected_mode: bool = "yes", YesNo, Works;
        /// The default user's password.
        requirepass: Vec<u8> = "", Text, Works;
        /// Which clients may change protected settings with CONFIG SET.
        enable_protected_configs: Allowed = "no", Choice, Works, FIXED;
        /// Which clients may run DEBUG.
        enable_debug_command: Allowed = "no", Choice, Works, FIXED;
        enable_module_command: Allowed = "no", Choice, Dormant, FIXED;
        /// An ACL user: its name, then its rules.
        user: Vec<Vec<Vec<u8>>> = "", Repeated("name rule ..."), Works, UNLISTED;
        /// Gives a command another name. The empty name removes it.
        rename_command: Vec<Vec<Vec<u8>>> = "", Repeated("command name"), Works, UNLISTED;
        /// A file of ACL users, in place of `user` directives.
        aclfile: String = "", Text, Works, FIXED;
        /// Entries kept in the ACL log.
        acllog_max_len: usize = "128", Int(0, I64), Works;
        /// The channels that a new ACL user may use.
        acl_pubsub_default: &'static str = "resetchannels", OneOf(&["allchannels", "resetchannels"]), Works;
    }

    "Process" {
        /// Threads that serve clients. 0 is one for each available core.
        workers: usize = "0", Int(0, 1024), Works, FIXED;
        /// Number of databases.
        databases: usize = "16", Int(1, 4096), Works, FIXED;
        /// The working directory.
        dir: PathBuf = ".", Directory, Works, PROTECTED;
        /// The least severe messages that are logged.
        loglevel: LogLevel = "notice", Choice, Works;
        /// Lines as Redis writes them, or a JSON object on each.
        log_format: LogFormat = "legacy", Choice, Works, FIXED;
        /// A file to append the log to, in place of standard output. It may be rotated at any time.
        logfile: String = "", Text, Works, FIXED;
        /// Run in the background.
        daemonize: bool = "no", YesNo, Works, FIXED;
        /// A file that holds the process id while the server runs.
        pidfile: String = "", Text, Works, FIXED;
        /// The service manager to tell when the server is ready.
        supervised: Supervised = "no", Choice, Works, FIXED;
        /// The SHUTDOWN options that SIGINT implies.
        shutdown_on_sigint: Vec<&'static str> = "default", SHUTDOWN_OPTIONS, Works;
        /// The SHUTDOWN options that SIGTERM implies.
        shutdown_on_sigterm: Vec<&'static str> = "default", SHUTDOWN_OPTIONS, Works;
        /// Seconds that a shutdown waits for replicas to catch up.
        shutdown_timeout: u64 = "10", Int(0, I32), Works;
        /// Send the log to syslog as well.
        syslog_enabled: bool = "no", YesNo, Works, FIXED;
        /// The name that syslog shows.
        syslog_ident: String = "redis", Text, Works, FIXED;
        /// The facility that syslog files it under.
        syslog_facility: &'static str = "local0", SYSLOG_FACILITIES, Works, FIXED;
        oom_score_adj: &'static str = "no", OneOf(&["no", "yes", "relative", "absolute"]), Unsupported;
        oom_score_adj_values: Vec<i32> = "0 200 800",
            Then(ListOf("score", checks::oom_score), checks::oom_scores), Dormant;
        locale_collate: String = "", Text, Unsupported;
    }

    "Eviction" {
        /// Memory at which keys are evicted or writes refused. 0 is no limit.
        maxmemory: usize = "0", Size::ANY, Works;
        /// Which keys are evicted at `maxmemory`.
        maxmemory_policy: MaxmemoryPolicy = "noeviction", Choice, Works;
        /// Keys compared to choose one to evict.
        maxmemory_samples: usize = "5", Int(1, 64), Works;
        /// How slowly a key's use counter grows.
        lfu_log_factor: u32 = "10", Int(0, I32), Works;
        /// Minutes for an unused key's counter to fall by one. 0 is never.
        lfu_decay_time: u32 = "1", Int(0, I32), Works;
    }

    "Persistence" {
        /// Take a snapshot after that many seconds if there were that many changes.
        save: Vec<SavePoint> = "3600 1 300 100 60 10000", Own, Works, ADDS_UP;
        /// The snapshot's name in `dir`.
        dbfilename: String = "dump.rdb", Then(Text, checks::dbfilename), Works, PROTECTED;
        /// Refuse writes while snapshots fail.
        stop_writes_on_bgsave_error: bool = "yes", YesNo, Works;
        /// Compress strings in snapshots.
        rdbcompression: bool = "yes", YesNo, Works;
        /// Log every write to the append-only file. If it is not given, `save ""` turns it off.
        appendonly: bool = "yes", YesNo, Works;
        /// When the append-only file is flushed to the disk.
        appendfsync: AppendFsync = "everysec", Choice, Works;
        /// What the names of the append-only files start with.
        appendfilename: String = "appendonly.aof", Then(Text, checks::appendfilename), Works, FIXED;
        /// The directory in `dir` that holds the append-only files.
        appenddirname: String = "appendonlydir", Then(Text, checks::appenddirname), Works, FIXED;
        /// Compact the append-only file when it has grown by this percentage. 0 is never.
        auto_aof_rewrite_percentage: u64 = "100", Int(0, I32), Works;
        /// Do not compact an append-only file smaller than this.
        auto_aof_rewrite_min_size: usize = "67108864", Size::at_least(0), Works;
        /// Load an append-only file that a crash has torn, and cut off its tail.
        aof_load_truncated: bool = "yes", YesNo, Works;
        /// Cut off damage that lies within this many bytes of the append-only file's end, and keep the original.
        aof_load_corrupt_tail_max_size: u64 = "0", Int(0, I64), Works;
        aof_use_rdb_preamble: bool = "yes", YesNo, NoEffect;
        aof_timestamp_enabled: bool = "no", YesNo, NoEffect;
        no_appendfsync_on_rewrite: bool = "no", YesNo, NoEffect;
    }

    "Scripts" {
        /// Milliseconds that a script runs before other clients are answered BUSY.
        busy_reply_threshold or "lua-time-limit": u64 = "5000", Int(0, I64), Works;
        /// Bytes that scripts may hold, and likewise functions. A script that needs more fails.
        script_memory_limit: usize = "1073741824", Size::at_least(1 << 20), Works;
        /// Gives scripts `getfenv`, `setfenv` and `newproxy`.
        lua_enable_deprecated_api: bool = "no", YesNo, Works, FIXED, HIDDEN;
    }

    "Streams" {
        /// Seconds for which a new stream remembers a message, to spot a producer's repeats.
        stream_idmp_duration: u64 = "100", Int(1, 86400), Works;
        /// How many messages of each producer a new stream remembers.
        stream_idmp_maxsize: usize = "100", Int(1, 10000), Works;
        /// Bytes in a block of entries, the unit of trimming with `~`. 0, or more than 32 KiB, is 32 KiB.
        stream_node_max_bytes: usize = "4096", Size::at_least(0), Works;
        /// Entries in a block. 0 is no limit.
        stream_node_max_entries: usize = "100", Int(0, I64), Works;
    }

    "Monitoring" {
        /// TCP port for Prometheus's `/metrics` and the `/ready` check, over HTTP with no password. 0 turns it off.
        metrics_port: u16 = "0", PORT, Works;
        /// Addresses for that port, if they are not those of `bind`.
        metrics_bind: Vec<String> = "", Then(ListOf("address", checks::address), checks::bind), Works;
        /// Microseconds from which a command enters the slow log. -1 turns the log off.
        slowlog_log_slower_than: i64 = "10000", Int(-1, I64), Works;
        /// Entries kept in the slow log.
        slowlog_max_len: usize = "128", Int(0, I64), Works;
        /// Arguments kept in an entry of the slow log.
        slowlog_entry_max_argc: usize = "32", Int(2, I32), Works;
        /// Bytes kept of each argument in the slow log.
        slowlog_entry_max_string_len: usize = "128", Int(1, I64), Works;
        /// Milliseconds from which LATENCY records a delay. 0 turns it off.
        latency_monitor_threshold: u64 = "0", Int(0, I64), Works;
        /// Keep a histogram of each command's durations.
        latency_tracking: bool = "yes", YesNo, Works;
        /// The percentiles that `INFO latencystats` shows.
        latency_tracking_info_percentiles: Vec<f64> = "50 99 99.9", ListOf("percentile", checks::percentile), Works;
        key_memory_histograms: bool = "no", YesNo, Unsupported;
    }

    "TLS" {
        /// TCP port for TLS. 0 turns it off.
        tls_port: u16 = "0", PORT, Works;
        /// The server's certificate chain, in PEM.
        tls_cert_file: String = "", Text, Works;
        /// The server's private key, in PEM and not encrypted.
        tls_key_file: String = "", Text, Works;
        tls_key_file_pass: Vec<u8> = "", Text, Dormant;
        /// Certificates of the authorities that sign peers' certificates, in PEM.
        tls_ca_cert_file: String = "", Text, Works;
        /// A directory of such certificates, prepared by `openssl rehash`.
        tls_ca_cert_dir: String = "", Text, Works;
        /// Whether a client must show a certificate.
        tls_auth_clients: TlsAuthClients = "yes", Choice, Works;
        /// With `CN`, a client is logged in as the user that its certificate's common name names.
        tls_auth_clients_user: &'static str = "off", OneOf(&["CN", "off"]), Works;
        /// The certificate chain for outgoing connections, if it is not the server's.
        tls_client_cert_file: String = "", Text, Works;
        /// Its private key.
        tls_client_key_file: String = "", Text, Works;
        tls_client_key_file_pass: Vec<u8> = "", Text, Dormant;
        tls_dh_params_file: String = "", Text, Dormant;
        /// `TLSv1.2`, `TLSv1.3`, or both if empty.
        tls_protocols: String = "", Text, Works;
        /// The ciphers for TLS 1.2, as an OpenSSL cipher list.
        tls_ciphers: String = "", Text, Works;
        /// The cipher suites for TLS 1.3, between colons.
        tls_ciphersuites: String = "", Text, Works;
        /// Choose a cipher by the server's order, not the client's.
        tls_prefer_server_ciphers: bool = "no", YesNo, Works;
        /// Let clients resume sessions, which makes reconnecting cheaper.
        tls_session_caching: bool = "yes", YesNo, Works;
        /// Sessions that are remembered. 0, or more than 262,144, is that many.
        tls_session_cache_size: usize = "20480", Int(0, I32), Works;
        /// Seconds for which a session can be resumed.
        tls_session_cache_timeout: u64 = "300", Int(0, I32), Works;
        /// A replica reaches its primary over TLS.
        tls_replication: bool = "no", YesNo, Works;
        /// MIGRATE reaches its target over TLS.
        tls_cluster: bool = "no", YesNo, Works;
    }

    "Replication" {
        /// The primary to follow. REPLICAOF changes it.
        replicaof or "slaveof": Option<Primary> = "", Own, Works, FIXED;
        /// The password to give the primary.
        masterauth: Vec<u8> = "", Text, Works;
        /// The user to be on the primary.
        masteruser: String = "", Text, Works;
        /// Refuse writes with fewer replicas than this in touch.
        min_replicas_to_write or "min-slaves-to-write": usize = "0", Int(0, I32), Works;
        /// Seconds of silence after which a replica is out of touch.
        min_replicas_max_lag or "min-slaves-max-lag": u64 = "10", Int(0, I32), Works;
        /// On a replica, refuse clients' writes.
        replica_read_only or "slave-read-only": bool = "yes", YesNo, Works;
        /// On a replica, answer reads while the link to the primary is down.
        replica_serve_stale_data or "slave-serve-stale-data": bool = "yes", YesNo, Works;
        /// Sentinel promotes the replica with the lowest number, and never one with 0.
        replica_priority or "slave-priority": u32 = "100", Int(0, I32), Works;
        /// Whether Sentinel tells clients of this replica.
        replica_announced: bool = "yes", YesNo, Works;
        /// The address that a replica gives its primary as its own.
        replica_announce_ip or "slave-announce-ip": String = "", Text, Works;
        /// The port that a replica gives its primary as its own. 0 is the one that it listens on.
        replica_announce_port or "slave-announce-port": u16 = "0", PORT, Works;
        replica_ignore_maxmemory or "slave-ignore-maxmemory": bool = "yes", YesNo, Unsupported;
        replica_ignore_disk_write_errors: bool = "no", YesNo, Dormant;
        replica_full_sync_buffer_limit: usize = "0", Size::at_least(0), NoEffect;
        /// Bytes of recent changes that are kept, so that a replica whose link broke can resume.
        repl_backlog_size: usize = "1048576", Then(Size::at_least(1), |size: usize| Ok(size.max(16 << 10))), Works;
        /// Seconds for which a primary keeps them after its last replica has left. 0 is for ever.
        repl_backlog_ttl: u64 = "3600", Int(0, I64), Works;
        /// Seconds of silence after which either end gives a link up.
        repl_timeout: u64 = "60", Int(1, I32), Works;
        /// Seconds between a primary's signs of life to its replicas.
        repl_ping_replica_period or "repl-ping-slave-period": u64 = "10", Int(1, I32), Works;
        repl_disable_tcp_nodelay: bool = "no", YesNo, NoEffect;
        repl_diskless_sync: bool = "yes", YesNo, NoEffect;
        repl_diskless_sync_delay: u64 = "5", Int(0, I32), NoEffect;
        repl_diskless_sync_max_replicas: usize = "0", Int(0, I32), NoEffect;
        repl_diskless_load: &'static str = "disabled",
            OneOf(&["disabled", "on-empty-db", "swapdb", "flushdb"]), NoEffect;
        repl_rdb_channel: bool = "yes", YesNo, NoEffect, HIDDEN;
        rdb_del_sync_files: bool = "no", YesNo, NoEffect;
        propagation_error_behavior: &'static str = "ignore", OneOf(&["ignore", "panic", "panic-on-replicas"]), Dormant;
        /// The address that a replica connects from. Empty lets the system choose.
        bind_source_addr: String = "", Then(Text, checks::source_address), Works;
    }

    "Cluster" {
        cluster_enabled: bool = "no", YesNo, Unsupported, FIXED;
        cluster_config_file: String = "nodes.conf", Text, Dormant, FIXED;
        cluster_port: u16 = "0", PORT, Dormant, FIXED;
        cluster_allow_pubsubshard_when_down: bool = "yes", YesNo, Dormant;
        cluster_allow_reads_when_down: bool = "no", YesNo, Dormant;
        cluster_allow_replica_migration: bool = "yes", YesNo, Dormant;
        cluster_announce_bus_port: u16 = "0", PORT, Dormant;
        cluster_announce_hostname: String = "", Text, Dormant;
        cluster_announce_human_nodename: String = "", Text, Dormant;
        cluster_announce_ip: String = "", Text, Dormant;
        cluster_announce_port: u16 = "0", PORT, Dormant;
        cluster_announce_tls_port: u16 = "0", PORT, Dormant;
        cluster_compatibility_sample_ratio: u32 = "0", Int(0, 100), Dormant;
        cluster_link_sendbuf_limit: usize = "0", Size::ANY, Dormant;
        cluster_migration_barrier: u32 = "1", Int(0, I32), Dormant;
        cluster_node_timeout: u64 = "15000", Int(0, I64), Dormant;
        cluster_ping_interval: u64 = "0", Int(0, I64), Dormant, HIDDEN;
        cluster_preferred_endpoint_type: &'static str = "ip", OneOf(&["ip", "hostname", "unknown-endpoint"]), Dormant;
        cluster_replica_no_failover or "cluster-slave-no-failover": bool = "no", YesNo, Dormant;
        cluster_replica_validity_factor or "cluster-slave-validity-factor": u32 = "10", Int(0, I32), Dormant;
        cluster_require_full_coverage: bool = "yes", YesNo, Dormant;
        cluster_slot_migration_handoff_max_lag_bytes: usize = "1048576", Size::at_least(0), Dormant;
        cluster_slot_migration_max_archived_tasks: u32 = "32", Int(1, I32), Dormant, HIDDEN;
        cluster_slot_migration_sync_buffer_drain_timeout: u64 = "60000", Int(0, I64), Dormant, HIDDEN;
        cluster_slot_migration_write_pause_timeout: u64 = "10000", Int(0, I64), Dormant;
        cluster_slot_stats_enabled: Vec<&'static str> = "no", AnyOf(&["no", "yes", "cpu", "net", "mem"]), Dormant;
    }

    "Encodings" {
        array_slice_size: u32 = "4096", Then(Int(256, 65536), checks::array_slice_size), NoEffect;
        array_sparse_kmax: u32 = "10", Int(0, 256), NoEffect;
        array_sparse_kmin: u32 = "5", Int(0, 256), NoEffect;
        hash_max_listpack_entries or "hash-max-ziplist-entries": usize = "512", Int(0, I64), NoEffect;
        hash_max_listpack_value or "hash-max-ziplist-value": usize = "64", Size::at_least(0), NoEffect;
        list_compress_depth: u32 = "0", Int(0, I32), NoEffect;
        list_max_listpack_size or "list-max-ziplist-size": i32 = "-2", Int(-I32 - 1, I32), NoEffect;
        set_max_intset_entries: usize = "512", Int(0, I64), NoEffect;
        set_max_listpack_entries: usize = "128", Int(0, I64), NoEffect;
        set_max_listpack_value: usize = "64", Int(0, I64), NoEffect;
        zset_max_listpack_entries or "zset-max-ziplist-entries": usize = "128", Int(0, I64), NoEffect;
        zset_max_listpack_value or "zset-max-ziplist-value": usize = "64", Size::at_least(0), NoEffect;
    }

    "Allocation" {
        activedefrag: bool = "no", YesNo, NoEffect;
        active_defrag_cycle_max: u32 = "25", Int(1, 99), NoEffect;
        active_defrag_cycle_min: u32 = "1", Int(1, 99), NoEffect;
        active_defrag_ignore_bytes: usize = "104857600", Size::at_least(1), NoEffect;
        active_defrag_max_scan_fields: u64 = "1000", Int(1, I64), NoEffect;
        active_defrag_threshold_lower: u32 = "10", Int(0, 1000), NoEffect;
        active_defrag_threshold_upper: u32 = "100", Int(0, 1000), NoEffect;
        disable_thp: bool = "yes", YesNo, NoEffect, FIXED;
        jemalloc_bg_thread: bool = "yes", YesNo, NoEffect;
        lazyfree_lazy_eviction: bool = "no", YesNo, NoEffect;
        lazyfree_lazy_expire: bool = "no", YesNo, NoEffect;
        lazyfree_lazy_server_del: bool = "no", YesNo, NoEffect;
        lazyfree_lazy_user_del: bool = "no", YesNo, NoEffect;
        lazyfree_lazy_user_flush: bool = "no", YesNo, NoEffect;
        replica_lazy_flush or "slave-lazy-flush": bool = "no", YesNo, NoEffect;
    }

    "Scheduling" {
        hz: u32 = "10", Then(Int(0, I32), |hz: u32| Ok(hz.clamp(1, 500))), NoEffect;
        dynamic_hz: bool = "yes", YesNo, NoEffect;
        active_expire_effort: u32 = "1", Int(1, 10), NoEffect;
        activerehashing: bool = "yes", YesNo, NoEffect;
        io_threads: u32 = "1", Int(1, 128), NoEffect, FIXED;
        dual_channel_replication_enabled: bool = "no", YesNo, NoEffect, UNLISTED;
        lookahead: u32 = "16", Int(1, I32), NoEffect;
        prefetch_batch_max_size: u32 = "16", Int(0, 128), NoEffect, HIDDEN;
        max_new_connections_per_cycle: u32 = "10", Int(1, 1000), NoEffect;
        max_new_tls_connections_per_cycle: u32 = "1", Int(1, 1000), NoEffect;
        maxmemory_eviction_tenacity: u32 = "10", Int(0, 100), NoEffect;
        aof_rewrite_incremental_fsync: bool = "yes", YesNo, NoEffect;
        rdbchecksum: bool = "yes", YesNo, NoEffect, FIXED;
        sanitize_dump_payload: &'static str = "no", OneOf(&["no", "yes", "clients"]), NoEffect;
        rdb_save_incremental_fsync: bool = "yes", YesNo, NoEffect;
        loading_process_events_interval_bytes: u32 = "524288", Int(1024, I32), NoEffect, HIDDEN;
        lazyexpire_nested_arbitrary_keys: bool = "yes", YesNo, NoEffect, HIDDEN;
        vset_force_single_threaded_execution: bool = "no", YesNo, NoEffect;
        server_cpulist or "server_cpulist": String = "", Text, NoEffect, FIXED;
        bio_cpulist or "bio_cpulist": String = "", Text, NoEffect, FIXED;
        bgsave_cpulist or "bgsave_cpulist": String = "", Text, NoEffect, FIXED;
        aof_rewrite_cpulist or "aof_rewrite_cpulist": String = "", Text, NoEffect, FIXED;
    }

    "Diagnostics" {
        always_show_logo: bool = "no", YesNo, NoEffect, FIXED;
        set_proc_title: bool = "yes", YesNo, NoEffect, FIXED;
        proc_title_template: String = "{title} {listen-addr} {server-mode}", Text, NoEffect;
        crash_log_enabled: bool = "yes", YesNo, NoEffect;
        crash_memcheck_enabled: bool = "yes", YesNo, NoEffect;
        hide_user_data_from_log: bool = "no", YesNo, NoEffect;
        ignore_warnings: String = "", Text, NoEffect;
        aof_disable_auto_gc: bool = "no", YesNo, NoEffect, HIDDEN;
        key_load_delay: i32 = "0", Int(-I32 - 1, I32), NoEffect, HIDDEN;
        rdb_key_save_delay: i32 = "0", Int(-I32 - 1, I32), NoEffect, HIDDEN;
        use_exit_on_panic: bool = "no", YesNo, NoEffect, HIDDEN;
        watchdog_period: u32 = "0", Int(0, I32), NoEffect, HIDDEN;
    }
}
