//! LATENCY: the delays that reached `latency-monitor-threshold`, and how long each command takes.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::engine::observe::{Delay, History};
use crate::protocol::excerpt;

const OPERATOR: Flags = ADMIN | NOSCRIPT | LOADING | STALE;
const BAR_WIDTH: u64 = 50;

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "server", categories: 0, rows: &[
    container("latency").doc("", "Shows delays, and how long commands take."),
    server_row("latency|latest", 2, OPERATOR, latest)
        .doc("", "Returns the latest and the worst delay of each event."),
    server_row("latency|history", 3, OPERATOR, history)
        .doc("event", "Returns an event's recent delays."),
    server_row("latency|graph", 3, OPERATOR, graph)
        .doc("event", "Draws an event's recent delays."),
    server_row("latency|doctor", 2, OPERATOR, doctor)
        .doc("", "Sums up the delays, with what to look at."),
    server_row("latency|reset", -2, OPERATOR, reset)
        .doc("[event [event ...]]", "Forgets the delays of these events, or of all."),
    server_row("latency|histogram", -2, OPERATOR | EXCLUSIVE, histogram)
        .doc("[command [command ...]]", "Returns how many calls took up to each power of two of microseconds."),
    help_row("latency|help"),
]};

fn latest(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    let by_event = context.engine.observers.delays.by_event();
    reply.array(by_event.len());
    for (event, History { recent, worst_millis }) in by_event.iter() {
        let last = recent.back().expect("a history is never empty");
        reply.array(4);
        reply.bulk(event);
        [last.second, last.millis as i64, *worst_millis as i64].into_iter().for_each(|number| reply.int(number));
    }
    Ok(())
}

fn history(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let by_event = context.engine.observers.delays.by_event();
    let history = by_event.get(&*String::from_utf8_lossy(args.bytes()?));
    reply.array(history.map_or(0, |history| history.recent.len()));
    for delay in history.iter().flat_map(|history| &history.recent) {
        reply.array(2);
        reply.int(delay.second);
        reply.int(delay.millis as i64);
    }
    Ok(())
}

fn graph(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (name, by_event) = (args.bytes()?, context.engine.observers.delays.by_event());
    let Some((event, History { recent, worst_millis })) = by_event.get_key_value(&*String::from_utf8_lossy(name))
    else {
        return Err(Error::join(&[b"ERR No samples available for event '", excerpt(name, 128), b"'"]));
    };
    let (low, high) = recent.iter().fold((u64::MAX, 1), |(low, high), it| (it.millis.min(low), it.millis.max(high)));
    let mut text = format!("{event} - high {high} ms, low {low} ms (all time high {worst_millis} ms)\n");
    for Delay { second, millis } in recent {
        let (age, bar) = (context.db.now() / 1000 - second, "#".repeat((millis * BAR_WIDTH).div_ceil(high) as usize));
        text += &format!("{age:>7} s ago {millis:>7} ms {bar}\n");
    }
    reply.verbatim(text);
    Ok(())
}

fn doctor(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    let mut text = String::new();
    for (&event, History { recent, worst_millis }) in context.engine.observers.delays.by_event().iter() {
        let (count, sum) = (recent.len() as u64, recent.iter().map(|delay| delay.millis).sum::<u64>());
        let mean = sum / count;
        text += &format!("{event}: {count} recent delays of {mean} ms on average; the worst was {worst_millis} ms.\n");
        text += match event {
            "command" => "  SLOWLOG GET names the commands.\n",
            "fast-command" => "  These commands do little work, so the process may be short of processor or memory.\n",
            "expire-cycle" | "eviction-cycle" => "  This works in short slices, so it may have waited for a command.\n",
            _ => "",
        };
    }
    reply.verbatim(match context.db.config().latency_monitor_threshold {
        _ if !text.is_empty() => text,
        0 => "Delays are not being recorded. CONFIG SET latency-monitor-threshold <milliseconds> starts that.\n".into(),
        threshold => format!("No delay has reached {threshold} ms.\n"),
    });
    Ok(())
}

fn reset(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let mut by_event = context.engine.observers.delays.by_event();
    let before = by_event.len();
    by_event.retain(|event, _| !args.is_done() && !args.rest().contains(&event.as_bytes()));
    reply.count(before - by_event.len());
    Ok(())
}

fn histogram(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (table, stats) = (context.engine.commands, context.db.total_stats());
    let named = args.rest().iter().filter_map(|name| table.named(name));
    let ids: BTreeSet<usize> =
        named.flat_map(|command| table.subcommands(command).chain([command])).map(|command| command.id).collect();
    let wanted = table.all().iter().zip(&stats.commands).filter(|(it, _)| args.is_done() || ids.contains(&it.id));
    let timed: Vec<_> = wanted.filter_map(|(it, counts)| Some((it.row.name, counts.durations.as_deref()?))).collect();
    reply.map(timed.len());
    for (name, histogram) in timed {
        reply.field(name).map(2);
        reply.field("calls").int(histogram.count() as i64);
        let steps = histogram.cumulative_steps();
        reply.field("histogram_usec").map(steps.len());
        steps.into_iter().flatten().for_each(|number| reply.int(number as i64));
    }
    Ok(())
}
