//! MIGRATE's two ends. The command copies its keys and its turn ends. The connection sends the copies while it holds
//! no lock. Its next turn removes the keys that have arrived, unless they changed meanwhile.

use std::collections::HashSet;
use std::time::Duration;

use super::Context;
use crate::clock::Millis;
use crate::collections::entry::Entry;
use crate::keyspace::{Key, Watched};
use crate::protocol::{Error, Reply, Result, Words};

pub struct Migration {
    pub destination: Destination,
    /// What is left to send, with the milliseconds that each has to live, or zero.
    pub parcels: Vec<(Entry, Millis)>,
    /// For each parcel that the destination has answered, whether it took it.
    pub arrived: Vec<bool>,
    /// The first thing that went wrong.
    pub failure: Option<Error>,
    /// One for each parcel, or none if the keys are to stay.
    watches: Vec<Watched>,
}

pub struct Destination {
    pub host: Box<[u8]>,
    pub port: Box<[u8]>,
    pub database: i64,
    /// The arguments of AUTH, if it is to be sent.
    pub credentials: Words,
    pub replace: bool,
    /// How long the destination may keep any one step waiting.
    pub patience: Duration,
}

impl Context<'_, '_> {
    /// `keys` have been looked up and exist. The reply comes from [`Context::finish_migration`].
    pub fn begin_migration(&mut self, destination: Destination, keys: &[Key], copy: bool) {
        let (db, mut seen) = (&mut self.db, HashSet::new());
        let (mut parcels, mut watches) = (Vec::new(), Vec::new());
        for &key in keys.iter().filter(|key| seen.insert(key.bytes)) {
            let Some(entry) = db.view_entry(key).cloned() else { continue };
            let ttl = entry.deadline().map_or(0, |deadline| (deadline - db.now()).max(1));
            parcels.push((entry, ttl));
            if !copy {
                let mut watched = Watched::default();
                db.watch(key, &mut watched);
                watches.push(watched);
            }
        }
        self.session.migration =
            Some(Box::new(Migration { destination, parcels, arrived: Vec::new(), failure: None, watches }));
    }

    /// Fails only with [`Error::NeedsGate`].
    #[cold]
    pub(super) fn finish_migration(&mut self, reply: &mut Reply) -> Result<()> {
        let Some(migration) = &self.session.migration else { return Ok(()) };
        let names: Words = migration.watches.iter().flat_map(Watched::keys).map(|key| key.bytes).collect();
        let keys: Vec<_> = names.iter().map(Key::new).collect();
        self.db.lock(&keys)?;
        let Migration { mut watches, arrived, mut failure, .. } = *self.session.migration.take().expect("it is there");
        let mut removal = vec![&b"DEL"[..]];
        for (index, (&key, watched)) in keys.iter().zip(&mut watches).enumerate() {
            match (self.db.unwatch(watched), arrived.get(index)) {
                (false, Some(true)) => removal.extend(self.db.remove(key).then_some(key.bytes)),
                (true, Some(true)) => _ = failure.get_or_insert_with(|| changed_on_the_way(key)),
                _ => {}
            }
        }
        if removal.len() > 1 {
            self.db.end_command(&removal);
        }
        let mark = reply.mark();
        match failure {
            Some(error) => self.reply_error(&error, reply),
            None => reply.ok(),
        }
        self.engine.finish_unit(&mut self.db);
        self.apply_modes(reply, mark);
        Ok(())
    }
}

fn changed_on_the_way(key: Key) -> Error {
    Error::join(&[b"ERR key '", key.bytes, b"' changed while it was sent: the target instance has its earlier value"])
}
