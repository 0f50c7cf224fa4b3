//! Promises that hold for every row of the command table, whatever rows are added.

use keybell::commands::TABLE;
use keybell::engine::row::{ADMIN, Handler};

use crate::harness::{Harness, show};
use crate::support::syntax::{Slot, outline};
use crate::support::{Reply, env_or};

const CANARY: &str = "canary";
/// These empty or move whole databases, so only a command rule can hold them back. So it is with all of `@admin`.
const WHOLESALE: &[&str] = &["flushall", "flushdb", "swapdb"];
/// Each makes a key of one type, which takes the place of `KEY`, with `VALUE` in it.
const MAKERS: &[&[&str]] = &[
    &["SET KEY VALUE"],
    &["RPUSH KEY VALUE 1"],
    &["SADD KEY VALUE 1"],
    &["HSET KEY 1 VALUE VALUE 1"],
    &["GEOADD KEY 1 1 VALUE 1 1 1"],
    &[
        "XADD KEY 1-0 1 VALUE",
        "XADD KEY 2-0 1 VALUE",
        "XGROUP CREATE KEY 1 0",
        "XREADGROUP GROUP 1 1 COUNT 1 STREAMS KEY >",
    ],
];

#[test]
fn before_auth_only_the_handshake_runs() {
    let mut server = Harness::at_ms(1000);
    server.run("admin", "CONFIG SET requirepass sesame");
    let mut allowed = Vec::new();
    for command in TABLE.all().iter().filter(|command| !matches!(command.row.handler, Handler::Container)) {
        let mut words: Vec<_> = command.row.name.split('|').collect();
        words.resize(command.row.arity.unsigned_abs() as usize, "1");
        if !server.call("stranger", &words).text().ends_with("NOAUTH Authentication required.") {
            allowed.push(command.row.name);
        }
        server.close("stranger");
    }
    allowed.sort();
    assert_eq!(allowed, ["auth", "hello", "quit", "reset"]);
}

#[test]
fn no_command_reads_or_changes_a_key_that_the_user_has_no_rights_to() {
    Walk::new("~own").run(Walk::assert_refused);
}

#[test]
fn no_command_reads_a_feed_of_keys_that_the_user_has_no_rights_to() {
    const FEED: &[&str] = &[
        "NOTIFY CREATE secret MATCH hidden EVENTS set",
        "SET hidden VALUE",
        "XGROUP CREATE secret 1 0",
        "SET hidden VALUE",
        "XREADGROUP GROUP 1 1 COUNT 1 STREAMS secret >",
    ];
    let mut walk = Walk::new("~own ~secret %W~hidden");
    walk.make(FEED, "secret", CANARY);
    assert!(show(&walk.server.run("admin", "DUMP secret")).contains(CANARY));
    (0..2).for_each(|_| walk.send_all(MAKERS[5], Walk::assert_refused));
}

#[test]
fn no_command_changes_a_key_that_the_user_may_only_read() {
    // As in Redis, reading is all that a consumer needs to move its group along.
    Walk::new("~own %R~secret -xreadgroup").run(|_, _, _| {});
}

/// A user with every ordinary command, its own key `own`, and designs on the key `secret`.
struct Walk {
    server: Harness,
    rng: fastrand::Rng,
}

type Check = fn(&mut Walk, &Request, &[String]);

#[derive(Debug)]
struct Request {
    words: Vec<String>,
    /// The command's syntax says that `secret` is one of its keys.
    names_secret: bool,
}

impl Walk {
    fn new(key_rules: &str) -> Walk {
        let mut server = Harness::at_ms(1000);
        server.run("admin", "CONFIG SET rdbcompression no");
        let rules = format!("ACL SETUSER ann on nopass &* +@all -@admin -{} {key_rules}", WHOLESALE.join(" -"));
        assert_eq!(server.run("admin", &rules), Reply::ok());
        let seed = env_or("SEED", 1);
        println!("SEED={seed}");
        Walk { server, rng: fastrand::Rng::with_seed(seed) }
    }

    fn run(mut self, check: Check) {
        for maker in MAKERS {
            self.make(maker, "secret", CANARY);
            self.send_all(maker, check);
        }
    }

    /// Sends forms of every command, and checks that `secret` stays as it was. `maker` makes `own`.
    fn send_all(&mut self, maker: &[&str], check: Check) {
        // Commands such as WAITAOF set a timer, though nothing here waits for it.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let (_timers, before) = (runtime.enter(), self.secret());
        for command in TABLE.all().iter().filter(|command| !command.row.has(ADMIN)) {
            let docs = self.server.call("admin", &["COMMAND", "DOCS", command.row.name]);
            self.make(maker, "own", "plain");
            for _ in 0..if command.row.keys.is_empty() { 1 } else { 3 } {
                let request = Request::filling(outline(command.row.name, &docs, &mut self.rng), &mut self.rng);
                let replies = self.send(&request);
                assert_eq!(self.secret(), before, "{request:?} changed the key");
                check(self, &request, &replies);
            }
        }
    }

    fn assert_refused(&mut self, request: &Request, replies: &[String]) {
        let seen = format!("{} {}", replies.join(" "), show(&self.server.run("admin", "DUMP own")));
        assert!(!seen.contains(CANARY), "{request:?} read the key: {seen}");
        assert!(!request.names_secret || replies[0].starts_with('-'), "{request:?} was allowed: {replies:?}");
    }

    fn make(&mut self, maker: &[&str], key: &str, value: &str) {
        self.server.call("admin", &["NOTIFY", "DROP", key]);
        self.server.call("admin", &["DEL", key]);
        for line in maker {
            assert!(!self.server.run("admin", &line.replace("KEY", key).replace("VALUE", value)).is_error());
        }
    }

    fn secret(&mut self) -> [Reply; 2] {
        ["DUMP secret", "PEXPIRETIME secret"].map(|command| self.server.run("admin", command))
    }

    /// Sends it on a connection of its own: alone, in a transaction or from a script.
    fn send(&mut self, request: &Request) -> Vec<String> {
        let words: Vec<_> = request.words.iter().map(String::as_str).collect();
        self.server.run("ann", "AUTH ann any");
        match self.rng.usize(..3) {
            // MIGRATE's next step would be the socket's.
            0 if words[0] != "migrate" => self.server.send("ann", &words),
            1 => self.server.send("ann", &[&["EVAL", "return redis.call(unpack(ARGV))", "0"], &words[..]].concat()),
            _ => {
                self.server.run("ann", "MULTI");
                self.server.send("ann", &words);
                self.server.send("ann", &["EXEC"]);
            }
        }
        let replies = self.server.receive("ann").iter().map(show).filter(|reply| reply != "QUEUED").collect::<Vec<_>>();
        self.server.close("ann");
        replies.iter().map(|reply| reply.trim_start_matches('[').into()).collect()
    }
}

impl Request {
    fn filling(slots: Vec<Slot>, rng: &mut fastrand::Rng) -> Request {
        let mut request = Request { words: Vec::new(), names_secret: false };
        for slot in slots {
            let word = match &slot {
                Slot::Word(count) if count.parse::<u8>().is_ok() && rng.u8(..4) == 0 => "9",
                Slot::Word(word) => word,
                Slot::Key => rng.choice(["own", "secret"]).unwrap(),
                Slot::Value => rng.choice(["1", "1", "1", "1", "1", "0", "secret", "secret*", "*"]).unwrap(),
            };
            request.names_secret |= slot == Slot::Key && word == "secret";
            request.words.push(word.into());
        }
        request
    }
}
