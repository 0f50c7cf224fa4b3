//! Real clients, each run against the reference and against keybell with the same expectations.

mod examples;
mod libraries;
pub mod process;
mod tools;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::program;
use crate::support::{Client, Reply, Server};
use process::Process;

const PASSWORD: &str = "open-sesame";
const EXPIRY_EVENTS: &[&str] = &["--notify-keyspace-events", "Ex"];

/// A server with a password, and the test's own connection to it.
struct Target {
    server: Server,
    client: Client,
}

impl Target {
    fn new(binary: &Path, settings: &[&str]) -> Self {
        // Shown when a test fails, to tell whose fault it is.
        println!("against {}", binary.display());
        let server = Server::start(binary, &[settings, &["--requirepass", PASSWORD]].concat());
        let mut client = server.client();
        assert_eq!(client.call(&["AUTH", PASSWORD]), Reply::ok());
        Self { server, client }
    }

    fn keybell(settings: &[&str]) -> Self {
        Self::new(&Server::keybell_binary(), settings)
    }

    /// The reference, then keybell.
    fn both(settings: &[&str]) -> impl Iterator<Item = Self> {
        [program("REDIS"), Server::keybell_binary()].into_iter().map(|binary| Self::new(&binary, settings))
    }

    /// Starts a program that finds the server through `REDIS_URL`.
    fn start(&self, command: &mut Command) -> Process {
        Process::start(command.env("REDIS_URL", self.url()))
    }

    fn url(&self) -> String {
        format!("redis://:{PASSWORD}@127.0.0.1:{}", self.server.port)
    }

    /// Runs a command that must not fail.
    #[track_caller]
    fn run(&mut self, command: &str) -> Reply {
        let reply = self.client.run(command);
        assert!(!reply.is_error(), "{command}: {reply:?}");
        reply
    }
}

/// Checks that a program ends well on both servers, and prints exactly these lines.
fn assert_prints(mut command: Command, settings: &[&str], lines: &[&str]) {
    for target in Target::both(settings) {
        assert_eq!(target.start(&mut command).finish(), lines);
    }
}

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Runs a file of the project with the interpreter that an environment variable names.
fn script(interpreter: &str, path: &str) -> Command {
    let mut command = Command::new(program(interpreter));
    command.arg(in_project(path));
    command
}

/// Runs a class that `.ci/clients` has compiled.
fn java(module: &str, class: &str) -> Command {
    let mut command = Command::new(program("JAVA"));
    // These halve the cost of a short run.
    command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]);
    command.current_dir(in_project(module).join("target"));
    command.args(["-cp", "classes:dependency/*", &format!("example.{class}")]);
    command
}
