//! A Lua state in which nothing outlasts a script but what a function library holds, and running code in it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::fault::{self, NO_MEMORY, Result};
use super::replies::{self, Writer};
use super::value::Value;
use super::vm::{Handle, Meter, Stack, Vm};
use super::{Call, Host, Unattended, library};
use crate::config::Config;
use crate::protocol::{self, Error, Protocol, Reply};

/// The collector advances only while scripts run, so garbage beyond this is not left to it.
const MAX_GARBAGE: usize = 8 << 20;

pub struct Sandbox {
    vm: Vm,
    meter: Arc<Meter>,
    /// What was in use after the last full collection.
    live_bytes: usize,
    fixtures: Fixtures,
}

pub struct Fixtures {
    pub globals: Handle,
    error_handler: Handle,
    /// The strings `KEYS` and `ARGV`.
    input_names: [Handle; 2],
}

/// How code is given its keys and arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// As `KEYS` and `ARGV`.
    Script,
    /// As two parameters.
    Function,
}

impl Sandbox {
    pub fn new(kind: Kind, meter: Arc<Meter>, config: &Config) -> Sandbox {
        let mut vm = Vm::new(Arc::clone(&meter));
        let fixtures = vm.enter(&mut Unattended, |stack| {
            let globals = library::open(stack, kind, config.lua_enable_deprecated_api);
            protect(stack, globals);
            stack.set_constant(globals, true);
            stack.push("");
            let string_methods = stack.push_metatable(stack.top()).expect("strings have methods");
            stack.set_readonly(string_methods, true);
            stack.push_native(c"handler", note_position);
            let error_handler = stack.hold(stack.top());
            let input_names = ["KEYS", "ARGV"].map(|name| {
                stack.push(name);
                stack.hold(stack.top())
            });
            Fixtures { globals: stack.hold(globals), error_handler, input_names }
        });
        Sandbox { vm, live_bytes: meter.used.load(Relaxed), meter, fixtures: fixtures.expect("there is no limit yet") }
    }

    /// Does work on the stack, within `limit` bytes.
    #[inline]
    pub fn enter<R>(
        &mut self,
        host: &mut dyn Host,
        limit: usize,
        mut work: impl FnMut(&mut Stack, &Fixtures) -> protocol::Result<R>,
    ) -> protocol::Result<R> {
        self.meter.limit.store(limit, Relaxed);
        let outcome = self.vm.enter(host, |stack| work(stack, &self.fixtures));
        let used = self.meter.used.load(Relaxed);
        if used > (2 * self.live_bytes + MAX_GARBAGE).min(self.live_bytes.midpoint(limit)) {
            self.collect_garbage();
        }
        outcome.unwrap_or_else(|| Err(format!("ERR {NO_MEMORY}").into()))
    }

    /// Lets the collector have the values whose handles were dropped.
    pub fn release(&mut self) {
        self.vm.release();
    }

    #[cold]
    pub fn collect_garbage(&mut self) {
        self.release();
        // Shrinking a table takes memory for a moment.
        self.meter.limit.store(usize::MAX, Relaxed);
        self.vm.enter(&mut Unattended, |stack| stack.collect_garbage());
        self.live_bytes = self.meter.used.load(Relaxed);
    }

    /// Runs code, and writes its reply or the error that it raised.
    #[inline]
    pub fn run(&mut self, code: &Handle, call: &Call, host: &mut dyn Host, reply: &mut Reply) -> protocol::Result<()> {
        self.enter(host, call.memory_limit, |stack, fixtures| {
            stack.scratch().reply.protocol = Protocol::Resp2;
            stack.scratch().last_missing = None;
            let handler = stack.push_held(&fixtures.error_handler);
            let function = stack.push_held(code);
            if call.kind == Kind::Script {
                fixtures.set_inputs(stack, [call.keys, call.arguments], Stack::push_strings);
            } else {
                stack.push_strings(call.keys);
                stack.push_strings(call.arguments);
            }
            if stack.call(function, Some(handler)).is_ok() {
                return Writer::new(stack, reply).value(stack, function, 0);
            }
            let mut text = fault::describe(stack);
            text.truncate(protocol::excerpt(&text, usize::MAX).len());
            if let Some(position) = stack.scratch().error_position.take() {
                text.extend([b" script: ", call.name, b", on ", position.as_bytes(), b"."].concat());
            }
            replies::write_error(stack, function, &text, reply);
            Ok(())
        })
    }
}

impl Fixtures {
    /// Sets `KEYS` and `ARGV` to what `push` makes of the two inputs.
    #[inline]
    pub fn set_inputs<'s, T>(&self, stack: &mut Stack<'s>, inputs: [T; 2], push: impl Fn(&mut Stack<'s>, T)) {
        let globals = stack.push_held(&self.globals);
        for (name, input) in self.input_names.iter().zip(inputs) {
            stack.push_held(name);
            push(stack, input);
        }
        // `library::open` has left room, so nothing can fail while the globals are writable.
        stack.set_readonly(globals, false);
        stack.set_entry(globals);
        stack.set_entry(globals);
        stack.set_readonly(globals, true);
        stack.pop(1);
    }
}

/// The error reply for the value at the top of the stack.
pub fn failure(stack: &mut Stack, lead: &str) -> Error {
    Error::join(&[lead.as_bytes(), &fault::describe(stack)])
}

/// Makes a table read-only, with its metatable and the tables in it.
pub fn protect(stack: &mut Stack, table: usize) {
    stack.set_readonly(table, true);
    if let Some(metatable) = stack.push_metatable(table) {
        protect(stack, metatable);
        stack.pop(1);
    }
    let Ok(()) = stack.each_entry(table, |stack, key| {
        if stack.get(key + 1) == Value::Table && stack.get(key) != "_G".into() {
            protect(stack, key + 1);
        }
        Ok::<_, std::convert::Infallible>(())
    });
}

fn note_position(stack: &mut Stack) -> Result<usize> {
    let caller = stack.caller(1).filter(|frame| frame.line.is_some()).or_else(|| stack.caller(2));
    let line = |line: Option<u32>| line.map_or(-1, i64::from);
    stack.scratch().error_position = caller.map(|frame| format!("{}:{}", frame.source, line(frame.line)));
    Ok(1)
}
