//! Joins libFuzzer to the checks in `tests/it/fuzz`, which `cargo test` runs too.

#[path = "../../tests/it/contents.rs"]
pub mod contents;
#[path = "../../tests/it/disk.rs"]
pub mod disk;
#[path = "../../tests/it/fuzz/mod.rs"]
pub mod fuzz;
#[path = "../../tests/it/generated.rs"]
pub mod generated;
#[path = "../../tests/it/harness.rs"]
pub mod harness;

/// Only the parts that start no process.
#[path = "../../tests/support"]
pub mod support {
    mod client;
    mod reply;
    pub mod syntax;

    pub use client::{Client, encode, http};
    pub use reply::Reply;
}

use fastrand::Rng;
use fuzz::Target;
use libfuzzer_sys::fuzzer_mutate;

/// Makes a program of the target in this module of `tests/it/fuzz`.
#[macro_export]
macro_rules! target {
    ($module:ident) => {
        use $crate::fuzz::$module::TARGET;

        libfuzzer_sys::fuzz_target!(init: $crate::write_seeds(&TARGET), |input: &[u8]| {
            // So that an input does the same each time.
            fastrand::seed(0);
            (TARGET.check)(input)
        });
        libfuzzer_sys::fuzz_mutator!(|room: &mut [u8], len: usize, most: usize, seed: u32| {
            $crate::mutate(&TARGET, room, len, most, seed)
        });
    };
}

/// Into the directory that `WRITE_SEEDS` names, if it is set.
pub fn write_seeds(target: &Target) {
    let Some(dir) = std::env::var_os("WRITE_SEEDS").map(std::path::PathBuf::from) else { return };
    for (index, seed) in (target.seeds)().into_iter().enumerate() {
        std::fs::write(dir.join(format!("seed-{index}")), seed).expect("the directory can be written");
    }
}

/// Changes the first `len` bytes of `room`, and returns their new length.
pub fn mutate(target: &Target, room: &mut [u8], len: usize, most: usize, seed: u32) -> usize {
    let mut input = room[..len].to_vec();
    (target.mutate)(&mut input, &mut Rng::with_seed(seed.into()), |bytes, _| {
        let len = bytes.len();
        bytes.resize(len + 64, 0);
        let new_len = fuzzer_mutate(bytes, len, len + 64);
        bytes.truncate(new_len);
    });
    input.truncate(most);
    room[..input.len()].copy_from_slice(&input);
    input.len()
}
