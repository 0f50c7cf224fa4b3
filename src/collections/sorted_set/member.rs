//! A member and its score in one allocation, which a large set's table and tree share.
//!
//! A general thin `Arc` spends a word each on its count and length. Here they share one, which puts typical members
//! in a smaller size class.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, fence};

use crate::collections::table::Item;
use crate::memory;

pub struct Member(NonNull<Header>);

/// The member's bytes follow it.
struct Header {
    score: f64,
    owners: AtomicU32,
    len: u32,
}

// SAFETY: the count is atomic, and the rest is written only by a sole owner.
unsafe impl Send for Member {}
// SAFETY: as above.
unsafe impl Sync for Member {}

impl Member {
    pub fn new(bytes: &[u8], score: f64) -> Member {
        let len = u32::try_from(bytes.len()).expect("requests are bounded below 4 GiB");
        let layout = layout(bytes.len());
        // SAFETY: the layout is not empty, is aligned for the header, and has room for it and the bytes.
        unsafe {
            let Some(base) = NonNull::new(alloc::alloc(layout)) else { alloc::handle_alloc_error(layout) };
            let header = base.cast::<Header>();
            header.write(Header { score, owners: AtomicU32::new(1), len });
            header.add(1).cast::<u8>().as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Member(header)
        }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `len` initialised bytes follow the header, and never change.
        unsafe { std::slice::from_raw_parts(self.0.add(1).cast().as_ptr(), self.header().len as usize) }
    }

    #[inline]
    pub fn score(&self) -> f64 {
        self.header().score
    }

    /// Other owners keep the old score.
    #[inline]
    pub fn set_score(&mut self, score: f64) {
        if self.header().owners.load(Acquire) == 1 {
            // SAFETY: this is the only owner, and it is borrowed uniquely.
            unsafe { self.0.as_mut().score = score };
        } else {
            *self = Member::new(self.bytes(), score);
        }
    }

    /// Whether both are the same allocation.
    #[inline]
    pub fn is(&self, other: &Member) -> bool {
        self.0 == other.0
    }

    pub fn memory_usage(&self) -> usize {
        memory::block_size(layout(self.bytes().len()).size())
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: the allocation starts with an initialised header, and lives as long as any owner.
        unsafe { self.0.as_ref() }
    }
}

#[inline]
fn layout(len: usize) -> Layout {
    Layout::from_size_align(size_of::<Header>() + len, align_of::<Header>()).expect("a member fits the address space")
}

impl Item for Member {
    #[inline]
    fn key(&self) -> &[u8] {
        self.bytes()
    }

    #[inline]
    fn prefetch(&self) {
        memory::prefetch(self.0.as_ptr());
    }
}

impl Clone for Member {
    #[inline]
    fn clone(&self) -> Member {
        // Each owner is a node or a segment, so memory runs out long before the count could wrap.
        if self.header().owners.fetch_add(1, Relaxed) > u32::MAX / 2 {
            std::process::abort();
        }
        Member(self.0)
    }
}

impl Drop for Member {
    #[inline]
    fn drop(&mut self) {
        if self.header().owners.fetch_sub(1, Release) == 1 {
            fence(Acquire);
            let layout = layout(self.bytes().len());
            // SAFETY: this was the last owner, and the layout is the one that `new` used.
            unsafe { alloc::dealloc(self.0.as_ptr().cast(), layout) };
        }
    }
}
