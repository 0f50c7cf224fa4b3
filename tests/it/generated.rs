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

/// Numbers from the edges of each range, separated by spaces.
pub const EXTREME_INTEGERS: &str = "0 -1 2147483647 2147483648 -2147483648 4294967295 4294967296 70368744177663 281474976710656 \
    9007199254740993 9223372036854775 -9223372036854775 1152921504606846976 4611686018427387903 4611686018427387904 \
    -4611686018427387903 9223372036854774000 9223372036854775806 9223372036854775807 -9223372036854775807 \
    -9223372036854775808 18446744073709551615";
pub const OTHER_EXTREMES: &str = "1e308 -1e308 5e-324 inf -inf (inf 180 -85.05112878 #1152921504606846976 (0-0 \
    9223372036854775808-0 18446744073709551615-* 18446744073709551615-18446744073709551614 \
    18446744073709551615-18446744073709551615 (18446744073709551615-18446744073709551615";
