//! Replies as Lua values, and Lua values as replies.

use std::ffi::CStr;

use bytes::Buf;

use super::fault::NO_MEMORY;
use super::tables::MAX_DEPTH;
use super::value::{Value, truncate};
use super::vm::Stack;
use crate::protocol::{Error, Reply, Result, excerpt};
use crate::text::number::{parse_float, parse_int};

/// Marks the table of an error that the statistics already include.
const COUNTED: &CStr = c"ignore_error_stats_update";
/// Passing over so many costs as much as looking up the fields that name a type of reply.
const FEW_ELEMENTS: usize = 24;
const TOO_DEEP: Error = Error::new("ERR reached lua stack limit");

/// Pushes the reply that `resp` starts with, and takes it off. A command wrote it, so it is well formed.
pub fn push(stack: &mut Stack, resp: &mut &[u8]) {
    let end = resp.iter().position(|&byte| byte == b'\r').expect("a reply starts with a line");
    let (kind, line) = (resp[0], &resp[1..end]);
    *resp = &resp[end + 2..];
    let number = || parse_int(line).expect("the line is a number");
    match kind {
        b':' => stack.push(number() as f64),
        b'$' | b'*' if line == b"-1" => stack.push(false),
        b'$' => stack.push(take_string(resp, number())),
        b'+' => _ = stack.push_record(c"ok", line),
        b'-' => {
            let table = stack.push_record(c"err", &*with_code(line));
            stack.define(table, COUNTED, true);
        }
        b'*' | b'>' => {
            let table = stack.push_table(number() as usize, 0);
            for index in 1..=number() as usize {
                push(stack, resp);
                stack.set_element(table, index);
            }
        }
        b'%' | b'~' => {
            let (wrapper, table) = (stack.push_table(0, 1), stack.push_table(0, number() as usize));
            for _ in 0..number() {
                push(stack, resp);
                if kind == b'%' {
                    push(stack, resp)
                } else {
                    stack.push(true)
                }
                stack.set_entry(table);
            }
            stack.set_field(wrapper, if kind == b'%' { c"map" } else { c"set" });
        }
        b'=' => {
            let (wrapper, text) = (stack.push_table(0, 1), take_string(resp, number()));
            let table = stack.push_record(c"string", &text[4..]);
            stack.define(table, c"format", &text[..3]);
            stack.set_field(wrapper, c"verbatim_string");
        }
        b',' => _ = stack.push_record(c"double", parse_float(line).unwrap_or(f64::NAN)),
        b'(' => _ = stack.push_record(c"big_number", line),
        b'#' => stack.push(line == b"t"),
        _ => stack.push(Value::Nil),
    }
}

fn take_string<'a>(resp: &mut &'a [u8], len: i64) -> &'a [u8] {
    let (string, rest) = resp.split_at(len as usize);
    *resp = &rest[2..];
    string
}

/// An error of one word gets the code ERR.
pub fn with_code(text: &[u8]) -> Vec<u8> {
    let (code, mut message) =
        memchr::memchr(b' ', text).map_or((&b"ERR"[..], text), |at| (&text[..at], &text[at + 1..]));
    while let [b'\r' | b'\n', rest @ ..] | [rest @ .., b'\r' | b'\n'] = message {
        message = rest;
    }
    [code, b" ", message].concat()
}

/// Writes the error reply for the value at a place.
pub fn write_error(stack: &mut Stack, at: usize, text: &[u8], reply: &mut Reply) {
    let is_counted = stack.get(at) == Value::Table && stack.push_field(at, COUNTED) == Value::Boolean(true);
    let text = excerpt(text, usize::MAX);
    let text = &text[..text.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1)];
    stack.host().note_error(text, is_counted);
    reply.error(text);
}

/// Writes what a script returned.
pub struct Writer<'r> {
    reply: &'r mut Reply,
    /// The script has chosen RESP3, in which its booleans stay booleans.
    has_booleans: bool,
    earlier_output: usize,
}

impl<'r> Writer<'r> {
    pub fn new(stack: &Stack, reply: &'r mut Reply) -> Writer<'r> {
        Writer { has_booleans: stack.scratch().reply.is_resp3(), earlier_output: reply.output.remaining(), reply }
    }

    #[inline]
    pub fn value(&mut self, stack: &mut Stack, at: usize, depth: usize) -> Result<()> {
        match stack.get(at) {
            Value::String(bytes) => self.reply.bulk(bytes),
            Value::Number(number) => self.reply.int(truncate(number)),
            Value::Boolean(yes) if self.has_booleans => self.reply.boolean(yes),
            Value::Boolean(true) => self.reply.int(1),
            Value::Table if depth == MAX_DEPTH => return Err(TOO_DEEP),
            Value::Table => {
                let top = stack.top();
                self.table(stack, at, depth + 1)?;
                stack.pop_to(top);
            }
            _ => self.reply.null(),
        }
        // Tables that share their parts can stand for far more than they hold.
        let room = stack.check_room(self.reply.output.remaining() - self.earlier_output);
        room.map_err(|_| format!("ERR {NO_MEMORY} for the script's reply").into())
    }

    fn table(&mut self, stack: &mut Stack, table: usize, depth: usize) -> Result<()> {
        stack.step()?;
        let len = stack.count_elements(table);
        let may_have_fields = len > FEW_ELEMENTS || stack.entries(table).nth(len).is_some();
        if may_have_fields && self.record(stack, table, depth)? {
            return Ok(());
        }
        self.reply.array(len);
        stack.each_element(table, len, |stack, at| self.value(stack, at, depth))
    }

    /// Writes a table that has one of the fields that name a type of reply, or says that it has none.
    fn record(&mut self, stack: &mut Stack, table: usize, depth: usize) -> Result<bool> {
        if let Value::String(text) = stack.push_field(table, c"err") {
            let text = text.to_vec();
            write_error(stack, table, &text, self.reply);
        } else if let Value::String(text) = stack.push_field(table, c"ok") {
            self.reply.line(b'+', excerpt(text, usize::MAX));
        } else if let Value::Number(number) = stack.push_field(table, c"double") {
            self.reply.double(number);
        } else if let Value::String(digits) = stack.push_field(table, c"big_number") {
            self.reply.big_number(digits);
        } else if stack.push_field(table, c"verbatim_string") == Value::Table && self.verbatim(stack) {
        } else if stack.push_field(table, c"map") == Value::Table {
            self.reply.map(stack.entries(stack.top()).count());
            stack.each_entry(stack.top(), |stack, key| {
                [key, key + 1].into_iter().try_for_each(|at| self.value(stack, at, depth))
            })?;
        } else if stack.push_field(table, c"set") == Value::Table {
            self.reply.set(stack.entries(stack.top()).count());
            stack.each_entry(stack.top(), |stack, key| self.value(stack, key, depth))?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn verbatim(&mut self, stack: &mut Stack) -> bool {
        let table = stack.top();
        [c"format", c"string"].into_iter().for_each(|name| _ = stack.push_field(table, name));
        let (Value::String(format), Value::String(text)) = (stack.get(table + 1), stack.get(table + 2)) else {
            return false;
        };
        self.reply.verbatim_as(std::array::from_fn(|at| excerpt(format, 3).get(at).copied().unwrap_or(b' ')), text);
        true
    }
}
