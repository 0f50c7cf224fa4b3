//! A client as CLIENT LIST and ACL LOG show it.

use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;

use super::{Client, Link, Modes, Profile, Totals};
use crate::keyspace::{Db, Scope, Tracker};

impl Client {
    /// One line of CLIENT LIST: those of Redis's fields that mean something here, in its order.
    pub fn describe(&self, db: &Db, out: &mut Vec<u8>) {
        let (Client { id, peer, traffic, .. }, profile) = (self, self.profile.lock());
        let Profile { database, subscriptions: [channels, patterns, shard_channels], watched, .. } = *profile;
        let (Totals { commands, bytes_in, bytes_out }, redirect) = (traffic.totals(), db.trackers().redirect_id(*id));
        let seconds_since = |time: i64| (db.now() - time).max(0) / 1000;
        let (input, output) = (traffic.input_waiting.load(Relaxed), traffic.output_waiting.load(Relaxed));
        writeln!(
        out,
        "id={id} addr={} laddr={} fd={} name={} age={} idle={} flags={} db={database} sub={channels} psub={patterns} \
         ssub={shard_channels} multi={} watch={watched} qbuf={input} multi-mem={} omem={output} tot-mem={} events={} \
         cmd={} user={} redir={redirect} resp={} lib-name={} lib-ver={} tot-net-in={bytes_in} tot-net-out={bytes_out} tot-cmds={commands}",
        peer.address,
        peer.local_address,
        peer.fd,
        String::from_utf8_lossy(&profile.name),
        seconds_since(self.connected_at),
        seconds_since(traffic.last_active.load(Relaxed)),
        flags(self, &profile, db),
        profile.queued.map_or(-1, |queued| queued as i64),
        profile.queued_bytes,
        traffic.waiting_bytes() + profile.queued_bytes,
        if output > 0 { "rw" } else { "r" },
        profile.last_command.map_or("NULL", |command| command.row.name),
        String::from_utf8_lossy(&profile.user),
        profile.protocol as u8,
        String::from_utf8_lossy(&profile.library_name),
        String::from_utf8_lossy(&profile.library_version),
    )
    .expect("a vector takes any write");
    }
}

fn flags(client: &Client, profile: &Profile, db: &Db) -> String {
    let tracker = db.trackers().get(client.id);
    let flags = [
        (profile.modes.contains(Modes::MONITOR), 'O'),
        (profile.link == Some(Link::Replica), 'S'),
        (profile.link == Some(Link::Primary), 'M'),
        (profile.is_subscriber(), 'P'),
        (profile.queued.is_some(), 'x'),
        (profile.is_blocked(db), 'b'),
        (tracker.is_some(), 't'),
        (tracker.is_some_and(Tracker::is_redirect_broken), 'R'),
        (tracker.is_some_and(|tracker| tracker.scope == Scope::Broadcast), 'B'),
        (client.peer.is_unix, 'U'),
        (profile.modes.contains(Modes::NO_EVICT), 'e'),
        (profile.modes.contains(Modes::NO_TOUCH), 'T'),
    ];
    let letters: String = flags.into_iter().filter_map(|(applies, letter)| applies.then_some(letter)).collect();
    if letters.is_empty() { "N".into() } else { letters }
}
