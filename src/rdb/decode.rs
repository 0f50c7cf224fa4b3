//! Reads one value, in any of its layouts, and builds its entry.

use foldhash::{HashSet, HashSetExt};
use ref_cast::RefCast;

use super::codes::{VALKEY_VERSION, nodes, types};
use super::error::{Cause, Result, require, unsupported};
use super::input::Input;
use super::legacy::{read_intset, read_ziplist, read_zipmap};
use super::listpack::{self, Item};
use super::stream::{self, Version};
use crate::clock::Millis;
use crate::collections::entry::Entry;
use crate::collections::hash::{self, Field, Hash};
use crate::collections::list::{End, List};
use crate::collections::set::Set;
use crate::collections::sorted_set::SortedSet;
use crate::collections::stream::Stream;
use crate::collections::string::Str;
use crate::collections::value::Value;
use crate::config::Config;
use crate::protocol::Words;
use crate::text::number::{parse_float, parse_int};

/// The latest deadline that a hash field can have.
const LAST_FIELD_DEADLINE: Millis = (1 << 48) - 1;
/// Up to this many members are compared with one another, and not hashed.
const FEW: usize = 16;
const REPEATED: &str = "a collection has the same member twice";
const BAD_SCORE: &str = "a score is not a number";
const BAD_DEADLINE: &str = "a field's deadline is out of range";

pub struct Decoder<'s> {
    pub input: Input<'s>,
    pub version: u16,
    pub config: &'s Config,
    /// The strings of the value being read.
    words: Words,
}

/// How the strings of a collection are stored.
#[derive(Clone, Copy)]
enum Layout {
    /// A count of groups, each of this many strings.
    Counted(usize),
    Listpack,
    Ziplist,
    Zipmap,
    Intset,
}

