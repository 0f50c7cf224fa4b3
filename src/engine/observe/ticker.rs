//! A count that rises every few milliseconds while the server is busy. Reading it is one load, where reading the clock
//! would cost a tenth of a pipelined GET.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::Duration;

/// How many ticks follow each call of `want`.
const TICKS_PER_WANT: usize = 8;

#[repr(align(64))]
pub struct Ticker {
    /// Odd while another change is sure to follow within a period. Never 0.
    count: AtomicU64,
    is_wanted: AtomicBool,
    thread: OnceLock<Thread>,
}

impl Default for Ticker {
    fn default() -> Ticker {
        Ticker { count: 2.into(), is_wanted: false.into(), thread: OnceLock::new() }
    }
}

impl Ticker {
    pub const PERIOD: Duration = Duration::from_millis(2);

    /// Ticks whenever that is wanted, for ever. For a thread of its own.
    pub fn run(&self) -> ! {
        self.thread.get_or_init(thread::current);
        loop {
            while self.is_wanted.swap(false, Relaxed) {
                for _ in 0..TICKS_PER_WANT {
                    self.tick();
                    thread::sleep(Ticker::PERIOD);
                }
            }
            self.count.store((self.count() | 1) + 1, Relaxed);
            thread::park();
        }
    }

    pub fn tick(&self) {
        self.count.store((self.count() + 1) | 1, Relaxed);
    }

    #[inline(always)]
    pub(super) fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// The count, if it is sure to change within a period.
    #[inline]
    pub(super) fn running(&self) -> Option<u64> {
        Some(self.count()).filter(|count| count % 2 == 1)
    }

    pub(super) fn want(&self) {
        if !self.is_wanted.load(Relaxed) {
            self.is_wanted.store(true, Relaxed);
            self.thread.get().into_iter().for_each(Thread::unpark);
        }
    }
}
