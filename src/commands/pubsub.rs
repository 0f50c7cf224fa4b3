//! Publish and subscribe. Subscriptions change under the gate, which is why publishing takes no lock.

use super::prelude::*;
use crate::engine::Session;
use crate::protocol::check_pattern;
use crate::pubsub::TopicKind::{self, Channel, Pattern, ShardChannel};
use crate::text::glob;

const ANY_TIME: Flags = PUBSUB | LOADING | STALE;
const MEMBERSHIP: Flags = ANY_TIME | NOSCRIPT | EXCLUSIVE | WHILE_SUBSCRIBED;
const SHARD_CHANNELS: &[KeySpec] = &[key_range(1, -1, 1, NOT_KEY)];

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "pubsub", categories: 0, rows: &[
    server_row("subscribe", -2, MEMBERSHIP | DENYOOM, |context, args, reply| subscribe(Channel, context, args, reply))
        .channels(Channels::All)
        .doc("channel [channel ...]", "Listens to channels."),
    server_row("psubscribe", -2, MEMBERSHIP | DENYOOM, |context, args, reply| subscribe(Pattern, context, args, reply))
        .channels(Channels::Patterns)
        .doc("pattern [pattern ...]", "Listens to every channel that a pattern matches."),
    server_row("ssubscribe", -2, MEMBERSHIP | DENYOOM, ssubscribe).keys(SHARD_CHANNELS)
        .channels(Channels::All)
        .doc("shardchannel [shardchannel ...]", "Listens to shard channels."),
    server_row("unsubscribe", -1, MEMBERSHIP, |context, args, reply| unsubscribe(Channel, context, args, reply))
        .doc("[channel [channel ...]]", "Stops listening to some channels, or to all."),
    server_row("punsubscribe", -1, MEMBERSHIP, |context, args, reply| unsubscribe(Pattern, context, args, reply))
        .doc("[pattern [pattern ...]]", "Stops listening to some patterns, or to all."),
    server_row("sunsubscribe", -1, MEMBERSHIP, |context, args, reply| unsubscribe(ShardChannel, context, args, reply))
        .keys(SHARD_CHANNELS)
        .doc("[shardchannel [shardchannel ...]]", "Stops listening to some shard channels, or to all."),
    row("publish", 3, ANY_TIME | FAST | MAY_REPLICATE, &[], |db, args, reply| publish(Channel, db, args, reply))
        .channels(Channels::First)
        .doc("channel message", "Sends a message to a channel's listeners."),
    row("spublish", 3, ANY_TIME | FAST | MAY_REPLICATE, &[key_at(1, NOT_KEY)], |db, args, reply| publish(ShardChannel, db, args, reply))
        .channels(Channels::First)
        .doc("shardchannel message", "Sends a message to a shard channel's listeners."),
    container("pubsub").doc("", "Shows who listens to what."),
    row("pubsub|channels", -2, ANY_TIME, &[], |db, args, reply| channels(Channel, db, args, reply))
        .doc("[pattern]", "Lists the channels that have listeners."),
    row("pubsub|shardchannels", -2, ANY_TIME, &[], |db, args, reply| channels(ShardChannel, db, args, reply))
        .doc("[pattern]", "Lists the shard channels that have listeners."),
    row("pubsub|numsub", -2, ANY_TIME, &[], |db, args, reply| numsub(Channel, db, args, reply))
        .doc("[channel [channel ...]]", "Counts each channel's listeners."),
    row("pubsub|shardnumsub", -2, ANY_TIME, &[], |db, args, reply| numsub(ShardChannel, db, args, reply))
        .doc("[shardchannel [shardchannel ...]]", "Counts each shard channel's listeners."),
    row("pubsub|numpat", 2, ANY_TIME, &[], numpat)
        .doc("", "Counts the patterns that have listeners."),
    help_row("pubsub|help"),
]};

fn subscribe(kind: TopicKind, context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let Context { db, session, .. } = context;
    if kind == Pattern {
        args.rest().iter().try_for_each(|pattern| check_pattern(pattern).map(drop))?;
    }
    for name in args {
        session.subscriptions[kind as usize].insert(name.into());
        db.hub_mut().subscribe(kind, name, session.client.id, &session.client.mailbox);
        confirm(kind, "subscribe", Some(name), session, reply);
    }
    Ok(())
}

fn ssubscribe(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    if !context.db.may_wait {
        return Err(Error::new("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client"));
    }
    subscribe(ShardChannel, context, args, reply)
}

fn unsubscribe(kind: TopicKind, context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let Context { db, session, .. } = context;
    let names: Vec<Box<[u8]>> = match args.is_done() {
        true => session.subscriptions[kind as usize].iter().cloned().collect(),
        false => args.map(Box::from).collect(),
    };
    if names.is_empty() {
        confirm(kind, "unsubscribe", None, session, reply);
    }
    for name in names {
        session.subscriptions[kind as usize].remove(&name);
        db.hub_mut().unsubscribe(kind, &name, session.client.id);
        confirm(kind, "unsubscribe", Some(&name), session, reply);
    }
    Ok(())
}

/// Shard channels are counted apart from channels and patterns.
fn confirm(kind: TopicKind, verb: &str, name: Option<&[u8]>, session: &Session, reply: &mut Reply) {
    let count = |kind: TopicKind| session.subscriptions[kind as usize].len();
    let (prefix, count) = match kind {
        Channel => ("", count(Channel) + count(Pattern)),
        Pattern => ("p", count(Channel) + count(Pattern)),
        ShardChannel => ("s", count(ShardChannel)),
    };
    reply.push(3);
    reply.bulk([prefix, verb].concat());
    reply.bulk_or_null(name);
    reply.count(count);
}

fn publish(kind: TopicKind, db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(db.publish(kind, args.bytes()?, args.bytes()?));
    db.share(args.request());
    Ok(())
}

fn channels(kind: TopicKind, db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let pattern = args.next().map(check_pattern).transpose()?;
    args.finish().map_err(|_| args.bad_subcommand_syntax())?;
    let matches = |name: &&[u8]| pattern.is_none_or(|pattern| glob::matches(pattern, name));
    reply.bulks(db.hub().names(kind).filter(matches).collect::<Vec<_>>());
    Ok(())
}

fn numsub(kind: TopicKind, db: &mut Db, args: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.array(2 * args.len());
    for name in args {
        reply.bulk(name);
        reply.count(db.hub().subscriber_count(kind, name));
    }
    Ok(())
}

fn numpat(db: &mut Db, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.count(db.hub().names(Pattern).len());
    Ok(())
}
