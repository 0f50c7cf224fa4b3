//! XADD, and XSETID, which moves the place where it adds.

use smallvec::SmallVec;

use super::idempotence::{self, Message};
use super::ids;
use super::trim::{ExactTrim, TrimOptions};
use crate::collections::stream::{BlockLimits, Entries, Id, Stream, Trim};
use crate::commands::prelude::*;
use crate::protocol::Keyword;

const ZERO_ID: Error = Error::new("ERR The ID specified in XADD must be greater than 0-0");
const ID_TOO_SMALL: Error =
    Error::new("ERR The ID specified in XADD is equal or smaller than the target stream top item");
const EXHAUSTED: Error = Error::new("ERR The stream has exhausted the last possible ID, unable to add more items");
const NEEDS_AUTOMATIC_ID: Error =
    Error::new("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs");
const REPEATED_MESSAGE: Error = Error::new("ERR syntax error, IDMP/IDMPAUTO specified multiple times");

struct Addition<'a> {
    id: NewId,
    fields: &'a [[&'a [u8]; 2]],
    may_create: bool,
    trim: Option<Trim>,
    message: Option<Message<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum NewId {
    Automatic,
    Within(u64),
    Given(Id),
}

pub fn xadd(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let key = args.key()?;
    let addition = Addition::parse(db, args)?;
    if let NewId::Given(Id { ms, .. }) | NewId::Within(ms) = addition.id {
        db.check_feed_id(key, ms)?;
    }
    if !addition.may_create && db.peek::<Stream>(key)?.is_none() {
        reply.null();
        return Ok(());
    }
    let (now, config) = (db.now(), db.config());
    let limits = BlockLimits { entries: config.stream_node_max_entries, bytes: config.stream_node_max_bytes };
    let window = idempotence::default_window(config);
    let message = addition.message.as_ref().map(|message| (message.producer, message.name(addition.fields)));
    let (id, added) = db.change::<Stream, _>(key, |stream, change| {
        let stream = &mut **stream;
        let unchecked = message.as_ref().filter(|_| addition.id == NewId::Automatic);
        if let Some(id) = unchecked.and_then(|(producer, name)| stream.producers.find(producer, name, now)) {
            stream.producers.duplicates = stream.producers.duplicates.saturating_add(1);
            return Ok((id, None));
        }
        let id = addition.id.resolve(&stream.entries, now as u64)?;
        stream.entries.append(id, addition.fields, limits);
        stream.producers.default_window(window);
        if let Some((producer, name)) = &message {
            stream.producers.record(producer, name, id);
        }
        change.report(Event::Xadd);
        Ok((id, Some(addition.trim.and_then(|trim| ExactTrim::apply(stream, trim, change)))))
    })?;
    db.count_dropped(key, added.as_ref().and_then(Option::as_ref).map_or(0, |trim| trim.dropped));
    let (new_id, id) = (added.is_some().then_some(id), id.text());
    reply.bulk(&*id);
    if let Some(trim) = added.filter(|_| db.is_logging()) {
        // A trim could remove the entry that XIDMPRECORD needs, so then it comes last.
        let (early, late) = if message.is_some() { (None, trim) } else { (trim, None) };
        let mut record = SmallVec::<[&[u8]; 16]>::from_slice(&[b"XADD", key.bytes]);
        record.extend(early.iter().flat_map(ExactTrim::words));
        record.push(&id);
        record.extend_from_slice(addition.fields.as_flattened());
        db.log(&record);
        // Apart from XADD, so that a reader of the log who still remembers an older message cannot drop the entry.
        if let Some((producer, name)) = &message {
            db.log(&[b"XIDMPRECORD", key.bytes, producer, name, &id]);
        }
        late.inspect(|trim| trim.log(db, key));
    }
    db.drop_skipped(key, new_id.as_slice());
    Ok(())
}

impl<'a> Addition<'a> {
    #[inline]
    fn parse(db: &Db, args: &mut Args<'a>) -> Result<Addition<'a>> {
        let (mut options, mut may_create, mut message) = (TrimOptions::default(), true, None);
        let id = loop {
            let Some(word) = args.next() else { break NewId::Automatic };
            if word == b"*" {
                break NewId::Automatic;
            }
            match &*Keyword::new(word) {
                b"NOMKSTREAM" => may_create = false,
                option @ (b"IDMP" | b"IDMPAUTO") if args.len() > usize::from(option == b"IDMP") => {
                    if message.is_some() {
                        return Err(REPEATED_MESSAGE);
                    }
                    message = Some(Message::parse(args, option == b"IDMP")?);
                }
                option if options.accept(option, args)? => {}
                _ => {
                    break ids::open_ended(word)
                        .map_or_else(|| ids::exact(word).map(NewId::Given), |ms| Ok(NewId::Within(ms)))?;
                }
            }
        };
        // Redis logs the option together with the ID that it chose.
        if message.is_some() && id != NewId::Automatic && !db.is_replaying() {
            return Err(NEEDS_AUTOMATIC_ID);
        }
        let trim = options.finish(db)?;
        let (fields @ [_, ..], []) = args.rest().as_chunks() else { return Err(Error::arity("xadd")) };
        if id == NewId::Given(Id::MIN) {
            return Err(ZERO_ID);
        }
        Ok(Addition { id, fields, may_create, trim, message })
    }
}

impl NewId {
    #[inline]
    fn resolve(self, entries: &Entries, now_ms: u64) -> Result<Id> {
        let Some(next) = entries.last_id.next() else { return Err(EXHAUSTED) };
        let id = match self {
            NewId::Automatic => entries.next_id(now_ms).unwrap_or(next),
            NewId::Within(ms) => Id { ms, seq: if ms == next.ms { next.seq } else { 0 } },
            NewId::Given(id) => id,
        };
        if id >= next { Ok(id) } else { Err(ID_TOO_SMALL) }
    }
}

pub fn xsetid(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let too_small = |what: &str, than: &str| format!("ERR The {what} specified in XSETID is smaller than {than}");
    let (key, id) = (args.key()?, ids::exact(args.bytes()?)?);
    let (mut added, mut max_deleted) = (None, Id::MIN);
    while let Some(option) = args.keyword() {
        match &*option {
            b"ENTRIESADDED" => {
                added = Some(u64::try_from(args.int()?).map_err(|_| Error::new("ERR entries_added must be positive"))?);
            }
            b"MAXDELETEDID" => {
                max_deleted = ids::exact(args.bytes()?)?;
                if id < max_deleted {
                    return Err(too_small("ID", "the provided max_deleted_entry_id").into());
                }
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    db.check_feed_id(key, id.ms)?;
    let is_feed = db.guards_feed(key);
    db.change_existing::<Stream, _>(key, |stream, change| {
        let entries = &mut stream.entries;
        if is_feed && id < entries.last_id {
            return Err(too_small("ID", "the last ID of this feed, whose IDs never go back").into());
        }
        if id < entries.max_deleted_id {
            return Err(too_small("ID", "current max_deleted_entry_id").into());
        }
        if entries.last().is_some_and(|last| id < last.id) {
            return Err(too_small("ID", "the target stream top item").into());
        }
        if added.is_some_and(|added| added < entries.len() as u64) {
            return Err(too_small("entries_added", "the target stream length").into());
        }
        (entries.last_id, entries.added) = (id, added.unwrap_or(entries.added));
        if max_deleted != Id::MIN {
            entries.max_deleted_id = max_deleted;
        }
        change.report(Event::Xsetid);
        Ok(())
    })?
    .ok_or(Error::NO_SUCH_KEY)?;
    reply.ok();
    Ok(())
}
