//! Integers and doubles as Redis reads and writes them.

use std::fmt::Write;
use std::str;

use arrayvec::{ArrayString, ArrayVec};
use rustc_apfloat::{Float, Round, Status, ieee::Double};

use super::grisu;

/// The longest text read in software floating point, which is slow. It is also Redis's limit for a `long double`.
pub(super) const MAX_SOFT_FLOAT_LEN: usize = 5119;

/// Reads an integer in the one form that Redis writes it: no `+`, blanks, leading zeros or `-0`.
#[inline]
pub fn parse_int(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        [b'0'] => return Some(0),
        [b'1'..=b'9', ..] => (false, text),
        [b'-', b'1'..=b'9', ..] => (true, &text[1..]),
        _ => return None,
    };
    // Nineteen digits cannot overflow a `u64`.
    if digits.len() > 19 {
        return None;
    }
    let mut magnitude = 0;
    for digit in digits {
        let digit = digit.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        magnitude = magnitude * 10 + u64::from(digit);
    }
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { i64::try_from(magnitude).ok() }
}

/// Reads a double in decimal or hexadecimal, or an infinity. Refuses blanks, NaN and numbers out of range.
#[inline]
pub fn parse_float(text: &[u8]) -> Option<f64> {
    match text {
        b"+inf" => Some(f64::INFINITY),
        b"-inf" => Some(f64::NEG_INFINITY),
        _ => parse_int(text).map(|whole| whole as f64).or_else(|| parse_any_float(text)),
    }
}

fn parse_any_float(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?;
    let Ok(value) = text.parse::<f64>() else {
        return parse_hex::<Double>(text).map(|value| f64::from_bits(value.to_bits() as u64));
    };
    let refused = value.is_nan() || ((value == 0.0 || value.is_infinite()) && is_out_of_range(text));
    (!refused).then_some(value)
}

/// Whether Redis refuses a decimal that rounds to zero or infinity. It lets near misses such as `2e308` through.
fn is_out_of_range(text: &str) -> bool {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let significant = mantissa.bytes().filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0').count();
    let decimals = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
    let near = exponent.parse::<i32>().is_ok_and(|exponent| (-342..=308).contains(&(i64::from(exponent) - decimals)));
    significant > 0 && !(near && significant <= 19)
}

/// Reads C's hexadecimal form, such as `-0x1.8p3`, in which the exponent is optional.
pub(super) fn parse_hex<F: Float>(text: &str) -> Option<F> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let digits = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X"))?;
    let exponent = if digits.contains(['p', 'P']) { "" } else { "p0" };
    (text.len() <= MAX_SOFT_FLOAT_LEN).then(|| parse_soft_float(&format!("{text}{exponent}")))?
}

/// Reads a number that becomes neither infinite nor zero by rounding.
pub(super) fn parse_soft_float<F: Float>(text: &str) -> Option<F> {
    let parsed = F::from_str_r(text, Round::NearestTiesToEven).ok()?;
    let vanished = parsed.value.is_zero() && parsed.status != Status::OK;
    (parsed.value.is_finite() && !vanished).then_some(parsed.value)
}

/// The text that Redis replies for a double, held on the stack.
#[derive(Clone, Copy)]
pub struct FloatText {
    bytes: [u8; 31],
    len: u8,
}

