//! Setting a long script's unit aside, unfinished, so that its thread can answer another client.

use std::mem;

use super::{Conditions, Db, Local};

/// All that a turn keeps about its unit and its client.
pub struct Suspended {
    local: Local,
    index: usize,
    client: u64,
    conditions: Conditions,
    /// A visitor must not wait for the snapshot, which waits for the script.
    outran_snapshot: bool,
}

impl Db<'_> {
    /// Until `resume`, the turn has the condition `BUSY` and its time stands still. For exclusive work, between commands.
    pub fn suspend(&mut self) -> Suspended {
        let suspended = Suspended {
            local: mem::take(self.pass.local().1),
            index: self.index,
            client: self.client,
            conditions: self.conditions,
            outran_snapshot: mem::take(&mut self.outran_snapshot),
        };
        self.conditions |= Conditions::BUSY;
        suspended
    }

    pub fn resume(&mut self, Suspended { mut local, index, client, conditions, outran_snapshot }: Suspended) {
        self.post();
        let meanwhile = self.pass.local().1;
        meanwhile.courier.wake_recipients();
        local.stats.add(&meanwhile.stats);
        local.changes += meanwhile.changes;
        *meanwhile = local;
        (self.index, self.client, self.conditions) = (index, client, conditions);
        self.outran_snapshot = outran_snapshot;
    }
}
