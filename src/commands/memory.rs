//! MEMORY: what keys and the process hold.

use super::prelude::*;
use crate::memory;

const DEFAULT_SAMPLES: usize = 5;
/// A key's share of its table: a bucket of 64 bytes holds about five.
const TABLE_SHARE: usize = 12;
/// A smaller excess than this is not worth a remark.
const NOTABLE_BYTES: usize = 32 << 20;

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "server", categories: 0, rows: &[
    container("memory").doc("", "Shows where the memory goes."),
    row("memory|usage", -3, READONLY, &[key_at(2, RO)], usage)
        .doc("key [SAMPLES count]", "Estimates the bytes that a key holds. With 0 samples it looks at every element."),
    server_row("memory|stats", 2, EXCLUSIVE, stats)
        .doc("", "Reports the server's memory."),
    server_row("memory|doctor", 2, 0, doctor)
        .doc("", "Points out what is unusual about the server's memory."),
    row("memory|malloc-stats", 2, 0, &[], malloc_stats)
        .doc("", "Returns the allocator's own statistics."),
    row("memory|purge", 2, 0, &[], purge)
        .doc("", "Hands free memory back to the system now."),
    help_row("memory|help"),
]};

fn usage(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, mut samples) = (args.key()?, DEFAULT_SAMPLES);
    while args.accept("SAMPLES") {
        samples = match args.int()? {
            0 => usize::MAX,
            count => count.try_into().map_err(|_| Error::SYNTAX)?,
        };
    }
    args.finish()?;
    match db.entry(key, Lookup::Quiet) {
        Some(entry) => reply.count(entry.memory_usage(samples) + TABLE_SHARE),
        None => reply.null(),
    }
    Ok(())
}

fn stats(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    let (used, peak, resident) = (memory::used(), memory::peak(), memory::resident());
    let keys: usize = context.db.databases_in_use().map(|index| context.db.within(index, |db| db.key_count())).sum();
    let (startup, overhead) = (context.engine.startup_memory, context.engine.memory_overhead().min(used));
    reply.map(12);
    reply.field("peak.allocated").count(peak);
    reply.field("total.allocated").count(used);
    reply.field("startup.allocated").count(startup);
    reply.field("clients.normal").count(context.engine.clients.waiting_bytes());
    reply.field("overhead.total").count(overhead);
    reply.field("keys.count").count(keys);
    reply.field("keys.bytes-per-key").count(used.saturating_sub(startup).checked_div(keys).unwrap_or(0));
    reply.field("dataset.bytes").count(used - overhead);
    reply
        .field("dataset.percentage")
        .double(100.0 * (used - overhead) as f64 / used.saturating_sub(startup).max(1) as f64);
    reply.field("peak.percentage").double(100.0 * used as f64 / peak as f64);
    reply.field("fragmentation").double(resident as f64 / used as f64);
    reply.field("fragmentation.bytes").int(resident as i64 - used as i64);
    Ok(())
}

fn doctor(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    let used = memory::used();
    let findings = [
        (memory::peak().saturating_sub(used), "more were once in use than are now"),
        (memory::resident().saturating_sub(used), "are resident but not in use: deleted keys have left gaps in pages"),
        (context.engine.clients.waiting_bytes(), "wait in clients' buffers: see qbuf and omem in CLIENT LIST"),
    ];
    let notable = findings.iter().filter(|(bytes, _)| *bytes > NOTABLE_BYTES.max(used / 2));
    let report: String = notable.map(|(bytes, finding)| format!("{} MB {finding}.\n", bytes >> 20)).collect();
    reply.verbatim(if report.is_empty() { "Nothing is unusual about the server's memory.\n" } else { &report });
    Ok(())
}

fn malloc_stats(_: &mut Db, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.verbatim(memory::allocator_report());
    Ok(())
}

fn purge(_: &mut Db, _: &mut Args, reply: &mut Reply) -> Result<()> {
    memory::announce_release();
    memory::release();
    reply.ok();
    Ok(())
}
