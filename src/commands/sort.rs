//! SORT. BY and GET patterns read keys that the request does not name, so with those it takes the whole keyspace.

use std::cmp::Ordering;
use std::ops::Range;

use bumpalo::Bump;
use ref_cast::RefCast;
use smallvec::SmallVec;

use super::prelude::*;
use crate::collections::value::Kind;
use crate::collections::{hash::Hash, list::List, set::Set, sorted_set::SortedSet, string::Str};
use crate::protocol::{Allowance, Keyword};
use crate::text::number::parse_float;

const SOURCE: KeySpec = key_at(1, RO | ACCESS);
/// Tells clients that there may be keys which nobody can find from the request.
const PATTERNS: KeySpec = found_keys(|_| 0..0, RO | ACCESS);
const CATEGORIES: Categories = category::SET | category::SORTEDSET | category::LIST | category::DANGEROUS;
const NOT_A_SCORE: Error = Error::new("ERR One or more scores can't be converted into double");
const BY_DENIED: Error = Error::new("ERR BY option of SORT denied due to insufficient ACL permissions.");
const GET_DENIED: Error = Error::new("ERR GET option of SORT denied due to insufficient ACL permissions.");

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "generic", categories: CATEGORIES, rows: &[
    server_row("sort", -2, WRITE | DENYOOM | MAY_NEED_GATE, sort)
        .keys(&[SOURCE, PATTERNS, found_keys(destination, OW | UPDATE)])
        .doc(
            "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA] \
             [STORE destination]",
            "Sorts a list, set or sorted set, and returns the result or stores it as a list.",
        ),
    server_row("sort_ro", -2, READONLY | MAY_NEED_GATE, sort_ro).keys(&[SOURCE, PATTERNS])
        .doc(
            "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA]",
            "Returns the elements of a list, set or sorted set in order.",
        ),
]};

fn sort(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, options) = (args.key()?, Options::parse(context, args, true)?);
    run(&mut context.db, key, options, reply)
}

fn sort_ro(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (key, options) = (args.key()?, Options::parse(context, args, false)?);
    run(&mut context.db, key, options, reply)
}

/// Where the last STORE's key is.
fn destination(words: &[&[u8]]) -> Range<usize> {
    let (mut found, mut at) = (0..0, 2);
    while let Some(word) = words.get(at) {
        at += match &*Keyword::new(word) {
            b"LIMIT" => 3,
            b"BY" | b"GET" => 2,
            b"STORE" => {
                found = at + 1..at + 2;
                2
            }
            _ => 1,
        };
    }
    found
}

#[derive(Default)]
struct Options<'a> {
    by: Option<Pattern<'a>>,
    /// A BY pattern had no `*`.
    keeps_order: bool,
    descending: bool,
    alphabetic: bool,
    offset: usize,
    count: Option<usize>,
    gets: Vec<Pattern<'a>>,
    store: Option<Key<'a>>,
    /// A replica has to store the same list, and Redis gives scripts one order.
    must_be_repeatable: bool,
}

