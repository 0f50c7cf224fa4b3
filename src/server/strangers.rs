//! Connections that are not counted as clients: TLS handshakes and requests for metrics.

use std::collections::VecDeque;

use tokio::task::AbortHandle;

/// Their tasks, from the oldest that may be unfinished.
pub struct Strangers(VecDeque<AbortHandle>);

impl Strangers {
    pub const fn new() -> Strangers {
        Strangers(VecDeque::new())
    }

    /// The oldest gives way, so stalled ones can neither use up the descriptors nor keep a new one out.
    pub fn admit(&mut self, task: AbortHandle, most: usize) {
        if self.0.len() >= most {
            self.0.retain(|task| !task.is_finished());
        }
        while self.0.front().is_some_and(|oldest| oldest.is_finished() || self.0.len() >= most) {
            self.0.pop_front().inspect(|oldest| oldest.abort());
        }
        self.0.push_back(task);
    }
}
