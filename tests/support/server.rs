//! A server process with redis-server's command line, on a free loopback port in a scratch directory.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::Client;

const LOG: &str = "server.log";
const PATIENCE: Duration = Duration::from_secs(60);

/// Dropping it kills the process and removes the directory.
pub struct Server {
    pub port: u16,
    pub process: Child,
    dir: Arc<TempDir>,
}

impl Server {
    /// The keybell that cargo built, unless the environment variable `KEYBELL` names another.
    pub fn keybell_binary() -> PathBuf {
        std::env::var_os("KEYBELL").map_or_else(|| env!("CARGO_BIN_EXE_keybell").into(), PathBuf::from)
    }

    /// keybell with these arguments and no others.
    pub fn tool(args: &[&str]) -> Command {
        let mut command = Command::new(path::absolute(Self::keybell_binary()).expect("a path"));
        command.args(args);
        command
    }

    pub fn keybell(args: &[&str]) -> Self {
        Self::start(Self::keybell_binary(), args)
    }

    /// `args` come first on the command line, so they may begin with a configuration file.
    pub fn start(binary: impl AsRef<Path>, args: &[impl AsRef<OsStr>]) -> Self {
        let binary = binary.as_ref();
        Self::try_start(binary, args).unwrap_or_else(|log| panic!("{} did not start:\n{log}", binary.display()))
    }

    /// Fails with the server's log.
    pub fn try_start(binary: &Path, args: &[impl AsRef<OsStr>]) -> Result<Self, String> {
        Self::try_start_in(&scratch_dir(), binary, args)
    }

    /// As `try_start`, in a directory that may hold data.
    pub fn try_start_in(dir: &Arc<TempDir>, binary: &Path, args: &[impl AsRef<OsStr>]) -> Result<Self, String> {
        let mut retries = 5;
        loop {
            match Self::spawn(Arc::clone(dir), binary, args, free_port()).ready() {
                // Another process can take the port between our probe and the server's bind.
                Err(log) if log.contains("already in use") && retries > 0 => retries -= 1,
                outcome => return outcome,
            }
        }
    }

    /// Ends the process with SIGKILL, and leaves its directory.
    pub fn kill(self) -> Arc<TempDir> {
        Arc::clone(&self.dir)
    }

    /// Kills the server, and starts `binary` on what it left.
    pub fn restart(self, binary: impl AsRef<Path>, args: &[&str]) -> Self {
        Self::try_start_in(&self.kill(), binary.as_ref(), args).unwrap_or_else(|log| panic!("no restart:\n{log}"))
    }

    /// As `restart`, on the same port.
    pub fn restart_in_place(self, binary: impl AsRef<Path>, args: &[&str]) -> Self {
        let port = self.port;
        Self::spawn(self.kill(), binary.as_ref(), args, port).ready().unwrap_or_else(|log| panic!("no restart:\n{log}"))
    }

    /// Sends a signal such as `STOP`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().expect("run the shell").success());
    }

    pub fn client(&self) -> Client {
        Client::connect(self.port)
    }

    /// Sets `tls-port` or the like to a free port.
    pub fn open_port(&self, setting: &str) -> u16 {
        let mut client = self.client();
        // Another process can take a port between our probe and the server's bind.
        let mut ports = std::iter::repeat_with(free_port).take(5);
        let port = ports.find(|port| !client.run(&format!("CONFIG SET {setting} {port}")).is_error());
        port.unwrap_or_else(|| panic!("cannot set {setting}:\n{}", self.log()))
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// All that the server has written to its standard output and error.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir().join(LOG)).expect("read the log")).into_owned()
    }

    fn spawn(dir: Arc<TempDir>, binary: &Path, args: &[impl AsRef<OsStr>], port: u16) -> Self {
        // A bare name is left for the search of PATH; any other must survive the change of directory.
        let binary = if binary.is_file() { path::absolute(binary).expect("a path") } else { binary.to_owned() };
        let log = File::create(dir.path().join(LOG)).expect("create the log");
        let process = Command::new(&binary)
            .args(args)
            .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--dir"])
            .arg(dir.path())
            .current_dir(dir.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("share the log"))
            .stderr(log)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {}: {error}", binary.display()));
        Self { port, process, dir }
    }

    /// Goes by the log and not by the port, where somebody else's server might answer.
    fn ready(mut self) -> Result<Self, String> {
        let started = Instant::now();
        while !["Ready to accept connections", "Sentinel ID is"].iter().any(|line| self.log().contains(line)) {
            if self.process.try_wait().expect("poll the server").is_some() || started.elapsed() > PATIENCE {
                return Err(self.log());
            }
            thread::sleep(Duration::from_millis(5));
        }
        Ok(self)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Both fail only if the process is already gone.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn scratch_dir() -> Arc<TempDir> {
    Arc::new(TempDir::new().expect("make a scratch directory"))
}

/// From below the range that the system hands out by itself, so that it stays free while its server is down.
pub fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..32_000)).take(1000);
    ports.find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()).expect("find a free port")
}

/// Polls for something that another process brings about.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}
