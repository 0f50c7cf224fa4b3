//! Connections that are not counted as clients: TLS handshakes and requests for metrics.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::task::AbortHandle;

/// Their tasks, from the oldest that may be unfinished.
pub struct Strangers(Mutex<VecDeque<AbortHandle>>);

impl Strangers {
    pub const fn new() -> Strangers {
        Strangers(Mutex::new(VecDeque::new()))
    }

    pub fn add(&self, task: AbortHandle) {
        self.0.lock().push_back(task);
    }

    /// The oldest give way, so stalled ones can neither use up the descriptors nor keep a new one out.
    pub fn keep_to(&self, most: usize) {
        let mut tasks = self.0.lock();
        if tasks.len() > most {
            tasks.retain(|task| !task.is_finished());
        }
        while tasks.front().is_some_and(|oldest| oldest.is_finished() || tasks.len() > most) {
            tasks.pop_front().inspect(|oldest| oldest.abort());
        }
    }
}
