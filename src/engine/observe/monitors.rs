//! The clients that are shown every command.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;

use super::secrets::without_secrets;
use crate::clock::Time;
use crate::engine::row::ADMIN;
use crate::engine::{Client, Command, Context};
use crate::pubsub::Mailbox;
use crate::text::words::quote;

#[derive(Default)]
pub struct Monitors {
    by_client: Mutex<BTreeMap<u64, Arc<Mailbox>>>,
    are_present: AtomicBool,
}

impl Monitors {
    /// For exclusive work, so that no turn is under way that has not noticed.
    pub fn add(&self, client: &Client) {
        let mut by_client = self.by_client.lock();
        by_client.insert(client.id, Arc::clone(&client.mailbox));
        self.are_present.store(true, Relaxed);
    }

    pub fn remove(&self, client: &Client) {
        let mut by_client = self.by_client.lock();
        by_client.remove(&client.id);
        self.are_present.store(!by_client.is_empty(), Relaxed);
    }

    #[inline]
    pub fn are_present(&self) -> bool {
        self.are_present.load(Relaxed)
    }
}

impl Context<'_, '_> {
    /// The command's keys are still locked, so those that concern one key are shown in the order that they ran.
    pub(in crate::engine) fn show_to_monitors(&mut self, command: &Command, words: &[&[u8]], time: Time) {
        let monitors = &self.engine.observers.monitors;
        if !monitors.are_present() || command.row.has(ADMIN) {
            return;
        }
        let (peer, micros) = (&self.session.client.peer, time.micros());
        let source = match (self.session.is_in_script, peer.is_unix) {
            (true, _) => ["", "lua"],
            (_, true) => ["unix:", &self.db.config().unixsocket],
            _ => ["", &peer.address],
        };
        let source = source.concat().replace(['\r', '\n'], " ");
        let mut line = format!("{}.{:06} [{} {source}]", micros / 1_000_000, micros % 1_000_000, self.db.index());
        without_secrets(self.engine.commands, command, words).for_each(|word| line.extend([" ", &quote(word)]));
        for mailbox in monitors.by_client.lock().values() {
            self.db.push_to(mailbox, |reply| reply.status(&line));
        }
    }
}
