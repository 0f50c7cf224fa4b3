//! Reads a whole file.

use std::io::BufRead;

use super::codes::{self, VALKEY_VERSION, opcodes};
use super::decode::Decoder;
use super::error::{Cause, Error, Result, require, unsupported};
use super::input::Input;
use crate::clock::Millis;
use crate::collections::entry::Entry;
use crate::collections::string::Str;
use crate::config::Config;
use crate::keyspace::{Dataset, DatasetBuilder, Position, Stamps, Usage};

const MAGICS: [&[u8]; 2] = [b"REDIS", b"VALKEY"];
const FIRST_WITH_CHECKSUM: u16 = 5;
/// Progress is reported after this many bytes.
const REPORT_STEP: u64 = 1 << 20;

/// What a file says besides its keys.
#[derive(Debug, Default)]
pub struct Summary {
    /// The AUX fields in the file's order, each a name and a value.
    pub aux: Vec<(Vec<u8>, Vec<u8>)>,
    pub keys: usize,
    /// The file's length up to the end of its checksum.
    pub bytes: u64,
    /// As stored. Zero means that the writer computed none.
    pub checksum: u64,
}

impl Summary {
    /// Where the data stands in a primary's stream.
    pub fn position(&self) -> Option<Position> {
        Position::from_fields(|name| self.aux(name))
    }

    pub fn aux(&self, name: &str) -> Option<&[u8]> {
        self.aux.iter().find(|(other, _)| other == name.as_bytes()).map(|(_, value)| &**value)
    }
}

/// Whether data that starts with these bytes is meant as an RDB file.
pub fn is_rdb(start: &[u8]) -> bool {
    MAGICS.iter().any(|magic| start.starts_with(magic))
}

/// Reads a file into a dataset for [`Db::install`](crate::keyspace::Db::install), overdue keys and fields included.
/// It consumes exactly the file's bytes, and tells `progress` now and then how many it has read.
pub fn load(
    source: &mut dyn BufRead,
    config: &Config,
    now: Millis,
    progress: impl FnMut(u64),
) -> Result<(Dataset, Summary), Error> {
    read(source, config, now, progress, |entry| entry)
}

/// Finds every fault that [`load`] would, in the memory that the names of the keys take.
pub fn check(source: &mut dyn BufRead, config: &Config) -> Result<Summary, Error> {
    read(source, config, 0, drop, |entry| Str::entry(entry.key(), b"", None)).map(|(_, summary)| summary)
}

/// The AUX fields that a file starts with, as far as they can be read.
pub fn header(source: &mut dyn BufRead, config: &Config) -> Summary {
    let mut file = File::new(source, config);
    let mut outcome = file.header();
    while outcome.is_ok()
        && let Ok(opcode @ (opcodes::AUX | opcodes::LIBRARY)) = file.decoder.input.byte()
    {
        outcome = file.between_keys(opcode);
    }
    file.summary
}

fn read(
    source: &mut dyn BufRead,
    config: &Config,
    now: Millis,
    mut progress: impl FnMut(u64),
    keep: impl Fn(Entry) -> Entry,
) -> Result<(Dataset, Summary), Error> {
    let mut file = File::new(source, config);
    let (mut builder, mut reported) = (DatasetBuilder::default(), 0);
    file.header().map_err(|cause| file.error(cause))?;
    while let Some((entry, usage)) = file.next_key().map_err(|cause| file.error(cause))? {
        Stamps { config, now }.set_usage(&entry, usage);
        builder.add(file.database, keep(entry));
        if file.decoder.input.offset() - reported >= REPORT_STEP {
            reported = file.decoder.input.offset();
            progress(reported);
        }
    }
    file.trailer().map_err(|cause| file.error(cause))?;
    let repeated = |key| Error { key: Some(key), ..file.error(Cause::Damaged("a database has the same key twice")) };
    let dataset = builder.build().map_err(repeated)?;
    file.decoder.input.finish();
    Ok((dataset, file.summary))
}

struct File<'s> {
    decoder: Decoder<'s>,
    summary: Summary,
    database: usize,
    /// The last key's name, and whether its value is being read.
    name: Vec<u8>,
    in_value: bool,
}

