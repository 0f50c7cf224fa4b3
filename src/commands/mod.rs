//! The commands, by family. Each file has its rows of the command table beside their handlers.

mod acl;
mod bitmap;
mod client;
mod command;
mod config;
mod connection;
mod databases;
mod debug;
mod dump;
mod expire;
mod geo;
mod hash;
mod help;
mod hyperloglog;
pub mod info;
mod keys;
mod latency;
mod list;
mod memory;
mod monitor;
mod notify;
mod object;
mod persistence;
mod process;
mod pubsub;
mod replication;
mod scripting;
mod set;
mod shared;
mod sort;
mod sorted_set;
mod stream;
mod string;
mod transaction;
mod unsupported;

use std::sync::LazyLock;

use crate::engine::CommandTable;

#[rustfmt::skip]
pub static TABLE: LazyLock<CommandTable> = LazyLock::new(|| CommandTable::new(&[
    &string::FAMILY,
    &hash::FAMILY,
    &set::FAMILY,
    &keys::FAMILY,
    &dump::FAMILY,
    &dump::BETWEEN_NODES,
    &expire::FAMILY,
    &databases::FAMILY,
    &list::FAMILY,
    &sorted_set::FAMILY,
    &geo::FAMILY,
    &bitmap::FAMILY,
    &hyperloglog::FAMILY,
    &stream::FAMILY,
    &notify::FAMILY,
    &transaction::FAMILY,
    &scripting::FAMILY,
    &pubsub::FAMILY,
    &connection::FAMILY,
    &client::FAMILY,
    &object::FAMILY,
    &sort::FAMILY,
    &memory::FAMILY,
    &process::FAMILY,
    &info::FAMILY,
    &monitor::FAMILY,
    &latency::FAMILY,
    &debug::FAMILY,
    &command::FAMILY,
    &config::FAMILY,
    &acl::FAMILY,
    &persistence::FAMILY,
    &replication::FAMILY,
    &replication::WAITING,
    &unsupported::ARRAYS,
    &unsupported::VECTOR_SETS,
    &unsupported::HYPERLOGLOG,
    &unsupported::SERVER,
    &unsupported::CLUSTER,
]));

/// What nearly every family needs.
mod prelude {
    pub use super::help::help_row;
    pub use crate::engine::Context;
    pub use crate::engine::row::*;
    pub use crate::keyspace::{Db, Event, Key, Lookup};
    pub use crate::protocol::{Args, Error, Reply, Result};
}
