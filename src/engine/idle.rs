//! Closes the clients that have been idle for `timeout` seconds.

use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;

use super::{Client, Engine, Modes};
use crate::clock::Millis;

/// A client that waits, or whose socket moves, is not idle, although it has no turns. Looking several times a second
/// finds that out at no cost to its connection.
#[derive(Default)]
pub struct IdleWatch {
    by_client: HashMap<u64, Sighting>,
}

#[derive(Clone, Copy)]
struct Sighting {
    traffic: [u64; 2],
    last_active: Millis,
}

impl IdleWatch {
    pub fn close_idle_clients(&mut self, engine: &Engine) {
        let (now, timeout) = (engine.now().millis(), engine.config().timeout);
        let earlier = std::mem::take(&mut self.by_client);
        for client in engine.clients.all() {
            let (before, totals) = (earlier.get(&client.id), client.traffic.totals());
            let traffic = [totals.bytes_in, totals.bytes_out];
            let last_active = match before {
                _ if is_waiting(&client) => now,
                Some(before) if before.traffic != traffic => now,
                _ => client.traffic.last_active.load(Relaxed).max(before.map_or(0, |before| before.last_active)),
            };
            if before.is_some() && timeout > 0 && now - last_active > 1000 * timeout as Millis {
                tracing::debug!(client = client.peer.address, "Closing an idle client");
                client.mailbox.close();
            }
            self.by_client.insert(client.id, Sighting { traffic, last_active });
        }
    }
}

fn is_waiting(client: &Client) -> bool {
    let profile = client.profile.lock();
    let is_blocked = profile.waiter.is_some() || profile.is_deferred;
    is_blocked || profile.is_subscriber() || profile.link.is_some() || profile.modes.contains(Modes::MONITOR)
}
