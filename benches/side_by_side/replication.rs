//! Measures a server with a replica of its own kind, which runs on the clients' cores.

use std::path::Path;
use std::time::Instant;

use crate::options::Options;
use crate::process::cpu_time;
use crate::scene::Traffic;
use crate::support::{Client, Server, catch_up, follow, wait_until};
use crate::{Figures, load};

/// Like keybell, Redis then loads a snapshot as it comes, which is its quickest way.
const REPLICA_FLAGS: &[&str] = &["--save", "", "--appendonly", "no", "--repl-diskless-load", "swapdb"];

pub fn cpu_per_write(primary: &Server, binary: &Path, traffic: &Traffic, size: u64, options: &Options) -> Figures {
    let replica = Server::start(binary, REPLICA_FLAGS);
    follow(&replica, primary.port);
    catch_up(primary, &replica);
    let mut watcher = primary.client();
    let writes = |watcher: &mut Client| watcher.figure("total_commands_processed") as f64;
    // A replica is cheapest when it is far behind, so it is measured over a long run that starts and ends in step.
    let (writes_before, cpu_before) = (writes(&mut watcher), cpu_time(&replica));
    let rounds =
        (0..3 * options.rounds).map(|_| load::cpu_per_command(primary, || primary.client(), traffic, size, options));
    let mut on_primary: Vec<_> = rounds.map(|figures| figures[0].1).collect();
    on_primary.sort_by(f64::total_cmp);
    catch_up(primary, &replica);
    let on_replica = (cpu_time(&replica) - cpu_before).as_nanos() as f64 / (writes(&mut watcher) - writes_before);
    vec![("CPU ns per command, primary", on_primary[on_primary.len() / 2]), ("CPU ns per command, replica", on_replica)]
}

/// From REPLICAOF until the replica serves the data.
pub fn full_sync(primary: &Server, binary: &Path, size: u64) -> Figures {
    let replica = Server::start(binary, REPLICA_FLAGS);
    let (mut watcher, started) = (replica.client(), Instant::now());
    follow(&replica, primary.port);
    wait_until("the link is up", || watcher.run("INFO replication").text().contains("master_link_status:up"));
    let elapsed = started.elapsed();
    assert_eq!(watcher.run("DBSIZE").int(), Some(size as i64));
    vec![("ms", elapsed.as_secs_f64() * 1000.0)]
}
