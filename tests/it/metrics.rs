//! The metrics port.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::sync::Arc;

use crate::disk::SimulatedDisk;
use crate::harness::Harness;
use crate::support::{Client, Server, http, wait_until};

#[test]
fn metrics_show_the_counters_of_info_and_no_data() {
    let server = Server::keybell(&[]);
    let (mut client, port) = (server.client(), server.open_port("metrics-port"));
    for command in ["SET secret-key secret-value EX 900", "GET secret-key", "GET absent", "INCR secret-key"] {
        client.run(command);
    }
    client.run("CONFIG SET requirepass secret-password");
    let (status, page) = http(port, "GET /metrics");
    assert_eq!(status, 200);
    for line in [
        "# TYPE keybell_commands_total counter",
        r#"keybell_commands_total{command="get"} 2"#,
        r#"keybell_commands_failed_total{command="incr"} 1"#,
        r#"keybell_errors_total{code="ERR"} 1"#,
        r#"keybell_timers{db="0"} 1"#,
        "keybell_keyspace_misses_total 1",
        "keybell_aof_write_ok 1",
        "keybell_is_primary 1",
    ] {
        assert!(page.lines().any(|shown| shown == line), "{line} is not in\n{page}");
    }
    assert!(!page.contains("secret"));
}

#[test]
fn the_port_answers_only_its_two_pages_whatever_other_peers_do() {
    let server = Server::keybell(&[]);
    let port = server.open_port("metrics-port");
    let (_silent, mut confused) = (Client::connect(port), Client::connect(port));
    confused.send(&["SET", "k", "v"]);
    assert_eq!(http(port, "GET /ready"), (200, "ready\n".into()));
    assert_eq!(http(port, "HEAD /ready"), (200, String::new()));
    assert_eq!([http(port, "GET /").0, http(port, "POST /metrics").0], [404, 405]);
    assert_eq!(server.client().run("DBSIZE").int(), Some(0));
}

#[test]
fn a_server_is_not_ready_until_it_has_loaded() {
    let mut server = Harness::loading(&SimulatedDisk::default(), 1000, &[]).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (port, engine) = (listener.local_addr().unwrap().port(), Arc::clone(&server.engine));
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            keybell::server::metrics::serve(Arc::clone(&engine), stream);
        }
    });
    assert_eq!(http(port, "GET /ready"), (503, "loading the data\n".into()));
    server.load().unwrap();
    assert_eq!(http(port, "GET /ready").0, 200);
}

#[test]
fn a_replica_with_no_link_is_ready_only_if_it_serves_stale_data() {
    let (server, silent_primary) = (Server::keybell(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let (mut client, port) = (server.client(), server.open_port("metrics-port"));
    client.run(&format!("REPLICAOF 127.0.0.1 {}", silent_primary.local_addr().unwrap().port()));
    assert_eq!(http(port, "GET /ready").0, 200);
    client.run("CONFIG SET replica-serve-stale-data no");
    assert_eq!(http(port, "GET /ready"), (503, "the link to the primary is down\n".into()));
}

#[test]
fn lateness_is_a_histogram_and_each_feed_has_its_backlog() {
    let server = Server::keybell(&[]);
    let (mut client, port) = (server.client(), server.open_port("metrics-port"));
    client.run_all(["NOTIFY CREATE timeouts", "SET a 1 PX 1", "SET b 2 PX 1"].map(String::from));
    let page = || http(port, "GET /metrics").1;
    wait_until("both have expired", || page().contains(r#"keybell_feed_backlog_entries{db="0",stream="timeouts"} 2"#));
    let page = page();
    assert!(page.contains("keybell_expiry_lateness_seconds_bucket{le=\"0.1\"} "), "{page}");
    assert!(page.contains("keybell_expiry_lateness_seconds_bucket{le=\"+Inf\"} 2\n"), "{page}");
}

/// A field that INFO has renamed would otherwise vanish from the page in silence.
#[test]
fn the_manual_and_the_alert_rules_name_just_the_metrics_that_exist() {
    let primary = Server::keybell(&["--repl-diskless-sync-delay", "0"]);
    primary.client().run_all(["NOTIFY CREATE timeouts", "SET k v"].map(String::from));
    primary.client().run("INCR k");
    let replica = Server::keybell(&[]);
    let ports = [&primary, &replica].map(|server| server.open_port("metrics-port"));
    replica.client().run(&format!("REPLICAOF 127.0.0.1 {}", primary.port));
    wait_until("it follows", || http(ports[1], "GET /metrics").1.contains("keybell_primary_link_up 1"));
    assert_eq!(http(ports[1], "GET /ready").0, 200);

    let names = |text: &str| -> BTreeSet<String> {
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.starts_with("keybell_"));
        words.map(|word| word.trim_end_matches("_bucket").into()).collect()
    };
    let pages = ports.map(|port| http(port, "GET /metrics").1).concat();
    let shown = names(&pages.lines().filter(|line| line.starts_with("# TYPE")).collect::<Vec<_>>().join(" "));
    assert_eq!(shown, names(include_str!("../../docs/metrics.md")));
    assert!(names(include_str!("../../deploy/alerts.yml")).is_subset(&shown));
}
