//! A key, its deadline and its value in one allocation, behind a thin pointer.
//!
//! ```text
//! narrow: head (4) | key length (1) | value length (1) | deadline (6, if any) | key | inline value
//! wide:   head (4) | key length (4) | value length (4) | deadline (8, if any) | key | inline value
//!                                                                                  | padding, Box<dyn Large>
//! ```
//! An entry becomes wide when something no longer fits, and stays so. The pointer's low bits tell a prefetch what is
//! worth loading before anything has been read.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::any::Any;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU8, AtomicU16, Ordering::Relaxed};

use super::packed::Buffer;
use super::table::Item;
use super::value::{Kind, Large};
use crate::clock::{Millis, NEVER};
use crate::memory::{self, spares};

pub struct Entry(NonNull<Head>);

/// The stamp is atomic so that a read can leave one. The flags are not, so the compiler need load them only once.
#[repr(C)]
struct Head {
    flags: u8,
    stamp_low: AtomicU8,
    stamp_high: AtomicU16,
}

type Boxed = Box<dyn Large>;

const WORD: usize = 8;
const KIND: u8 = 0b111;
const HAS_DEADLINE: u8 = 1 << 3;
const IS_LARGE: u8 = 1 << 4;
const VARIANT: u8 = 1 << 5;
const MARK: u8 = 1 << 6;
const IS_WIDE: u8 = 1 << 7;
/// In the pointer: the entry has a deadline, or a large value whose parts may.
const MAY_BE_DUE: usize = 1 << 2;
/// In the pointer: how often, up to three times, a cache line must be doubled to hold the entry.
const DOUBLINGS: usize = 0b11;
const LINE: usize = 64;
const LENGTHS_AT: usize = 4;
const NARROW: Form = Form { deadline_at: 6, deadline_size: 6 };
const WIDE: Form = Form { deadline_at: 12, deadline_size: 8 };

struct Form {
    deadline_at: usize,
    deadline_size: usize,
}

// SAFETY: an entry owns its allocation, whose contents are bytes, atomics and a `Send + Sync` box.
unsafe impl Send for Entry {}
// SAFETY: as above; shared access writes only to the atomics.
unsafe impl Sync for Entry {}

impl Entry {
    /// The longest value that can be held inline.
    pub const MAX_INLINE: usize = (1 << 20) - 1;

    #[inline]
    pub fn new(kind: Kind, key: &[u8], value: &[u8], deadline: Option<Millis>) -> Entry {
        let wide = key.len().max(value.len()) > u8::MAX.into() || !fits_narrow(deadline);
        Entry::build(kind as u8 | if wide { IS_WIDE } else { 0 }, key, value, deadline)
    }

    pub fn with_large(kind: Kind, key: &[u8], value: impl Large) -> Entry {
        let mut entry = Entry::build(kind as u8 | IS_WIDE, key, b"", None);
        entry.set_large(value);
        entry
    }

    /// The same value, deadline and stamp under another key.
    pub fn renamed(mut self, key: &[u8]) -> Entry {
        let large = self.take_large();
        self.rebuilt(key, large)
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        Kind::ALL[(self.flags() & KIND) as usize]
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        self.slice(self.key_span())
    }

    #[inline]
    pub fn deadline(&self) -> Option<Millis> {
        // SAFETY: the flag says that a deadline follows the lengths. A narrow one ends the word that starts with them.
        self.has(HAS_DEADLINE).then(|| unsafe {
            match self.has(IS_WIDE) {
                true => self.at(WIDE.deadline_at).cast::<Millis>().read_unaligned(),
                false => (u64::from_le_bytes(self.at(LENGTHS_AT).cast::<[u8; 8]>().read()) >> 16) as Millis,
            }
        })
    }

