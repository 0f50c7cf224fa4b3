//! String values: inline while short, and shared with the replies that carry them when long.

use ref_cast::RefCast;
use triomphe::Arc;

use super::entry::Entry;
use super::packed::Buffer;
use super::value::{Kind, Large, Value};
use crate::clock::Millis;

/// Up to this length, copying a value into a reply is cheaper than sharing it.
const MAX_INLINE: usize = 8 * 1024;

#[derive(RefCast)]
#[repr(transparent)]
pub struct Str(Entry);

#[derive(Clone)]
struct LongString(Arc<Vec<u8>>);

impl Str {
    #[inline]
    pub fn entry(key: &[u8], value: &[u8], deadline: Option<Millis>) -> Entry {
        if value.len() <= MAX_INLINE {
            return Entry::new(Kind::String, key, value, deadline);
        }
        let mut entry = Entry::new(Kind::String, key, b"", deadline);
        entry.set_large(LongString(Arc::new(value.to_vec())));
        entry
    }

    /// As [`Str::entry`], but a long value is not copied.
    pub fn entry_of(key: &[u8], value: Vec<u8>) -> Entry {
        if value.len() <= MAX_INLINE {
            return Entry::new(Kind::String, key, &value, None);
        }
        Entry::with_large(Kind::String, key, LongString(Arc::new(value)))
    }

    /// Turns an entry of any kind into this string. Returns the large value that it held.
    #[inline(always)]
    pub fn overwrite(entry: &mut Entry, value: &[u8]) -> Option<Box<dyn Large>> {
        if value.len() <= MAX_INLINE { entry.overwrite(Kind::String, value) } else { Str::overwrite_long(entry, value) }
    }

    #[inline(never)]
    fn overwrite_long(entry: &mut Entry, value: &[u8]) -> Option<Box<dyn Large>> {
        let unshared = entry.large_mut::<LongString>().and_then(|long| Arc::get_mut(&mut long.0));
        if let Some(room) = unshared.filter(|room| (value.len()..=value.len() / 8 * 9).contains(&room.capacity())) {
            value.clone_into(room);
            return None;
        }
        let old = entry.overwrite(Kind::String, b"");
        entry.set_large(LongString(Arc::new(value.to_vec())));
        old
    }

    #[inline]
    pub fn set(&mut self, value: &[u8]) {
        Str::overwrite(&mut self.0, value);
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self.shared() {
            Some(long) => long,
            None => self.0.bytes(),
        }
    }

    /// A long value, which a reply can hold without copying it.
    #[inline]
    pub fn shared(&self) -> Option<&Arc<Vec<u8>>> {
        self.0.large::<LongString>().map(|long| &long.0)
    }

    /// The bytes for editing in place, cut or padded with zeros to `len`.
    pub fn resize(&mut self, len: usize) -> &mut [u8] {
        if len < self.bytes().len() {
            let kept = self.bytes()[..len].to_vec();
            self.set(&kept);
        }
        self.grown_to(len)
    }

    /// The bytes for editing in place, padded with zeros to at least `len`.
    pub fn grown_to(&mut self, len: usize) -> &mut [u8] {
        let old_len = self.bytes().len();
        if self.shared().is_none() {
            if len <= MAX_INLINE {
                if len > old_len {
                    self.0.resize_span(old_len..old_len, len - old_len);
                }
                return self.0.bytes_mut();
            }
            self.0.set_large(LongString(Arc::new(self.0.bytes().to_vec())));
        }
        let long = Arc::make_mut(&mut self.0.large_mut::<LongString>().expect("the string is long").0);
        if len > long.capacity() {
            // A quarter spare keeps appends linear without doubling the memory of a large bitmap.
            long.reserve_exact(len.max(old_len + old_len / 4) - old_len);
        }
        long.resize(len.max(old_len), 0);
        long
    }
}

impl Value for Str {
    const KIND: Kind = Kind::String;

    fn is_exhausted(&self) -> bool {
        false
    }
}

impl Large for LongString {
    fn share(&self) -> Box<dyn Large> {
        Box::new(self.clone())
    }

    fn allocations(&self) -> usize {
        // The pages of a huge block go back to the system as it is freed.
        self.0.capacity().div_ceil(64 * 1024)
    }

    fn memory_usage(&self, _: usize) -> usize {
        size_of::<LongString>() + size_of::<Vec<u8>>() + self.0.capacity()
    }
}
