//! Work on raw bytes as Redis does it: glob patterns, numbers, quoted words and common subsequences.

pub mod glob;
mod grisu;
pub mod long_double;
pub mod number;
pub mod subsequence;
pub mod words;

/// C's `isspace`, which unlike [`u8::is_ascii_whitespace`] includes the vertical tab.
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}
