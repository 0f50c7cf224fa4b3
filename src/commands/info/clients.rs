//! The connections.

use super::{Report, Sources};
use crate::engine::Profile;

pub fn clients(report: &mut Report, Sources { engine, db, .. }: &mut Sources) {
    let clients = engine.clients.all();
    let count = |test: &dyn Fn(&Profile) -> bool| clients.iter().filter(|client| test(&client.profile.lock())).count();
    report.add("connected_clients", clients.len());
    report.add("maxclients", db.config().maxclients);
    report.add("blocked_clients", count(&|profile| profile.is_blocked(db)));
    report.add("tracking_clients", db.trackers().all().len());
    report.add("pubsub_clients", count(&Profile::is_subscriber));
    report.add("watching_clients", count(&|profile| profile.watched > 0));
    let has_deadline = |profile: &Profile| profile.waiter.as_ref().is_some_and(|waiter| waiter.wait.deadline.is_some());
    report.add("clients_in_timeout_table", count(&|profile| profile.is_blocked(db) && has_deadline(profile)));
    report.add("total_watched_keys", db.watched_key_count());
    report.add("total_blocking_keys", db.awaited_keys().count());
    report.add("total_blocking_keys_on_nokey", db.awaited_keys().filter(|&notices_removal| notices_removal).count());
}
