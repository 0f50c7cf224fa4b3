//! Keeping connections served while a script runs long, even with one worker.

use std::mem::take;

use tokio::runtime::Handle;

use crate::engine::{Engine, Session, Turn, Visitor};
use crate::keyspace::Ticket;
use crate::protocol::Reply;

/// Offers this worker's tasks to a new thread and to the other workers, and waits until one of them is at work.
pub fn step_aside() {
    if let Ok(runtime) = Handle::try_current() {
        drop(tokio::task::block_in_place(|| runtime.block_on(runtime.spawn(async {}))));
    }
}

/// Waits for the gate, unless a script that has it runs long.
pub async fn ticket(engine: &Engine, may_visit: bool) -> Option<Ticket<'_>> {
    tokio::select! {
        biased;
        ticket = engine.keyspace.ticket() => Some(ticket),
        () = engine.busy.begun(), if may_visit => None,
    }
}

/// Takes a turn on the script's thread.
pub async fn visit(
    engine: &Engine,
    session: &mut Session,
    input: &mut Vec<u8>,
    start: usize,
    reply: &mut Reply,
) -> Turn {
    let (visitor, turn) =
        engine.busy.visit(Visitor { session: take(session), reply: take(reply), input: take(input), start }).await;
    (*session, *reply, *input) = (visitor.session, visitor.reply, visitor.input);
    turn
}
