//! keybell: a Redis-compatible in-memory server whose key time-outs are punctual timers.
//!
//! `ARCHITECTURE.md` maps the modules and lists the invariants.

pub mod config;
pub mod text;
