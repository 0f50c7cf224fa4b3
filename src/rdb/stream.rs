//! Streams, in all five versions of their layout: entries, counters, groups, and what producers have sent.
//!
//! Entries come in listpacks. Each opens with the field names that its entries may share, and an entry's ID is counted
//! from the one that the listpack is filed under:
//!
//! ```text
//! live | deleted | name count | names | 0 | flags, ms, seq, values or (count, names and values), item count | ...
//! ```

use smallvec::SmallVec;

use super::decode::groups;
use super::encode::node_sizes;
use super::error::{Cause, Result, require};
use super::input::Input;
use super::listpack::{Item, Reader, Writer};
use super::output::Output;
use crate::clock::Millis;
use crate::collections::stream::{BlockLimits, ConsumerId, Contents, Entries, Group, Id, Producers, Record, Window};
use crate::config::Config;
use crate::protocol::Words;
use crate::text::number::parse_int;

const DELETED: i64 = 1;
const SHARES_NAMES: i64 = 2;
/// Stands for a group's count of entries read, or a consumer's time of activity, that is unknown.
const UNKNOWN: i64 = -1;
/// Redis keeps the listpacks as it finds them, so they have about the size that it would give them.
const NODE_BYTES: usize = 4096;
const ENTRY_FRAMING: usize = 40;
/// Shared names may make a listpack's entries this many times its size. Redis's default limits allow a hundred.
const MAX_EXPANSION: usize = 1024;
const LONGEST_WINDOW: Window = Window { seconds: 86_400, messages: 10_000 };
const DAMAGED: &str = "a stream's entries are damaged";
const BAD_PENDING: &str = "a group's pending entries do not match its consumers'";

/// Each version adds to the one before.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Version {
    First,
    Counters,
    ActiveTimes,
    Producers,
    Released,
}

pub fn read(input: &mut Input, version: Version, config: &Config) -> Result<Contents> {
    let mut stream = Contents::default();
    let limits = BlockLimits { entries: config.stream_node_max_entries, bytes: config.stream_node_max_bytes };
    for _ in 0..input.number()? {
        let base = input.string()?.try_into().map_err(|_| Cause::Damaged(DAMAGED))?;
        read_node(input.string()?, Id::from_bits(u128::from_be_bytes(base)), &mut stream.entries, limits)?;
    }
    read_counters(input, version, &mut stream.entries)?;
    for _ in 0..input.number()? {
        let name = input.string()?.into();
        let group = read_group(input, version, &stream.entries)?;
        require(stream.groups.insert(name, group).is_none(), "a stream has the same group twice")?;
    }
    if version >= Version::Producers {
        read_producers(input, &mut stream.producers)?;
    }
    Ok(stream)
}

fn read_node(listpack: &[u8], base: Id, entries: &mut Entries, limits: BlockLimits) -> Result<()> {
    let mut items = Reader::new(listpack)?;
    let (live, deleted) = (count(&mut items)?, count(&mut items)?);
    let names: Vec<_> = (0..count(&mut items)?).map(|_| item(&mut items)).collect::<Result<_>>()?;
    require(integer(&mut items)? == 0, DAMAGED)?;
    let (before, mut words, mut allowance) = (entries.len(), Words::default(), MAX_EXPANSION * listpack.len());
    for _ in 0..live + deleted {
        let flags = integer(&mut items)?;
        let ms = base.ms.wrapping_add_signed(integer(&mut items)?);
        let id = Id { ms, seq: base.seq.wrapping_add_signed(integer(&mut items)?) };
        let shares_names = flags & SHARES_NAMES != 0;
        words.clear();
        let mut shared = names.iter().copied().filter(|_| shares_names);
        for _ in 0..if shares_names { names.len() } else { count(&mut items)? } {
            let name = shared.next().map_or_else(|| item(&mut items), Ok)?;
            name.with_bytes(|bytes| words.push(bytes));
            item(&mut items)?.with_bytes(|bytes| words.push(bytes));
        }
        require(count(&mut items)? == item_count(words.len() / 2, shares_names) && !words.is_empty(), DAMAGED)?;
        allowance = allowance.checked_sub(words.size()).ok_or(Cause::Damaged(DAMAGED))?;
        if flags & DELETED == 0 {
            require(id > entries.last_id, "a stream's entries are out of order")?;
            entries.append(id, &groups(&words)?.collect::<SmallVec<[_; 8]>>(), limits);
        }
    }
    require(items.next()?.is_none() && entries.len() - before == live, DAMAGED)
}

