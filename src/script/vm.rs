//! A safe interface to one Luau state: its stack, its memory and its interrupts.
//!
//! This uses mlua's raw bindings. Its handles cost a protected call and a registry slot for each value, which is more
//! than a whole short script takes. Luau raises errors as C++ exceptions, so any method of [`Stack`] may unwind, and a
//! stack exists only inside a protected call. Luau grows the stack by itself when something is pushed.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell, RefMut};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::{mem, ptr, slice};

use mlua::ffi::{self, lua_State};

use super::fault::{Fault, Result};
use super::value::{self, Value};
use super::{Host, Scratch};

/// The host is polled once in this many calls, returns, turns of a loop or steps of a pattern match.
const POLL_INTERVAL: u32 = 512;
const ALIGN: usize = 16;

thread_local! {
    /// The interrupts until the next poll. Every turn of a loop pays for reaching it, so it is not in `Shared`.
    static COUNTDOWN: Cell<u32> = const { Cell::new(0) };
}

pub struct Vm {
    state: *mut lua_State,
    shared: Rc<Shared>,
    released: Receiver<c_int>,
}

// SAFETY: a state belongs to no thread, and nothing outside the `Vm` refers to it or to `shared`.
unsafe impl Send for Vm {}

/// What Luau's callbacks reach.
struct Shared {
    meter: Arc<Meter>,
    scratch: RefCell<Scratch>,
    /// The `Job` of the call of `Vm::enter` that is under way.
    job: Cell<*const c_void>,
    release: Sender<c_int>,
}

struct Job<'a> {
    host: RefCell<&'a mut dyn Host>,
    work: RefCell<&'a mut dyn FnMut(&mut Stack)>,
}

/// The bytes that a state holds, and may hold. Only the thread that runs it writes these.
#[derive(Default)]
pub struct Meter {
    pub used: AtomicUsize,
    pub limit: AtomicUsize,
    /// What its values took when it last ran. The rest of `used` is room in their pages.
    pub in_values: AtomicUsize,
}

/// Keeps a value of one state alive.
pub struct Handle {
    id: c_int,
    release: Sender<c_int>,
}

/// Made only by the compiler. Luau trusts bytecode, so it must never come from outside.
pub struct Bytecode(Vec<u8>);

/// A function that scripts can call. It says how many of the values at the top of its stack it returns.
pub type Native = fn(&mut Stack) -> Result<usize>;

/// One call's part of the stack. Places count from 1, and those beyond the top hold nil. The arguments are never
/// removed, so their strings can be borrowed for the whole call.
pub struct Stack<'call> {
    state: *mut lua_State,
    shared: &'call Shared,
    arguments: usize,
    top: usize,
}

impl Vm {
    /// A state with Luau's libraries that have a counterpart in Lua 5.1.
    pub fn new(meter: Arc<Meter>) -> Vm {
        let (release, released) = mpsc::channel();
        let (scratch, job) = (RefCell::default(), Cell::new(ptr::null()));
        meter.limit.store(usize::MAX, Relaxed);
        let shared = Rc::new(Shared { meter, scratch, job, release });
        // SAFETY: `shared` outlives the state. There is no limit on memory yet, so nothing here raises an error.
        unsafe {
            let state = ffi::lua_newstate(allocate, Arc::as_ptr(&shared.meter).cast_mut().cast());
            assert!(!state.is_null(), "there is memory for a Lua state");
            (*ffi::lua_callbacks(state)).userdata = Rc::as_ptr(&shared).cast_mut().cast();
            (*ffi::lua_callbacks(state)).interrupt = Some(interrupt);
            use ffi::{luaopen_base, luaopen_coroutine, luaopen_math, luaopen_os, luaopen_string, luaopen_table};
            for open in [luaopen_base, luaopen_coroutine, luaopen_math, luaopen_os, luaopen_string, luaopen_table] {
                ffi::lua_pushcfunction(state, open);
                ffi::lua_call(state, 0, 0);
            }
            ffi::lua_pushcfunction(state, do_job);
            Vm { state, shared, released }
        }
    }

    /// Does `work` in a protected call. `None` if an error escaped it, which takes running out of memory or stack.
    #[inline]
    pub fn enter<R>(&mut self, host: &mut dyn Host, mut work: impl FnMut(&mut Stack) -> R) -> Option<R> {
        let mut outcome = None;
        let mut work = |stack: &mut Stack| outcome = Some(work(stack));
        let job = Job { host: RefCell::new(host), work: RefCell::new(&mut work) };
        self.shared.job.set((&raw const job).cast());
        COUNTDOWN.set(POLL_INTERVAL);
        // SAFETY: the stack holds `do_job` and has room for a copy. `job` outlives the call, and only it runs callbacks.
        unsafe {
            ffi::lua_pushvalue(self.state, 1);
            if ffi::lua_pcall(self.state, 0, 0, 0) != ffi::LUA_OK {
                ffi::lua_settop(self.state, 1);
            }
            self.shared.meter.in_values.store(ffi::lua_totalbytes(self.state, -1), Relaxed);
        }
        outcome
    }

