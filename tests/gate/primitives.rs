//! Stands in for `src/keyspace/primitives.rs`. Shuttle chooses which thread goes on at each use of these.

use std::cell::Cell;

use parking_lot::lock_api;
use shuttle::future::batch_semaphore::{BatchSemaphore, Fairness};
pub use shuttle::sync::atomic::{AtomicBool, AtomicU16, AtomicU32};
pub use shuttle::thread_local;

std::thread_local! {
    /// A fault: a failed `try_lock` says that it succeeded. All of Shuttle's threads share the test's real one.
    pub static TRY_LOCK_LIES: Cell<bool> = const { Cell::new(false) };
    /// How many tickets there can be. More than one is a fault.
    pub static TICKETS: Cell<usize> = const { Cell::new(1) };
}

pub fn prefetch<T>(_: &T) {}

pub struct RawMutex(BatchSemaphore);

// SAFETY: the semaphore has one permit. Where a test breaks that, it reaches shared values only through atomics.
unsafe impl lock_api::RawMutex for RawMutex {
    const INIT: RawMutex = RawMutex(BatchSemaphore::const_new(1, Fairness::Unfair));
    type GuardMarker = lock_api::GuardNoSend;

    fn lock(&self) {
        self.0.acquire_blocking(1).expect("it is never closed");
    }

    fn try_lock(&self) -> bool {
        self.0.try_acquire(1).is_ok() || TRY_LOCK_LIES.get()
    }

    unsafe fn unlock(&self) {
        self.0.release(1);
    }
}

/// Like Tokio's mutex, it hands the lock to the first in line, even before that one runs.
pub struct FairMutex(BatchSemaphore);
pub struct FairGuard<'a>(&'a BatchSemaphore);

impl Default for FairMutex {
    fn default() -> FairMutex {
        FairMutex(BatchSemaphore::new(TICKETS.get(), Fairness::StrictlyFair))
    }
}

impl FairMutex {
    pub async fn lock(&self) -> FairGuard<'_> {
        self.0.acquire(1).await.expect("it is never closed");
        FairGuard(&self.0)
    }

    pub fn blocking_lock(&self) -> FairGuard<'_> {
        shuttle::future::block_on(self.lock())
    }

    pub fn try_lock(&self) -> Result<FairGuard<'_>, ()> {
        self.0.try_acquire(1).map(|()| FairGuard(&self.0)).map_err(drop)
    }
}

impl Drop for FairGuard<'_> {
    fn drop(&mut self) {
        self.0.release(1);
    }
}
