//! Plays steps on one server, pipelined, and records what each of them brought.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use super::step::{Command, Step};
use crate::support::{Client, Reply, Server, encode, wait_until};

/// A message on this channel follows each step, and so divides the events between the steps.
const DIVIDER: &str = "end of step";

#[derive(Clone, Copy, Debug)]
pub enum Protocol {
    Resp2,
    Resp3,
}

pub struct Outcome {
    pub replies: Vec<Reply>,
    pub events: Vec<Reply>,
}

pub struct Player {
    pub server: Server,
    client: Client,
    listener: Client,
}

impl Player {
    pub fn start(binary: &Path, events: &str) -> Self {
        let server = Server::start(binary, &["--save", "", "--appendonly", "no", "--notify-keyspace-events", events]);
        Self { client: server.client(), listener: server.client(), server }
    }

    /// Starts over, with no data and new connections.
    pub fn reset(&mut self, protocol: Protocol) {
        for connection in [&mut self.client, &mut self.listener] {
            *connection = self.server.client();
            if let Protocol::Resp3 = protocol {
                let greeting = connection.run("HELLO 3");
                assert!(!greeting.is_error(), "{greeting:?}");
            }
        }
        // Until the server notices that the old listener has gone, PUBLISH would count it too.
        wait_until("the old listener is gone", || self.client.run("PUBSUB NUMPAT") == Reply::Int(0));
        assert_eq!(self.client.run("FLUSHALL"), Reply::ok());
        assert!(!self.listener.run("PSUBSCRIBE *").is_error());
    }

    /// For commands that cause no event.
    pub fn ask(&mut self, args: &[impl AsRef<[u8]>]) -> Reply {
        self.client.call(args)
    }

    pub fn play(&mut self, steps: &[Step]) -> io::Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        // An iteration needs each reply before its next request, so a pipeline ends where one begins.
        for batch in steps.chunk_by(|_, next| next.commands[0].first_cursor().is_none()) {
            let first = &batch[0].commands[0];
            let mut iterated = first.first_cursor().map(|cursor| self.iterate(first, cursor)).transpose()?;
            let mut pipeline = Vec::new();
            for (number, step) in batch.iter().enumerate() {
                let done = usize::from(number == 0 && iterated.is_some());
                step.commands[done..].iter().for_each(|command| encode(&mut pipeline, &command.args));
                encode(&mut pipeline, &["PUBLISH", DIVIDER, ""]);
            }
            io::Write::write_all(&mut self.client.socket, &pipeline)?;
            for step in batch {
                let replies = step.commands.iter().map(|_| iterated.take().map_or_else(|| self.client.try_read(), Ok));
                outcomes.push(Outcome { replies: replies.collect::<io::Result<_>>()?, events: self.events()? });
            }
        }
        Ok(outcomes)
    }

    /// Follows a cursor to its end. The result looks like one reply that holds each element once, in order.
    fn iterate(&mut self, command: &Command, cursor: usize) -> io::Result<Reply> {
        let width = if command.is(&["HSCAN", "ZSCAN"]) && !command.has("NOVALUES") { 2 } else { 1 };
        let (mut args, mut elements) = (command.args.clone(), BTreeSet::new());
        loop {
            self.client.send(&args);
            let reply = self.client.try_read()?;
            let [Reply::Bulk(next), Reply::Array(page)] = reply.items() else { return Ok(reply) };
            elements.extend(page.chunks(width).map(<[_]>::to_vec));
            if next == b"0" {
                return Ok(Reply::Array(vec![
                    Reply::bulk(next),
                    Reply::Array(elements.into_iter().flatten().collect()),
                ]));
            }
            args[cursor].clone_from(next);
        }
    }

    fn events(&mut self) -> io::Result<Vec<Reply>> {
        let published = self.client.try_read()?;
        if published != Reply::Int(1) {
            return Err(io::Error::other(format!("a reply out of turn, or the listener is gone: {published:?}")));
        }
        let mut events = Vec::new();
        loop {
            let event = self.listener.try_read()?;
            if event.items().get(2).and_then(Reply::bytes) == Some(DIVIDER.as_bytes()) {
                return Ok(events);
            }
            events.push(event);
        }
    }
}
