//! A table of entries as the large form of a value: a set's members, or a hash's fields with their values.

use super::{Key, Stage, Table};
use crate::clock::Millis;
use crate::collections::entry::Entry;
use crate::collections::value::{Large, extrapolate};

impl Table<Entry> {
    /// A table of entries whose keys are distinct.
    pub fn of_distinct(entries: impl ExactSizeIterator<Item = Entry>) -> Table<Entry> {
        let mut table = Table::with_capacity(entries.len());
        entries.for_each(|entry| _ = table.insert(Key::new(entry.key()).hash_only(), entry));
        table
    }

    /// Removes the entries that one [`Table::visit_due`] finds, and shows each to `visit`.
    pub fn remove_due(&mut self, mut visit: impl FnMut(&Entry)) {
        let (mut names, mut lengths) = (Vec::new(), Vec::new());
        self.visit_due(|entry| {
            visit(entry);
            names.extend_from_slice(entry.key());
            lengths.push(entry.key().len());
        });
        let mut rest = &names[..];
        for name in lengths.into_iter().filter_map(|len| rest.split_off(..len)) {
            self.remove(Key::new(name));
        }
    }
}

impl Large for Table<Entry> {
    fn share(&self) -> Box<dyn Large> {
        Box::new(self.clone())
    }

    fn allocations(&self) -> usize {
        self.len()
    }

    fn memory_usage(&self, samples: usize) -> usize {
        let sizes = self.iter().map(|entry| entry.memory_usage(1));
        size_of::<Self>() + self.overhead() + extrapolate(sizes, self.len(), samples)
    }

    fn next_due(&self) -> Millis {
        Table::next_due(self)
    }

    fn prefetch(&self, member: Key, stage: Stage) {
        Table::prefetch(self, member, stage);
    }
}
