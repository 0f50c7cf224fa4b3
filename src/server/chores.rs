//! What the engine needs done by the clock, besides expiry.

use std::sync::Arc;

use crate::clock::Time;
use crate::engine::Engine;

pub fn start(engine: &Arc<Engine>) {
    tokio::spawn(end_pauses(Arc::clone(engine)));
}

async fn end_pauses(engine: Arc<Engine>) {
    let mut changes = engine.pause_changes();
    loop {
        let end = Time::from_millis(changes.borrow_and_update().next_end().saturating_add(1));
        if tokio::time::timeout(engine.now().until(end), changes.changed()).await.is_err() {
            engine.end_due_pauses();
        }
    }
}
