//! Following a feed with XREAD, which holds no entry back: those that workers finish first are only counted.

use anyhow::{Context, Result, bail};

use super::link::{Frame, Link, accepted, bytes, field, items};
use super::print::{Line, Printer, word};
use crate::keyspace::{Event, Events};

const BATCH: usize = 1000;
/// An entry can come and go between two reads, so a wait ends after this long, to count those.
const WAIT_MS: &[u8] = b"1000";

pub async fn follow(link: &mut Link, name: &[u8], printer: &mut Printer<'_>) -> Result<()> {
    introduce(link, name, printer.filter.events).await?;
    let (mut reader, count) =
        (Reader { last: b"0-0".into(), database: link.database.unwrap_or(0), seen: 0 }, BATCH.to_string());
    // How many of the entries that the stream ever had are neither shown nor still to be reported.
    let mut unseen = None;
    loop {
        // One transaction, so that the count of entries written is that of the moment of reading.
        link.call(&[b"MULTI"]).await?;
        link.call(&[b"XREAD", b"COUNT", count.as_bytes(), b"STREAMS", name, &reader.last]).await?;
        link.call(&[b"XINFO", b"STREAM", name]).await?;
        let replies = link.call(&[b"EXEC"]).await?;
        let [read, info] = items(&replies) else { bail!("the server does not speak Redis's protocol") };
        let info = accepted(info.clone())?;
        let (written, held) = (number(&info, "entries-added")?, number(&info, "length")?);
        let known = *unseen.get_or_insert(written - held);
        if reader.show(read, printer)? == BATCH {
            continue;
        }
        printer.flush()?;
        let missed = written - reader.seen - known;
        unseen = Some(known + missed);
        if missed > 0 {
            let (entries, they) = if missed == 1 { ("entry was", "it") } else { ("entries were", "they") };
            eprintln!("{missed} {entries} acknowledged or dropped before {they} could be shown.");
        }
        let wait = [b"XREAD", b"COUNT", count.as_bytes(), b"BLOCK", WAIT_MS, b"STREAMS", name, &reader.last];
        reader.show(&link.call(&wait).await?, printer)?;
        printer.flush()?;
    }
}

struct Reader {
    last: Vec<u8>,
    database: usize,
    seen: i64,
}

impl Reader {
    /// Prints the entries of XREAD's reply, and returns how many they were.
    fn show(&mut self, reply: &Frame, printer: &mut Printer) -> Result<usize> {
        let entries = items(reply).first().and_then(|stream| items(stream).get(1)).map_or(&[][..], items);
        for entry in entries {
            let [id, fields] = items(entry) else { bail!("the server does not speak Redis's protocol") };
            (self.last, self.seen) = (bytes(id).into(), self.seen + 1);
            let time =
                String::from_utf8_lossy(&self.last).split('-').next().and_then(|ms| ms.parse().ok()).unwrap_or(0);
            let pairs = items(fields).as_chunks().0.iter().map(|[name, value]| [bytes(name), bytes(value)]);
            let others = pairs.filter(|[name, _]| !matches!(*name, b"event" | b"key"));
            let details: Vec<_> = [[b"id", bytes(id)]].into_iter().chain(others).collect();
            let (event, key) = (bytes(field(fields, "event")), bytes(field(fields, "key")));
            printer.print(&Line { time, database: self.database, event, key, details: &details })?;
        }
        Ok(entries.len())
    }
}

/// Says what the feed records, and why if that is not what is `wanted`.
async fn introduce(link: &mut Link, name: &[u8], wanted: Option<Events>) -> Result<()> {
    let (shown, database) = (word(name), link.database.unwrap_or(0));
    let feeds = match link.try_call(&[b"NOTIFY", b"LIST"]).await? {
        Frame::Error(text) if text.starts_with("NOPERM") => {
            eprintln!("Following {shown}. Ctrl-C stops.");
            return Ok(());
        }
        reply => accepted(reply)?,
    };
    let Some(feed) = items(&feeds).iter().find(|feed| bytes(field(feed, "stream")) == name) else {
        let others: Vec<_> = items(&feeds).iter().map(|feed| word(bytes(field(feed, "stream")))).collect();
        let others = if others.is_empty() { String::new() } else { format!(" (it has {})", others.join(", ")) };
        bail!("database {database} has no feed {shown}{others}. This makes one:\n    NOTIFY CREATE {shown} MATCH *");
    };
    let (pattern, events) =
        (word(bytes(field(feed, "match"))), Events::parse(bytes(field(feed, "events"))).unwrap_or_default());
    let missing: Vec<_> =
        wanted.unwrap_or_default().iter().filter(|&event| !events.contains(event)).map(Event::name).collect();
    if !missing.is_empty() {
        let limit = |option: &str| Some(format!(" {option} {}", number(feed, &option.to_lowercase()).ok()?));
        let limits: String = ["MAXVALUE", "MAXLEN"].into_iter().filter_map(limit).collect();
        eprintln!("No {} event can arrive: the feed does not record that. This fixes it:", missing.join(" or "));
        eprintln!("    NOTIFY CREATE {shown} MATCH {pattern} EVENTS {events},{}{limits}", missing.join(","));
    }
    eprintln!("Following {shown}, which records {events} of the keys that match {pattern}. Ctrl-C stops.");
    Ok(())
}

fn number(map: &Frame, name: &str) -> Result<i64> {
    let number = if let Frame::Integer(number) = field(map, name) { Some(*number) } else { None };
    number.with_context(|| format!("the server does not tell the stream's {name}"))
}
