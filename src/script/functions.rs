//! Function libraries: loading them, and the set that is stored with the data.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::bytecode::Bytecode;
use super::flags::split_first_line;
use super::library::{self, Function, is_name};
use super::sandbox::{self, Kind, Sandbox};
use super::vm::{Meter, Stack};
use super::{Call, Host};
use crate::config::Config;
use crate::protocol::{Error, Reply, Result};
use crate::text::words;

const BAD_METADATA: Error = Error::new("ERR Invalid library metadata");
const BAD_NAME: Error = Error::new(
    "ERR Library names can only contain letters, numbers, or underscores(_) and must be at least one character long",
);

pub struct Functions {
    sandbox: Sandbox,
    libraries: BTreeMap<String, Library>,
    /// In lower case.
    by_name: HashMap<Box<[u8]>, Arc<Function>>,
    /// Of the libraries' sources.
    pub(super) bytes: usize,
}

pub struct Library {
    pub name: String,
    pub source: Arc<[u8]>,
    pub functions: Vec<Arc<Function>>,
}

/// What becomes of the libraries that are there when others are added.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Append,
    Replace,
    Flush,
}

impl Functions {
    pub(super) fn new(meter: Arc<Meter>, config: &Config) -> Functions {
        let sandbox = Sandbox::new(Kind::Function, meter, config);
        Functions { sandbox, libraries: BTreeMap::new(), by_name: HashMap::default(), bytes: 0 }
    }

    pub fn libraries(&self) -> impl ExactSizeIterator<Item = &Library> {
        self.libraries.values()
    }

    pub(super) fn len(&self) -> usize {
        self.by_name.len()
    }

    pub fn contains(&self, library: &str) -> bool {
        self.libraries.contains_key(library)
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<Arc<Function>> {
        let lower_case: SmallVec<[u8; 64]> = name.iter().map(u8::to_ascii_lowercase).collect();
        self.by_name.get(&*lower_case).cloned()
    }

    #[inline]
    pub fn run(&mut self, function: &Function, call: &Call, host: &mut dyn Host, reply: &mut Reply) -> Result<()> {
        self.sandbox.run(&function.code, call, host, reply)
    }

    /// Runs a library's source, within `limit` bytes, to learn its functions. They are of no use before `install`.
    pub fn load(&mut self, source: &[u8], host: &mut dyn Host, limit: usize) -> Result<Library> {
        const CHUNK: &std::ffi::CStr = c"@user_function";
        const LEAD: &str = "ERR Error compiling function: ";
        let (name, body) = read_metadata(source)?;
        let bytecode = Bytecode::compile(body, CHUNK).map_err(|message| format!("{LEAD}{message}"))?;
        self.sandbox.release();
        let functions =
            self.sandbox.enter(host, limit.saturating_sub(self.bytes + source.len()), |stack, fixtures| {
                // The library's globals are a window, first on the loader's few and afterwards on all.
                let (all, few) = (stack.push_held(&fixtures.globals), library::open_for_loading(stack));
                sandbox::protect(stack, few);
                let (window, metatable) = (stack.push_table(0, 0), stack.push_table(0, 1));
                stack.push_copy(metatable);
                stack.set_metatable(window);
                stack.set_readonly(window, true);
                let show = |stack: &mut Stack, globals| {
                    stack.set_readonly(metatable, false);
                    stack.push_copy(globals);
                    stack.set_field(metatable, c"__index");
                    stack.set_readonly(metatable, true);
                    stack.set_constant(window, globals == all);
                };
                show(stack, all);
                stack.push_chunk(CHUNK, &bytecode, window).map_err(|_| sandbox::failure(stack, LEAD))?;
                show(stack, few);
                stack.scratch().registered = Some(BTreeMap::new());
                let outcome = stack.call(stack.top(), None);
                let registered = stack.scratch().registered.take().unwrap_or_default();
                outcome.map_err(|_| sandbox::failure(stack, "ERR Error registering functions: "))?;
                show(stack, all);
                Ok(registered.into_values().map(Arc::new).collect::<Vec<_>>())
            })?;
        if functions.is_empty() {
            return Err(Error::new("ERR No functions registered"));
        }
        Ok(Library { name, source: source.into(), functions })
    }

    /// Adds all of the libraries, or none.
    pub fn install(&mut self, libraries: Vec<Library>, policy: Policy) -> Result<()> {
        let (mut new_libraries, mut freed, mut taken) = (HashSet::default(), HashSet::default(), HashSet::default());
        for library in &libraries {
            let old = self.libraries.get(&library.name);
            if !new_libraries.insert(&library.name) || old.is_some() && policy == Policy::Append {
                return Err(format!("ERR Library {} already exists", library.name).into());
            }
            freed.extend(old.into_iter().flat_map(|old| &old.functions).map(|function| key(function)));
        }
        for function in libraries.iter().flat_map(|library| &library.functions) {
            let key = key(function);
            let stays = policy != Policy::Flush && self.by_name.contains_key(&key) && !freed.contains(&key);
            if stays || !taken.insert(key) {
                return Err(format!("ERR Function {} already exists", function.name).into());
            }
        }
        if policy == Policy::Flush {
            (self.libraries, self.by_name, self.bytes) = Default::default();
        }
        libraries.iter().for_each(|library| _ = self.remove(&library.name));
        for library in libraries {
            self.by_name.extend(library.functions.iter().map(|function| (key(function), Arc::clone(function))));
            self.bytes += library.source.len();
            self.libraries.insert(library.name.clone(), library);
        }
        self.sandbox.release();
        Ok(())
    }

    /// Says whether there was such a library.
    pub fn delete(&mut self, name: &[u8]) -> bool {
        let was_there = str::from_utf8(name).is_ok_and(|name| self.remove(name));
        self.sandbox.collect_garbage();
        was_there
    }

    fn remove(&mut self, name: &str) -> bool {
        let Some(library) = self.libraries.remove(name) else { return false };
        library.functions.iter().for_each(|function| _ = self.by_name.remove(&key(function)));
        self.bytes -= library.source.len();
        true
    }
}

fn key(function: &Function) -> Box<[u8]> {
    function.name.as_bytes().to_ascii_lowercase().into()
}

/// A library's name, from its first line, and its Lua.
pub fn read_metadata(source: &[u8]) -> Result<(String, &[u8])> {
    if !source.starts_with(b"#!") {
        return Err(Error::new("ERR Missing library metadata"));
    }
    let (line, body) = split_first_line(source).ok_or(BAD_METADATA)?;
    let (words, mut name) = (words::split(line).ok_or(BAD_METADATA)?, None);
    for word in &words[1..] {
        let Some((_, value)) = word.split_at_checked(5).filter(|(key, _)| key.eq_ignore_ascii_case(b"name=")) else {
            return Err(Error::join(&[b"ERR Invalid metadata value given: ", word]));
        };
        if name.replace(value).is_some() {
            return Err(Error::new("ERR Invalid metadata value, name argument was given multiple times"));
        }
    }
    let name = name.ok_or(Error::new("ERR Library name was not given"))?;
    let (name, engine) = (str::from_utf8(name).ok().filter(|name| is_name(name)).ok_or(BAD_NAME)?, &words[0][2..]);
    if !engine.eq_ignore_ascii_case(b"lua") {
        return Err(Error::join(&[b"ERR Engine '", engine, b"' not found"]));
    }
    Ok((name.into(), body))
}
