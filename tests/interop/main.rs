//! Tests that need outside programs, above all the reference: Redis 8.8.0.
//!
//! `cargo test` leaves them out. Run them with `cargo test --test interop [NAME]`, after
//! `eval "$(.ci/peers; .ci/clients)"` has installed the programs and set the variables that name them. Without those
//! they fail; they never skip.
//! `KEYBELL` names a binary to test in place of the one that cargo built.

mod acl;
mod clients;
mod command_table;
#[path = "../it/contents.rs"]
pub mod contents;
mod feeds;
mod generated;
mod metrics;
mod observation;
mod rdb;
mod replication;
mod scripts;
#[path = "../support/mod.rs"]
pub mod support;
mod takeover;
mod tls;

use std::env;
use std::path::PathBuf;

/// The outside program that an environment variable names.
fn program(variable: &str) -> PathBuf {
    let advice = r#"run eval "$(.ci/peers; .ci/clients)""#;
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: {advice}")).into()
}