impl<'a> Options<'a> {
    fn parse(context: &Context, args: &mut Args<'a>, may_store: bool) -> Result<Options<'a>> {
        let (mut options, may_look_up) = (Options::default(), context.may_read_all(args.request(), b"*"));
        while let Some(option) = args.keyword() {
            match &*option {
                b"ASC" => options.descending = false,
                b"DESC" => options.descending = true,
                b"ALPHA" => options.alphabetic = true,
                b"LIMIT" if args.len() >= 2 => {
                    (options.offset, options.count) =
                        (args.int()?.try_into().unwrap_or(0), args.int()?.try_into().ok());
                }
                b"BY" => match Pattern::parse(args.bytes()?) {
                    Pattern::Lookup { .. } if !may_look_up => return Err(BY_DENIED),
                    pattern @ Pattern::Lookup { .. } => options.by = Some(pattern),
                    _ => options.keeps_order = true,
                },
                b"GET" if !may_look_up && !args.is_done() => return Err(GET_DENIED),
                b"GET" => options.gets.push(Pattern::parse(args.bytes()?)),
                b"STORE" if may_store => options.store = Some(args.key()?),
                _ => return Err(Error::SYNTAX),
            }
        }
        options.must_be_repeatable = options.store.is_some() || context.session.is_in_script;
        Ok(options)
    }

    /// The positions that LIMIT leaves of `len` elements.
    fn window(&self, len: usize) -> Range<usize> {
        self.offset.min(len)..self.offset.saturating_add(self.count.unwrap_or(len)).min(len)
    }
}

fn run(db: &mut Db, key: Key, mut options: Options, reply: &mut Reply) -> Result<()> {
    if options.by.iter().chain(&options.gets).any(|pattern| matches!(pattern, Pattern::Lookup { .. })) {
        db.exclusive()?;
    }
    let arena = Bump::new();
    let mut elements = read_elements(db, key, &mut options, &arena)?;
    if !options.keeps_order {
        elements = sorted(db, elements, &options)?;
    }
    let gets = if options.gets.is_empty() { &[Pattern::Element] } else { &*options.gets };
    let mut allowance = if db.is_replaying() { Allowance::UNLIMITED } else { Allowance::beside(0) };
    allowance.spend((gets.len() - 1).saturating_mul(size_of_val(&*elements)))?;
    let mut results = Vec::with_capacity(elements.len());
    for element in elements {
        for pattern in gets {
            let result = match pattern {
                Pattern::Element => Some(element),
                _ => pattern.look_up(db, element).map(|value| &*arena.alloc_slice_copy(value)),
            };
            allowance.spend(result.map_or(0, <[u8]>::len))?;
            results.push(result);
        }
    }
    match options.store {
        None => {
            reply.array(results.len());
            results.into_iter().for_each(|result| reply.bulk_or_null(result));
        }
        Some(key) => {
            reply.count(results.len());
            if results.is_empty() {
                db.remove(key);
            } else {
                db.put(
                    key,
                    List::entry(key.bytes, results.into_iter().map(Option::unwrap_or_default)),
                    Event::Sortstore,
                );
            }
        }
    }
    Ok(())
}

/// Copies the elements out, because looking up a pattern may expire a key. If they keep their order, only those that
/// LIMIT leaves are read.
fn read_elements<'b>(db: &mut Db, key: Key, options: &mut Options, arena: &'b Bump) -> Result<Vec<&'b [u8]>> {
    let Some(entry) = db.entry(key, Lookup::Read) else { return Ok(Vec::new()) };
    // A set's own order differs between servers.
    if entry.kind() == Kind::Set && options.keeps_order && options.must_be_repeatable {
        (options.keeps_order, options.alphabetic, options.by) = (false, true, None);
    }
    let is_reversed = options.keeps_order && options.descending && entry.kind() != Kind::Set;
    let positions = |len: usize| match options.window(len) {
        _ if !options.keeps_order => 0..len,
        window if is_reversed => len - window.end..len - window.start,
        window => window,
    };
    let copy = |element: &[u8]| &*arena.alloc_slice_copy(element);
    let mut elements: Vec<_> = match entry.kind() {
        Kind::List => {
            let list = List::ref_cast(entry);
            list.range(positions(list.len())).map(copy).collect()
        }
        Kind::SortedSet => {
            let set = SortedSet::ref_cast(entry);
            set.range(positions(set.len())).map(|(member, _)| copy(member)).collect()
        }
        Kind::Set => {
            let (set, wanted) = (Set::ref_cast(entry), positions(Set::ref_cast(entry).len()));
            set.iter().take(wanted.end).skip(wanted.start).map(|member| copy(member.as_ref())).collect()
        }
        _ => return Err(Error::WRONG_TYPE),
    };
    if is_reversed {
        elements.reverse();
    }
    Ok(elements)
}

