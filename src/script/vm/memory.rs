//! Luau's allocator, which counts and limits what a state holds.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const ALIGN: usize = 16;

/// The bytes that a state holds, and may hold. Only the thread that runs it writes these.
#[derive(Default)]
pub struct Meter {
    pub used: AtomicUsize,
    pub limit: AtomicUsize,
    /// What its values took when it last ran. The rest of `used` is room in their pages.
    pub in_values: AtomicUsize,
}

pub unsafe extern "C" fn allocate(meter: *mut c_void, block: *mut c_void, old: usize, new: usize) -> *mut c_void {
    // SAFETY: this is the meter from `Vm::new`.
    let meter: &Meter = unsafe { &*meter.cast() };
    let used = (meter.used.load(Relaxed) - old).saturating_add(new);
    if new > old && used > meter.limit.load(Relaxed).min(isize::MAX as usize - ALIGN) {
        return ptr::null_mut();
    }
    // SAFETY: Luau gives back each block with the size that it asked for, and no size overflows a layout.
    let moved = unsafe {
        let layout = |size| Layout::from_size_align_unchecked(size, ALIGN);
        match (block.is_null(), new) {
            (true, 0) => ptr::null_mut(),
            (true, _) => alloc::alloc(layout(new)),
            (false, 0) => (alloc::dealloc(block.cast(), layout(old)), ptr::null_mut()).1,
            (false, _) => alloc::realloc(block.cast(), layout(old), new),
        }
    };
    if new == 0 || !moved.is_null() {
        meter.used.store(used, Relaxed);
    }
    moved.cast()
}
