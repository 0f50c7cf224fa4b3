//! One value by itself, as DUMP gives it and RESTORE takes it. FUNCTION DUMP has libraries in place of the value.
//!
//! ```text
//! type | value | version (u16) | checksum (u64)
//! ```

use super::codes::{self, CRC, VERSION, opcodes};
use super::decode::Decoder;
use super::encode::Encoder;
use super::error::{Result, require};
use super::input::Input;
use crate::clock::Millis;
use crate::collections::entry::Entry;
use crate::config::Config;

pub fn dump(entry: &Entry, config: &Config) -> Vec<u8> {
    seal(config, |encoder| encoder.value(entry, None))
}

pub fn dump_libraries(sources: &[impl AsRef<[u8]>], config: &Config) -> Vec<u8> {
    seal(config, |encoder| {
        for source in sources {
            encoder.output.byte(opcodes::LIBRARY);
            encoder.output.string(source.as_ref());
        }
    })
}

fn seal(config: &Config, write_body: impl FnOnce(&mut Encoder)) -> Vec<u8> {
    let mut payload = Vec::new();
    let mut encoder = Encoder::new(&mut payload, config);
    write_body(&mut encoder);
    encoder.output.bytes(&VERSION.to_le_bytes());
    encoder.output.finish().expect("writing to memory cannot fail");
    payload
}

/// A payload whose version is known and whose checksum is right or zero.
pub struct Verified<'a> {
    body: &'a [u8],
    version: u16,
}

pub fn verify(payload: &[u8]) -> Option<Verified<'_>> {
    let (summed, checksum) = payload.split_last_chunk()?;
    let (body, version) = summed.split_last_chunk()?;
    let (checksum, version) = (u64::from_le_bytes(*checksum), u16::from_le_bytes(*version));
    (codes::is_known(version) && [0, crc_fast::checksum(CRC, summed)].contains(&checksum))
        .then_some(Verified { body, version })
}

impl Verified<'_> {
    /// The sources of the function libraries, unless it holds anything else.
    pub fn libraries(mut self) -> Option<Vec<Vec<u8>>> {
        let (len, mut sources) = (self.body.len() as u64, Vec::new());
        let mut input = Input::new(&mut self.body);
        while input.offset() < len {
            input.byte().ok().filter(|&opcode| opcode == opcodes::LIBRARY)?;
            sources.push(input.string().ok()?.to_vec());
        }
        Some(sources)
    }

    pub fn restore(mut self, key: &[u8], deadline: Option<Millis>, config: &Config) -> Result<Entry> {
        let len = self.body.len() as u64;
        let mut decoder = Decoder::new(Input::new(&mut self.body), self.version, config);
        let code = decoder.input.byte()?;
        let entry = decoder.value(code, key, deadline)?;
        require(decoder.input.offset() == len, "bytes follow the value")?;
        Ok(entry)
    }
}
