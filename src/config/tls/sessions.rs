//! The sessions that clients may resume: rustls's cache, with an age limit.

use std::sync::Arc;
use std::time::Instant;

use rustls::server::{ServerSessionMemoryCache, StoresServerSessions};

use crate::config::Config;

/// The cache's room is reserved at once.
const MOST_SESSIONS: usize = 1 << 18;

#[derive(Debug)]
pub struct Sessions {
    /// Each value ends in the second, counted from `started`, at which it lapses.
    cache: Arc<ServerSessionMemoryCache>,
    started: Instant,
    lifetime: u64,
}

impl Sessions {
    pub fn new(config: &Config) -> Sessions {
        let size = Some(config.tls_session_cache_size).filter(|size| (1..MOST_SESSIONS).contains(size));
        let cache = ServerSessionMemoryCache::new(size.unwrap_or(MOST_SESSIONS));
        Sessions { cache, started: Instant::now(), lifetime: config.tls_session_cache_timeout }
    }

    fn if_fresh(&self, stored: &[u8]) -> Option<Vec<u8>> {
        let (session, lapses) = stored.split_last_chunk()?;
        (self.started.elapsed().as_secs() < u64::from_le_bytes(*lapses)).then(|| session.to_vec())
    }
}

impl StoresServerSessions for Sessions {
    fn put(&self, id: Vec<u8>, mut session: Vec<u8>) -> bool {
        session.extend((self.started.elapsed().as_secs() + self.lifetime).to_le_bytes());
        self.cache.put(id, session)
    }

    fn get(&self, id: &[u8]) -> Option<Vec<u8>> {
        self.if_fresh(&self.cache.get(id)?)
    }

    fn take(&self, id: &[u8]) -> Option<Vec<u8>> {
        self.if_fresh(&self.cache.take(id)?)
    }

    fn can_cache(&self) -> bool {
        true
    }
}
