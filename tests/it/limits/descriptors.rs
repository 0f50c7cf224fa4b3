//! More connections than the process has descriptors for.

use crate::support::{Client, Reply, Server, http, wait_until};

#[test]
fn crowds_on_every_port_leave_room_for_files_and_for_health_checks() {
    let binary = Server::keybell_binary();
    let port = crate::support::free_port().to_string();
    let script = r#"ulimit -n 160 && exec "$0" "$@""#;
    let server = Server::start("sh", &["-c", script, binary.to_str().unwrap(), "--metrics-port", &port]);
    let (mut client, port) = (server.client(), port.parse().unwrap());
    assert_eq!(client.figure("maxclients"), 64);

    let _silent: Vec<_> = (0..200).flat_map(|_| [server.client(), Client::connect(port)]).collect();
    wait_until("the surplus is turned away", || client.figure("rejected_connections") == 200 - 63);
    assert_eq!(server.client().read().text(), "ERR max number of clients reached");
    assert_eq!(http(port, "GET /ready").0, 200);
    assert_eq!([client.run("SET k v"), client.run("SAVE")], [Reply::ok(), Reply::ok()]);
}
