//! Passing pending entries from one consumer to another: XCLAIM, XAUTOCLAIM and XNACK.

use super::handover::{Handover, MAX_DELIVERIES, Recipient};
use super::ids::{self, Ids};
use super::{find_group, reply_record};
use crate::clock::Millis;
use crate::collections::stream::{Contents, Id, Pending, Record, Stream};
use crate::commands::prelude::*;

const BAD_COUNT: Error = Error::new("ERR COUNT must be > 0");
const BAD_MODE: Error = Error::new("ERR mode must be SILENT, FAIL, or FATAL");
const BAD_ID_COUNT: Error = Error::new("ERR numids must be a positive integer");
const TOO_FEW_IDS: Error = Error::new("ERR number of IDs doesn't match numids");
const BAD_RETRY_COUNT: Error = Error::new("ERR Invalid RETRYCOUNT value, must be >= 0");
const NO_IDS: Error = Error::new("ERR syntax error, expected IDS keyword");

/// XAUTOCLAIM looks at this many pending entries for each that it may claim.
const ATTEMPTS: usize = 10;
const MAX_COUNT: usize = i64::MAX as usize / 16;

#[derive(Default)]
struct Terms {
    min_idle: Millis,
    delivery_count: Option<u64>,
    just_id: bool,
}

pub fn xclaim(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let recipient = Recipient { key: args.key()?, group: args.bytes()?, consumer: args.bytes()? };
    find_group(db.get(recipient.key)?, recipient.key, recipient.group)?;
    let min_idle = args.int_or(Error::new("ERR Invalid min-idle-time argument for XCLAIM"))?;
    let ids: Ids = args.rest().iter().map_while(|id| ids::exact(id).ok()).collect();
    args.several(ids.len())?;

    let (now, mut terms) = (db.now(), Terms { min_idle, ..Terms::default() });
    let (mut time, mut force, mut last_id) = (now, false, Id::MIN);
    while let Some(option) = args.keyword() {
        let invalid = |_| Error::join(&[b"ERR Invalid ", &option, b" option argument for XCLAIM"]);
        match (&*option, args.len()) {
            (b"FORCE", _) => force = true,
            (b"JUSTID", _) => terms.just_id = true,
            (b"IDLE", 1..) => time = now.saturating_sub(args.int().map_err(invalid)?),
            (b"TIME", 1..) => time = args.int().map_err(invalid)?,
            (b"RETRYCOUNT", 1..) => terms.delivery_count = args.int().map_err(invalid)?.try_into().ok(),
            (b"LASTID", 1..) => last_id = ids::exact(args.bytes()?)?,
            _ => return Err(Error::join(&[b"ERR Unrecognized XCLAIM option '", option.as_sent, b"'"])),
        }
    }

    // A primary's clock may be ahead of its replica's.
    let is_credible = time >= 0 && (time <= now || db.is_replaying());
    recipient.serve(db, if is_credible { time } else { now }, |handover| {
        handover.skip_to(last_id);
        reply.counted(Reply::array, |reply| {
            let mut claimed = 0;
            for &id in &ids {
                match (handover.entries.get(id), handover.group.pending(id)) {
                    (None, _) => handover.drop_pending(id),
                    (Some(_), None) if !force => {}
                    (Some(record), pending) => claimed += usize::from(terms.claim(handover, record, pending, reply)),
                }
            }
            claimed
        });
    })
}

pub fn xautoclaim(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let recipient = Recipient { key: args.key()?, group: args.bytes()?, consumer: args.bytes()? };
    let stream = db.get(recipient.key);
    let min_idle = args.int_or(Error::new("ERR Invalid min-idle-time argument for XAUTOCLAIM"))?;
    let (start, mut count, mut terms) = (ids::start(args.bytes()?)?, 100, Terms { min_idle, ..Terms::default() });
    while let Some(option) = args.keyword() {
        match &*option {
            b"COUNT" => count = Some(args.at_least(1, BAD_COUNT)?).filter(|&n| n <= MAX_COUNT).ok_or(BAD_COUNT)?,
            b"JUSTID" => terms.just_id = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    find_group(stream?, recipient.key, recipient.group)?;

    recipient.serve(db, db.now(), |handover| {
        let (mut claimable, mut deleted) = (Vec::new(), Ids::new());
        let mut rest = handover.group.pending_from(start);
        for (id, pending) in rest.by_ref().take(count * ATTEMPTS) {
            match handover.entries.get(id) {
                Some(record) if terms.allow(pending, handover.now) => claimable.push((record, pending)),
                Some(_) => {}
                None => deleted.push(id),
            }
            if claimable.len() + deleted.len() == count {
                break;
            }
        }
        let cursor = { rest }.next().map_or(Id::MIN, |(id, _)| id);
        reply.array(3);
        reply.bulk(&*cursor.text());
        reply.array(claimable.len());
        claimable.into_iter().for_each(|(record, pending)| _ = terms.claim(handover, record, Some(pending), reply));
        reply.array(deleted.len());
        for id in deleted {
            reply.bulk(&*id.text());
            handover.drop_pending(id);
        }
    })
}

impl Terms {
    fn allow(&self, pending: Pending, now: Millis) -> bool {
        pending.owner.is_none() || self.min_idle <= 0 || now - pending.delivered_at >= self.min_idle
    }

    /// Claims an entry and replies with it, if the terms allow that.
    fn claim(&self, handover: &mut Handover, record: Record, pending: Option<Pending>, reply: &mut Reply) -> bool {
        if pending.is_some_and(|pending| !self.allow(pending, handover.now)) {
            return false;
        }
        let count = pending.map_or(1, |pending| pending.delivery_count) + u64::from(!self.just_id);
        handover.deliver(record.id, self.delivery_count.unwrap_or(count));
        if self.just_id {
            reply.bulk(&*record.id.text())
        } else {
            reply_record(reply, record)
        }
        true
    }
}

pub fn xnack(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, group) = (args.key()?, args.bytes()?);
    find_group(db.peek(key)?, key, group)?;
    let recount: fn(u64) -> u64 = match args.keyword().as_deref() {
        Some(b"SILENT") => |count| count.saturating_sub(1),
        Some(b"FAIL") => |count| count,
        Some(b"FATAL") => |_| MAX_DELIVERIES,
        _ => return Err(BAD_MODE),
    };
    let (mut ids, mut delivery_count, mut force) = (None, None, false);
    while let Some(option) = args.keyword() {
        match (&*option, args.len()) {
            (b"IDS", 1..) => {
                let count = args.at_least(1, BAD_ID_COUNT)?;
                ids = Some(args.several(count).map_err(|_| TOO_FEW_IDS)?);
            }
            (b"RETRYCOUNT", 1..) => delivery_count = Some(args.int()?.try_into().map_err(|_| BAD_RETRY_COUNT)?),
            (b"FORCE", _) => force = true,
            _ => return Err(Error::join(&[b"ERR Unrecognized XNACK option '", option.as_sent, b"'"])),
        }
    }
    let ids = ids::all(ids.ok_or(NO_IDS)?)?;

    let released = db.change::<Stream, _>(key, |stream, change| {
        let Contents { entries, groups, .. } = &mut **stream;
        let (group, mut released) = (groups.get_mut(group).expect("the group was found above"), 0);
        for &id in &ids {
            let old = group.pending(id).map(|pending| pending.delivery_count);
            if old.is_some() || force && entries.get(id).is_some() {
                group.release(id, delivery_count.unwrap_or_else(|| recount(old.unwrap_or(0))));
                change.report_silently();
                released += 1;
            }
        }
        Ok(released)
    })?;
    reply.count(released);
    Ok(())
}
