//! `cjson.encode`.

use super::ARRAY_MARK;
use super::settings::{Setting::*, Settings};
use crate::script::fault::{Fault, Result};
use crate::script::tables::{MAX_DEPTH, Sequence};
use crate::script::value::Value;
use crate::script::vm::Stack;
use crate::text::number::FloatText;

/// For each byte, the letter of its escape, or 0 if it needs none.
const ESCAPES: [u8; 256] = {
    let mut letters = [0; 256];
    letters.split_at_mut(32).0.copy_from_slice(b"uuuuuuuubtnufruuuuuuuuuuuuuuuuuu");
    (letters[b'"' as usize], letters[b'/' as usize], letters[b'\\' as usize], letters[0x7f]) =
        (b'"', b'/', b'\\', b'u');
    letters
};

pub fn encode(stack: &mut Stack) -> Result<usize> {
    super::check_arguments(stack)?;
    let settings = Settings::of(stack);
    stack.give_written(|stack, out| Encoder { settings, out }.value(stack, 1, 0))
}

struct Encoder<'a> {
    settings: Settings,
    out: &'a mut Vec<u8>,
}

impl Encoder<'_> {
    fn value(&mut self, stack: &mut Stack, at: usize, depth: usize) -> Result<()> {
        match stack.get(at) {
            Value::String(bytes) => self.string(stack, bytes)?,
            Value::Number(number) => self.number(number)?,
            Value::Boolean(yes) => self.out.extend_from_slice(if yes { b"true" } else { b"false" }),
            Value::Nil | Value::Null => self.out.extend_from_slice(b"null"),
            Value::Table => self.table(stack, at, depth + 1)?,
            other => return Err(refusal(other, "type not supported")),
        }
        stack.check_room(self.out.len())
    }

    fn table(&mut self, stack: &mut Stack, table: usize, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH.min(self.settings[EncodeDepth] as usize) {
            return Err(Fault::Message(format!("Cannot serialise, excessive nesting ({depth})")));
        }
        stack.step()?;
        let len = self.array_len(stack, table)?;
        let [open, close] = if len.is_some() { *b"[]" } else { *b"{}" };
        self.out.push(open);
        match len {
            Some(len) => stack.each_element(table, len, |stack, at| self.item(stack, at, depth))?,
            None => stack.each_entry(table, |stack, key| {
                self.key(stack, key)?;
                self.item(stack, key + 1, depth)
            })?,
        }
        self.out.pop_if(|last| *last == b',');
        self.out.push(close);
        Ok(())
    }

    #[inline]
    fn item(&mut self, stack: &mut Stack, at: usize, depth: usize) -> Result<()> {
        self.value(stack, at, depth).map(|()| self.out.push(b','))
    }

    fn key(&mut self, stack: &Stack, at: usize) -> Result<()> {
        match stack.get(at) {
            Value::String(bytes) => self.string(stack, bytes)?,
            Value::Number(number) => {
                self.out.push(b'"');
                self.number(number)?;
                self.out.push(b'"');
            }
            other => return Err(refusal(other, "table key must be a number or string")),
        }
        self.out.push(b':');
        Ok(())
    }

    /// `None` if the table is an object.
    fn array_len(&self, stack: &mut Stack, table: usize) -> Result<Option<usize>> {
        if let Some(metatable) = stack.push_metatable(table) {
            let is_marked = stack.push_field(metatable, ARRAY_MARK).is_true();
            stack.pop(2);
            if is_marked {
                return Ok(Some(stack.count_elements(table)));
            }
        }
        let Some(Sequence { len: len @ 1.., highest }) = stack.as_sequence(table) else { return Ok(None) };
        let (ratio, safe) = (self.settings[SparseRatio] as usize, self.settings[SparseSafeLength] as usize);
        if ratio == 0 || highest <= safe.max(len * ratio) {
            Ok(Some(highest))
        } else if self.settings[SparseAsObject] == 1 {
            Ok(None)
        } else {
            Err(refusal(Value::Table, "excessively sparse array"))
        }
    }

    fn string(&mut self, stack: &Stack, mut rest: &[u8]) -> Result<()> {
        self.out.push(b'"');
        while let Some(at) = rest.iter().position(|&byte| ESCAPES[usize::from(byte)] != 0) {
            let (byte, letter) = (rest[at], ESCAPES[usize::from(rest[at])]);
            self.out.extend_from_slice(&rest[..at]);
            self.out.extend([b'\\', letter]);
            if letter == b'u' {
                self.out.extend([0, 0, byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
            }
            stack.check_room(self.out.len())?;
            rest = &rest[at + 1..];
        }
        self.out.extend_from_slice(rest);
        self.out.push(b'"');
        Ok(())
    }

    fn number(&mut self, number: f64) -> Result<()> {
        match self.settings[EncodeInvalid] {
            0 if !number.is_finite() => return Err(refusal(number.into(), "must not be NaN or Inf")),
            1 if number.is_nan() => self.out.extend_from_slice(b"nan"),
            2 if !number.is_finite() => self.out.extend_from_slice(b"null"),
            _ => self.out.extend_from_slice(FloatText::rounded(number, self.settings[Precision] as usize).as_bytes()),
        }
        Ok(())
    }
}

#[cold]
fn refusal(value: Value, reason: &str) -> Fault {
    Fault::Message(format!("Cannot serialise {}: {reason}", value.type_name()))
}
