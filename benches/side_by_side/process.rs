//! What Linux knows of a server's process.

use std::process::{self, Command};
use std::time::Duration;
use std::{fs, thread};

use crate::support::Server;

/// User and system time of all the server's threads, from the scheduler's exact count.
pub fn cpu_time(server: &Server) -> Duration {
    let threads = fs::read_dir(format!("/proc/{}/task", server.process.id())).expect("the server is running");
    let counts = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
    counts.map(|count| Duration::from_nanos(first_number(&count))).sum()
}

pub fn resident_bytes(server: &Server) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", server.process.id())).expect("the server is running");
    1024 * first_number(status.split_once("VmRSS:").expect("a resident size").1)
}

/// The memory that the processes it has forked no longer share with it.
pub fn bytes_of_children(server: &Server) -> u64 {
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", server.process.id())).expect("a list");
    let maps =
        children.split_whitespace().filter_map(|pid| fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok());
    maps.filter_map(|map| Some(1024 * first_number(map.split_once("Private_Dirty:")?.1))).sum()
}

/// Gives the server a moment to finish moving its tables and to return what it has freed.
pub fn settled_resident_bytes(server: &Server) -> u64 {
    thread::sleep(Duration::from_secs(1));
    resident_bytes(server)
}

/// Moves the main thread, and so whatever it starts from now on.
pub fn move_to_cores(cores: &str) {
    let taskset = Command::new("taskset").args(["-pc", cores, &process::id().to_string()]).output().expect("taskset");
    assert!(taskset.status.success(), "{}", String::from_utf8_lossy(&taskset.stderr));
}

fn first_number(text: &str) -> u64 {
    text.split_whitespace().next().and_then(|word| word.parse().ok()).expect("a number")
}
