//! INFO. Every figure is measured, so a field of Redis's that keybell has no figure for is left out.
//!
//! A feature adds a line to one of the functions here, or a function and a row of `SECTIONS`.

use std::fmt::{Display, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::sys::utsname::uname;

use super::prelude::*;
use crate::engine::{Engine, Profile};
use crate::memory;
use crate::pubsub::TopicKind;
use crate::stats::Stats;
use crate::storage::Task;

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "server", categories: category::DANGEROUS, rows: &[
    server_row("info", -1, LOADING | STALE | EXCLUSIVE, info)
        .doc("[section [section ...]]", "Reports the server's state and counters."),
]};

struct Section {
    title: &'static str,
    /// Whether INFO gives it unasked.
    is_default: bool,
    write: fn(&mut Lines, &mut Sources),
}

const SECTIONS: &[Section] = &[
    Section { title: "Server", is_default: true, write: server },
    Section { title: "Clients", is_default: true, write: clients },
    Section { title: "Memory", is_default: true, write: memory },
    Section { title: "Persistence", is_default: true, write: persistence },
    Section { title: "Stats", is_default: true, write: stats },
    Section { title: "Replication", is_default: true, write: replication },
    Section { title: "CPU", is_default: true, write: cpu },
    Section { title: "Commandstats", is_default: false, write: commandstats },
    Section { title: "Errorstats", is_default: true, write: errorstats },
    Section { title: "Cluster", is_default: true, write: cluster },
    Section { title: "Keyspace", is_default: true, write: keyspace },
];

/// What the sections read.
struct Sources<'a, 'e> {
    engine: &'a Engine,
    db: &'a mut Db<'e>,
    /// Of all threads.
    stats: Stats,
}

fn info(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let is_named = |name: &str| args.rest().iter().any(|word| word.eq_ignore_ascii_case(name.as_bytes()));
    let (wants_all, wants_default) = (is_named("all") || is_named("everything"), args.is_done() || is_named("default"));
    context.update_profile(reply.protocol);
    let mut stats = Stats::default();
    context.db.all_stats().for_each(|thread| stats.add(thread));
    let (mut lines, mut sources) = (Lines::default(), Sources { engine: context.engine, db: &mut context.db, stats });
    for section in SECTIONS {
        if wants_all || wants_default && section.is_default || is_named(section.title) {
            lines.start(section.title);
            (section.write)(&mut lines, &mut sources);
        }
    }
    reply.verbatim(lines.0);
    Ok(())
}

fn server(lines: &mut Lines, Sources { engine, db, .. }: &mut Sources) {
    lines.add("redis_version", crate::REDIS_VERSION);
    lines.add("keybell_version", crate::VERSION);
    lines.add("redis_mode", "standalone");
    if let Ok(system) = uname() {
        let [name, release, machine] =
            [system.sysname(), system.release(), system.machine()].map(|part| part.display());
        lines.add("os", format_args!("{name} {release} {machine}"));
    }
    lines.add("arch_bits", usize::BITS);
    lines.add("process_id", std::process::id());
    lines.add("run_id", &engine.run_id);
    lines.add("tcp_port", db.config().port);
    lines.add("server_time_usec", db.time().micros());
    let uptime = engine.started.until(db.time()).as_secs();
    lines.add("uptime_in_seconds", uptime);
    lines.add("uptime_in_days", uptime / (24 * 60 * 60));
    lines.add("executable", std::env::current_exe().unwrap_or_default().display());
    lines.add("config_file", db.config().sources.file.clone().unwrap_or_default().display());
}

fn clients(lines: &mut Lines, Sources { engine, db, .. }: &mut Sources) {
    let clients = engine.clients.all();
    let count = |test: &dyn Fn(&Profile) -> bool| clients.iter().filter(|client| test(&client.profile.lock())).count();
    lines.add("connected_clients", clients.len());
    lines.add("maxclients", db.config().maxclients);
    lines.add("blocked_clients", count(&|profile| profile.is_blocked(db)));
    lines.add("pubsub_clients", count(&Profile::is_subscriber));
    lines.add("watching_clients", count(&|profile| profile.watched > 0));
    let has_deadline = |profile: &Profile| profile.waiter.as_ref().is_some_and(|waiter| waiter.wait.deadline.is_some());
    lines.add("clients_in_timeout_table", count(&|profile| profile.is_blocked(db) && has_deadline(profile)));
}

