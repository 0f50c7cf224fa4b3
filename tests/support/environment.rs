//! How a random test is told to run for longer, or with another seed.

use std::env;
use std::str::FromStr;

/// The value of an environment variable such as `SEEDS`, or else the usual one.
#[track_caller]
pub fn env_or<T: FromStr>(variable: &str, usual: T) -> T {
    let Ok(text) = env::var(variable) else { return usual };
    text.parse().unwrap_or_else(|_| panic!("{variable} cannot be {text:?}"))
}
