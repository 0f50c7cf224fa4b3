//! Writes one value, in a layout that Redis 8.8 reads.

use std::io::Write;

use ref_cast::RefCast;
use smallvec::SmallVec;

use super::codes::{nodes, types};
use super::output::Output;
use super::{listpack, stream};
use crate::clock::{Millis, NEVER};
use crate::collections::entry::Entry;
use crate::collections::hash::Hash;
use crate::collections::list::List;
use crate::collections::set::Set;
use crate::collections::sorted_set::SortedSet;
use crate::collections::stream::Stream;
use crate::collections::string::Str;
use crate::collections::value::Kind;
use crate::config::Config;

/// Redis keeps a list's nodes as it finds them, so they have the size that it would give them.
const NODE_BYTES: usize = 8 * 1024;
/// What a listpack adds to a typical element.
const FRAMING: usize = 4;

pub struct Encoder<'s> {
    pub output: Output<'s>,
    pub config: &'s Config,
    listpack: listpack::Writer,
}

impl<'s> Encoder<'s> {
    pub fn new(sink: &'s mut dyn Write, config: &'s Config) -> Encoder<'s> {
        Encoder { output: Output::new(sink, config.rdbcompression), listpack: listpack::Writer::default(), config }
    }

    /// Writes the type, then the key if one is given, then the value.
    #[inline]
    pub fn value(&mut self, entry: &Entry, key: Option<&[u8]>) {
        let mut start = |code| {
            self.output.byte(code);
            key.inspect(|key| self.output.string(key));
        };
        match entry.kind() {
            Kind::String => {
                start(types::STRING);
                self.output.string(Str::ref_cast(entry).bytes());
            }
            Kind::List => {
                start(types::LIST_NODES);
                self.list(List::ref_cast(entry));
            }
            Kind::Set => {
                start(types::SET);
                let set = Set::ref_cast(entry);
                self.output.count(set.len());
                set.iter().for_each(|member| self.output.string(member.as_ref()));
            }
            Kind::SortedSet => {
                start(types::SORTED_SET);
                self.sorted_set(SortedSet::ref_cast(entry));
            }
            Kind::Hash => {
                let hash = Hash::ref_cast(entry);
                let may_be_timed = hash.next_due() != NEVER;
                match may_be_timed.then(|| hash.iter().filter_map(|field| field.deadline).min()).flatten() {
                    None => {
                        start(types::HASH);
                        self.hash(hash, None);
                    }
                    Some(earliest) if hash.encoding() == "hashtable" => {
                        start(types::TIMED_HASH);
                        self.output.time(earliest);
                        self.hash(hash, Some(earliest));
                    }
                    Some(earliest) => {
                        start(types::TIMED_HASH_LISTPACK);
                        self.output.time(earliest);
                        self.packed_timed_hash(hash);
                    }
                }
            }
            Kind::Stream => {
                start(types::STREAM_5);
                stream::write(&mut self.output, &mut self.listpack, Stream::ref_cast(entry), self.config);
            }
        }
    }

    fn list(&mut self, list: &List) {
        let sizes = node_sizes(list.iter().map(|element| element.len() + FRAMING), NODE_BYTES);
        let mut elements = list.iter();
        self.output.count(sizes.len());
        for size in sizes {
            let mut node = elements.by_ref().take(size).peekable();
            if let Some(long) = node.next_if(|element| element.len() > NODE_BYTES) {
                self.output.number(nodes::ELEMENT);
                self.output.string(long);
            } else {
                node.for_each(|element| self.listpack.push(element));
                self.output.number(nodes::LISTPACK);
                self.output.string(self.listpack.finish());
            }
        }
    }

    /// From the highest, which Redis loads the fastest.
    fn sorted_set(&mut self, set: &SortedSet) {
        self.output.count(set.len());
        for (member, score) in set.iter().rev() {
            self.output.string(member);
            self.output.bytes(&score.to_le_bytes());
        }
    }

    fn hash(&mut self, hash: &Hash, earliest: Option<Millis>) {
        self.output.count(hash.len());
        for field in hash.iter() {
            if let Some(earliest) = earliest {
                self.output.number(field.deadline.map_or(0, |deadline| deadline.abs_diff(earliest) + 1));
            }
            self.output.string(field.name);
            self.output.string(field.value);
        }
    }

    /// Only this layout keeps the order of fields with the same deadline.
    fn packed_timed_hash(&mut self, hash: &Hash) {
        for field in hash.iter() {
            self.listpack.push(field.name);
            self.listpack.push(field.value);
            self.listpack.push_integer(field.deadline.map_or(0, |deadline| deadline.max(1)));
        }
        self.output.string(self.listpack.finish());
    }
}

/// How many elements, of these lengths, go in each node of `limit` bytes. One that is longer than that is alone.
pub fn node_sizes(lengths: impl Iterator<Item = usize>, limit: usize) -> SmallVec<[usize; 4]> {
    let (mut sizes, mut bytes) = (SmallVec::new(), 0);
    for len in lengths {
        bytes += len;
        match sizes.last_mut() {
            Some(size) if bytes <= limit => *size += 1,
            _ => {
                sizes.push(1);
                bytes = len;
            }
        }
    }
    sizes
}
