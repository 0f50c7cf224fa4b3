//! Tests through the public interface: transcripts on a manual clock, and sockets to the real binary.

pub mod harness;
#[path = "../support/mod.rs"]
pub mod support;

mod atomicity;
mod blocking;
mod config;
mod expiry;
mod geo;
mod hash;
mod hash_expiry;
mod keys;
mod list;
mod pubsub;
mod set;
mod sorted_set;
mod string;
mod transaction;
