//! A safe interface to one Luau state. All of the scripts' `unsafe` code is in this folder.
//!
//! This uses mlua's raw bindings. Its handles cost a protected call and a registry slot for each value, which is more
//! than a whole short script takes. Luau raises errors as C++ exceptions, so any method of [`Stack`] may unwind, and a
//! stack exists only inside a protected call.
#![allow(unsafe_code)]

mod callbacks;
mod interrupt;
mod memory;
mod stack;

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};

use mlua::ffi::{self, lua_State};

pub use self::callbacks::{Adapted, Adapter, Native};
use self::interrupt::Interrupt;
pub use self::memory::Meter;
pub use self::stack::Stack;
use super::{Host, Scratch};

pub struct Vm {
    state: *mut lua_State,
    shared: Rc<Shared>,
    released: Receiver<c_int>,
}

// SAFETY: a state belongs to no thread, and nothing outside the `Vm` refers to `shared`.
unsafe impl Send for Vm {}

/// What Luau's callbacks reach.
struct Shared {
    meter: Arc<Meter>,
    interrupt: Arc<Interrupt>,
    scratch: RefCell<Scratch>,
    /// The `Job` of the call of `Vm::enter` that is under way.
    job: Cell<*const c_void>,
    release: Sender<c_int>,
}

struct Job<'a> {
    host: RefCell<&'a mut dyn Host>,
    work: RefCell<&'a mut dyn FnMut(&mut Stack)>,
}

/// Keeps a value of one state alive.
pub struct Handle {
    id: c_int,
    release: Sender<c_int>,
}

impl Vm {
    /// A state with Luau's libraries that have a counterpart in Lua 5.1.
    pub fn new(meter: Arc<Meter>) -> Vm {
        use ffi::{luaopen_base, luaopen_coroutine, luaopen_math, luaopen_os, luaopen_string, luaopen_table};
        let (release, released) = mpsc::channel();
        let (scratch, job) = (RefCell::default(), Cell::new(ptr::null()));
        meter.limit.store(usize::MAX, Relaxed);
        // SAFETY: `shared` outlives the state, and `drop` detaches the interrupt. There is no limit on memory yet, so
        // nothing here raises an error.
        unsafe {
            let state = ffi::lua_newstate(memory::allocate, Arc::as_ptr(&meter).cast_mut().cast());
            assert!(!state.is_null(), "there is memory for a Lua state");
            let shared = Rc::new(Shared { meter, interrupt: Interrupt::attach(state), scratch, job, release });
            (*ffi::lua_callbacks(state)).userdata = Rc::as_ptr(&shared).cast_mut().cast();
            for open in [luaopen_base, luaopen_coroutine, luaopen_math, luaopen_os, luaopen_string, luaopen_table] {
                ffi::lua_pushcfunction(state, open);
                ffi::lua_call(state, 0, 0);
            }
            ffi::lua_pushcfunction(state, callbacks::do_job);
            Vm { state, shared, released }
        }
    }

    /// Does `work` in a protected call. `None` if an error escaped it, which takes running out of memory or stack.
    #[inline]
    pub fn enter<R>(&mut self, host: &mut dyn Host, mut work: impl FnMut(&mut Stack) -> R) -> Option<R> {
        let mut outcome = None;
        let mut work = |stack: &mut Stack| outcome = Some(work(stack));
        let job = Job { host: RefCell::new(host), work: RefCell::new(&mut work) };
        self.shared.job.set((&raw const job).cast());
        // SAFETY: the stack holds `do_job` and has room for a copy. `job` outlives the call, and only it runs callbacks.
        unsafe {
            ffi::lua_pushvalue(self.state, 1);
            if ffi::lua_pcall(self.state, 0, 0, 0) != ffi::LUA_OK {
                ffi::lua_settop(self.state, 1);
            }
            self.shared.meter.in_values.store(ffi::lua_totalbytes(self.state, -1), Relaxed);
        }
        outcome
    }

    /// Lets the collector have the values whose handles were dropped.
    pub fn release(&mut self) {
        // SAFETY: each number came from `lua_ref` on this state, and is sent once. This allocates nothing.
        self.released.try_iter().for_each(|id| _ = unsafe { ffi::lua_unref(self.state, id) });
    }
}

impl Shared {
    #[inline]
    fn job(&self) -> &Job<'_> {
        // SAFETY: callbacks run only inside `Vm::enter`, whose job this is. Its references are never replaced.
        unsafe { &*self.job.get().cast() }
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        self.shared.interrupt.detach();
        // SAFETY: no call is under way, and the state is not used again.
        unsafe { ffi::lua_close(self.state) }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // If the state is gone, so is the value.
        let _ = self.release.send(self.id);
    }
}
