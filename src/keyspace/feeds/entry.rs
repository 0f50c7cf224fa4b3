//! The fields of a feed's entry.

use ref_cast::RefCast;

use crate::clock::Millis;
use crate::collections::entry::Entry;
use crate::collections::hash::Hash;
use crate::collections::list::List;
use crate::collections::set::Set;
use crate::collections::sorted_set::SortedSet;
use crate::collections::stream::Stream;
use crate::collections::string::Str;
use crate::collections::value::{Kind, extrapolate};
use crate::keyspace::Event;
use crate::keyspace::write::TouchedFields;
use crate::protocol::Words;
use crate::text::number::FloatText;

/// A value past these is omitted whatever the rule says, because Redis could not store its entry.
const MAX_BYTES: usize = 512 << 20;
const MAX_PARTS: usize = 10_000_000;
/// The size of an omitted collection is estimated from this many of its parts, so that it costs no pause.
const MEASURED_PARTS: usize = 10_000;

/// An event, and what there is to say about it.
pub(super) struct Happening<'a> {
    pub event: Event,
    pub key: &'a [u8],
    pub kind: Option<Kind>,
    pub deadline: Option<Millis>,
    pub content: Content<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Content<'a> {
    Nothing,
    /// All of a value, but for hash fields that were due before the time.
    Whole(&'a Entry, Millis),
    /// The fields that a change has touched, and the hash as it has left it.
    Fields(&'a TouchedFields, Option<&'a Hash>),
}

impl Happening<'_> {
    /// Appends each field's name and value.
    pub fn write(&self, max_value: Option<usize>, out: &mut Words) {
        let kind = self.kind.map_or("none", Kind::name).as_bytes();
        out.extend([b"event", self.event.name().as_bytes(), b"key", self.key, b"type", kind]);
        if let Some(deadline) = self.deadline {
            out.extend([b"deadline", itoa::Buffer::new().format(deadline).as_bytes()]);
        }
        let limit = (self.event != Event::Evicted).then(|| max_value.unwrap_or(MAX_BYTES).min(MAX_BYTES));
        match self.content {
            Content::Nothing => {}
            Content::Whole(entry, cutoff) => write_value(entry, cutoff, limit, out),
            Content::Fields(touched, hash) => {
                let mut last_values = touched.last_values.iter();
                let value = |name| last_values.next().or_else(|| hash?.value(name)).unwrap_or_default();
                let fields: Vec<_> = touched.names.iter().zip(touched.names.iter().map(value)).collect();
                write_parts(
                    fields.len(),
                    || fields.iter().map(|&(name, value)| (Label::Name(name), value)),
                    limit,
                    out,
                );
            }
        }
    }
}

/// `limit` is the most bytes that may be written, and `None` asks only for the size.
fn write_value(entry: &Entry, cutoff: Millis, limit: Option<usize>, out: &mut Words) {
    match entry.kind() {
        Kind::String => match Str::ref_cast(entry).bytes() {
            bytes if limit.is_some_and(|limit| bytes.len() <= limit) => out.extend([b"value", bytes]),
            bytes => write_omitted(bytes.len(), out),
        },
        Kind::Stream => write_omitted(Stream::ref_cast(entry).entries.size(), out),
        Kind::Hash => {
            let hash = Hash::ref_cast(entry);
            let live = || hash.iter().filter(|field| field.is_live(cutoff));
            write_parts(hash.len(), || live().map(|field| (Label::Name(field.name), field.value)), limit, out);
        }
        Kind::List => {
            let list = List::ref_cast(entry);
            let indexed = || list.iter().enumerate().map(|(index, element)| (Label::<&[u8]>::Index(index), element));
            write_parts(list.len(), indexed, limit, out);
        }
        Kind::Set => {
            let set = Set::ref_cast(entry);
            write_parts(set.len(), || set.iter().map(|member| (Label::Name(member), b"")), limit, out);
        }
        Kind::SortedSet => {
            let set = SortedSet::ref_cast(entry);
            let scored = || set.iter().map(|(member, score)| (Label::Name(member), FloatText::new(score)));
            write_parts(set.len(), scored, limit, out);
        }
    }
}

/// What follows `value:`. An index is no part of the value's size.
enum Label<N> {
    Name(N),
    Index(usize),
}

fn write_parts<N: AsRef<[u8]>, V: AsRef<[u8]>, I: Iterator<Item = (Label<N>, V)>>(
    count: usize,
    parts: impl Fn() -> I,
    limit: Option<usize>,
    out: &mut Words,
) {
    let sizes = || {
        parts().map(|(label, value)| match label {
            Label::Name(name) => name.as_ref().len() + value.as_ref().len(),
            Label::Index(_) => value.as_ref().len(),
        })
    };
    let fits = |limit: usize| count <= MAX_PARTS && sizes().try_fold(limit, usize::checked_sub).is_some();
    if !limit.is_some_and(fits) {
        return write_omitted(extrapolate(sizes(), count, MEASURED_PARTS), out);
    }
    for (label, value) in parts() {
        match label {
            Label::Name(name) => out.push_joined(b"value:", name.as_ref()),
            Label::Index(index) => out.push_joined(b"value:", itoa::Buffer::new().format(index).as_bytes()),
        }
        out.push(value.as_ref());
    }
}

fn write_omitted(size: usize, out: &mut Words) {
    out.extend([b"omitted", itoa::Buffer::new().format(size).as_bytes()]);
}
