//! Redis's small text formats, all on raw bytes: glob patterns, numbers and quoted words.

pub mod glob;
mod grisu;
pub mod long_double;
pub mod number;
pub mod words;

/// C's `isspace`, which unlike [`u8::is_ascii_whitespace`] includes the vertical tab.
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}
