//! Tests through the public interface: transcripts on a manual clock, and sockets to the real binary.

pub mod contents;
pub mod harness;
#[path = "../support/mod.rs"]
pub mod support;

mod atomicity;
mod bitmap;
mod blocking;
mod client;
mod command_table;
mod config;
mod connection;
mod expiry;
mod geo;
mod hash;
mod hash_expiry;
mod hyperloglog;
mod info;
mod keys;
mod list;
mod pubsub;
mod set;
mod snapshot;
mod sorted_set;
mod stream;
mod string;
mod transaction;
