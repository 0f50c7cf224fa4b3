//! A replica's link to its primary, and a primary's way to becoming a replica.

use crate::clock::{Millis, Time};
use crate::config::Primary;

pub struct Upstream {
    pub primary: Primary,
    pub state: LinkState,
    /// When the link broke, if it has ever been up.
    pub down_since: Option<Time>,
    pub heard_at: Time,
    /// How much of a snapshot has come, and its length if that is known.
    pub received: u64,
    pub expected: Option<u64>,
    /// Why the last attempt ended.
    pub error: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LinkState {
    Waiting,
    Connecting,
    Handshake,
    Syncing,
    Connected,
    /// The primary sent what keybell cannot apply, and would send it again. Only REPLICAOF makes another attempt.
    Stopped,
}

/// A FAILOVER under way. Writes wait until it ends.
#[derive(Clone, PartialEq, Eq)]
pub struct Failover {
    /// Without one, the first replica that catches up.
    pub target: Option<Primary>,
    pub deadline: Option<Millis>,
    /// At the deadline, the target takes over even if it is behind.
    pub is_forced: bool,
}

impl Upstream {
    pub fn new(primary: Primary) -> Upstream {
        let (state, heard_at) = (LinkState::Waiting, Time::default());
        Upstream { primary, state, down_since: None, heard_at, received: 0, expected: None, error: None }
    }
}
