//! keybell is started in a directory that a peer has used, and Redis in one that keybell has.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use keybell::clock::Time;
use keybell::config::Config;
use keybell::engine::Engine;
use keybell::persistence::Keeper;
use keybell::storage::SystemDisk;

use crate::contents::{Contents, assert_same, logged_contents};
use crate::generated::FAMILIES;
use crate::generated::generator::Generator;
use crate::program;
use crate::rdb::{fill, readout};
use crate::support::{Reply, Server, encode, env_or, scratch_dir, wait_until};

const PEERS: [&str; 4] = ["REDIS", "VALKEY", "DEBIAN_REDIS", "REDIS_6"];
const WITH_LOG: [&str; 4] = ["--appendonly", "yes", "--save", ""];

#[test]
fn every_peers_log_is_taken_over_whatever_it_starts_with() {
    for peer in PEERS {
        let mut source = Server::start(program(peer), &WITH_LOG);
        fill(&mut source.client());
        for preamble in [None, Some("yes"), Some("no")] {
            let mut client = source.client();
            if let Some(preamble) = preamble {
                client.call(&["CONFIG", "SET", "aof-use-rdb-preamble", preamble]);
                client.run("CONFIG SET aof-timestamp-enabled yes");
                client.run("BGREWRITEAOF");
                wait_until("the log is rewritten", || client.figure("aof_rewrite_in_progress") == 0);
            }
            client.run_all(["LPOP list:few", "SPOP set:many 3", "INCRBYFLOAT float 0.1"].map(String::from));
            // A peer's log does not hold all of its statistics, and a replay dates consumers anew.
            source = source.restart(program(peer), &WITH_LOG);
            let mut wanted = readout(&mut source.client());
            wanted.retain(|subject, _| !["seen-time", "active-time"].iter().any(|time| subject.ends_with(time)));

            let dir = scratch_dir();
            assert!(
                Command::new("cp").arg("-R").args([&source.dir().join("."), dir.path()]).status().unwrap().success()
            );
            let keybell = Server::try_start_in(&dir, &Server::keybell_binary(), &[""; 0]).expect("the log loads");
            let keybell = keybell.restart(Server::keybell_binary(), &[]);
            let seen = readout(&mut keybell.client());
            for (subject, value) in &wanted {
                assert_eq!(seen.get(subject), Some(value), "{subject}, from {peer} with preamble {preamble:?}");
            }
            let stale = keybell.restart(program(peer), &WITH_LOG);
            assert_eq!(stale.client().run("DBSIZE"), Reply::Int(0), "{peer} found its old log");
        }
    }
}

/// `SEEDS` sets how many rounds it plays, `PEER` names another peer's variable, and `WITHOUT` leaves commands out.
#[test]
fn whatever_redis_logs_gives_the_data_that_it_gives_redis() {
    let peer = program(&env_or("PEER", "REDIS".to_owned()));
    let without = env_or("WITHOUT", String::new());
    let seeds = env_or("SEEDS", 16);
    for (seed, families) in (0..seeds).zip(FAMILIES.chunks(2).cycle()) {
        let (redis, mut pipeline) = (Server::start(&peer, &WITH_LOG), Vec::new());
        let mut commands: Vec<_> = Generator::new(families, &without.split(',').collect::<Vec<_>>())
            .round(seed)
            .into_iter()
            .flat_map(|it| it.commands)
            .collect();
        // Its digest is another than Redis's.
        commands.retain(|command| !command.has("IDMPAUTO"));
        commands.iter().for_each(|command| encode(&mut pipeline, &command.args));
        let mut client = redis.client();
        client.send_raw(&pipeline);
        commands.iter().for_each(|_| _ = client.read());

        let (redis, saved) = (redis.restart(&peer, &WITH_LOG), scratch_dir());
        assert_eq!(redis.client().run("SAVE"), Reply::ok());
        let dir = redis.kill();
        fs::rename(dir.path().join("dump.rdb"), saved.path().join("dump.rdb")).expect("move the file");
        assert_same(&loaded(dir.path()), &loaded(saved.path()), &format!("{families:?}, seed {seed}"));
    }
}

#[test]
fn the_way_back_to_redis_works_and_what_redis_then_saves_is_not_mixed_in() {
    let keybell = Server::keybell(&[]);
    keybell.client().run_all(["CONFIG SET notify-keyspace-events Ex", "SET from keybell", "SAVE"].map(String::from));
    let redis = keybell.restart(program("REDIS"), &["--appendonly", "no"]);
    assert_eq!(redis.client().run("GET from").text(), "keybell");
    redis.client().run_all(["SET from redis", "SAVE"].map(String::from));

    let (dir, start) = (redis.kill(), |dir| Server::try_start_in(dir, &Server::keybell_binary(), &[""; 0]));
    let log = start(&dir).err().expect("there are two sets of data");
    assert!(log.contains("dump.rdb was neither written nor imported") && log.contains("keybell.toml"), "{log}");
    fs::rename(dir.path().join("appendonlydir"), dir.path().join("aside")).expect("move keybell's log");
    assert_eq!(start(&dir).expect("there is one").client().run("GET from").text(), "redis");
}

#[test]
fn a_log_that_redis_still_writes_is_left_to_it() {
    let dir = scratch_dir();
    let redis = Server::try_start_in(&dir, Path::new(&program("REDIS")), &WITH_LOG).expect("Redis starts");
    let complaint = Server::try_start_in(&dir, &Server::keybell_binary(), &[""; 0]).err().expect("it is refused");
    assert!(complaint.contains("is still writing") && complaint.contains("incr.aof"), "{complaint}");
    redis.client().run("SET from redis");
    assert_eq!(redis.restart(program("REDIS"), &WITH_LOG).client().run("GET from").text(), "redis");
}

fn loaded(dir: &Path) -> Contents {
    let config = Config { dir: dir.into(), ..Config::default() };
    let engine = Arc::new(Engine::new(config, &keybell::commands::TABLE, 1, Time::now));
    Keeper::new(Arc::clone(&engine), Arc::new(SystemDisk)).and_then(|mut keeper| keeper.load()).expect("it loads");
    logged_contents(&engine)
}
