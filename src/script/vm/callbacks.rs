//! The ways in which Luau calls Rust.

use std::ffi::{c_int, c_void};
use std::mem;

use mlua::ffi::{self, lua_State};

use super::Stack;
use crate::script::fault::Result;
use crate::script::value;

/// A function that scripts can call. It says how many of the values at the top of its stack it returns.
pub type Native = fn(&mut Stack) -> Result<usize>;

/// Runs before one of Luau's functions, and in its frame, so that the errors of both have the script's position.
pub type Adapter = fn(&mut Stack) -> Result<Adapted>;

pub enum Adapted {
    /// With so many results. Luau's function is not called.
    Answered(usize),
    AsGiven,
    /// The value at the top takes the place of this argument.
    Replacing(usize),
}

pub unsafe extern "C-unwind" fn do_job(state: *mut lua_State) -> c_int {
    // SAFETY: Luau is calling.
    let mut stack = unsafe { Stack::of(state) };
    stack.shared.job().work.borrow_mut()(&mut stack);
    0
}

pub unsafe extern "C-unwind" fn call_native(state: *mut lua_State) -> c_int {
    // SAFETY: Luau is calling a closure from `push_native`, and scripts have no way to change its upvalues.
    unsafe {
        let (results, top) = run(state, mem::transmute::<*mut c_void, Native>(own_function(state)));
        results.min(top) as c_int
    }
}

pub unsafe extern "C-unwind" fn call_adapted(state: *mut lua_State) -> c_int {
    // SAFETY: Luau is calling a closure from `push_adapted`, whose companion is a C function that reads no upvalue.
    // The adapter has returned, so nothing borrows the argument that is replaced.
    unsafe {
        match run(state, mem::transmute::<*mut c_void, Adapter>(own_function(state))) {
            (Adapted::Answered(results), top) => return results.min(top) as c_int,
            (Adapted::AsGiven, _) => {}
            (Adapted::Replacing(number), top) => {
                assert!((1..top).contains(&number), "the argument lies below its replacement");
                ffi::lua_replace(state, number as c_int);
            }
        }
        ffi::lua_tocfunction(state, ffi::lua_upvalueindex(1)).expect("it was checked")(state)
    }
}

/// Once the host has stopped a script, the interrupt stays on and raises the error again, so `pcall` cannot outlast it.
pub unsafe extern "C-unwind" fn interrupt(state: *mut lua_State, collector_phase: c_int) {
    if collector_phase < 0 {
        // SAFETY: Luau is calling, and allows errors outside the collector.
        unsafe { run(state, |stack| Ok(stack.poll()?)) };
    }
}

/// Gives the function's outcome and the top of its stack, or raises its fault.
///
/// # Safety
/// Luau must be calling back, and allow an error.
#[inline(always)]
unsafe fn run<R>(state: *mut lua_State, function: fn(&mut Stack) -> Result<R>) -> (R, usize) {
    // SAFETY: the caller's promise.
    let mut stack = unsafe { Stack::of(state) };
    match function(&mut stack) {
        Ok(outcome) => return (outcome, stack.top()),
        Err(fault) => fault.push(&mut stack),
    }
    assert!(stack.top() > 0, "the error is on the stack");
    // SAFETY: a protected call is under way, and Luau's exception may unwind through Rust.
    unsafe { ffi::lua_error(state) }
}

/// # Safety
/// Luau must be calling a closure from `push_closure`.
#[inline(always)]
unsafe fn own_function(state: *mut lua_State) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { ffi::lua_tolightuserdata(state, ffi::lua_upvalueindex(2)) }
}

/// Takes the place of Luau's `luai_num2str`, which has a member of the static library to itself, so that the linker
/// leaves that out. No other hook reaches `..`, and Luau would write 17 digits where Lua 5.1 writes 14.
#[unsafe(export_name = "_Z12luai_num2strPcd")]
unsafe extern "C" fn write_number(buffer: *mut u8, number: f64) -> *mut u8 {
    let text = value::number_text(number);
    // SAFETY: Luau's buffer has 48 bytes, and the text at most 31.
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_bytes().as_ptr(), text.as_bytes().len());
        buffer.add(text.as_bytes().len())
    }
}
