//! The log: in the shape of Redis's, which people's tools wait for and parse, or as JSON.

use std::ffi::CString;
use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use nix::syslog::{self, Facility, LogFlags, Severity};
use tokio::sync::watch;
use tracing::{Event, Level, Metadata, Subscriber, error};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::{FormatEvent, FormatFields, Writer};
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{FmtContext, MakeWriter, layer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::{LookupSpan, Registry};
use tracing_subscriber::reload;

use crate::config::{Config, LogFormat, LogLevel};

pub type LevelHandle = reload::Handle<LevelFilter, Registry>;

pub fn start(config: &Config) -> Result<LevelHandle> {
    let file = (!config.logfile.is_empty()).then(|| config.dir.join(&config.logfile));
    if let Some(path) = &file {
        append_to(path).with_context(|| format!("cannot open the log file {path:?}"))?;
    }
    if config.syslog_enabled {
        open_syslog(config)?;
    }
    let lines = layer().log_internal_errors(false).with_writer(Destination { file, syslog: config.syslog_enabled });
    let lines = match config.log_format {
        LogFormat::Legacy => lines.event_format(Line).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_target(false).boxed(),
    };
    let (filter, handle) = reload::Layer::new(filter(config));
    tracing_subscriber::registry().with(filter).with(lines).init();
    if is_apart_from_errors(config) {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            error!(panic = panic.to_string(), "keybell has a bug");
            report(panic);
        }));
    }
    Ok(handle)
}

/// Whether the log's reader would miss what is written to standard error.
pub fn is_apart_from_errors(config: &Config) -> bool {
    !config.logfile.is_empty() || config.syslog_enabled || config.log_format == LogFormat::Json
}

/// Applies each change of `loglevel`.
pub async fn follow(level: LevelHandle, mut config: watch::Receiver<Arc<Config>>) {
    while config.changed().await.is_ok() {
        level.reload(filter(&config.borrow())).expect("the subscriber is global");
    }
}

fn filter(config: &Config) -> LevelFilter {
    match config.loglevel {
        LogLevel::Debug => LevelFilter::TRACE,
        LogLevel::Verbose => LevelFilter::DEBUG,
        LogLevel::Notice => LevelFilter::INFO,
        LogLevel::Warning => LevelFilter::WARN,
        LogLevel::Nothing => LevelFilter::OFF,
    }
}

/// `pid:M time mark message fields`
struct Line;

impl<S: Subscriber + for<'a> LookupSpan<'a>, F: for<'a> FormatFields<'a> + 'static> FormatEvent<S, F> for Line {
    fn format_event(&self, context: &FmtContext<S, F>, mut writer: Writer, event: &Event) -> fmt::Result {
        let mark = match *event.metadata().level() {
            Level::TRACE => '.',
            Level::DEBUG => '-',
            Level::INFO => '*',
            _ => '#',
        };
        write!(writer, "{}:M ", std::process::id())?;
        SystemTime.format_time(&mut writer)?;
        write!(writer, " {mark} ")?;
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}

struct Destination {
    /// In place of standard output.
    file: Option<PathBuf>,
    syslog: bool,
}

/// Takes a whole line in one write.
struct Entry<'a> {
    destination: &'a Destination,
    severity: Severity,
}

impl<'a> MakeWriter<'a> for Destination {
    type Writer = Entry<'a>;

    fn make_writer(&'a self) -> Entry<'a> {
        Entry { destination: self, severity: Severity::LOG_NOTICE }
    }

    fn make_writer_for(&'a self, event: &Metadata) -> Entry<'a> {
        let severity = match *event.level() {
            Level::TRACE => Severity::LOG_DEBUG,
            Level::DEBUG => Severity::LOG_INFO,
            Level::INFO => Severity::LOG_NOTICE,
            Level::WARN => Severity::LOG_WARNING,
            Level::ERROR => Severity::LOG_ERR,
        };
        Entry { destination: self, severity }
    }
}

impl Write for Entry<'_> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.destination.syslog {
            // It fails only for a zero byte, and the other copy is still wanted.
            let _ = syslog::syslog(self.severity, String::from_utf8_lossy(line).trim_end());
        }
        match &self.destination.file {
            // Opened for each line, so that rotating the file needs no signal.
            Some(path) => append_to(path)?.write_all(line)?,
            None => io::stdout().write_all(line)?,
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

fn open_syslog(config: &Config) -> Result<()> {
    let facility = match config.syslog_facility {
        "local0" => Facility::LOG_LOCAL0,
        "local1" => Facility::LOG_LOCAL1,
        "local2" => Facility::LOG_LOCAL2,
        "local3" => Facility::LOG_LOCAL3,
        "local4" => Facility::LOG_LOCAL4,
        "local5" => Facility::LOG_LOCAL5,
        "local6" => Facility::LOG_LOCAL6,
        "local7" => Facility::LOG_LOCAL7,
        _ => Facility::LOG_USER,
    };
    // The C library keeps the name, and nix takes it in another form on Linux.
    let name = CString::new(&*config.syslog_ident).context("syslog-ident holds a zero byte")?;
    let name: &'static _ = Box::leak(name.into_boxed_c_str());
    #[cfg(not(target_os = "linux"))]
    let name = name.to_str()?;
    Ok(syslog::openlog(Some(name), LogFlags::LOG_PID, facility)?)
}
