//! Being a service: `daemonize`, `pidfile` and `supervised`.

use std::fs::{self, File};
use std::io::{self, PipeWriter, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::{env, process};

use anyhow::{Context, Result};
use nix::sys::wait::waitpid;
use nix::unistd::{self, ForkResult};
use sd_notify::NotifyState;
use tracing::{info, warn};

use super::listen;
use crate::config::{Config, Supervised};
use crate::engine::Engine;

/// A server in the background, whose starter still waits to hear how the start went.
pub struct Daemon {
    starter: PipeWriter,
}

impl Daemon {
    /// If the settings ask for it, goes on in a child process. It must come before any thread is started.
    pub fn fork(config: &Config) -> Result<Option<Daemon>> {
        if !config.daemonize {
            return Ok(None);
        } else if is_supervised(config) || process::id() == 1 {
            info!("Staying in the foreground, where the service manager or container expects the server");
            return Ok(None);
        }
        let (mut news, starter) = io::pipe()?;
        #[allow(unsafe_code)]
        // SAFETY: the process has one thread, so the child inherits no lock or half-done work of another.
        let side = unsafe { unistd::fork() };
        if let ForkResult::Parent { child } = side.context("cannot go into the background")? {
            drop(starter);
            let has_failed = news.read_exact(&mut [0]).is_err();
            if has_failed {
                // It says why on the standard error that we share, as it ends.
                waitpid(child, None)?;
            }
            process::exit(has_failed.into());
        }
        unistd::setsid()?;
        Ok(Some(Daemon { starter }))
    }

    /// Lets go of the terminal, and lets the starter end with success.
    pub async fn detach_once_answering(mut self, engine: Arc<Engine>) {
        listen::answering(&engine).await;
        if let Err(error) = close_standard_streams() {
            warn!(%error, "Cannot let go of the terminal");
        }
        // The starter may have been interrupted, which is no reason to stop.
        let _ = self.starter.write_all(&[1]);
    }
}

fn close_standard_streams() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    unistd::dup2_stdin(&null)?;
    unistd::dup2_stdout(&null)?;
    Ok(unistd::dup2_stderr(&null)?)
}

/// Dropping it removes the file.
pub struct PidFile(PathBuf);

impl PidFile {
    /// The stock redis.conf names a file that only root may write, so a failure does not stop the start.
    pub fn write(config: &Config) -> Option<PidFile> {
        let path = (!config.pidfile.is_empty()).then(|| config.dir.join(&config.pidfile))?;
        let outcome = fs::write(&path, format!("{}\n", process::id()));
        outcome.inspect_err(|error| warn!(?path, %error, "Cannot write the pid file")).ok().map(|()| PidFile(path))
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            warn!(%error, "Cannot remove the pid file");
        }
    }
}

/// Tells systemd, if it supervises the server.
pub fn notify(config: &Config, state: NotifyState) {
    if is_supervised(config)
        && let Err(error) = sd_notify::notify(&[state])
    {
        warn!(%error, "Cannot notify systemd");
    }
}

fn is_supervised(config: &Config) -> bool {
    config.supervised != Supervised::No && env::var_os("NOTIFY_SOCKET").is_some()
}
