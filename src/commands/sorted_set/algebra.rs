//! Unions, intersections and differences. A plain set takes part with a score of 1 for each member.

use std::hash::BuildHasher;

use either::Either;
use foldhash::fast::RandomState;
use hashbrown::hash_table::{Entry, HashTable};
use ref_cast::RefCast;

use super::{reply_members, sort, store};
use crate::collections::set::{Member, Set};
use crate::collections::sorted_set::SortedSet;
use crate::collections::value::Kind;
use crate::commands::prelude::*;
use crate::commands::shared::repeats;
use crate::text::number::parse_float;

const BAD_WEIGHT: Error = Error::new("ERR weight value is not a float");
const BAD_LIMIT: Error = Error::new("ERR LIMIT can't be negative");
const TOO_MANY_REPEATS: Error =
    Error::new("ERR a key is named too often: its repeats would read more than 10 million members again");
const MOST_REREAD: usize = 10_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Union,
    Intersection,
    Difference,
}

pub fn list_combined(db: &mut Db, args: &mut Args, reply: &mut Reply, operation: Operation) -> Result<()> {
    let query = Query::parse(db, args, operation, Output::List)?;
    let members = query.combine(operation);
    reply_members(reply, members.iter().map(|(member, score)| (member.as_ref(), *score)), query.with_scores);
    Ok(())
}

pub fn store_combined(db: &mut Db, args: &mut Args, reply: &mut Reply, operation: Operation) -> Result<()> {
    let destination = args.key()?;
    let members = Query::parse(db, args, operation, Output::Store)?.combine(operation);
    let result = SortedSet::entry(destination.bytes, members.iter().map(|(member, score)| (member.as_ref(), *score)));
    let event = match operation {
        Operation::Union => Event::Zunionstore,
        Operation::Intersection => Event::Zinterstore,
        Operation::Difference => Event::Zdiffstore,
    };
    store(db, reply, destination, result, event);
    Ok(())
}

pub fn zintercard(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let query = Query::parse(db, args, Operation::Intersection, Output::Count)?;
    reply.count(query.intersection().take(if query.limit == 0 { usize::MAX } else { query.limit }).count());
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Output {
    List,
    Store,
    Count,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Aggregate {
    Sum,
    Min,
    Max,
    /// Sums the weights alone.
    Count,
}

struct Query<'a> {
    /// At least one.
    inputs: Vec<Input<'a>>,
    aggregate: Aggregate,
    with_scores: bool,
    limit: usize,
}

struct Input<'a> {
    members: Option<Either<&'a SortedSet, &'a Set>>,
    weight: f64,
}

type Scored<'a> = (Member<'a>, f64);

impl<'a> Query<'a> {
    fn parse(db: &'a mut Db, args: &mut Args, operation: Operation, output: Output) -> Result<Query<'a>> {
        let inputs = Input::look_up(db, args)?;
        let mut query = Query { inputs, aggregate: Aggregate::Sum, with_scores: false, limit: 0 };
        let weighs = operation != Operation::Difference && output != Output::Count;
        while let Some(option) = args.keyword() {
            match &*option {
                b"WEIGHTS" if weighs => {
                    for (weight, input) in args.several(query.inputs.len())?.iter().zip(&mut query.inputs) {
                        input.weight = parse_float(weight).ok_or(BAD_WEIGHT)?;
                    }
                }
                b"AGGREGATE" if weighs => query.aggregate = Aggregate::parse(args)?,
                b"WITHSCORES" if output == Output::List => query.with_scores = true,
                b"LIMIT" if output == Output::Count => query.limit = args.at_least(0, BAD_LIMIT)?,
                _ => return Err(Error::SYNTAX),
            }
        }
        if operation != Operation::Difference {
            // The smallest input drives an intersection. Redis adds scores in this order too, which decides rounding.
            query.inputs.sort_by_key(Input::len);
        }
        Ok(query)
    }

    fn combine(&self, operation: Operation) -> Vec<Scored<'a>> {
        let mut members = match operation {
            Operation::Union => self.union(),
            Operation::Intersection => self.intersection().collect(),
            Operation::Difference => self.difference(),
        };
        sort(&mut members);
        members
    }

    fn union(&self) -> Vec<Scored<'a>> {
        let (mut index, mut members) = (Index::new(self.inputs.last().map_or(0, Input::len)), Vec::new());
        for input in &self.inputs {
            for (member, score) in input.iter() {
                let score = zero_if_nan(self.aggregate.weigh(score, input.weight));
                if let Some(total) = index.find_or_push(&mut members, (member, score)) {
                    *total = self.aggregate.join(*total, score);
                }
            }
        }
        members
    }

    fn intersection(&self) -> impl Iterator<Item = Scored<'a>> {
        let (first, others) = (&self.inputs[0], &self.inputs[1..]);
        first.iter().filter_map(move |(member, score)| {
            let total =
                others.iter().try_fold(zero_if_nan(self.aggregate.weigh(score, first.weight)), |total, input| {
                    Some(self.aggregate.join(total, self.aggregate.weigh(input.score(member.as_ref())?, input.weight)))
                });
            Some((member, total?))
        })
    }

    /// Each input costs no more than its own size, or that of what is left of the first.
    fn difference(&self) -> Vec<Scored<'a>> {
        let mut members: Vec<_> = self.inputs[0].iter().collect();
        let (mut index, mut excluded) = (Index::new(0), Vec::new());
        for input in &self.inputs[1..] {
            if 2 * input.len() >= members.len() {
                members.retain(|(member, _)| input.score(member.as_ref()).is_none());
            } else {
                input.iter().for_each(|member| _ = index.find_or_push(&mut excluded, member));
            }
        }
        if !excluded.is_empty() {
            members.retain(|(member, _)| !index.contains(&excluded, member.as_ref()));
        }
        members
    }
}