/// The elements that LIMIT leaves, in order. Equal weights go by the elements, so that replay gives the same order.
fn sorted<'b>(db: &mut Db, elements: Vec<&'b [u8]>, options: &Options) -> Result<Vec<&'b [u8]>> {
    let by = options.by.as_ref().unwrap_or(&Pattern::Element);
    if options.alphabetic {
        // Weights may be long and shared by many elements, so they are borrowed once the lookups are over.
        let found: Vec<_> = elements.iter().map(|element| by.look_up(db, element).is_some()).collect();
        let weigh = |(element, is_found): (&'b [u8], bool)| (by.view(db, element).filter(|_| is_found), element);
        return Ok(select(elements.into_iter().zip(found).map(weigh).collect(), options));
    }
    // As in Redis, every weight is looked up, and every miss announced, even if an early one is no number.
    let mut are_numbers = true;
    let scored = elements.into_iter().map(|element| {
        let score = by.look_up(db, element).map_or(Some(0.0), parse_float);
        are_numbers &= score.is_some();
        (score.unwrap_or(0.0), element)
    });
    let scored = scored.collect();
    if are_numbers { Ok(select(scored, options)) } else { Err(NOT_A_SCORE) }
}

/// Sorts only as far as LIMIT needs.
fn select<'b, W: PartialOrd>(mut items: Vec<(W, &'b [u8])>, options: &Options) -> Vec<&'b [u8]> {
    let compare = |a: &(W, &[u8]), b: &(W, &[u8])| {
        let order = a.partial_cmp(b).unwrap_or(Ordering::Equal);
        if options.descending { order.reverse() } else { order }
    };
    let window = options.window(items.len());
    if window.end < items.len() {
        items.select_nth_unstable_by(window.end, compare);
    }
    items[..window.end].sort_unstable_by(compare);
    items[window].iter().map(|&(_, element)| element).collect()
}

enum Pattern<'a> {
    /// `#`
    Element,
    /// It has no `*`.
    Nothing,
    /// `prefix*suffix` names a string, and `prefix*suffix->field` a field of a hash.
    Lookup { prefix: &'a [u8], suffix: &'a [u8], field: Option<&'a [u8]> },
}

impl<'a> Pattern<'a> {
    fn parse(text: &'a [u8]) -> Pattern<'a> {
        let Some(star) = memchr::memchr(b'*', text) else {
            return if text == b"#" { Pattern::Element } else { Pattern::Nothing };
        };
        let (prefix, rest) = (&text[..star], &text[star + 1..]);
        match memchr::memmem::find(rest, b"->").filter(|arrow| arrow + 2 < rest.len()) {
            Some(arrow) => Pattern::Lookup { prefix, suffix: &rest[..arrow], field: Some(&rest[arrow + 2..]) },
            None => Pattern::Lookup { prefix, suffix: rest, field: None },
        }
    }

    #[inline]
    fn look_up<'b>(&self, db: &'b mut Db, element: &'b [u8]) -> Option<&'b [u8]> {
        self.follow(element, |key, field| match field {
            Some(field) => db.get_fields(key, [field]).ok()??.value(field),
            None => db.get(key).ok()?.map(Str::bytes),
        })
    }

    /// What [`Pattern::look_up`] has found already.
    #[inline]
    fn view<'b>(&self, db: &'b Db, element: &'b [u8]) -> Option<&'b [u8]> {
        self.follow(element, |key, field| match field {
            Some(field) => db.view::<Hash>(key)?.value(field),
            None => db.view(key).map(Str::bytes),
        })
    }

    #[inline]
    fn follow<'b>(
        &self,
        element: &'b [u8],
        read: impl FnOnce(Key, Option<&[u8]>) -> Option<&'b [u8]>,
    ) -> Option<&'b [u8]> {
        let &Pattern::Lookup { prefix, suffix, field } = self else {
            return matches!(self, Pattern::Element).then_some(element);
        };
        let mut name = SmallVec::<[u8; 64]>::new();
        [prefix, element, suffix].into_iter().for_each(|part| name.extend_from_slice(part));
        read(Key::new(&name), field)
    }
}
