//! Tests through the public interface: transcripts on a manual clock, and sockets to the real binary.

pub mod harness;
#[path = "../support/mod.rs"]
pub mod support;

mod atomicity;
mod blocking;
mod config;
mod expiry;
mod geo;
mod keys;
mod list;
mod pubsub;
mod sorted_set;
mod string;
mod transaction;