    /// Lets go of the values whose handles were dropped.
    pub fn release(&mut self) {
        // SAFETY: each number came from `lua_ref` on this state, and is sent once. This allocates nothing.
        self.released.try_iter().for_each(|id| _ = unsafe { ffi::lua_unref(self.state, id) });
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        // SAFETY: no call is under way, and the state is not used again.
        unsafe { ffi::lua_close(self.state) }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // If the state is gone, so is the value.
        let _ = self.release.send(self.id);
    }
}

impl Bytecode {
    /// The error starts with the number of the line.
    pub fn compile(source: &[u8]) -> Result<Bytecode, String> {
        // As a built-in it would be looked up after its argument, and a loading library told of the wrong missing name.
        let compiler = mlua::chunk::Compiler::new().add_disabled_builtin("getmetatable");
        compiler.compile(source).map(Bytecode).map_err(|error| match error {
            mlua::Error::SyntaxError { message, .. } => message,
            other => other.to_string(),
        })
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }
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
        self.shared.host()
    }

    #[inline]
    pub fn scratch(&self) -> RefMut<'call, Scratch> {
        self.shared.scratch.borrow_mut()
    }

    /// Counts a step of long work in Rust as Luau counts its own, so that others hear BUSY and can kill the script.
    #[inline]
    pub fn step(&self) -> crate::protocol::Result<()> {
        let countdown = COUNTDOWN.get().checked_sub(1);
        COUNTDOWN.set(countdown.map_or_else(|| self.host().poll().map(|()| POLL_INTERVAL), Ok)?);
        Ok(())
    }

    pub fn meter(&self) -> &'call Meter {
        &self.shared.meter
    }

    /// The bytes of a buffer, which only natives can make.
    pub fn buffer(&mut self, at: usize) -> &mut [u8] {
        let (at, mut len) = (self.place(at), 0);
        let bytes = luau!(self; lua_tobuffer(at, &raw mut len));
        assert!(!bytes.is_null(), "the value is a buffer");
        // SAFETY: the buffer stays on the stack, and no Lua runs, while `self` is borrowed.
        unsafe { slice::from_raw_parts_mut(bytes.cast(), len) }
    }

    /// The function so many calls up from the one under way.
    pub fn caller(&self, level: c_int) -> Option<value::Frame> {
        // SAFETY: zeros are a valid record. Luau fills it with null or C strings that outlive this block.
        unsafe {
            let mut record: ffi::lua_Debug = mem::zeroed();
            let text =
                |text: *const c_char| if text.is_null() { "?".into() } else { CStr::from_ptr(text).to_string_lossy() };
            (ffi::lua_getinfo(self.state, level, c"nsl".as_ptr(), &raw mut record) != 0).then(|| value::Frame {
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
    fn table(&self, at: usize) -> c_int {
        let at = self.place(at);
        assert!(luau!(self; lua_type(at)) == ffi::LUA_TTABLE, "the value is a table");
        at
    }

    /// Notes that the next call consumes values.
    #[inline(always)]
    fn spend(&mut self, count: usize) {
        assert!(count <= self.top - self.arguments, "arguments stay on the stack");
        self.top -= count;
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
        let [elements, fields] = [elements, fields].map(|size| size.min(1 << 20) as c_int);
        luau!(self, 1; lua_createtable(elements, fields));
        self.top
    }

    pub fn push_globals(&mut self) -> usize {
        luau!(self, 1; lua_pushvalue(ffi::LUA_GLOBALSINDEX));
        self.top
    }

    pub fn push_buffer(&mut self, len: usize) -> usize {
        luau!(self, 1; lua_newbuffer(len));
        self.top
    }

    /// Replaces the value at the top with a function that has it as its `push_companion`.
    pub fn push_native(&mut self, name: &'static CStr, native: Native) {
        self.push_closure(name, native, call_native);
    }

    /// Replaces one of Luau's string functions at the top with one that runs `adapter` first. The adapter's results,
    /// if it has any, take the place of the arguments.
    pub fn push_adapted(&mut self, name: &'static CStr, adapter: Native) {
        assert!(luau!(self; lua_iscfunction(-1)) != 0, "the value is one of Luau's functions");
        self.push_closure(name, adapter, call_adapted);
    }

    fn push_closure(&mut self, name: &'static CStr, native: Native, entry: ffi::lua_CFunction) {
        self.spend(1);
        luau!(self; lua_pushlightuserdata(native as *mut c_void));
        luau!(self, 1; lua_pushcclosured(entry, name.as_ptr(), 2));
    }

    pub fn push_companion(&mut self) -> usize {
        luau!(self, 1; lua_pushvalue(ffi::lua_upvalueindex(1)));
        self.top
    }

    /// Pushes a chunk as a function whose globals are in a table. Those that exist now are looked up once and for all,
    /// if the table is [constant](Self::set_constant).
    pub fn push_chunk(&mut self, name: &CStr, code: &Bytecode, globals: usize) -> Result<()> {
        let globals = self.table(globals);
        let status = luau!(self, 1; luau_load(name.as_ptr(), code.0.as_ptr().cast(), code.0.len(), globals));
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
        luau!(self; lua_insert(at as c_int));
    }

    #[inline]
    pub fn push_element(&mut self, table: usize, index: usize) -> Value<'_> {
        let table = self.table(table);
        luau!(self, 1; lua_rawgeti_(table, index as c_int));
        self.get(self.top)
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

    /// # Safety
    /// Luau must be calling back, on this thread of the state, and the stack must not outlive that.
    #[inline(always)]
    unsafe fn of(state: *mut lua_State) -> Self {
        // SAFETY: `Vm::new` made the state, and set its user data.
        let (shared, top) =
            unsafe { (&*(*ffi::lua_callbacks(state)).userdata.cast(), ffi::lua_gettop(state) as usize) };
        Stack { state, shared, arguments: top, top }
    }

    #[cold]
    fn raise(&mut self, fault: Fault) -> ! {
        fault.push(self);
        assert!(self.top > 0, "the error is on the stack");
        // SAFETY: a protected call is under way, and Luau's exception may unwind through Rust.
        unsafe { ffi::lua_error(self.state) }
    }
}

impl Shared {
    #[inline]
    fn job(&self) -> &Job<'_> {
        // SAFETY: callbacks run only inside `Vm::enter`, whose job this is. Its references are never replaced.
        unsafe { &*self.job.get().cast() }
    }

    #[inline]
    fn host(&self) -> RefMut<'_, dyn Host + '_> {
        RefMut::map(self.job().host.borrow_mut(), |host| &mut **host)
    }
}

unsafe extern "C-unwind" fn do_job(state: *mut lua_State) -> c_int {
    // SAFETY: Luau is calling.
    let mut stack = unsafe { Stack::of(state) };
    stack.shared.job().work.borrow_mut()(&mut stack);
    0
}

unsafe extern "C-unwind" fn call_native(state: *mut lua_State) -> c_int {
    // SAFETY: Luau is calling a closure from `push_closure`, and scripts have no way to change its upvalues.
    let (mut stack, native) = unsafe {
        let native = ffi::lua_tolightuserdata(state, ffi::lua_upvalueindex(2));
        (Stack::of(state), mem::transmute::<*mut c_void, Native>(native))
    };
    match native(&mut stack) {
        Ok(results) => results.min(stack.top) as c_int,
        Err(fault) => stack.raise(fault),
    }
}

/// Luau's function runs in the adapter's own frame, so that its errors have the script's position.
unsafe extern "C-unwind" fn call_adapted(state: *mut lua_State) -> c_int {
    // SAFETY: Luau is calling a closure from `push_adapted`, whose companion is a C function that reads no upvalue.
    // The adapter has returned, so nothing borrows the arguments that are removed.
    unsafe {
        let results = call_native(state);
        while results > 0 && ffi::lua_gettop(state) > results {
            ffi::lua_remove(state, 1);
        }
        ffi::lua_tocfunction(state, ffi::lua_upvalueindex(1)).expect("it was checked")(state)
    }
}

unsafe extern "C-unwind" fn interrupt(state: *mut lua_State, collector_phase: c_int) {
    match COUNTDOWN.get().checked_sub(1) {
        Some(countdown) => COUNTDOWN.set(countdown),
        // SAFETY: Luau is calling, and allows errors outside the collector.
        None if collector_phase < 0 => unsafe { poll_host(state) },
        None => {}
    }
}

/// Once the host has stopped a script, each interrupt raises the error again, so that `pcall` cannot outlast it.
#[cold]
#[inline(never)]
unsafe fn poll_host(state: *mut lua_State) {
    // SAFETY: Luau is calling.
    let mut stack = unsafe { Stack::of(state) };
    let verdict = stack.host().poll();
    verdict.map_or_else(|error| stack.raise(error.into()), |()| COUNTDOWN.set(POLL_INTERVAL));
}

unsafe extern "C" fn allocate(meter: *mut c_void, block: *mut c_void, old: usize, new: usize) -> *mut c_void {
    // SAFETY: this is the meter from `Vm::new`.
    let meter: &Meter = unsafe { &*meter.cast() };
    let used = (meter.used.load(Relaxed) - old).saturating_add(new);
    if new > old && used > meter.limit.load(Relaxed).min(isize::MAX as usize - ALIGN) {
        return ptr::null_mut();
    }
    // SAFETY: Luau gives back each block with the size that it asked for, and no size overflows a layout.
    let moved = unsafe {
        let layout = |size| Layout::from_size_align_unchecked(size, ALIGN);
        match (block.is_null(), new) {
            (true, 0) => ptr::null_mut(),
            (true, _) => alloc::alloc(layout(new)),
            (false, 0) => (alloc::dealloc(block.cast(), layout(old)), ptr::null_mut()).1,
            (false, _) => alloc::realloc(block.cast(), layout(old), new),
        }
    };
    if new == 0 || !moved.is_null() {
        meter.used.store(used, Relaxed);
    }
    moved.cast()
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
