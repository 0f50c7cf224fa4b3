//! Sorted sets.

pub(super) mod add;
mod algebra;
mod bounds;
mod members;
mod pop;
mod range;

use std::iter::Rev;
use std::ops::Range;

use either::Either;
use ref_cast::RefCast;

use self::add::{zadd, zincrby};
use self::algebra::Operation::{Difference, Intersection, Union};
use self::algebra::{list_combined, store_combined, zintercard};
use self::bounds::By;
use self::members::{zcard, zmscore, zrank, zrem, zscore};
use self::pop::{bzmpop, bzpop, zmpop, zpop};
use self::range::{count, fixed_range, remove_range, zrange, zrangestore};
use super::prelude::*;
use super::shared::members::scan_members;
use super::shared::sample::random_members;
use crate::collections::entry::Entry;
use crate::collections::sorted_set::SortedSet;

const READS: &[KeySpec] = &[key_at(1, RO | ACCESS)];
const REMOVES: &[KeySpec] = &[key_at(1, RW | DELETE)];
const POPS: &[KeySpec] = &[key_at(1, RW | ACCESS | DELETE)];
const POPS_ANY: &[KeySpec] = &[key_range(1, -2, 1, RW | ACCESS | DELETE)];
const COMBINES: &[KeySpec] = &[counted_keys(1, 1, RO | ACCESS)];
const STORES_COMBINED: &[KeySpec] = &[key_at(1, OW | UPDATE), counted_keys(2, 1, RO | ACCESS)];
pub(super) const STORES_PART: &[KeySpec] = &[key_at(1, OW | UPDATE), key_at(2, RO | ACCESS)];

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "sorted-set", categories: category::SORTEDSET, rows: &[
    row("zadd", -4, WRITE | DENYOOM | FAST, &[key_at(1, RW | UPDATE)], zadd).member_at(-1)
        .doc("key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]", "Sets the scores of members."),
    row("zincrby", 4, WRITE | DENYOOM | FAST, &[key_at(1, RW | ACCESS | UPDATE)], zincrby).member_at(3)
        .doc("key increment member", "Adds to a member's score, which starts at zero."),
    row("zrem", -3, WRITE | FAST, REMOVES, zrem).member_at(2)
        .doc("key member [member ...]", "Removes members by name."),
    row("zcard", 2, READONLY | FAST, &[key_at(1, RO)], zcard)
        .doc("key", "Counts a sorted set's members."),
    row("zscore", 3, READONLY | FAST, READS, zscore).member_at(2)
        .doc("key member", "Gives a member's score."),
    row("zmscore", -3, READONLY | FAST, READS, zmscore).member_at(2)
        .doc("key member [member ...]", "Gives the scores of several members."),
    row("zrank", -3, READONLY | FAST, READS, |db, args, reply| zrank(db, args, reply, End::Min)).member_at(2)
        .doc("key member [WITHSCORE]", "Counts the members below a member."),
    row("zrevrank", -3, READONLY | FAST, READS, |db, args, reply| zrank(db, args, reply, End::Max)).member_at(2)
        .doc("key member [WITHSCORE]", "Counts the members above a member."),
    row("zrandmember", -2, READONLY, READS, random_members::<SortedSet>)
        .doc("key [count [WITHSCORES]]", "Picks members at random. With a negative count, picks may repeat."),
    row("zscan", -3, READONLY, READS, scan_members::<SortedSet>)
        .doc("key cursor [MATCH pattern] [COUNT count]", "Lists members and scores a page at a time."),

    row("zrange", -4, READONLY, READS, zrange)
        .doc("key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
            "Lists the members between two ranks, scores or names."),
    row("zrangestore", -5, WRITE | DENYOOM, STORES_PART, zrangestore)
        .doc("dst src min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]", "Copies a range to another key."),
    row("zrevrange", -4, READONLY, READS, |db, args, reply| fixed_range(db, args, reply, By::Rank, End::Max))
        .doc("key start stop [WITHSCORES]", "Lists the members between two ranks, highest first."),
    row("zrangebyscore", -4, READONLY, READS, |db, args, reply| fixed_range(db, args, reply, By::Score, End::Min))
        .doc("key min max [WITHSCORES] [LIMIT offset count]", "Lists the members between two scores."),
    row("zrevrangebyscore", -4, READONLY, READS, |db, args, reply| fixed_range(db, args, reply, By::Score, End::Max))
        .doc("key max min [WITHSCORES] [LIMIT offset count]", "Lists the members between two scores, highest first."),
    row("zrangebylex", -4, READONLY, READS, |db, args, reply| fixed_range(db, args, reply, By::Name, End::Min))
        .doc("key min max [LIMIT offset count]", "Lists the members between two names."),
    row("zrevrangebylex", -4, READONLY, READS, |db, args, reply| fixed_range(db, args, reply, By::Name, End::Max))
        .doc("key max min [LIMIT offset count]", "Lists the members between two names, highest first."),
    row("zcount", 4, READONLY | FAST, READS, |db, args, reply| count(db, args, reply, By::Score))
        .doc("key min max", "Counts the members between two scores."),
    row("zlexcount", 4, READONLY | FAST, READS, |db, args, reply| count(db, args, reply, By::Name))
        .doc("key min max", "Counts the members between two names."),
    row("zremrangebyrank", 4, WRITE, REMOVES, |db, args, reply| remove_range(db, args, reply, By::Rank))
        .doc("key start stop", "Removes the members between two ranks."),
    row("zremrangebyscore", 4, WRITE, REMOVES, |db, args, reply| remove_range(db, args, reply, By::Score))
        .doc("key min max", "Removes the members between two scores."),
    row("zremrangebylex", 4, WRITE, REMOVES, |db, args, reply| remove_range(db, args, reply, By::Name))
        .doc("key min max", "Removes the members between two names."),

    row("zpopmin", -2, WRITE | FAST, POPS, |db, args, reply| zpop(db, args, reply, End::Min))
        .doc("key [count]", "Takes the lowest members."),
    row("zpopmax", -2, WRITE | FAST, POPS, |db, args, reply| zpop(db, args, reply, End::Max))
        .doc("key [count]", "Takes the highest members."),
    row("bzpopmin", -3, WRITE | BLOCKING | FAST, POPS_ANY, |db, args, reply| bzpop(db, args, reply, End::Min))
        .doc("key [key ...] timeout", "Takes the lowest member of the first key that has one, or waits for one."),
    row("bzpopmax", -3, WRITE | BLOCKING | FAST, POPS_ANY, |db, args, reply| bzpop(db, args, reply, End::Max))
        .doc("key [key ...] timeout", "Takes the highest member of the first key that has one, or waits for one."),
    row("zmpop", -4, WRITE, &[counted_keys(1, 1, RW | ACCESS | DELETE)], zmpop)
        .doc("numkeys key [key ...] MIN | MAX [COUNT count]", "Takes members from the first key that has any."),
    row("bzmpop", -5, WRITE | BLOCKING, &[counted_keys(2, 1, RW | ACCESS | DELETE)], bzmpop)
        .doc("timeout numkeys key [key ...] MIN | MAX [COUNT count]",
            "Takes members from the first key that has any, or waits for some."),

    row("zunion", -3, READONLY, COMBINES, |db, args, reply| list_combined(db, args, reply, Union))
        .doc("numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE SUM | MIN | MAX | COUNT] [WITHSCORES]",
            "Lists the members that any of the keys has, with their scores combined."),
    row("zunionstore", -4, WRITE | DENYOOM, STORES_COMBINED,
        |db, args, reply| store_combined(db, args, reply, Union))
        .doc("destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE SUM | MIN | MAX | COUNT]",
            "Stores what ZUNION would list."),
    row("zinter", -3, READONLY, COMBINES, |db, args, reply| list_combined(db, args, reply, Intersection))
        .doc("numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE SUM | MIN | MAX | COUNT] [WITHSCORES]",
            "Lists the members that all of the keys have, with their scores combined."),
    row("zinterstore", -4, WRITE | DENYOOM, STORES_COMBINED,
        |db, args, reply| store_combined(db, args, reply, Intersection))
        .doc("destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE SUM | MIN | MAX | COUNT]",
            "Stores what ZINTER would list."),
    row("zintercard", -3, READONLY, COMBINES, zintercard)
        .doc("numkeys key [key ...] [LIMIT limit]", "Counts the members that all of the keys have."),
    row("zdiff", -3, READONLY, COMBINES, |db, args, reply| list_combined(db, args, reply, Difference))
        .doc("numkeys key [key ...] [WITHSCORES]", "Lists the members that only the first key has."),
    row("zdiffstore", -4, WRITE | DENYOOM, STORES_COMBINED,
        |db, args, reply| store_combined(db, args, reply, Difference))
        .doc("destination numkeys key [key ...]", "Stores what ZDIFF would list."),
]};

