//! Prometheus's own tool judges the metrics page and the alert rules.

use std::fs::{self, File};
use std::process::Command;

use crate::program;
use crate::support::{Server, http, wait_until};

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/alerts.yml");

fn succeeds(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
fn promtool_accepts_the_page() {
    let server = Server::keybell(&[]);
    let mut client = server.client();
    client.call(&[&b"NOTIFY"[..], b"CREATE", b"a \"name\"} 1\n\\\xff"]);
    client.run("SET k v EX 900");
    client.run("INCR k");
    let port = server.open_port("metrics-port");
    let _replica = Server::keybell(&["--replicaof", "127.0.0.1", &server.port.to_string()]);
    wait_until("the replica is listed", || http(port, "GET /metrics").1.contains("keybell_replica_offset_bytes"));
    let path = server.dir().join("page");
    fs::write(&path, http(port, "GET /metrics").1).unwrap();
    succeeds(Command::new(program("PROMTOOL")).args(["check", "metrics"]).stdin(File::open(path).unwrap()));
}

#[test]
fn the_alerts_fire_for_late_timers_and_stalled_feeds() {
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/alerts_test.yml");
    succeeds(Command::new(program("PROMTOOL")).args(["check", "rules", RULES]));
    succeeds(Command::new(program("PROMTOOL")).args(["test", "rules", cases]));
}
