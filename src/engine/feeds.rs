//! Where feeds meet the engine: their rules in the configuration and the stored data, and the commands they refuse.

use anyhow::{Context, anyhow, bail};
use tracing::warn;

use super::row::{OW, RO, WRITE, category};
use super::{Command, state};
use crate::collections::stream::Id;
use crate::config::Config;
use crate::keyspace::{Db, FormerRule, Key, Rule};
use crate::protocol::{Args, Error, Result};
use crate::text::number::parse_int;
use crate::text::words::{self, quote};

/// The part of the stored state.
pub(super) const RULES: &str = "feeds";

/// Sets a rule and stores it with the data. For exclusive work.
pub fn create(db: &mut Db, rule: Rule) -> Result<()> {
    let stream = rule.stream.escape_ascii().to_string();
    if db.create_feed(rule)? {
        state::log(db, RULES);
        if !db.config().appendonly {
            warn!(%stream, "This feed is not durable: the append-only file is off, so a crash loses timers and entries");
        }
    }
    Ok(())
}

/// Says whether there was a rule. For exclusive work.
pub fn remove(db: &mut Db, stream: Key) -> bool {
    let was_feed = db.drop_feed(stream);
    if was_feed {
        state::log(db, RULES);
    }
    was_feed
}

/// The rules of the `notify-stream` directives.
pub fn configured(config: &Config) -> anyhow::Result<Vec<Rule>> {
    config
        .notify_stream
        .iter()
        .map(|words| parse(words, config))
        .collect::<anyhow::Result<_>>()
        .context("notify-stream")
}

/// Applies the `notify-stream` directives. For exclusive work on a primary, whose unit the caller finishes.
pub fn create_configured(db: &mut Db) -> anyhow::Result<()> {
    for rule in configured(db.config())? {
        let directive = format!("notify-stream {rule}");
        let outcome = create(db, rule);
        db.end_command(&[]);
        outcome.map_err(complaint).context(directive)?;
    }
    Ok(())
}

/// A line for each rule: its count of drops, then its directive's arguments. Then one for each former rule.
pub(super) fn save(db: &Db) -> Option<Vec<u8>> {
    let former = db.former_rules().iter().map(|FormerRule { database, stream, pattern, last_id, .. }| {
        format!("former {} {} {database} {} MATCH {}\n", last_id.ms, last_id.seq, quote(stream), quote(pattern))
    });
    let lines: String =
        db.feed_statuses().map(|feed| format!("{} {}\n", feed.dropped, feed.rule)).chain(former).collect();
    (!lines.is_empty()).then(|| lines.into())
}

pub(super) fn restore(db: &mut Db, lines: &[u8]) -> anyhow::Result<()> {
    let number = |word: &[u8]| anyhow::Ok(str::from_utf8(word)?.parse::<u64>()?);
    let (mut rules, mut former) = (Vec::new(), Vec::new());
    for line in lines.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        match &words::split(line).context("unbalanced quotes")?[..] {
            [mark, ms, seq, rule @ ..] if mark == b"former" => {
                let (rule, last_id) = (parse(rule, db.config())?, Id { ms: number(ms)?, seq: number(seq)? });
                former.push(FormerRule::new(rule.database, &rule.stream, &rule.pattern, last_id));
            }
            [dropped, rule @ ..] => rules.push((parse(rule, db.config())?, number(dropped)?)),
            [] => bail!("a rule is missing"),
        }
    }
    db.restore_feeds(rules);
    db.restore_former_rules(former);
    Ok(())
}

/// Refuses a write to a feed's stream, unless it is a stream command or only empties it.
#[cold]
pub(super) fn admit(db: &Db, command: &Command, words: &[&[u8]]) -> Result<()> {
    let (row, categories) = (command.row, command.family.categories);
    // COPY checks for itself, because its destination may be in another database.
    let is_harmless = matches!(row.name, "del" | "unlink" | "delex" | "persist" | "copy");
    if !db.has_feeds() || !row.has(WRITE) || categories & category::STREAM != 0 || is_harmless {
        return Ok(());
    }
    for spec in row.keys.iter().filter(|spec| spec.usage & RO == 0) {
        let takes_any_type = spec.usage & OW != 0 || categories & (category::KEYSPACE | category::STRING) != 0;
        let outcome = spec.positions(words).try_for_each(|position| db.refuse_feed(Key::new(words[position])));
        outcome.map_err(|refusal| if takes_any_type { refusal } else { Error::WRONG_TYPE })?;
    }
    Ok(())
}

/// Whether a command only makes a group or a consumer of a feed. Workers must be able to, so that memory is freed.
pub(super) fn starts_reading(db: &Db, command: &Command, words: &[&[u8]]) -> bool {
    matches!(command.row.name, "xgroup|create" | "xgroup|createconsumer") && db.is_feed(Key::new(words[2]))
}

fn parse(words: &[Vec<u8>], config: &Config) -> anyhow::Result<Rule> {
    // A command line may give the whole rule as one argument.
    let split = if let [line] = words { words::split(line) } else { None };
    let words: Vec<_> = split.as_deref().unwrap_or(words).iter().map(Vec::as_slice).collect();
    let mut args = Args::new(&words, 0);
    let database = args.next().and_then(parse_int).and_then(|number| usize::try_from(number).ok());
    let database = database
        .filter(|&index| index < config.databases)
        .with_context(|| format!("a rule starts with the number of a database, below {}", config.databases))?;
    Rule::parse(database, &mut args).map_err(complaint)
}

/// A reply's error without its code.
fn complaint(error: Error) -> anyhow::Error {
    let text = String::from_utf8_lossy(error.text());
    anyhow!("{}", text.split_once(' ').map_or(&*text, |(_, cause)| cause).replace(char::is_control, " "))
}
