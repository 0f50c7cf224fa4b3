//! Frees large values on a thread of its own, so that removing one is no pause.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Sender};

use crate::collections::entry::Entry;
use crate::collections::value::Large;
use crate::memory::Exemption;

/// Up to this many allocations are freed on the spot.
const CHEAP: usize = 256;
/// For estimating the size of a value.
const SAMPLES: usize = 16;

static WAITING: AtomicUsize = AtomicUsize::new(0);
static FREED: AtomicUsize = AtomicUsize::new(0);

static RECLAIMER: LazyLock<Sender<Box<dyn Send>>> = LazyLock::new(|| {
    let (sender, garbage) = mpsc::channel();
    let thread = std::thread::Builder::new().name("reclaim".into());
    let free = |item| {
        drop(item);
        FREED.fetch_add(1, SeqCst);
        WAITING.fetch_sub(1, SeqCst);
    };
    thread.spawn(move || garbage.into_iter().for_each(free)).expect("a thread can be started");
    sender
});

#[inline]
pub fn discard_entry(mut entry: Entry) {
    if entry.boxed().is_some() {
        discard_large(entry.take_large());
    }
}

#[inline]
pub fn discard_large(value: Option<Box<dyn Large>>) {
    if let Some(value) = value.filter(|value| value.allocations() > CHEAP) {
        discard(value.memory_usage(SAMPLES), value);
    }
}

/// Until the garbage is freed, its `bytes` do not count towards `maxmemory`.
pub fn discard(bytes: usize, garbage: impl Send + 'static) {
    WAITING.fetch_add(1, SeqCst);
    RECLAIMER.send(Box::new((garbage, Exemption::new(bytes)))).expect("the reclaiming thread never ends");
}

/// How many pieces of garbage are waiting, and how many have been freed.
pub fn reclamation() -> (usize, usize) {
    (WAITING.load(SeqCst), FREED.load(SeqCst))
}

pub fn reset_reclamation() {
    FREED.store(0, SeqCst);
}
