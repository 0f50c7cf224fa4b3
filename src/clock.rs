//! Wall-clock time. Only the server reads it; the core is told the time.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

/// The due time of something that has no deadline.
pub const NEVER: Millis = Millis::MAX;

/// Tells the time.
pub type Clock = std::sync::Arc<dyn Fn() -> Time + Send + Sync>;

/// A moment on the wall clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time {
    micros: i64,
}

impl Time {
    pub fn now() -> Time {
        let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Time { micros: since_epoch.as_micros() as i64 }
    }

    pub const fn from_millis(millis: Millis) -> Time {
        Time { micros: millis.saturating_mul(1000) }
    }

    pub const fn from_micros(micros: i64) -> Time {
        Time { micros }
    }

    pub const fn millis(self) -> Millis {
        self.micros / 1000
    }

    pub const fn micros(self) -> i64 {
        self.micros
    }

    /// How long it is until `later`; zero if that has passed.
    pub fn until(self, later: Time) -> Duration {
        Duration::from_micros(later.micros.saturating_sub(self.micros).max(0) as u64)
    }
}
