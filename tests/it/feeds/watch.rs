//! `keybell watch`, on the real binary.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use crate::support::Server;

struct Watch {
    process: Child,
    output: Receiver<String>,
    remarks: Receiver<String>,
    /// What it said before it began.
    advice: String,
}

impl Watch {
    fn start(server: &Server, args: &[&str]) -> Watch {
        let mut command = Command::new(Server::keybell_binary());
        command.args(["watch", "-h", "127.0.0.1", "-p", &server.port.to_string()]).args(args);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("it runs");
        let (output, remarks) = (lines(process.stdout.take().unwrap()), lines(process.stderr.take().unwrap()));
        let advice = remarks.iter().take_while(|line| !line.ends_with("Ctrl-C stops.")).collect::<Vec<_>>().join("\n");
        Watch { process, output, remarks, advice }
    }

    /// Without its time.
    fn line(&self) -> String {
        let line = next(&self.output);
        let (time, rest) = line.split_once(' ').expect("a time and more");
        assert!(time.len() == "2000-01-01T00:00:00.000Z".len() && time.ends_with('Z'), "{line}");
        rest.into()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn lines(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || BufReader::new(pipe).lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    receiver
}

fn next(lines: &Receiver<String>) -> String {
    lines.recv_timeout(Duration::from_secs(60)).expect("a line")
}

#[test]
fn each_event_is_one_line_whichever_channels_are_on() {
    let server = Server::keybell(&["--save", ""]);
    for (at_first, later) in [("KA", "KA"), ("EA", "EA"), ("KEA", "KEA"), ("", "KEA")] {
        let mut client = server.client();
        client.call(&["CONFIG", "SET", "notify-keyspace-events", at_first]);
        let watch = Watch::start(&server, &["order:*"]);
        client.call(&["CONFIG", "SET", "notify-keyspace-events", later]);
        client.run_all([
            "SET other x".into(),
            "SET x__:order:1 x".into(),
            "SELECT 3".into(),
            "SET order:1 x PX 1".into(),
        ]);
        assert_eq!([(); 3].map(|()| watch.line()), ["db3 set order:1", "db3 expire order:1", "db3 expired order:1"]);
        client.call(&[&b"SET"[..], b"order: \x1b\xff\n", b"x"]);
        assert_eq!(watch.line(), r#"db3 set "order: \x1b\xff\n""#);
    }
}

#[test]
fn it_says_why_nothing_can_arrive_and_what_fixes_that() {
    let server = Server::keybell(&["--save", ""]);
    for (flags, args, cause, cure) in [
        ("", &[][..], "is empty", "AKE"),
        ("x", &[], "neither K nor E", "xKE"),
        ("E", &[], "names no class", "AE"),
        ("Eg", &[], "No expired event can arrive", "gxE"),
        ("Ex", &["--events", "expired,hset"], "No hset event can arrive", "hxE"),
    ] {
        server.client().call(&["CONFIG", "SET", "notify-keyspace-events", flags]);
        let advice = Watch::start(&server, args).advice.clone();
        assert!(
            advice.contains(cause) && advice.ends_with(&format!("CONFIG SET notify-keyspace-events {cure}")),
            "{advice}"
        );
        server.client().run(advice.lines().last().unwrap());
        assert_eq!(Watch::start(&server, args).advice, "");
    }
}

#[test]
fn a_feed_is_followed_with_its_values_and_what_workers_took_first_is_counted() {
    let server = Server::keybell(&["--save", ""]);
    let mut client = server.client();
    client.run_all(["NOTIFY CREATE f", "XGROUP CREATE f g $", "SET early 1 PXAT 5"].map(String::from));
    let (watch, json) = (Watch::start(&server, &["--feed", "f"]), Watch::start(&server, &["--feed", "f", "--json"]));
    let line = watch.line();
    assert!(line.starts_with("db0 expired early id=") && line.ends_with(" type=string deadline=5 value=1"), "{line}");
    let entry: serde_json::Value = serde_json::from_str(&next(&json.output)).unwrap();
    assert_eq!(
        [&entry["key"], &entry["value"], &entry["deadline"]].map(ToString::to_string),
        ["\"early\"", "\"1\"", "5"]
    );

    let unseen = ["MULTI", "SET a 1 PXAT 5", "SET b 1 PXAT 5", "XREADGROUP GROUP g w NOACK STREAMS f >", "EXEC"];
    client.run_all(unseen.map(String::from));
    client.call(&[&b"SET"[..], b"late", b"\xff", b"PXAT", b"5"]);
    assert!(watch.line().ends_with(r#"value="\xff""#));
    assert_eq!(next(&watch.remarks), "2 entries were acknowledged or dropped before they could be shown.");
    let entry: serde_json::Value = serde_json::from_str(&next(&json.output)).unwrap();
    assert!(entry["value"] == r"\xff" && entry["escaped"] == true, "{entry}");
    assert_eq!(client.run("XINFO GROUPS f").items().len(), 1);

    let advice = |args| Watch::start(&server, args).advice.clone();
    assert!(
        advice(&["--feed", "f", "--events", "del"]).ends_with("NOTIFY CREATE f MATCH * EVENTS expired,hexpired,del")
    );
    assert!(advice(&["--feed", "g"]).contains("database 0 has no feed g (it has f)"));
}

#[test]
fn it_connects_as_redis_cli_does() {
    let server = Server::keybell(&["--save", "", "--requirepass", "p@ss", "--notify-keyspace-events", "KA"]);
    let mut client = server.client();
    client.run("AUTH p@ss");
    assert!(Watch::start(&server, &[]).advice.contains("wants a password"));
    let uri = format!("redis://:p%40ss@127.0.0.1:{}/2", server.port);
    for args in [&["-a", "p@ss", "-n", "2"][..], &["--user", "default", "--pass", "p@ss", "-n", "2"], &["-u", &uri]] {
        let watch = Watch::start(&server, args);
        client.run_all(["SELECT 1", "SET k v", "SELECT 2", "SET k v"].map(String::from));
        assert_eq!(watch.line(), "db2 set k");
    }
}
