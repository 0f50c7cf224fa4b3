//! How XADD names a producer's message, and the commands that manage a stream's memory of them.

use std::borrow::Cow;

use xxhash_rust::xxh3::Xxh3Default;

use super::ids;
use crate::collections::stream::{Stream, Window};
use crate::commands::prelude::*;
use crate::config::Config;
use crate::keyspace::discard;

const NO_PARAMETER: Error = Error::new("ERR At least one parameter must be specified");
const NO_PRODUCER: Error = Error::new("ERR producer ID must be non-empty");
const NO_MESSAGE: Error = Error::new("ERR idempotent ID must be non-empty");
const NO_ENTRY: Error = Error::new("ERR No such message in stream");
const CONFLICT: Error = Error::new("ERR IID already exists for this producer with a different stream ID");

pub struct Message<'a> {
    pub producer: &'a [u8],
    name: Option<&'a [u8]>,
}

impl<'a> Message<'a> {
    /// The arguments of IDMP, which names the message, or of IDMPAUTO.
    pub fn parse(args: &mut Args<'a>, is_named: bool) -> Result<Message<'a>> {
        let option = if is_named { "IDMP" } else { "IDMPAUTO" };
        let mut word = |what: &str| match args.bytes()? {
            b"" => Err(Error::from(format!("ERR syntax error, {option} requires a non-empty {what} ID"))),
            word => Ok(word),
        };
        Ok(Message { producer: word("producer")?, name: is_named.then(|| word("idempotent")).transpose()? })
    }

    /// The name that was given, or else a digest of the fields that ignores their order.
    pub fn name(&self, fields: &[[&[u8]; 2]]) -> Cow<'a, [u8]> {
        self.name.map_or_else(|| digest(fields).to_vec().into(), Cow::from)
    }
}

fn digest(fields: &[[&[u8]; 2]]) -> [u8; 16] {
    let digests = fields.iter().map(|[name, value]| {
        let mut hasher = Xxh3Default::new();
        [name, &(name.len() as u64).to_le_bytes()[..], value].into_iter().for_each(|part| hasher.update(part));
        hasher.digest128()
    });
    digests.fold(0, u128::wrapping_add).to_le_bytes()
}

#[inline]
pub fn default_window(config: &Config) -> Window {
    Window { seconds: config.stream_idmp_duration, messages: config.stream_idmp_maxsize }
}

pub fn xcfgset(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, default) = (args.key()?, default_window(db.config()));
    db.change_existing::<Stream, _>(key, |stream, change| {
        let (mut seconds, mut messages) = (None, None);
        while let Some(option) = args.keyword() {
            let (setting, name, most, unit) = match &*option {
                b"IDMP-DURATION" if !args.is_done() => (&mut seconds, "IDMP-DURATION", 86_400, "seconds"),
                b"IDMP-MAXSIZE" if !args.is_done() => (&mut messages, "IDMP-MAXSIZE", 10_000, "entries"),
                _ => return Err(Error::SYNTAX),
            };
            if setting.is_some() {
                return Err(format!("ERR {name} specified multiple times").into());
            }
            if !(1..=most).contains(setting.insert(args.int()?)) {
                return Err(format!("ERR {name} must be between 1 and {most} {unit}").into());
            }
        }
        seconds.or(messages).ok_or(NO_PARAMETER)?;
        let old = stream.producers.default_window(default);
        let new = Window {
            seconds: seconds.map_or(old.seconds, |seconds| seconds as u64),
            messages: messages.map_or(old.messages, |messages| messages as usize),
        };
        if new != old {
            let forgotten = stream.producers.reset(new);
            discard(forgotten.record_count(), forgotten);
            change.report_silently();
        }
        Ok(())
    })?
    .ok_or(Error::NO_SUCH_KEY)?;
    reply.ok();
    Ok(())
}

pub fn xidmprecord(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, producer, message, id) = (args.key()?, args.bytes()?, args.bytes()?, ids::exact(args.bytes()?)?);
    if producer.is_empty() || message.is_empty() {
        return Err(if producer.is_empty() { NO_PRODUCER } else { NO_MESSAGE });
    }
    let (now, default, is_replaying) = (db.now(), default_window(db.config()), db.is_replaying());
    db.change_existing::<Stream, _>(key, |stream, change| {
        stream.entries.get(id).ok_or(NO_ENTRY)?;
        match stream.producers.find(producer, message, now) {
            Some(recorded) if recorded == id => {}
            // Forgetting is not logged, so a replay may still know an older message by that name.
            Some(_) if !is_replaying => return Err(CONFLICT),
            _ => {
                stream.producers.default_window(default);
                stream.producers.record(producer, message, id);
                change.report_silently();
            }
        }
        Ok(())
    })?
    .ok_or(Error::NO_SUCH_KEY)?;
    reply.ok();
    Ok(())
}
