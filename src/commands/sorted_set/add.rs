//! Setting scores.

use smallvec::SmallVec;

use crate::collections::sorted_set::SortedSet;
use crate::commands::prelude::*;
use crate::text::number::parse_float;

const NX_WITH_XX: Error = Error::new("ERR XX and NX options at the same time are not compatible");
const RIVAL_CONDITIONS: Error = Error::new("ERR GT, LT, and/or NX options at the same time are not compatible");
const SEVERAL_INCREMENTS: Error = Error::new("ERR INCR option supports a single increment-element pair");
const NOT_A_NUMBER: Error = Error::new("ERR resulting score is not a number (NaN)");

/// ZADD's options, which GEOADD has some of.
#[derive(Default)]
pub struct AddOptions {
    pub only_new: bool,
    pub only_existing: bool,
    pub counts_updates: bool,
    only_greater: bool,
    only_less: bool,
    increments: bool,
}

pub fn zadd(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    parse_and_add(db, args, reply, AddOptions::default())
}

pub fn zincrby(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    parse_and_add(db, args, reply, AddOptions { increments: true, ..AddOptions::default() })
}

fn parse_and_add(db: &mut Db, args: &mut Args, reply: &mut Reply, mut options: AddOptions) -> Result<()> {
    let key = args.key()?;
    while options.accept_shared(args) || options.accept_own(args) {}
    let (pairs @ [_, ..], []) = args.rest().as_chunks() else { return Err(Error::SYNTAX) };
    if options.only_new && options.only_existing {
        return Err(NX_WITH_XX);
    } else if u8::from(options.only_new) + u8::from(options.only_greater) + u8::from(options.only_less) > 1 {
        return Err(RIVAL_CONDITIONS);
    } else if options.increments && pairs.len() > 1 {
        return Err(SEVERAL_INCREMENTS);
    }
    let mut members = SmallVec::<[_; 8]>::with_capacity(pairs.len());
    for &[score, member] in pairs {
        members.push((member, parse_float(score).ok_or(Error::NOT_FLOAT)?));
    }
    options.add(db, reply, key, &members)
}

impl AddOptions {
    /// Takes the next argument if it is NX, XX or CH.
    #[inline]
    pub fn accept_shared(&mut self, args: &mut Args) -> bool {
        accept(args, [("NX", &mut self.only_new), ("XX", &mut self.only_existing), ("CH", &mut self.counts_updates)])
    }

    #[inline]
    fn accept_own(&mut self, args: &mut Args) -> bool {
        accept(args, [("GT", &mut self.only_greater), ("LT", &mut self.only_less), ("INCR", &mut self.increments)])
    }

    pub fn add(&self, db: &mut Db, reply: &mut Reply, key: Key, members: &[(&[u8], f64)]) -> Result<()> {
        let (mut added, mut updated, mut last_score) = (0, 0, None);
        db.change::<SortedSet, _>(key, |set, change| {
            set.expect(members.len());
            for &(member, given) in members {
                set.update(member, |old| {
                    last_score = self.new_score(old, given);
                    let score = last_score.filter(|score| !score.is_nan())?;
                    added += usize::from(old.is_none());
                    updated += usize::from(old.is_some_and(|old| old != score));
                    Some(score)
                });
            }
            if added + updated > 0 {
                change.report(if self.increments { Event::Zincr } else { Event::Zadd });
            }
            Ok(())
        })?;
        match last_score {
            _ if !self.increments => reply.count(if self.counts_updates { added + updated } else { added }),
            Some(score) if score.is_nan() => return Err(NOT_A_NUMBER),
            Some(score) => reply.double(score),
            None => reply.null(),
        }
        Ok(())
    }

    /// The score to store, unless a condition forbids it. Adding opposite infinities gives NaN.
    #[inline]
    fn new_score(&self, old: Option<f64>, given: f64) -> Option<f64> {
        let Some(old) = old else { return (!self.only_existing).then_some(given) };
        let new = if self.increments { old + given } else { given };
        let refused = self.only_new || self.only_greater && new <= old || self.only_less && new >= old;
        (!refused).then_some(new)
    }
}

#[inline]
fn accept(args: &mut Args, flags: [(&str, &mut bool); 3]) -> bool {
    flags.into_iter().find(|(name, _)| args.accept(name)).map(|(_, flag)| *flag = true).is_some()
}
