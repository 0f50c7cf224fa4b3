//! Sets. A small one keeps integers in ascending order, and other members in the order of their arrival, as in Redis.

mod integers;
#[cfg(test)]
mod tests;

use ref_cast::RefCast;

use self::integers::Integers;
use super::entry::Entry;
use super::packed::{self, Buffer, Items};
use super::table::{Key, Table};
use super::value::{Kind, Value};
use crate::text::number::parse_int;

const MAX_INTEGERS: usize = 512;
const MAX_PACKED: usize = 128;
const MAX_PACKED_LEN: usize = 64;

/// The entry's variant flag tells packed members from integers.
#[derive(RefCast)]
#[repr(transparent)]
pub struct Set(Entry);

enum Form<'a> {
    Integers(Integers<'a>),
    Packed(Items<'a>),
    Table(&'a Table<Entry>),
}

/// A member's bytes, which an integer has only once it is written out.
#[derive(Clone, Copy)]
pub enum Member<'a> {
    Stored(&'a [u8]),
    Digits { text: [u8; 20], len: u8 },
}

impl Set {
    /// A set of `members`, which may repeat.
    pub fn entry(key: &[u8], members: impl IntoIterator<Item: AsRef<[u8]>>) -> Entry {
        // Leading integers are sorted all at once, which spares each a search and a move.
        let (mut members, mut numbers) = (members.into_iter().peekable(), Vec::new());
        while numbers.len() < MAX_INTEGERS
            && let Some(number) = members.peek().and_then(|member| parse_int(member.as_ref()))
        {
            numbers.push(number);
            members.next();
        }
        numbers.sort();
        numbers.dedup();
        let mut set = Set(Entry::new(Kind::Set, key, &integers::pack(numbers.into_iter(), 0), None));
        members.for_each(|member| _ = set.insert(member.as_ref()));
        set.0
    }

    /// As [`Set::entry`], but faster for members that do not repeat.
    pub fn of_distinct<'a>(key: &[u8], members: impl ExactSizeIterator<Item = &'a [u8]> + Clone) -> Entry {
        if members.len() <= MAX_INTEGERS && members.clone().all(|member| parse_int(member).is_some()) {
            return Set::entry(key, members);
        }
        if members.len() > MAX_PACKED || members.clone().any(|member| member.len() > MAX_PACKED_LEN) {
            return Entry::with_large(Kind::Set, key, Table::of_distinct(members.map(Set::create)));
        }
        let mut entry = Entry::new(Kind::Set, key, &packed::pack(members), None);
        entry.set_variant(true);
        entry
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self.form() {
            Form::Integers(numbers) => numbers.len(),
            Form::Packed(items) => items.len(),
            Form::Table(table) => table.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn contains(&self, member: &[u8]) -> bool {
        match self.form() {
            Form::Integers(numbers) => parse_int(member).is_some_and(|number| numbers.search(number).is_ok()),
            Form::Packed(items) => items.search(member).is_some(),
            Form::Table(table) => table.get(Key::new(member)).is_some(),
        }
    }

    /// Says whether the member is new.
    #[inline]
    pub fn insert(&mut self, member: &[u8]) -> bool {
        let Some(table) = self.0.large_mut::<Table<Entry>>() else { return self.insert_inline(member) };
        let key = Key::new(member);
        let is_new = table.get(key).is_none();
        if is_new {
            table.insert(key, Set::create(member));
        }
        is_new
    }

    /// Says whether the member was there.
    #[inline]
    pub fn remove(&mut self, member: &[u8]) -> bool {
        if let Some(table) = self.0.large_mut::<Table<Entry>>() {
            return table.remove(Key::new(member)).is_some();
        }
        if self.0.variant() {
            let found = packed::items(self.0.bytes()).search(member).map(|item| item.span);
            return found.map(|span| packed::splice(&mut self.0, span, 1, &[])).is_some();
        }
        let found = parse_int(member).and_then(|number| Integers::new(self.0.bytes()).search(number).ok());
        found.map(|index| integers::remove(&mut self.0, index)).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = Member<'_>> {
        let (mut numbers, mut items, mut entries) = (None, None, None);
        match self.form() {
            Form::Integers(form) => numbers = Some(form.iter().map(Member::from)),
            Form::Packed(form) => items = Some(form.map(|item| Member::Stored(item.bytes))),
            Form::Table(form) => entries = Some(form.iter().map(Member::from)),
        }
        std::iter::from_fn(move || match (&mut numbers, &mut items) {
            (Some(numbers), _) => numbers.next(),
            (_, Some(items)) => items.next(),
            _ => entries.as_mut()?.next(),
        })
    }

    /// Quicker than `iter`, since an integer's digits need not be kept.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(&[u8])) {
        match self.form() {
            Form::Integers(numbers) => numbers.iter().for_each(|it| visit(itoa::Buffer::new().format(it).as_bytes())),
            Form::Packed(items) => items.for_each(|item| visit(item.bytes)),
            Form::Table(table) => table.iter().for_each(|entry| visit(entry.key())),
        }
    }

    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<Member<'_>> {
        match self.form() {
            Form::Integers(numbers) => rng.choice(0..numbers.len()).map(|index| numbers.at(index).into()),
            Form::Packed(items) => rng.choice(items).map(|item| Member::Stored(item.bytes)),
            Form::Table(table) => table.random(rng).map(Member::from),
        }
    }

    /// As [`Table::scan`]. A small set is visited whole.
    pub fn scan<'a>(&'a self, cursor: u32, mut visit: impl FnMut(Member<'a>)) -> Option<u32> {
        match self.form() {
            Form::Integers(numbers) => numbers.iter().for_each(|number| visit(number.into())),
            Form::Packed(items) => items.for_each(|item| visit(Member::Stored(item.bytes))),
            Form::Table(table) => return table.scan(cursor, |entry| visit(entry.into())),
        }
        None
    }

    /// The name that OBJECT ENCODING gives.
    pub fn encoding(&self) -> &'static str {
        match self.form() {
            Form::Integers(_) => "intset",
            Form::Packed(_) => "listpack",
            Form::Table(_) => "hashtable",
        }
    }

    #[inline]
    fn form(&self) -> Form<'_> {
        match self.0.large() {
            Some(table) => Form::Table(table),
            None if self.0.variant() => Form::Packed(packed::items(self.0.bytes())),
            None => Form::Integers(Integers::new(self.0.bytes())),
        }
    }

    fn insert_inline(&mut self, member: &[u8]) -> bool {
        if let (Form::Integers(numbers), Some(number)) = (self.form(), parse_int(member)) {
            let Err(index) = numbers.search(number) else { return false };
            if numbers.len() < MAX_INTEGERS {
                integers::insert(&mut self.0, index, number);
                return true;
            }
        } else if self.contains(member) {
            return false;
        }
        if self.len() >= MAX_PACKED || member.len() > MAX_PACKED_LEN {
            self.move_to_table();
            return self.insert(member);
        }
        if !self.0.variant() {
            self.pack_integers();
        }
        packed::push(&mut self.0, &[member]);
        true
    }

    fn pack_integers(&mut self) {
        let mut buffer = Vec::new();
        self.iter().for_each(|member| packed::push(&mut buffer, &[member.as_ref()]));
        self.0.overwrite(Kind::Set, &buffer);
        self.0.set_variant(true);
    }

    #[cold]
    fn move_to_table(&mut self) {
        let mut table = Table::default();
        for member in self.iter() {
            table.insert(Key::new(member.as_ref()), Set::create(member.as_ref()));
        }
        self.0.set_large(table);
    }
}

impl Value for Set {
    const KIND: Kind = Kind::Set;

    #[inline]
    fn is_exhausted(&self) -> bool {
        self.is_empty()
    }
}

impl From<i64> for Member<'_> {
    #[inline]
    fn from(number: i64) -> Self {
        let (mut buffer, mut text) = (itoa::Buffer::new(), [0; 20]);
        let digits = buffer.format(number).as_bytes();
        text[..digits.len()].copy_from_slice(digits);
        Member::Digits { text, len: digits.len() as u8 }
    }
}

impl<'a> From<&'a Entry> for Member<'a> {
    #[inline]
    fn from(entry: &'a Entry) -> Self {
        Member::Stored(entry.key())
    }
}

impl AsRef<[u8]> for Member<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        match self {
            Member::Stored(bytes) => bytes,
            Member::Digits { text, len } => &text[..usize::from(*len)],
        }
    }
}
