//! Lua's values as Rust sees them.

use crate::text::number::FloatText;

/// Lua 5.1 writes a number with this many significant digits.
pub const DIGITS: usize = 14;

#[derive(Clone, Copy, PartialEq)]
pub enum Value<'a> {
    Nil,
    Boolean(bool),
    Number(f64),
    String(&'a [u8]),
    Table,
    Function,
    /// `cjson.null`.
    Null,
    Other(&'static str),
}

/// A call that is under way.
pub struct Frame {
    pub name: String,
    pub source: String,
    pub short_source: String,
    /// A native function has none.
    pub line: Option<u32>,
}

impl Value<'_> {
    pub fn type_name(self) -> &'static str {
        match self {
            Value::Nil => "nil",
            Value::Boolean(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Table => "table",
            Value::Function => "function",
            Value::Null => "userdata",
            Value::Other(name) => name,
        }
    }

    #[inline]
    pub fn is_true(self) -> bool {
        !matches!(self, Value::Nil | Value::Boolean(false))
    }

    /// A string, or the text of a number.
    pub fn to_bytes(self) -> Option<Vec<u8>> {
        match self {
            Value::String(bytes) => Some(bytes.into()),
            Value::Number(number) => Some(number_text(number).as_bytes().into()),
            _ => None,
        }
    }
}

pub fn number_text(number: f64) -> FloatText {
    FloatText::rounded(number, DIGITS)
}

/// Drops the fraction. What does not fit becomes the lowest integer, as it does in Redis on x86.
#[inline]
pub fn truncate(number: f64) -> i64 {
    if number < i64::MAX as f64 { number as i64 } else { i64::MIN }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    #[inline]
    fn from(bytes: &'a [u8]) -> Self {
        Value::String(bytes)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Value::String(text.as_bytes())
    }
}

impl From<f64> for Value<'_> {
    #[inline]
    fn from(number: f64) -> Self {
        Value::Number(number)
    }
}

impl From<bool> for Value<'_> {
    #[inline]
    fn from(yes: bool) -> Self {
        Value::Boolean(yes)
    }
}