/// The end of a set that a command starts from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Min,
    Max,
}

impl End {
    #[inline]
    fn walk<I: DoubleEndedIterator>(self, ascending: I) -> Either<I, Rev<I>> {
        if self == End::Min { Either::Left(ascending) } else { Either::Right(ascending.rev()) }
    }

    /// At most `count` of these ranks, after `skip` of them.
    #[inline]
    fn take(self, ranks: Range<usize>, skip: usize, count: usize) -> Range<usize> {
        let skip = skip.min(ranks.len());
        let count = count.min(ranks.len() - skip);
        let start = if self == End::Min { ranks.start + skip } else { ranks.end - skip - count };
        start..start + count
    }
}

/// An array of members. With scores, it is flat in RESP2 and made of pairs in RESP3.
#[inline]
fn reply_members<'a>(reply: &mut Reply, members: impl ExactSizeIterator<Item = (&'a [u8], f64)>, with_scores: bool) {
    if !with_scores {
        return reply.bulks(members.map(|(member, _)| member));
    }
    let paired = reply.is_resp3();
    reply.array(members.len() * if paired { 1 } else { 2 });
    members.for_each(|member| reply_scored(reply, member, paired));
}

#[inline]
fn reply_scored(reply: &mut Reply, (member, score): (&[u8], f64), paired: bool) {
    if paired {
        reply.array(2);
    }
    reply.bulk(member);
    reply.double(score);
}

/// Puts members in a set's order.
pub(super) fn sort(members: &mut [(impl AsRef<[u8]>, f64)]) {
    // Adding zero makes the two zeros one.
    members.sort_unstable_by(|a, b| (a.1 + 0.0).total_cmp(&(b.1 + 0.0)).then_with(|| a.0.as_ref().cmp(b.0.as_ref())));
}

/// Replaces `key` with a command's result, or removes it if that is empty, and replies with the result's size.
pub(super) fn store(db: &mut Db, reply: &mut Reply, key: Key, result: Entry, event: Event) {
    let len = SortedSet::ref_cast(&result).len();
    if len == 0 {
        db.remove(key);
    } else {
        db.put(key, result, event);
    }
    reply.count(len);
}
