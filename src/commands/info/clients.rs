//! The connections.

use super::{Report, Sources};

pub fn clients(report: &mut Report, Sources { engine, db, .. }: &mut Sources) {
    let clients = engine.clients.all();
    let mut counts = [0_usize; 4];
    for profile in clients.iter().map(|client| client.profile.lock()) {
        let is_blocked = profile.is_blocked(db);
        let has_deadline = profile.waiter.as_ref().is_some_and(|waiter| waiter.wait.deadline.is_some());
        let traits = [is_blocked, is_blocked && has_deadline, profile.is_subscriber(), profile.watched > 0];
        counts.iter_mut().zip(traits).for_each(|(count, has)| *count += usize::from(has));
    }
    let [blocked, timed, subscribers, watching] = counts;
    let awaited: Vec<bool> = db.awaited_keys().collect();
    report.add("connected_clients", clients.len());
    report.add("maxclients", db.config().maxclients);
    report.add("blocked_clients", blocked);
    report.add("tracking_clients", db.trackers().all().len());
    report.add("pubsub_clients", subscribers);
    report.add("watching_clients", watching);
    report.add("clients_in_timeout_table", timed);
    report.add("total_watched_keys", db.watched_key_count());
    report.add("total_blocking_keys", awaited.len());
    report.add("total_blocking_keys_on_nokey", awaited.iter().filter(|&&notices_removal| notices_removal).count());
}
