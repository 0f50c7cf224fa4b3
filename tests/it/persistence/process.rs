//! The real binary on the real disk.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use super::{MANIFEST, SEGMENT, after};
use crate::disk::SimulatedDisk;
use crate::support::{Client, Reply, Server, scratch_dir, wait_until};

const KILLS: usize = 200;
const WRITERS: usize = 4;
/// How many transactions each writer has in flight.
const DEPTH: usize = 3;

#[test]
fn no_acknowledged_transaction_is_lost_or_torn_in_200_kills() {
    let args = ["--workers", "2"];
    let (mut server, mut rng, mut kills_within_jobs) = (Server::keybell(&args), Rng::with_seed(0), [0, 0]);
    server.client().run_all((0..200).map(|number| format!("SET ballast{number} {number:050}")));
    let mut counts = [0; WRITERS];
    for kill in 0..KILLS {
        let mut writers: Vec<_> = (0..WRITERS).map(|_| server.client()).collect();
        for (writer, client) in writers.iter_mut().enumerate() {
            (0..DEPTH).for_each(|_| send_transaction(client, writer));
        }
        if kill % 4 > 0 {
            let started = server.client().run(if kill % 4 == 1 { "BGSAVE" } else { "BGREWRITEAOF" });
            assert!(started.text().ends_with("started"), "{started:?}");
        }
        for writer in (0..WRITERS).cycle().take(rng.usize(..6).pow(2)) {
            counts[writer] = acknowledgement(&mut writers[writer]).expect("the server is running");
            send_transaction(&mut writers[writer], writer);
        }
        let dir = server.kill();
        for (count, client) in counts.iter_mut().zip(&mut writers) {
            *count = std::iter::from_fn(|| acknowledgement(client)).last().unwrap_or(*count);
        }
        let files = fs::read_dir(dir.path().join("appendonlydir")).unwrap().map(|file| file.unwrap().path());
        kills_within_jobs[0] += usize::from(dir.path().join("dump.rdb.tmp").exists());
        kills_within_jobs[1] += usize::from(files.into_iter().any(|path| path.extension().unwrap() == "tmp"));

        server = Server::try_start_in(&dir, &Server::keybell_binary(), &args).unwrap_or_else(|log| panic!("{log}"));
        let mut client = server.client();
        for (writer, count) in counts.iter_mut().enumerate() {
            let found = client.run(&format!("INCRBY count{writer} 0")).int().unwrap();
            assert!((*count..=*count + DEPTH as i64).contains(&found), "kill {kill}: {found} of {count} are left");
            assert_eq!(client.run(&format!("LLEN list{writer}")).int(), Some(found), "kill {kill}: one is torn");
            *count = found;
        }
        assert_eq!(client.run("HINCRBY shared total 0").int(), Some(counts.iter().sum()), "kill {kill}: one is torn");
        assert_eq!(client.run("EXISTS ballast0 ballast199").int(), Some(2));
    }
    assert!(kills_within_jobs.iter().all(|&kills| kills > 0), "{kills_within_jobs:?} kills were within jobs");
}

fn send_transaction(client: &mut Client, writer: usize) {
    let request = format!("MULTI\r\nINCR count{writer}\r\nHINCRBY shared total 1\r\nRPUSH list{writer} x\r\nEXEC\r\n");
    client.send_raw(request.as_bytes());
}

/// The count that the next whole reply to EXEC gives.
fn acknowledgement(client: &mut Client) -> Option<i64> {
    std::iter::from_fn(|| client.try_read().ok()).nth(4)?.items()[0].int()
}

#[test]
fn expiry_waits_for_the_listener_to_come_back() {
    let writes = ["CONFIG SET notify-keyspace-events Ex", "SET c v PX 30", "SET a v PX 10", "SET b v PX 20"];
    let dir = scratch_dir();
    fs::create_dir(dir.path().join("appendonlydir")).unwrap();
    for (name, bytes) in after(&SimulatedDisk::default(), &[], &writes).files() {
        fs::write(dir.path().join(name), bytes).unwrap();
    }
    let server = Server::try_start_in(&dir, &Server::keybell_binary(), &[""; 0]).unwrap();
    assert_eq!(server.client().run("DBSIZE"), Reply::Int(3));
    let mut listener = server.client();
    listener.run("SUBSCRIBE __keyevent@0__:expired");
    assert_eq!([(); 3].map(|()| listener.read().items()[2].text()), ["a", "b", "c"]);
}

#[test]
fn a_second_server_on_the_directory_is_refused() {
    let server = Server::keybell(&[]);
    let port = server.port.to_string();
    for args in [&["--port", &port][..], &["--port", &port, "--save", ""], &["check", "--repair"]] {
        let (has_passed, report) = run_in(server.dir(), args);
        assert!(!has_passed && report.contains("another keybell is using the directory"), "{report}");
    }
}

