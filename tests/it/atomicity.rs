//! Threads hammer keys in different shards, and no thread ever sees half of another's unit.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::thread;

use bytes::Buf;
use keybell::clock::Time;
use keybell::config::Config;
use keybell::engine::{Engine, Next, Peer, Session};
use keybell::protocol;

use crate::harness::parse;
use crate::support::{Reply, encode};

const THREADS: u64 = 4;
const KEYS: usize = 12;

#[test]
fn multi_key_commands_are_atomic() {
    hammer(|client, rng| {
        let value = rng.u32(..).to_string();
        let mut keys: Vec<_> = (0..KEYS).map(|key| key.to_string()).collect();
        rng.shuffle(&mut keys);
        let line = match rng.u8(..20) {
            0 => "FLUSHALL".into(),
            1 => "SWAPDB 0 1".into(),
            2 => format!("DEL {}", keys.join(" ")),
            _ => format!("MSET {} {value}", keys.join(&format!(" {value} "))),
        };
        let values = client.pipeline(&[line, format!("MGET {}", keys.join(" "))]).remove(1);
        assert!(values.items().windows(2).all(|pair| pair[0] == pair[1]), "{values:?}");
    });
}

#[test]
fn transactions_are_atomic() {
    hammer(|client, rng| {
        let (from, to) = (rng.usize(..KEYS), rng.usize(..KEYS));
        let transfer = ["MULTI".into(), format!("DECR {from}"), format!("INCR {to}"), "EXEC".into()];
        let audit = format!("MGET {}", (0..KEYS).map(|key| key.to_string()).collect::<Vec<_>>().join(" "));
        let balances = client.pipeline(&[&transfer[..], &[audit]].concat()).remove(4);
        assert_eq!(balances.items().iter().map(|balance| balance.text().parse().unwrap_or(0)).sum::<i64>(), 0);
    });
}

/// A thread reads the clock before it has its locks, and others may go by meanwhile.
#[test]
fn a_unit_that_was_overtaken_does_not_run_in_the_past() {
    let (clock, delay) = (Arc::new(AtomicI64::new(1000)), Arc::new(AtomicI64::new(0)));
    let (reading, late_by) = (Arc::clone(&clock), Arc::clone(&delay));
    let read_clock = move || Time::from_millis(reading.load(Relaxed) - late_by.swap(0, Relaxed));
    let engine = Engine::new(Config::default(), &keybell::commands::TABLE, 2, read_clock);
    let session = engine.connect(Peer { is_local: true, ..Peer::default() }).unwrap();
    let mut client = Client { engine: &engine, session };
    let mut run = |line: &str| client.pipeline(&[line.into()]).remove(0);
    for count in ["EXISTS a b", "EXISTS b", "EVAL return(redis.call('exists','a','b')) 0"] {
        run("SET a 1 PX 10");
        run("SET b 1 PX 10");
        clock.fetch_add(20, Relaxed);
        assert_eq!(run("EXISTS a"), Reply::Int(0));
        delay.store(20, Relaxed);
        assert_eq!(run(count), Reply::Int(0), "{count}");
    }
    // A clock that has really been set back is followed.
    clock.store(500, Relaxed);
    run("SET a 1 PX 10");
    assert_eq!(run("PEXPIRETIME a"), Reply::Int(510));
}

fn hammer(step: impl Fn(&mut Client, &mut fastrand::Rng) + Sync) {
    let engine = Engine::new(Config::default(), &keybell::commands::TABLE, THREADS as usize, Time::default);
    let (engine, step) = (&engine, &step);
    thread::scope(|scope| {
        for seed in 0..THREADS {
            scope.spawn(move || {
                let session = engine.connect(Peer { is_local: true, ..Peer::default() }).unwrap();
                let (mut client, mut rng) = (Client { engine, session }, fastrand::Rng::with_seed(seed));
                (0..if cfg!(miri) { 8 } else { 1500 }).for_each(|_| step(&mut client, &mut rng));
            });
        }
    });
}

struct Client<'a> {
    engine: &'a Engine,
    session: Session,
}

impl Client<'_> {
    fn pipeline(&mut self, lines: &[String]) -> Vec<Reply> {
        let (mut input, mut reply, mut ticket) = (Vec::new(), protocol::Reply::default(), None);
        lines.iter().for_each(|line| encode(&mut input, &line.split(' ').collect::<Vec<_>>()));
        while !input.is_empty() {
            let turn = self.engine.run(&mut self.session, &input, &mut reply, ticket);
            input.drain(..turn.consumed);
            ticket = (turn.next == Next::Ticket).then(|| self.engine.keyspace.blocking_ticket());
        }
        parse(&reply.output.copy_to_bytes(reply.output.remaining()))
    }
}
