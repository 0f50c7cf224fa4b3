//! Plays generated commands on keybell and on the reference, and compares replies, events and data.
//!
//! The commands come from the templates in `families/`, whose notation [`grammar`] explains. [`unspecified`] lists all
//! that may differ. Three environment variables steer a run:
//!
//! - `SEED` repeats one. A difference is printed with the seed of its round, which `COUNT=1` plays alone.
//! - `COUNT` is the least number of commands that each test plays.
//! - `WITHOUT=LCS,SORT` leaves commands out, to look past a known difference.

mod comparison;
pub mod generator;
mod grammar;
mod player;
pub mod step;
mod unspecified;

use std::collections::BTreeSet;

use crate::program;
use crate::support::{Reply, Server, env_or};
use comparison::Comparison;
use generator::Generator;
use player::{Player, Protocol};

const ALL_EVENTS: &str = "KEAmnocSTIV";

/// Declares a test for each family, and the list of them all.
macro_rules! families {
    ($($family:ident)*) => {
        pub const FAMILIES: &[&str] = &[$(stringify!($family)),*];
        $(#[test]
        fn $family() {
            assert_agreement(&[stringify!($family)]);
        })*
    };
}

families! {
    string keys list set sorted_set hash hash_expiry stream bitmap geo hyperloglog sort object transaction blocking script
}

#[test]
fn mixed() {
    assert_agreement(FAMILIES);
}

#[test]
fn every_command_has_a_template_that_the_reference_accepts() {
    const GROUPS: &str = "string generic list set sorted-set hash stream bitmap geo hyperloglog transactions";
    // These need a second server, a payload or an eviction policy, or they expose Redis's internals.
    const LEFT_OUT: &str = "dump restore migrate wait waitaof object|freq pfdebug pfselftest";

    let mut reference = Player::start(&program("REDIS"), ALL_EVENTS);
    let mut missing = BTreeSet::new();
    for entry in reference.ask(&["COMMAND", "DOCS"]).items().chunks(2) {
        if GROUPS.split(' ').any(|group| entry[1].field("group") == Some(&Reply::bulk(group))) {
            let commands = entry[1].field("subcommands").map_or(entry, Reply::items);
            missing.extend(commands.iter().step_by(2).map(Reply::text));
        }
    }
    assert!(missing.len() > 200, "COMMAND DOCS was misread: {missing:?}");
    missing.retain(|name| !LEFT_OUT.split(' ').any(|other| other == name));

    let generator = Generator::new(FAMILIES, &[]);
    for seed in 0..200 {
        let steps = generator.round(seed);
        reference.reset(Protocol::Resp2);
        for (step, outcome) in steps.iter().zip(reference.play(&steps).expect("the reference answers")) {
            for (command, _) in step.commands.iter().zip(outcome.replies).filter(|(_, reply)| !reply.is_error()) {
                missing.remove(&command.name().to_lowercase());
            }
        }
        if missing.is_empty() {
            return;
        }
    }
    panic!("no template works for {missing:?}");
}

/// Valkey lacks Redis's newest string commands, so a comparison that finds nothing is broken.
#[test]
fn another_server_is_told_apart() {
    let report = Comparison::new(&program("VALKEY"), "KEAmn").run(&Generator::new(&["string"], &[]), 0, 1);
    assert!(report.iter().any(|difference| difference.contains("DELEX")), "{report:?}");
}

fn assert_agreement(families: &[&str]) {
    let seed = env_or("SEED", fastrand::u32(..).into());
    let without = env_or("WITHOUT", String::new()).to_uppercase();
    let generator = Generator::new(families, &without.split(',').collect::<Vec<_>>());
    let comparison = Comparison::new(&Server::keybell_binary(), ALL_EVENTS);
    let report = comparison.run(&generator, seed, env_or("COUNT", 10_000));
    assert!(report.is_empty(), "{} kinds of difference from SEED={seed}\n\n{}", report.len(), report.join("\n"));
}
