//! The allocator, which counts what is in use, and cache hints.
#![allow(unsafe_code)]

pub mod spares;

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::Duration;

use libmimalloc_sys as mi;

// Miri and AddressSanitizer check only the blocks that they hand out themselves.
#[cfg_attr(not(any(miri, fuzzing)), global_allocator)]
#[cfg_attr(any(miri, fuzzing), allow(dead_code))]
static ALLOCATOR: Counting = Counting;

/// Threads report in steps of this size, so that they do not fight over one counter.
const REPORT_STEP: isize = 16 * 1024;
/// Added to what a thread has yet to report while it is starting or ending, so that it holds nothing back.
const AT_ONCE: isize = isize::MAX / 2;
/// The alignment that mimalloc gives every block unasked.
const NATURAL_ALIGN: usize = 8;

/// A smaller fall in use than this is not worth handing back to the system.
const LEAST_RELEASE: isize = 4 << 20;

const NO_PURGE_OF_ITS_OWN_MS: std::ffi::c_long = 1 << 28;

static USED: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);
static PEAK_SINCE_RELEASE: AtomicIsize = AtomicIsize::new(0);
static RELEASES: AtomicUsize = AtomicUsize::new(0);
static EXEMPT: AtomicIsize = AtomicIsize::new(0);
static RELEASER: OnceLock<Thread> = OnceLock::new();

thread_local! {
    static UNREPORTED: Cell<isize> = const { Cell::new(AT_ONCE) };
    static LAST_REPORT: LastReport = const { LastReport };
}

/// Bytes allocated and not freed, as the allocator rounds them. Other threads lag by at most `REPORT_STEP` each.
pub fn used() -> usize {
    (USED.load(Relaxed) + unreported()).max(0) as usize
}

pub fn peak() -> usize {
    used().max(PEAK.load(Relaxed) as usize)
}

/// The part of [`used`] that does not count towards `maxmemory`.
pub fn exempt() -> usize {
    EXEMPT.load(Relaxed).max(0) as usize
}

/// Keeps some bytes out of the count towards `maxmemory` for as long as it exists, because evicting keys on their
/// account would be needless or would only make more of them.
#[derive(Default)]
pub struct Exemption(usize);

impl Exemption {
    pub fn new(bytes: usize) -> Exemption {
        let mut exemption = Exemption::default();
        exemption.set(bytes);
        exemption
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.0
    }

    #[inline]
    pub fn set(&mut self, bytes: usize) {
        if bytes != self.0 {
            EXEMPT.fetch_add(bytes as isize - std::mem::replace(&mut self.0, bytes) as isize, Relaxed);
        }
    }
}

impl Drop for Exemption {
    #[inline]
    fn drop(&mut self) {
        self.set(0);
    }
}

/// The process's resident memory in bytes.
pub fn resident() -> usize {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem)
}

/// The size of the block that a request for `size` bytes occupies: whole words, and four classes to each doubling.
#[inline]
pub const fn block_size(size: usize) -> usize {
    let step = if size <= 64 { 8 } else { 1 << ((size - 1).ilog2() - 2) };
    (size + step - 1) & !(step - 1)
}

/// Empties a reusable buffer, and frees it if one unusual job made it large.
#[inline]
pub fn recycle<T>(buffer: &mut Vec<T>) {
    buffer.clear();
    if buffer.capacity() * size_of::<T>() > 256 * 1024 {
        *buffer = Vec::new();
    }
}

/// Makes this thread the only one that hands memory back, so that no command has to.
pub fn become_releaser() {
    RELEASER.get_or_init(thread::current);
    // SAFETY: the call has no preconditions.
    unsafe { mi::mi_option_set(mi::mi_option_purge_delay, NO_PURGE_OF_ITS_OWN_MS) };
}

/// Whether use is well below its height since the last [`release`], and stays there throughout `grace`. The releaser
/// is unparked when it falls.
pub fn stays_fallen(grace: Duration) -> bool {
    if !has_fallen(USED.load(Relaxed)) {
        return false;
    }
    let height = PEAK_SINCE_RELEASE.swap(USED.load(Relaxed), Relaxed);
    thread::sleep(grace);
    height - PEAK_SINCE_RELEASE.fetch_max(height, Relaxed) > least_fall(height) / 2
}

fn has_fallen(used: isize) -> bool {
    PEAK_SINCE_RELEASE.load(Relaxed) - used > least_fall(used)
}

fn least_fall(used: isize) -> isize {
    LEAST_RELEASE.max(used / 16)
}

/// Asks for [`join_release`].
pub fn announce_release() {
    RELEASES.fetch_add(1, Relaxed);
}

