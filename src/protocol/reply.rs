//! The reply writer. Handlers state what a reply means; this picks its RESP2 or RESP3 form and builds no tree.

use bytes::Bytes;
use triomphe::Arc;

use super::{Allowance, Output, Result};
use crate::collections::string::Str;
use crate::text::number::FloatText;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

#[derive(Default)]
pub struct Reply {
    pub output: Output,
    pub protocol: Protocol,
    /// Strings have been left out, so the reply under way must be taken back.
    is_too_large: bool,
}

/// A place in the output. It is valid until the output is next sent.
#[derive(Clone, Copy)]
pub struct Mark((usize, usize));

impl Reply {
    pub fn new(protocol: Protocol) -> Reply {
        Reply { protocol, ..Reply::default() }
    }

    /// For the few replies whose shape, and not only whose types, differs between the protocols.
    #[inline]
    pub fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    #[inline]
    pub fn ok(&mut self) {
        self.output.copy(b"+OK\r\n");
    }

    /// A simple string, which must not hold a line break.
    #[inline]
    pub fn status(&mut self, text: &str) {
        [b"+", text.as_bytes(), b"\r\n"].into_iter().for_each(|part| self.output.copy(part));
    }

    pub fn error(&mut self, text: &[u8]) {
        self.line(b'-', text);
    }

    /// A reply of one line. Line breaks become spaces, so that quoted bytes cannot pass for another reply.
    pub fn line(&mut self, kind: u8, text: &[u8]) {
        self.output.own.push(kind);
        self.output.own.extend(on_one_line(text));
        self.output.copy(b"\r\n");
    }

    #[inline]
    pub fn int(&mut self, value: i64) {
        match usize::try_from(value) {
            Ok(count) => self.count(count),
            Err(_) => encode_line(&mut self.output.own, b':', value),
        }
    }

    /// An integer that counts something.
    #[inline]
    pub fn count(&mut self, count: usize) {
        encode_header(&mut self.output.own, b':', count);
    }

    /// The integer 1 or 0, in both protocols.
    #[inline]
    pub fn flag(&mut self, yes: bool) {
        self.count(yes.into());
    }

    pub fn boolean(&mut self, yes: bool) {
        if self.is_resp3() { self.line(b'#', if yes { b"t" } else { b"f" }) } else { self.flag(yes) }
    }

    pub fn big_number(&mut self, digits: &[u8]) {
        if self.is_resp3() { self.line(b'(', digits) } else { self.bulk(on_one_line(digits).collect::<Vec<_>>()) }
    }

