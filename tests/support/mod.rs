//! A blocking client and a server launcher for the socket tests, the interop suite and the benchmarks.
//!
//! Each of them uses only a part, so include it as `#[path = "../support/mod.rs"] pub mod support;`.
//! Anything unexpected panics: that is how a test or a benchmark fails.

mod client;
mod data;
mod environment;
mod link;
mod reply;
mod server;
pub mod syntax;
mod tls;

pub use client::{Client, encode, http};
pub use data::assert_equal;
pub use environment::env_or;
pub use link::{Cable, Fault, catch_up, follow};
pub use reply::Reply;
pub use server::{Server, free_port, scratch_dir, wait_until};
pub use tls::{Authority, TlsClient};
