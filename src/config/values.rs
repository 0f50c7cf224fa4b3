//! The types of the settings that are more than a number or text, each with its spelling.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::NotifyFlags;
use super::syntax::{Arity, Choice, OneOf, Parsed, Size, Syntax, Text, choice, from_text, spaced, words};
use crate::text::words::{quote, split};

choice! {
    /// The least severe messages that are logged.
    LogLevel { Debug = "debug", Verbose = "verbose", Notice = "notice", Warning = "warning", Nothing = "nothing" }
}

choice! {
    /// The shape of a line of the log.
    LogFormat { Legacy = "legacy", Json = "json" }
}

choice! {
    /// Which clients may do something dangerous: none, all, or those on loopback and the Unix socket.
    Allowed { No = "no", Yes = "yes", Local = "local" }
}

impl Allowed {
    pub fn admits(self, client_is_local: bool) -> bool {
        self == Self::Yes || (self == Self::Local && client_is_local)
    }
}

choice! {
    /// Which keys are evicted at `maxmemory`.
    MaxmemoryPolicy {
        VolatileLru = "volatile-lru",
        VolatileLfu = "volatile-lfu",
        VolatileRandom = "volatile-random",
        VolatileTtl = "volatile-ttl",
        VolatileLrm = "volatile-lrm",
        AllkeysLru = "allkeys-lru",
        AllkeysLfu = "allkeys-lfu",
        AllkeysRandom = "allkeys-random",
        AllkeysLrm = "allkeys-lrm",
        NoEviction = "noeviction",
    }
}

impl MaxmemoryPolicy {
    /// Whether it evicts only keys that have a deadline.
    pub fn is_volatile(self) -> bool {
        matches!(
            self,
            Self::VolatileLru | Self::VolatileLfu | Self::VolatileRandom | Self::VolatileTtl | Self::VolatileLrm
        )
    }
}

choice! {
    /// When the append-only file is flushed to the disk.
    AppendFsync { EverySec = "everysec", Always = "always", No = "no" }
}

choice! {
    /// The service manager that is told when the server is ready.
    Supervised { Systemd = "systemd", Auto = "auto", No = "no" }
}

choice! {
    /// Whether a TLS client must show a certificate.
    TlsAuthClients { No = "no", Yes = "yes", Optional = "optional" }
}

/// `client-output-buffer-limit`, for each class of client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputLimits {
    pub normal: OutputLimit,
    pub replica: OutputLimit,
    pub pubsub: OutputLimit,
}

/// A client is cut off when `hard` bytes wait for it, or `soft` bytes for `soft_seconds`. Zero bytes is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputLimit {
    pub hard: usize,
    pub soft: usize,
    pub soft_seconds: u64,
}

/// A snapshot is due after `seconds` if there were `changes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavePoint {
    pub seconds: u64,
    pub changes: u64,
}

/// The server that a replica follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Primary {
    pub host: String,
    pub port: u16,
}

impl Primary {
    pub fn is(&self, other: &Primary) -> bool {
        self.port == other.port && self.host.eq_ignore_ascii_case(&other.host)
    }
}

/// An amount of memory, or a share of `maxmemory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryShare {
    Bytes(usize),
    Percent(u8),
}

/// The syntax of a type that has only one spelling.
pub(super) struct Own;

impl Syntax<NotifyFlags> for Own {
    fn parse(&self, text: &[u8]) -> Parsed<NotifyFlags> {
        Ok(String::from_utf8_lossy(text).parse()?)
    }

    fn show(&self, value: &NotifyFlags) -> Vec<u8> {
        value.to_string().into()
    }

    fn describe(&self) -> String {
        "letters of KEAg$lshzxetdanocmSTIV".into()
    }
}

impl Syntax<OutputLimits> for Own {
    fn parse(&self, text: &[u8]) -> Parsed<OutputLimits> {
        let mut limits = OutputLimits::default();
        self.update(&mut limits, text)?;
        Ok(limits)
    }

    /// Classes that the text does not name keep their limits.
    fn update(&self, limits: &mut OutputLimits, text: &[u8]) -> Parsed<()> {
        let words = words(text);
        let (groups, []) = words.as_chunks() else {
            return Err("Wrong number of arguments in buffer limit configuration.".into());
        };
        for [class, hard, soft, seconds] in groups {
            let limit = match &class.to_ascii_lowercase()[..] {
                b"normal" => &mut limits.normal,
                b"replica" | b"slave" => &mut limits.replica,
                b"pubsub" => &mut limits.pubsub,
                _ => return Err("Invalid client class specified in buffer limit configuration.".into()),
            };
            let (Ok(hard), Ok(soft), Some(seconds)) =
                (Size::ANY.parse(hard), Size::ANY.parse(soft), from_text::<u32>(seconds))
            else {
                return Err("Error in hard, soft or soft_seconds setting in buffer limit configuration.".into());
            };
            *limit = OutputLimit { hard, soft, soft_seconds: seconds.into() };
        }
        Ok(())
    }

    fn show(&self, limits: &OutputLimits) -> Vec<u8> {
        let classes = [("normal", limits.normal), ("slave", limits.replica), ("pubsub", limits.pubsub)];
        spaced(classes.map(|(class, limit)| format!("{class} {} {} {}", limit.hard, limit.soft, limit.soft_seconds)))
    }

    fn describe(&self) -> String {
        "class hard soft seconds ...".into()
    }

    fn arity(&self) -> Arity {
        Arity::Many
    }
}

