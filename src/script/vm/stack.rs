//! Luau's stack, with every operation checked. Luau grows it by itself when something is pushed.

use std::cell::RefMut;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::{mem, ptr, slice};

use mlua::ffi::{self, lua_State};

use super::{Adapter, Handle, Meter, Native, Shared, callbacks};
use crate::protocol;
use crate::script::bytecode::Bytecode;
use crate::script::fault::{Fault, Result};
use crate::script::value::{Frame, Value};
use crate::script::{Host, Scratch};

/// One call's part of the stack. Places count from 1, and those beyond the top hold nil. The arguments are never
/// removed, so their strings can be borrowed for the whole call.
pub struct Stack<'call> {
    state: *mut lua_State,
    pub(super) shared: &'call Shared,
    arguments: usize,
    top: usize,
    /// A place that is known to hold a table, or 0.
    known_table: usize,
}

/// Calls a function of Luau's on the stack's state, which then holds `$change` more values.
macro_rules! luau {
    ($stack:ident $(, $change:literal)?; $function:ident($($argument:expr),*)) => {{
        // SAFETY: a protected call is under way. Any positive place may be read. The methods that use this check,
        // with `table`, `place` and `spend`, that tables are tables and that what is consumed is there to consume.
        let result = unsafe { ffi::$function($stack.state $(, $argument)*) };
        $($stack.top += $change;)?
        result
    }};
}

/// Reading.
impl<'call> Stack<'call> {
    /// # Safety
    /// Luau must be calling back, on this thread of the state, and the stack must not outlive that.
    #[inline(always)]
    pub(super) unsafe fn of(state: *mut lua_State) -> Self {
        // SAFETY: `Vm::new` made the state, and set its user data.
        let (shared, top) =
            unsafe { (&*(*ffi::lua_callbacks(state)).userdata.cast(), ffi::lua_gettop(state) as usize) };
        Stack { state, shared, arguments: top, top, known_table: 0 }
    }

    #[inline]
    pub fn arguments(&self) -> usize {
        self.arguments
    }

    #[inline]
    pub fn top(&self) -> usize {
        self.top
    }

    #[inline]
    pub fn get(&self, at: usize) -> Value<'_> {
        self.read(at)
    }

    /// Nil for an argument that was not given.
    #[inline]
    pub fn argument(&self, number: usize) -> Value<'call> {
        if number <= self.arguments { self.read(number) } else { Value::Nil }
    }

    /// An argument that is a string, or a number, which becomes one.
    #[inline]
    pub fn argument_as_string(&mut self, number: usize) -> Option<&'call [u8]> {
        (number <= self.arguments).then(|| self.string_at(number))?
    }

    /// An argument that is a number, or a string that spells one.
    #[inline]
    pub fn argument_as_number(&self, number: usize) -> Option<f64> {
        let (at, mut is_number) = (self.place(number), 0);
        let value = luau!(self; lua_tonumberx(at, &raw mut is_number));
        (is_number != 0 && number <= self.arguments).then_some(value)
    }

    #[inline]
    pub fn host(&self) -> RefMut<'call, dyn Host + 'call> {
        RefMut::map(self.shared.job().host.borrow_mut(), |host| &mut **host)
    }

    #[inline]
    pub fn scratch(&self) -> RefMut<'call, Scratch> {
        self.shared.scratch.borrow_mut()
    }

    /// Marks a step of long work in Rust, so that others hear BUSY and can kill the script.
    #[inline]
    pub fn step(&self) -> protocol::Result<()> {
        if self.shared.interrupt.is_on() { self.poll() } else { Ok(()) }
    }

    #[cold]
    pub(super) fn poll(&self) -> protocol::Result<()> {
        self.host().poll().map(|()| self.shared.interrupt.rest())
    }

    #[inline]
    pub fn meter(&self) -> &'call Meter {
        &self.shared.meter
    }

    /// The function so many calls up from the one under way.
    pub fn caller(&self, level: c_int) -> Option<Frame> {
        // SAFETY: zeros are a valid record. Luau fills it with null or C strings that outlive this block.
        unsafe {
            let mut record: ffi::lua_Debug = mem::zeroed();
            let text =
                |text: *const c_char| if text.is_null() { "?".into() } else { CStr::from_ptr(text).to_string_lossy() };
            (ffi::lua_getinfo(self.state, level, c"nsl".as_ptr(), &raw mut record) != 0).then(|| Frame {
                name: text(record.name).into(),
                source: text(record.source).into(),
                short_source: text(record.short_src).into(),
                line: record.currentline.try_into().ok(),
            })
        }
    }

    /// The caller chooses a lifetime for which the value stays on the stack.
    #[inline(always)]
    fn read<'any>(&self, at: usize) -> Value<'any> {
        let place = self.place(at);
        match luau!(self; lua_type(place)) {
            ffi::LUA_TSTRING => Value::String(self.string_at(at).unwrap_or_default()),
            ffi::LUA_TNUMBER => Value::Number(luau!(self; lua_tonumber(place))),
            ffi::LUA_TTABLE => Value::Table,
            ffi::LUA_TNIL | ffi::LUA_TNONE => Value::Nil,
            ffi::LUA_TBOOLEAN => Value::Boolean(luau!(self; lua_toboolean(place)) != 0),
            ffi::LUA_TLIGHTUSERDATA => Value::Null,
            ffi::LUA_TFUNCTION => Value::Function,
            ffi::LUA_TTHREAD => Value::Other("thread"),
            _ => Value::Other("userdata"),
        }
    }

    #[inline(always)]
    fn string_at<'any>(&self, at: usize) -> Option<&'any [u8]> {
        let (at, mut len) = (self.place(at), 0);
        let bytes = luau!(self; lua_tolstring(at, &raw mut len));
        // SAFETY: a string neither moves nor changes while it is on the stack, which callers see to.
        (!bytes.is_null()).then(|| unsafe { slice::from_raw_parts(bytes.cast(), len) })
    }

    #[inline(always)]
    fn place(&self, at: usize) -> c_int {
        assert!(at > 0, "places count from 1");
        at.min(self.top + 1) as c_int
    }

    #[inline(always)]
    fn table(&mut self, at: usize) -> c_int {
        let place = self.place(at);
        if at != self.known_table {
            assert!(luau!(self; lua_type(place)) == ffi::LUA_TTABLE, "the value is a table");
            self.known_table = at;
        }
        place
    }

    /// Notes that the next call consumes values.
    #[inline(always)]
    fn spend(&mut self, count: usize) {
        assert!(count <= self.top - self.arguments, "arguments stay on the stack");
        self.top -= count;
        if self.known_table > self.top {
            self.known_table = 0;
        }
    }
}

