//! A cursor over a command's arguments.

use super::{Error, Result};
use crate::collections::table::Key;
use crate::text::number::{parse_float, parse_int};

/// A missing argument is a syntax error: the dispatcher has already checked the command's arity.
#[derive(Clone)]
pub struct Args<'a> {
    words: &'a [&'a [u8]],
    next: usize,
    /// The keys that the dispatcher has hashed and the handler has not taken yet.
    hashed: &'a [Key<'a>],
}

impl<'a> Args<'a> {
    /// `skip` is how many of the words name the command.
    #[inline]
    pub fn new(words: &'a [&'a [u8]], skip: usize) -> Args<'a> {
        Args { words, next: skip, hashed: &[] }
    }

    /// Saves hashing the request's keys again.
    #[inline]
    pub fn knowing(self, keys: &'a [Key<'a>]) -> Args<'a> {
        Args { hashed: keys, ..self }
    }

    /// The whole request, from the command's name on.
    pub fn request(&self) -> &'a [&'a [u8]] {
        self.words
    }

    /// The arguments not yet taken.
    #[inline]
    pub fn rest(&self) -> &'a [&'a [u8]] {
        &self.words[self.next..]
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.next == self.words.len()
    }

    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        self.next().ok_or(Error::SYNTAX)
    }

    /// The next `count` arguments.
    pub fn several(&mut self, count: usize) -> Result<&'a [&'a [u8]]> {
        let taken = self.rest().get(..count).ok_or(Error::SYNTAX)?;
        self.next += count;
        Ok(taken)
    }

    #[inline(always)]
    pub fn key(&mut self) -> Result<Key<'a>> {
        let bytes = self.bytes()?;
        match self.hashed {
            [key, rest @ ..] if std::ptr::eq(key.bytes, bytes) => {
                self.hashed = rest;
                Ok(*key)
            }
            _ => Ok(Key::new(bytes)),
        }
    }

    #[inline]
    pub fn int(&mut self) -> Result<i64> {
        self.int_or(Error::NOT_INTEGER)
    }

    #[inline]
    pub fn int_or(&mut self, error: Error) -> Result<i64> {
        parse_int(self.bytes()?).ok_or(error)
    }

    /// An integer of at least `least`. Anything else is `error`.
    pub fn at_least(&mut self, least: usize, error: Error) -> Result<usize> {
        parse_int(self.bytes()?).and_then(|n| n.try_into().ok()).filter(|&n| n >= least).ok_or(error)
    }

    #[inline]
    pub fn float(&mut self) -> Result<f64> {
        parse_float(self.bytes()?).ok_or(Error::NOT_FLOAT)
    }

    /// Takes the next argument if it is `keyword`, in any case.
    #[inline]
    pub fn accept(&mut self, keyword: &str) -> bool {
        let found = self.rest().first().is_some_and(|word| word.eq_ignore_ascii_case(keyword.as_bytes()));
        self.next += usize::from(found);
        found
    }

    /// The next argument in upper case: `while let Some(option) = args.keyword() { match &*option { b"NX" => …`
    #[inline]
    pub fn keyword(&mut self) -> Option<Keyword<'a>> {
        self.next().map(Keyword::new)
    }

    /// Redis's error for a subcommand whose arguments make no sense.
    #[cold]
    pub fn bad_subcommand_syntax(&self) -> Error {
        let (container, name) = (self.words[0].to_ascii_uppercase(), self.words[1]);
        let lead = b"ERR unknown subcommand or wrong number of arguments for '";
        Error::join(&[lead, name, b"'. Try ", &container, b" HELP."])
    }

    /// Fails if arguments are left over.
    #[inline]
    pub fn finish(&self) -> Result<()> {
        if self.is_done() { Ok(()) } else { Err(Error::SYNTAX) }
    }
}

impl<'a> Iterator for Args<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let word = self.words.get(self.next)?;
        self.next += 1;
        Some(word)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.rest().len(), Some(self.rest().len()))
    }
}

impl ExactSizeIterator for Args<'_> {}

/// An argument that dereferences to its upper case, cut to a length that no keyword reaches.
pub struct Keyword<'a> {
    pub as_sent: &'a [u8],
    upper: [u8; 32],
}

impl<'a> Keyword<'a> {
    #[inline]
    pub fn new(as_sent: &'a [u8]) -> Keyword<'a> {
        let mut upper = [0; 32];
        upper.iter_mut().zip(as_sent).for_each(|(to, from)| *to = from.to_ascii_uppercase());
        Keyword { as_sent, upper }
    }
}

impl std::ops::Deref for Keyword<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.upper[..self.as_sent.len().min(self.upper.len())]
    }
}
