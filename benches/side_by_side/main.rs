//! Measures servers side by side, and prints a Markdown table. It needs Linux, `taskset` and two cores.
//!
//! ```text
//! cargo bench --bench side_by_side -- [--only list/10k] target/release/keybell redis-server valkey-server
//! ```
//!
//! Any binary that takes redis-server's command line will do. Lower is better in every row, and the last column is the
//! best figure of the other servers over that of the first. [`workloads`] lists what is measured.

mod chart;
mod expiry;
mod feeds;
mod load;
mod options;
mod pauses;
mod persistence;
mod process;
mod replication;
mod report;
mod scene;
mod scripts;
#[path = "../../tests/support/mod.rs"]
pub mod support;
mod template;
mod tls;
mod workloads;

use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use options::Options;
use report::Report;
use scene::{Measure, Scene};
use support::Server;
use workloads::SCENES;

/// What was measured, and how much of it.
type Figures = Vec<(&'static str, f64)>;

fn main() -> ExitCode {
    let options = Options::from_command_line();
    if let Some(table) = &options.chart {
        print!("{}", chart::draw(&std::fs::read_to_string(table).expect("a readable table")));
        return ExitCode::SUCCESS;
    }
    let mut report = Report::start(&options.servers);
    for scene in SCENES {
        let sizes = scene.sizes.iter().filter(|size| options.sizes.is_empty() || options.sizes.contains(size));
        sizes.for_each(|&size| run_scene(scene, size, &options, &mut report));
    }
    if report.rows == 0 {
        eprintln!("the options select no workload");
        return ExitCode::FAILURE;
    }
    report.summarise();
    if report.failures > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// Fills each server once for all the scene's rows.
fn run_scene(scene: &Scene, size: u64, options: &Options, report: &mut Report) {
    let named = scene.rows.iter().map(|(row, measure)| (format!("{}/{}/{row}", scene.name, abbreviate(size)), measure));
    let rows: Vec<_> = named.filter(|(name, measure)| options.selects(name, measure)).collect();
    if rows.is_empty() {
        return;
    }
    let stages: Vec<_> =
        options.servers.iter().map(|binary| attempt(|| Stage::prepare(binary, scene, size, options))).collect();
    for (name, measure) in rows {
        // The servers take turns, so that a busy moment on the machine does not fall on one alone.
        let mut samples = vec![Vec::new(); stages.len()];
        for _ in 0..if measure.is_brief() { options.rounds } else { 1 } {
            for (stage, samples) in stages.iter().zip(&mut samples) {
                samples.push(stage.as_ref().and_then(|stage| attempt(|| stage.measure(measure, options))));
            }
        }
        report.add(scene.name, &name, &samples.into_iter().map(medians).collect::<Vec<_>>());
    }
}

/// A server that holds a scene's data.
struct Stage {
    binary: PathBuf,
    server: Server,
    size: u64,
    resident_when_empty: u64,
}

impl Stage {
    fn prepare(binary: &Path, scene: &Scene, size: u64, options: &Options) -> Self {
        // A server inherits the cores, and sizes its thread pool by them.
        process::move_to_cores(&options.server_cores);
        let server = Server::try_start(binary, &[&["--save", "", "--appendonly", "no"], scene.flags].concat());
        process::move_to_cores(&options.client_cores);
        let server = server.unwrap_or_else(|log| panic!("{} did not start:\n{log}", binary.display()));
        let resident_when_empty = process::resident_bytes(&server);
        load::fill(&server, scene.setup, 1);
        load::fill(&server, scene.fill, size);
        Self { binary: binary.into(), server, size, resident_when_empty }
    }

    fn measure(&self, measure: &Measure, options: &Options) -> Figures {
        let Self { server, size, .. } = self;
        match *measure {
            Measure::Cpu(traffic) if options.tls => tls::cpu_per_command(server, &traffic, *size, options),
            Measure::Cpu(traffic) => load::cpu_per_command(server, || server.client(), &traffic, *size, options),
            Measure::CpuOverTls(traffic) => tls::cpu_per_command(server, &traffic, *size, options),
            Measure::CpuWithReplica(traffic) => {
                replication::cpu_per_write(server, &self.binary, &traffic, *size, options)
            }
            Measure::FullSync => replication::full_sync(server, &self.binary, *size),
            Measure::Lateness => expiry::lateness(server),
            Measure::LatenessUnderLoad(traffic) => expiry::lateness_under_load(server, &traffic, options),
            Measure::FeedLateness => feeds::lateness(server, *size),
            Measure::FeedThroughput => feeds::throughput(server, *size),
            Measure::IdleRules(traffic) => feeds::idle_rules(server, &traffic, *size, options),
            Measure::MassExpiry => expiry::mass_expiry(server, *size),
            Measure::Growth(line) => pauses::growth(server, line, *size),
            Measure::Removal(line) => pauses::removal(server, line),
            Measure::Subscriptions(line) => pauses::subscriptions(server, line, *size),
            Measure::StartUp { from_log } => persistence::start_up(server, &self.binary, from_log, options),
            Measure::Snapshot(line) => persistence::snapshot(server, line, *size),
            Measure::Memory { payload } => {
                let growth = process::settled_resident_bytes(server).saturating_sub(self.resident_when_empty);
                vec![("bytes over the payload", growth as f64 / *size as f64 - payload as f64)]
            }
        }
    }
}

/// A server that lacks a command fails that row, and the others still run.
fn attempt<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

fn medians(samples: Vec<Option<Figures>>) -> Option<Figures> {
    let samples: Vec<_> = samples.into_iter().collect::<Option<_>>()?;
    let median = |index: usize| {
        let mut values: Vec<_> = samples.iter().map(|figures| figures[index]).collect();
        values.sort_by(|a, b| a.1.total_cmp(&b.1));
        values[values.len() / 2]
    };
    Some((0..samples.first()?.len()).map(median).collect())
}

fn abbreviate(size: u64) -> String {
    match size {
        1_000_000.. => format!("{}M", size / 1_000_000),
        1000.. => format!("{}k", size / 1000),
        _ => size.to_string(),
    }
}
