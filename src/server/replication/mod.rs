//! Replication's sockets and clocks: a task for each replica, a thread that follows the primary, and their chores.

mod chores;
mod follow;
mod link;
mod sender;
mod spool;

use std::sync::Arc;
use std::{io, thread};

pub use self::sender::serve;
use crate::engine::Engine;

pub fn start(engine: &Arc<Engine>) -> io::Result<()> {
    tokio::spawn(chores::tend_replicas(Arc::clone(engine)));
    tokio::spawn(chores::conduct_failovers(Arc::clone(engine)));
    let (engine, runtime) = (Arc::clone(engine), tokio::runtime::Builder::new_current_thread().enable_all().build()?);
    thread::Builder::new()
        .name("follow".into())
        .stack_size(crate::script::STACK_SIZE)
        .spawn(move || follow::run(&engine, &runtime))
        .map(drop)
}