    #[inline]
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        let len = self.output.own.len() + bytes.len();
        if len <= Allowance::LEAST || self.may_grow_to(len) {
            encode_bulk(&mut self.output.own, bytes);
        }
    }

    #[cold]
    fn may_grow_to(&mut self, len: usize) -> bool {
        self.is_too_large = self.is_too_large || Allowance::beside(self.output.own.capacity()).spend(len).is_err();
        !self.is_too_large
    }

    #[inline]
    pub fn is_too_large(&self) -> bool {
        self.is_too_large
    }

    /// Makes a handler's outcome an error if its reply has outgrown the [`Allowance`].
    #[inline(always)]
    pub fn conclude(&mut self, outcome: Result<()>) -> Result<()> {
        if self.is_too_large {
            self.is_too_large = false;
            return Err(Allowance::EXCEEDED);
        }
        outcome
    }

    #[inline]
    pub fn bulk_or_null(&mut self, bytes: Option<impl AsRef<[u8]>>) {
        match bytes {
            Some(bytes) => self.bulk(bytes),
            None => self.null(),
        }
    }

    /// An array of bulk strings.
    pub fn bulks(&mut self, items: impl IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>) {
        let items = items.into_iter();
        self.array(items.len());
        items.for_each(|item| self.bulk(item));
    }

    /// A stored string, or null. A long one is sent without a copy.
    #[inline]
    pub fn string(&mut self, value: Option<&Str>) {
        match value.and_then(Str::shared) {
            Some(long) => self.shared(long),
            None => self.bulk_or_null(value.map(Str::bytes)),
        }
    }

    #[inline(never)]
    fn shared(&mut self, long: &Arc<Vec<u8>>) {
        struct Owner(Arc<Vec<u8>>);
        impl AsRef<[u8]> for Owner {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        encode_header(&mut self.output.own, b'$', long.len());
        self.output.share(Bytes::from_owner(Owner(Arc::clone(long))), false);
        self.output.copy(b"\r\n");
    }

    #[inline]
    pub fn double(&mut self, value: f64) {
        self.double_text(FloatText::new(value).as_bytes());
    }

    /// A double whose digits are already known.
    #[inline]
    pub fn double_text(&mut self, text: &[u8]) {
        if self.is_resp3() {
            [b",", text, b"\r\n"].into_iter().for_each(|part| self.output.copy(part));
        } else {
            self.bulk(text);
        }
    }

    /// Text for people to read, such as INFO's.
    pub fn verbatim(&mut self, text: impl AsRef<[u8]>) {
        self.verbatim_as(*b"txt", text.as_ref());
    }

    pub fn verbatim_as(&mut self, format: [u8; 3], text: &[u8]) {
        if self.is_resp3() {
            encode_header(&mut self.output.own, b'=', text.len() + 4);
            [&format[..], b":", text, b"\r\n"].into_iter().for_each(|part| self.output.copy(part));
        } else {
            self.bulk(text);
        }
    }

    #[inline]
    pub fn null(&mut self) {
        self.output.copy(if self.is_resp3() { b"_\r\n" } else { b"$-1\r\n" });
    }

    pub fn null_array(&mut self) {
        self.output.copy(if self.is_resp3() { b"_\r\n" } else { b"*-1\r\n" });
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        encode_header(&mut self.output.own, b'*', len);
    }

    #[inline]
    pub fn set(&mut self, len: usize) {
        self.aggregate(b'~', len, len);
    }

    /// Followed by `pairs` keys, each with its value.
    #[inline]
    pub fn map(&mut self, pairs: usize) {
        self.aggregate(b'%', pairs, 2 * pairs);
    }

    /// Writes a map's key, ready for its value: `reply.field("length").count(3)`.
    pub fn field(&mut self, name: &str) -> &mut Reply {
        self.bulk(name);
        self
    }

    pub fn push(&mut self, len: usize) {
        self.aggregate(b'>', len, len);
    }

    /// An aggregate whose length is known only once it is written: `items` writes them and says how many, and
    /// `header`, such as [`Reply::array`], goes before them.
    pub fn counted(&mut self, header: fn(&mut Reply, usize), items: impl FnOnce(&mut Reply) -> usize) -> usize {
        let start = self.output.end();
        let len = items(self);
        let end = self.output.end();
        header(self, len);
        let written = smallvec::SmallVec::<[u8; 24]>::from_slice(&self.output.own[end.0..]);
        self.output.truncate(end);
        self.output.insert(start, &written);
        len
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark(self.output.end())
    }

    /// Takes back what was written since `mark`.
    pub fn rewind(&mut self, mark: Mark) {
        self.output.truncate(mark.0);
    }

    #[inline]
    fn aggregate(&mut self, resp3_type: u8, resp3_len: usize, resp2_len: usize) {
        let (kind, len) = if self.is_resp3() { (resp3_type, resp3_len) } else { (b'*', resp2_len) };
        encode_header(&mut self.output.own, kind, len);
    }
}

fn on_one_line(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().map(|&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte })
}

/// A request in its wire form.
#[inline]
pub fn encode_command<'a>(out: &mut Vec<u8>, words: impl ExactSizeIterator<Item = &'a [u8]>) {
    encode_header(out, b'*', words.len());
    words.for_each(|word| encode_bulk(out, word));
}

#[inline]
pub fn encode_bulk(out: &mut Vec<u8>, bytes: &[u8]) {
    encode_header(out, b'$', bytes.len());
    out.extend_from_slice(bytes);
    out.extend_from_slice(b"\r\n");
}

#[inline(always)]
pub fn encode_header(out: &mut Vec<u8>, kind: u8, len: usize) {
    match len {
        0..10 => out.extend_from_slice(&[kind, b'0' + len as u8, b'\r', b'\n']),
        10..100 => out.extend_from_slice(&[kind, b'0' + len as u8 / 10, b'0' + len as u8 % 10, b'\r', b'\n']),
        _ => encode_line(out, kind, len),
    }
}

#[inline(never)]
fn encode_line(out: &mut Vec<u8>, kind: u8, value: impl itoa::Integer) {
    out.push(kind);
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
    out.extend_from_slice(b"\r\n");
}
