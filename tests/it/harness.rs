//! Plays transcripts on the real engine, with no socket and a clock that moves only when told.
//!
//! ```text
//! a> SET k v PX 50   < OK   ! set k  ! expire k   = SET k v PXAT 1050
//! clock +51ms               ! expired k           = DEL k
//! b> BLPOP q 0
//! a> RPUSH q x       < 1    b< [q x]   ! rpush q  ! lpop q  ! del q   = RPUSH q x  = BLPOP q 0
//! close b
//! ```
//! `a>` is what client `a` sends, `<` what it receives, `b<` what another client receives, `!` a keyspace event
//! (of class `A`, unless the transcript sets the flags) and `=` a record of the change log, where `= same` is the
//! command as sent. Markers come after two spaces or more, or start a line, which then continues the one before.
//! Anything that happens and is not listed fails the test, but `effects off` stops checking `!` and `=`.
//! `clock` runs the timers too, and `skip` only moves the clock, which leaves overdue keys to be found.
//!
//! On a simulated disk ([`Harness::on_disk`]) there is no `=`. The keeper's jobs run as soon as they are due, each whole
//! second of the clock is a round of syncing, and output waits for the log as it does on a connection.
//!
//! Replies read `OK`, `-ERR text`, `12`, `word`, `"two words"`, `"12"` (a string), `(nil)`, `[a b]`, `{key value}`
//! (a map), `~[a b]` (a set), `>[a b]` (a push) and `,1.5` (a double). A trailing `…` matches any rest.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::task::{self, Waker};

use bytes::Buf;
use keybell::clock::{Millis, Time};
use keybell::config::Config;
use keybell::engine::{Engine, Next, Peer, Session};
use keybell::persistence::Keeper;
use keybell::protocol;
use keybell::text::words;

use crate::disk::{self, SimulatedDisk};
use crate::support::{self, Reply};

const LISTENER: &str = "!";

pub struct Harness {
    pub engine: Arc<Engine>,
    keeper: Option<Keeper>,
    clock: Arc<AtomicI64>,
    clients: BTreeMap<String, Client>,
    checks_effects: bool,
}

struct Client {
    session: Session,
    reply: protocol::Reply,
    input: Vec<u8>,
    closed: bool,
}

/// Plays a transcript on a fresh server whose clock shows 1,000 ms.
#[track_caller]
pub fn transcript(text: &str) {
    Harness::at_ms(1000).transcript(text);
}

impl Harness {
    pub fn at_ms(now: Millis) -> Harness {
        Harness::with_config(now, Config::default())
    }

    pub fn with_config(now: Millis, mut config: Config) -> Harness {
        if config.notify_keyspace_events.is_empty() {
            config = config.with(&[[b"notify-keyspace-events", b"EA"]], true).expect("valid flags");
        }
        let harness = Harness::without_log(now, config);
        harness.engine.keyspace.journal.start_at(0);
        harness
    }

    /// Starts as a server would on `disk`, with settings such as `"appendfsync always"`. No events are on by default.
    pub fn on_disk(disk: &SimulatedDisk, now: Millis, settings: &[&str]) -> anyhow::Result<Harness> {
        let mut harness = Harness::loading(disk, now, settings)?;
        harness.load().map(|()| harness)
    }

    /// As `on_disk`, up to the point where `load` comes next.
    pub fn loading(disk: &SimulatedDisk, now: Millis, settings: &[&str]) -> anyhow::Result<Harness> {
        let flags: Vec<_> = settings.iter().map(|setting| format!("--{setting}")).collect();
        let words = flags.iter().flat_map(|flag| flag.split(' ')).map(String::from);
        let config = keybell::config::from_command_line(["keybell".into()].into_iter().chain(words))?;
        Harness::loading_with(disk, now, config)
    }

    pub fn loading_with(disk: &SimulatedDisk, now: Millis, mut config: Config) -> anyhow::Result<Harness> {
        config.dir = disk::DIR.into();
        let mut harness = Harness::without_log(now, config);
        harness.keeper = Some(Keeper::new(Arc::clone(&harness.engine), Arc::new(disk.clone()))?);
        Ok(harness)
    }

    pub fn load(&mut self) -> anyhow::Result<()> {
        self.keeper.as_mut().expect("a disk").load()
    }

    fn without_log(now: Millis, config: Config) -> Harness {
        let clock = Arc::new(AtomicI64::new(now));
        let reading = Arc::clone(&clock);
        let table = keybell::commands::TABLE.renamed(&config.rename_command).expect("valid new names");
        let engine = Arc::new(Engine::new(config, table, 2, move || Time::from_millis(reading.load(Relaxed))));
        engine.load_users().expect("valid users");
        let mut harness = Harness { engine, keeper: None, clock, clients: BTreeMap::new(), checks_effects: true };
        harness.client(LISTENER).session.authenticated = true;
        harness.run(LISTENER, "PSUBSCRIBE __keyevent@*");
        harness
    }

