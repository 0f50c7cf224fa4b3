//! XTRIM, and the options that XADD shares with it.

use super::ids;
use crate::collections::stream::{Contents, IdText, References, Stream, Threshold, Trim};
use crate::commands::prelude::*;
use crate::keyspace::{Change, discard};

const TWO_THRESHOLDS: Error =
    Error::new("ERR syntax error, MAXLEN and MINID options at the same time are not compatible");
const NEGATIVE_LENGTH: Error = Error::new("ERR The MAXLEN argument must be >= 0.");
const NEGATIVE_LIMIT: Error = Error::new("ERR The LIMIT argument must be >= 0.");
const NO_THRESHOLD: Error = Error::new("ERR syntax error, XTRIM must be called with a trimming strategy");
const LIMIT_ALONE: Error = Error::new("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy");
const LIMIT_WHEN_EXACT: Error = Error::new("ERR syntax error, LIMIT cannot be used without the special ~ option");

pub fn xtrim(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, mut options) = (args.key()?, TrimOptions::default());
    while let Some(option) = args.keyword() {
        if !options.accept(&option, args)? {
            return Err(Error::SYNTAX);
        }
    }
    if options.threshold.is_none() {
        options.limit.take_if(|limit| *limit == 0);
    }
    let trim = options.finish(db)?.ok_or(NO_THRESHOLD)?;
    let done = db.change_existing::<Stream, _>(key, |stream, change| Ok(ExactTrim::apply(stream, trim, change)))?;
    let done = done.flatten().inspect(|trim| trim.log(db, key));
    db.count_dropped(key, done.as_ref().map_or(0, |trim| trim.dropped));
    reply.count(done.map_or(0, |trim| trim.count));
    Ok(())
}

#[derive(Default)]
pub struct TrimOptions {
    threshold: Option<Threshold>,
    is_approximate: bool,
    limit: Option<usize>,
    references: Option<References>,
}

impl TrimOptions {
    /// Takes the arguments of `option`, if it is one about trimming.
    pub fn accept(&mut self, option: &[u8], args: &mut Args) -> Result<bool> {
        match option {
            b"MAXLEN" | b"MINID" if !args.is_done() => {
                if self.threshold.is_some() {
                    return Err(TWO_THRESHOLDS);
                }
                if let [sign @ (b"~" | b"="), _, ..] = args.rest() {
                    self.is_approximate = *sign == b"~";
                    args.next();
                }
                self.threshold = Some(match option {
                    b"MAXLEN" => Threshold::MaxLen(args.int()?.try_into().map_err(|_| NEGATIVE_LENGTH)?),
                    _ => Threshold::MinId(ids::exact(args.bytes()?)?),
                });
            }
            b"LIMIT" if !args.is_done() => self.limit = Some(args.int()?.try_into().map_err(|_| NEGATIVE_LIMIT)?),
            _ => return Ok(accept_references(&mut self.references, option)),
        }
        Ok(true)
    }

    #[inline]
    pub fn finish(self, db: &Db) -> Result<Option<Trim>> {
        let approximate = match self.limit {
            Some(1..) if self.threshold.is_none() => return Err(LIMIT_ALONE),
            // Redis logs such a trim as an exact one, and leaves its LIMIT in.
            Some(_) if !self.is_approximate && db.is_replaying() => None,
            Some(_) if !self.is_approximate => return Err(LIMIT_WHEN_EXACT),
            Some(0) => Some(usize::MAX),
            Some(limit) => Some(limit),
            None => self.is_approximate.then(|| match db.config().stream_node_max_entries {
                0 => 10_000,
                per_block => 100 * per_block.min(10_000),
            }),
        };
        let references = self.references.unwrap_or_default();
        Ok(self.threshold.map(|threshold| Trim { threshold, references, approximate }))
    }
}

/// Says whether `option` is the first to say what becomes of references.
pub fn accept_references(references: &mut Option<References>, option: &[u8]) -> bool {
    let named = match option {
        b"KEEPREF" => References::Keep,
        b"DELREF" => References::Delete,
        b"ACKED" => References::Respect,
        _ => return false,
    };
    references.replace(named).is_none()
}

/// A trim that has been done, in terms that remove the same entries however they are divided into blocks.
pub struct ExactTrim {
    count: usize,
    /// For a feed, how many of them count as dropped: all or none. `keyspace/feeds/upkeep.rs` says which.
    pub dropped: usize,
    /// The least ID that it left alone, unless it went through them all.
    least: Option<IdText>,
    references: References,
}

impl ExactTrim {
    /// Trims, and reports that if anything went.
    pub fn apply(stream: &mut Contents, trim: Trim, change: &mut Change) -> Option<ExactTrim> {
        let is_loss = trim.references == References::Respect || stream.needs(stream.entries.first_id());
        let trimmed = stream.trim(trim);
        trimmed.bulk.into_iter().for_each(|bulk| discard(bulk.size(), bulk));
        (trimmed.count > 0).then(|| {
            change.report(Event::Xtrim);
            let least = trimmed.last.next().map(|id| id.text());
            let dropped = if is_loss { trimmed.count } else { 0 };
            ExactTrim { count: trimmed.count, dropped, least, references: trim.references }
        })
    }

    pub fn words(&self) -> impl Iterator<Item = &[u8]> {
        let threshold: [&[u8]; 2] = self.least.as_ref().map_or([b"MAXLEN", b"0"], |id| [b"MINID", id]);
        threshold.into_iter().chain(match self.references {
            References::Keep => None,
            References::Delete => Some(&b"DELREF"[..]),
            References::Respect => Some(&b"ACKED"[..]),
        })
    }

    pub fn log(&self, db: &mut Db, key: Key) {
        if db.is_logging() {
            db.log(&[b"XTRIM", key.bytes].into_iter().chain(self.words()).collect::<Vec<_>>());
        }
    }
}
