//! RESP: requests in, replies out.

mod allowance;
mod args;
mod error;
mod output;
mod reply;
pub mod request;
mod words;

pub use allowance::Allowance;
pub use args::{Args, Keyword};
pub use error::{Error, Result, check_pattern, excerpt};
pub use output::Output;
pub use reply::{Mark, Protocol, Reply, encode_bulk, encode_command, encode_header};
pub use words::Words;
