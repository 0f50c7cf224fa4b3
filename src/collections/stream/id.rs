//! The ID of a stream's entry, and its text.

use std::ops::Deref;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    pub ms: u64,
    pub seq: u64,
}

/// `ms-seq`, held on the stack.
pub struct IdText {
    bytes: [u8; 41],
    len: u8,
}

impl Id {
    pub const MIN: Id = Id { ms: 0, seq: 0 };
    pub const MAX: Id = Id { ms: u64::MAX, seq: u64::MAX };

    #[inline]
    pub fn next(self) -> Option<Id> {
        self.to_bits().checked_add(1).map(Id::from_bits)
    }

    pub fn previous(self) -> Option<Id> {
        self.to_bits().checked_sub(1).map(Id::from_bits)
    }

    #[inline]
    pub fn text(self) -> IdText {
        let (mut bytes, mut digits) = ([b'-'; 41], itoa::Buffer::new());
        let ms = digits.format(self.ms).as_bytes();
        let seq_at = ms.len() + 1;
        bytes[..ms.len()].copy_from_slice(ms);
        let seq = digits.format(self.seq).as_bytes();
        bytes[seq_at..seq_at + seq.len()].copy_from_slice(seq);
        IdText { bytes, len: (seq_at + seq.len()) as u8 }
    }

    /// A number that sorts as the ID does.
    #[inline]
    pub fn to_bits(self) -> u128 {
        u128::from(self.ms) << 64 | u128::from(self.seq)
    }

    #[inline]
    pub fn from_bits(bits: u128) -> Id {
        Id { ms: (bits >> 64) as u64, seq: bits as u64 }
    }
}

impl Deref for IdText {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}
