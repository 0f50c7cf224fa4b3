//! The delays that have reached `latency-monitor-threshold`, by the kind of work that caused them.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use crate::clock::Time;
use crate::config::Config;

const MAX_HISTORY: usize = 160;

#[derive(Default)]
pub struct Delays(Mutex<BTreeMap<&'static str, History>>);

#[derive(Default)]
pub struct History {
    /// The worst of each second, the oldest first. Never empty.
    pub recent: VecDeque<Delay>,
    pub worst_millis: u64,
}

#[derive(Clone, Copy)]
pub struct Delay {
    pub second: i64,
    pub millis: u64,
}

impl Delays {
    pub fn by_event(&self) -> MutexGuard<'_, BTreeMap<&'static str, History>> {
        self.0.lock()
    }

    #[inline]
    pub fn note(&self, config: &Config, event: &'static str, time: Time, duration: Duration) {
        if config.latency_monitor_threshold > 0 && duration >= Duration::from_millis(config.latency_monitor_threshold) {
            self.add(event, Delay { second: time.millis() / 1000, millis: duration.as_millis() as u64 });
        }
    }

    fn add(&self, event: &'static str, delay: Delay) {
        let mut by_event = self.by_event();
        let History { recent, worst_millis } = by_event.entry(event).or_default();
        *worst_millis = delay.millis.max(*worst_millis);
        match recent.back_mut().filter(|last| last.second == delay.second) {
            Some(last) => last.millis = last.millis.max(delay.millis),
            None => recent.push_back(delay),
        }
        if recent.len() > MAX_HISTORY {
            recent.pop_front();
        }
    }
}
