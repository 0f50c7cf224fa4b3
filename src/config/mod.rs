//! The server's settings.
//!
//! One table (`table.rs`) declares every setting. The configuration file, the command line, `--help`, CONFIG and the
//! manual all read it, so a new setting is one new row.

mod checks;
mod notify;
mod setting;
mod sources;
mod syntax;
mod table;
mod values;

pub use notify::NotifyFlags;
pub use setting::{Setting, Support, Traits};
pub use sources::{Origin, Sources};
pub use table::Config;
pub use values::*;
