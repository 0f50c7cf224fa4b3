//! What a primary does by the clock.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::clock::Time;
use crate::config::Primary;
use crate::engine::Engine;
use crate::keyspace::{Db, History};
use crate::replication::{Failover, Status};

const TICK: Duration = Duration::from_millis(250);

/// Sends signs of life, notices replicas that have fallen out of touch, and drops a history that nobody uses.
pub async fn tend_replicas(engine: Arc<Engine>) {
    let mut last_ping = Instant::now();
    loop {
        engine.replication.until(|_| engine.keyspace.journal.history(History::is_kept).then_some(())).await;
        sleep(TICK).await;
        let is_heard = engine.replication.update(engine.now(), |status| !status.replicas.is_empty());
        if !is_heard {
            last_ping = Instant::now();
        } else if last_ping.elapsed().as_secs() >= engine.config().repl_ping_replica_period {
            last_ping = Instant::now();
            // A failover waits until a replica has all of the stream, so nothing is added to it then.
            alone(&engine, |db| engine.replication.status().failover.is_none().then(|| db.signal(&[b"PING"]))).await;
        }
        if engine.is_history_unused() {
            alone(&engine, |db| engine.drop_unused_history(db)).await;
        }
    }
}

/// Makes the server a replica of a FAILOVER's target once that has caught up. The link then promotes it.
pub async fn conduct_failovers(engine: Arc<Engine>) {
    let waiting = |status: &Status| status.failover.clone().filter(|_| status.upstream.is_none());
    loop {
        let failover = engine.replication.until(waiting).await;
        let is_settled = |status: &Status| {
            (waiting(status).as_ref() != Some(&failover) || successor(&engine, status, &failover).is_some())
                .then_some(())
        };
        let deadline = async {
            match failover.deadline {
                Some(deadline) => sleep(engine.now().until(Time::from_millis(deadline))).await,
                None => pending().await,
            }
        };
        tokio::select! {
            () = engine.replication.until(is_settled) => {}
            () = deadline => {}
        }
        alone(&engine, |db| {
            let status = engine.replication.status();
            let Some(failover) = waiting(&status) else { return };
            let is_late = failover.deadline.is_some_and(|deadline| deadline <= db.now());
            let forced = failover.target.clone().filter(|_| is_late && failover.is_forced);
            let successor = successor(&engine, &status, &failover).or(forced);
            drop(status);
            match successor {
                Some(successor) => engine.follow(db, successor),
                None if is_late => engine.end_failover(db, Some("no replica caught up in time")),
                None => {}
            }
        })
        .await;
    }
}

fn successor(engine: &Engine, status: &Status, failover: &Failover) -> Option<Primary> {
    let end = engine.keyspace.journal.history(History::end).offset;
    let caught_up = status.replicas.iter().filter(|replica| replica.acknowledged >= Some(end));
    let mut addresses = caught_up.map(|replica| &replica.address);
    addresses.find(|address| failover.target.as_ref().is_none_or(|target| target.is(address))).cloned()
}

async fn alone<R>(engine: &Engine, work: impl FnOnce(&mut Db) -> R) -> R {
    let mut db = engine.enter_alone_with(engine.keyspace.ticket().await);
    let result = work(&mut db);
    engine.finish_unit(&mut db);
    result
}
