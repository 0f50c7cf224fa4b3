//! Who subscribes to what.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;

use super::Mailbox;
use crate::config::NotifyFlags;
use crate::protocol::{encode_bulk, encode_header};
use crate::text::glob;

/// How much of a pattern is looked at to tell whether it may match the channel of some key.
const MAX_PREFIX: usize = 96;
/// What the name of every notification channel starts with.
const NOTIFICATION_PREFIX: &[u8] = b"__";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TopicKind {
    Channel,
    Pattern,
    ShardChannel,
}

#[derive(Default)]
pub struct Hub {
    topics: Slab<Topic>,
    by_name: [HashMap<Box<[u8]>, usize>; 3],
    patterns: glob::Index<usize>,
    notification_topics: usize,
}

pub(super) struct Topic {
    /// What each of its messages starts with, in RESP2, up to the channel's name.
    pub preamble: Box<[u8]>,
    pub subscribers: BTreeMap<u64, Arc<Mailbox>>,
}

impl Topic {
    /// A client that has been killed stays subscribed until its connection ends.
    fn is_heard(&self) -> bool {
        self.subscribers.values().any(|mailbox| !mailbox.is_closed())
    }
}

impl Hub {
    pub fn subscribe(&mut self, kind: TopicKind, name: &[u8], client: u64, mailbox: &Arc<Mailbox>) {
        let id = self.by_name[kind as usize].get(name).copied().unwrap_or_else(|| self.add_topic(kind, name));
        self.topics[id].subscribers.insert(client, Arc::clone(mailbox));
    }

    pub fn unsubscribe(&mut self, kind: TopicKind, name: &[u8], client: u64) {
        let Some(&id) = self.by_name[kind as usize].get(name) else { return };
        self.topics[id].subscribers.remove(&client);
        if self.topics[id].subscribers.is_empty() {
            self.remove_topic(kind, name, id);
        }
    }

    pub fn names(&self, kind: TopicKind) -> impl ExactSizeIterator<Item = &[u8]> {
        self.by_name[kind as usize].keys().map(|name| &**name)
    }

    /// Each name with the id of each of its subscribers.
    pub fn subscriptions(&self, kind: TopicKind) -> impl Iterator<Item = (&[u8], u64)> {
        let topics = self.by_name[kind as usize].iter();
        topics.flat_map(|(name, &id)| self.topics[id].subscribers.keys().map(|&client| (&**name, client)))
    }

    pub fn subscriber_count(&self, kind: TopicKind, name: &[u8]) -> usize {
        self.by_name[kind as usize].get(name).map_or(0, |&id| self.topics[id].subscribers.len())
    }

    /// Whether any subscription could match a keyspace notification.
    #[inline]
    pub fn may_hear_notifications(&self) -> bool {
        self.notification_topics > 0
    }

    /// Whether any subscription could hear of a key that expires in `database`.
    pub fn hears_expiry(&self, flags: NotifyFlags, database: usize) -> bool {
        let mut on_keyevent = false;
        let (channel, prefix) = (format!("__keyevent@{database}__:expired"), format!("__keyspace@{database}__:"));
        self.topics_for(TopicKind::Channel, channel.as_bytes(), |_, topic| on_keyevent |= topic.is_heard());
        let reaches_keys = |name: &[u8]| name.starts_with(prefix.as_bytes());
        // A pattern reaches them if some start of it matches the prefix.
        let pattern_reaches_keys =
            |name: &[u8]| (1..=name.len().min(MAX_PREFIX)).any(|len| glob::matches(&name[..len], prefix.as_bytes()));
        let heard = |kind: TopicKind| {
            let topics = self.by_name[kind as usize].iter();
            topics.filter(|&(_, &id)| self.topics[id].is_heard()).map(|(name, _)| &**name)
        };
        let on_keyspace =
            heard(TopicKind::Channel).any(reaches_keys) || heard(TopicKind::Pattern).any(pattern_reaches_keys);
        flags.contains(NotifyFlags::KEYEVENT) && on_keyevent || flags.contains(NotifyFlags::KEYSPACE) && on_keyspace
    }

    /// Visits the topics that a message to `channel` reaches: the channel itself, then the matching patterns.
    #[inline]
    pub(super) fn topics_for(&self, kind: TopicKind, channel: &[u8], mut visit: impl FnMut(usize, &Topic)) {
        if let Some(&id) = self.by_name[kind as usize].get(channel) {
            visit(id, &self.topics[id]);
        }
        if kind != TopicKind::ShardChannel {
            self.patterns.matching(channel, |&id| visit(id, &self.topics[id]));
        }
    }

    pub(super) fn topic(&self, id: usize) -> &Topic {
        &self.topics[id]
    }

    fn add_topic(&mut self, kind: TopicKind, name: &[u8]) -> usize {
        let lead: &[&[u8]] = match kind {
            TopicKind::Channel => &[b"message"],
            TopicKind::Pattern => &[b"pmessage", name],
            TopicKind::ShardChannel => &[b"smessage"],
        };
        let mut preamble = Vec::new();
        encode_header(&mut preamble, b'*', lead.len() + 2);
        lead.iter().for_each(|word| encode_bulk(&mut preamble, word));
        let id = self.topics.insert(Topic { preamble: preamble.into(), subscribers: BTreeMap::new() });
        self.by_name[kind as usize].insert(name.into(), id);
        self.notification_topics += usize::from(may_match_notifications(kind, name));
        if kind == TopicKind::Pattern {
            self.patterns.insert(name, id);
        }
        id
    }

    fn remove_topic(&mut self, kind: TopicKind, name: &[u8], id: usize) {
        self.topics.remove(id);
        self.by_name[kind as usize].remove(name);
        self.notification_topics -= usize::from(may_match_notifications(kind, name));
        if kind == TopicKind::Pattern {
            self.patterns.remove(name, &id);
        }
    }
}

fn may_match_notifications(kind: TopicKind, name: &[u8]) -> bool {
    match kind {
        TopicKind::Channel => name.starts_with(NOTIFICATION_PREFIX),
        TopicKind::Pattern => NOTIFICATION_PREFIX.starts_with(&glob::literal_prefix(name, NOTIFICATION_PREFIX.len()).0),
        TopicKind::ShardChannel => false,
    }
}