    #[inline]
    pub fn set_deadline(&mut self, deadline: Option<Millis>) {
        if !fits_narrow(deadline) {
            self.widen();
        }
        if deadline.is_some() != self.has(HAS_DEADLINE) {
            // In a wide entry a whole word comes or goes, so a box behind it stays aligned.
            let Form { deadline_at, deadline_size } = self.form();
            let (old, new) = if deadline.is_some() { (0, deadline_size) } else { (deadline_size, 0) };
            self.reshape(deadline_at..deadline_at + old, new);
            self.set_flag(HAS_DEADLINE, deadline.is_some());
            self.renew_hints();
        }
        if let Some(deadline) = deadline {
            let [a, b, c, d, e, f, ..] = deadline.to_le_bytes();
            // SAFETY: the bytes after the lengths are now reserved for the deadline.
            unsafe {
                match self.has(IS_WIDE) {
                    true => self.at(WIDE.deadline_at).cast::<Millis>().write_unaligned(deadline),
                    false => self.at(NARROW.deadline_at).cast::<[u8; 6]>().write([a, b, c, d, e, f]),
                }
            }
        }
    }

    /// Makes this an entry of `kind` with `value` inline, reusing the allocation if it fits.
    /// Returns the large value that it held.
    #[inline(always)]
    pub fn overwrite(&mut self, kind: Kind, value: &[u8]) -> Option<Boxed> {
        let large = if self.has(IS_LARGE) { self.take_large() } else { None };
        self.set_flags(self.flags() & !(KIND | VARIANT) | kind as u8);
        self.replace_span(0..self.inline_len(), value);
        large
    }

    #[inline]
    pub fn boxed(&self) -> Option<&dyn Large> {
        // SAFETY: the flag says that an initialised, aligned box ends the entry.
        self.has(IS_LARGE).then(|| unsafe { &**self.box_place() })
    }

    #[inline]
    pub fn large<T: Large>(&self) -> Option<&T> {
        (self.boxed()? as &dyn Any).downcast_ref()
    }

    #[inline]
    pub fn large_mut<T: Large>(&mut self) -> Option<&mut T> {
        // SAFETY: as in `boxed`, and `self` is borrowed uniquely.
        let large = self.has(IS_LARGE).then(|| unsafe { &mut **self.box_place() })?;
        (large as &mut dyn Any).downcast_mut()
    }

    /// Replaces the value, inline or not, with a large one.
    pub fn set_large(&mut self, value: impl Large) {
        self.set_boxed(Box::new(value));
    }

    /// Takes the large value out, which leaves an empty inline one.
    #[inline]
    pub fn take_large(&mut self) -> Option<Boxed> {
        if !self.has(IS_LARGE) {
            return None;
        }
        // SAFETY: the box is initialised, and clearing the flag below forgets the copy that stays behind.
        let large = unsafe { self.box_place().read() };
        self.reshape(self.key_span().end..self.size(), 0);
        self.set_flag(IS_LARGE, false);
        self.renew_hints();
        Some(large)
    }

    /// A flag whose meaning belongs to the value's type.
    #[inline]
    pub fn variant(&self) -> bool {
        self.has(VARIANT)
    }

    pub fn set_variant(&mut self, on: bool) {
        self.set_flag(VARIANT, on);
    }

    /// A flag by which a snapshot tells whether it has the entry yet.
    #[inline]
    pub fn mark(&self) -> bool {
        self.has(MARK)
    }

    #[inline]
    pub fn set_mark(&mut self, on: bool) {
        self.set_flag(MARK, on);
    }

    /// 24 bits that say how recently or how often the key was used.
    #[inline]
    pub fn stamp(&self) -> u32 {
        u32::from(self.head().stamp_high.load(Relaxed)) << 8 | u32::from(self.head().stamp_low.load(Relaxed))
    }

    #[inline]
    pub fn set_stamp(&self, stamp: u32) {
        // An unchanged stamp is not written, which keeps the cache line clean.
        if stamp != self.stamp() {
            self.head().stamp_low.store(stamp as u8, Relaxed);
            self.head().stamp_high.store((stamp >> 8) as u16, Relaxed);
        }
    }

    /// The bytes that the entry and its value hold; see [`Large::memory_usage`].
    pub fn memory_usage(&self, samples: usize) -> usize {
        layout(self.size()).size() + self.boxed().map_or(0, |large| large.memory_usage(samples))
    }

