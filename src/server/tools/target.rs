//! The server that a tool talks to: the flags that name it, and logging in.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint, arg, value_parser};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::config::{self, Config, Tls};
use crate::protocol::encode_command;
use crate::server::dial::{Stream, connect};

const LONGEST_LINE: usize = 4096;

pub struct Target {
    pub address: Address,
    pub user: Option<String>,
    pub password: Option<Vec<u8>>,
}

pub enum Address {
    Tcp { host: String, port: u16, tls: Option<Tls> },
    Unix(PathBuf),
}

impl Target {
    /// As for redis-cli. `-h` is the host, so a tool that takes these needs [`with_long_help`].
    pub fn args() -> [Arg; 9] {
        let tls_file = |arg: Arg| arg.requires("tls").value_hint(ValueHint::FilePath);
        [
            arg!(-h --host <HOST> "The server's name or address").default_value("127.0.0.1"),
            arg!(-p --port <PORT> "Its port").value_parser(value_parser!(u16)).default_value("6379"),
            arg!(-s --socket <PATH> "Its Unix socket, in place of host and port")
                .value_parser(value_parser!(PathBuf))
                .conflicts_with("tls"),
            arg!(--user <NAME> "The user to log in as"),
            arg!(-a --password <PASSWORD> "The password [default: from KEYBELL_PASSWORD or KEYBELL_PASSWORD_FILE]")
                .value_parser(value_parser!(OsString))
                .alias("pass")
                .allow_hyphen_values(true),
            arg!(--tls "Use TLS").requires("cacert"),
            tls_file(arg!(--cacert <FILE> "The authorities that may have signed the server's certificate")),
            tls_file(arg!(--cert <FILE> "A certificate to show")).requires("key"),
            tls_file(arg!(--key <FILE> "Its private key")).requires("cert"),
        ]
        .map(|arg| arg.help_heading("Connection"))
    }

    /// Reads what [`Target::args`] matched.
    pub fn from_matches(matches: &ArgMatches) -> Result<Target> {
        let text = |name| matches.get_one::<String>(name).cloned();
        let [tls_ca_cert_file, tls_cert_file, tls_key_file] =
            ["cacert", "cert", "key"].map(|name| text(name).unwrap_or_default());
        let tls_replication = matches.get_flag("tls");
        let mut config = Config { tls_replication, tls_ca_cert_file, tls_cert_file, tls_key_file, ..Config::default() };
        config.load_tls()?;
        let (host, port) = (text("host").expect("a default"), *matches.get_one("port").expect("a default"));
        let tcp = Address::Tcp { host, port, tls: config.tls };
        let password = match matches.get_one::<OsString>("password") {
            Some(password) => Some(password.clone().into_vec()),
            None => config::password_from_environment()?,
        };
        Ok(Target {
            address: matches.get_one("socket").cloned().map_or(tcp, Address::Unix),
            user: text("user"),
            password,
        })
    }

    /// Connects and logs in.
    pub async fn open(&self) -> Result<Stream> {
        let mut stream = match &self.address {
            Address::Tcp { host, port, tls } => {
                connect(host, *port, tls.as_ref()).await.with_context(|| format!("cannot reach {host}, port {port}"))?
            }
            Address::Unix(path) => {
                Box::new(UnixStream::connect(path).await.with_context(|| format!("cannot reach {path:?}"))?)
            }
        };
        if self.user.is_some() || self.password.is_some() {
            let user = self.user.as_deref().unwrap_or("default").as_bytes();
            let reply = call(&mut stream, &[b"AUTH", user, self.password.as_deref().unwrap_or_default()]).await?;
            ensure!(reply == "+OK", "cannot log in: {}", reply.trim_start_matches('-'));
        }
        Ok(stream)
    }
}

pub fn with_long_help(command: Command) -> Command {
    command.disable_help_flag(true).arg(arg!(--help "Print help").action(ArgAction::Help))
}

pub async fn send(stream: &mut Stream, words: &[&[u8]]) -> io::Result<()> {
    let mut request = Vec::new();
    encode_command(&mut request, words.iter().copied());
    stream.write_all(&request).await?;
    stream.flush().await
}

/// Runs a command whose reply is one line, which comes back with its type mark. Nothing beyond it is read.
pub async fn call(stream: &mut Stream, words: &[&[u8]]) -> Result<String> {
    send(stream, words).await?;
    let mut line = Vec::new();
    while line.len() < LONGEST_LINE {
        line.push(stream.read_u8().await.context("the server did not answer")?);
        if let Some(line) = line.strip_suffix(b"\r\n") {
            return Ok(String::from_utf8_lossy(line).into());
        }
    }
    bail!("the server does not speak Redis's protocol")
}
