//! While a script runs long. It keeps the gate, so clients that want a turn bring their requests to its thread, which
//! answers them between the script's steps: with BUSY, unless their rows say `ALLOW_BUSY`.

use std::sync::OnceLock;

use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tracing::{info, warn};

use super::row::ALLOW_BUSY;
use super::{Command, Context, Invocation, Next, Session, Turn};
use crate::clock::Time;
use crate::protocol::{Error, Reply, Result, Words};
use crate::script::Kind;

const NOT_BUSY: Error = Error::new("NOTBUSY No scripts in execution right now.");
const UNKILLABLE: Error = Error::new(
    "UNKILLABLE Sorry the script already executed write commands against the dataset. You can either wait the script \
     termination or kill the server in a hard way using the SHUTDOWN NOSAVE command.",
);

#[derive(Default)]
pub struct Busy {
    run: Mutex<Option<LongRun>>,
    has_begun: watch::Sender<bool>,
    /// Hands whatever else the script's thread was to do to another thread.
    pub step_aside: OnceLock<fn()>,
}

pub struct LongRun {
    pub kind: Kind,
    pub name: Vec<u8>,
    pub request: Words,
    pub started: Time,
    has_written: bool,
    is_killed: bool,
    visitors: Vec<(Visitor, oneshot::Sender<(Visitor, Turn)>)>,
}

/// What a connection lends for a turn.
pub struct Visitor {
    pub session: Session,
    pub reply: Reply,
    pub input: Vec<u8>,
    /// Where in the input its next request starts.
    pub start: usize,
}

impl LongRun {
    pub(super) fn new(Invocation { request, call, .. }: &Invocation, started: Time) -> LongRun {
        let (kind, name, request) = (call.kind, call.name.into(), request.iter().copied().collect());
        LongRun { kind, name, request, started, has_written: false, is_killed: false, visitors: Vec::new() }
    }

    pub fn refusal(&self) -> Error {
        format!("BUSY Redis is busy running a script. You can only call {} or SHUTDOWN NOSAVE.", self.remedy()).into()
    }

    fn remedy(&self) -> &'static str {
        if self.kind == Kind::Script { "SCRIPT KILL" } else { "FUNCTION KILL" }
    }
}

impl Busy {
    /// Looks at the script that is running long, if one is.
    pub fn inspect<R>(&self, look: impl FnOnce(&LongRun) -> R) -> Option<R> {
        self.run.lock().as_ref().map(look)
    }

    pub async fn begun(&self) {
        // The sender is in `self`, so the wait cannot fail.
        let _ = self.has_begun.subscribe().wait_for(|&has_begun| has_begun).await;
    }

    /// Gives a connection a turn on the script's thread. If the script ends first, the turn does nothing.
    pub async fn visit(&self, visitor: Visitor) -> (Visitor, Turn) {
        let (sender, returned) = oneshot::channel();
        match &mut *self.run.lock() {
            Some(run) => run.visitors.push((visitor, sender)),
            None => return (visitor, Turn::SHUT_OUT),
        }
        returned.await.expect("every visitor is sent back")
    }

    pub fn kill(&self, kind: Kind) -> Result<()> {
        let mut run = self.run.lock();
        let run = run.as_mut().ok_or(NOT_BUSY)?;
        if run.has_written {
            return Err(UNKILLABLE);
        } else if run.kind != kind {
            return Err(run.refusal());
        }
        info!("Killing the script, as {} asked", run.remedy());
        run.is_killed = true;
        Ok(())
    }

    pub(super) fn begin(&self, run: LongRun) {
        let name = run.name.escape_ascii();
        warn!(%name, "Slow script detected: other clients are answered BUSY. {} may end it.", run.remedy());
        *self.run.lock() = Some(run);
        self.has_begun.send_replace(true);
        self.hand_over_tasks();
    }

    /// Must follow each waking of a task, which may otherwise be left for this thread to run.
    fn hand_over_tasks(&self) {
        self.step_aside.get().inspect(|step_aside| step_aside());
    }

    pub(super) fn end(&self) {
        self.has_begun.send_replace(false);
        let visitors = self.run.lock().take().into_iter().flat_map(|run| run.visitors);
        visitors.for_each(|(visitor, sender)| _ = sender.send((visitor, Turn::SHUT_OUT)));
    }
}

impl Context<'_, '_> {
    /// Gives each waiting visitor a turn, and says whether the script is to be killed.
    pub(super) fn receive_visitors(&mut self, has_written: bool) -> bool {
        let busy = &self.engine.busy;
        let visitors = busy.run.lock().as_mut().map(|run| {
            run.has_written = has_written;
            std::mem::take(&mut run.visitors)
        });
        for (mut visitor, sender) in visitors.into_iter().flatten() {
            let suspended = self.db.suspend();
            std::mem::swap(self.session, &mut visitor.session);
            let turn = self.take_turn(&visitor.input[visitor.start..], &mut visitor.reply);
            debug_assert_ne!(turn.next, Next::Ticket, "the script has the gate");
            std::mem::swap(self.session, &mut visitor.session);
            self.db.resume(suspended);
            // A connection that has gone needs no answer.
            let _ = sender.send((visitor, turn));
            busy.hand_over_tasks();
        }
        busy.inspect(|run| run.is_killed) == Some(true)
    }

    /// For a visitor. A subscriber's RESET must wait, because the script's messages are still on their way.
    pub(super) fn check_busy(&self, command: &Command) -> Result<()> {
        let is_allowed = command.row.has(ALLOW_BUSY) && !(command.row.name == "reset" && self.session.is_subscriber());
        self.engine.busy.inspect(LongRun::refusal).filter(|_| !is_allowed).map_or(Ok(()), Err)
    }
}
