//! The data structures: entries, the table that holds them, and one module for each type of value.
//!
//! Nothing here knows of commands, locks or clients.

pub mod bitmap;
pub mod entry;
pub mod hash;
pub mod hyperloglog;
pub mod list;
pub mod packed;
pub mod set;
pub mod sorted_set;
pub mod stream;
pub mod string;
pub mod table;
pub mod value;
