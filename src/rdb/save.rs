//! Writes a snapshot as a file.

use std::io::{self, ErrorKind, Write};

use super::codes::{VERSION, opcodes};
use super::encode::Encoder;
use super::output::Output;
use crate::REDIS_VERSION;
use crate::collections::entry::Entry;
use crate::collections::table::Item;
use crate::config::Config;
use crate::keyspace::{Frozen, Snapshot, Stamps, Walk};

const LOOKAHEAD: usize = 16;

/// Writes the snapshot to `sink`, which needs no buffer, with `aux` as further AUX fields.
///
/// After each batch, `proceed` is told how many keys are written. If it says no, the error is of the kind
/// `Interrupted`. However this ends, the next snapshot can begin.
pub fn save(
    mut snapshot: Snapshot,
    mut walk: Walk,
    config: &Config,
    aux: &[(String, Vec<u8>)],
    sink: &mut dyn Write,
    proceed: impl FnMut(usize) -> bool,
) -> io::Result<()> {
    let mut encoder = Encoder::new(sink, config);
    write_header(&mut encoder.output, aux);
    if let Err(error) = write_keys(&mut snapshot, &mut walk, &mut encoder, proceed) {
        snapshot.cancel(&mut walk);
        return Err(error);
    }
    encoder.output.byte(opcodes::END);
    encoder.output.finish()
}

fn write_header(output: &mut Output, aux: &[(String, Vec<u8>)]) {
    output.bytes(format!("REDIS{VERSION:04}").as_bytes());
    for (name, value) in [("redis-ver".into(), REDIS_VERSION.into())].iter().chain(aux) {
        if name == super::LIBRARY_FIELD {
            output.byte(opcodes::LIBRARY);
        } else {
            output.byte(opcodes::AUX);
            output.string(name.as_bytes());
        }
        output.string(value);
    }
}

/// Databases take turns, as the snapshot yields their keys. Each gives its sizes the first time.
fn write_keys(
    snapshot: &mut Snapshot,
    walk: &mut Walk,
    encoder: &mut Encoder,
    mut proceed: impl FnMut(usize) -> bool,
) -> io::Result<()> {
    let mut unannounced = std::mem::take(&mut snapshot.databases);
    let stamps = Stamps { config: encoder.config, now: snapshot.moment };
    let (mut batch, mut selected, mut written) = (Vec::new(), None, 0);
    loop {
        let more = snapshot.read(walk, &mut batch);
        written += batch.len();
        let mut entries = batch.drain(..);
        while let Some(Frozen { database, entry }) = entries.next() {
            // What writers have paid may have waited long enough to leave the cache.
            entries.as_slice().get(LOOKAHEAD).into_iter().for_each(|later| later.entry.prefetch());
            let output = &mut encoder.output;
            if selected.replace(database) != Some(database) {
                output.byte(opcodes::SELECT);
                output.count(database);
                if let Some(census) = unannounced.remove(&database) {
                    output.byte(opcodes::SIZES);
                    output.count(census.keys);
                    output.count(census.keys_with_deadline);
                }
            }
            write_attributes(output, &entry, stamps);
            encoder.value(&entry, Some(entry.key()));
        }
        encoder.output.status()?;
        if !proceed(written) {
            return Err(io::Error::new(ErrorKind::Interrupted, "the snapshot was cancelled"));
        } else if !more {
            return Ok(());
        }
    }
}

#[inline]
fn write_attributes(output: &mut Output, entry: &Entry, stamps: Stamps) {
    if let Some(deadline) = entry.deadline() {
        output.byte(opcodes::DEADLINE);
        output.time(deadline.max(0));
    }
    let usage = stamps.usage(entry);
    if let Some(seconds) = usage.idle_seconds {
        output.byte(opcodes::IDLE);
        output.number(seconds);
    }
    if let Some(frequency) = usage.frequency {
        output.bytes(&[opcodes::FREQUENCY, frequency]);
    }
}
