//! An owned list of byte strings in two allocations: a request kept for later, or the fields that a change touched.

use smallvec::SmallVec;

#[derive(Clone, Default)]
pub struct Words {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Words {
    #[inline]
    pub fn push(&mut self, word: &[u8]) {
        self.bytes.extend_from_slice(word);
        self.ends.push(self.bytes.len());
    }

    /// Adds one word, of two parts.
    #[inline]
    pub fn push_joined(&mut self, head: &[u8], tail: &[u8]) {
        self.bytes.extend_from_slice(head);
        self.push(tail);
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The bytes held.
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.ends)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.bytes[std::mem::replace(&mut start, end)..end])
    }

    pub fn slices(&self) -> SmallVec<[&[u8]; 16]> {
        self.iter().collect()
    }

    /// Empties the list, and keeps its allocations unless they are large.
    #[inline]
    pub fn clear(&mut self) {
        crate::memory::recycle(&mut self.bytes);
        crate::memory::recycle(&mut self.ends);
    }
}

impl<'a> Extend<&'a [u8]> for Words {
    fn extend<I: IntoIterator<Item = &'a [u8]>>(&mut self, words: I) {
        words.into_iter().for_each(|word| self.push(word));
    }
}

impl<'a> FromIterator<&'a [u8]> for Words {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(words: I) -> Words {
        let mut all = Words::default();
        all.extend(words);
        all
    }
}
