//! A server that runs one unit at a time: what the histories are held against.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;

use keybell::clock::Millis;
use todc_utils::specifications::Specification;

use crate::support::Reply;

/// Commands that were sent as one unit, and what came of them.
#[derive(Debug)]
pub struct Unit {
    pub commands: Vec<String>,
    pub replies: Vec<Reply>,
    /// The clock, from before it was sent until after it was answered.
    pub during: RangeInclusive<Millis>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Model {
    now: Millis,
    strings: BTreeMap<String, (String, Option<Millis>)>,
    lists: BTreeMap<String, VecDeque<String>>,
}

impl Specification for Model {
    type State = Model;
    type Operation = Arc<Unit>;

    fn init() -> Model {
        Model::default()
    }

    /// A unit runs at one time, no earlier than the unit before. The earliest that explains its replies leaves the
    /// most open for later units, and only at a deadline or just after it can the replies change.
    fn apply(unit: &Arc<Unit>, model: &Model) -> (bool, Model) {
        let (earliest, latest) = (model.now.max(*unit.during.start()), *unit.during.end());
        let given = unit.commands.iter().filter_map(|line| line.strip_prefix("PEXPIREAT ")?.rsplit(' ').next());
        let ends = model.strings.values().filter_map(|&(_, deadline)| Some(deadline? + 1));
        let mut times: Vec<_> = given.map(|time| time.parse().expect("a time")).chain(ends).chain([earliest]).collect();
        times.retain(|time| (earliest..=latest).contains(time));
        times.sort_unstable();
        let after = times.into_iter().find_map(|now| {
            let mut model = Model { now, ..model.clone() };
            model.strings.retain(|_, (_, deadline)| deadline.is_none_or(|deadline| deadline >= now));
            unit.commands
                .iter()
                .zip(&unit.replies)
                .all(|(line, reply)| model.run(line, reply) == *reply)
                .then_some(model)
        });
        (after.is_some(), after.unwrap_or_default())
    }
}

impl Model {
    fn run(&mut self, line: &str, observed: &Reply) -> Reply {
        let count = |count: usize| Reply::Int(count as i64);
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["GET", key] => self.get(key),
            ["MGET", ref keys @ ..] => Reply::Array(keys.iter().map(|key| self.get(key)).collect()),
            ["EXISTS", ref keys @ ..] => count(keys.iter().filter(|&&key| self.strings.contains_key(key)).count()),
            ["DEL", ref keys @ ..] => count(keys.iter().filter_map(|&key| self.strings.remove(key)).count()),
            ["MSET", ref pairs @ ..] => {
                self.strings.extend(pairs.chunks(2).map(|pair| (pair[0].into(), (pair[1].into(), None))));
                Reply::ok()
            }
            ["APPEND", key, suffix] => {
                let (value, _) = self.strings.entry(key.into()).or_default();
                value.push_str(suffix);
                count(value.len())
            }
            ["COPY", from, to] => {
                let copy = self.strings.get(from).filter(|_| !self.strings.contains_key(to)).cloned();
                count(copy.map(|copy| self.strings.insert(to.into(), copy)).is_some().into())
            }
            ["PEXPIREAT", key, deadline] => {
                let (old, deadline) = (self.strings.remove(key), deadline.parse().expect("a time"));
                let kept = old.clone().filter(|_| deadline > self.now);
                self.strings.extend(kept.map(|(value, _)| (key.into(), (value, Some(deadline)))));
                count(old.is_some().into())
            }
            ["RPUSH", key, element] => count(self.push(key, element)),
            ["LLEN", key] => count(self.list(key).len()),
            ["BLMOVE", from, to, "LEFT", "RIGHT", _] => match self.list(from).pop_front() {
                Some(element) => {
                    self.push(to, &element);
                    Reply::bulk(element)
                }
                None => Reply::Null,
            },
            ["BLPOP", ref keys @ .., _] => {
                // One that has waited is served by the key that was filled first, wherever it named that.
                let named = observed.items().first().map(Reply::text);
                let mut keys = keys.iter().filter(|&key| named.as_ref().is_none_or(|named| named == key));
                let popped = keys.find_map(|key| Some([Reply::bulk(key), Reply::bulk(self.list(key).pop_front()?)]));
                popped.map_or(Reply::Null, |pair| Reply::Array(pair.into()))
            }
            _ => panic!("the model lacks {line}"),
        }
    }

    fn get(&self, key: &str) -> Reply {
        self.strings.get(key).map_or(Reply::Null, |(value, _)| Reply::bulk(value))
    }

    fn list(&mut self, key: &str) -> &mut VecDeque<String> {
        self.lists.entry(key.into()).or_default()
    }

    fn push(&mut self, key: &str, element: &str) -> usize {
        self.list(key).push_back(element.into());
        self.list(key).len()
    }
}
