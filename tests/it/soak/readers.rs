//! Those who are told of the timers: the feed's workers, and listeners.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use keybell::clock::{Millis, Time};

use super::ledger::{Entry, Span};
use super::{DATABASE, Stop, connect};
use crate::support::{Client, Reply};

/// Now and then it dies with entries in hand, and looks for them when it is back. It adds the timers that it has
/// handled to `count`.
pub fn work(port: u16, name: &str, count: &AtomicUsize, stop: &Stop) -> Vec<Entry> {
    let (mut client, mut handled, mut from) = (connect(port), Vec::new(), ">");
    while !stop.is_asked() {
        let reply = client.run(&format!("XREADGROUP GROUP workers {name} COUNT 500 BLOCK 50 STREAMS rung {from}"));
        assert!(!reply.is_error(), "{reply:?}");
        let (entries, read_at) = (reply.items().first().map_or(&[][..], |it| it.items()[1].items()), Time::now());
        if fastrand::u8(..50) == 0 {
            (client, from) = (connect(port), "0");
            continue;
        }
        from = ">";
        if !entries.is_empty() {
            let before = handled.len();
            handled.extend(entries.iter().flat_map(|entry| timers_of(entry, read_at.millis())));
            let ids: Vec<_> = entries.iter().map(|entry| entry.items()[0].text()).collect();
            assert_eq!(client.run(&format!("XACK rung workers {}", ids.join(" "))), Reply::Int(ids.len() as i64));
            count.fetch_add(handled.len() - before, SeqCst);
        }
        if entries.len() < 100 {
            thread::sleep(Duration::from_millis(20));
        }
    }
    handled
}

/// The fields of a hash that expire together share an entry.
fn timers_of(entry: &Reply, read_at: Millis) -> impl Iterator<Item = Entry> {
    let [id, fields] = entry.items() else { panic!("{entry:?} is no entry") };
    let (written_at, key) = (number_before('-', &id.text()), fields.field("key").expect("a key").text());
    let deadline = fields.field("deadline").map(|deadline| deadline.text().parse().expect("a time"));
    fields.items().chunks(2).filter_map(move |field| {
        let name = field[0].text();
        let timer = if name == "value" { key.strip_prefix("timer:") } else { name.strip_prefix("value:") }?;
        let (timer, value) = (timer.parse().expect("a number"), number_before(':', &field[1].text()));
        Some(Entry { timer, value, deadline, written_at, read_at })
    })
}

fn number_before<T: std::str::FromStr>(mark: char, text: &str) -> T {
    text.split_once(mark).and_then(|(number, _)| number.parse().ok()).expect("a number")
}

/// Publishes the time. Whoever hears it has had every event that is known to have happened before then.
pub fn beat(port: u16, stop: &Stop) {
    let mut client = Client::connect(port);
    stop.pace(Duration::from_millis(50), || client.run_all([format!("PUBLISH beat {}", Time::now().millis())]));
}

/// Hangs up without a word, and with events on their way.
pub fn come_and_go(port: u16, stop: &Stop) -> Vec<Span> {
    let mut spans = Vec::new();
    stop.pace(Duration::from_millis(300), || {
        let mut listener = Listener::subscribe(port);
        listener.listen_until(listener.span.from + fastrand::i64(0..600));
        spans.push(listener.span);
    });
    spans
}

pub struct Listener {
    client: Client,
    span: Span,
}

impl Listener {
    pub fn subscribe(port: u16) -> Listener {
        let mut client = Client::connect(port);
        let command = if fastrand::bool() { "SUBSCRIBE" } else { "PSUBSCRIBE" };
        let (keys, fields) =
            (format!("__keyevent@{DATABASE}__:expired"), format!("__subkeyevent@{DATABASE}__:hexpired"));
        client.send(&[command, "beat", &keys, &fields]);
        client.skip(3);
        Listener { client, span: Span { from: Time::now().millis(), until: 0, heard: Vec::new() } }
    }

    pub fn listen(mut self, stop: &Stop) -> Span {
        while !stop.is_asked() {
            self.listen_until(self.span.until);
        }
        self.listen_until(Time::now().millis());
        self.span
    }

    fn listen_until(&mut self, time: Millis) {
        while self.span.until <= time {
            let message = self.client.read();
            let [.., channel, text] = message.items() else { panic!("{message:?} is no message") };
            let (text, number) = (text.text(), |text: &str| text.parse::<usize>().expect("a number"));
            if channel.text() == "beat" {
                self.span.until = number(&text) as Millis;
            } else if let Some(timer) = text.strip_prefix("timer:") {
                self.span.heard.push(number(timer));
            } else if let Some((_, fields)) = text.split_once('|') {
                self.span.heard.extend(fields.split([':', ',']).skip(1).step_by(2).map(number));
            }
        }
    }
}