impl<'s> File<'s> {
    fn new(source: &'s mut dyn BufRead, config: &'s Config) -> File<'s> {
        let (summary, name) = Default::default();
        File { decoder: Decoder::new(Input::new(source), 0, config), summary, database: 0, name, in_value: false }
    }

    fn header(&mut self) -> Result<()> {
        let header = self.decoder.input.array::<9>()?;
        let digits = MAGICS.iter().find_map(|magic| header.strip_prefix(*magic));
        let version = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        self.decoder.version = version.ok_or(Cause::Damaged("this is not an RDB file"))?;
        match self.decoder.version {
            version if codes::is_known(version) => Ok(()),
            version => Err(unsupported(format!("data in version {version} of the RDB format"))),
        }
    }

    /// `None` at the end.
    #[inline]
    fn next_key(&mut self) -> Result<Option<(Entry, Usage)>> {
        let (mut deadline, mut usage) = (None, Usage::default());
        loop {
            let input = &mut self.decoder.input;
            match input.byte()? {
                opcodes::END => return Ok(None),
                opcodes::DEADLINE => deadline = Some(input.time()?),
                opcodes::DEADLINE_SECONDS => deadline = Some(1000 * Millis::from(i32::from_le_bytes(input.array()?))),
                opcodes::IDLE => usage.idle_seconds = Some(input.number()?),
                opcodes::FREQUENCY => usage.frequency = Some(input.byte()?),
                opcode @ opcodes::KEY_METADATA.. => self.between_keys(opcode)?,
                code => {
                    self.name.clear();
                    self.name.extend_from_slice(input.string()?);
                    self.in_value = true;
                    // To Redis, -1 is no deadline.
                    let time = deadline.filter(|&time| time != -1).map(|time| time.max(0));
                    match self.decoder.value(code, &self.name, time) {
                        // Faults of earlier versions of Redis have left such keys in files, and it skips them too.
                        Err(Cause::Empty) => (self.in_value, deadline, usage) = (false, None, Usage::default()),
                        entry => {
                            let entry = entry?;
                            (self.in_value, self.summary.keys) = (false, self.summary.keys + 1);
                            return Ok(Some((entry, usage)));
                        }
                    }
                }
            }
        }
    }

    fn between_keys(&mut self, opcode: u8) -> Result<()> {
        let input = &mut self.decoder.input;
        match opcode {
            opcodes::SELECT => {
                let (number, limit) = (input.number()?, self.decoder.config.databases);
                let refusal = || unsupported(format!("database {number} while `databases` is {limit}"));
                self.database = usize::try_from(number).ok().filter(|&number| number < limit).ok_or_else(refusal)?;
            }
            opcodes::AUX => self.summary.aux.push((input.string()?.to_vec(), input.string()?.to_vec())),
            opcodes::SIZES => _ = (input.number()?, input.number()?),
            opcodes::SLOT_SIZES => _ = (input.number()?, input.number()?, input.number()?),
            opcodes::LIBRARY => self.summary.aux.push((super::LIBRARY_FIELD.into(), input.string()?.to_vec())),
            opcodes::LIBRARY_EARLY => return Err(unsupported("a function from a release candidate of Redis 7")),
            opcodes::MODULE_DATA => {
                return Err(unsupported(format!("the data of the module type {}", self.decoder.module_name()?)));
            }
            opcodes::VALKEY_SLOT_IMPORT if self.decoder.version == VALKEY_VERSION => {
                return Err(unsupported("a slot migration that is under way"));
            }
            _ => return Err(unsupported("a module's metadata on a key")),
        }
        Ok(())
    }

    fn trailer(&mut self) -> Result<()> {
        let input = &mut self.decoder.input;
        if self.decoder.version >= FIRST_WITH_CHECKSUM {
            let computed = input.checksum();
            self.summary.checksum = u64::from_le_bytes(input.array()?);
            require([0, computed].contains(&self.summary.checksum), "the checksum does not match the data")?;
        }
        self.summary.bytes = input.offset();
        Ok(())
    }

    fn error(&self, cause: Cause) -> Error {
        Error { offset: self.decoder.input.offset(), key: self.in_value.then(|| self.name[..].into()), cause }
    }
}
