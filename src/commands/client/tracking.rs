//! The subcommands for client-side caching.

use std::collections::BTreeSet;
use std::ops::Bound::{Included, Unbounded};
use std::sync::Arc;

use crate::commands::prelude::*;
use crate::engine::Modes;
use crate::keyspace::{Scope, Tracker};

const ONE_REDIRECT: Error = Error::new("ERR A client can only redirect to a single other client");
const NO_SUCH_CLIENT: Error = Error::new("ERR The client ID you want redirect to does not exist");
const PREFIX_WITHOUT_BCAST: Error = Error::new("ERR PREFIX option requires BCAST mode to be enabled");
const OPTION_WITH_BCAST: Error = Error::new("ERR OPTIN and OPTOUT are not compatible with BCAST");
const BOTH_OPTIONS: Error = Error::new("ERR You can't specify both OPTIN mode and OPTOUT mode");
const NOT_TRACKING: Error = Error::new(
    "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled",
);

pub fn tracking(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (switch, client) = (args.keyword(), Arc::clone(&context.session.client));
    let [mut broadcast, mut opt_in, mut opt_out, mut no_loop] = [false; 4];
    let (mut redirect, mut prefixes) = (None, Vec::new());
    while let Some(option) = args.keyword() {
        match &*option {
            b"BCAST" => broadcast = true,
            b"OPTIN" => opt_in = true,
            b"OPTOUT" => opt_out = true,
            b"NOLOOP" => no_loop = true,
            b"PREFIX" => prefixes.push(args.bytes()?),
            b"REDIRECT" if redirect.is_some() && !args.is_done() => return Err(ONE_REDIRECT),
            b"REDIRECT" => redirect = Some(context.engine.clients.get(args.int()? as u64).ok_or(NO_SUCH_CLIENT)?),
            _ => return Err(Error::SYNTAX),
        }
    }
    match switch.as_deref() {
        Some(b"ON") if !broadcast && !prefixes.is_empty() => return Err(PREFIX_WITHOUT_BCAST),
        Some(b"ON") => {
            let earlier = context.db.trackers().get(client.id);
            let scope = choose_scope(earlier.map(|earlier| earlier.scope), broadcast, opt_in, opt_out)?;
            let mut prefixes = check_prefixes(earlier.map_or(&BTreeSet::new(), |it| &it.prefixes), &prefixes)?;
            if broadcast && prefixes.is_empty() {
                prefixes.insert(Box::default());
            }
            let (mailbox, redirect) =
                (Arc::clone(&client.mailbox), redirect.map(|it| (it.id, Arc::clone(&it.mailbox))));
            context.db.start_tracking(client.id, Tracker { scope, no_loop, mailbox, redirect, prefixes });
            context.set_mode(Modes::TRACKING, true);
        }
        Some(b"OFF") => context.stop_tracking(),
        _ => return Err(Error::SYNTAX),
    }
    reply.ok();
    Ok(())
}

fn choose_scope(earlier: Option<Scope>, broadcast: bool, opt_in: bool, opt_out: bool) -> Result<Scope> {
    let cannot_switch = |what: &str| {
        let remedy = "before disabling tracking for this client, and then re-enabling it with a different mode.";
        Err(format!("ERR You can't switch {what} {remedy}").into())
    };
    match (broadcast, opt_in, opt_out) {
        _ if earlier.is_some_and(|scope| (scope == Scope::Broadcast) != broadcast) => {
            cannot_switch("BCAST mode on/off")
        }
        (true, false, false) => Ok(Scope::Broadcast),
        (true, ..) => Err(OPTION_WITH_BCAST),
        (_, true, true) => Err(BOTH_OPTIONS),
        (_, true, _) if earlier != Some(Scope::OptOut) => Ok(Scope::OptIn),
        (_, _, true) if earlier != Some(Scope::OptIn) => Ok(Scope::OptOut),
        (_, false, false) => Ok(Scope::Reads),
        _ => cannot_switch("OPTIN/OPTOUT mode"),
    }
}

fn check_prefixes(earlier: &BTreeSet<Box<[u8]>>, given: &[&[u8]]) -> Result<BTreeSet<Box<[u8]>>> {
    let refusal = |first: &[u8], which: &[u8], second: &[u8]| {
        let rule = b"'. Prefixes for a single client must not overlap.";
        Err(Error::join(&[b"ERR Prefix '", first, b"' overlaps with ", which, b" prefix '", second, rule]))
    };
    let mut checked = BTreeSet::new();
    for &prefix in given {
        if let Some(other) = overlap(&checked, prefix) {
            return refusal(other, b"another provided", prefix);
        } else if let Some(other) = overlap(earlier, prefix) {
            return refusal(prefix, b"an existing", other);
        }
        checked.insert(prefix.into());
    }
    Ok(checked)
}

/// No two of `others` overlap, unless one is empty, so only that and the neighbours of `prefix` can.
fn overlap<'a>(others: &'a BTreeSet<Box<[u8]>>, prefix: &[u8]) -> Option<&'a [u8]> {
    let before = others.range::<[u8], _>((Unbounded, Included(prefix))).next_back();
    let after = others.range::<[u8], _>((Included(prefix), Unbounded)).next();
    let mut suspects = [others.first(), before, after].into_iter().flatten().map(|other| &**other);
    suspects.find(|other| other.starts_with(prefix) || prefix.starts_with(other))
}

pub fn caching(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let scope = context.db.trackers().get(context.session.client.id).ok_or(NOT_TRACKING)?.scope;
    let refusal = |answer: &str, mode: &str| {
        Err(format!("ERR CLIENT CACHING {answer} is only valid when tracking is enabled in {mode} mode.").into())
    };
    match (args.keyword().as_deref(), scope) {
        (Some(b"YES"), Scope::OptIn) | (Some(b"NO"), Scope::OptOut) => context.set_mode(Modes::CACHING, true),
        (Some(b"YES"), _) => return refusal("YES", "OPTIN"),
        (Some(b"NO"), _) => return refusal("NO", "OPTOUT"),
        _ => return Err(Error::SYNTAX),
    }
    reply.ok();
    Ok(())
}

pub fn getredir(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.int(context.db.trackers().redirect_id(context.session.client.id));
    Ok(())
}

pub fn trackinginfo(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    let (trackers, client) = (context.db.trackers(), context.session.client.id);
    let (tracker, is_exception) = (trackers.get(client), context.session.modes.contains(Modes::CACHING));
    let has_scope = |scope| tracker.is_some_and(|tracker| tracker.scope == scope);
    let flags = [
        (tracker.is_some(), "on"),
        (tracker.is_none(), "off"),
        (has_scope(Scope::Broadcast), "bcast"),
        (has_scope(Scope::OptIn), "optin"),
        (has_scope(Scope::OptIn) && is_exception, "caching-yes"),
        (has_scope(Scope::OptOut), "optout"),
        (has_scope(Scope::OptOut) && is_exception, "caching-no"),
        (tracker.is_some_and(|tracker| tracker.no_loop), "noloop"),
        (tracker.is_some_and(Tracker::is_redirect_broken), "broken_redirect"),
    ];
    let names: Vec<_> = flags.into_iter().filter_map(|(applies, name)| applies.then_some(name)).collect();
    reply.map(3);
    reply.field("flags").set(names.len());
    names.into_iter().for_each(|name| reply.bulk(name));
    reply.field("redirect").int(trackers.redirect_id(client));
    reply.field("prefixes").bulks(tracker.map_or(&BTreeSet::new(), |tracker| &tracker.prefixes));
    Ok(())
}
