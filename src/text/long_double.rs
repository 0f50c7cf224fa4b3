//! The x86 80-bit `long double`, in which Redis does float increments and reads blocking time-outs.
//!
//! The arithmetic is done in software, so the digits are the same on every processor.

use std::{
    ops::{Add, Neg, Sub},
    str,
};

use rustc_apfloat::{Float, Round, Status, ieee::X87DoubleExtended as Extended};
use smallvec::SmallVec;

use super::number::{MAX_SOFT_FLOAT_LEN, parse_hex, parse_soft_float};

/// Digits written after the decimal point, before trailing zeros are dropped.
const DECIMALS: usize = 17;
const SCALE: u64 = 10u64.pow(DECIMALS as u32);

/// The text of a [`LongDouble`]. It stays on the stack for everyday values.
pub type LongDoubleText = SmallVec<[u8; 48]>;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct LongDouble(Extended);

impl LongDouble {
    pub const ZERO: Self = Self(Extended::ZERO);

    /// The largest finite value.
    pub fn largest() -> Self {
        Self(Extended::largest())
    }

    /// Accepts what [`parse_float`](super::number::parse_float) does, over the wider range, in under 5,120 bytes.
    pub fn parse(text: &[u8]) -> Option<Self> {
        if text.len() > MAX_SOFT_FLOAT_LEN {
            return None;
        }
        parse_plain(text).or_else(|| parse_any(str::from_utf8(text).ok()?)).map(Self)
    }

    pub fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// Seconds as whole milliseconds, rounded up. `None` above `i64::MAX`, and `i64::MIN` for anything below that.
    pub fn seconds_to_millis(self) -> Option<i64> {
        let millis = (self.0 * Extended::from_u128(1000).value).value;
        let whole = millis.to_i128_r(64, Round::TowardPositive, &mut false);
        (whole.status != Status::INVALID_OP || millis.is_negative()).then_some(whole.value as i64)
    }

    /// A finite value in plain decimal, rounded to 17 places, without trailing zeros or a sign on zero.
    pub fn to_text(self) -> LongDoubleText {
        let mut text = LongDoubleText::new();
        let (significand, exponent) = self.parts();
        let (whole, fraction) =
            if exponent < 0 { round(significand, exponent.unsigned_abs()) } else { (significand, 0) };
        if self.0.is_negative() && (whole, fraction) != (0, 0) {
            text.push(b'-');
        }
        push_whole(&mut text, whole, exponent.max(0) as u32);
        if fraction != 0 {
            text.push(b'.');
            push_padded(&mut text, fraction);
            while text.last() == Some(&b'0') {
                text.pop();
            }
        }
        text
    }

    /// The magnitude as a significand and a power of two.
    pub(super) fn parts(self) -> (u64, i32) {
        let bits = self.0.to_bits();
        (bits as u64, ((bits >> 64) as i32 & 0x7fff).max(1) - 16383 - 63)
    }
}

impl From<i64> for LongDouble {
    fn from(value: i64) -> Self {
        Self(Extended::from_i128(value.into()).value)
    }
}

impl Add for LongDouble {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0).value)
    }
}

impl Sub for LongDouble {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self((self.0 - other.0).value)
    }
}

impl Neg for LongDouble {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0)
    }
}

/// Reads a decimal with no exponent, up to 38 digits and up to 27 decimals, exactly and with one division.
fn parse_plain(text: &[u8]) -> Option<Extended> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let mut halves = unsigned.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (halves.next()?, halves.next().unwrap_or_default());
    if !(1..=38).contains(&(whole.len() + fraction.len())) {
        return None;
    }
    let append = |number: u128, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + u128::from(digit - b'0'));
    let digits = whole.iter().chain(fraction).try_fold(0, append)?;
    let magnitude = if fraction.is_empty() || digits == 0 {
        Extended::from_u128(digits).value
    } else {
        // The quotient has at least 65 bits. One more records a remainder, which is all that rounding needs of it.
        let divisor = u128::from(5u64.checked_pow(fraction.len() as u32)?);
        let shift = digits.leading_zeros();
        let (quotient, remainder) = ((digits << shift) / divisor, (digits << shift) % divisor);
        let scaled = Extended::from_u128(quotient << 1 | u128::from(remainder != 0)).value;
        scaled.scalbn(-(shift as i32 + 1 + fraction.len() as i32))
    };
    Some(if unsigned.len() < text.len() { -magnitude } else { magnitude })
}

