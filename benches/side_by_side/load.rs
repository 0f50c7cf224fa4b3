//! Sends traffic, and measures the CPU time that a server spends on it.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::Figures;
use crate::options::Options;
use crate::process::cpu_time;
use crate::scene::Traffic;
use crate::support::{Client, Server};
use crate::template::Template;

const CONNECTIONS: usize = 50;
/// Slow commands get fewer connections, so that a round still ends on time.
const LONGEST_SWEEP: Duration = Duration::from_millis(20);

/// Uses `line` so many times.
pub fn fill(server: &Server, line: &str, uses: u64) {
    const BATCH: u64 = 1000;
    let (mut client, mut template, mut pipeline) = (server.client(), Template::new(line, uses), Vec::new());
    for done in (0..uses).step_by(BATCH as usize) {
        let batch = BATCH.min(uses - done) as usize;
        template.write(&mut pipeline, batch);
        client.send_raw(&pipeline);
        client.skip(batch * template.commands());
    }
}

pub fn cpu_per_command<S: Read + Write>(
    server: &Server,
    connect: impl Fn() -> Client<S>,
    traffic: &Traffic,
    size: u64,
    options: &Options,
) -> Figures {
    let mut load = Load::new(connect, traffic, size, options);
    load.warm_up(server);
    let (started, cpu_before, mut commands) = (Instant::now(), cpu_time(server), 0);
    while started.elapsed() < options.round_time {
        commands += load.sweep();
    }
    vec![("CPU ns per command", (cpu_time(server) - cpu_before).as_nanos() as f64 / commands as f64)]
}

/// Writes to database 1 until it is told to stop, so that nobody listens to these keys.
pub fn saturate(server: &Server, traffic: &Traffic, options: &Options, is_done: &AtomicBool) {
    let mut load = Load::new(|| server.client(), &Traffic { greeting: "SELECT 1", ..*traffic }, 0, options);
    load.warm_up(server);
    while !is_done.load(Relaxed) {
        load.sweep();
    }
}

struct Load<S> {
    template: Template,
    /// How many times each pipeline holds the template.
    uses: usize,
    writers: Vec<(Client<S>, Vec<u8>)>,
    active_writers: usize,
    listeners: Vec<Client<S>>,
    messages_per_use: usize,
}

impl<S: Read + Write> Load<S> {
    fn new(connect: impl Fn() -> Client<S>, traffic: &Traffic, size: u64, options: &Options) -> Self {
        let connect = || {
            let mut client = connect();
            assert!(!client.run(traffic.greeting).is_error());
            assert!(!options.resp3 || !client.run("HELLO 3").is_error());
            client
        };
        let listen = |_| {
            let (mut listener, mut pipeline) = (connect(), Vec::new());
            Template::new(traffic.subscribe, size).write(&mut pipeline, traffic.subscriptions);
            listener.send_raw(&pipeline);
            listener.skip(traffic.subscriptions);
            listener
        };
        let mut line = String::from(traffic.line);
        if options.script {
            let (mut client, mut pipeline) = (connect(), Vec::new());
            Template::new("SCRIPT LOAD @relay", 1).write(&mut pipeline, 1);
            client.send_raw(&pipeline);
            client.skip(1);
            line = line.split(';').map(|command| format!("EVALSHA @@relay 0 {command};")).collect();
        }
        if options.multi && !line.contains("MULTI") {
            line = format!("MULTI; {}; EXEC", line.trim_end_matches(';'));
        }
        let template = Template::new(&line, size);
        // Many writers at once would outrun a listener, and the server would cut it off.
        let writers = if traffic.messages > 0 { 1 } else { CONNECTIONS };
        Self {
            uses: usize::from(options.depth.unwrap_or(traffic.depth)).div_ceil(template.commands()),
            template,
            writers: (0..writers).map(|_| (connect(), Vec::new())).collect(),
            active_writers: 1,
            listeners: (0..traffic.listeners).map(listen).collect(),
            messages_per_use: traffic.messages,
        }
    }

    fn warm_up(&mut self, server: &Server) {
        loop {
            let before = cpu_time(server);
            self.sweep();
            if self.active_writers == self.writers.len() || cpu_time(server) - before > LONGEST_SWEEP {
                return;
            }
            self.active_writers = self.writers.len().min(2 * self.active_writers);
        }
    }

    /// Sends a pipeline on each connection, reads all that they cause, and returns the number of commands.
    fn sweep(&mut self) -> usize {
        let writers = &mut self.writers[..self.active_writers];
        let depth = self.uses * self.template.commands();
        // Written first and sent together, or the server would be measured waking up for a slow client.
        writers.iter_mut().for_each(|(_, pipeline)| self.template.write(pipeline, self.uses));
        writers.iter_mut().for_each(|(client, pipeline)| client.send_raw(pipeline));
        writers.iter_mut().for_each(|(client, _)| client.skip(depth));
        self.listeners.iter_mut().for_each(|listener| listener.skip(writers.len() * self.uses * self.messages_per_use));
        writers.len() * depth
    }
}
