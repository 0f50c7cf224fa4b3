//! Measures how long a server takes to start on its files, and what a snapshot costs those who write meanwhile.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::options::Options;
use crate::support::{Client, Reply, Server, scratch_dir, wait_until};
use crate::template::Template;
use crate::{Figures, process};

const DEPTH: usize = 16;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);

/// From starting the process until it serves all the keys, which are in a snapshot or else in a compacted log.
pub fn start_up(source: &Server, binary: &Path, from_log: bool, options: &Options) -> Figures {
    let (mut client, dir) = (source.client(), scratch_dir());
    let name = if from_log { "appendonlydir" } else { "dump.rdb" };
    assert_eq!(client.run(if from_log { "CONFIG SET appendonly yes" } else { "SAVE" }), Reply::ok());
    wait_until("the log is written", || !is_running(&mut client, "aof_rewrite_in_progress"));
    client.run("CONFIG SET appendonly no");
    wait_until("the log is closed", || !client.run("INFO persistence").text().contains("aof_current_size"));
    fs::rename(source.dir().join(name), dir.path().join(name)).expect("move the files");

    process::move_to_cores(&options.server_cores);
    let started = Instant::now();
    let server = Server::try_start_in(&dir, binary, &["--appendonly", if from_log { "yes" } else { "no" }]);
    let elapsed = started.elapsed();
    process::move_to_cores(&options.client_cores);
    assert_eq!(server.expect("the server starts").client().run("DBSIZE"), client.run("DBSIZE"));
    vec![("ms", elapsed.as_secs_f64() * 1000.0)]
}

/// Overwrites keys at random, a pipeline at a time, from just before BGSAVE until the snapshot is done.
pub fn snapshot(server: &Server, line: &str, keys: u64) -> Figures {
    let [mut writer, mut operator] = [(); 2].map(|()| server.client());
    let (mut template, mut pipeline) = (Template::new(line, keys), Vec::new());
    let before = process::settled_resident_bytes(server);
    let (started, mut slowest, mut peak) = (Instant::now(), Duration::ZERO, before);
    operator.send(&["BGSAVE"]);
    for sample in 1.. {
        while started.elapsed() < sample * SAMPLE_INTERVAL {
            template.write(&mut pipeline, DEPTH);
            let sent = Instant::now();
            writer.send_raw(&pipeline);
            writer.skip(DEPTH);
            slowest = slowest.max(sent.elapsed());
        }
        if sample == 1 {
            operator.skip(1);
        }
        peak = peak.max(process::resident_bytes(server) + process::bytes_of_children(server));
        if !is_running(&mut operator, "rdb_bgsave_in_progress") {
            break;
        }
    }
    assert_eq!(operator.run("INFO persistence").info_field("rdb_last_bgsave_status"), "ok");
    vec![
        ("ms for the slowest request", slowest.as_secs_f64() * 1000.0),
        ("% more memory", 100.0 * (peak - before) as f64 / before as f64),
        ("ms for the snapshot", started.elapsed().as_secs_f64() * 1000.0),
    ]
}

fn is_running(client: &mut Client, job: &str) -> bool {
    client.run("INFO persistence").info_field(job) == "1"
}