    /// `flags` must have `IS_WIDE` unless everything fits a narrow entry.
    #[inline]
    fn build(flags: u8, key: &[u8], value: &[u8], deadline: Option<Millis>) -> Entry {
        assert!(value.len() <= Entry::MAX_INLINE && u32::try_from(key.len()).is_ok());
        let form = if flags & IS_WIDE != 0 { WIDE } else { NARROW };
        let key_at = form.deadline_at + if deadline.is_some() { form.deadline_size } else { 0 };
        let layout = layout(key_at + key.len() + value.len());
        // SAFETY: the layout is not empty, is word-aligned, and has room for each part at the offset written.
        let mut entry = unsafe {
            let Some(base) = NonNull::new(alloc::alloc(layout)) else { alloc::handle_alloc_error(layout) };
            let flags = flags & !HAS_DEADLINE | if deadline.is_some() { HAS_DEADLINE } else { 0 };
            base.cast().write(Head { flags, stamp_low: 0.into(), stamp_high: 0.into() });
            ptr::copy_nonoverlapping(key.as_ptr(), base.add(key_at).as_ptr(), key.len());
            ptr::copy_nonoverlapping(value.as_ptr(), base.add(key_at + key.len()).as_ptr(), value.len());
            Entry(base.cast())
        };
        entry.set_lengths(key.len(), value.len());
        entry.renew_hints();
        entry.set_deadline(deadline);
        entry
    }

    #[cold]
    fn widen(&mut self) {
        if !self.has(IS_WIDE) {
            *self = self.inline_copy(IS_WIDE, self.key());
        }
    }

    fn inline_copy(&self, wide: u8, key: &[u8]) -> Entry {
        let entry = Entry::build(self.flags() & !IS_LARGE | wide, key, self.bytes(), self.deadline());
        entry.set_stamp(self.stamp());
        entry
    }

    fn rebuilt(&self, key: &[u8], large: Option<Boxed>) -> Entry {
        let mut entry = self.inline_copy(if key.len() > u8::MAX.into() { IS_WIDE } else { 0 }, key);
        if let Some(large) = large {
            entry.set_boxed(large);
        }
        entry
    }

    fn set_boxed(&mut self, large: Boxed) {
        drop(self.take_large());
        self.widen();
        let key_end = self.key_span().end;
        self.reshape(key_end..self.size(), key_end.next_multiple_of(WORD) - key_end + size_of::<Boxed>());
        self.set_inline_len(0);
        self.set_flag(IS_LARGE, true);
        self.renew_hints();
        // SAFETY: the entry now ends with aligned room for the box.
        unsafe { self.box_place().write(large) };
    }

    /// Makes `span` of the allocation `len` bytes long and moves what follows. The caller then updates the header
    /// and the hints.
    #[inline]
    fn reshape(&mut self, span: Range<usize>, len: usize) {
        let size = self.size();
        let (old, new) = (layout(size), layout(size - span.len() + len));
        let tail = size - span.end;
        // SAFETY: `span` lies within the old size, and each copy ends within the size of its destination.
        // `old` is the allocation's layout, because the header still describes it.
        unsafe {
            if old == new {
                ptr::copy(self.at(span.end), self.at(span.start + len), tail);
            } else {
                let base = spares::take(new).or_else(|| NonNull::new(alloc::alloc(new)));
                let base = base.unwrap_or_else(|| alloc::handle_alloc_error(new));
                ptr::copy_nonoverlapping(self.at(0), base.as_ptr(), span.start + span.len().min(len));
                ptr::copy_nonoverlapping(self.at(span.end), base.add(span.start + len).as_ptr(), tail);
                spares::give(NonNull::new_unchecked(self.at(0)), old);
                self.0 = base.cast();
            }
            // New bytes start as zeros, so that a slice never covers uninitialised memory.
            if len > span.len() {
                self.at(span.end).write_bytes(0, len - span.len());
            }
        }
    }

    #[inline]
    fn renew_hints(&mut self) {
        let doublings = (2 * ((self.size() - 1) / LINE) + 1).ilog2() as usize;
        let hints = doublings.min(DOUBLINGS) | if self.has(HAS_DEADLINE | IS_LARGE) { MAY_BE_DUE } else { 0 };
        // SAFETY: the address is that of the allocation, which is not null, with some low bits set.
        self.0 = unsafe { NonNull::new_unchecked(self.at(hints).cast()) };
    }

