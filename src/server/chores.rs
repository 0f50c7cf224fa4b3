//! What the engine needs done by the clock, besides expiry.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use tokio::time::{sleep, timeout};

use crate::clock::Time;
use crate::engine::{Engine, IdleWatch};

const RATE_INTERVAL: Duration = Duration::from_secs(1);
const CLIENT_MEMORY_INTERVAL: Duration = Duration::from_millis(50);
const IDLE_INTERVAL: Duration = Duration::from_millis(250);

pub fn start(engine: &Arc<Engine>) -> io::Result<()> {
    tokio::spawn(end_pauses(Arc::clone(engine)));
    tokio::spawn(sample_rates(Arc::clone(engine)));
    tokio::spawn(evict_clients(Arc::clone(engine)));
    tokio::spawn(close_idle_clients(Arc::clone(engine)));
    let engine = Arc::clone(engine);
    thread::Builder::new().name("ticker".into()).spawn(move || engine.observers.ticker.run()).map(drop)
}

async fn end_pauses(engine: Arc<Engine>) {
    let mut changes = engine.pause_changes();
    loop {
        let end = Time::from_millis(changes.borrow_and_update().next_end().saturating_add(1));
        if timeout(engine.now().until(end), changes.changed()).await.is_err() {
            engine.end_due_pauses();
        }
    }
}

/// While there is no limit, it sleeps.
async fn evict_clients(engine: Arc<Engine>) {
    let mut changes = engine.config_changes();
    while changes.wait_for(|config| config.client_memory_limit().is_some()).await.is_ok() {
        engine.evict_clients();
        sleep(CLIENT_MEMORY_INTERVAL).await;
    }
}

/// While there is no `timeout`, it sleeps.
async fn close_idle_clients(engine: Arc<Engine>) {
    let (mut changes, mut watch) = (engine.config_changes(), IdleWatch::default());
    while changes.wait_for(|config| config.timeout > 0).await.is_ok() {
        watch.close_idle_clients(&engine);
        sleep(IDLE_INTERVAL).await;
    }
}

async fn sample_rates(engine: Arc<Engine>) {
    loop {
        sleep(RATE_INTERVAL).await;
        engine.sample_rates();
    }
}
