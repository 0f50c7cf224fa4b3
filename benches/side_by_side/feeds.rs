//! Measures timers that cannot be missed. A server without feeds gets what people build in their place: a sorted set of
//! deadlines, which a script polls in batches and moves to a stream with their values.

use std::time::Instant;

use crate::expiry::{now_ms, percentiles};
use crate::options::Options;
use crate::process::cpu_time;
use crate::scene::Traffic;
use crate::support::{Client, Reply, Server, encode};
use crate::{Figures, load};

const BATCH: usize = 1000;
const VALUE: &str = "a value of thirty-two bytes here";
const MOVE_DUE: &str = "
    local due = redis.call('ZRANGEBYSCORE', 'deadlines', '-inf', '(' .. ARGV[1], 'WITHSCORES', 'LIMIT', 0, ARGV[2])
    for i = 1, #due, 2 do
        local value = redis.call('GETDEL', due[i])
        redis.call('XADD', 'timeouts', '*', 'key', due[i], 'deadline', due[i + 1], 'value', value)
    end
    if #due > 0 then redis.call('ZREMRANGEBYRANK', 'deadlines', 0, #due / 2 - 1) end";

/// Sets a timer for each millisecond of two seconds, among `others` that are far off.
pub fn lateness(server: &Server, others: u64) -> Figures {
    const TIMERS: usize = 2000;
    let mut timers = Timers::among(server, others);
    let (first, mut late) = (now_ms() as u64 + 500, Vec::new());
    timers.set((first..).take(TIMERS));
    while late.len() < TIMERS {
        let entries = timers.take();
        let now = now_ms();
        let deadline = |entry: &Reply| entry.items()[1].field("deadline")?.text().parse::<f64>().ok();
        late.extend(entries.iter().map(|entry| now - deadline(entry).expect("a deadline")));
        timers.acknowledge(&entries);
    }
    percentiles(late)
}

/// Sets, takes and acknowledges timers as fast as one client can, among `others` that are far off.
pub fn throughput(server: &Server, others: u64) -> Figures {
    const TIMERS: usize = 200_000;
    const UNDER_WAY: usize = 10 * BATCH;
    let mut timers = Timers::among(server, others);
    let (started, cpu_before, mut set, mut handled) = (Instant::now(), cpu_time(server), 0, 0);
    while handled < TIMERS {
        while set < TIMERS.min(handled + UNDER_WAY) {
            timers.set([now_ms() as u64 + 5; BATCH].into_iter());
            set += BATCH;
        }
        let entries = timers.take();
        handled += entries.len();
        timers.acknowledge(&entries);
    }
    let (elapsed, cpu) = (started.elapsed(), cpu_time(server) - cpu_before);
    assert_eq!(timers.client.run("XLEN timeouts"), Reply::Int(0));
    let per_timer = |time: std::time::Duration| time.as_nanos() as f64 / TIMERS as f64;
    vec![("CPU ns per timer", per_timer(cpu)), ("ns per timer, with the client's", per_timer(elapsed))]
}

/// What 100 rules that match nothing add to `traffic`. Half of them record every event.
pub fn idle_rules(server: &Server, traffic: &Traffic, size: u64, options: &Options) -> Figures {
    let (mut client, cost) =
        (server.client(), || load::cpu_per_command(server, || server.client(), traffic, size, options)[0].1);
    if client.run("NOTIFY LIST").is_error() {
        return vec![("% more CPU", f64::NAN)];
    }
    let before = cost();
    client.run_all(
        (0..100).map(|n| format!("NOTIFY CREATE feed{n} MATCH tenant{n}:* EVENTS {}", ["expired", "*"][n % 2])),
    );
    let with_rules = cost();
    client.run_all((0..100).map(|n| format!("NOTIFY DROP feed{n}")));
    vec![("% more CPU", 100.0 * (2.0 * with_rules / (before + cost()) - 1.0))]
}

struct Timers {
    client: Client,
    /// The digest of the polling script, if the server has no feeds.
    script: Option<String>,
    count: u64,
}

impl Timers {
    fn among(server: &Server, others: u64) -> Timers {
        let mut client = server.client();
        client.run("FLUSHALL");
        let has_feeds = !client.run("NOTIFY CREATE timeouts MATCH order:*").is_error();
        let script = (!has_feeds).then(|| client.call(&["SCRIPT", "LOAD", MOVE_DUE]).text());
        client.run("XGROUP CREATE timeouts workers $ MKSTREAM");
        let (mut timers, later) = (Timers { client, script, count: 0 }, now_ms() as u64 + 3_600_000);
        (0..others).step_by(BATCH).for_each(|done| timers.set((later + done..).take(BATCH)));
        timers
    }

    fn set(&mut self, deadlines: impl Iterator<Item = u64>) {
        let (mut pipeline, before) = (Vec::new(), self.count);
        for deadline in deadlines {
            self.count += 1;
            let (key, deadline) = (format!("order:{:012}", self.count), deadline.to_string());
            if self.script.is_some() {
                encode(&mut pipeline, &["SET", &key, VALUE]);
                encode(&mut pipeline, &["ZADD", "deadlines", &deadline, &key]);
            } else {
                encode(&mut pipeline, &["SET", &key, VALUE, "PXAT", &deadline]);
            }
        }
        self.client.send_raw(&pipeline);
        self.client.skip((self.count - before) as usize * if self.script.is_some() { 2 } else { 1 });
    }

    /// With a feed it waits for an entry, and with the script it polls once.
    fn take(&mut self) -> Vec<Reply> {
        let read = format!("XREADGROUP GROUP workers one COUNT {BATCH}");
        let mut reply = match &self.script {
            Some(script) => {
                self.client.run_all([format!("EVALSHA {script} 0 {} {BATCH}", now_ms() as u64)]);
                self.client.run(&format!("{read} STREAMS timeouts >"))
            }
            None => self.client.run(&format!("{read} BLOCK 0 STREAMS timeouts >")),
        };
        match reply.items_mut().first_mut().map(|stream| &mut stream.items_mut()[1]) {
            Some(Reply::Array(entries)) => std::mem::take(entries),
            _ => Vec::new(),
        }
    }

    fn acknowledge(&mut self, entries: &[Reply]) {
        if !entries.is_empty() {
            let ids = entries.iter().filter_map(|entry| entry.items()[0].bytes());
            let request: Vec<_> = [&b"XACK"[..], b"timeouts", b"workers"].into_iter().chain(ids).collect();
            assert_eq!(self.client.call(&request), Reply::Int(entries.len() as i64));
            // This is the only worker, and it has taken all that the script moved.
            if self.script.is_some() {
                self.client.run("XTRIM timeouts MAXLEN 0");
            }
        }
    }
}
