//! What operators see of the commands that run: their times, the slow log, delays, and MONITOR.

mod delays;
mod monitors;
mod rates;
mod secrets;
mod slow_log;
mod stopwatch;
mod ticker;

pub use self::delays::{Delay, Delays, History};
pub use self::monitors::Monitors;
pub use self::rates::Rates;
pub use self::slow_log::SlowLog;
pub(super) use self::stopwatch::Stopwatch;
pub use self::ticker::Ticker;

#[derive(Default)]
pub struct Observers {
    pub ticker: Ticker,
    pub slow_log: SlowLog,
    pub delays: Delays,
    pub monitors: Monitors,
    pub rates: Rates,
}
