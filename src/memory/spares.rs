//! A few small blocks that a thread keeps back from the allocator.
//!
//! A value that changes size leaves a block that is still in the cache, and the allocator would hand out a cold one
//! in its place.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::ptr::NonNull;

use arrayvec::ArrayVec;

const WORD: usize = 8;
const LARGEST: usize = 512;
/// AddressSanitizer would take a kept block for one in use.
const OF_EACH_SIZE: usize = if cfg!(fuzzing) { 0 } else { 7 };

/// Word-aligned blocks, by their number of words.
struct Spares([ArrayVec<NonNull<u8>, OF_EACH_SIZE>; LARGEST / WORD + 1]);

thread_local! {
    static SPARES: RefCell<Spares> = const { RefCell::new(Spares([const { ArrayVec::new_const() }; _])) };
}

/// A block of `layout` that was kept, if there is one. It is the caller's to free.
#[inline]
pub fn take(layout: Layout) -> Option<NonNull<u8>> {
    with_shelf(layout, ArrayVec::pop)
}

/// Frees a block, or keeps it.
///
/// # Safety
/// As for [`alloc::dealloc`].
#[inline]
pub unsafe fn give(block: NonNull<u8>, layout: Layout) {
    if with_shelf(layout, |shelf| shelf.try_push(block).ok()).is_none() {
        // SAFETY: the caller's promise.
        unsafe { alloc::dealloc(block.as_ptr(), layout) };
    }
}

/// Frees this thread's blocks, each of which may be all that holds a page.
pub(super) fn release() {
    SPARES.with_borrow_mut(Spares::clear);
}

#[inline]
fn with_shelf<R>(
    layout: Layout,
    work: impl FnOnce(&mut ArrayVec<NonNull<u8>, OF_EACH_SIZE>) -> Option<R>,
) -> Option<R> {
    let words = (layout.align() == WORD && layout.size().is_multiple_of(WORD)).then_some(layout.size() / WORD)?;
    SPARES.try_with(|spares| work(spares.borrow_mut().0.get_mut(words)?)).ok()?
}

impl Spares {
    fn clear(&mut self) {
        for (words, shelf) in self.0.iter_mut().enumerate() {
            let layout = Layout::from_size_align(words * WORD, WORD).expect("the size is small");
            // SAFETY: a shelf owns its blocks, which all have this layout.
            shelf.drain(..).for_each(|block| unsafe { alloc::dealloc(block.as_ptr(), layout) });
        }
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        self.clear();
    }
}
