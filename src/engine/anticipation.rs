//! Lets connections that send one request at a time overlap their cache misses, as the requests of a pipeline do.
//!
//! Each leaves its keys' hashes with the thread and gives way. The first to come back prefetches for all of them.

use std::cell::RefCell;

use arrayvec::ArrayVec;
use bumpalo::Bump;

use super::turn::Window;
use super::{Engine, Session};
use crate::keyspace::{Db, Key};
use crate::protocol::request::Limits;

/// Longer input is not worth parsing twice.
const MOST_INPUT: usize = 256;
const MOST_KEYS: usize = 64;

thread_local! {
    /// Each with its database.
    static EXPECTED: RefCell<ArrayVec<(usize, Key<'static>), MOST_KEYS>> = const { RefCell::new(ArrayVec::new_const()) };
}

impl Engine {
    /// Notes the keys of short input, and says whether its turn should wait for other connections to do the same.
    pub fn anticipate(&self, session: &Session, input: &[u8]) -> bool {
        if input.len() > MOST_INPUT {
            return false;
        }
        let (arena, mut window) = (Bump::new(), Window::for_input(input));
        // The turn itself deals with what cannot be parsed.
        let _ = window.fill(self.commands, input, Limits::NONE, &arena);
        let keys = window.requests().flat_map(|(request, _)| request.keys);
        EXPECTED.with_borrow_mut(|expected| {
            keys.filter(|key| expected.try_push((session.database, key.hash_only())).is_ok()).count() > 0
        })
    }
}

#[inline]
pub(super) fn prefetch_expected(db: &mut Db) {
    EXPECTED.with_borrow_mut(|expected| {
        if expected.len() > 1 {
            prefetch(db, expected);
        }
        expected.clear();
    });
}

#[inline(never)]
fn prefetch(db: &mut Db, expected: &mut [(usize, Key)]) {
    expected.sort_unstable_by_key(|&(database, _)| database);
    for alike in expected.chunk_by(|a, b| a.0 == b.0) {
        let keys: ArrayVec<Key, MOST_KEYS> = alike.iter().map(|&(_, key)| key).collect();
        db.within(alike[0].0, |db| db.prefetch(&keys, &[]));
    }
}
