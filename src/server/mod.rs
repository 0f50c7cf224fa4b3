//! The process: threads, sockets, signals and the real clock.

mod busy;
mod chores;
mod connection;
mod dial;
mod keeper;
mod limits;
mod listen;
mod logging;
pub mod metrics;
mod migrate;
mod ownership;
mod release;
mod replication;
mod service;
mod sockets;
mod strangers;
mod timers;
mod tls;
mod tools;

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch::Receiver;
use tracing::{error, info, warn};

use self::service::{Daemon, PidFile};
pub use self::tools::main;
use crate::clock::Time;
use crate::commands;
use crate::config::{Config, Origin};
use crate::engine::Engine;
use crate::persistence::Keeper;
use crate::storage::{Shutdown, SystemDisk};

/// Serves until SHUTDOWN, SIGTERM or SIGINT.
fn run(config: Config) -> Result<()> {
    abort_on_panic();
    let (log_level, logs_errors) = (logging::start(&config)?, logging::is_apart_from_errors(&config));
    let daemon = Daemon::fork(&config)?;
    serve(config, log_level, daemon).inspect_err(|error| {
        if logs_errors {
            error!("Cannot start: {error:#}");
        }
    })
}

fn serve(mut config: Config, log_level: logging::LevelHandle, daemon: Option<Daemon>) -> Result<()> {
    info!("keybell {} is starting, and answers as Redis {}", crate::VERSION, crate::REDIS_VERSION);
    std::env::set_current_dir(&config.dir).with_context(|| format!("cannot use the directory {:?}", config.dir))?;
    ownership::check(&config)?;
    config.load_tls().context("cannot set up TLS")?;
    limits::make_room_for_clients(&mut config);
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
    let workers = NonZero::new(config.workers).map_or_else(cores, NonZero::get);
    let table = commands::TABLE.renamed(&config.rename_command)?;
    // The expiry thread and the keeper enter the keyspace too. On one core they could only take turns anyway.
    let threads = if workers == 1 && cores() == 1 { 1 } else { workers + 2 };
    let engine = Arc::new(Engine::new(config, table, threads, Time::now));
    engine.load_users()?;
    engine.busy.step_aside.get_or_init(|| busy::step_aside);
    let has_own_password = engine.config().sources.origin("requirepass") == Some(&Origin::Environment);
    ensure!(
        !has_own_password || !engine.acl.users().default_user().takes_any_password,
        "the password from the environment would be ignored: remove the line that gives the default user `nopass`"
    );
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .thread_stack_size(crate::script::STACK_SIZE)
        .on_thread_park(crate::memory::join_release)
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        // Passing `ulimit -f` is then a failed write, like a full disk, and not the end of the process.
        let _file_too_large = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
        // Log rotation scripts send it, and a closing terminal does.
        let _hang_up = signal(SignalKind::hangup())?;
        let keeper = Keeper::new(Arc::clone(&engine), Arc::new(SystemDisk))?;
        let _listeners = listen::start(&engine)?;
        let _pid_file = PidFile::write(&engine.config());
        let mut failure = keeper::start(Arc::clone(&engine), keeper)?;
        release::start()?;
        replication::start(&engine)?;
        chores::start(&engine)?;
        tokio::spawn(logging::follow(log_level, engine.config_changes()));
        tokio::spawn(follow_dir(engine.config_changes(), engine.config().dir.clone()));
        if let Some(daemon) = daemon {
            tokio::spawn(daemon.detach_once_answering(Arc::clone(&engine)));
        }
        loop {
            let (name, options) = tokio::select! {
                _ = terminate.recv() => ("SIGTERM", engine.config().shutdown_on_sigterm.clone()),
                _ = interrupt.recv() => ("SIGINT", engine.config().shutdown_on_sigint.clone()),
                Some(error) = failure.recv() => return Err(ownership::advise(error, &engine.config().dir)),
                () = engine.stopped() => return Ok(()),
            };
            info!("Received {name}");
            drop(engine.shut_down(Shutdown::with_options(&options)));
        }
    })?;
    service::notify(&engine.config(), NotifyState::Stopping);
    if engine.busy.inspect(|_| ()).is_some() {
        // SHUTDOWN NOSAVE does not wait for a script, none of whose writes have been logged.
        engine.log.sync();
        runtime.shutdown_background();
    } else {
        // A script that does not count as busy yet may never give its worker back.
        runtime.shutdown_timeout(Duration::from_secs(2));
    }
    info!("keybell has stopped");
    // The system frees the data faster than we could.
    std::mem::forget(engine);
    Ok(())
}

/// After a broken invariant, no other thread may go on to serve or store the data.
fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}

/// Keeps the working directory at `dir`. It lags a moment, so data files are named from `dir` itself.
async fn follow_dir(mut config: Receiver<Arc<Config>>, mut current: PathBuf) {
    while let Ok(dir) = config.wait_for(|config| config.dir != current).await.map(|config| config.dir.clone()) {
        if let Err(error) = std::env::set_current_dir(&dir) {
            warn!(?dir, %error, "Cannot change the working directory");
        }
        current = dir;
    }
}
