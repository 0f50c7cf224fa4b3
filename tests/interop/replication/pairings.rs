//! Generated writes of every kind cross a link that breaks at random, and both ends must then hold the same.
//! `SEED` repeats a run, and `ROUNDS` makes it longer.

use fastrand::Rng;

use super::peer;
use crate::generated::FAMILIES;
use crate::generated::generator::Generator;
use crate::support::{Cable, Fault, Server, assert_equal, catch_up, encode, env_or, follow, wait_until};

const STEPS_PER_PIPELINE: usize = 40;
/// What the templates lack: time-outs that come due, and scripts whose effects depend on chance and the clock.
/// `%` is a small number.
const EXTRAS: &[&[&str]] = &[
    &["SET", "brief:%", "v", "PX", "%"],
    &["APPEND", "brief:%", "more"],
    &["PERSIST", "brief:%"],
    &["HSETEX", "brief:hash", "PX", "%", "FIELDS", "1", "f%", "v"],
    &["HINCRBY", "brief:hash", "f%", "1"],
    &[
        "EVAL",
        "redis.call('sadd', KEYS[1], math.random(99), 'a', 'b') return redis.call('spop', KEYS[1])",
        "1",
        "script:set",
    ],
    &["EVAL", "redis.call('select', 1) redis.call('set', 'brief:%', redis.call('time')[2], 'px', %)", "0"],
    &["EVAL", "redis.call('incr', KEYS[1]) redis.call('lpush', KEYS[1], 'fails')", "1", "script:count"],
    &[
        "FUNCTION",
        "LOAD",
        "REPLACE",
        "#!lua name=lib\nredis.register_function('add', function(k) return redis.call('xadd', k[1], '*', 'n', %) end)",
    ],
    &["FCALL", "add", "1", "script:stream"],
];

#[test]
fn keybell_follows_keybell() {
    stays_equal(&Server::keybell(&[]), &Server::keybell(&[]));
}

#[test]
fn keybell_follows_redis() {
    stays_equal(&peer("REDIS"), &Server::keybell(&[]));
}

#[test]
fn keybell_follows_valkey() {
    stays_equal(&peer("VALKEY"), &Server::keybell(&[]));
}

#[test]
fn redis_follows_keybell() {
    stays_equal(&Server::keybell(&[]), &peer("REDIS"));
}

fn stays_equal(primary: &Server, replica: &Server) {
    let first: u64 = env_or("SEED", fastrand::u32(..).into());
    primary.client().run("CONFIG SET repl-backlog-size 64mb");
    let (cable, rounds) = (Cable::connect(primary, replica), env_or("ROUNDS", 5));
    catch_up(primary, replica);
    let is_keybell = replica.client().run("INFO server").text().contains("keybell_version");
    for (seed, families) in (first..first + rounds).zip(FAMILIES.chunks(3).cycle()) {
        let (mut rng, mut writer, context) =
            (Rng::with_seed(seed), primary.client(), format!("SEED={first}, round {seed}"));
        let full_syncs = writer.figure("sync_full");
        writer.run("FLUSHALL ASYNC");
        for steps in Generator::new(families, &[]).round(seed).chunks(STEPS_PER_PIPELINE) {
            let mut commands: Vec<_> = steps.iter().flat_map(|step| &step.commands).map(|it| it.args.clone()).collect();
            // A Redis replica forgets its place if the link breaks while it waits for a flush, whoever its primary is.
            let is_flush = |name: &[u8]| [&b"FLUSHALL"[..], b"FLUSHDB"].iter().any(|it| it.eq_ignore_ascii_case(name));
            for flush in commands.iter_mut().filter(|command| !is_keybell && is_flush(&command[0])) {
                flush.splice(1.., ["ASYNC".into()]);
            }
            commands.push(vec!["DISCARD".into()]);
            commands.extend((0..4).map(|_| extra(&mut rng)));
            if rng.u8(..10) == 0 {
                cable.fail_after(rng.usize(..3000), Fault::Break);
            }
            let mut pipeline = Vec::new();
            commands.iter().for_each(|command| encode(&mut pipeline, command));
            writer.send_raw(&pipeline);
            commands.iter().for_each(|_| _ = writer.read());
        }
        cable.mend();
        let breaks = cable.breaks();
        cable.fail_after(0, Fault::Break);
        wait_until("the link has broken", || writer.run("INCR nudges").int().is_some() && cable.breaks() > breaks);
        assert_equal(primary, replica, &context);
        // A full sync would hide what the stream has done wrong.
        assert_eq!(writer.figure("sync_full"), full_syncs, "{context}\n{}", replica.log());

        // A replica that has written by itself cannot resume.
        if seed % 2 == 0 {
            replica.client().run_all(["REPLICAOF NO ONE", "SET stray 1"].map(String::from));
            cable.fail_after(rng.usize(..1500), Fault::Break);
            follow(replica, cable.port);
            assert_equal(primary, replica, &format!("{context}, after a full sync"));
            cable.mend();
            catch_up(primary, replica);
        }
    }
    assert!(primary.client().figure("sync_partial_ok") >= rounds as usize / 2);
}

fn extra(rng: &mut Rng) -> Vec<Vec<u8>> {
    let (words, number) = (EXTRAS[rng.usize(..EXTRAS.len())], rng.u8(1..20).to_string());
    words.iter().map(|word| word.replace('%', &number).into()).collect()
}
