//! Redis's RDB format: whole files, and the payloads of DUMP and RESTORE. `docs/formats.md` describes what is read
//! and written.
//!
//! These are codecs on `BufRead` and `Write`, and open no file. What they read is never trusted: memory grows only with
//! the bytes that really arrive, and every value is rebuilt through its type's own methods.

mod codes;
mod decode;
mod encode;
mod error;
mod input;
mod legacy;
mod listpack;
mod load;
mod output;
pub mod payload;
mod save;
mod stream;

pub use self::error::{Cause, Error};
pub use self::load::{Summary, check, header, is_rdb, load};
pub use self::save::save;

/// Among AUX fields, this name stands for a function library, whose value is its source. In a file it has an opcode.
pub const LIBRARY_FIELD: &str = "function library";
