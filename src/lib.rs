//! keybell: a Redis-compatible in-memory server whose key time-outs are punctual timers.
//!
//! `ARCHITECTURE.md` maps the modules and lists the invariants.

pub mod acl;
pub mod clock;
pub mod collections;
pub mod commands;
pub mod config;
pub mod engine;
pub mod keyspace;
pub mod memory;
pub mod persistence;
pub mod protocol;
pub mod pubsub;
pub mod rdb;
pub mod replication;
pub mod script;
pub mod server;
pub mod stats;
pub mod storage;
pub mod text;

/// The version of Redis whose behaviour keybell has, and which it reports to clients.
pub const REDIS_VERSION: &str = "8.8.0";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