fn parse_any(text: &str) -> Option<Extended> {
    // The standard library judges the syntax: it is C's, and the soft-float reader's is not.
    match text.parse::<f64>() {
        Err(_) => parse_hex(text),
        Ok(_) if text.contains(|letter: char| letter.is_ascii_digit()) => parse_soft_float(text),
        Ok(f64::INFINITY) => Some(Extended::INFINITY),
        Ok(f64::NEG_INFINITY) => Some(-Extended::INFINITY),
        Ok(_nan) => None,
    }
}

/// Splits a fixed-point number into its whole part and 17 decimals, rounding ties to even.
fn round(number: u64, fraction_bits: u32) -> (u64, u64) {
    let fraction_bits = fraction_bits.min(127);
    let (whole, fraction) = (number.unbounded_shr(fraction_bits), u128::from(number) % (1 << fraction_bits));
    let scaled = fraction * u128::from(SCALE);
    let odd = (scaled >> fraction_bits) & 1;
    let decimals = ((scaled + (1 << (fraction_bits - 1)) - 1 + odd) >> fraction_bits) as u64;
    (whole + decimals / SCALE, decimals % SCALE)
}

/// Writes `number` times two to the `exponent`, which may run to 4,933 digits.
fn push_whole(text: &mut LongDoubleText, number: u64, mut exponent: u32) {
    // Groups of 17 digits, lowest first, under a top group of any size.
    let (mut groups, mut top) = (Vec::<u64>::new(), number);
    while exponent > 0 {
        let shift = exponent.min(32);
        let mut carry = 0;
        groups.push(top);
        for group in &mut groups {
            let wide = (u128::from(*group) << shift) + u128::from(carry);
            (carry, *group) = ((wide / u128::from(SCALE)) as u64, (wide % u128::from(SCALE)) as u64);
        }
        top = if carry == 0 { groups.pop().unwrap_or_default() } else { carry };
        exponent -= shift;
    }
    text.extend_from_slice(itoa::Buffer::new().format(top).as_bytes());
    groups.iter().rev().for_each(|&group| push_padded(text, group));
}

fn push_padded(text: &mut LongDoubleText, group: u64) {
    text.extend_from_slice(&itoa::Buffer::new().format(SCALE + group).as_bytes()[1..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> LongDouble {
        LongDouble::parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn sums_have_the_digits_of_redis() {
        for (left, right, sum) in [
            ("1e3", "0.1", "1000.09999999999999998"),
            ("10.50", "+.1", "10.6"),
            ("0x10", "-17.", "-1"),
            ("-1e-18", "0", "0"),
            ("0.999999999999999999", "0", "1"),
            ("0x1p-18", "0", "0.00000381469726562"),
            ("0x3p-18", "0", "0.00001144409179688"),
            ("18446744073709551615", "1", "18446744073709551616"),
            ("0x1p128", "1", "340282366920938463463374607431768211456"),
        ] {
            assert_eq!(str::from_utf8(&(parse(left) + parse(right)).to_text()), Ok(sum));
        }
    }

    #[test]
    fn the_largest_value_reads_back_from_its_text() {
        let text = LongDouble::largest().to_text();
        assert_eq!((text.len(), LongDouble::parse(&text)), (4933, Some(LongDouble::largest())));
    }

    #[test]
    fn what_is_malformed_or_out_of_range_is_refused() {
        for text in ["", "-", ".", " 1", "1 ", "1.2.3", "1e", "nan", "1e4933", "1e-4960", &"0".repeat(5120)] {
            assert_eq!(LongDouble::parse(text.as_bytes()), None, "{text}");
        }
        assert!(!parse("-Infinity").is_finite());
    }

    #[test]
    fn time_outs_round_up_to_a_millisecond() {
        let millis =
            ["0", "0.0001", "1.5", "-0.0001", "-1", "-inf", "1e16", "inf"].map(|t| parse(t).seconds_to_millis());
        assert_eq!(millis, [Some(0), Some(1), Some(1500), Some(0), Some(-1000), Some(i64::MIN), None, None]);
    }

    #[test]
    fn plain_decimals_read_the_same_by_either_route() {
        let seed = 1;
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..2000 {
            let mut text: String = (0..rng.usize(1..=38)).map(|_| rng.digit(10)).collect();
            text.insert(rng.usize(text.len().saturating_sub(27)..=text.len()), '.');
            assert_eq!(parse_plain(text.as_bytes()), parse_any(&text), "{text}, seed {seed}");
        }
    }
}