    #[track_caller]
    pub fn transcript(&mut self, text: &str) {
        let mut steps: Vec<Vec<&str>> = Vec::new();
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            match steps.last_mut() {
                Some(step) if marker(line).is_some() => step.extend(columns(line)),
                _ => steps.push(columns(line)),
            }
        }
        for step in steps {
            let (action, (client, command)) = (step[0], step[0].split_once("> ").unwrap_or_default());
            self.act(action);
            let mut expected: BTreeMap<String, Vec<String>> = BTreeMap::new();
            for (marker, text) in step[1..].iter().map(|column| marker(column).expect("a marker")) {
                let marker = if marker == "<" { format!("{client}<") } else { marker.to_owned() };
                let text = if (&*marker, text) == ("=", "same") { show_words(&split(command)) } else { text.into() };
                expected.entry(marker).or_default().push(text);
            }
            let mut observed = self.observe();
            for (marker, texts) in &mut observed {
                for (seen, wanted) in texts.iter_mut().zip(expected.get(marker).into_iter().flatten()) {
                    if wanted.strip_suffix('…').is_some_and(|start| seen.starts_with(start)) {
                        seen.clone_from(wanted);
                    }
                }
            }
            assert!(observed == expected, "after `{action}`\nexpected {expected:?}\nobserved {observed:?}");
        }
    }

    /// Sends a command line and returns its reply. Its events and log records are left for `observe`.
    pub fn run(&mut self, client: &str, command: &str) -> Reply {
        self.call(client, &split(command))
    }

    pub fn call(&mut self, client: &str, words: &[impl AsRef<[u8]>]) -> Reply {
        self.send(client, words);
        self.receive(client).into_iter().next().expect("a reply")
    }

    /// Moves the clock, and lets the timers run.
    pub fn advance(&mut self, millis: Millis) {
        let now = self.clock.fetch_add(millis, Relaxed) + millis;
        self.engine.end_due_pauses();
        while self.engine.expire_slice() | self.engine.evict_slice() {}
        for client in self.clients.values().filter(|client| client.session.wait_deadline().is_some_and(|end| end < now))
        {
            self.engine.time_out(&client.session, None).expect("the gate is open");
        }
        self.tend_disk(now / 1000 > (now - millis) / 1000);
        self.settle();
    }

    /// Moves the clock only.
    pub fn skip(&mut self, millis: Millis) {
        self.clock.fetch_add(millis, Relaxed);
    }

    /// All that has happened since the last call, by marker.
    pub fn observe(&mut self) -> BTreeMap<String, Vec<String>> {
        let mut observed = BTreeMap::new();
        let log =
            if self.keeper.is_none() { parse(&self.engine.keyspace.journal.exchange(Vec::new())) } else { vec![] };
        let events = self.receive(LISTENER);
        if self.checks_effects {
            let records = log
                .iter()
                .map(|record| show_words(&record.items().iter().filter_map(Reply::bytes).collect::<Vec<_>>()));
            observed.insert("=".into(), records.filter(|record| !is_bookkeeping(record)).collect());
            observed.insert("!".into(), events.iter().map(show_event).collect());
        }
        for name in self.clients.keys().filter(|name| *name != LISTENER).cloned().collect::<Vec<_>>() {
            let mut received: Vec<_> = self.receive(&name).iter().map(show).collect();
            if self.clients[&name].closed || self.clients[&name].session.client.mailbox.is_closed() {
                self.close(&name);
                received.push("(closed)".into());
            }
            observed.insert(format!("{name}<"), received);
        }
        observed.retain(|_, texts| !texts.is_empty());
        observed
    }

    fn act(&mut self, action: &str) {
        let millis = |text: &str| text.strip_suffix("ms").and_then(|number| number.parse().ok()).expect("milliseconds");
        match action.split_once(' ').expect("an action") {
            ("clock", step) => self.advance(millis(step)),
            ("skip", step) => self.skip(millis(step)),
            ("effects", switch) => self.checks_effects = switch == "on",
            ("close", client) => self.close(client),
            (client, command) => self.send(client.strip_suffix('>').expect("a client"), &split(command)),
        }
    }

    fn client(&mut self, name: &str) -> &mut Client {
        self.clients.entry(name.into()).or_insert_with(|| {
            let peer = Peer { address: format!("{name}:1"), is_local: true, ..Peer::default() };
            let session = self.engine.connect(peer).expect("the client is admitted");
            Client { session, reply: protocol::Reply::default(), input: Vec::new(), closed: false }
        })
    }

    pub fn close(&mut self, name: &str) {
        let mut client = self.clients.remove(name).expect("a connected client");
        self.engine.disconnect(&mut client.session, None).expect("the gate is open");
    }

    pub fn send(&mut self, client: &str, words: &[impl AsRef<[u8]>]) {
        support::encode(&mut self.client(client).input, words);
        self.settle();
    }

    /// Gives turns until no client can go on.
    fn settle(&mut self) {
        let mut progressed = true;
        while std::mem::take(&mut progressed) {
            self.tend_disk(false);
            for client in self.clients.values_mut() {
                client.session.collect_mail(&mut client.reply);
                if self.keeper.is_some() && client.session.deferred.is_some() {
                    // WAITAOF asks for its sync when it is first polled.
                    client.session.poll_deferred(&mut task::Context::from_waker(Waker::noop()), &mut client.reply);
                    self.engine.log.sync_if_due(false);
                }
                client.session.poll_deferred(&mut task::Context::from_waker(Waker::noop()), &mut client.reply);
                if !client.input.is_empty() && !client.closed && !client.session.is_blocked() {
                    let turn = self.engine.run(&mut client.session, &client.input, &mut client.reply, None);
                    client.input.drain(..turn.consumed);
                    client.closed = turn.next == Next::Close;
                    progressed = true;
                }
            }
        }
    }

    /// Does the work of the threads that sync and that keep the files.
    fn tend_disk(&mut self, second_has_passed: bool) {
        if let Some(keeper) = self.keeper.as_mut().filter(|_| self.engine.board.status().loading.is_none()) {
            self.engine.log.sync_if_due(second_has_passed);
            while !self.engine.is_stopping() && keeper.work() {}
            self.engine.log.sync_if_due(false);
        }
    }

    pub fn receive(&mut self, client: &str) -> Vec<Reply> {
        let engine = Arc::clone(&self.engine);
        let output = &mut self.client(client).reply.output;
        let cleared = pin!(engine.log.cleared(engine.keyspace.journal.end(), output.follows()));
        if cleared.poll(&mut task::Context::from_waker(Waker::noop())).is_pending() {
            return Vec::new();
        }
        parse(&output.copy_to_bytes(output.remaining()))
    }
}