fn memory(lines: &mut Lines, Sources { engine, db, .. }: &mut Sources) {
    let (used, resident, peak) = (memory::used(), memory::resident(), memory::peak());
    lines.add_size("used_memory", used);
    lines.add_size("used_memory_rss", resident);
    lines.add_size("used_memory_peak", peak);
    lines.add("used_memory_peak_perc", format_args!("{:.2}%", 100.0 * used as f64 / peak as f64));
    lines.add_size("maxmemory", db.config().maxmemory);
    lines.add("maxmemory_policy", db.config().maxmemory_policy.name());
    lines.add("mem_fragmentation_ratio", format_args!("{:.2}", resident as f64 / used as f64));
    lines.add("mem_fragmentation_bytes", resident as i64 - used as i64);
    lines.add("mem_not_counted_for_evict", memory::exempt().min(used));
    lines.add("mem_clients_normal", engine.clients.waiting_bytes());
    lines.add("mem_allocator", "mimalloc");
}

fn persistence(lines: &mut Lines, Sources { engine, db, .. }: &mut Sources) {
    let (status, log, now) = (engine.board.status().clone(), engine.log.status(), db.time());
    let verdict = |has_failed: bool| if has_failed { "err" } else { "ok" };
    let seconds = |duration: Option<Duration>| duration.map_or(-1, |duration| duration.as_secs() as i64);
    lines.add("loading", u8::from(status.loading.is_some()));
    lines.add("async_loading", 0);
    lines.add("rdb_changes_since_last_save", db.changes() - status.saved_changes);
    lines.add("rdb_last_save_time", status.last_save.millis() / 1000);
    lines.add("rdb_last_load_keys_loaded", status.keys_loaded);
    lines.add("aof_enabled", u8::from(db.config().appendonly));
    let jobs = [
        (Task::Save, status.save, "rdb", "bgsave", "bgsave", "saves"),
        (Task::Rewrite, status.rewrite, "aof", "rewrite", "bgrewrite", "rewrites"),
    ];
    for (task, job, file, name, status_name, runs) in jobs {
        lines.add(format_args!("{file}_{name}_in_progress"), u8::from(status.current() == Some(task)));
        lines.add(format_args!("{file}_last_{status_name}_status"), verdict(job.failures_in_a_row > 0));
        lines.add(format_args!("{file}_last_{name}_time_sec"), seconds(job.last_duration));
        lines.add(
            format_args!("{file}_current_{name}_time_sec"),
            seconds(job.running_since.map(|since| since.until(now))),
        );
        lines.add(format_args!("{file}_{runs}"), job.started);
        lines.add(format_args!("{file}_{runs}_consecutive_failures"), job.failures_in_a_row);
    }
    lines.add("aof_rewrite_scheduled", u8::from(status.rewrite.is_wanted && status.current() != Some(Task::Rewrite)));
    lines.add("aof_last_write_status", verdict(log.error.is_some()));
    if log.is_on {
        lines.add("aof_current_size", log.size);
        lines.add("aof_base_size", log.base_size);
        lines.add("aof_buffer_length", log.unwritten);
        lines.add("aof_unsynced_bytes", log.unsynced);
    }
    if let Some(loading) = status.loading {
        lines.add("loading_start_time", loading.started.millis() / 1000);
        lines.add("loading_total_bytes", loading.total_bytes);
        lines.add("loading_loaded_bytes", loading.loaded_bytes);
        lines.add("loading_loaded_perc", format_args!("{:.2}", loading.percent()));
        lines.add("loading_eta_seconds", loading.seconds_left(now));
    }
}

