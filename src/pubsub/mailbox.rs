//! The one part of a connection that other threads write to.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::task::Waker;

use parking_lot::Mutex;

use crate::protocol::{Output, Protocol};

/// The connection empties its mailbox whenever it is woken, even while its socket is full. So the output limits are
/// the connection's to enforce. Mail does not count towards `maxmemory`, or each `evicted` event that waited for a
/// slow listener would evict more keys.
#[derive(Default)]
pub struct Mailbox {
    contents: Mutex<Contents>,
    has_mail: AtomicBool,
    closed: AtomicBool,
    is_subscriber: AtomicBool,
    is_leaving: AtomicBool,
    waker: OnceLock<Waker>,
}

#[derive(Default)]
pub(super) struct Contents {
    pub output: Output,
    pub protocol: Protocol,
    /// The output ends the wait of a blocked command.
    pub has_answer: bool,
}

impl Mailbox {
    /// Names the task to wake. A connection stays on one task.
    pub fn attach(&self, waker: Waker) {
        self.waker.get_or_init(|| waker);
    }

    pub fn set_protocol(&self, protocol: Protocol) {
        self.contents.lock().protocol = protocol;
    }

    #[inline]
    pub fn set_subscriber(&self, is_subscriber: bool) {
        self.is_subscriber.store(is_subscriber, Relaxed);
    }

    /// The connection will end once its replies are sent.
    pub fn set_leaving(&self) {
        self.is_leaving.store(true, Release);
    }

    /// Whether what is posted now may never be read.
    pub fn is_abandoned(&self) -> bool {
        self.is_closed() || self.is_leaving.load(Acquire)
    }

    pub fn is_subscriber(&self) -> bool {
        self.is_subscriber.load(Relaxed)
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(Acquire)
    }

    /// Moves the mail to `output`, and says whether it held the answer to a blocked command.
    pub fn collect(&self, output: &mut Output) -> bool {
        let mut contents = self.contents.lock();
        self.has_mail.store(false, Relaxed);
        output.append(&mut contents.output);
        output.exempt();
        contents.output.exempt();
        std::mem::take(&mut contents.has_answer)
    }

    /// Ends the connection. It runs no further command, and takes no element if it is blocked.
    pub fn close(&self) {
        self.closed.store(true, Release);
        self.wake();
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.closed.load(Acquire)
    }

    pub fn wake(&self) {
        if let Some(waker) = self.waker.get() {
            waker.wake_by_ref();
        }
    }

    /// Adds mail, and says whether the caller has to wake the connection.
    #[inline]
    pub(super) fn post(&self, logged_to: u64, write: impl FnOnce(&mut Contents)) -> bool {
        let mut contents = self.contents.lock();
        write(&mut contents);
        contents.output.exempt();
        contents.output.follow(logged_to);
        let was_empty = !self.has_mail.load(Relaxed);
        self.has_mail.store(true, Release);
        was_empty
    }
}
