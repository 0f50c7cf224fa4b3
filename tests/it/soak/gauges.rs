//! What a server takes from its system.

use std::fs;
use std::path::Path;

use super::MB;
use crate::support::{Server, wait_until};

const SIDES: [&str; 2] = ["primary", "replica"];

#[derive(Clone, Copy)]
pub struct Sample {
    pub resident: usize,
    pub used: usize,
    pub disk: usize,
    /// Zero where the system has no `/proc`.
    pub descriptors: usize,
}

/// Prints the samples too.
pub fn take(label: &str, servers: &[Server; 2]) -> [Sample; 2] {
    let samples = servers.each_ref().map(Sample::of);
    println!("{label:>8}  {}", [0, 1].map(|side| format!("{}: {}", SIDES[side], samples[side].show())).join("   "));
    samples
}

#[track_caller]
pub fn await_both(label: &str, servers: &[Server; 2], is_settled: impl Fn(usize, Sample) -> bool) {
    for (side, server) in servers.iter().enumerate() {
        let mut shown = 0;
        wait_until(&format!("the {} has settled once {label}", SIDES[side]), || {
            let sample = Sample::of(server);
            if sample.resident.abs_diff(shown) > 16 * MB {
                println!("{:>8}  {}: {}", "waiting", SIDES[side], sample.show());
                shown = sample.resident;
            }
            is_settled(side, sample)
        });
    }
    take(label, servers);
}

/// The first third of a run warms up. Backlogs and compactions come and go, so the other two are compared by their
/// lower quartiles, which only something that stays can raise.
pub fn assert_level(samples: &[[Sample; 2]]) {
    let third = samples.len() / 3;
    for (side, name) in SIDES.iter().enumerate() {
        let check = |gauge: &str, read: fn(&Sample) -> usize, slack: usize| {
            let [middle, last] = [1, 2].map(|part| {
                let mut values: Vec<_> = samples[part * third..][..third].iter().map(|it| read(&it[side])).collect();
                *values.select_nth_unstable(third / 4).1
            });
            println!("{name}, {gauge}: {middle} in the middle third, {last} in the last");
            assert!(last <= middle + slack, "it has not levelled off");
        };
        check("used memory", |sample| sample.used, MB);
        check("resident memory", |sample| sample.resident, 8 * MB);
        check("disk", |sample| sample.disk, 16 * MB);
        check("descriptors", |sample| sample.descriptors, 2);
    }
}

impl Sample {
    fn of(server: &Server) -> Sample {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", server.process.id())).map_or(0, Iterator::count);
        let info = server.client().run("INFO memory");
        let [resident, used] =
            ["used_memory_rss", "used_memory"].map(|name| info.info_field(name).parse().expect("a number"));
        Sample { resident, used, disk: size_of_files(server.dir()), descriptors }
    }

    fn show(&self) -> String {
        let [resident, used, disk] = [self.resident, self.used, self.disk].map(|bytes| bytes as f64 / MB as f64);
        format!("{resident:5.1} MB resident, {used:5.1} used, {disk:5.1} on disk, {} descriptors", self.descriptors)
    }
}

/// A file may go while they are counted.
fn size_of_files(dir: &Path) -> usize {
    let files = fs::read_dir(dir).into_iter().flatten().flatten();
    let sizes = files.filter_map(|file| {
        let metadata = file.metadata().ok()?;
        Some(if metadata.is_dir() { size_of_files(&file.path()) } else { metadata.len() as usize })
    });
    sizes.sum()
}