/// A reply in the notation of transcripts.
pub fn show(reply: &Reply) -> String {
    let list = |items: &[Reply]| items.iter().map(show).collect::<Vec<_>>().join(" ");
    match reply {
        Reply::Status(_) => reply.text(),
        Reply::Error(_) => format!("-{}", reply.text().trim_end()),
        Reply::Int(number) => number.to_string(),
        Reply::Bulk(bytes) if reply.text().parse::<i64>().is_ok() => format!("\"{}\"", bytes.escape_ascii()),
        Reply::Bulk(bytes) | Reply::Verbatim(bytes) => show_words(&[bytes]),
        Reply::Null | Reply::NullBulk | Reply::NullArray => "(nil)".into(),
        Reply::Array(items) => format!("[{}]", list(items)),
        Reply::Map(items) => format!("{{{}}}", list(items)),
        Reply::Set(items) => format!("~[{}]", list(items)),
        Reply::Push(items) => format!(">[{}]", list(items)),
        Reply::Bool(_) | Reply::Double(_) | Reply::BigNumber(_) => format!("{reply:?}"),
    }
}

fn is_bookkeeping(record: &str) -> bool {
    record.starts_with("SELECT ") || record.starts_with("PING keybell:1:notify-keyspace-events:")
}

fn show_words(words: &[impl AsRef<[u8]>]) -> String {
    let show = |word: &[u8]| match word {
        [_, ..] if word.iter().all(u8::is_ascii_graphic) => String::from_utf8_lossy(word).into_owned(),
        _ => format!("\"{}\"", word.escape_ascii()),
    };
    words.iter().map(|word| show(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// `event key`, with `@1` after it for a database other than 0.
fn show_event(message: &Reply) -> String {
    let channel = message.items()[2].text();
    let (database, event) = channel["__keyevent".len()..].split_once("__:").expect("an event's channel");
    let key = show_words(&[message.items()[3].bytes().expect("a key")]);
    if database == "@0" { format!("{event} {key}") } else { format!("{event} {key} {database}") }
}

pub fn parse(bytes: &[u8]) -> Vec<Reply> {
    let mut reader = support::Client::over(std::io::Cursor::new(bytes.to_vec()));
    std::iter::from_fn(|| reader.try_read().ok()).collect()
}

fn split(command: &str) -> Vec<Vec<u8>> {
    words::split(command.as_bytes()).expect("balanced quotes")
}

fn marker(text: &str) -> Option<(&str, &str)> {
    let is_client = |name: &str| name.chars().all(char::is_alphanumeric);
    text.split_once(' ').filter(|(mark, _)| ["!", "="].contains(mark) || mark.strip_suffix('<').is_some_and(is_client))
}

/// Cuts a line before each marker that follows two spaces.
fn columns(line: &str) -> Vec<&str> {
    let cuts = (2..line.len()).filter(|&at| line.as_bytes()[at - 2..at] == *b"  " && marker(&line[at..]).is_some());
    let bounds: Vec<_> = [0].into_iter().chain(cuts).chain([line.len()]).collect();
    bounds.windows(2).map(|bound| line[bound[0]..bound[1]].trim()).collect()
}
