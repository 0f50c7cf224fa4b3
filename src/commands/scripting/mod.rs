//! EVAL and SCRIPT, and the rows of FCALL and FUNCTION. `src/script` runs the Lua.

mod function;

use super::prelude::*;
use crate::engine::Invocation;
use crate::keyspace::discard;
use crate::script::{Cache, Call, Kind, ScriptId};
use crate::text::number::parse_int;

const RUNS: Flags = NOSCRIPT | STALE | SKIP_MONITOR | NO_MANDATORY_KEYS | EXCLUSIVE | RUNS_SCRIPT;
const MANAGES: Flags = NOSCRIPT | EXCLUSIVE;
const ANY_USE: &[KeySpec] = &[counted_keys(2, 1, RW | ACCESS | UPDATE)];
const READING: &[KeySpec] = &[counted_keys(2, 1, RO | ACCESS)];

#[rustfmt::skip]
pub const FAMILY: Family = Family { group: "scripting", categories: category::SCRIPTING, rows: &[
    server_row("eval", -3, RUNS | MAY_REPLICATE, eval::<false>).keys(ANY_USE)
        .doc("script numkeys [key [key ...]] [arg [arg ...]]", "Runs a Lua script."),
    server_row("eval_ro", -3, RUNS | READONLY, eval::<true>).keys(READING)
        .doc("script numkeys [key [key ...]] [arg [arg ...]]", "Runs a Lua script that may only read."),
    server_row("evalsha", -3, RUNS | MAY_REPLICATE, evalsha::<false>).keys(ANY_USE)
        .doc("sha1 numkeys [key [key ...]] [arg [arg ...]]", "Runs a cached script."),
    server_row("evalsha_ro", -3, RUNS | READONLY, evalsha::<true>).keys(READING)
        .doc("sha1 numkeys [key [key ...]] [arg [arg ...]]", "Runs a cached script that may only read."),
    container("script").categories(0).doc("", "Manages the cache of scripts."),
    server_row("script|load", 3, MANAGES | STALE, load)
        .doc("script", "Caches a script without running it, and returns its digest."),
    server_row("script|exists", -3, MANAGES, exists)
        .doc("sha1 [sha1 ...]", "Says which of the scripts are cached."),
    server_row("script|flush", -2, MANAGES, flush)
        .doc("[ASYNC | SYNC]", "Empties the cache."),
    server_row("script|kill", 2, NOSCRIPT | ALLOW_BUSY, |context, _, reply| kill(context, Kind::Script, reply))
        .doc("", "Ends a script that is running long, unless it has written."),
    server_row("script|debug", 3, NOSCRIPT, debug)
        .doc("YES | SYNC | NO", "Accepts only NO: the Lua debugger is not supported."),
    help_row("script|help"),
    server_row("fcall", -3, RUNS | MAY_REPLICATE, function::call::<false>).keys(ANY_USE)
        .doc("function numkeys [key [key ...]] [arg [arg ...]]", "Runs a function."),
    server_row("fcall_ro", -3, RUNS | READONLY, function::call::<true>).keys(READING)
        .doc("function numkeys [key [key ...]] [arg [arg ...]]", "Runs a function that has the flag no-writes."),
    container("function").categories(0).doc("", "Manages libraries of functions, which are stored with the data."),
    server_row("function|load", -3, MANAGES | WRITE | DENYOOM, function::load)
        .doc("[REPLACE] function-code", "Adds a library, and returns its name."),
    server_row("function|delete", 3, MANAGES | WRITE, function::delete)
        .doc("library-name", "Removes a library."),
    server_row("function|flush", -2, MANAGES | WRITE, function::flush)
        .doc("[ASYNC | SYNC]", "Removes all libraries."),
    server_row("function|list", -2, MANAGES, function::list)
        .doc("[LIBRARYNAME library-name-pattern] [WITHCODE]", "Describes the libraries and their functions."),
    server_row("function|dump", 2, MANAGES, function::dump)
        .doc("", "Serialises all libraries."),
    server_row("function|restore", -3, MANAGES | WRITE | DENYOOM, function::restore)
        .doc("serialized-value [FLUSH | APPEND | REPLACE]", "Adds the libraries that FUNCTION DUMP gave."),
    server_row("function|stats", 2, NOSCRIPT | ALLOW_BUSY, function::stats)
        .doc("", "Describes the function that is running long, and counts the others."),
    server_row("function|kill", 2, NOSCRIPT | ALLOW_BUSY, |context, _, reply| kill(context, Kind::Function, reply))
        .doc("", "Ends a function that is running long, unless it has written."),
    help_row("function|help"),
]};

