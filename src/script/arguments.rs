//! How native functions read their arguments and give their results.

use std::sync::atomic::Ordering::Relaxed;

use super::fault::{Fault, NO_MEMORY, Result};
use super::value::{Value, truncate};
use super::vm::Stack;

impl<'call> Stack<'call> {
    #[inline]
    pub fn string(&mut self, number: usize) -> Result<&'call [u8]> {
        self.argument_as_string(number).ok_or_else(|| self.expected(number, "string"))
    }

    #[inline]
    pub fn number(&self, number: usize) -> Result<f64> {
        self.argument_as_number(number).ok_or_else(|| self.expected(number, "number"))
    }

    #[inline]
    pub fn integer(&self, number: usize) -> Result<i64> {
        self.number(number).map(truncate)
    }

    #[inline]
    pub fn optional_integer(&self, number: usize) -> Result<Option<i64>> {
        match self.argument(number) {
            Value::Nil => Ok(None),
            Value::Number(number) => Ok(Some(truncate(number))),
            _ => self.integer(number).map(Some),
        }
    }

    #[cold]
    pub fn expected(&self, number: usize, kind: &str) -> Fault {
        let given = if number > self.arguments() { "no value" } else { self.argument(number).type_name() };
        Fault::argument(number, format!("{kind} expected, got {given}"))
    }

    /// Ends a native function with one result.
    #[inline(always)]
    pub fn give<'a>(&mut self, value: impl Into<Value<'a>>) -> Result<usize> {
        self.push(value);
        Ok(1)
    }

    /// Ends a native function with a string that `write` makes.
    pub fn give_written(&mut self, write: impl FnOnce(&mut Self, &mut Vec<u8>) -> Result<()>) -> Result<usize> {
        let mut text = std::mem::take(&mut self.scratch().text);
        write(self, &mut text)?;
        self.push(&*text);
        crate::memory::recycle(&mut text);
        self.scratch().text = text;
        Ok(1)
    }

    /// Holds what Rust builds for a script to the limit on the script's own memory.
    #[inline]
    pub fn check_room(&self, bytes: usize) -> Result<()> {
        if bytes <= self.meter().limit.load(Relaxed) { Ok(()) } else { Err(NO_MEMORY.into()) }
    }
}