fn stats(lines: &mut Lines, Sources { engine, db, stats }: &mut Sources) {
    let (counters, (received, sent)) = (&engine.clients.counters, engine.clients.traffic());
    lines.add("total_connections_received", counters.accepted.load(Relaxed));
    lines.add("total_commands_processed", stats.commands.iter().map(|command| command.calls).sum::<u64>());
    lines.add("total_net_input_bytes", received);
    lines.add("total_net_output_bytes", sent);
    lines.add("rejected_connections", counters.rejected.load(Relaxed));
    lines.add("expired_subkeys", stats.expired_subkeys);
    lines.add("expired_keys", stats.expired_keys);
    lines.add("evicted_keys", stats.evicted_keys);
    lines.add("keyspace_hits", stats.keyspace_hits);
    lines.add("keyspace_misses", stats.keyspace_misses);
    lines.add("pubsub_channels", db.hub().names(TopicKind::Channel).len());
    lines.add("pubsub_patterns", db.hub().names(TopicKind::Pattern).len());
    lines.add("pubsubshard_channels", db.hub().names(TopicKind::ShardChannel).len());
    lines.add("total_error_replies", stats.error_replies);
    lines.add("client_query_buffer_limit_disconnections", counters.cut_off_for_input.load(Relaxed));
    lines.add("client_output_buffer_limit_disconnections", counters.cut_off_for_output.load(Relaxed));
    lines.add("expiry_listener_disconnections", counters.listeners_cut_off.load(Relaxed));
    lines.add("acl_access_denied_auth", stats.failed_logins);
}

fn replication(lines: &mut Lines, _: &mut Sources) {
    lines.add("role", "master");
    lines.add("connected_slaves", 0);
}

fn cpu(lines: &mut Lines, _: &mut Sources) {
    let Ok(usage) = getrusage(UsageWho::RUSAGE_SELF) else { return };
    for (name, time) in [("used_cpu_sys", usage.system_time()), ("used_cpu_user", usage.user_time())] {
        lines.add(name, format_args!("{:.6}", time.num_microseconds() as f64 / 1e6));
    }
}

fn commandstats(lines: &mut Lines, Sources { engine, stats, .. }: &mut Sources) {
    for (command, counts) in engine.commands.all().iter().zip(&stats.commands) {
        let (calls, rejected, failed) = (counts.calls, counts.rejected_calls, counts.failed_calls);
        if calls + rejected + failed > 0 {
            let name = format_args!("cmdstat_{}", command.row.name);
            lines.add(name, format_args!("calls={calls},rejected_calls={rejected},failed_calls={failed}"));
        }
    }
}

fn errorstats(lines: &mut Lines, Sources { stats, .. }: &mut Sources) {
    for (code, count) in &stats.errors_by_code {
        let code = String::from_utf8_lossy(code).replace(['#', ':'], "_");
        lines.add(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
}

fn cluster(lines: &mut Lines, Sources { db, .. }: &mut Sources) {
    lines.add("cluster_enabled", u8::from(db.config().cluster_enabled));
}

fn keyspace(lines: &mut Lines, Sources { db, .. }: &mut Sources) {
    for index in db.databases_in_use() {
        let census = db.within(index, |db| db.census());
        let (keys, expires, ttl) = (census.keys, census.keys_with_deadline, census.average_ttl);
        if keys > 0 {
            lines.add(format_args!("db{index}"), format_args!("keys={keys},expires={expires},avg_ttl={ttl}"));
        }
    }
}

/// The text of the reply.
#[derive(Default)]
struct Lines(String);

impl Lines {
    fn start(&mut self, title: &str) {
        self.0.extend([if self.0.is_empty() { "# " } else { "\r\n# " }, title, "\r\n"]);
    }

    /// Line breaks become underscores, so that a path or a script's error cannot pass for another field.
    fn add(&mut self, name: impl Display, value: impl Display) {
        write!(self.0, "{}\r\n", format!("{name}:{value}").replace(['\r', '\n'], "_"))
            .expect("a string takes any write");
    }

    /// In bytes, and again for people.
    fn add_size(&mut self, name: &str, bytes: usize) {
        self.add(name, bytes);
        let name = format_args!("{name}_human");
        match bytes.max(1).ilog(1024) {
            0 => self.add(name, format_args!("{bytes}B")),
            power => {
                let unit = char::from(b"KMGTPE"[power as usize - 1]);
                self.add(name, format_args!("{:.2}{unit}", bytes as f64 / 1024f64.powi(power as i32)));
            }
        }
    }
}
