//! How the keyspace scales with threads, in process and without sockets.
//!
//! Threads that share one keyspace are compared with threads that have one each, which never contend.
//! Usage: `cargo bench --bench scaling [-- THREADS]`

use std::num::NonZero;
use std::thread;
use std::time::{Duration, Instant};

use bytes::Buf;
use keybell::clock::Time;
use keybell::config::Config;
use keybell::engine::{Engine, Next, Peer, Session};
use keybell::protocol::{Reply, encode_command};

const KEYS: usize = 1_000_000;
const PIPELINE: usize = 64;
const ROUNDS: usize = 9;
const ROUND: Duration = Duration::from_millis(200);
const VALUE: &str = "0123456789abcdef0123456789abcdef";

fn main() {
    let asked = std::env::args().find_map(|arg| arg.parse().ok());
    let threads = asked.unwrap_or_else(|| thread::available_parallelism().map_or(2, NonZero::get));
    let engines: Vec<_> = (0..threads).map(|_| filled_engine(threads)).collect();
    println!("Millions of commands a second, median of {ROUNDS} rounds, {KEYS} keys\n");
    println!(
        "| Command | 1 thread | {threads} threads, a keyspace each | {threads} threads, one keyspace | Shared / apart |"
    );
    println!("| --- | --- | --- | --- | --- |");
    for template in ["GET key", "SET key value", "SET key value EX 3600"] {
        let scripts: Vec<_> = (0..threads).map(|seed| script(template, seed as u64)).collect();
        let setups = [vec![&engines[0]], engines.iter().collect(), vec![&engines[0]; threads]];
        let rounds: Vec<_> = (0..ROUNDS).map(|_| setups.each_ref().map(|setup| rate(setup, &scripts))).collect();
        let [alone, apart, shared] = [0, 1, 2].map(|setup| median(rounds.iter().map(|round| round[setup])));
        let ratio = 100.0 * median(rounds.iter().map(|[_, apart, shared]| shared / apart));
        println!("| {template} | {alone:.1} | {apart:.1} | {shared:.1} | {ratio:.0}% |");
    }
}

fn filled_engine(threads: usize) -> Engine {
    let engine = Engine::new(Config::default(), &keybell::commands::TABLE, threads, Time::now);
    let mut client = Client::new(&engine);
    pipelines("SET key value", 0..KEYS).iter().for_each(|pipeline| client.run(pipeline));
    engine
}

fn script(template: &str, seed: u64) -> Vec<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    pipelines(template, (0..KEYS).map(|_| rng.usize(..KEYS)))
}

fn pipelines(template: &str, keys: impl Iterator<Item = usize>) -> Vec<Vec<u8>> {
    let pipeline = |keys: &[usize]| {
        let mut wire = Vec::new();
        for key in keys {
            let line = template.replace("key", &format!("key:{key:012}")).replace("value", VALUE);
            encode_command(&mut wire, line.split(' ').map(str::as_bytes).collect::<Vec<_>>().into_iter());
        }
        wire
    };
    keys.collect::<Vec<_>>().chunks(PIPELINE).map(pipeline).collect()
}

/// Runs a thread on each of `engines` for one round.
fn rate(engines: &[&Engine], scripts: &[Vec<Vec<u8>>]) -> f64 {
    let work = |engine, script: &[Vec<u8>]| {
        let (mut client, start) = (Client::new(engine), Instant::now());
        let in_time = script.iter().cycle().take_while(|_| start.elapsed() < ROUND);
        (PIPELINE * in_time.map(|pipeline| client.run(pipeline)).count()) as f64 / start.elapsed().as_secs_f64() / 1e6
    };
    thread::scope(|scope| {
        let threads: Vec<_> =
            engines.iter().zip(scripts).map(|(engine, script)| scope.spawn(|| work(engine, script))).collect();
        threads.into_iter().map(|thread| thread.join().expect("the thread finishes")).sum()
    })
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

struct Client<'a> {
    engine: &'a Engine,
    session: Session,
    reply: Reply,
}

impl Client<'_> {
    fn new(engine: &Engine) -> Client<'_> {
        let session = engine.connect(Peer { is_local: true, ..Peer::default() }).expect("the client is admitted");
        Client { engine, session, reply: Reply::default() }
    }

    fn run(&mut self, pipeline: &[u8]) {
        let turn = self.engine.run(&mut self.session, pipeline, &mut self.reply, None);
        assert_eq!((turn.consumed, turn.next), (pipeline.len(), Next::Input));
        assert_ne!(self.reply.output.chunk()[0], b'-');
        self.reply.output.advance(self.reply.output.remaining());
    }
}
