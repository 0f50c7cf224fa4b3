//! NOTIFY: the rules of feeds.

use super::prelude::*;
use crate::engine::feeds;
use crate::keyspace::Rule;

// Neither needs memory worth refusing, and an application that repeats its rule must be able to start at `maxmemory`.
#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "stream", categories: category::STREAM, rows: &[
    container("notify").categories(0).doc("", "Manages feeds, which record keyspace events in streams."),
    row("notify|create", -3, WRITE | EXCLUSIVE, &[key_at(2, RW | ACCESS | UPDATE)], create)
        .feeds_from(|words| Some(Rule::parse(0, &mut Args::new(words, 2)).ok()?.pattern))
        .doc("stream [MATCH pattern] [EVENTS names] [MAXVALUE bytes] [MAXLEN entries]",
             "Appends the events of matching keys to a stream, with their values. The defaults are MATCH * and \
              EVENTS expired,hexpired. Repeating it replaces the rule and keeps the entries."),
    row("notify|drop", 3, WRITE | EXCLUSIVE, &[key_at(2, RW | ACCESS | UPDATE)], drop)
        .doc("stream", "Removes a feed's rule, and keeps its stream."),
    row("notify|list", 2, READONLY | EXCLUSIVE, &[], list)
        .doc("", "Describes the feeds of the selected database: their rules, backlogs and drops."),
    help_row("notify|help"),
]};

fn create(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    feeds::create(db, Rule::parse(db.index(), args)?)?;
    reply.ok();
    Ok(())
}

fn drop(db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.flag(feeds::remove(db, args.key()?));
    Ok(())
}

fn list(db: &mut Db, _: &mut Args, reply: &mut Reply) -> Result<()> {
    let feeds: Vec<_> = db.feed_statuses().filter(|feed| feed.rule.database == db.index()).collect();
    reply.array(feeds.len());
    for feed in feeds {
        reply.map(11);
        reply.field("stream").bulk(&feed.rule.stream);
        reply.field("match").bulk(&feed.rule.pattern);
        reply.field("events").bulk(feed.rule.events.to_string());
        for (name, limit) in [("maxvalue", feed.rule.max_value), ("maxlen", feed.rule.max_len)] {
            match limit {
                Some(limit) => reply.field(name).count(limit),
                None => reply.field(name).null(),
            }
        }
        reply.field("groups").count(feed.groups);
        reply.field("backlog").count(feed.backlog);
        reply.field("oldest-age-ms").int(feed.oldest_age);
        reply.field("written").int(feed.written as i64);
        reply.field("dropped").int(feed.dropped as i64);
        reply.field("durable").flag(db.config().appendonly);
    }
    Ok(())
}