fn read_counters(input: &mut Input, version: Version, entries: &mut Entries) -> Result<()> {
    let (len, last_id) = (input.number()?, read_id(input)?);
    if version >= Version::Counters {
        let _first = read_id(input)?;
        (entries.max_deleted_id, entries.added) = (read_id(input)?, input.number()?);
    }
    let agree = len == entries.len() as u64 && last_id >= entries.last_id && entries.added >= len;
    entries.last_id = last_id;
    require(agree, "a stream's counters do not match its entries")
}

/// A pending entry, and then who turns out to hold it: a consumer, or nobody once it is released.
struct Delivery {
    id: Id,
    time: Millis,
    count: u64,
    holder: Option<Option<ConsumerId>>,
}

fn read_group(input: &mut Input, version: Version, entries: &Entries) -> Result<Group> {
    let last_delivered = read_id(input)?;
    let entries_read = match version {
        Version::First => entries.added_up_to(last_delivered),
        _ => Some(input.number()?).filter(|&read| read as i64 >= 0),
    };
    let mut group = Group::new(last_delivered, entries_read);
    let delivery = |input: &mut Input| {
        let (id, time, count) = (read_raw_id(input)?, input.time()?.max(0), input.number()?.min(i64::MAX as u64));
        Ok(Delivery { id, time, count, holder: None })
    };
    let mut deliveries: Vec<_> = (0..input.number()?).map(|_| delivery(input)).collect::<Result<_>>()?;
    require(deliveries.is_sorted_by(|a, b| a.id < b.id), "a group's pending entries are out of order")?;
    for _ in 0..input.number()? {
        let consumer = read_consumer(input, version, &mut group)?;
        for _ in 0..input.number()? {
            hold(&mut deliveries, read_raw_id(input)?, Some(consumer))?;
        }
    }
    if version >= Version::Released {
        for _ in 0..input.number()? {
            let id = read_raw_id(input)?;
            group.release(id, hold(&mut deliveries, id, None)?);
        }
    }
    for Delivery { id, time, count, holder } in deliveries {
        if let Some(consumer) = holder.ok_or(Cause::Damaged(BAD_PENDING))? {
            group.assign(id, consumer, time, count);
        }
    }
    Ok(group)
}

fn read_consumer(input: &mut Input, version: Version, group: &mut Group) -> Result<ConsumerId> {
    let (name, seen_at) = (input.string()?.to_vec(), input.time()?.max(0));
    let active_at = if version >= Version::ActiveTimes { input.time()? } else { seen_at };
    require(group.find_consumer(&name).is_none(), "a group has the same consumer twice")?;
    let consumer = group.add_consumer(&name, seen_at);
    group.consumer_mut(consumer).active_at = Some(active_at).filter(|&time| time >= 0);
    Ok(consumer)
}

/// Gives a pending entry its one holder, and returns how often it was delivered.
fn hold(deliveries: &mut [Delivery], id: Id, holder: Option<ConsumerId>) -> Result<u64> {
    let index = deliveries.binary_search_by_key(&id, |delivery| delivery.id).or(Err(Cause::Damaged(BAD_PENDING)))?;
    require(deliveries[index].holder.replace(holder).is_none(), BAD_PENDING)?;
    Ok(deliveries[index].count)
}

fn read_producers(input: &mut Input, producers: &mut Producers) -> Result<()> {
    let (seconds, messages) = (input.number()?, input.number()?);
    let in_range = (1..=LONGEST_WINDOW.seconds).contains(&seconds);
    let in_range = in_range && (1..=LONGEST_WINDOW.messages as u64).contains(&messages);
    require(in_range, "a stream's idempotence settings are out of range")?;
    producers.reset(Window { seconds, messages: messages as usize });
    for _ in 0..input.number()? {
        let producer = input.string()?.to_vec();
        for _ in 0..input.number()? {
            let message = input.string()?.to_vec();
            producers.record(&producer, &message, read_id(input)?);
        }
    }
    (producers.added, producers.duplicates) = (input.number()?, input.number()?);
    Ok(())
}