impl<'s> Decoder<'s> {
    pub fn new(input: Input<'s>, version: u16, config: &'s Config) -> Decoder<'s> {
        Decoder { input, version, config, words: Words::default() }
    }

    #[inline]
    pub fn value(&mut self, code: u8, key: &[u8], deadline: Option<Millis>) -> Result<Entry> {
        if code == types::STRING {
            return Ok(Str::entry(key, self.input.string()?, deadline));
        }
        let mut entry = self.collection(code, key)?;
        entry.set_deadline(deadline);
        Ok(entry)
    }

    /// The name of the module's type whose number comes next: nine letters of six bits, then a version.
    pub fn module_name(&mut self) -> Result<String> {
        const LETTERS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
        let id = self.input.number()?;
        Ok((1..=9).map(|place| char::from(LETTERS[(id >> (64 - 6 * place)) as usize % 64])).collect())
    }

    fn collection(&mut self, code: u8, key: &[u8]) -> Result<Entry> {
        self.words.clear();
        match code {
            types::LIST | types::LIST_ZIPLIST | types::LIST_ZIPLISTS | types::LIST_NODES => self.list(key, code),
            types::SET => self.set(key, Layout::Counted(1)),
            types::SET_INTSET => self.set(key, Layout::Intset),
            types::SET_LISTPACK => self.set(key, Layout::Listpack),
            types::SORTED_SET => self.sorted_set(key, |input| input.array().map(f64::from_le_bytes)),
            types::SORTED_SET_TEXT => self.sorted_set(key, text_score),
            types::SORTED_SET_ZIPLIST => self.packed_sorted_set(key, Layout::Ziplist),
            types::SORTED_SET_LISTPACK => self.packed_sorted_set(key, Layout::Listpack),
            types::HASH => self.hash(key, Layout::Counted(2)),
            types::HASH_ZIPMAP => self.hash(key, Layout::Zipmap),
            types::HASH_ZIPLIST => self.hash(key, Layout::Ziplist),
            types::HASH_LISTPACK => self.hash(key, Layout::Listpack),
            types::STREAM_1 => self.stream(key, Version::First),
            types::STREAM_2 => self.stream(key, Version::Counters),
            types::STREAM_3 => self.stream(key, Version::ActiveTimes),
            types::MODULE | types::MODULE_EARLY => Err(match self.module_name()?.as_str() {
                "vectorset" => unsupported("a vector set"),
                name => unsupported(format!("a value of the module type {name}")),
            }),
            types::VALKEY_TIMED_HASH if self.version == VALKEY_VERSION => self.valkey_timed_hash(key),
            types::VALKEY_TIMED_HASH.. if self.version == VALKEY_VERSION => Err(unknown_type(code)),
            types::TIMED_HASH_EARLY => self.timed_hash(key, 1),
            types::TIMED_HASH => self.input.time().and_then(|earliest| self.timed_hash(key, earliest)),
            types::TIMED_HASH_LISTPACK_EARLY => self.packed_timed_hash(key),
            types::TIMED_HASH_LISTPACK => self.input.time().and_then(|_earliest| self.packed_timed_hash(key)),
            types::STREAM_4 => self.stream(key, Version::Producers),
            types::STREAM_5 => self.stream(key, Version::Released),
            types::ARRAY => Err(unsupported("an array")),
            _ => Err(unknown_type(code)),
        }
    }

    fn list(&mut self, key: &[u8], code: u8) -> Result<Entry> {
        let mut entry = List::create(key);
        let list = List::ref_cast_mut(&mut entry);
        for _ in 0..if code == types::LIST_ZIPLIST { 1 } else { self.input.number()? } {
            let node = if code == types::LIST_NODES { Some(self.input.number()?) } else { None };
            match (code, node) {
                (types::LIST, _) | (_, Some(nodes::ELEMENT)) => list.push(End::Right, self.input.string()?),
                (_, None) => self.gather(Layout::Ziplist)?,
                (_, Some(nodes::LISTPACK)) => self.gather(Layout::Listpack)?,
                _ => return Err(Cause::Damaged("a list has an unknown kind of node")),
            }
            self.words.iter().for_each(|element| list.push(End::Right, element));
            self.words.clear();
        }
        if list.is_empty() { Err(Cause::Empty) } else { Ok(entry) }
    }

    fn set(&mut self, key: &[u8], layout: Layout) -> Result<Entry> {
        self.gather(layout)?;
        require_distinct(self.words.iter())?;
        Ok(Set::of_distinct(key, self.words.iter()))
    }

    fn sorted_set(&mut self, key: &[u8], score: impl Fn(&mut Input) -> Result<f64>) -> Result<Entry> {
        let mut scores = Vec::new();
        for _ in 0..self.input.number()? {
            self.words.push(self.input.string()?);
            scores.push(score(&mut self.input)?);
        }
        build_sorted_set(key, self.words.iter().zip(scores).collect())
    }

    fn packed_sorted_set(&mut self, key: &[u8], layout: Layout) -> Result<Entry> {
        self.gather(layout)?;
        let members = groups(&self.words)?.map(|[member, score]| (member, parse_float(score).unwrap_or(f64::NAN)));
        build_sorted_set(key, members.collect())
    }

    fn hash(&mut self, key: &[u8], layout: Layout) -> Result<Entry> {
        self.gather(layout)?;
        let pairs = groups(&self.words)?;
        require_distinct(pairs.clone().map(|[name, _]| name))?;
        Ok(Hash::of_distinct(key, pairs))
    }

    /// A field starts with zero, or with its deadline counted from `earliest` as one.
    fn timed_hash(&mut self, key: &[u8], earliest: Millis) -> Result<Entry> {
        let mut deadlines = Vec::new();
        for _ in 0..self.input.number()? {
            deadlines.push(self.input.number()?.checked_sub(1).map(|later| earliest.saturating_add_unsigned(later)));
            self.gather_strings(2)?;
        }
        build_timed_hash(key, groups(&self.words)?.zip(deadlines))
    }

    /// A field ends with its deadline, or with -1. Valkey allows later ones than Redis's last, in the year 10889.
    fn valkey_timed_hash(&mut self, key: &[u8]) -> Result<Entry> {
        let mut deadlines = Vec::new();
        for _ in 0..self.input.number()? {
            self.gather_strings(2)?;
            deadlines.push(Some(self.input.time()?.min(LAST_FIELD_DEADLINE)).filter(|&deadline| deadline != -1));
        }
        build_timed_hash(key, groups(&self.words)?.zip(deadlines))
    }

    /// A field ends with its deadline, or with zero.
    fn packed_timed_hash(&mut self, key: &[u8]) -> Result<Entry> {
        self.gather(Layout::Listpack)?;
        let deadline = |text| Some(parse_int(text).unwrap_or(-1)).filter(|&deadline| deadline != 0);
        build_timed_hash(key, groups(&self.words)?.map(|[name, value, text]| ([name, value], deadline(text))))
    }

    fn stream(&mut self, key: &[u8], version: Version) -> Result<Entry> {
        Ok(Stream::entry(key, stream::read(&mut self.input, version, self.config)?))
    }

    /// Adds a sequence's strings to `words`.
    fn gather(&mut self, layout: Layout) -> Result<()> {
        let mut push = |item: Item| item.with_bytes(|bytes| self.words.push(bytes));
        match layout {
            Layout::Counted(group) => (0..self.input.number()?).try_for_each(|_| self.gather_strings(group)),
            Layout::Ziplist => read_ziplist(self.input.string()?, push),
            Layout::Zipmap => read_zipmap(self.input.string()?, push),
            Layout::Intset => read_intset(self.input.string()?, push),
            Layout::Listpack => {
                let mut items = listpack::Reader::new(self.input.string()?)?;
                while let Some(item) = items.next()? {
                    push(item);
                }
                Ok(())
            }
        }
    }

    fn gather_strings(&mut self, count: usize) -> Result<()> {
        (0..count).try_for_each(|_| self.input.string().map(|string| self.words.push(string)))
    }
}

