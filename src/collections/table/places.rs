//! Searching a short array with no branch for each element, since such branches cannot be predicted.

/// Indexes, as bits.
pub struct Places(u32);

#[inline(always)]
pub fn places_where<T, const N: usize>(array: &[T; N], is_wanted: impl Fn(&T) -> bool) -> Places {
    Places(array.iter().enumerate().fold(0, |bits, (place, element)| bits | u32::from(is_wanted(element)) << place))
}

impl Iterator for Places {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let place = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(place)
    }
}
