//! A slice that its clones share until one of them changes.
//!
//! Unlike a plain `Arc`, it knows that it was never cloned without reading the reference count, which would be one more
//! cache miss for every change.
#![allow(unsafe_code)]

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use triomphe::Arc;

pub struct Shared<T> {
    items: Arc<[T]>,
    /// False only while `items` has no other owner.
    was_cloned: AtomicBool,
}

impl<T: Clone> Shared<T> {
    #[inline]
    pub fn make_mut(&mut self) -> &mut [T] {
        if *self.was_cloned.get_mut() {
            self.unshare();
        }
        // SAFETY: the items have no other owner, and `self` is borrowed uniquely.
        unsafe { &mut *self.items.as_ptr().cast_mut() }
    }

    #[cold]
    fn unshare(&mut self) {
        if !self.items.is_unique() {
            self.items = self.items.iter().cloned().collect();
        }
        self.was_cloned = false.into();
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        self.was_cloned.store(true, Relaxed);
        Shared { items: self.items.clone(), was_cloned: true.into() }
    }
}

impl<T> FromIterator<T> for Shared<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Shared { items: items.into_iter().collect(), was_cloned: false.into() }
    }
}

impl<T> Deref for Shared<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.items
    }
}
