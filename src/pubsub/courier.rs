//! One thread's outgoing messages. They are encoded once as they arise, posted when their changes have been logged,
//! and their recipients are woken once, at the end of the turn.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::{Hub, Mailbox, TopicKind};
use crate::memory::{self, Exemption};
use crate::protocol::{Output, Protocol, Reply, encode_bulk};

/// From this size on, subscribers share one copy.
const SHARE_FROM: usize = 8 * 1024;
const MAX_GATHERED: usize = 64 * 1024;

#[derive(Default)]
pub struct Courier {
    wire: Vec<u8>,
    letters: Vec<Letter>,
    answers: Vec<(Arc<Mailbox>, Output)>,
    to_wake: Vec<Arc<Mailbox>>,
    /// Room to compose a notification's channel and payload.
    pub(super) draft: Vec<u8>,
}

struct Letter {
    topic: usize,
    span: Range<usize>,
    is_expiry: bool,
}

impl Courier {
    /// Addresses a message, and returns how many subscriptions it will reach. The hub must stay as it is until `post`.
    pub fn publish(&mut self, hub: &Hub, kind: TopicKind, channel: &[u8], payload: &[u8]) -> usize {
        self.address(hub, kind, channel, payload, false)
    }

    /// Addresses the reply that ends a blocked client's wait.
    pub fn answer(&mut self, mailbox: Arc<Mailbox>, reply: Output) {
        self.answers.push((mailbox, reply));
    }

    #[inline]
    pub fn has_letters(&self) -> bool {
        !self.letters.is_empty()
    }

    /// The bytes of the letters that wait to be posted.
    #[inline]
    pub fn size(&self) -> usize {
        self.wire.len() + size_of_val(&*self.letters)
    }

    /// Whether there is more than letters to post, or too much to wait for the end of the turn.
    #[inline]
    pub fn is_urgent(&self) -> bool {
        !self.answers.is_empty() || self.wire.len() >= MAX_GATHERED
    }

    /// Puts everything addressed so far in its recipients' mailboxes. It follows from the log's records before
    /// `logged_to`.
    #[inline]
    pub fn post(&mut self, hub: &Hub, logged_to: u64) {
        if self.has_letters() {
            self.post_letters(hub, logged_to);
        }
        if !self.answers.is_empty() {
            self.post_answers(logged_to);
        }
    }

    /// Posts what is meant for one client alone, in its protocol.
    pub fn push(&mut self, mailbox: &Arc<Mailbox>, logged_to: u64, write: impl FnOnce(&mut Reply)) {
        let must_wake = mailbox.post(logged_to, |contents| {
            let mut reply = Reply::new(contents.protocol);
            reply.output = std::mem::take(&mut contents.output);
            write(&mut reply);
            if reply.is_too_large() {
                // Nothing has been sent from here, and half a message must never be.
                reply.output = Default::default();
                mailbox.close();
            }
            contents.output = reply.output;
        });
        if must_wake {
            self.to_wake.push(Arc::clone(mailbox));
        }
    }

    pub fn wake_recipients(&mut self) {
        self.to_wake.drain(..).for_each(|mailbox| mailbox.wake());
    }

    #[inline]
    pub(super) fn address(
        &mut self,
        hub: &Hub,
        kind: TopicKind,
        channel: &[u8],
        payload: &[u8],
        is_expiry: bool,
    ) -> usize {
        let mut reached = 0;
        hub.topics_for(kind, channel, |id, topic| {
            let start = self.wire.len();
            self.wire.extend_from_slice(&topic.preamble);
            encode_bulk(&mut self.wire, channel);
            encode_bulk(&mut self.wire, payload);
            self.letters.push(Letter { topic: id, span: start..self.wire.len(), is_expiry });
            reached += topic.subscribers.len();
        });
        reached
    }

    #[inline(never)]
    fn post_letters(&mut self, hub: &Hub, logged_to: u64) {
        for run in self.letters.chunk_by(|a, b| (a.topic, a.is_expiry) == (b.topic, b.is_expiry)) {
            let (span, is_expiry) = (run[0].span.start..run[run.len() - 1].span.end, run[0].is_expiry);
            let (mut written_as, mut shared) = (Protocol::Resp2, [None, None]);
            let subscribers = &hub.topic(run[0].topic).subscribers;
            for mailbox in subscribers.values() {
                let must_wake = mailbox.post(logged_to, |contents| {
                    let is_resp3 = contents.protocol == Protocol::Resp3;
                    // The two forms of a message differ only in its first byte.
                    if std::mem::replace(&mut written_as, contents.protocol) != contents.protocol {
                        run.iter().for_each(|letter| self.wire[letter.span.start] = if is_resp3 { b'>' } else { b'*' });
                    }
                    let bytes = &self.wire[span.clone()];
                    if is_expiry || bytes.len() >= SHARE_FROM && subscribers.len() > 1 {
                        let copy =
                            shared[usize::from(is_resp3)].get_or_insert_with(|| Bytes::from_owner(Shared::new(bytes)));
                        contents.output.share(copy.clone(), is_expiry);
                    } else {
                        contents.output.copy(bytes);
                    }
                });
                if must_wake {
                    self.to_wake.push(Arc::clone(mailbox));
                }
            }
        }
        memory::recycle(&mut self.letters);
        memory::recycle(&mut self.wire);
    }

    #[inline(never)]
    fn post_answers(&mut self, logged_to: u64) {
        for (mailbox, mut reply) in self.answers.drain(..) {
            let must_wake = mailbox.post(logged_to, |contents| {
                contents.output.append(&mut reply);
                contents.has_answer = true;
            });
            if must_wake {
                self.to_wake.push(mailbox);
            }
        }
    }
}

/// Messages that several mailboxes hold. Like all mail, they do not count towards `maxmemory`.
struct Shared {
    bytes: Box<[u8]>,
    _exemption: Exemption,
}

impl Shared {
    fn new(bytes: &[u8]) -> Shared {
        Shared { bytes: bytes.into(), _exemption: Exemption::new(memory::block_size(bytes.len())) }
    }
}

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
