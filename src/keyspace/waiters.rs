//! Blocked clients: who waits for which key, first come first served. The engine runs their commands.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;

use super::gate::SHARDS;
use super::shard::shard_of;
use super::{Db, Key};
use crate::clock::Millis;
use crate::collections::value::Kind;
use crate::protocol::{Output, Protocol, Words};
use crate::pubsub::Mailbox;

/// A command's request to be run again when one of its keys has something for it.
pub struct Wait {
    pub keys: Words,
    /// The type that a key must hold for another try to be worth it.
    pub kind: Kind,
    /// When to give up and answer null.
    pub deadline: Option<Millis>,
    /// Try again also when a key is removed or changes its type.
    pub notices_removal: bool,
    /// What to run again, if not the command as it was sent.
    pub request: Option<Words>,
    /// The engine fills it in.
    pub caller: Caller,
}

/// The client of a blocked command, as it was when it sent that.
#[derive(Clone, Copy, Default)]
pub struct Caller {
    /// It wants no reply.
    pub is_muted: bool,
    /// It caches what the command reads.
    pub tracks: bool,
}

impl Wait {
    pub fn new(keys: &[&[u8]], kind: Kind, deadline: Option<Millis>) -> Wait {
        let keys = keys.iter().copied().collect();
        Wait { keys, kind, deadline, notices_removal: false, request: None, caller: Caller::default() }
    }
}

pub struct Waiter {
    pub wait: Wait,
    pub database: usize,
    pub protocol: Protocol,
    pub mailbox: Arc<Mailbox>,
    pub owner: Owner,
    /// The command names more than one key, so running it takes more locks than a writer of one of them holds.
    reaches_other_keys: bool,
    /// Its place in every queue.
    arrival: u64,
}

/// Whose rights a blocked command runs with.
pub struct Owner {
    pub client: u64,
    /// The edition of the users in which it may do anything, if it may.
    pub unrestricted_in: Option<u64>,
}

/// One shard's queues, by key and then by database.
#[derive(Default)]
pub(super) struct Waiters(HashMap<Box<[u8]>, Vec<Queue>>);

#[derive(Default)]
struct Queue {
    database: usize,
    by_arrival: BTreeMap<u64, Arc<Waiter>>,
    reaching_other_keys: usize,
    noticing_removal: usize,
    is_ready: bool,
}

impl Waiters {
    /// Marks a key's queue for serving, and says whether it has one that was not marked yet.
    #[inline(never)]
    pub fn mark_ready(&mut self, database: usize, key: &[u8]) -> bool {
        self.queue(database, key).is_some_and(|queue| !std::mem::replace(&mut queue.is_ready, true))
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.0.keys().map(|key| &**key)
    }

    #[inline(never)]
    fn reach_other_keys(&self, key: &[u8]) -> bool {
        self.0.get(key).is_some_and(|queues| queues.iter().any(|queue| queue.reaching_other_keys > 0))
    }

    fn queue(&mut self, database: usize, key: &[u8]) -> Option<&mut Queue> {
        self.0.get_mut(key)?.iter_mut().find(|queue| queue.database == database)
    }
}

