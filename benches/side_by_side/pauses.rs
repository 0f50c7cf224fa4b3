//! Measures the longest that a request waits while the data grows or goes.

use std::time::{Duration, Instant};

use crate::Figures;
use crate::process::cpu_time;
use crate::support::{Client, Server};
use crate::template::Template;

const DEPTH: u64 = 64;
/// Long enough for what was removed to be freed and handed back to the system.
const AFTERMATH: Duration = Duration::from_secs(4);

/// Uses `line` so many times, a pipeline at a time.
pub fn growth(server: &Server, line: &str, uses: u64) -> Figures {
    grow(server, &mut server.client(), line, uses)
}

/// Sends `line` once, and small writes from then on.
pub fn removal(server: &Server, line: &str) -> Figures {
    let mut client = server.client();
    let removal = time(&mut client, &mut Template::new(line, 1), 1);
    vec![slowest(removal.max(aftermath(&mut client)))]
}

/// One client subscribes with `line` so many times, and hangs up.
pub fn subscriptions(server: &Server, line: &str, uses: u64) -> Figures {
    let (mut subscriber, mut writer) = (server.client(), server.client());
    let figures = grow(server, &mut subscriber, line, uses);
    drop(subscriber);
    [figures, vec![("ms for the slowest request once it has left", slowest(aftermath(&mut writer)).1)]].concat()
}

fn grow(server: &Server, client: &mut Client, line: &str, uses: u64) -> Figures {
    let (mut template, cpu_before) = (Template::new(line, uses), cpu_time(server));
    let batches = (0..uses).step_by(DEPTH as usize).map(|done| DEPTH.min(uses - done) as usize);
    let longest = batches.map(|batch| time(client, &mut template, batch)).max().unwrap_or_default();
    let cpu = (cpu_time(server) - cpu_before).as_nanos() as f64 / uses as f64;
    vec![("CPU ns for each", cpu), slowest(longest)]
}

fn aftermath(client: &mut Client) -> Duration {
    let (started, mut probe) = (Instant::now(), Template::new("SET probe:{1000} [32]", 1));
    let times = std::iter::repeat_with(|| time(client, &mut probe, 1));
    times.take_while(|_| started.elapsed() < AFTERMATH).max().unwrap_or_default()
}

fn time(client: &mut Client, template: &mut Template, uses: usize) -> Duration {
    let mut pipeline = Vec::new();
    template.write(&mut pipeline, uses);
    let sent = Instant::now();
    client.send_raw(&pipeline);
    client.skip(uses * template.commands());
    sent.elapsed()
}

fn slowest(wait: Duration) -> (&'static str, f64) {
    ("ms for the slowest request", wait.as_secs_f64() * 1000.0)
}