impl<'a> Input<'a> {
    /// `numkeys key [key ...]`
    fn look_up(db: &'a mut Db, args: &mut Args) -> Result<Vec<Input<'a>>> {
        let Ok(count @ 1..) = usize::try_from(args.int()?) else {
            let command = args.request()[0].to_ascii_lowercase();
            return Err(Error::join(&[b"ERR at least 1 input key is needed for '", &command, b"' command"]));
        };
        let names = args.several(count)?;
        let keys = names.iter().map(|key| Key::new(key));
        for key in keys.clone() {
            if db.entry(key, Lookup::Read).is_some_and(|entry| !matches!(entry.kind(), Kind::SortedSet | Kind::Set)) {
                return Err(Error::WRONG_TYPE);
            }
        }
        let db = &*db;
        let members = |key| {
            db.view_entry(key).map(|entry| match entry.kind() {
                Kind::Set => Either::Right(Set::ref_cast(entry)),
                _ => Either::Left(SortedSet::ref_cast(entry)),
            })
        };
        let input = |key| Input { members: members(key), weight: 1.0 };
        if count > repeats::FEW && !db.is_replaying() {
            // Each repeat has a weight and a rounding of its own, so none can be left out.
            let rereads = |(name, times): (_, usize)| times.saturating_sub(repeats::FEW) * input(Key::new(name)).len();
            if repeats::tally(names).into_iter().map(rereads).sum::<usize>() > MOST_REREAD {
                return Err(TOO_MANY_REPEATS);
            }
        }
        Ok(keys.map(input).collect())
    }

    fn len(&self) -> usize {
        self.members.map_or(0, |members| members.either(SortedSet::len, Set::len))
    }

    fn score(&self, member: &[u8]) -> Option<f64> {
        self.members?.either(|set| set.score(member), |set| set.contains(member).then_some(1.0))
    }

    fn iter(&self) -> impl Iterator<Item = Scored<'a>> + use<'a> {
        self.members.into_iter().flat_map(|members| match members {
            Either::Left(set) => Either::Left(set.iter().map(|(member, score)| (Member::Stored(member), score))),
            Either::Right(set) => Either::Right(set.iter().map(|member| (member, 1.0))),
        })
    }
}

impl Aggregate {
    fn parse(args: &mut Args) -> Result<Aggregate> {
        match args.keyword().as_deref() {
            Some(b"SUM") => Ok(Aggregate::Sum),
            Some(b"MIN") => Ok(Aggregate::Min),
            Some(b"MAX") => Ok(Aggregate::Max),
            Some(b"COUNT") => Ok(Aggregate::Count),
            _ => Err(Error::SYNTAX),
        }
    }

    fn weigh(self, score: f64, weight: f64) -> f64 {
        if self == Aggregate::Count { weight } else { score * weight }
    }

    fn join(self, total: f64, score: f64) -> f64 {
        match self {
            Aggregate::Sum | Aggregate::Count => zero_if_nan(total + score),
            Aggregate::Min if score < total => score,
            Aggregate::Max if score > total => score,
            Aggregate::Min | Aggregate::Max => total,
        }
    }
}

/// Infinity times zero, or less itself, counts as zero.
fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

/// Finds members in a list that grows only through it.
struct Index {
    positions: HashTable<usize>,
    hasher: RandomState,
}

impl Index {
    fn new(capacity: usize) -> Index {
        Index { positions: HashTable::with_capacity(capacity), hasher: RandomState::default() }
    }

    /// The score that the list already has for this member.
    fn find_or_push<'l, 'a>(&mut self, list: &'l mut Vec<Scored<'a>>, new: Scored<'a>) -> Option<&'l mut f64> {
        let (name, hash) = (new.0.as_ref(), |name: &[u8]| self.hasher.hash_one(name));
        match self.positions.entry(hash(name), |&at| list[at].0.as_ref() == name, |&at| hash(list[at].0.as_ref())) {
            Entry::Occupied(position) => return Some(&mut list[*position.get()].1),
            Entry::Vacant(position) => position.insert(list.len()),
        };
        list.push(new);
        None
    }

    fn contains(&self, list: &[Scored], name: &[u8]) -> bool {
        self.positions.find(self.hasher.hash_one(name), |&at| list[at].0.as_ref() == name).is_some()
    }
}
