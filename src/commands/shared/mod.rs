//! What several families of commands have in common.

pub mod mpop;
pub mod range;
pub mod timeout;
