//! Building and walking Lua's tables.

use std::ffi::CStr;

use super::value::Value;
use super::vm::{Native, Stack};

/// How deep Rust code follows nested data, so that it cannot exhaust its own stack.
pub const MAX_DEPTH: usize = 1000;

/// A table whose keys are all whole numbers from 1 up.
pub struct Sequence {
    pub len: usize,
    pub highest: usize,
}

impl Stack<'_> {
    /// Pushes a table with one field, and returns its place.
    #[inline]
    pub fn push_record<'a>(&mut self, name: &CStr, value: impl Into<Value<'a>>) -> usize {
        let table = self.push_table(0, 1);
        self.define(table, name, value);
        table
    }

    #[inline]
    pub fn push_strings(&mut self, strings: &[&[u8]]) {
        let table = self.push_table(strings.len(), 0);
        for (index, &string) in strings.iter().enumerate() {
            self.push(string);
            self.set_element(table, index + 1);
        }
    }

    #[inline]
    pub fn define<'a>(&mut self, table: usize, name: &CStr, value: impl Into<Value<'a>>) {
        self.push(value);
        self.set_field(table, name);
    }

    /// The value at the place `companion` goes with each function.
    pub fn define_natives(&mut self, table: usize, natives: &[(&'static CStr, Native)], companion: usize) {
        for &(name, native) in natives {
            self.push_copy(companion);
            self.push_native(name, native);
            self.set_field(table, name);
        }
    }

    /// Pushes a table of functions, and returns its place.
    pub fn push_library(&mut self, natives: &[(&'static CStr, Native)]) -> usize {
        let table = self.push_table(0, natives.len());
        self.define_natives(table, natives, table);
        table
    }

    #[inline]
    pub fn pop_to(&mut self, top: usize) {
        self.pop(self.top() - top);
    }

    /// Calls `visit` with the place of each key, which has its value above it.
    #[inline]
    pub fn each_entry<E>(
        &mut self,
        table: usize,
        mut visit: impl FnMut(&mut Self, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let (top, mut cursor) = (self.top(), 0);
        while self.push_next(table, &mut cursor) {
            let outcome = visit(self, top + 1);
            self.pop_to(top);
            outcome?;
        }
        Ok(())
    }

    /// Calls `visit` with the place of each of the first `len` elements.
    #[inline]
    pub fn each_element<E>(
        &mut self,
        table: usize,
        len: usize,
        mut visit: impl FnMut(&mut Self, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        for index in 1..=len {
            self.push_element(table, index);
            visit(self, self.top())?;
            self.pop(1);
        }
        Ok(())
    }

    /// An item for each entry.
    #[inline]
    pub fn entries(&mut self, table: usize) -> impl Iterator<Item = ()> {
        let mut cursor = 0;
        std::iter::from_fn(move || self.push_next(table, &mut cursor).then(|| self.pop(2)))
    }

    /// The elements before the first nil.
    pub fn count_elements(&mut self, table: usize) -> usize {
        let is_there = |&index: &usize| {
            let is_there = self.push_element(table, index);
            self.pop(1);
            is_there
        };
        (1..).take_while(is_there).count()
    }

    pub fn as_sequence(&mut self, table: usize) -> Option<Sequence> {
        let mut sequence = Sequence { len: 0, highest: 0 };
        let visit = |stack: &mut Self, key| match stack.get(key) {
            Value::Number(index) if index >= 1.0 && f64::from(index as i32) == index => {
                sequence = Sequence { len: sequence.len + 1, highest: sequence.highest.max(index as usize) };
                Ok(())
            }
            _ => Err(()),
        };
        self.each_entry(table, visit).ok().map(|()| sequence)
    }
}
