//! FCALL and FUNCTION.

use std::time::Duration;

use crate::clock::Time;
use crate::commands::prelude::*;
use crate::engine::{Engine, Invocation};
use crate::keyspace::discard;
use crate::protocol::check_pattern;
use crate::rdb::payload;
use crate::script::{Call, Functions, Host, Kind, Library, Policy, read_metadata};
use crate::text::glob;

/// How long the code outside a library's functions may run.
const MAX_LOAD_TIME: Duration = Duration::from_millis(500);

pub fn call<const IS_READ_ONLY: bool>(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let mut functions = context.engine.scripts.functions(context.db.config());
    let function = functions.find(args.bytes()?).ok_or(Error::new("ERR Function not found"))?;
    let (keys, arguments) = super::inputs(args, Error::new("ERR Bad number of keys provided"))?;
    let memory_limit = context.db.config().script_memory_limit;
    let call = Call { kind: Kind::Function, name: function.name.as_bytes(), keys, arguments, memory_limit };
    let invocation = Invocation { request: args.request(), call, flags: function.flags, is_read_only: IS_READ_ONLY };
    context.run_script(&invocation, |host| functions.run(&function, &invocation.call, host, reply))
}

pub fn load(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (source, options) = args.rest().split_last().expect("the arity asks for the code");
    if let Some(unknown) = options.iter().find(|option| !option.eq_ignore_ascii_case(b"replace")) {
        return Err(Error::join(&[b"ERR Unknown option given: ", unknown]));
    }
    let (name, _) = read_metadata(source)?;
    change(context, args, |functions, loader| {
        if options.is_empty() && functions.contains(&name) {
            return Err(format!("ERR Library '{name}' already exists").into());
        }
        let library = loader.load(functions, source)?;
        functions.install(vec![library], Policy::Replace)
    })?;
    reply.bulk(name);
    Ok(())
}

pub fn restore(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let payload = args.bytes()?;
    let policy = match args.keyword().as_deref() {
        _ if !args.is_done() => return Err(args.bad_subcommand_syntax()),
        None | Some(b"APPEND") => Policy::Append,
        Some(b"REPLACE") => Policy::Replace,
        Some(b"FLUSH") => Policy::Flush,
        _ => {
            return Err(Error::new("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE."));
        }
    };
    let payload = payload::verify(payload).ok_or(Error::new("ERR DUMP payload version or checksum are wrong"))?;
    let sources = payload.libraries().ok_or(Error::new("ERR given type is not a function"))?;
    change(context, args, |functions, loader| {
        let libraries = sources.iter().map(|source| loader.load(functions, source)).collect::<Result<_>>()?;
        functions.install(libraries, policy)
    })?;
    reply.ok();
    Ok(())
}

pub fn delete(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let name = args.bytes()?;
    change(context, args, |functions, _| {
        functions.delete(name).then_some(()).ok_or(Error::new("ERR Library not found"))
    })?;
    reply.ok();
    Ok(())
}

pub fn flush(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    if args.len() > 1 {
        return Err(args.bad_subcommand_syntax());
    }
    super::check_flush_mode(args, Error::new("ERR FUNCTION FLUSH only supports SYNC|ASYNC option"))?;
    let figures = context.engine.scripts.figures();
    discard(figures.library_bytes + figures.function_heap, context.engine.scripts.flush_functions());
    context.db.log(args.request());
    reply.ok();
    Ok(())
}

/// Logs the request if it succeeds.
fn change(
    context: &mut Context,
    args: &Args,
    edit: impl FnOnce(&mut Functions, &mut Loader) -> Result<()>,
) -> Result<()> {
    let (engine, config) = (context.engine, context.db.config());
    let memory_limit = (!context.db.is_replaying()).then_some(config.script_memory_limit);
    let mut loader = Loader { engine, memory_limit, started: None, is_late: false };
    engine.scripts.change_functions(config, |functions| edit(functions, &mut loader))?;
    context.db.log(args.request());
    Ok(())
}

struct Loader<'e> {
    engine: &'e Engine,
    /// A library that is in the log has been loaded before, so it has no limits.
    memory_limit: Option<usize>,
    started: Option<Time>,
    is_late: bool,
}

impl Loader<'_> {
    fn load(&mut self, functions: &mut Functions, source: &[u8]) -> Result<Library> {
        let limit = self.memory_limit.unwrap_or(usize::MAX);
        functions.load(source, self, limit)
    }
}

impl Host for Loader<'_> {
    fn poll(&mut self) -> Result<()> {
        let now = self.engine.now();
        self.is_late |= self.memory_limit.is_some() && self.started.get_or_insert(now).until(now) > MAX_LOAD_TIME;
        if self.is_late { Err(Error::new("ERR FUNCTION LOAD timeout")) } else { Ok(()) }
    }
}

pub fn dump(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    reply.bulk(payload::dump_libraries(&context.engine.scripts.library_sources(), context.db.config()));
    Ok(())
}

pub fn list(context: &mut Context, args: &mut Args, reply: &mut Reply) -> Result<()> {
    let (mut with_code, mut pattern) = (false, None);
    while let Some(option) = args.keyword() {
        match &*option {
            b"WITHCODE" if !with_code => with_code = true,
            b"LIBRARYNAME" if pattern.is_none() => {
                pattern = Some(args.next().ok_or(Error::new("ERR library name argument was not given"))?);
            }
            _ => return Err(Error::join(&[b"ERR Unknown argument ", option.as_sent])),
        }
    }
    let pattern = check_pattern(pattern.unwrap_or(b"*"))?;
    let functions = context.engine.scripts.functions(context.db.config());
    let is_wanted = |library: &&Library| glob::matches_ignore_case(pattern, library.name.as_bytes());
    reply.counted(Reply::array, |reply| {
        functions.libraries().filter(is_wanted).map(|library| describe(library, with_code, reply)).count()
    });
    Ok(())
}

fn describe(library: &Library, with_code: bool, reply: &mut Reply) {
    reply.map(3 + usize::from(with_code));
    reply.field("library_name").bulk(&library.name);
    reply.field("engine").bulk("LUA");
    reply.field("functions").array(library.functions.len());
    for function in &library.functions {
        reply.map(3);
        reply.field("name").bulk(&function.name);
        reply.field("description").bulk_or_null(function.description.as_ref());
        reply.field("flags").set(function.flags.names().count());
        function.flags.names().for_each(|flag| reply.status(flag));
    }
    if with_code {
        reply.field("library_code").bulk(&library.source);
    }
}

pub fn stats(context: &mut Context, _: &mut Args, reply: &mut Reply) -> Result<()> {
    let engine = context.engine;
    reply.map(2);
    reply.field("running_script");
    let running = engine.busy.inspect(|run| {
        if run.kind == Kind::Script {
            return Err(run.refusal());
        }
        reply.map(3);
        reply.field("name").bulk(&run.name);
        reply.field("command").bulks(run.request.iter());
        reply.field("duration_ms").count(run.started.until(engine.now()).as_millis() as usize);
        Ok(())
    });
    if running.transpose()?.is_none() {
        reply.null();
    }
    let figures = engine.scripts.figures();
    reply.field("engines").map(1);
    reply.field("LUA").map(2);
    reply.field("libraries_count").count(figures.libraries);
    reply.field("functions_count").count(figures.functions);
    Ok(())
}
