//! The memory.

use super::{Report, Sources, Value};
use crate::keyspace::reclamation;
use crate::memory;

pub fn memory(report: &mut Report, Sources { engine, db, used_memory, .. }: &mut Sources) {
    let (used, resident, peak) = (*used_memory, memory::resident(), memory::peak());
    report.add_size("used_memory", used);
    report.add_size("used_memory_rss", resident);
    report.add_size("used_memory_peak", peak);
    report.add("used_memory_peak_perc", format_args!("{:.2}%", 100.0 * used as f64 / peak as f64));
    let overhead = engine.memory_overhead().min(used);
    report.add("used_memory_overhead", overhead);
    report.add("used_memory_startup", engine.startup_memory);
    report.add("used_memory_dataset", used - overhead);
    #[cfg(target_os = "linux")]
    if let Ok(system) = nix::sys::sysinfo::sysinfo() {
        report.add_size("total_system_memory", system.ram_total() as usize);
    }
    let scripts = engine.scripts.figures();
    report.add_size("used_memory_lua", scripts.script_heap);
    report.add("used_memory_vm_eval", scripts.script_heap);
    report.add("used_memory_scripts_eval", scripts.script_bytes);
    report.add("number_of_cached_scripts", scripts.scripts);
    report.add("number_of_functions", scripts.functions);
    report.add("number_of_libraries", scripts.libraries);
    report.add("used_memory_vm_functions", scripts.function_heap);
    report.add_size("used_memory_vm_total", scripts.script_heap + scripts.function_heap);
    report.add("used_memory_functions", scripts.library_bytes);
    report.add_size("used_memory_scripts", scripts.script_bytes + scripts.library_bytes);
    report.add_size("maxmemory", db.config().maxmemory);
    report.add("maxmemory_policy", db.config().maxmemory_policy.name());
    report.add("mem_fragmentation_ratio", Value::Real(resident as f64 / used as f64, 2));
    report.add("mem_fragmentation_bytes", resident as i64 - used as i64);
    report.add("mem_not_counted_for_evict", memory::exempt().min(used));
    report.add("mem_clients_normal", engine.clients.waiting_bytes());
    report.add("mem_allocator", "mimalloc");
    let (waiting, freed) = reclamation();
    report.add("lazyfree_pending_objects", waiting);
    report.add("lazyfreed_objects", freed);
}
