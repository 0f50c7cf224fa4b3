//! Ascending integers in one buffer, each as wide as the widest needs.
//!
//! ```text
//! width (2, 4 or 8) | number | number | ...
//! ```

use crate::collections::packed::Buffer;

#[derive(Clone, Copy)]
pub struct Integers<'a> {
    width: usize,
    numbers: &'a [u8],
}

impl<'a> Integers<'a> {
    /// An empty buffer holds no numbers.
    #[inline]
    pub fn new(buffer: &'a [u8]) -> Integers<'a> {
        let (&width, numbers) = buffer.split_first().unwrap_or((&2, &[]));
        Integers { width: width.into(), numbers }
    }

    #[inline]
    pub fn len(self) -> usize {
        self.numbers.len() >> self.width.trailing_zeros()
    }

    #[inline]
    pub fn at(self, index: usize) -> i64 {
        match self.width {
            2 => i16::from_le_bytes(self.numbers.as_chunks().0[index]).into(),
            4 => i32::from_le_bytes(self.numbers.as_chunks().0[index]).into(),
            _ => i64::from_le_bytes(self.numbers.as_chunks().0[index]),
        }
    }

    pub fn iter(self) -> impl Iterator<Item = i64> + Clone {
        (0..self.len()).map(move |index| self.at(index))
    }

    /// The index that `number` has, or would have.
    #[inline]
    pub fn search(self, number: i64) -> Result<usize, usize> {
        match self.width {
            2 => self.numbers.as_chunks().0.binary_search_by_key(&number, |bytes| i16::from_le_bytes(*bytes).into()),
            4 => self.numbers.as_chunks().0.binary_search_by_key(&number, |bytes| i32::from_le_bytes(*bytes).into()),
            _ => self.numbers.as_chunks().0.binary_search_by_key(&number, |bytes| i64::from_le_bytes(*bytes)),
        }
    }
}

/// A buffer of ascending numbers, each at least `width` wide. With neither, it is empty.
pub fn pack(numbers: impl Iterator<Item = i64> + Clone, width: usize) -> Vec<u8> {
    let width = numbers.clone().map(width_of).fold(width, usize::max);
    let mut buffer = Vec::from_iter((width > 0).then_some(width as u8));
    numbers.for_each(|number| buffer.extend(number.to_le_bytes().into_iter().take(width)));
    buffer
}

/// Adds `number` at the index that `search` gave.
pub fn insert(buffer: &mut impl Buffer, index: usize, number: i64) {
    let old = Integers::new(buffer.bytes());
    let width = old.width.max(width_of(number));
    if width > old.width || buffer.bytes().is_empty() {
        let wider = pack(old.iter(), width);
        buffer.replace_span(0..buffer.bytes().len(), &wider);
    }
    let at = 1 + index * width;
    buffer.replace_span(at..at, &number.to_le_bytes()[..width]);
}

pub fn remove(buffer: &mut impl Buffer, index: usize) {
    let width = Integers::new(buffer.bytes()).width;
    buffer.resize_span(1 + index * width..1 + (index + 1) * width, 0);
}

fn width_of(number: i64) -> usize {
    match (i16::try_from(number), i32::try_from(number)) {
        (Ok(_), _) => 2,
        (_, Ok(_)) => 4,
        _ => 8,
    }
}
