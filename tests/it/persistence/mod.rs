//! The log, the snapshots and the directory that holds them, mostly on a simulated disk.

mod damage;
mod faults;
mod fixture;
mod jobs;
mod lineage;
mod power;
mod process;
mod replay;
mod restart;

use crate::disk::SimulatedDisk;
use crate::harness::Harness;
use crate::support::Reply;

const SEGMENT: &str = "appendonlydir/appendonly.aof.1.keybell.aof";
const MANIFEST: &str = "appendonlydir/appendonly.aof.keybell.toml";

#[track_caller]
fn start(disk: &SimulatedDisk, settings: &[&str]) -> Harness {
    Harness::on_disk(disk, 1000, settings).expect("the server starts")
}

/// Why a server does not start on the disk, which must be left as it was.
#[track_caller]
fn refusal(disk: &SimulatedDisk, settings: &[&str]) -> String {
    let before = disk.files();
    let error = Harness::on_disk(disk, 1000, settings).err().expect("the server does not start");
    assert!(disk.files() == before, "the files were changed");
    format!("{error:#}")
}

/// The disk after a server has run `commands` on it and been killed.
#[track_caller]
fn after(disk: &SimulatedDisk, settings: &[&str], commands: &[&str]) -> SimulatedDisk {
    let mut server = start(disk, settings);
    for command in commands {
        server.send("a", &command.split(' ').collect::<Vec<_>>());
        assert!(!server.observe().values().flatten().any(|reply| reply.starts_with('-')), "{command}");
    }
    disk.kill()
}

/// The keys that a server finds on the disk, in order.
#[track_caller]
fn keys(disk: &SimulatedDisk, settings: &[&str]) -> String {
    let mut keys: Vec<_> = start(&disk.kill(), settings).run("a", "KEYS *").items().iter().map(Reply::text).collect();
    keys.sort();
    keys.join(" ")
}

/// A copy of the disk with one file changed or added.
fn with_edit(disk: &SimulatedDisk, name: &str, edit: impl FnOnce(&mut Vec<u8>)) -> SimulatedDisk {
    let mut files = disk.files();
    edit(files.entry(name.into()).or_default());
    SimulatedDisk::with_files(files)
}

fn without(disk: &SimulatedDisk, part_of_name: &str) -> SimulatedDisk {
    SimulatedDisk::with_files(disk.files().into_iter().filter(|(name, _)| !name.contains(part_of_name)))
}
