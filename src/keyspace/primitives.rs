//! What the gate is built from. `tests/gate` builds it from a model checker's instead.

pub use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32};
pub use std::thread_local;

pub use parking_lot::RawMutex;

pub use crate::memory::prefetch;

pub type FairMutex = tokio::sync::Mutex<()>;
pub type FairGuard<'a> = tokio::sync::MutexGuard<'a, ()>;