impl Db<'_> {
    /// Asks to block. If this returns false the command may not, and must answer as if it had timed out.
    pub fn wait(&mut self, wait: impl FnOnce() -> Wait) -> bool {
        self.wait = self.may_wait.then(|| Box::new(wait()));
        self.may_wait
    }

    pub fn is_about_to_wait(&self) -> bool {
        self.wait.is_some()
    }

    /// The request of the command that has just run, if it asked to block.
    #[inline]
    pub fn take_wait(&mut self) -> Option<Box<Wait>> {
        self.wait.take()
    }

    /// Queues a client on its keys. `key_count` is how many keys its command names.
    pub fn enqueue(
        &mut self,
        wait: Wait,
        key_count: usize,
        protocol: Protocol,
        mailbox: Arc<Mailbox>,
        owner: Owner,
    ) -> Arc<Waiter> {
        static ARRIVALS: AtomicU64 = AtomicU64::new(0);
        let (database, arrival) = (self.index, ARRIVALS.fetch_add(1, Relaxed));
        let waiter =
            Arc::new(Waiter { wait, database, protocol, mailbox, owner, reaches_other_keys: key_count > 1, arrival });
        for key in waiter.wait.keys.iter().map(Key::new) {
            let waiters = self.pass.open(shard_of(key)).0.waiters.get_or_insert_default();
            if waiters.queue(database, key.bytes).is_none() {
                waiters.0.entry(key.bytes.into()).or_default().push(Queue { database, ..Queue::default() });
            }
            let queue = waiters.queue(database, key.bytes).expect("the queue exists by now");
            if queue.by_arrival.insert(arrival, Arc::clone(&waiter)).is_none() {
                queue.reaching_other_keys += usize::from(waiter.reaches_other_keys);
                queue.noticing_removal += usize::from(waiter.wait.notices_removal);
            }
        }
        waiter
    }

    /// Takes a client off its queues, whose keys must be locked, and sends it `reply`.
    /// Does nothing and returns false if it has been answered already.
    pub fn answer(&mut self, waiter: &Waiter, reply: Output) -> bool {
        let mut was_waiting = false;
        for key in waiter.wait.keys.iter().map(Key::new) {
            let shard = self.pass.open(shard_of(key)).0;
            let Some(waiters) = &mut shard.waiters else { continue };
            let Some(queue) = waiters.queue(waiter.database, key.bytes) else { continue };
            if queue.by_arrival.remove(&waiter.arrival).is_some() {
                was_waiting = true;
                queue.reaching_other_keys -= usize::from(waiter.reaches_other_keys);
                queue.noticing_removal -= usize::from(waiter.wait.notices_removal);
            }
            let queues = waiters.0.get_mut(key.bytes).expect("the key has a queue");
            queues.retain(|queue| !queue.by_arrival.is_empty());
            if queues.is_empty() {
                waiters.0.remove(key.bytes);
            }
            shard.waiters.take_if(|waiters| waiters.0.is_empty());
        }
        if was_waiting {
            let reply = if waiter.wait.caller.is_muted { Output::default() } else { reply };
            self.pass.local().1.courier.answer(Arc::clone(&waiter.mailbox), reply);
        }
        was_waiting
    }

    /// Whether a client has not been answered yet. For exclusive work.
    pub fn is_waiting(&self, waiter: &Waiter) -> bool {
        let Some(key) = waiter.wait.keys.iter().next().map(Key::new) else { return false };
        let queues = self.pass.shard(shard_of(key)).waiters.as_ref().and_then(|waiters| waiters.0.get(key.bytes));
        queues.into_iter().flatten().any(|queue| queue.by_arrival.contains_key(&waiter.arrival))
    }

    /// For each key that clients wait for, whether its removal would end a wait. For exclusive work.
    pub fn awaited_keys(&self) -> impl Iterator<Item = bool> {
        let tables = (0..SHARDS).filter_map(|shard| self.pass.shard(shard).waiters.as_ref());
        tables.flat_map(|waiters| waiters.0.values().flatten()).map(|queue| queue.noticing_removal > 0)
    }

    #[inline]
    pub fn has_ready(&mut self) -> bool {
        !self.pass.local().1.ready.is_empty()
    }

    /// The next key, with its database, that has changed while clients wait for it.
    pub fn next_ready(&mut self) -> Option<(usize, Box<[u8]>)> {
        let (database, name) = self.pass.local().1.ready.pop_front()?;
        let waiters = self.pass.open(shard_of(Key::new(&name))).0.waiters.as_mut();
        if let Some(queue) = waiters.and_then(|waiters| waiters.queue(database, &name)) {
            queue.is_ready = false;
        }
        Some((database, name))
    }

    /// Takes back the marking of a key that has changed, so that its clients are not served in this unit.
    pub(super) fn forget_ready(&mut self, key: Key) {
        let (shard, _, local) = self.pass.open(shard_of(key));
        local.ready.retain(|(database, name)| (*database, &**name) != (self.index, key.bytes));
        if let Some(queue) = shard.waiters.as_mut().and_then(|waiters| waiters.queue(self.index, key.bytes)) {
            queue.is_ready = false;
        }
    }

    /// The first client behind `after` whose command is worth running again, given what `key` now holds.
    pub fn next_waiter(&mut self, key: Key, after: Option<&Waiter>) -> Option<Arc<Waiter>> {
        let kind = self.view_entry(key).map(|entry| entry.kind());
        let queue = self.pass.open(shard_of(key)).0.waiters.as_mut()?.queue(self.index, key.bytes)?;
        if kind.is_none() && queue.noticing_removal == 0 {
            return None;
        }
        let mut behind =
            queue.by_arrival.range(after.map_or(0, |waiter| waiter.arrival + 1)..).map(|(_, waiter)| waiter);
        behind
            .find(|waiter| {
                (Some(waiter.wait.kind) == kind || waiter.wait.notices_removal) && !waiter.mailbox.is_closed()
            })
            .cloned()
    }

    /// Whether serving the clients that wait for `key`, in any database, could touch other keys.
    #[inline]
    pub(super) fn waiters_reach_other_keys(&self, key: Key) -> bool {
        self.pass.shard(shard_of(key)).waiters.as_ref().is_some_and(|waiters| waiters.reach_other_keys(key.bytes))
    }
}
