//! The last commands that took long.

use std::collections::VecDeque;

use parking_lot::{Mutex, MutexGuard};

use crate::clock::Time;
use crate::config::Config;
use crate::engine::Client;
use crate::protocol::Words;

#[derive(Default)]
pub struct SlowLog(Mutex<Contents>);

#[derive(Default)]
pub struct Contents {
    /// The newest first.
    pub entries: VecDeque<Entry>,
    next_id: usize,
}

pub struct Entry {
    pub id: usize,
    pub time: Time,
    pub micros: u64,
    pub words: Words,
    pub address: String,
    pub name: Vec<u8>,
}

impl Config {
    pub(in crate::engine) fn is_slow(&self, micros: u64) -> bool {
        u64::try_from(self.slowlog_log_slower_than).is_ok_and(|least| micros >= least) && self.slowlog_max_len > 0
    }
}

impl SlowLog {
    pub fn contents(&self, config: &Config) -> MutexGuard<'_, Contents> {
        let mut contents = self.0.lock();
        contents.entries.truncate(config.slowlog_max_len);
        contents
    }

    pub(super) fn push<'w>(
        &self,
        config: &Config,
        client: &Client,
        words: impl ExactSizeIterator<Item = &'w [u8]>,
        time: Time,
        micros: u64,
    ) {
        let words = shortened(config, words);
        let (address, name) = (client.peer.address.clone(), client.profile.lock().name.clone());
        let Contents { entries, next_id } = &mut *self.0.lock();
        entries.push_front(Entry { id: *next_id, time, micros, words, address, name });
        entries.truncate(config.slowlog_max_len);
        *next_id += 1;
    }
}

fn shortened<'w>(config: &Config, words: impl ExactSizeIterator<Item = &'w [u8]>) -> Words {
    let (count, most) = (words.len(), config.slowlog_entry_max_argc);
    let (mut kept, shown) = (Words::default(), if count > most { most - 1 } else { count });
    for word in words.take(shown) {
        match word.split_at_checked(config.slowlog_entry_max_string_len) {
            Some((start, rest @ [_, ..])) => {
                kept.push(&[start, format!("... ({} more bytes)", rest.len()).as_bytes()].concat());
            }
            _ => kept.push(word),
        }
    }
    if shown < count {
        kept.push(format!("... ({} more arguments)", count - shown).as_bytes());
    }
    kept
}
