//! Counters for INFO. Each thread keeps its own, so counting is a plain addition.

use std::collections::BTreeMap;

use arrayvec::ArrayVec;

/// Scripts can make up error codes, so only this many are told apart.
const MAX_ERROR_CODES: usize = 128;
const MAX_ERROR_CODE_LEN: usize = 64;

#[derive(Clone, Default)]
pub struct Stats {
    pub keyspace_hits: u64,
    pub keyspace_misses: u64,
    pub expired_keys: u64,
    pub expired_subkeys: u64,
    pub evicted_keys: u64,
    /// Microseconds from a key's deadline to its expiry.
    pub expiry_lateness: Durations,
    pub error_replies: u64,
    /// The calls that samples have stood for.
    pub sampled_calls: u64,
    pub errors_by_code: BTreeMap<Vec<u8>, u64>,
    /// Indexed by the command's id.
    pub commands: Vec<CommandStats>,
}

#[derive(Clone, Default)]
pub struct CommandStats {
    pub calls: u64,
    pub rejected_calls: u64,
    pub failed_calls: u64,
    /// It is timed again once it has had this many calls.
    pub next_sample: u64,
    /// The calls that `micros` covers.
    pub timed_calls: u64,
    pub micros: u64,
    pub durations: Option<Box<Durations>>,
    pub slow: SlowCalls,
}

/// The calls that entered the slow log.
#[derive(Clone, Copy, Default)]
pub struct SlowCalls {
    pub count: u64,
    pub micros: u64,
    pub most_micros: u64,
}

impl CommandStats {
    /// Notes that so many `calls` took `micros` each.
    pub fn add_time(&mut self, micros: u64, calls: u64, keeps_durations: bool) {
        self.timed_calls += calls;
        self.micros += micros * calls;
        if keeps_durations {
            self.durations.get_or_insert_default().record_many(micros, calls);
        }
    }
}

impl SlowCalls {
    pub fn add_one(&mut self, micros: u64) {
        self.add(SlowCalls { count: 1, micros, most_micros: micros });
    }

    pub fn add(&mut self, other: SlowCalls) {
        self.count += other.count;
        self.micros += other.micros;
        self.most_micros = self.most_micros.max(other.most_micros);
    }
}

impl Stats {
    #[inline]
    pub fn command(&mut self, id: usize) -> &mut CommandStats {
        if id >= self.commands.len() {
            self.make_room_for(id);
        }
        &mut self.commands[id]
    }

    #[cold]
    fn make_room_for(&mut self, id: usize) {
        self.commands.resize_with(id + 1, CommandStats::default);
    }

    #[cold]
    pub fn count_failure(&mut self, id: usize, error: &[u8]) {
        self.command(id).failed_calls += 1;
        self.count_error(error);
    }

    pub fn count_error(&mut self, text: &[u8]) {
        self.error_replies += 1;
        // A script chooses its own codes, and they become names in INFO and labels of metrics.
        let code = text.iter().take(MAX_ERROR_CODE_LEN).take_while(|&&byte| byte != b' ');
        let plain = |&byte: &u8| if byte.is_ascii_graphic() && !b"#:".contains(&byte) { byte } else { b'_' };
        self.add_errors(&code.map(plain).collect::<ArrayVec<_, MAX_ERROR_CODE_LEN>>(), 1);
    }

    pub fn add(&mut self, other: &Stats) {
        self.keyspace_hits += other.keyspace_hits;
        self.keyspace_misses += other.keyspace_misses;
        self.expired_keys += other.expired_keys;
        self.expired_subkeys += other.expired_subkeys;
        self.evicted_keys += other.evicted_keys;
        self.expiry_lateness.add(&other.expiry_lateness);
        self.error_replies += other.error_replies;
        other.errors_by_code.iter().for_each(|(code, &count)| self.add_errors(code, count));
        for (id, other) in other.commands.iter().enumerate() {
            let command = self.command(id);
            command.calls += other.calls;
            command.rejected_calls += other.rejected_calls;
            command.failed_calls += other.failed_calls;
            command.micros += other.micros;
            command.slow.add(other.slow);
            if let Some(durations) = &other.durations {
                command.durations.get_or_insert_default().add(durations);
            }
        }
    }

    fn add_errors(&mut self, code: &[u8], count: u64) {
        if let Some(total) = self.errors_by_code.get_mut(code) {
            *total += count;
        } else if self.errors_by_code.len() < MAX_ERROR_CODES {
            self.errors_by_code.insert(code.to_vec(), count);
        }
    }
}

/// A histogram of microseconds, exact to one part in a hundred.
#[derive(Clone)]
pub struct Durations {
    counts: hdrhistogram::Histogram<u64>,
    pub sum: u64,
    pub max: u64,
}

impl Default for Durations {
    fn default() -> Durations {
        Durations { counts: hdrhistogram::Histogram::new(2).expect("a valid precision"), sum: 0, max: 0 }
    }
}

impl Durations {
    #[inline]
    pub fn record(&mut self, micros: u64) {
        self.record_many(micros, 1);
    }

    #[inline]
    fn record_many(&mut self, micros: u64, count: u64) {
        self.counts.record_n(micros.min(i64::MAX as u64 / 2), count).expect("the histogram grows to fit");
        (self.sum, self.max) = (self.sum.saturating_add(micros.saturating_mul(count)), self.max.max(micros));
    }

    /// Each power of two that some came under, with the count of all that were no longer.
    pub fn cumulative_steps(&self) -> Vec<[u64; 2]> {
        let (mut steps, mut count) = (Vec::<[u64; 2]>::new(), 0);
        for value in self.counts.iter_recorded() {
            let bound = value.value_iterated_to().next_power_of_two();
            count += value.count_at_value();
            steps.pop_if(|&mut [last, _]| last == bound);
            steps.push([bound, count]);
        }
        steps
    }

    pub fn add(&mut self, other: &Durations) {
        self.counts.add(&other.counts).expect("the histogram grows to fit");
        (self.sum, self.max) = (self.sum.saturating_add(other.sum), self.max.max(other.max));
    }

    pub fn count(&self) -> u64 {
        self.counts.len()
    }

    /// For each of the ascending `bounds`, how many were no longer.
    pub fn counts_up_to<const N: usize>(&self, bounds: [u64; N]) -> [u64; N] {
        let (mut from, mut count) = (0, 0);
        bounds.map(|bound| {
            count += if from <= self.max { self.counts.count_between(from, bound) } else { 0 };
            from = self.counts.next_non_equivalent(bound);
            count
        })
    }

    pub fn percentile(&self, percent: f64) -> u64 {
        self.counts.value_at_percentile(percent).min(self.max)
    }
}
