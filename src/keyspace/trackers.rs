//! The clients that cache keys, and the messages that tell them when one has changed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;

use crate::protocol::Reply;
use crate::pubsub::{Courier, Mailbox};
use crate::text::glob;

const CHANNEL: &str = "__redis__:invalidate";

#[derive(Default)]
pub struct Trackers {
    by_client: HashMap<u64, Tracker>,
    /// Each client, with the length of its prefix.
    pub(super) by_prefix: glob::Index<(u64, usize)>,
    /// How many keys the shards remember, and how many readers of those.
    pub(super) keys: AtomicUsize,
    pub(super) readers: AtomicUsize,
}

pub struct Tracker {
    pub scope: Scope,
    /// It is not told of its own changes.
    pub no_loop: bool,
    pub mailbox: Arc<Mailbox>,
    /// The client that gets its messages in its place.
    pub redirect: Option<(u64, Arc<Mailbox>)>,
    pub prefixes: BTreeSet<Box<[u8]>>,
}

/// Which keys a client is told about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Those that it has read, once.
    Reads,
    OptIn,
    OptOut,
    /// All that have one of its prefixes, every time.
    Broadcast,
}

impl Trackers {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_client.is_empty()
    }

    pub fn get(&self, client: u64) -> Option<&Tracker> {
        self.by_client.get(&client)
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = (u64, &Tracker)> {
        self.by_client.iter().map(|(&client, tracker)| (client, tracker))
    }

    /// As Redis shows it: 0 for a client that gets its own messages, and -1 for one that is not tracking.
    pub fn redirect_id(&self, client: u64) -> i64 {
        self.get(client).map_or(-1, |tracker| tracker.redirect.as_ref().map_or(0, |&(id, _)| id as i64))
    }

    pub fn key_count(&self) -> usize {
        self.keys.load(Relaxed)
    }

    pub fn reader_count(&self) -> usize {
        self.readers.load(Relaxed)
    }

    pub fn prefix_count(&self) -> usize {
        self.by_client.values().flat_map(|tracker| &tracker.prefixes).collect::<BTreeSet<_>>().len()
    }

    /// A client that is tracking already keeps its earlier prefixes.
    pub(super) fn insert(&mut self, client: u64, mut tracker: Tracker) {
        let earlier = self.by_client.remove(&client).map(|earlier| earlier.prefixes).unwrap_or_default();
        for prefix in std::mem::replace(&mut tracker.prefixes, earlier) {
            if !tracker.prefixes.contains(&prefix) {
                self.by_prefix.insert(&pattern_for(&prefix), (client, prefix.len()));
                tracker.prefixes.insert(prefix);
            }
        }
        self.by_client.insert(client, tracker);
    }

    pub(super) fn remove(&mut self, client: u64) {
        for prefix in self.by_client.remove(&client).into_iter().flat_map(|tracker| tracker.prefixes) {
            self.by_prefix.remove(&pattern_for(&prefix), &(client, prefix.len()));
        }
    }
}

impl Tracker {
    pub fn is_redirect_broken(&self) -> bool {
        self.redirect.as_ref().is_some_and(|(_, mailbox)| mailbox.is_abandoned())
    }

    /// Tells it to drop `keys`, or with `None` every key. RESP2 has a way to say so only to a subscriber.
    pub(super) fn tell(&self, courier: &mut Courier, logged_to: u64, keys: Option<&[&[u8]]>) {
        let invalidate = |reply: &mut Reply, is_subscriber: bool| {
            if reply.is_resp3() {
                reply.push(2);
                reply.bulk("invalidate");
            } else if is_subscriber {
                reply.array(3);
                ["message", CHANNEL].into_iter().for_each(|word| reply.bulk(word));
            } else {
                return;
            }
            match keys {
                Some(keys) => reply.bulks(keys),
                None => reply.null(),
            }
        };
        match &self.redirect {
            None => courier.push(&self.mailbox, logged_to, |reply| invalidate(reply, false)),
            Some((_, target)) if !target.is_abandoned() => {
                courier.push(target, logged_to, |reply| invalidate(reply, target.is_subscriber()));
            }
            Some((id, _)) => courier.push(&self.mailbox, logged_to, |reply| {
                if reply.is_resp3() {
                    reply.push(2);
                    reply.field("tracking-redir-broken").int(*id as i64);
                }
            }),
        }
    }
}

fn pattern_for(prefix: &[u8]) -> Vec<u8> {
    prefix.iter().flat_map(|&byte| [b'\\', byte]).chain([b'*']).collect()
}
