//! The process: what it is, and the processor time that it has had.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::sys::utsname::uname;

use super::{Report, Sources, Value};

static EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(|| std::env::current_exe().unwrap_or_default());
/// A digest of the version, and of the size and age of the executable.
static BUILD_ID: LazyLock<u64> = LazyLock::new(|| {
    let file = EXECUTABLE.metadata().map(|file| (file.len(), file.mtime()));
    xxhash_rust::xxh3::xxh3_64(format!("{} {:?}", crate::VERSION, file.ok()).as_bytes())
});

pub fn server(report: &mut Report, Sources { engine, db, .. }: &mut Sources) {
    report.add("redis_version", crate::REDIS_VERSION);
    report.add("keybell_version", crate::VERSION);
    report.add("redis_build_id", format_args!("{:016x}", *BUILD_ID));
    report.add("redis_mode", "standalone");
    if let Ok(system) = uname() {
        let [name, release, machine] =
            [system.sysname(), system.release(), system.machine()].map(|part| part.display());
        report.add("os", format_args!("{name} {release} {machine}"));
    }
    report.add("arch_bits", usize::BITS);
    report.add("process_id", std::process::id());
    report.add("run_id", engine.run_id.as_str());
    report.add("tcp_port", if db.config().port == 0 { db.config().tls_port } else { db.config().port });
    report.add("server_time_usec", db.time().micros());
    let uptime = engine.started.until(db.time()).as_secs();
    report.add("uptime_in_seconds", uptime);
    report.add("uptime_in_days", uptime / (24 * 60 * 60));
    report.add("executable", EXECUTABLE.display().to_string());
    report.add("config_file", db.config().sources.file.clone().unwrap_or_default().display().to_string());
}

pub fn cpu(report: &mut Report, _: &mut Sources) {
    let Ok(usage) = getrusage(UsageWho::RUSAGE_SELF) else { return };
    for (name, time) in [("used_cpu_sys", usage.system_time()), ("used_cpu_user", usage.user_time())] {
        report.add(name, Value::Real(time.num_microseconds() as f64 / 1e6, 6));
    }
}

pub fn cluster(report: &mut Report, Sources { db, .. }: &mut Sources) {
    report.add("cluster_enabled", db.config().cluster_enabled);
}
