//! The scripts that EVAL and SCRIPT LOAD have compiled.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;

use super::bytecode::Bytecode;
use super::library::digest;
use super::sandbox::{self, Kind, Sandbox};
use super::value::Value;
use super::vm::{Handle, Meter};
use super::{Call, Digest, Flags, Host, Unattended};
use crate::config::Config;
use crate::protocol::{Error, Reply, Result};

/// Of the scripts that only EVAL has brought, this many are kept: those that ran last.
const MAX_EVICTABLE: usize = 500;
/// The cache may take one part in this many of `script-memory-limit`.
const SHARE_OF_MEMORY: usize = 4;
const FULL: Error = Error::new("OOM the script cache is full. Use SCRIPT FLUSH, or raise script-memory-limit.");

pub struct Cache {
    sandbox: Sandbox,
    scripts: Slab<Script>,
    by_digest: HashMap<Digest, usize>,
    /// Saves EVAL from computing a digest.
    by_source: HashMap<Arc<[u8]>, usize>,
    /// Each with a use that may no longer be its last.
    evictable: BinaryHeap<Reverse<(u64, usize)>>,
    uses: u64,
    pub(super) bytes: usize,
    pub(super) evictions: u64,
}

struct Script {
    digest: Digest,
    source: Arc<[u8]>,
    flags: Flags,
    code: Handle,
    bytes: usize,
    last_use: u64,
}

/// A script's place in the cache, until the next is added.
#[derive(Clone, Copy)]
pub struct ScriptId(usize);

impl Cache {
    pub(super) fn new(meter: Arc<Meter>, config: &Config) -> Cache {
        let (scripts, by_digest, by_source, evictable) = Default::default();
        let sandbox = Sandbox::new(Kind::Script, meter, config);
        Cache { sandbox, scripts, by_digest, by_source, evictable, uses: 0, bytes: 0, evictions: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.scripts.len()
    }

    #[inline]
    pub fn find(&self, digest: &[u8]) -> Option<ScriptId> {
        let mut digest = Digest::try_from(digest).ok()?;
        digest.make_ascii_lowercase();
        self.by_digest.get(&digest).copied().map(ScriptId)
    }

    #[inline]
    pub fn find_source(&self, source: &[u8]) -> Option<ScriptId> {
        self.by_source.get(source).copied().map(ScriptId)
    }

    /// Compiles a script that is not in the cache.
    pub fn add(&mut self, source: &[u8], config: &Config) -> Result<ScriptId> {
        const CHUNK: &std::ffi::CStr = c"@user_script";
        const LEAD: &str = "ERR Error compiling script (new function): ";
        let (flags, body) = Flags::of_script(source)?;
        let bytecode = Bytecode::compile(body, CHUNK).map_err(|message| format!("{LEAD}{message}"))?;
        let bytes = source.len() + bytecode.as_bytes().len() + 2 * size_of::<Script>();
        let room = (config.script_memory_limit / SHARE_OF_MEMORY).checked_sub(bytes).ok_or(FULL)?;
        while self.evictable.len() >= MAX_EVICTABLE || self.bytes > room {
            self.evict()?;
        }
        let code = self.sandbox.enter(&mut Unattended, config.script_memory_limit, |stack, fixtures| {
            // Or else the script would be bound to the last one's.
            fixtures.set_inputs(stack, [Value::Nil; 2], |stack, nil| stack.push(nil));
            let globals = stack.push_held(&fixtures.globals);
            stack.push_chunk(CHUNK, &bytecode, globals).map_err(|_| sandbox::failure(stack, LEAD))?;
            Ok(stack.hold(stack.top()))
        })?;
        let (digest, source) = (digest(source), Arc::from(source));
        let id = self.scripts.insert(Script {
            digest,
            source: Arc::clone(&source),
            flags,
            code,
            bytes,
            last_use: self.uses,
        });
        self.by_digest.insert(digest, id);
        self.by_source.insert(source, id);
        self.evictable.push(Reverse((self.uses, id)));
        self.bytes += bytes;
        Ok(ScriptId(id))
    }

    /// Keeps a script until the cache is flushed.
    pub fn pin(&mut self, id: ScriptId) {
        self.evictable.retain(|&Reverse((_, other))| other != id.0);
    }

    #[inline]
    pub fn describe(&self, id: ScriptId) -> (Digest, Flags) {
        (self.scripts[id.0].digest, self.scripts[id.0].flags)
    }

    #[inline]
    pub fn run(&mut self, id: ScriptId, call: &Call, host: &mut dyn Host, reply: &mut Reply) -> Result<()> {
        self.uses += 1;
        self.scripts[id.0].last_use = self.uses;
        self.sandbox.run(&self.scripts[id.0].code, call, host, reply)
    }

    fn evict(&mut self) -> Result<()> {
        let oldest = loop {
            let Reverse((noted_use, id)) = self.evictable.pop().ok_or(FULL)?;
            match self.scripts[id].last_use {
                last_use if last_use == noted_use => break id,
                last_use => self.evictable.push(Reverse((last_use, id))),
            }
        };
        let Script { digest, source, bytes, .. } = self.scripts.remove(oldest);
        self.by_digest.remove(&digest);
        self.by_source.remove(&source);
        (self.bytes, self.evictions) = (self.bytes - bytes, self.evictions + 1);
        self.sandbox.release();
        Ok(())
    }
}