const NO_SCRIPT: Error = Error::new("NOSCRIPT No matching script. Please use EVAL.");

type Inputs<'a> = (&'a [&'a [u8]], &'a [&'a [u8]]);

fn eval<const IS_READ_ONLY: bool>(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    run(context, args, reply, IS_READ_ONLY, find_or_add)
}

fn evalsha<const IS_READ_ONLY: bool>(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    if args.rest()[0].len() != size_of::<crate::script::Digest>() {
        return Err(NO_SCRIPT);
    }
    run(context, args, reply, IS_READ_ONLY, |_, cache, digest| cache.find(digest).ok_or(NO_SCRIPT))
}

fn run(
    context: &mut Context,
    args: &mut Args,
    reply: &mut Reply,
    is_read_only: bool,
    find: fn(&Context, &mut Cache, &[u8]) -> Result<ScriptId>,
) -> Result<()> {
    let (script, (keys, arguments)) = (args.bytes()?, inputs(args, Error::NOT_INTEGER)?);
    let mut cache = context.engine.scripts.cache(context.db.config());
    let id = find(context, &mut cache, script)?;
    let ((digest, flags), memory_limit) = (cache.describe(id), context.db.config().script_memory_limit);
    let call = Call { kind: Kind::Script, name: &digest, keys, arguments, memory_limit };
    let invocation = Invocation { request: args.request(), call, flags, is_read_only };
    context.run_script(&invocation, |host| cache.run(id, &invocation.call, host, reply))
}

fn find_or_add(context: &Context, cache: &mut Cache, source: &[u8]) -> Result<ScriptId> {
    match cache.find_source(source) {
        Some(id) => Ok(id),
        None => context.engine.scripts.change_cache(cache, |cache| cache.add(source, context.db.config())),
    }
}

/// `numkeys`, the keys and the arguments.
#[inline]
fn inputs<'a>(args: &mut Args<'a>, not_integer: Error) -> Result<Inputs<'a>> {
    let count = parse_int(args.bytes()?).ok_or(not_integer)?;
    let count = usize::try_from(count).map_err(|_| Error::new("ERR Number of keys can't be negative"))?;
    args.rest().split_at_checked(count).ok_or(Error::new("ERR Number of keys can't be greater than number of args"))
}

fn load(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let mut cache = context.engine.scripts.cache(context.db.config());
    let id = find_or_add(context, &mut cache, args.bytes()?)?;
    cache.pin(id);
    reply.bulk(cache.describe(id).0);
    Ok(())
}

fn exists(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let cache = context.engine.scripts.cache(context.db.config());
    reply.array(args.len());
    args.for_each(|digest| reply.flag(cache.find(digest).is_some()));
    Ok(())
}

fn flush(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    check_flush_mode(args, Error::new("ERR SCRIPT FLUSH only support SYNC|ASYNC option"))?;
    let figures = context.engine.scripts.figures();
    discard(figures.script_bytes + figures.script_heap, context.engine.scripts.flush_cache());
    reply.ok();
    Ok(())
}

/// Either way, the memory is freed on another thread.
fn check_flush_mode(args: &mut Args, error: Error) -> Result<()> {
    let _ = args.accept("SYNC") || args.accept("ASYNC");
    args.finish().map_err(|_| error)
}

fn kill(context: &mut Context, kind: Kind, reply: &mut Reply) -> Result<()> {
    context.engine.busy.kill(kind).map(|()| reply.ok())
}

fn debug(_: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    match args.keyword().as_deref() {
        Some(b"NO") => reply.ok(),
        Some(b"YES" | b"SYNC") => return Err(Error::new("ERR the Lua debugger is not supported")),
        _ => return Err(Error::new("ERR Use SCRIPT DEBUG YES/SYNC/NO")),
    }
    Ok(())
}
