//! A feed's rule, and the words that state it in a command, a directive and the stored data.

use std::fmt::{self, Display, Formatter};

use crate::config::NotifyFlags;
use crate::keyspace::Event;
use crate::protocol::{Args, Error, Result, excerpt};
use crate::text::words::quote;

/// Of a stream's name and of a pattern, since all the rules are logged whenever one changes.
const MAX_NAME: usize = 1024;
/// How much of a wrong word an error quotes.
const MAX_QUOTED: usize = 64;

const BAD_MAX_VALUE: Error = Error::new("ERR MAXVALUE must be a number of bytes, 0 or more");
const BAD_MAX_LEN: Error = Error::new("ERR MAXLEN must be a number of entries, 1 or more");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub database: usize,
    pub stream: Box<[u8]>,
    pub pattern: Box<[u8]>,
    pub events: Events,
    pub max_value: Option<usize>,
    pub max_len: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Events(u128);

const _: () = assert!(Event::ALL.len() <= u128::BITS as usize);

impl Rule {
    /// `stream [MATCH glob] [EVENTS name[,name...]] [MAXVALUE bytes] [MAXLEN entries]`
    pub fn parse(database: usize, args: &mut Args) -> Result<Rule> {
        let stream = short(args.next().ok_or(Error::new("ERR a feed needs the name of its stream"))?, "stream's name")?;
        let events = Events::of([Event::Expired, Event::Hexpired]);
        let mut rule = Rule { database, stream, pattern: (*b"*").into(), events, max_value: None, max_len: None };
        let mut given = Vec::new();
        while let Some(option) = args.keyword() {
            let shown = excerpt(option.as_sent, MAX_QUOTED);
            match &*option {
                b"MATCH" | b"EVENTS" | b"MAXVALUE" | b"MAXLEN" if args.is_done() => {
                    return Err(Error::join(&[b"ERR syntax error, ", &option, b" needs a value"]));
                }
                name if given.contains(&name.to_vec()) => {
                    return Err(Error::join(&[b"ERR syntax error, ", &option, b" is given twice"]));
                }
                b"MATCH" => rule.pattern = short(args.bytes()?, "pattern")?,
                b"EVENTS" => rule.events = Events::parse(args.bytes()?)?,
                b"MAXVALUE" => rule.max_value = Some(args.at_least(0, BAD_MAX_VALUE)?),
                b"MAXLEN" => rule.max_len = Some(args.at_least(1, BAD_MAX_LEN)?),
                _ => {
                    let expected = b"': expected MATCH, EVENTS, MAXVALUE or MAXLEN";
                    return Err(Error::join(&[b"ERR syntax error, unknown option '", shown, expected]));
                }
            }
            given.push(option.to_vec());
        }
        Ok(rule)
    }

    /// Where its stream is. No two rules have the same.
    pub(super) fn place(&self) -> (usize, &[u8]) {
        (self.database, &self.stream)
    }
}

/// As the arguments of `notify-stream`, on one line.
impl Display for Rule {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{} {} MATCH {} EVENTS {}", self.database, quote(&self.stream), quote(&self.pattern), self.events)?;
        self.max_value.iter().try_for_each(|bytes| write!(out, " MAXVALUE {bytes}"))?;
        self.max_len.iter().try_for_each(|entries| write!(out, " MAXLEN {entries}"))
    }
}

impl Events {
    #[inline(always)]
    pub fn contains(self, event: Event) -> bool {
        self.0 & 1 << event.in_feeds() as u32 != 0
    }

    pub fn iter(self) -> impl Iterator<Item = Event> {
        nameable().filter(move |&event| self.contains(event))
    }

    pub(super) fn union(self, other: Events) -> Events {
        Events(self.0 | other.0)
    }

    fn of(events: impl IntoIterator<Item = Event>) -> Events {
        Events(events.into_iter().fold(0, |bits, event| bits | 1 << event as u32))
    }

    /// What `*` stands for.
    fn class_a() -> Events {
        Events::of(nameable().filter(|event| NotifyFlags::ALL.contains(event.class())))
    }

    pub fn parse(list: &[u8]) -> Result<Events> {
        list.split(|&byte| byte == b',').try_fold(Events::default(), |events, name| {
            let named = nameable().find(|event| event.name().as_bytes().eq_ignore_ascii_case(name));
            let unknown = || {
                let hint = b"': EVENTS takes * or names of keyspace events, such as expired,del";
                Error::join(&[b"ERR unknown event '", excerpt(name, MAX_QUOTED), hint])
            };
            Ok(events.union(if name == b"*" { Events::class_a() } else { Events::of([named.ok_or_else(unknown)?]) }))
        })
    }
}

impl Display for Events {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let all = Events::class_a();
        let (star, rest) = if self.union(all) == *self { (Some("*"), Events(self.0 & !all.0)) } else { (None, *self) };
        let mut names: Vec<_> = rest.iter().map(Event::name).chain(star).collect();
        names.sort_unstable();
        out.write_str(&names.join(","))
    }
}

fn nameable() -> impl Iterator<Item = Event> {
    Event::ALL.iter().copied().filter(|&event| event.in_feeds() == event)
}

fn short(word: &[u8], what: &str) -> Result<Box<[u8]>> {
    if word.len() > MAX_NAME {
        return Err(format!("ERR a feed's {what} may have at most {MAX_NAME} bytes").into());
    }
    Ok(word.into())
}
