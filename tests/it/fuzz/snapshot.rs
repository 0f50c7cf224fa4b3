//! An RDB file is judged alike by every reader, and one that loads gives data like any other.
//!
//! An input is a byte that varies the size of reads and the commands that use the data, and a file without its checksum.

use std::io::BufReader;

use keybell::rdb;

use super::commands::with_extras;
use super::lines::{has_loop, runs};
use super::payload::NO_CHECKSUM;
use super::server::{CONFIG, START, Server};
use super::{Target, as_bytes};
use crate::disk::SimulatedDisk;

pub const TARGET: Target = Target { check, seeds, mutate: as_bytes };

const NAME: &str = "dump.rdb";

fn check(input: &[u8]) {
    let Some((&variant, input)) = input.split_first() else { return };
    let file = [input, &NO_CHECKSUM].concat();
    let checked = rdb::check(&mut BufReader::with_capacity(usize::from(variant) + 1, &*file), &CONFIG);
    let loaded = rdb::load(&mut &*file, &CONFIG, START, drop).map(|(_, summary)| summary);
    let verdict = |outcome: &Result<rdb::Summary, rdb::Error>| outcome.as_ref().map(|it| (it.keys, it.bytes)).ok();
    assert_eq!(verdict(&checked), verdict(&loaded));

    if loaded.is_ok_and(|summary| !summary.aux.iter().any(|(_, value)| has_loop(value)))
        && let Ok(mut server) = Server::start(SimulatedDisk::with_files([(NAME.into(), file)]), START)
    {
        server.use_values(variant);
        server.assert_durable();
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let seed = |(index, commands)| {
        let mut server = Server::after(&with_extras(commands, index));
        server.harness.run("b", "BGSAVE");
        let file = server.disk.files().remove(NAME).expect("a snapshot");
        [&[index as u8], &file[..file.len() - NO_CHECKSUM.len()]].concat()
    };
    runs(30).step_by(3).enumerate().map(seed).collect()
}
