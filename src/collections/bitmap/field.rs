//! Integers of any width at any offset in a bitmap.

/// A signed integer of up to 64 bits, or an unsigned one of up to 63.
#[derive(Clone, Copy)]
pub struct Field {
    pub offset: usize,
    pub width: usize,
    pub signed: bool,
}

/// What becomes of a number that does not fit its field.
#[derive(Clone, Copy)]
pub enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

/// Holds any field with the bits that share its first byte.
type Window = [u8; size_of::<u128>()];

impl Field {
    /// The length of the shortest string that holds the field.
    pub fn end(self) -> usize {
        (self.offset + self.width).div_ceil(8)
    }

    pub fn get(self, bytes: &[u8]) -> i64 {
        self.wrap((self.window(bytes) >> self.shift()) as i128)
    }

    /// The field must lie within `bytes`.
    pub fn set(self, bytes: &mut [u8], value: i64) {
        let mask = ((1 << self.width) - 1) << self.shift();
        let window = self.window(bytes) & !mask | (value as u128) << self.shift() & mask;
        let covered = &mut bytes[self.offset / 8..self.end()];
        covered.copy_from_slice(&window.to_be_bytes()[..covered.len()]);
    }

    /// What the field holds once `value` is assigned to it. As in Redis, a negative value is too large for an
    /// unsigned field, and so is one that is more than `i64::MAX` below the maximum of a narrow signed field.
    pub fn assigned(self, value: i64, overflow: Overflow) -> Option<i64> {
        let counts_as_large =
            if self.signed { self.width < 64 && self.max().checked_sub(value).is_none() } else { true };
        self.fitted(if counts_as_large { (value as u64).into() } else { value.into() }, overflow)
    }

    pub fn fitted(self, value: i128, overflow: Overflow) -> Option<i64> {
        let min = if self.signed { -self.max() - 1 } else { 0 };
        let nearest = value.clamp(min.into(), self.max().into());
        match overflow {
            Overflow::Wrap => Some(self.wrap(value)),
            Overflow::Saturate => Some(nearest as i64),
            Overflow::Fail => (nearest == value).then_some(nearest as i64),
        }
    }

    fn max(self) -> i64 {
        i64::MAX >> (63 + usize::from(self.signed) - self.width)
    }

    /// The number that the low bits of `value` spell.
    fn wrap(self, value: i128) -> i64 {
        let unused = 64 - self.width;
        if self.signed { (value as i64) << unused >> unused } else { value as i64 & self.max() }
    }

    fn window(self, bytes: &[u8]) -> u128 {
        let covered = bytes.get(self.offset / 8..self.end().min(bytes.len())).unwrap_or_default();
        let mut window = Window::default();
        window[..covered.len()].copy_from_slice(covered);
        u128::from_be_bytes(window)
    }

    /// How many bits of the window follow the field.
    fn shift(self) -> usize {
        u128::BITS as usize - self.offset % 8 - self.width
    }
}
