//! Setting a long script's unit aside, unfinished, so that its thread can answer another client.

use std::mem;

use super::{Conditions, Db, Local};

/// All that a turn keeps about its unit and its client.
pub struct Suspended {
    local: Local,
    index: usize,
    client: u64,
    conditions: Conditions,
}

impl Db<'_> {
    /// Until `resume`, the turn has the condition `BUSY` and its time stands still. For exclusive work, between commands.
    pub fn suspend(&mut self) -> Suspended {
        let suspended = Suspended {
            local: mem::take(self.pass.local().1),
            index: self.index,
            client: self.client,
            conditions: self.conditions,
        };
        self.conditions |= Conditions::BUSY;
        suspended
    }

    pub fn resume(&mut self, Suspended { mut local, index, client, conditions }: Suspended) {
        self.post();
        let meanwhile = self.pass.local().1;
        meanwhile.courier.wake_recipients();
        local.stats.add(&meanwhile.stats);
        local.changes += meanwhile.changes;
        *meanwhile = local;
        (self.index, self.client, self.conditions) = (index, client, conditions);
    }
}
