//! Data that is loaded apart from the keyspace, with no locks, and then takes its place in one step.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::thread;

use super::Key;
use super::gate::SHARDS;
use super::shard::{Shard, Store, shard_of};
use crate::collections::entry::Entry;
use crate::collections::table::{Item, Table};

/// Fewer entries than this are not worth a thread.
const ENTRIES_PER_THREAD: usize = 100_000;
const LOOKAHEAD: usize = 16;

/// Every database's keys, for [`Db::install`](super::Db::install). The default is empty.
pub struct Dataset {
    pub(super) shards: Vec<Vec<Store>>,
}

/// Sorts entries by shard as they come. Each table is then built at its final size, while it is in the cache.
pub struct DatasetBuilder {
    shards: Vec<Piles>,
    len: usize,
}

/// One shard's entries, by database.
type Piles = BTreeMap<usize, Vec<Entry>>;

impl Default for Dataset {
    fn default() -> Dataset {
        Dataset { shards: (0..SHARDS).map(|_| Vec::new()).collect() }
    }
}

impl Default for DatasetBuilder {
    fn default() -> DatasetBuilder {
        DatasetBuilder { shards: (0..SHARDS).map(|_| Piles::new()).collect(), len: 0 }
    }
}

impl DatasetBuilder {
    #[inline]
    pub fn add(&mut self, database: usize, entry: Entry) {
        self.shards[shard_of(Key::new(entry.key()))].entry(database).or_default().push(entry);
        self.len += 1;
    }

    /// Fails with a key that some database was given twice.
    pub fn build(mut self) -> Result<Dataset, Box<[u8]>> {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let threads = (self.len / ENTRIES_PER_THREAD).clamp(1, cores);
        let build_all = |shards: &mut [Piles]| shards.iter_mut().map(build_shard).collect::<Vec<_>>();
        thread::scope(|scope| {
            let (own, others) = self.shards.split_at_mut(SHARDS.div_ceil(threads));
            let helpers: Vec<_> = others.chunks_mut(own.len()).map(|rest| scope.spawn(|| build_all(rest))).collect();
            let theirs = helpers.into_iter().flat_map(|helper| helper.join().expect("building does not panic"));
            Ok(Dataset { shards: build_all(own).into_iter().chain(theirs).collect::<Result<_, _>>()? })
        })
    }
}

fn build_shard(piles: &mut Piles) -> Result<Vec<Store>, Box<[u8]>> {
    let mut shard = Shard::default();
    for (database, entries) in std::mem::take(piles) {
        let store = shard.store_mut(database);
        store.table = Table::with_capacity(entries.len());
        let mut entries = entries.into_iter();
        while let Some(entry) = entries.next() {
            entries.as_slice().get(LOOKAHEAD).inspect(|later| later.prefetch());
            let key = Key::new(entry.key());
            if store.table.get(key).is_some() {
                return Err(key.bytes.into());
            }
            store.insert(key.hash_only(), entry);
        }
    }
    Ok(shard.stores)
}
