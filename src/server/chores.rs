//! What the engine needs done by the clock, besides expiry.

use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use tokio::time::{sleep, timeout};

use crate::clock::Time;
use crate::engine::Engine;

const RATE_INTERVAL: Duration = Duration::from_secs(1);

pub fn start(engine: &Arc<Engine>) -> io::Result<()> {
    tokio::spawn(end_pauses(Arc::clone(engine)));
    tokio::spawn(sample_rates(Arc::clone(engine)));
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

async fn sample_rates(engine: Arc<Engine>) {
    loop {
        sleep(RATE_INTERVAL).await;
        engine.sample_rates();
    }
}
