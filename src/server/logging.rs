//! The log, in the shape of Redis's, which people's tools wait for and parse.

use std::fmt;
use std::sync::Arc;

use tokio::sync::watch;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::{FormatEvent, FormatFields, Writer};
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{FmtContext, layer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::{LookupSpan, Registry};
use tracing_subscriber::reload;

use crate::config::{Config, LogLevel};

type LevelHandle = reload::Handle<LevelFilter, Registry>;

pub fn start(config: &Config) -> LevelHandle {
    let (filter, handle) = reload::Layer::new(filter(config));
    tracing_subscriber::registry().with(filter).with(layer().log_internal_errors(false).event_format(Line)).init();
    handle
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