    #[inline]
    fn key_span(&self) -> Range<usize> {
        let form = self.form();
        let start = form.deadline_at + if self.has(HAS_DEADLINE) { form.deadline_size } else { 0 };
        start..start + self.lengths()[0]
    }

    #[inline]
    fn form(&self) -> Form {
        if self.has(IS_WIDE) { WIDE } else { NARROW }
    }

    /// Of the key and of the inline value.
    #[inline]
    fn lengths(&self) -> [usize; 2] {
        // SAFETY: the lengths follow the head, in the size that the flag gives.
        unsafe {
            match self.has(IS_WIDE) {
                true => self.at(LENGTHS_AT).cast::<[u32; 2]>().read().map(|len| len as usize),
                false => self.at(LENGTHS_AT).cast::<[u8; 2]>().read().map(usize::from),
            }
        }
    }

    #[inline]
    fn set_lengths(&mut self, key: usize, value: usize) {
        // SAFETY: as in `lengths`, and `self` is borrowed uniquely.
        unsafe {
            match self.has(IS_WIDE) {
                true => self.at(LENGTHS_AT).cast::<[u32; 2]>().write([key as u32, value as u32]),
                false => self.at(LENGTHS_AT).cast::<[u8; 2]>().write([key as u8, value as u8]),
            }
        }
    }

    #[inline]
    fn size(&self) -> usize {
        let key_end = self.key_span().end;
        if self.has(IS_LARGE) {
            key_end.next_multiple_of(WORD) + size_of::<Boxed>()
        } else {
            key_end + self.inline_len()
        }
    }

    #[inline]
    fn box_place(&self) -> *mut Boxed {
        self.at(self.key_span().end.next_multiple_of(WORD)).cast()
    }

    #[inline]
    fn inline_len(&self) -> usize {
        self.lengths()[1]
    }

    #[inline]
    fn set_inline_len(&mut self, len: usize) {
        self.set_lengths(self.lengths()[0], len);
    }

    #[inline]
    fn flags(&self) -> u8 {
        self.head().flags
    }

    #[inline]
    fn set_flags(&mut self, flags: u8) {
        // SAFETY: as in `head`, and `self` is borrowed uniquely.
        unsafe { (*self.at(0).cast::<Head>()).flags = flags };
    }

    #[inline]
    fn has(&self, flag: u8) -> bool {
        self.flags() & flag != 0
    }

    #[inline]
    fn set_flag(&mut self, flag: u8, on: bool) {
        self.set_flags(if on { self.flags() | flag } else { self.flags() & !flag });
    }

    #[inline]
    fn head(&self) -> &Head {
        // SAFETY: the allocation starts with the initialised head.
        unsafe { &*self.at(0).cast() }
    }

    #[inline]
    fn at(&self, offset: usize) -> *mut u8 {
        self.0.as_ptr().cast::<u8>().map_addr(|address| address & !(WORD - 1)).wrapping_add(offset)
    }

    #[inline]
    fn slice(&self, span: Range<usize>) -> &[u8] {
        // SAFETY: callers pass the span of the key or the inline value, which are initialised.
        unsafe { std::slice::from_raw_parts(self.at(span.start), span.end - span.start) }
    }
}

#[inline]
fn fits_narrow(deadline: Option<Millis>) -> bool {
    deadline.is_none_or(|deadline| deadline >> (8 * NARROW.deadline_size) == 0)
}

#[inline]
fn layout(size: usize) -> Layout {
    Layout::from_size_align(memory::block_size(size), WORD).expect("an entry is smaller than the address space")
}

/// The inline value. It is empty while the entry holds a large one.
impl Buffer for Entry {
    #[inline]
    fn bytes(&self) -> &[u8] {
        let start = self.key_span().end;
        self.slice(start..start + self.inline_len())
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the inline value is initialised, and `self` is borrowed uniquely.
        unsafe { std::slice::from_raw_parts_mut(self.at(self.key_span().end), self.inline_len()) }
    }

