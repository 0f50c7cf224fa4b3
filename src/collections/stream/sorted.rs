//! An ordered map for keys that mostly arrive at the back and leave from the front, where it needs no search.
//! It is a directory of short runs, each copied on write, so a clone costs one count for each run.

use std::borrow::Borrow;
use std::collections::VecDeque;

use triomphe::Arc;

const RUN: usize = if cfg!(test) { 8 } else { 256 };

#[derive(Clone)]
pub struct Sorted<K, V> {
    /// Only a sole run may be empty: it is kept so that a queue that is often drained allocates nothing.
    runs: VecDeque<Run<K, V>>,
    len: usize,
}

#[derive(Clone)]
struct Run<K, V> {
    /// Keys from this one on belong here or later. The first run's means nothing.
    start: K,
    items: Arc<VecDeque<(K, V)>>,
}

impl<K, V> Default for Sorted<K, V> {
    fn default() -> Self {
        Sorted { runs: VecDeque::new(), len: 0 }
    }
}

impl<K: Ord + Clone, V: Clone> Sorted<K, V> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn first(&self) -> Option<&(K, V)> {
        self.runs.front()?.items.front()
    }

    #[inline]
    pub fn last(&self) -> Option<&(K, V)> {
        self.runs.back()?.items.back()
    }

    #[inline]
    pub fn last_mut(&mut self) -> Option<&mut V> {
        Arc::make_mut(&mut self.runs.back_mut()?.items).back_mut().map(|(_, value)| value)
    }

    #[inline]
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let (run, place) = self.find(key);
        place.ok().map(|at| &self.runs[run].items[at].1)
    }

    #[inline]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let (run, place) = self.find(key);
        place.ok().map(|at| &mut Arc::make_mut(&mut self.runs[run].items)[at].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.runs.iter().flat_map(|run| run.items.iter())
    }

    /// The items from `key` on.
    #[inline]
    pub fn from(&self, key: &K) -> impl Iterator<Item = &(K, V)> + use<'_, K, V> {
        let (run, Ok(mut at) | Err(mut at)) = self.find(key);
        self.runs.range(run..).flat_map(move |run| run.items.range(std::mem::take(&mut at)..))
    }

    /// The items from `key` back.
    #[inline]
    pub fn back_from(&self, key: &K) -> impl Iterator<Item = &(K, V)> + use<'_, K, V> {
        let (run, place) = self.find(key);
        let mut end = Some(place.map_or_else(|at| at, |at| at + 1));
        let runs = self.runs.range(..self.runs.len().min(run + 1)).rev();
        runs.flat_map(move |run| run.items.range(..end.take().unwrap_or(run.items.len())).rev())
    }

    /// Returns the value that it replaced.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let (run, at) = match self.find(&key) {
            (run, Ok(at)) => {
                return Some(std::mem::replace(&mut Arc::make_mut(&mut self.runs[run].items)[at].1, value));
            }
            (run, Err(at)) => (run, at),
        };
        self.len += 1;
        if self.runs.is_empty() || at == RUN && run + 1 == self.runs.len() {
            let mut items = VecDeque::with_capacity(if at == RUN { RUN } else { 1 });
            items.push_back((key.clone(), value));
            self.runs.push_back(Run { start: key, items: Arc::new(items) });
            return None;
        }
        let items = Arc::make_mut(&mut self.runs[run].items);
        if items.len() == RUN {
            let mut upper = items.split_off(RUN / 2);
            match at.checked_sub(RUN / 2) {
                Some(at) => upper.insert(at, (key, value)),
                None => items.insert(at, (key, value)),
            }
            self.runs.insert(run + 1, Run { start: upper[0].0.clone(), items: Arc::new(upper) });
        } else if at == items.len() {
            items.push_back((key, value));
        } else {
            items.insert(at, (key, value));
        }
        None
    }

    #[inline]
    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<(K, V)>
    where
        K: Borrow<Q>,
    {
        let (run, Ok(at)) = self.find(key) else { return None };
        let is_sole = self.runs.len() == 1;
        let items = Arc::make_mut(&mut self.runs[run].items);
        let removed = if at == 0 { items.pop_front() } else { items.remove(at) };
        self.len -= 1;
        if items.is_empty() && !is_sole {
            self.runs.remove(run);
        } else if run > 0 && items.len() * 4 < items.capacity() {
            // Stragglers must not keep a whole run's memory.
            items.shrink_to(items.len() * 2);
        }
        removed
    }

    /// Takes whole runs out, if one starts at `key`, for as long as `goes` accepts them. The last run stays.
    pub fn take_runs(&mut self, key: &K, mut goes: impl FnMut(&VecDeque<(K, V)>) -> bool) -> Sorted<K, V> {
        let (first, Ok(0)) = self.find(key) else { return Sorted::default() };
        let count = self.runs.range(first..self.runs.len() - 1).take_while(|run| goes(&run.items)).count();
        let runs: VecDeque<_> = self.runs.drain(first..first + count).collect();
        let len = runs.iter().map(|run| run.items.len()).sum();
        self.len -= len;
        Sorted { runs, len }
    }

    pub fn allocations(&self) -> usize {
        1 + 2 * self.runs.len()
    }

    /// Without what the keys and values point to.
    pub fn memory_usage(&self) -> usize {
        self.runs.capacity() * size_of::<Run<K, V>>() + self.len * size_of::<(K, V)>()
    }

    /// The run in which `key` belongs, and where in it the key is or would go.
    #[inline]
    fn find<Q: Ord + ?Sized>(&self, key: &Q) -> (usize, Result<usize, usize>)
    where
        K: Borrow<Q>,
    {
        let (Some((first, _)), Some((last, _))) = (self.first(), self.last()) else { return (0, Err(0)) };
        let last_run = self.runs.len() - 1;
        if key >= last.borrow() {
            let len = self.runs[last_run].items.len();
            return (last_run, if key == last.borrow() { Ok(len - 1) } else { Err(len) });
        }
        if key <= first.borrow() {
            return (0, if key == first.borrow() { Ok(0) } else { Err(0) });
        }
        let first_start = &self.runs[0].start;
        let run = self.runs.partition_point(|run| std::ptr::eq(&run.start, first_start) || run.start.borrow() <= key);
        (run - 1, self.runs[run - 1].items.binary_search_by(|(other, _)| other.borrow().cmp(key)))
    }
}
