//! The metrics port.

use crate::support::{Client, Server, http};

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
