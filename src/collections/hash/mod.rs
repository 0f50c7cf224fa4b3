//! Hashes, whose fields may have deadlines. A hash reads no clock: an overdue field is there until it is removed.

mod small;
#[cfg(test)]
mod tests;

use ref_cast::RefCast;

use self::small::{Fields, Timed};
use super::entry::Entry;
use super::packed::{self, Buffer};
use super::string::Str;
use super::table::{Key, Table};
use super::value::{Kind, Large, Value};
use crate::clock::{Millis, NEVER};

/// The most fields that a small hash has.
pub const MAX_PACKED: usize = 512;
const MAX_PACKED_LEN: usize = 64;

/// Packed inline, packed with deadlines, or a table in which each field is the key of a string.
#[derive(RefCast)]
#[repr(transparent)]
pub struct Hash(Entry);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
    pub deadline: Option<Millis>,
}

enum Form<'a> {
    Small(Fields<'a>),
    Table(&'a Table<Entry>),
}

impl Hash {
    /// A hash of `fields`, in their order if another hash listed them. Of two with the same name, the later stays.
    pub fn entry<'a>(key: &[u8], fields: impl IntoIterator<Item = Field<'a>>) -> Entry {
        let mut hash = Hash(Hash::create(key));
        for field in fields {
            hash.insert(field);
        }
        if let Some(timed) = hash.0.large_mut::<Timed>() {
            timed.reverse_ties();
        }
        hash.0
    }

    /// As [`Hash::entry`], but faster for names that do not repeat, each with its value and no deadline.
    pub fn of_distinct<'a>(key: &[u8], pairs: impl ExactSizeIterator<Item = [&'a [u8]; 2]> + Clone) -> Entry {
        if pairs.len() <= MAX_PACKED && pairs.clone().flatten().all(|word| word.len() <= MAX_PACKED_LEN) {
            return Entry::new(Kind::Hash, key, &packed::pack(pairs.flatten()), None);
        }
        Entry::with_large(Kind::Hash, key, Table::of_distinct(pairs.map(|[name, value]| Str::entry(name, value, None))))
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self.form() {
            Form::Small(fields) => fields.len(),
            Form::Table(table) => table.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<Field<'_>> {
        match self.form() {
            Form::Small(fields) => fields.get(name),
            Form::Table(table) => table.get(Key::new(name)).map(Field::from),
        }
    }

    #[inline]
    pub fn value(&self, name: &[u8]) -> Option<&[u8]> {
        self.get(name).map(|field| field.value)
    }

    /// Stores a field with its deadline or lack of one, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, field: Field) -> bool {
        self.store(field, false)
    }

    /// As [`Hash::insert`], but a field keeps its deadline.
    #[inline]
    pub fn set_value(&mut self, name: &[u8], value: &[u8]) -> bool {
        self.store(Field { name, value, deadline: None }, true)
    }

    /// A missing field is left alone.
    #[inline]
    pub fn set_deadline(&mut self, name: &[u8], deadline: Option<Millis>) {
        if deadline.is_some() && self.0.boxed().is_none() {
            self.0.set_large(Timed::new(self.0.bytes()));
        }
        if let Some(timed) = self.0.large_mut::<Timed>() {
            timed.set_deadline(name, deadline);
        } else if let Some(table) = self.0.large_mut::<Table<Entry>>()
            && let Some((slot, _)) = table.find(Key::new(name))
        {
            table.update(slot, |entry| entry.set_deadline(deadline));
        }
    }

    /// Says whether the field was there.
    #[inline]
    pub fn remove(&mut self, name: &[u8]) -> bool {
        if let Some(table) = self.0.large_mut::<Table<Entry>>() {
            table.remove(Key::new(name)).is_some()
        } else if let Some(timed) = self.0.large_mut::<Timed>() {
            small::find(&timed.packed, name).map(|place| timed.remove(&place)).is_some()
        } else {
            small::find(&self.0, name).map(|place| small::remove(&mut self.0, &place)).is_some()
        }
    }

    /// A time no later than the earliest deadline of any field.
    #[inline]
    pub fn next_due(&self) -> Millis {
        self.0.boxed().map_or(NEVER, Large::next_due)
    }

    /// Removes a bounded number of the fields that are due by `time`, and shows each to `visit`. Calling this until
    /// [`Hash::next_due`] has passed `time` removes them all, in deadline order.
    pub fn remove_due(&mut self, time: Millis, mut visit: impl FnMut(Field)) {
        if self.next_due() > time {
            return;
        }
        if let Some(timed) = self.0.large_mut::<Timed>() {
            timed.remove_due(time, visit);
        } else if let Some(table) = self.0.large_mut::<Table<Entry>>() {
            table.remove_due(|entry| visit(entry.into()));
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Field<'_>> {
        let (mut small, mut large) = match self.form() {
            Form::Small(fields) => (Some(fields), None),
            Form::Table(table) => (None, Some(table.iter())),
        };
        std::iter::from_fn(move || match &mut small {
            Some(fields) => fields.next(),
            None => large.as_mut()?.next().map(Field::from),
        })
    }

    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<Field<'_>> {
        match self.form() {
            Form::Small(fields) => rng.choice(fields),
            Form::Table(table) => table.random(rng).map(Field::from),
        }
    }

    /// As [`Table::scan`]. A small hash is visited whole.
    pub fn scan<'a>(&'a self, cursor: u32, mut visit: impl FnMut(Field<'a>)) -> Option<u32> {
        match self.form() {
            Form::Small(fields) => fields.for_each(visit),
            Form::Table(table) => return table.scan(cursor, |entry| visit(entry.into())),
        }
        None
    }

    /// The name that OBJECT ENCODING gives.
    pub fn encoding(&self) -> &'static str {
        match self.form() {
            Form::Small(_) if self.0.boxed().is_none() => "listpack",
            Form::Small(_) => "listpackex",
            Form::Table(_) => "hashtable",
        }
    }

    #[inline]
    fn form(&self) -> Form<'_> {
        if let Some(table) = self.0.large() {
            return Form::Table(table);
        }
        Form::Small(self.0.large().map_or_else(|| Fields::new(&self.0, &[]), Timed::fields))
    }

    #[inline]
    fn store(&mut self, Field { name, value, deadline }: Field, keeps_deadline: bool) -> bool {
        if let Form::Small(fields) = self.form()
            && (name.len().max(value.len()) > MAX_PACKED_LEN || fields.len() == MAX_PACKED && self.get(name).is_none())
        {
            self.move_to_table();
        }
        if let Some(table) = self.0.large_mut::<Table<Entry>>() {
            let key = Key::new(name);
            let Some((slot, _)) = table.find(key) else {
                table.insert(key, Str::entry(name, value, deadline));
                return true;
            };
            table.update(slot, |entry| {
                if !keeps_deadline {
                    entry.set_deadline(deadline);
                }
                Str::overwrite(entry, value);
            });
            return false;
        }
        let is_new = match self.0.large_mut::<Timed>() {
            Some(timed) => small::set(&mut timed.packed, name, value),
            None => small::set(&mut self.0, name, value),
        };
        if !keeps_deadline {
            self.set_deadline(name, deadline);
        }
        is_new
    }

    #[cold]
    fn move_to_table(&mut self) {
        let mut table = Table::default();
        for field in self.iter() {
            table.insert(Key::new(field.name), Str::entry(field.name, field.value, field.deadline));
        }
        self.0.set_large(table);
    }
}

impl Value for Hash {
    const KIND: Kind = Kind::Hash;

    #[inline]
    fn is_exhausted(&self) -> bool {
        self.is_empty()
    }
}

impl Field<'_> {
    /// Like a key, a field lives through its last millisecond.
    #[inline]
    pub fn is_live(&self, now: Millis) -> bool {
        self.deadline.is_none_or(|deadline| deadline >= now)
    }
}

impl<'a> From<&'a Entry> for Field<'a> {
    #[inline]
    fn from(entry: &'a Entry) -> Field<'a> {
        Field { name: entry.key(), value: Str::ref_cast(entry).bytes(), deadline: entry.deadline() }
    }
}

/// A field reads as its name.
impl AsRef<[u8]> for Field<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self.name
    }
}
