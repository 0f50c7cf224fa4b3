//! The log, the snapshots and the directory that holds them, mostly on a simulated disk.

mod power;

use crate::disk::SimulatedDisk;
use crate::harness::Harness;

#[track_caller]
fn start(disk: &SimulatedDisk, settings: &[&str]) -> Harness {
    Harness::on_disk(disk, 1000, settings).expect("the server starts")
}
