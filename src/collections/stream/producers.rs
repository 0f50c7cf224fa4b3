//! What a stream remembers so that a producer can send a message again without adding it twice.

use std::collections::VecDeque;

use foldhash::HashMap;
use triomphe::Arc;

use super::sorted::Sorted;
use super::{Id, extrapolate};
use crate::clock::{Millis, NEVER};

/// How many records one call forgets at most.
const SLICE: usize = 256;

type Name = Arc<[u8]>;

#[derive(Clone, Default)]
pub struct Producers {
    /// Unset until a command gives the stream the server's default.
    window: Option<Window>,
    by_name: Sorted<Name, Arc<Producer>>,
    /// Each producer under its oldest record's entry.
    by_age: Sorted<(Id, Name), ()>,
    record_count: usize,
    /// How many messages were ever recorded, and how many repeats were turned away.
    pub added: u64,
    pub duplicates: u64,
}

/// How much is remembered of each producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// Counted from the time in the entry's ID.
    pub seconds: u64,
    pub messages: usize,
}

#[derive(Clone, Default)]
struct Producer {
    entries: HashMap<Name, Id>,
    /// Oldest first.
    messages: VecDeque<Name>,
}

impl Producers {
    pub fn window(&self) -> Option<Window> {
        self.window
    }

    /// Sets the window unless the stream has one, and returns the one in force.
    #[inline]
    pub fn default_window(&mut self, window: Window) -> Window {
        *self.window.get_or_insert(window)
    }

    /// Sets the window and forgets every record. Returns what was forgotten, which may be costly to drop.
    pub fn reset(&mut self, window: Window) -> Producers {
        let (added, duplicates) = (self.added, self.duplicates);
        std::mem::replace(self, Producers { window: Some(window), added, duplicates, ..Producers::default() })
    }

    pub fn producer_count(&self) -> usize {
        self.by_name.len()
    }

    pub fn record_count(&self) -> usize {
        self.record_count
    }

    /// Each producer's name with its messages, oldest first, and the entries that they became.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], impl ExactSizeIterator<Item = (&[u8], Id)>)> {
        self.by_name.iter().map(|(name, producer)| {
            (&**name, producer.messages.iter().map(|message| (&**message, producer.entries[message])))
        })
    }

    /// The entry that a message became, unless that was too long before `now`.
    pub fn find(&self, producer: &[u8], message: &[u8], now: Millis) -> Option<Id> {
        self.by_name.get(producer)?.entries.get(message).copied().filter(|&id| self.deadline(id) >= now)
    }

    /// Remembers a message in place of any earlier record of it. The stream must have a window.
    pub fn record(&mut self, producer: &[u8], message: &[u8], id: Id) {
        let most = self.window.expect("the window is set before the first record").messages;
        self.added = self.added.saturating_add(1);
        self.edit(producer, |producer| {
            let message = Name::from(message);
            if producer.entries.insert(message.clone(), id).is_some() {
                producer.messages.retain(|other| *other != message);
            }
            producer.messages.push_back(message);
            if producer.messages.len() > most {
                producer.forget_oldest();
            }
        });
    }

    /// Forgets a bounded number of the records whose last millisecond is `time` or earlier.
    pub fn forget_due(&mut self, time: Millis) {
        for _ in 0..SLICE {
            let Some(((_, name), ())) = self.by_age.first().filter(|_| self.next_due() <= time) else { break };
            self.edit(&name.clone(), Producer::forget_oldest);
        }
    }

    #[inline]
    pub(super) fn next_due(&self) -> Millis {
        self.by_age.first().map_or(NEVER, |((id, _), ())| self.deadline(*id))
    }

    pub(super) fn memory_usage(&self, samples: usize) -> usize {
        let messages = self.by_name.iter().flat_map(|(_, producer)| &producer.messages);
        let sizes = messages.map(|message| message.len() + 2 * size_of::<Name>() + size_of::<Id>());
        self.by_name.memory_usage() + self.by_age.memory_usage() + extrapolate(sizes, self.record_count, samples)
    }

    /// The last millisecond for which the record of an entry counts.
    fn deadline(&self, id: Id) -> Millis {
        let lifetime = self.window.map_or(0, |window| window.seconds.saturating_mul(1000));
        id.ms.saturating_add(lifetime).try_into().unwrap_or(NEVER)
    }

    /// Changes a producer, which exists only while it has records.
    fn edit(&mut self, name: &[u8], edit: impl FnOnce(&mut Producer)) {
        let (name, mut shared) = self.by_name.remove(name).unwrap_or_else(|| (name.into(), Arc::default()));
        let producer = Arc::make_mut(&mut shared);
        if let Some(oldest) = producer.oldest() {
            self.by_age.remove(&(oldest, name.clone()));
        }
        self.record_count -= producer.messages.len();
        edit(producer);
        self.record_count += producer.messages.len();
        if let Some(oldest) = producer.oldest() {
            self.by_age.insert((oldest, name.clone()), ());
            self.by_name.insert(name, shared);
        }
    }
}

impl Producer {
    fn oldest(&self) -> Option<Id> {
        self.messages.front().map(|message| self.entries[message])
    }

    fn forget_oldest(&mut self) {
        if let Some(message) = self.messages.pop_front() {
            self.entries.remove(&message);
        }
    }
}