    #[inline]
    fn resize_span(&mut self, span: Range<usize>, len: usize) {
        assert!(!self.has(IS_LARGE) && span.start <= span.end && span.end <= self.inline_len());
        let total = (self.inline_len() - span.len()).saturating_add(len);
        assert!(total <= Entry::MAX_INLINE);
        if total > u8::MAX.into() && !self.has(IS_WIDE) {
            self.widen();
        }
        let start = self.key_span().end;
        self.reshape(start + span.start..start + span.end, len);
        self.set_inline_len(total);
        self.renew_hints();
    }
}

impl Item for Entry {
    #[inline]
    fn key(&self) -> &[u8] {
        self.key()
    }

    #[inline]
    fn may_be_due(&self) -> bool {
        self.0.addr().get() & MAY_BE_DUE != 0
    }

    #[inline]
    fn due(&self) -> Millis {
        if !self.may_be_due() {
            return NEVER;
        }
        self.deadline().unwrap_or(NEVER).min(self.boxed().map_or(NEVER, Large::next_due))
    }

    #[inline]
    fn prefetch(&self) {
        // A typical entry straddles two lines.
        memory::prefetch(self.at(0));
        memory::prefetch(self.at(LINE - WORD));
    }

    #[inline]
    fn prefetch_whole(&self) {
        self.prefetch();
        let lines = 1 << (self.0.addr().get() & DOUBLINGS);
        (2..=lines).for_each(|line| memory::prefetch(self.at(line * LINE - WORD)));
    }
}

impl Clone for Entry {
    fn clone(&self) -> Entry {
        self.rebuilt(self.key(), self.boxed().map(Large::share))
    }
}

impl Drop for Entry {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the box, if any, is dropped once, and the header describes the allocation's layout.
        unsafe {
            if self.has(IS_LARGE) {
                self.box_place().drop_in_place();
            }
            alloc::dealloc(self.at(0), layout(self.size()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone)]
    struct Blob(Vec<u8>);

    impl Large for Blob {
        fn share(&self) -> Box<dyn Large> {
            Box::new(self.clone())
        }

        fn allocations(&self) -> usize {
            1
        }

        fn memory_usage(&self, _: usize) -> usize {
            self.0.len()
        }
    }

    #[test]
    fn any_sequence_of_edits_keeps_every_part() {
        for seed in 0..if cfg!(miri) { 5 } else { 500 } {
            let mut rng = fastrand::Rng::with_seed(seed);
            let bytes = |rng: &mut fastrand::Rng| {
                let len = if rng.u8(..20) == 0 { rng.usize(254..258) } else { rng.usize(..70) };
                vec![rng.u8(..); len]
            };
            let (mut key, mut inline, mut large, mut deadline) = (bytes(&mut rng), bytes(&mut rng), None, None);
            let mut entry = Entry::new(Kind::Hash, &key, &inline, deadline);
            entry.set_stamp(0xab_cdef);
            for _ in 0..30 {
                let fresh = bytes(&mut rng);
                match rng.u8(..7) {
                    0 => {
                        deadline = rng.bool().then(|| rng.i64(-(1 << 60)..) >> rng.u32(10..40));
                        entry.set_deadline(deadline);
                    }
                    1 => {
                        entry = entry.renamed(&fresh);
                        key = fresh;
                    }
                    2 => {
                        entry.set_large(Blob(fresh.clone()));
                        (inline, large) = (Vec::new(), Some(fresh));
                    }
                    3 => {
                        assert_eq!(entry.overwrite(Kind::Hash, &fresh).is_some(), large.take().is_some());
                        inline = fresh;
                    }
                    4 => entry = entry.clone(),
                    _ if large.is_none() => {
                        let start = rng.usize(..=inline.len());
                        let span = start..rng.usize(start..=inline.len());
                        entry.replace_span(span.clone(), &fresh);
                        inline.splice(span, fresh);
                    }
                    _ => {}
                }
                assert_eq!((entry.key(), entry.bytes(), entry.deadline()), (&*key, &*inline, deadline), "seed {seed}");
                assert_eq!(entry.large::<Blob>().map(|blob| &blob.0), large.as_ref(), "seed {seed}");
                assert_eq!(entry.due(), deadline.unwrap_or(NEVER), "seed {seed}");
                assert_eq!((entry.kind(), entry.stamp()), (Kind::Hash, 0xab_cdef), "seed {seed}");
            }
        }
    }
}
