//! A client as CLIENT LIST and ACL LOG show it.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;

use super::{Client, Link, Modes, Profile};
use crate::keyspace::{Db, Scope, Tracker};

impl Client {
    /// One line of CLIENT LIST, in Redis's order. Arguments are not copied and replies have no fixed buffer here, so the
    /// fields for those, which client libraries expect, are zero.
    pub fn describe(&self, db: &Db, out: &mut Vec<u8>) {
        let (Client { id, peer, traffic, .. }, profile) = (self, self.profile.lock());
        let ([channels, patterns, shard_channels], totals) = (profile.subscriptions, traffic.totals());
        let seconds_since = |time: i64| (db.now() - time).max(0) / 1000;
        let (text, output) = (String::from_utf8_lossy, traffic.output_waiting.load(Relaxed));
        let fields: [(&str, &dyn Display); _] = [
            ("id", id),
            ("addr", &peer.address),
            ("laddr", &peer.local_address),
            ("fd", &peer.fd),
            ("name", &text(&profile.name)),
            ("age", &seconds_since(self.connected_at)),
            ("idle", &seconds_since(traffic.last_active.load(Relaxed))),
            ("flags", &flags(self, &profile, db)),
            ("db", &profile.database),
            ("sub", &channels),
            ("psub", &patterns),
            ("ssub", &shard_channels),
            ("multi", &profile.queued.map_or(-1, |queued| queued as i64)),
            ("watch", &profile.watched),
            ("qbuf", &traffic.input_waiting.load(Relaxed)),
            ("qbuf-free", &traffic.input_room.load(Relaxed)),
            ("argv-mem", &0),
            ("multi-mem", &profile.queued_bytes),
            ("rbs", &0),
            ("rbp", &0),
            ("obl", &0),
            ("oll", &u8::from(output > 0)),
            ("omem", &output),
            ("tot-mem", &(traffic.waiting_bytes() + profile.queued_bytes)),
            ("events", &if output > 0 { "rw" } else { "r" }),
            ("cmd", &profile.last_command.map_or("NULL", |command| command.row.name)),
            ("user", &text(&profile.user)),
            ("redir", &db.trackers().redirect_id(*id)),
            ("resp", &(profile.protocol as u8)),
            ("lib-name", &text(&profile.library_name)),
            ("lib-ver", &text(&profile.library_version)),
            ("tot-net-in", &totals.bytes_in),
            ("tot-net-out", &totals.bytes_out),
            ("tot-cmds", &totals.commands),
        ];
        for (index, (name, value)) in fields.iter().enumerate() {
            let end = if index + 1 == fields.len() { '\n' } else { ' ' };
            write!(out, "{name}={value}{end}").expect("a vector takes any write");
        }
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
