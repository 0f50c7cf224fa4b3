//! How fast commands and bytes have come lately.

use parking_lot::Mutex;

use crate::clock::Time;
use crate::engine::{Engine, Totals};

/// The last two samples, the older first.
#[derive(Default)]
pub struct Rates(Mutex<[(Time, Totals); 2]>);

impl Engine {
    /// To be called about once a second.
    pub fn sample_rates(&self) {
        let mut samples = self.observers.rates.0.lock();
        *samples = [samples[1], (self.now(), self.clients.totals())];
    }

    /// For each second of the last one or two.
    pub fn rates(&self) -> Totals {
        let (time, before) = self.observers.rates.0.lock()[0];
        let (seconds, now) = (time.max(self.started).until(self.now()).as_secs_f64(), self.clients.totals());
        let rate = |now: u64, before: u64| (now.saturating_sub(before) as f64 / seconds.max(0.001)).round() as u64;
        Totals {
            commands: rate(now.commands, before.commands),
            bytes_in: rate(now.bytes_in, before.bytes_in),
            bytes_out: rate(now.bytes_out, before.bytes_out),
        }
    }
}