/// Only the thread that fills a page can let go of it, so each calls this when it has nothing else to do.
pub fn join_release() {
    thread_local!(static JOINED: Cell<usize> = const { Cell::new(0) });
    let releases = RELEASES.load(Relaxed);
    if JOINED.replace(releases) != releases {
        spares::release();
        // SAFETY: the call has no preconditions.
        unsafe { mi::mi_collect(false) };
    }
}

/// Hands the free pages back to the system. It takes time in proportion to them.
pub fn release() {
    PEAK_SINCE_RELEASE.store(USED.load(Relaxed), Relaxed);
    join_release();
    // SAFETY: the call has no preconditions.
    unsafe { mi::mi_collect(true) };
}

/// The allocator's own statistics, in JSON.
pub fn allocator_report() -> Vec<u8> {
    let mut text = vec![0_u8; 256 * 1024];
    // SAFETY: the buffer has the length that is given, and the call writes no more than that.
    unsafe { mi::mi_stats_get_json(text.len(), text.as_mut_ptr().cast()) };
    text.into_iter().take_while(|&byte| byte != 0).collect()
}

/// Starts to load the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults and has no effect that the program can observe.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// Starts to load all of `bytes`.
#[inline]
pub fn prefetch_all(bytes: &[u8]) {
    bytes.chunks(64).for_each(|line| prefetch(line.as_ptr()));
}

struct Counting;

// SAFETY: every call goes to mimalloc with the size and alignment that were asked for.
unsafe impl GlobalAlloc for Counting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mut size = 0;
        // SAFETY: a layout's alignment is a power of two, `size` is a valid place to write, and the block that is
        // freed has not been handed out.
        let block = unsafe {
            // Asked for an alignment, mimalloc may take the next size class, though a plain block usually has it too.
            let block = mi::mi_umalloc(layout.size(), &mut size);
            if layout.align() <= NATURAL_ALIGN || block.addr() & (layout.align() - 1) == 0 {
                block
            } else {
                mi::mi_free(block);
                mi::mi_umalloc_aligned(layout.size(), layout.align(), &mut size)
            }
        };
        count(size as isize);
        block.cast()
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        let mut size = 0;
        // SAFETY: the caller promises that `block` came from this allocator.
        unsafe { mi::mi_ufree(block.cast(), &mut size) };
        count(-(size as isize));
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let (mut before, mut after) = (0, 0);
        // SAFETY: the caller promises that `block` came from this allocator with this alignment.
        let moved = unsafe {
            match layout.align() {
                ..=NATURAL_ALIGN => mi::mi_urealloc(block.cast(), new_size, &mut before, &mut after),
                align => mi::mi_urealloc_aligned(block.cast(), new_size, align, &mut before, &mut after),
            }
        };
        count(after as isize - before as isize);
        moved.cast()
    }
}

#[inline]
fn count(bytes: isize) {
    UNREPORTED.set(UNREPORTED.get() + bytes);
    if UNREPORTED.get().abs() > REPORT_STEP {
        report();
    }
}

fn unreported() -> isize {
    let bytes = UNREPORTED.get();
    if bytes > AT_ONCE / 2 { bytes - AT_ONCE } else { bytes }
}

/// Without it, each thread that ends would leave a little error in the count for good.
struct LastReport;

impl Drop for LastReport {
    fn drop(&mut self) {
        report();
    }
}

/// This runs inside the allocator, so it must not allocate.
#[cold]
fn report() {
    let bytes = unreported();
    UNREPORTED.set(0);
    if LAST_REPORT.try_with(|_| ()).is_err() {
        UNREPORTED.set(AT_ONCE);
    }
    let used = USED.fetch_add(bytes, Relaxed) + bytes;
    if bytes > 0 {
        if PEAK_SINCE_RELEASE.fetch_max(used, Relaxed) < used {
            PEAK.fetch_max(used, Relaxed);
        }
    } else if let Some(releaser) = RELEASER.get().filter(|_| has_fallen(used)) {
        releaser.unpark();
    }
}

#[cfg(all(test, not(miri)))]
mod tests {
    use super::*;

    #[test]
    fn threads_that_end_leave_no_error_in_the_count() {
        let before = used();
        for block in std::iter::repeat_with(|| vec![1_u8; 12_000]).take(5000) {
            thread::spawn(move || drop(block)).join().unwrap();
        }
        // Other tests run meanwhile.
        assert!(used() < before + (30 << 20));
    }

    #[test]
    fn block_sizes_are_the_allocators() {
        for size in 9..20_000 {
            // SAFETY: the call has no preconditions.
            assert_eq!(block_size(size), unsafe { mi::mi_good_size(size) }, "for {size} bytes");
        }
    }
}
