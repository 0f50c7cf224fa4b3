//! Tests through the public interface: transcripts on a manual clock, and sockets to the real binary.

pub mod contents;
pub mod disk;
pub mod generated;
pub mod harness;
#[path = "../support/mod.rs"]
pub mod support;

mod acl;
mod atomicity;
mod bitmap;
mod blocking;
mod client;
mod command_table;
mod config;
mod connection;
mod debug;
mod dump;
mod eviction;
mod expiry;
mod feeds;
mod geo;
mod hash;
mod hash_expiry;
mod hyperloglog;
mod info;
mod keys;
mod limits;
mod list;
mod memory;
mod monitor;
mod object;
mod pause;
mod persistence;
mod pubsub;
mod rdb;
mod set;
mod snapshot;
mod sockets;
mod sort;
mod sorted_set;
mod stopwatch;
mod stream;
mod string;
mod tracking;
mod transaction;
