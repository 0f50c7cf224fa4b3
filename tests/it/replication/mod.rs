//! Replication: on engines with a manual clock and a simulated disk, and between processes.

mod faults;
mod links;
mod roles;
mod stream;

use crate::support::{Reply, Server, catch_up, follow};

const IN_MEMORY: &[&str] = &["--save", "", "--workers", "2"];

fn server(settings: &[&str]) -> Server {
    Server::keybell(&[IN_MEMORY, settings].concat())
}

/// A new server that has caught up with `primary`. Declared after that, it is dropped before it.
fn replica_of(primary: &Server, settings: &[&str]) -> Server {
    let replica = server(settings);
    follow(&replica, primary.port);
    catch_up(primary, &replica);
    replica
}

#[track_caller]
fn info(server: &Server, field: &str) -> String {
    server.client().run("INFO").info_field(field)
}

/// Full, then resumed.
fn syncs(primary: &Server) -> [usize; 2] {
    ["sync_full", "sync_partial_ok"].map(|name| primary.client().figure(name))
}

fn get(server: &Server, key: &str) -> Reply {
    server.client().call(&["GET", key])
}
