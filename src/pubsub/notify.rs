//! The channels and payloads of keyspace notifications.

use super::{Courier, Hub, TopicKind};
use crate::config::NotifyFlags;
use crate::memory;
use crate::protocol::Words;

pub struct Notification<'a> {
    pub database: usize,
    pub event: &'static str,
    pub key: &'a [u8],
    /// The hash fields concerned, if any.
    pub fields: &'a Words,
    pub is_expiry: bool,
}

impl Courier {
    /// Addresses one message for each form of channel that `flags` turns on.
    pub fn notify(&mut self, hub: &Hub, flags: NotifyFlags, notification: &Notification) {
        let Notification { key, fields, .. } = *notification;
        let (event, mut digits) = (notification.event.as_bytes(), itoa::Buffer::new());
        let database = digits.format(notification.database).as_bytes();
        let mut draft = std::mem::take(&mut self.draft);
        let mut send = |family: &[u8], name: &[&[u8]], payload: &[u8]| {
            draft.clear();
            [family, database, b"__:"].iter().chain(name).for_each(|part| draft.extend_from_slice(part));
            self.address(hub, TopicKind::Channel, &draft, payload, notification.is_expiry);
        };
        if flags.contains(NotifyFlags::KEYSPACE) {
            send(b"__keyspace@", &[key], event);
        }
        if flags.contains(NotifyFlags::KEYEVENT) {
            send(b"__keyevent@", &[event], key);
        }
        if !fields.is_empty() {
            let list = fields.iter().map(with_length).collect::<Vec<_>>().join(&b',');
            if flags.contains(NotifyFlags::SUBKEYSPACE) {
                send(b"__subkeyspace@", &[key], &[event, b"|", &list].concat());
            }
            if flags.contains(NotifyFlags::SUBKEYEVENT) {
                send(b"__subkeyevent@", &[event], &[&*with_length(key), b"|", &list].concat());
            }
            // A line break separates key and field here, so a key that holds one gets no such message.
            if flags.contains(NotifyFlags::SUBKEYSPACE_ITEM) && !key.contains(&b'\n') {
                fields.iter().for_each(|field| send(b"__subkeyspaceitem@", &[key, b"\n", field], event));
            }
            if flags.contains(NotifyFlags::SUBKEYSPACE_EVENT) {
                send(b"__subkeyspaceevent@", &[event, b"|", key], &list);
            }
        }
        memory::recycle(&mut draft);
        self.draft = draft;
    }
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [itoa::Buffer::new().format(bytes.len()).as_bytes(), b":", bytes].concat()
}
