//! The server's settings.
//!
//! One table (`table.rs`) declares every setting. The configuration file, the command line, `--help`, CONFIG and the
//! manual all read it, so a new setting is one new row.
//!
//! The command line and both file formats are first read into directives, which `load.rs` applies in order.
//! No error quotes a value, because a value may be a password.

mod checks;
mod command_line;
mod document;
mod environment;
mod load;
mod notify;
mod redis_format;
mod rewrite;
mod runtime;
mod setting;
mod sources;
mod syntax;
mod table;
mod tls;
mod toml_format;
mod values;

pub use command_line::{command, from_command_line};
pub use document::{Document, decode};
pub use environment::password_from_environment;
pub use notify::NotifyFlags;
pub use redis_format::lines_of;
pub use rewrite::replace_file;
pub use runtime::SetError;
pub use setting::{Setting, Support, Traits};
pub use sources::{Origin, Sources};
pub use table::Config;
pub use tls::{Tls, common_name};
pub use values::*;
