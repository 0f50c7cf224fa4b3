//! Keeps what clients' requests and replies hold within `maxmemory-clients`.

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;

use super::{Engine, Modes};
use crate::config::{Config, MemoryShare};

/// A lower limit would leave no room for the client that comes to raise it.
const LEAST_LIMIT: usize = 128 * 1024;

impl Config {
    pub fn client_memory_limit(&self) -> Option<usize> {
        let bytes = match self.maxmemory_clients {
            MemoryShare::Bytes(bytes) => bytes,
            MemoryShare::Percent(percent) => self.maxmemory.div_ceil(100).saturating_mul(percent.into()),
        };
        (bytes > 0).then_some(bytes.max(LEAST_LIMIT))
    }
}

impl Engine {
    /// Closes the clients that hold the most, until the rest are within the limit.
    pub fn evict_clients(&self) {
        let Some(limit) = self.config().client_memory_limit() else { return };
        let mut candidates = Vec::new();
        for client in self.clients.all() {
            let profile = client.profile.lock();
            if profile.link.is_none() && !profile.modes.contains(Modes::NO_EVICT) {
                candidates.push((client.traffic.waiting_bytes() + profile.queued_bytes, client.clone()));
            }
        }
        let mut total: usize = candidates.iter().map(|(bytes, _)| bytes).sum();
        candidates.sort_unstable_by_key(|&(bytes, _)| Reverse(bytes));
        for (bytes, client) in candidates {
            if total <= limit {
                break;
            }
            tracing::warn!(id = client.id, client = client.peer.address, bytes, "Evicted a client (maxmemory-clients)");
            self.clients.counters.evicted.fetch_add(1, Relaxed);
            self.clients.remove(&client);
            total -= bytes;
        }
    }
}