impl AsRef<[u8]> for FloatText {
    fn as_ref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl FloatText {
    pub fn new(value: f64) -> Self {
        let mut text = Self { bytes: [0; 31], len: 0 };
        if value.is_nan() {
            text.push(b"nan");
            return text;
        }
        if value.is_sign_negative() {
            text.push(b"-");
        }
        let magnitude = value.abs();
        let whole = magnitude as i64;
        if whole <= 1 << 62 && whole as f64 == magnitude {
            text.push(itoa::Buffer::new().format(whole).as_bytes());
        } else if magnitude.is_infinite() {
            text.push(b"inf");
        } else {
            let (digits, exponent) = grisu::digits(magnitude);
            text.push_decimal(itoa::Buffer::new().format(digits).as_bytes(), exponent);
        }
        text
    }

    /// Seventeen significant digits, as C's `%.17g` writes them.
    pub fn in_full(value: f64) -> Self {
        Self::rounded(value, 17)
    }

    /// At most 17 significant `digits`, as C's `%.*g` writes them.
    pub fn rounded(value: f64, digits: usize) -> Self {
        let is_short = |whole: i64| whole as f64 == value && whole.unsigned_abs() < 10_u64.pow(digits as u32);
        if value.is_infinite() || is_short(value as i64) {
            return Self::new(value);
        }
        let mut text = Self { bytes: [0; 31], len: 0 };
        text.push(if value.is_sign_negative() { b"-" } else { b"" });
        if value.is_nan() {
            text.push(b"nan");
            return text;
        }
        let (figures, exponent) = significant_figures(value.abs(), digits);
        let is_plain = (-4..digits as i32).contains(&exponent);
        let (whole, fraction) = figures.split_at(if is_plain { (exponent + 1).max(0) as usize } else { 1 });
        text.push(if whole.is_empty() { b"0" } else { whole });
        if let Some(last) = fraction.iter().rposition(|&figure| figure != b'0') {
            text.push(&b".000"[..if whole.is_empty() { -exponent as usize } else { 1 }]);
            text.push(&fraction[..=last]);
        }
        if !is_plain {
            text.push(format!("e{exponent:+03}").as_bytes());
        }
        text
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }

    /// Writes `digits` times ten to the `exponent`, choosing between plain and scientific notation as Redis does.
    fn push_decimal(&mut self, digits: &[u8], exponent: i32) {
        const ZEROS: &[u8] = b"0000000";
        let before_point = digits.len() as i32 + exponent;
        let scientific_exponent = before_point - 1;
        let parts: [&[u8]; 3] = if (0..=7).contains(&exponent) {
            [digits, &ZEROS[..exponent as usize], b""]
        } else if exponent > 0 || (exponent <= -7 && scientific_exponent.abs() >= 4) {
            self.push_decimal(digits, 1 - digits.len() as i32);
            self.push(if scientific_exponent < 0 { b"e-" } else { b"e+" });
            return self.push(itoa::Buffer::new().format(scientific_exponent.abs()).as_bytes());
        } else if before_point > 0 {
            let (whole, fraction) = digits.split_at(before_point as usize);
            [whole, b".", fraction]
        } else {
            [b"0.", &ZEROS[..-before_point as usize], digits]
        };
        parts.into_iter().for_each(|part| self.push(part));
    }

    fn push(&mut self, part: &[u8]) {
        self.bytes[usize::from(self.len)..][..part.len()].copy_from_slice(part);
        self.len += part.len() as u8;
    }
}

/// Exactly `count` digits of a positive number, and the power of ten of the first.
fn significant_figures(value: f64, count: usize) -> (ArrayVec<u8, 17>, i32) {
    // Any 15 digits survive being a double, so a short form needs no rounding.
    let short = (count <= f64::DIGITS as usize && value.is_normal()).then(|| grisu::digits(value));
    if let Some((digits, exponent)) = short.filter(|&(digits, _)| digits < 10_u64.pow(count as u32)) {
        let figures = itoa::Buffer::new().format(digits).bytes().chain([b'0'; 17]).take(count).collect();
        return (figures, exponent + digits.ilog10() as i32);
    }
    let mut scientific = ArrayString::<32>::new();
    write!(scientific, "{value:.*e}", count - 1).expect("the text fits");
    let (mantissa, exponent) = scientific.split_once('e').expect("the notation has an exponent");
    (mantissa.bytes().filter(u8::is_ascii_digit).collect(), exponent.parse().expect("the exponent is a number"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_have_one_spelling() {
        for value in [0, 7, -7, 1000, i64::MAX, i64::MIN] {
            assert_eq!(parse_int(value.to_string().as_bytes()), Some(value));
        }
        for text in ["", "-", "-0", "+1", "01", " 1", "1 ", "1.0", "9223372036854775808", "-9223372036854775809"] {
            assert_eq!(parse_int(text.as_bytes()), None, "{text}");
        }
        assert_eq!(parse_int(b"18446744073709551617"), None);
    }

    #[test]
    fn floats_are_read_as_in_redis() {
        let accepted = [("+1.5", 1.5), (".5", 0.5), ("5.", 5.0), ("1E3", 1e3), ("0e999", 0.0), ("5e-324", 5e-324)];
        let unusual = [
            ("2e308", f64::INFINITY),
            ("1e-330", 0.0),
            ("-inf", f64::NEG_INFINITY),
            ("Infinity", f64::INFINITY),
            ("0x10", 16.0),
            ("-0X1.8p1", -3.0),
        ];
        for (text, value) in accepted.into_iter().chain(unusual) {
            assert_eq!(parse_float(text.as_bytes()), Some(value), "{text}");
        }
        for text in ["", ".", " 1", "1 ", "1e", "nan", "1e309", "1e-400", "0x", "0x1p", "0x1p9999", "0x1p-9999", "1\0"]
        {
            assert_eq!(parse_float(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn floats_are_written_in_full_as_in_c() {
        for text in "-0 -inf 100 1.5 0.10000000000000001 -0.0001 1.4999999999999999e-07 1e+17 1e+100".split(' ') {
            assert_eq!(FloatText::in_full(text.parse().unwrap()).as_bytes(), text.as_bytes(), "{text}");
        }
    }

    #[test]
    fn floats_are_written_as_in_redis() {
        let texts = "0 -0 inf -inf 3 -1.5 0.1 0.000001 1e-7 1.5e-6 0.001234567 1.234567e-4 1234.1234567 \
            1.23451234567e+4 4611686018427387904 5e+18 \
            9223372036854776000 99999999999999990000000 1e+100 5e-324 -1.7976931348623157e+308";
        for text in texts.split(' ') {
            assert_eq!(FloatText::new(text.parse().unwrap()).as_bytes().escape_ascii().to_string(), text);
        }
    }
}
