//! The bounds on what a client can make the server hold.

use std::time::Duration;

use tokio::time::Instant;
use tracing::warn;

use super::metrics;
use crate::config::{Config, OutputLimit};

/// Descriptors for listeners, files and the runtime.
const OWN_DESCRIPTORS: u64 = 32;

/// Decides when a client whose output is piling up is cut off.
#[derive(Default)]
pub struct OutputWatch {
    over_soft_since: Option<Instant>,
    stalled_since: Option<Instant>,
}

/// A client's waiting output.
#[derive(Clone, Copy)]
pub struct Backlog {
    pub bytes: usize,
    /// The part that is expiry events.
    pub expiry_bytes: usize,
    /// The part that it has not asked for, such as invalidations or what a monitor sees.
    pub mail_bytes: usize,
    pub is_subscriber: bool,
}

impl OutputWatch {
    /// The client has read something.
    #[inline]
    pub fn note_progress(&mut self, is_drained: bool) {
        self.stalled_since = None;
        if is_drained {
            self.over_soft_since = None;
        }
    }

    /// The setting whose limit the backlog has passed, if any.
    ///
    /// The server decides when keys expire, so a burst of those events is not held against a listener that keeps
    /// reading: they have a larger limit of their own.
    pub fn exceeded(&mut self, backlog: Backlog, config: &Config, now: Instant) -> Option<&'static str> {
        if backlog.expiry_bytes > config.expiry_backlog_limit && config.expiry_backlog_limit > 0 {
            return Some("expiry-backlog-limit");
        }
        let is_reading = !lasted(&mut self.stalled_since, config.expiry_backlog_stall_seconds, now);
        let counted = backlog.bytes - if is_reading { backlog.expiry_bytes } else { 0 };
        let limits = &config.client_output_buffer_limit;
        let limit = if backlog.is_subscriber { limits.pubsub } else { limits.normal };
        // Nothing slows the sender of mail, so the `normal` limits, which are none by default, are not enough for it.
        let has_too_much_mail = !backlog.is_subscriber && (1..=backlog.mail_bytes).contains(&limits.pubsub.hard);
        (self.passes(limit, counted, now) || has_too_much_mail).then_some("client-output-buffer-limit")
    }

    pub fn passes(&mut self, limit: OutputLimit, counted: usize, now: Instant) -> bool {
        let reaches = |bytes: usize| bytes > 0 && counted >= bytes;
        if !reaches(limit.soft) {
            self.over_soft_since = None;
        }
        let too_long = reaches(limit.soft) && lasted(&mut self.over_soft_since, limit.soft_seconds, now);
        reaches(limit.hard) || too_long
    }
}

fn lasted(since: &mut Option<Instant>, seconds: u64, now: Instant) -> bool {
    now - *since.get_or_insert(now) >= Duration::from_secs(seconds)
}

/// Raises the process's limit on descriptors to fit `maxclients`, or else lowers `maxclients`.
pub fn make_room_for_clients(config: &mut Config) {
    let own = OWN_DESCRIPTORS + if config.metrics_port == 0 { 0 } else { metrics::MAX_EXCHANGES as u64 };
    match rlimit::increase_nofile_limit(u64::MAX) {
        Ok(limit) => config.client_capacity = limit.saturating_sub(own).max(1) as usize,
        Err(error) => warn!(%error, "Cannot raise the limit on open files"),
    }
    if config.maxclients > config.client_capacity {
        config.maxclients = config.client_capacity;
        warn!(maxclients = config.maxclients, "Lowered maxclients to fit the limit on open files (ulimit -n)");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: usize = 1 << 20;

    fn listener(bytes: usize, expiry_bytes: usize) -> Backlog {
        Backlog { bytes, expiry_bytes, mail_bytes: bytes, is_subscriber: true }
    }

    fn at(start: Instant, seconds: u64) -> Instant {
        start + Duration::from_secs(seconds)
    }

    #[test]
    fn a_listener_that_keeps_reading_outlasts_a_burst_of_expiries() {
        let (mut watch, config, start) = (OutputWatch::default(), Config::default(), Instant::now());
        for second in 0..300 {
            assert_eq!(watch.exceeded(listener(200 * MB, 200 * MB), &config, at(start, second)), None);
            watch.note_progress(false);
        }
        assert_eq!(watch.exceeded(listener(1025 * MB, 1025 * MB), &config, start), Some("expiry-backlog-limit"));
    }

    #[test]
    fn a_listener_that_has_stopped_reading_meets_the_ordinary_limit() {
        let (mut watch, config, start) = (OutputWatch::default(), Config::default(), Instant::now());
        let mut after = |seconds| watch.exceeded(listener(40 * MB, 40 * MB), &config, at(start, seconds));
        assert_eq!([after(0), after(29), after(30)], [None, None, Some("client-output-buffer-limit")]);
    }

    #[test]
    fn the_soft_limit_holds_only_when_it_is_passed_without_a_break() {
        let (mut watch, config, start) = (OutputWatch::default(), Config::default(), Instant::now());
        let mut after = |seconds, bytes| watch.exceeded(listener(bytes, 0), &config, at(start, seconds)).is_some();
        let outcomes = [after(0, 9 * MB), after(59, MB), after(61, 9 * MB), after(120, 9 * MB), after(121, 9 * MB)];
        assert_eq!(outcomes, [false, false, false, false, true]);
    }
}
