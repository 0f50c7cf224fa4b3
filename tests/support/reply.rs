//! A reply exactly as it was sent.

use std::fmt::{self, Debug, Formatter};

/// Unlike a `redis-protocol` frame, this keeps the order of maps and sets, a double's digits and the kind of null.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reply {
    Status(Vec<u8>),
    Error(Vec<u8>),
    Int(i64),
    Bool(bool),
    Double(Vec<u8>),
    BigNumber(Vec<u8>),
    Bulk(Vec<u8>),
    Verbatim(Vec<u8>),
    Null,
    NullBulk,
    NullArray,
    Array(Vec<Reply>),
    Set(Vec<Reply>),
    /// Keys and values in turn, as RESP2 would send them.
    Map(Vec<Reply>),
    Push(Vec<Reply>),
}

impl Reply {
    pub fn ok() -> Self {
        Self::Status(b"OK".to_vec())
    }

    pub fn bulk(bytes: impl AsRef<[u8]>) -> Self {
        Self::Bulk(bytes.as_ref().to_vec())
    }

    pub fn is_error(&self) -> bool {
        matches!(self, Self::Error(_))
    }

    pub fn int(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    /// The content of any reply that is sent as text.
    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Status(bytes)
            | Self::Error(bytes)
            | Self::Double(bytes)
            | Self::BigNumber(bytes)
            | Self::Bulk(bytes)
            | Self::Verbatim(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Like [`Self::bytes`], but empty for other replies.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes().unwrap_or_default()).into_owned()
    }

    /// The elements of an aggregate; other replies have none.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Map(items) | Self::Push(items) => items,
            _ => &[],
        }
    }

    pub fn items_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Map(items) | Self::Push(items) => items,
            _ => &mut [],
        }
    }

    /// The value of a line of INFO.
    #[track_caller]
    pub fn info_field(&self, name: &str) -> String {
        let value = self.text().lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.to_owned()));
        value.unwrap_or_else(|| panic!("INFO has no {name}"))
    }

    /// Looks `name` up in a map, or in the array that stands for one in RESP2.
    pub fn field(&self, name: &str) -> Option<&Self> {
        self.items().chunks_exact(2).find(|pair| pair[0].bytes() == Some(name.as_bytes())).map(|pair| &pair[1])
    }
}

/// One line, marked with RESP's type bytes.
impl Debug for Reply {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(text) => write!(f, "+{}", text.escape_ascii()),
            Self::Error(text) => write!(f, "-{}", text.escape_ascii()),
            Self::Int(number) => write!(f, ":{number}"),
            Self::Bool(truth) => write!(f, "#{truth}"),
            Self::Double(digits) => write!(f, ",{}", digits.escape_ascii()),
            Self::BigNumber(digits) => write!(f, "({}", digits.escape_ascii()),
            Self::Bulk(bytes) => write!(f, "\"{}\"", bytes.escape_ascii()),
            Self::Verbatim(bytes) => write!(f, "=\"{}\"", bytes.escape_ascii()),
            Self::Null => f.write_str("_"),
            Self::NullBulk => f.write_str("$-1"),
            Self::NullArray => f.write_str("*-1"),
            Self::Array(items) => write!(f, "{items:?}"),
            Self::Set(items) => write!(f, "~{items:?}"),
            Self::Map(items) => write!(f, "%{items:?}"),
            Self::Push(items) => write!(f, ">{items:?}"),
        }
    }
}
