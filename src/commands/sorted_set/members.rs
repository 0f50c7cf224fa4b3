//! Reading and removing members by name, scanning them and picking them at random.

use super::End;
use crate::collections::sorted_set::SortedSet;
use crate::commands::prelude::*;
use crate::commands::shared::members::Members;
use crate::text::number::FloatText;

pub fn zcard(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(db.get::<SortedSet>(args.key()?)?.map_or(0, SortedSet::len));
    Ok(())
}

pub fn zscore(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply_score(reply, db.get(args.key()?)?, args.bytes()?);
    Ok(())
}

pub fn zmscore(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let set = db.get(args.key()?)?;
    reply.array(args.len());
    args.for_each(|member| reply_score(reply, set, member));
    Ok(())
}

pub fn zrank(db: &mut Db, args: &mut Args, reply: &mut Reply, from: End) -> Result<()> {
    let (key, member) = (args.key()?, args.bytes()?);
    if args.len() > 1 {
        return Err(Error::arity(if from == End::Min { "zrank" } else { "zrevrank" }));
    }
    let with_score = args.accept("WITHSCORE");
    args.finish()?;
    let found = db.get::<SortedSet>(key)?.and_then(|set| {
        let (rank, score) = set.rank(member)?;
        Some((if from == End::Min { rank } else { set.len() - 1 - rank }, score))
    });
    match (found, with_score) {
        (Some((rank, _)), false) => reply.count(rank),
        (Some((rank, score)), true) => {
            reply.array(2);
            reply.count(rank);
            reply.double(score);
        }
        (None, false) => reply.null(),
        (None, true) => reply.null_array(),
    }
    Ok(())
}

pub fn zrem(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let removed = db.change_existing::<SortedSet, _>(args.key()?, |set, change| {
        let removed = args.filter(|member| set.remove(member)).count();
        if removed > 0 {
            change.report(Event::Zrem);
        }
        Ok(removed)
    })?;
    reply.count(removed.unwrap_or(0));
    Ok(())
}

#[inline]
fn reply_score(reply: &mut Reply, set: Option<&SortedSet>, member: &[u8]) {
    match set.and_then(|set| set.score(member)) {
        Some(score) => reply.double(score),
        None => reply.null(),
    }
}

pub struct Scored<'a> {
    member: &'a [u8],
    score: f64,
    /// Redis scans a large set's scores with all their digits.
    in_full: bool,
}

impl AsRef<[u8]> for Scored<'_> {
    fn as_ref(&self) -> &[u8] {
        self.member
    }
}

impl Members for SortedSet {
    type Member<'a> = Scored<'a>;

    const WITH_VALUES: Option<&'static str> = Some("WITHSCORES");

    fn count(&self) -> usize {
        self.len()
    }

    fn members(&self) -> impl Iterator<Item = Scored<'_>> {
        self.iter().map(|(member, score)| Scored { member, score, in_full: false })
    }

    fn pick(&self, rng: &mut fastrand::Rng) -> Scored<'_> {
        let rank = rng.usize(..self.len());
        let (member, score) = self.range(rank..rank + 1).next().expect("the rank exists");
        Scored { member, score, in_full: false }
    }

    fn scan_step<'a>(&'a self, cursor: u32, mut visit: impl FnMut(Scored<'a>)) -> Option<u32> {
        let in_full = self.is_large();
        self.scan(cursor, |member, score| visit(Scored { member, score, in_full }))
    }

    fn reply_value(member: &Scored, reply: &mut Reply) {
        reply.double(member.score);
    }

    fn reply_scanned_value(member: &Scored, reply: &mut Reply) {
        let text = if member.in_full { FloatText::in_full(member.score) } else { FloatText::new(member.score) };
        reply.bulk(text.as_bytes());
    }
}
