//! What several families of commands have in common.

pub mod deadline;
pub mod later;
pub mod members;
pub mod mpop;
pub mod range;
pub mod repeats;
pub mod sample;
pub mod scan;
pub mod timeout;
