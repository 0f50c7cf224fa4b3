//! The interop suite's generator of commands, which knows every form of every data command.

#[path = "../interop/generated/generator.rs"]
pub mod generator;
#[path = "../interop/generated/grammar.rs"]
pub mod grammar;
#[path = "../interop/generated/step.rs"]
pub mod step;
#[path = "../interop/generated/unspecified.rs"]
pub mod unspecified;

/// All the families, three at a time.
pub const FAMILIES: [[&str; 3]; 6] = [
    ["string", "keys", "bitmap"],
    ["list", "set", "sort"],
    ["sorted_set", "geo", "hyperloglog"],
    ["hash", "hash_expiry", "transaction"],
    ["stream", "blocking", "object"],
    ["script", "transaction", "keys"],
];
