//! What a tracking client, a monitor and the statistics show of the same requests, here and on the reference.

use crate::program;
use crate::support::{Client, Reply, Server};

const REQUESTS: &str = r#"
    CLIENT CACHING YES | CLIENT TRACKING MAYBE | CLIENT TRACKING ON PREFIX a | CLIENT TRACKING ON REDIRECT 99999
    CLIENT TRACKING ON REDIRECT | CLIENT TRACKING ON BCAST OPTIN | CLIENT TRACKING ON OPTIN OPTOUT | CLIENT GETREDIR
    CLIENT TRACKING ON | CLIENT TRACKING ON BCAST | CLIENT CACHING NO | CLIENT TRACKINGINFO | CLIENT GETREDIR
    GET k | SET k v | SET k w | STRLEN k | INCR k | APPEND k x | TTL k | EXPIRE k 100 | TYPE k | RENAME k l
    HGET h f | HSET h f v | HLEN h | HDEL h absent | HDEL h f | EXISTS s | SADD s a | SCARD s | SADD s a | SPOP s
    XLEN x | XADD x 1-1 f v | XLEN x | XGROUP CREATE x g 0 | XDEL x 1-1 | BLPOP q 0.01
    MULTI | GET k | SET k v | GET | EXEC
    MULTI | GET k | SET k v | EXEC | GET k | FLUSHDB ASYNC | EVAL redis.call('get','k') 0 | SET k v
    CLIENT TRACKING ON OPTIN | GET k | DEL k | CLIENT CACHING YES | CLIENT TRACKINGINFO | GET k | SET k v
    CLIENT TRACKING ON OPTOUT | CLIENT TRACKING OFF | CLIENT TRACKING ON BCAST PREFIX c PREFIX cd
    CLIENT TRACKING ON BCAST PREFIX a PREFIX b | CLIENT TRACKING ON BCAST PREFIX ab
    CLIENT TRACKINGINFO | MSET a2 1 c 1 a1 1 | CLIENT TRACKING OFF | AUTH user secret | HELLO 4 | NONSENSE
    CLIENT PAUSE x | CLIENT PAUSE 1 2 | CLIENT PAUSE 1 2 3 | CLIENT NO-TOUCH 1 | CLIENT NO-EVICT ON | CLIENT REPLY 1
    SLOWLOG GET x | SLOWLOG GET 1 2 | LATENCY HISTORY x | LATENCY GRAPH x | LATENCY RESET | CLUSTER INFO | READONLY
"#;

#[test]
fn clients_and_operators_see_what_they_see_on_the_reference() {
    let (ours, reference) = (Server::keybell(&[]), Server::start(program("REDIS"), &["--save", ""]));
    let (ours, theirs) = (observe(&ours), observe(&reference));
    let differences: Vec<_> = ours.iter().zip(&theirs).filter(|(ours, theirs)| ours != theirs).take(8).collect();
    assert!(differences.is_empty(), "keybell, then the reference: {differences:#?}");
    assert_eq!(ours.len(), theirs.len());
}

fn observe(server: &Server) -> Vec<String> {
    let (mut client, mut monitor, mut seen) = (server.client(), server.client(), Vec::new());
    client.run("HELLO 3");
    client.run("CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 1000");
    monitor.run("MONITOR");
    for request in REQUESTS.split(['|', '\n']).map(str::trim).filter(|request| !request.is_empty()) {
        seen.push(format!("{request}: {:?}", exchange(&mut client, request)));
    }
    seen.extend(client.run("SLOWLOG GET -1").items().iter().map(|entry| format!("slow: {:?}", entry.items()[3])));

    let info = client.run("INFO commandstats errorstats").text();
    let counts = |line: &str| line.split(',').filter(|part| !part.contains("usec") && !part.contains("_ms_")).collect();
    let mut lines: Vec<String> = info.lines().map(counts).collect();
    lines.sort();
    seen.extend(lines);

    client.run("ECHO end");
    let lines = std::iter::repeat_with(|| monitor.read().text()).take_while(|line| !line.ends_with("\"end\""));
    seen.extend(lines.map(|line| format!("{} {}", line.contains(" lua] "), line.split_once("] ").unwrap().1)));
    seen
}

/// The reply, and the messages that come before it or that it causes.
fn exchange(client: &mut Client, request: &str) -> Vec<Reply> {
    let mut frames = until_reply(client, request);
    // Inside a transaction, PING would be queued.
    if request != "MULTI" && frames.last().is_some_and(|reply| *reply != Reply::Status(b"QUEUED".into())) {
        frames.extend(until_reply(client, "PING"));
    }
    frames
}

fn until_reply(client: &mut Client, request: &str) -> Vec<Reply> {
    let mut frames = vec![client.run(request)];
    while let Some(Reply::Push(_)) = frames.last() {
        frames.push(client.read());
    }
    frames
}
