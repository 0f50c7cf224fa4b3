//! Loading, snapshots and the append-only log.

use std::time::Duration;

use super::{Report, Sources, Value};
use crate::storage::Task;

pub fn persistence(report: &mut Report, Sources { engine, db, .. }: &mut Sources) {
    let (status, log, now) = (engine.board.status().clone(), engine.log.status(), db.time());
    let verdict = |has_failed: bool| if has_failed { "err" } else { "ok" };
    let seconds = |duration: Option<Duration>| duration.map_or(-1, |duration| duration.as_secs() as i64);
    report.add("loading", status.loading.is_some());
    report.add("async_loading", 0);
    report.add("current_save_keys_processed", status.keys_written);
    report.add("current_save_keys_total", status.keys_to_write);
    report.add("rdb_changes_since_last_save", db.changes() - status.saved_changes);
    report.add("rdb_last_save_time", status.last_save.millis() / 1000);
    report.add("rdb_last_load_keys_loaded", status.keys_loaded);
    report.add("aof_enabled", db.config().appendonly);
    let jobs = [
        (Task::Save, status.save, "rdb", "bgsave", "bgsave", "saves"),
        (Task::Rewrite, status.rewrite, "aof", "rewrite", "bgrewrite", "rewrites"),
    ];
    for (task, job, file, name, status_name, runs) in jobs {
        report.add(format!("{file}_{name}_in_progress"), status.current() == Some(task));
        report.add(format!("{file}_last_{status_name}_status"), verdict(job.failures_in_a_row > 0));
        report.add(format!("{file}_last_{name}_time_sec"), seconds(job.last_duration));
        report.add(format!("{file}_current_{name}_time_sec"), seconds(job.running_since.map(|since| since.until(now))));
        report.add(format!("{file}_{runs}"), job.started - job.uncounted);
        report.add(format!("{file}_{runs}_consecutive_failures"), job.failures_in_a_row);
    }
    report.add("aof_rewrite_scheduled", status.rewrite.is_wanted && status.current() != Some(Task::Rewrite));
    report.add("aof_last_write_status", verdict(log.error.is_some()));
    if log.is_on {
        report.add("aof_current_size", log.size);
        report.add("aof_base_size", log.base_size);
        report.add("aof_buffer_length", log.unwritten);
        report.add("aof_unsynced_bytes", log.unsynced);
    }
    if let Some(loading) = status.loading {
        report.add("loading_start_time", loading.started.millis() / 1000);
        report.add("loading_total_bytes", loading.total_bytes);
        report.add("loading_loaded_bytes", loading.loaded_bytes);
        report.add("loading_loaded_perc", Value::Real(loading.percent(), 2));
        report.add("loading_eta_seconds", loading.seconds_left(now));
    }
}