#[test]
fn files_are_for_their_owner_only() {
    let server = Server::keybell(&[]);
    server.client().run_all(["SET k v", "BGREWRITEAOF", "SAVE"].map(String::from));
    wait_until("the log is compacted", || server.client().figure("aof_rewrite_in_progress") == 0);
    let log_dir = server.dir().join("appendonlydir");
    let files = fs::read_dir(&log_dir).unwrap().map(|file| file.unwrap().path());
    for path in files.chain([server.dir().join("dump.rdb"), log_dir]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn a_torn_tail_is_logged_and_damage_is_for_check_to_repair() {
    let server = Server::keybell(&[]);
    ["SET a 1", "SET b 2", "SET c 3"].iter().for_each(|command| _ = server.client().run(command));
    let path = server.dir().join(SEGMENT);
    let mut bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() - 3]).unwrap();
    let server = server.restart(Server::keybell_binary(), &[]);
    assert!(server.log().contains("has a torn tail at offset"), "{}", server.log());
    assert_eq!(server.client().run("DBSIZE"), Reply::Int(2));

    let dir = server.kill();
    let check =
        |args: &[&str]| run_in(scratch_dir().path(), &[&["check", dir.path().to_str().unwrap()], args].concat());
    assert!(check(&[]).0);
    bytes[90] ^= 1;
    fs::write(&path, &bytes).unwrap();
    let log = Server::try_start_in(&dir, &Server::keybell_binary(), &[""; 0]).err().expect("it does not start");
    assert!(log.contains(&format!("{SEGMENT} is damaged at offset 32")), "{log}");
    assert!(!check(&[]).0 && check(&["--repair"]).0 && check(&[]).0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_connection_waits_for_a_full_disk_and_others_read_on() {
    use rlimit::{INFINITY, Resource, prlimit};
    let server = Server::keybell(&["--notify-keyspace-events", "E$"]);
    let limit_files =
        |size| prlimit(server.process.id() as i32, Resource::FSIZE, Some((size, INFINITY)), None).unwrap();
    let [mut writer, mut reader, mut listener] = [(); 3].map(|()| server.client());
    reader.run("SET old 1");
    listener.run("SUBSCRIBE __keyevent@0__:set");
    limit_files(10_000);
    writer.send(&["SET", "held", &"v".repeat(20_000)]);
    wait_until("the write fails", || reader.run("INFO").info_field("aof_last_write_status") == "err");
    assert!(reader.run("SET refused 2").text().starts_with("MISCONF"));
    assert_eq!(reader.run("GET old").text(), "1");
    for client in [&writer, &listener] {
        client.socket.set_nonblocking(true).unwrap();
        assert!(client.socket.peek(&mut [0]).is_err(), "something left before its record");
        client.socket.set_nonblocking(false).unwrap();
    }
    limit_files(INFINITY);
    assert_eq!((writer.read(), listener.read().items()[2].text()), (Reply::ok(), "held".into()));
    let server = server.restart(Server::keybell_binary(), &[]);
    assert_eq!(server.client().run("EXISTS old held refused"), Reply::Int(2));
}

/// Whether keybell succeeded, and all that it printed.
fn run_in(dir: &Path, args: &[&str]) -> (bool, String) {
    let output = Command::new(Server::keybell_binary()).args(args).current_dir(dir).output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

#[test]
fn the_base_of_a_log_that_is_past_repair_can_be_checked_and_serve_as_the_snapshot() {
    let server = Server::keybell(&[]);
    let mut client = server.client();
    client.run_all(["SET saved 1", "SAVE", "SET compacted 2", "BGREWRITEAOF"].map(String::from));
    wait_until("the log is compacted", || client.figure("aof_rewrite_in_progress") == 0);
    let dir = server.kill();
    let place = |name| dir.path().join(name);
    let check = |args: &[&str]| {
        let output = Server::tool(&[&["check"], args].concat()).current_dir(dir.path()).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    fs::write(place(MANIFEST), "damaged").unwrap();
    assert!(!check(&["--repair"]).0);

    fs::rename(place("appendonlydir"), place("damaged")).unwrap();
    let base = "damaged/appendonly.aof.2.keybell.rdb";
    assert_eq!(check(&["dump.rdb"]), (true, "1 keys can be loaded\nOK\n".into()));
    assert_eq!(check(&[base]), (true, "2 keys can be loaded\nOK\n".into()));
    fs::write(place("short.rdb"), &fs::read(place(base)).unwrap()[..20]).unwrap();
    assert!(matches!(check(&["short.rdb"]), (false, report) if report.contains("cannot load short.rdb")));

    fs::copy(place(base), place("dump.rdb")).unwrap();
    let server = Server::try_start_in(&dir, &Server::keybell_binary(), &[""; 0]).unwrap();
    assert_eq!(server.client().run("DBSIZE"), Reply::Int(2));
}