fn build_sorted_set(key: &[u8], mut members: Vec<(&[u8], f64)>) -> Result<Entry> {
    require(members.iter().all(|(_, score)| !score.is_nan()), BAD_SCORE)?;
    require_distinct(members.iter().map(|&(member, _)| member))?;
    members.sort_unstable_by(|a, b| (a.1, a.0).partial_cmp(&(b.1, b.0)).expect("no score is NaN"));
    Ok(SortedSet::entry(key, members.iter().copied()))
}

fn build_timed_hash<'a>(key: &[u8], fields: impl Iterator<Item = ([&'a [u8]; 2], Option<Millis>)>) -> Result<Entry> {
    let mut fields: Vec<_> = fields.map(|([name, value], deadline)| Field { name, value, deadline }).collect();
    let mut deadlines = fields.iter().filter_map(|field| field.deadline);
    require(deadlines.all(|deadline| (0..=LAST_FIELD_DEADLINE).contains(&deadline)), BAD_DEADLINE)?;
    require_distinct(fields.iter().map(|field| field.name))?;
    if fields.len() <= hash::MAX_PACKED {
        // A small hash puts a field before others of the same deadline, so this keeps their order.
        let timed = fields.iter().take_while(|field| field.deadline.is_some()).count();
        fields[..timed].reverse();
    }
    Ok(Hash::entry(key, fields))
}

/// Checks that a collection has some members, and none twice.
fn require_distinct<'a>(names: impl ExactSizeIterator<Item = &'a [u8]>) -> Result<()> {
    let count = names.len();
    if count == 0 {
        return Err(Cause::Empty);
    } else if count <= FEW {
        let mut seen = [&[][..]; FEW];
        return names.enumerate().try_for_each(|(index, name)| {
            seen[index] = name;
            require(!seen[..index].iter().any(|other| other.last() == name.last() && *other == name), REPEATED)
        });
    }
    let mut seen = HashSet::with_capacity(count);
    seen.extend(names);
    require(seen.len() == count, REPEATED)
}

/// The words, `N` at a time.
pub fn groups<const N: usize>(words: &Words) -> Result<impl ExactSizeIterator<Item = [&[u8]; N]> + Clone> {
    require(words.len().is_multiple_of(N), "a collection ends in the middle of a member")?;
    let mut rest = words.iter();
    Ok((0..words.len() / N).map(move |_| std::array::from_fn(|_| rest.next().expect("the words were counted"))))
}

fn text_score(input: &mut Input) -> Result<f64> {
    Ok(match input.byte()? {
        253 => f64::NAN,
        254 => f64::INFINITY,
        255 => f64::NEG_INFINITY,
        len => parse_float(input.bytes(len.into())?).unwrap_or(f64::NAN),
    })
}

fn unknown_type(code: u8) -> Cause {
    unsupported(format!("a value of the unknown type {code}"))
}