impl Syntax<Vec<SavePoint>> for Own {
    fn parse(&self, text: &[u8]) -> Parsed<Vec<SavePoint>> {
        let point = |pair: &[&[u8]]| {
            let point = SavePoint { seconds: from_text(pair[0])?, changes: from_text(pair.get(1)?)? };
            (point.seconds > 0).then_some(point)
        };
        Ok(words(text).chunks(2).map(point).collect::<Option<_>>().ok_or("Invalid save parameters")?)
    }

    fn show(&self, points: &Vec<SavePoint>) -> Vec<u8> {
        spaced(points.iter().flat_map(|point| [point.seconds, point.changes]))
    }

    fn describe(&self) -> String {
        "seconds changes ...".into()
    }

    fn arity(&self) -> Arity {
        Arity::Many
    }
}

impl Syntax<Option<Primary>> for Own {
    fn parse(&self, text: &[u8]) -> Parsed<Option<Primary>> {
        match words(text)[..] {
            [] => Ok(None),
            _ if text.eq_ignore_ascii_case(b"no one") => Ok(None),
            [host, port] => {
                Ok(Some(Primary { host: Text.parse(host)?, port: from_text(port).ok_or("Invalid master port")? }))
            }
            _ => Err("wrong number of arguments".into()),
        }
    }

    fn show(&self, primary: &Option<Primary>) -> Vec<u8> {
        spaced(primary.iter().map(|Primary { host, port }| format!("{host} {port}")))
    }

    fn describe(&self) -> String {
        "host port".into()
    }

    fn arity(&self) -> Arity {
        Arity::Many
    }
}

impl Syntax<MemoryShare> for Own {
    fn parse(&self, text: &[u8]) -> Parsed<MemoryShare> {
        match text.strip_suffix(b"%").and_then(from_text::<u64>) {
            Some(0) => Ok(MemoryShare::Bytes(0)),
            Some(percent @ ..=100) => Ok(MemoryShare::Percent(percent as u8)),
            Some(_) => Err("percentage argument must be less or equal to 100".into()),
            None => {
                Ok(MemoryShare::Bytes(Size::ANY.parse(text).or(Err("argument must be a memory or percent value"))?))
            }
        }
    }

    fn show(&self, share: &MemoryShare) -> Vec<u8> {
        match share {
            MemoryShare::Bytes(bytes) => bytes.to_string().into(),
            MemoryShare::Percent(percent) => format!("{percent}%").into(),
        }
    }

    fn describe(&self) -> String {
        "size or percentage".into()
    }
}

/// A directory that exists. A relative one is found from the one before it, as by `cd`.
pub(super) struct Directory;

impl Syntax<PathBuf> for Directory {
    fn parse(&self, text: &[u8]) -> Parsed<PathBuf> {
        Ok(OsStr::from_bytes(text).into())
    }

    fn update(&self, dir: &mut PathBuf, text: &[u8]) -> Parsed<()> {
        let path = if text.is_empty() { PathBuf::new() } else { dir.join(self.parse(text)?) };
        *dir = path.canonicalize().unwrap_or(path);
        Ok(())
    }

    fn check(&self, dir: &PathBuf) -> Parsed<()> {
        if dir.as_os_str().is_empty() {
            return Err("No such file or directory".into());
        }
        // Only a directory that the process may enter has a `.` to look at.
        dir.join(".").metadata().map_err(|error| system_message(&error))?;
        Ok(())
    }

    fn show(&self, dir: &PathBuf) -> Vec<u8> {
        dir.as_os_str().as_bytes().into()
    }

    fn describe(&self) -> String {
        "directory".into()
    }
}

/// The system's words for an error, without the number that Rust appends.
fn system_message(error: &io::Error) -> String {
    let message = error.to_string();
    message.split_once(" (os error").map_or(&*message, |(words, _)| words).to_owned()
}

/// A list: what an item is called, and the function that reads one.
pub(super) struct ListOf<T>(pub &'static str, pub fn(&[u8]) -> Parsed<T>);

impl<T: Display> Syntax<Vec<T>> for ListOf<T> {
    fn parse(&self, text: &[u8]) -> Parsed<Vec<T>> {
        words(text).into_iter().map(self.1).collect()
    }

    fn show(&self, items: &Vec<T>) -> Vec<u8> {
        spaced(items)
    }

    fn describe(&self) -> String {
        format!("{} ...", self.0)
    }

    fn arity(&self) -> Arity {
        Arity::Many
    }
}

/// A directive that may be given many times. The value holds the words of each mention.
pub(super) struct Repeated(pub &'static str);

impl Syntax<Vec<Vec<Vec<u8>>>> for Repeated {
    fn parse(&self, text: &[u8]) -> Parsed<Vec<Vec<Vec<u8>>>> {
        let lines = text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        Ok(lines.map(split).collect::<Option<_>>().ok_or("unbalanced quotes")?)
    }

    fn update(&self, mentions: &mut Vec<Vec<Vec<u8>>>, text: &[u8]) -> Parsed<()> {
        mentions.extend(self.parse(text)?);
        Ok(())
    }

    fn show(&self, mentions: &Vec<Vec<Vec<u8>>>) -> Vec<u8> {
        let lines = mentions.iter().map(|words| spaced(words.iter().map(|word| quote(word))));
        lines.collect::<Vec<_>>().join(&b'\n')
    }

    fn describe(&self) -> String {
        self.0.into()
    }

    fn arity(&self) -> Arity {
        Arity::Quoted
    }
}
