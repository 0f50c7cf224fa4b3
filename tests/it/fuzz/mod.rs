//! What the fuzz targets check, and the inputs that they start from.
//!
//! The crate in `fuzz/` compiles these files with libFuzzer. Here each target runs on a sample of its seeds, as they are
//! and mutated, so that none can fall behind the code.

pub mod commands;
pub mod config;
pub mod glob;
mod lines;
pub mod log;
pub mod payload;
pub mod request;
mod server;
pub mod snapshot;

use fastrand::Rng;

pub struct Target {
    /// Panics if the input shows a fault.
    pub check: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Changes an input, with the help of a function that changes plain bytes.
    pub mutate: fn(&mut Vec<u8>, &mut Rng, MutateBytes),
}

pub type MutateBytes = fn(&mut Vec<u8>, &mut Rng);

fn as_bytes(input: &mut Vec<u8>, rng: &mut Rng, mutate: MutateBytes) {
    mutate(input, rng);
}

fn pick<'a, T>(items: &'a [T], rng: &mut Rng) -> &'a T {
    &items[rng.usize(..items.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(target: &Target, count: usize) {
        let (seeds, mut rng) = ((target.seeds)(), Rng::with_seed(0));
        for seed in rng.choose_multiple(seeds, count) {
            let mut input = seed;
            for _ in 0..3 {
                // The output of a test is shown only if it fails.
                println!("{}", input.escape_ascii());
                (target.check)(&input);
                (target.mutate)(&mut input, &mut rng, change_a_byte);
            }
        }
    }

    fn change_a_byte(bytes: &mut Vec<u8>, rng: &mut Rng) {
        let at = rng.usize(..=bytes.len());
        bytes.splice(at..bytes.len().min(at + 1), [rng.u8(..)]);
    }

    #[test]
    fn requests_mean_the_same_however_they_arrive() {
        sample(&request::TARGET, 50);
    }

    #[test]
    fn commands_are_answered_and_can_be_replayed() {
        sample(&commands::TARGET, 10);
    }

    #[test]
    fn globs_match_as_they_are_defined() {
        sample(&glob::TARGET, 30);
    }

    #[test]
    fn settings_survive_a_rewrite() {
        sample(&config::TARGET, 10);
    }

    #[test]
    fn a_snapshot_is_refused_or_sound() {
        sample(&snapshot::TARGET, 6);
    }

    #[test]
    fn a_payload_is_refused_or_sound() {
        sample(&payload::TARGET, 10);
    }

    #[test]
    fn a_log_is_refused_or_sound() {
        sample(&log::TARGET, 10);
    }
}