/// Writes the latest version.
pub fn write(output: &mut Output, listpack: &mut Writer, stream: &Contents, config: &Config) {
    let entries = &stream.entries;
    let bytes = |record: Record| ENTRY_FRAMING + record.fields().flatten().map(<[u8]>::len).sum::<usize>();
    let sizes = node_sizes(entries.from(Id::MIN).map(bytes), NODE_BYTES);
    let mut records = entries.from(Id::MIN);
    output.count(sizes.len());
    for size in sizes {
        write_node(output, listpack, &records.by_ref().take(size).collect::<Vec<_>>());
    }
    output.count(entries.len());
    [entries.last_id, entries.first_id(), entries.max_deleted_id].into_iter().for_each(|id| write_id(output, id));
    output.number(entries.added);
    output.count(stream.groups.len());
    for (name, group) in &stream.groups {
        output.string(name);
        write_group(output, group);
    }
    write_producers(output, &stream.producers, config);
}

fn write_node(output: &mut Output, listpack: &mut Writer, records: &[Record]) {
    let (base, names) = (records[0].id, || records[0].fields().map(|[name, _]| name));
    [records.len(), 0, names().len()].into_iter().for_each(|count| listpack.push_integer(count as i64));
    names().for_each(|name| listpack.push(name));
    listpack.push_integer(0);
    for record in records {
        let (len, shares_names) = (record.fields().len(), record.fields().map(|[name, _]| name).eq(names()));
        listpack.push_integer(if shares_names { SHARES_NAMES } else { 0 });
        listpack.push_integer(record.id.ms.wrapping_sub(base.ms) as i64);
        listpack.push_integer(record.id.seq.wrapping_sub(base.seq) as i64);
        if shares_names {
            record.fields().for_each(|[_, value]| listpack.push(value));
        } else {
            listpack.push_integer(len as i64);
            record.fields().flatten().for_each(|bytes| listpack.push(bytes));
        }
        listpack.push_integer(item_count(len, shares_names) as i64);
    }
    output.string(&base.to_bits().to_be_bytes());
    output.string(listpack.finish());
}

fn write_group(output: &mut Output, group: &Group) {
    write_id(output, group.last_delivered);
    output.number(group.entries_read.unwrap_or(UNKNOWN as u64));
    output.count(group.pending_count());
    for (id, pending) in group.pending_from(Id::MIN) {
        write_raw_id(output, id);
        output.time(pending.delivered_at);
        output.number(pending.delivery_count);
    }
    output.count(group.consumers().len());
    for consumer in group.consumers() {
        output.string(&consumer.name);
        output.time(consumer.seen_at);
        output.time(consumer.active_at.unwrap_or(UNKNOWN));
        output.count(consumer.pending_count());
        consumer.pending_from(Id::MIN).for_each(|id| write_raw_id(output, id));
    }
    output.count(group.released_count());
    group.pending_by_age().take(group.released_count()).for_each(|(id, _)| write_raw_id(output, id));
}

fn write_producers(output: &mut Output, producers: &Producers, config: &Config) {
    let window = producers.window();
    output.number(window.map_or(config.stream_idmp_duration, |window| window.seconds));
    output.count(window.map_or(config.stream_idmp_maxsize, |window| window.messages));
    output.count(producers.producer_count());
    for (producer, messages) in producers.iter() {
        output.string(producer);
        output.count(messages.len());
        for (message, id) in messages {
            output.string(message);
            write_id(output, id);
        }
    }
    output.number(producers.added);
    output.number(producers.duplicates);
}

/// How many items an entry has before the one that says so.
fn item_count(fields: usize, shares_names: bool) -> usize {
    if shares_names { 3 + fields } else { 4 + 2 * fields }
}

fn item<'a>(items: &mut Reader<'a>) -> Result<Item<'a>> {
    items.next()?.ok_or(Cause::Damaged(DAMAGED))
}

fn integer(items: &mut Reader) -> Result<i64> {
    match item(items)? {
        Item::Integer(number) => Ok(number),
        Item::Bytes(text) => parse_int(text).ok_or(Cause::Damaged(DAMAGED)),
    }
}

fn count(items: &mut Reader) -> Result<usize> {
    integer(items)?.try_into().or(Err(Cause::Damaged(DAMAGED)))
}

fn read_id(input: &mut Input) -> Result<Id> {
    Ok(Id { ms: input.number()?, seq: input.number()? })
}

fn write_id(output: &mut Output, id: Id) {
    output.number(id.ms);
    output.number(id.seq);
}

fn read_raw_id(input: &mut Input) -> Result<Id> {
    input.array().map(u128::from_be_bytes).map(Id::from_bits)
}

fn write_raw_id(output: &mut Output, id: Id) {
    output.bytes(&id.to_bits().to_be_bytes());
}
