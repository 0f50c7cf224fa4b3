//! Watching by pub/sub, and saying why if that would show nothing.

use anyhow::Result;

use super::link::{Frame, Link, accepted, bytes, field, items};
use super::print::{Line, Printer};
use crate::clock::Time;
use crate::config::NotifyFlags;
use crate::keyspace::{Event, Events};

const SETTING: &str = "notify-keyspace-events";
const CHANNELS: NotifyFlags = NotifyFlags::KEYSPACE.union(NotifyFlags::KEYEVENT);

pub async fn follow(link: &mut Link, printer: &mut Printer<'_>) -> Result<()> {
    let flags = match link.try_call(&[b"CONFIG", b"GET", SETTING.as_bytes()]).await? {
        Frame::Error(text) if !text.starts_with("NOAUTH") => None,
        reply => String::from_utf8_lossy(bytes(field(&accepted(reply)?, SETTING))).parse::<NotifyFlags>().ok(),
    };
    // Keyspace channels let the server do the matching. The others are for when it may not publish on those.
    let mut has_keyspace = flags.is_some_and(|flags| flags.contains(NotifyFlags::KEYSPACE));
    let database = link.database.map_or("*".into(), |number| number.to_string());
    let by_key = [format!("__keyspace@{database}__:").as_bytes(), printer.filter.pattern.unwrap_or(b"*")].concat();
    let by_event = format!("__keyevent@{database}__:*");
    let patterns = [&by_key, by_event.as_bytes()];
    link.call(&[&[&b"PSUBSCRIBE"[..]], &patterns[..if has_keyspace { 1 } else { 2 }]].concat()).await?;
    match flags {
        Some(flags) => diagnose(flags, printer.filter.events).inspect(|advice| eprintln!("{advice}")),
        None => {
            eprintln!(
                "The server does not show its {SETTING}. Events arrive only if that holds K or E, and their class."
            );
            None
        }
    };
    eprintln!("Watching. Ctrl-C stops.");
    loop {
        let message = match link.arrived()? {
            Some(message) => message,
            None => {
                printer.flush()?;
                link.read().await?
            }
        };
        let [_, _, channel, payload] = items(&message) else { continue };
        let Some((family, database, name)) = split_channel(bytes(channel)) else { continue };
        let (event, key) = match family {
            b"__keyspace" => (bytes(payload), name),
            _ if has_keyspace => continue,
            _ => (name, bytes(payload)),
        };
        has_keyspace |= family == b"__keyspace";
        printer.print(&Line { time: Time::now().millis(), database, event, key, details: &[] })?;
    }
}

/// `__keyspace@0__:name`
fn split_channel(channel: &[u8]) -> Option<(&[u8], usize, &[u8])> {
    let (at, end) = (memchr::memchr(b'@', channel)?, memchr::memmem::find(channel, b"__:")?);
    let database = str::from_utf8(channel.get(at + 1..end)?).ok()?.parse().ok()?;
    Some((&channel[..at], database, &channel[end + b"__:".len()..]))
}

/// Why events cannot arrive under `flags`, and the cure. Unless others are `wanted`, only expiries are missed.
fn diagnose(flags: NotifyFlags, wanted: Option<Events>) -> Option<String> {
    let has_class = Event::ALL.iter().any(|event| flags.contains(event.class()));
    let needed = match wanted {
        Some(events) => events.iter().map(Event::class).collect(),
        None if has_class => NotifyFlags::EXPIRED,
        None => NotifyFlags::ALL,
    };
    let (missing, has_channel) = (needed.difference(flags), flags.intersects(CHANNELS));
    let cause = if flags.is_empty() {
        format!("Nothing can arrive: {SETTING} is empty, so the server publishes no events.")
    } else if !has_channel {
        format!("Nothing can arrive: {SETTING} is '{flags}', which has neither K nor E to choose the channels.")
    } else if !has_class {
        format!("Nothing can arrive: {SETTING} is '{flags}', which names no class of events.")
    } else if missing.is_empty() {
        return None;
    } else {
        let is_silenced = |event: &Event| missing.contains(event.class());
        let names =
            wanted.map_or(vec!["expired"], |events| events.iter().filter(is_silenced).map(Event::name).collect());
        format!("No {} event can arrive: {SETTING} is '{flags}', which lacks '{missing}'.", names.join(" or "))
    };
    let cure = flags | needed | if has_channel { NotifyFlags::empty() } else { CHANNELS };
    Some(format!("{cause} This fixes it:\n    CONFIG SET {SETTING} {cure}"))
}
