//! `keybell ping`: a health check that needs no other program.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::{ArgMatches, Command, arg, value_parser};

use super::target::{self, Address, Target};
use crate::config::{self, Config};

pub fn command() -> Command {
    target::with_long_help(Command::new("ping"))
        .about("Succeed if a server is ready for commands")
        .args(Target::args())
        .args([
            arg!(--timeout <SECONDS> "How long to wait").value_parser(value_parser!(u64).range(1..)).default_value("5"),
            arg!([SETTINGS]... "The server's own arguments, to find its address and certificates from")
                .value_parser(value_parser!(OsString))
                .conflicts_with_all(Target::args().map(|arg| arg.get_id().clone()))
                .last(true),
        ])
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let mut target = match matches.get_many::<OsString>("SETTINGS") {
        Some(settings) => {
            local_server(config::from_command_line(["keybell".into()].into_iter().chain(settings.cloned()))?)?
        }
        None => Target::from_matches(matches)?,
    };
    let must_log_in = matches.contains_id("password") || matches.contains_id("user");
    let patience = Duration::from_secs(*matches.get_one("timeout").expect("a default"));
    let ping = async {
        let mut stream = target.open().await;
        // A password from the settings may have been changed since the start, and the server be none the worse.
        if stream.is_err() && !must_log_in && target.password.take().is_some() {
            stream = target.open().await;
        }
        target::call(&mut stream?, &[b"PING"]).await
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let reply = runtime.block_on(async { tokio::time::timeout(patience, ping).await });
    // Looking up a name may still be under way.
    runtime.shutdown_background();
    match reply.map_err(|_| anyhow!("no answer in {patience:?}"))?? {
        reply if reply == "+PONG" => println!("PONG"),
        reply if reply.starts_with("-NOAUTH") => {
            println!("The server is up, and wants a password that ping was not given")
        }
        reply => bail!("{}", reply.trim_start_matches('-').escape_debug()),
    }
    Ok(())
}

/// The way in to a server that runs on this machine with these settings.
fn local_server(mut config: Config) -> Result<Target> {
    let host = config.bind.iter().min_by_key(|address| address.starts_with('-'));
    let host = host.map(|address| match address.trim_start_matches('-') {
        "*" | "0.0.0.0" => "127.0.0.1".to_owned(),
        "::*" | "::" => "::1".to_owned(),
        address => address.to_owned(),
    });
    let address = match host {
        _ if !config.unixsocket.is_empty() => Address::Unix(config.dir.join(&config.unixsocket)),
        Some(host) if config.port != 0 => Address::Tcp { host, port: config.port, tls: None },
        host => {
            let (host, port) = (host.context("the settings give no address")?, std::mem::take(&mut config.tls_port));
            // It must show its own certificate, whoever signed that.
            config.tls_ca_cert_file.clone_from(&config.tls_cert_file);
            config.tls_replication = true;
            config.load_tls()?;
            Address::Tcp { host, port, tls: config.tls }
        }
    };
    let password = Some(config.requirepass).filter(|password| !password.is_empty());
    Ok(Target { address, user: None, password })
}