/// Changing. Tables are read and written without their metamethods.
impl Stack<'_> {
    /// Pushes a value that is not a table or a function.
    #[inline(always)]
    pub fn push<'a>(&mut self, value: impl Into<Value<'a>>) {
        match value.into() {
            Value::String(bytes) => luau!(self, 1; lua_pushlstring_(bytes.as_ptr().cast(), bytes.len())),
            Value::Number(number) => luau!(self, 1; lua_pushnumber(number)),
            Value::Boolean(yes) => luau!(self, 1; lua_pushboolean(yes.into())),
            Value::Null => luau!(self, 1; lua_pushlightuserdata(ptr::null_mut())),
            _ => luau!(self, 1; lua_pushnil()),
        }
    }

    #[inline]
    pub fn push_copy(&mut self, at: usize) {
        let at = self.place(at);
        luau!(self, 1; lua_pushvalue(at));
    }

    /// Returns the table's place. The sizes are hints.
    #[inline]
    pub fn push_table(&mut self, elements: usize, fields: usize) -> usize {
        let hint = |size: usize| size.min(1 << 20) as c_int;
        luau!(self, 1; lua_createtable(hint(elements), hint(fields)));
        self.known_table = self.top;
        self.top
    }

    pub fn push_globals(&mut self) -> usize {
        luau!(self, 1; lua_pushvalue(ffi::LUA_GLOBALSINDEX));
        self.top
    }

    /// Replaces the value at the top with a function that has it as its `push_companion`.
    pub fn push_native(&mut self, name: &'static CStr, native: Native) {
        self.push_closure(name, native as *mut c_void, callbacks::call_native);
    }

    /// Replaces one of Luau's string functions at the top with one that runs `adapter` first.
    pub fn push_adapted(&mut self, name: &'static CStr, adapter: Adapter) {
        assert!(luau!(self; lua_iscfunction(-1)) != 0, "the value is one of Luau's functions");
        self.push_closure(name, adapter as *mut c_void, callbacks::call_adapted);
    }

    fn push_closure(&mut self, name: &'static CStr, function: *mut c_void, entry: ffi::lua_CFunction) {
        self.spend(1);
        luau!(self; lua_pushlightuserdata(function));
        luau!(self, 1; lua_pushcclosured(entry, name.as_ptr(), 2));
    }

    #[inline]
    pub fn push_companion(&mut self) -> usize {
        luau!(self, 1; lua_pushvalue(ffi::lua_upvalueindex(1)));
        self.top
    }

    /// Pushes a chunk as a function whose globals are in a table. Those that exist now are looked up once and for all,
    /// if the table is [constant](Self::set_constant).
    pub fn push_chunk(&mut self, name: &CStr, code: &Bytecode, globals: usize) -> Result<()> {
        let (globals, code) = (self.table(globals), code.as_bytes());
        let status = luau!(self, 1; luau_load(name.as_ptr(), code.as_ptr().cast(), code.len(), globals));
        if status == 0 { Ok(()) } else { Err(Fault::Raised) }
    }

    #[inline]
    pub fn push_held(&mut self, handle: &Handle) -> usize {
        luau!(self, 1; lua_rawgeti_(ffi::LUA_REGISTRYINDEX, handle.id));
        self.top
    }

    pub fn hold(&mut self, at: usize) -> Handle {
        let at = self.place(at);
        Handle { id: luau!(self; lua_ref(at)), release: self.shared.release.clone() }
    }

    #[inline]
    pub fn pop(&mut self, count: usize) {
        self.spend(count);
        luau!(self; lua_settop(self.top as c_int));
    }

    /// Moves the value at the top down to a place, and those above that up.
    pub fn insert(&mut self, at: usize) {
        assert!((self.arguments + 1..=self.top).contains(&at), "arguments stay in their places");
        self.known_table = 0;
        luau!(self; lua_insert(at as c_int));
    }

    /// Says whether it is other than nil.
    #[inline]
    pub fn push_element(&mut self, table: usize, index: usize) -> bool {
        let table = self.table(table);
        luau!(self, 1; lua_rawgeti_(table, index as c_int)) != ffi::LUA_TNIL
    }

    #[inline]
    pub fn push_field(&mut self, table: usize, name: &CStr) -> Value<'_> {
        let table = self.table(table);
        luau!(self, 1; lua_rawgetfield(table, name.as_ptr()));
        self.get(self.top)
    }

    /// Pushes the next key and its value, if there is one. A cursor starts at 0.
    #[inline]
    pub fn push_next(&mut self, table: usize, cursor: &mut u32) -> bool {
        let (table, from) = (self.table(table), (*cursor).min(c_int::MAX as u32) as c_int);
        let Ok(next) = u32::try_from(luau!(self; lua_rawiter(table, from))) else { return false };
        (*cursor, self.top) = (next, self.top + 2);
        true
    }

    /// Pops a value into a table.
    #[inline]
    pub fn set_element(&mut self, table: usize, index: usize) {
        let table = self.table(table);
        self.spend(1);
        luau!(self; lua_rawseti_(table, index as c_int));
    }

    #[inline]
    pub fn set_field(&mut self, table: usize, name: &CStr) {
        let table = self.table(table);
        self.spend(1);
        luau!(self; lua_rawsetfield(table, name.as_ptr()));
    }

    /// Pops a value, and the key below it.
    #[inline]
    pub fn set_entry(&mut self, table: usize) {
        let table = self.table(table);
        self.spend(2);
        luau!(self; lua_rawset(table));
    }

    /// Returns its place, or pushes nothing.
    #[inline]
    pub fn push_metatable(&mut self, at: usize) -> Option<usize> {
        let at = self.place(at);
        (luau!(self; lua_getmetatable(at)) != 0).then(|| self.top += 1).map(|()| self.top)
    }

    /// Pops a table, and makes it the metatable of another.
    pub fn set_metatable(&mut self, table: usize) {
        let (table, _) = (self.table(table), self.table(self.top));
        self.spend(1);
        luau!(self; lua_setmetatable(table));
    }

    #[inline]
    pub fn set_readonly(&mut self, table: usize, yes: bool) {
        let table = self.table(table);
        luau!(self; lua_setreadonly(table, yes.into()));
    }

    /// Lets code whose globals are in the table use what it looked up as it was loaded.
    pub fn set_constant(&mut self, table: usize, yes: bool) {
        let table = self.table(table);
        luau!(self; lua_setsafeenv(table, yes.into()));
    }

    /// Replaces a function and the arguments above it with its results, or fails with the error in their place.
    /// A handler is a function further down, which is given the error while its callers can still be seen.
    #[inline]
    pub fn call(&mut self, function: usize, handler: Option<usize>) -> Result<()> {
        let arguments = self.top.checked_sub(function).expect("the function is on the stack");
        let handler = handler.filter(|&handler| handler < function).unwrap_or(0) as c_int;
        self.spend(arguments + 1);
        let status = luau!(self; lua_pcall(arguments as c_int, ffi::LUA_MULTRET, handler));
        self.top = luau!(self; lua_gettop()) as usize;
        if status == ffi::LUA_OK { Ok(()) } else { Err(Fault::Raised) }
    }

    pub fn bytes_in_values(&self) -> usize {
        luau!(self; lua_totalbytes(-1))
    }

    pub fn collect_garbage(&mut self) {
        luau!(self; lua_gc(ffi::LUA_GCCOLLECT, 0));
    }
}
