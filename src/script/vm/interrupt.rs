//! Luau's interrupt, through which a script polls its host.
//!
//! While it is on, Luau calls it at every call, return, turn of a loop and step of a pattern match, which doubles their
//! cost. So each poll switches it off, and another thread switches it on again a little later.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use mlua::ffi::{self, lua_State};
use parking_lot::Mutex;

use super::callbacks;

const REST: Duration = Duration::from_millis(5);

static WAKER: LazyLock<Sender<(Instant, Arc<Interrupt>)>> = LazyLock::new(|| {
    let (sender, resting) = mpsc::channel();
    let wake = |(due, interrupt): (Instant, Arc<Interrupt>)| {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        interrupt.switch(true);
    };
    // Without the thread, sending fails and interrupts stay on.
    let _ = thread::Builder::new().name("interrupt".into()).spawn(move || resting.into_iter().for_each(wake));
    sender
});

pub struct Interrupt {
    is_on: AtomicBool,
    /// Where the state keeps the callback, for as long as there is a state.
    slot: Mutex<Option<Slot>>,
}

struct Slot(*mut *mut c_void);

// SAFETY: Luau allows any thread to set this callback.
unsafe impl Send for Slot {}

impl Interrupt {
    /// # Safety
    /// The state must live until `detach`.
    pub unsafe fn attach(state: *mut lua_State) -> Arc<Interrupt> {
        // SAFETY: the state lives.
        let slot = Slot(unsafe { &raw mut (*ffi::lua_callbacks(state)).interrupt }.cast());
        let interrupt = Interrupt { is_on: false.into(), slot: Mutex::new(Some(slot)) };
        interrupt.switch(true);
        Arc::new(interrupt)
    }

    pub fn detach(&self) {
        *self.slot.lock() = None;
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub fn rest(self: &Arc<Self>) {
        self.switch(false);
        if WAKER.send((Instant::now() + REST, Arc::clone(self))).is_err() {
            self.switch(true);
        }
    }

    fn switch(&self, on: bool) {
        if let Some(Slot(slot)) = &*self.slot.lock() {
            self.is_on.store(on, Relaxed);
            let callback = if on { callbacks::interrupt as *mut c_void } else { ptr::null_mut() };
            // SAFETY: the state cannot be closed while the lock is held, and Luau only ever loads this pointer.
            unsafe { AtomicPtr::from_ptr(*slot) }.store(callback, Relaxed);
        }
    }
}
