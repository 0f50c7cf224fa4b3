//! The server's scripts and functions. Each kind has a Lua state of its own, made when it is first needed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::vm::Meter;
use super::{Cache, Functions, Policy, Unattended};
use crate::config::Config;
use crate::protocol::Result;

/// All but `figures` is for exclusive work, so the locks are never contended.
#[derive(Default)]
pub struct Scripts {
    cache: Mutex<Option<Cache>>,
    functions: Mutex<Option<Functions>>,
    /// Apart from the states, so that they can be read while a script runs.
    figures: Mutex<Figures>,
    meters: Mutex<[Arc<Meter>; 2]>,
}

#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub scripts: usize,
    pub script_bytes: usize,
    pub script_heap: usize,
    pub evicted_scripts: u64,
    pub libraries: usize,
    pub functions: usize,
    pub library_bytes: usize,
    pub function_heap: usize,
}

impl Scripts {
    /// To add to it, use `change_cache`.
    #[inline]
    pub fn cache(&self, config: &Config) -> MappedMutexGuard<'_, Cache> {
        MutexGuard::map(self.cache.lock(), |cache| cache.get_or_insert_with(|| Cache::new(self.new_meter(0), config)))
    }

    /// To add or remove any, use `change_functions`.
    #[inline]
    pub fn functions(&self, config: &Config) -> MappedMutexGuard<'_, Functions> {
        let new = || Functions::new(self.new_meter(1), config);
        MutexGuard::map(self.functions.lock(), |functions| functions.get_or_insert_with(new))
    }

    pub fn change_cache<R>(&self, cache: &mut Cache, change: impl FnOnce(&mut Cache) -> R) -> R {
        let outcome = change(cache);
        let mut figures = self.figures.lock();
        (figures.scripts, figures.script_bytes) = (cache.len(), cache.bytes);
        figures.evicted_scripts += std::mem::take(&mut cache.evictions);
        outcome
    }

    pub fn change_functions<R>(&self, config: &Config, change: impl FnOnce(&mut Functions) -> R) -> R {
        let mut functions = self.functions(config);
        let outcome = change(&mut functions);
        let mut figures = self.figures.lock();
        (figures.libraries, figures.functions) = (functions.libraries().len(), functions.len());
        figures.library_bytes = functions.bytes;
        outcome
    }

    /// Returns what there was, which may take long to drop.
    pub fn flush_cache(&self) -> impl Send + use<> {
        let mut figures = self.figures.lock();
        (figures.scripts, figures.script_bytes) = (0, 0);
        self.new_meter(0);
        self.cache.lock().take()
    }

    /// As `flush_cache`.
    pub fn flush_functions(&self) -> impl Send + use<> {
        let mut figures = self.figures.lock();
        (figures.libraries, figures.functions, figures.library_bytes) = (0, 0, 0);
        self.new_meter(1);
        self.functions.lock().take()
    }

    /// The source of each library, for a snapshot.
    pub fn library_sources(&self) -> Vec<Arc<[u8]>> {
        let functions = self.functions.lock();
        functions.iter().flat_map(Functions::libraries).map(|library| Arc::clone(&library.source)).collect()
    }

    /// Replaces the libraries with those of a snapshot. They have been loaded before, so no limit applies.
    pub fn restore_libraries(&self, sources: &[&[u8]], config: &Config) -> Result<()> {
        if sources.is_empty() {
            drop(self.flush_functions());
            return Ok(());
        }
        self.change_functions(config, |functions| {
            let libraries = sources.iter().map(|source| functions.load(source, &mut Unattended, usize::MAX));
            let libraries = libraries.collect::<Result<_>>()?;
            functions.install(libraries, Policy::Flush)
        })
    }

    pub fn figures(&self) -> Figures {
        let [script_heap, function_heap] = self.meters.lock().each_ref().map(|meter| meter.in_values.load(Relaxed));
        Figures { script_heap, function_heap, ..*self.figures.lock() }
    }

    pub fn reset_figures(&self) {
        self.figures.lock().evicted_scripts = 0;
    }

    fn new_meter(&self, index: usize) -> Arc<Meter> {
        let meter = Arc::<Meter>::default();
        self.meters.lock()[index] = Arc::clone(&meter);
        meter
    }
}
