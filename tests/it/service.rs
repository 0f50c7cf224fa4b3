//! The server as a service: ports, the background, logs, systemd, the environment and the tools.

use std::fs;
use std::net::TcpListener;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::support::{Client, Reply, Server, wait_until};

/// A server on the socket `k.sock` of a directory, so that no port need be found.
fn in_dir(dir: &Path, settings: &[&str]) -> Command {
    let mut command = Server::tool(&[settings, &["--port", "0", "--unixsocket", "k.sock"]].concat());
    command.current_dir(dir);
    command
}

/// Kills a server that a failed test would leave behind.
struct Running(Pid);

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = kill(self.0, Signal::SIGKILL);
        }
    }
}

/// Runs a server in the foreground while a client works with it, and gives its output.
fn session(dir: &Path, command: &mut Command, work: impl FnOnce(&mut Client<UnixStream>)) -> Output {
    let process = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let running = Running(Pid::from_raw(process.id() as i32));
    wait_until("it listens", || UnixStream::connect(dir.join("k.sock")).is_ok());
    work(&mut Client::over(UnixStream::connect(dir.join("k.sock")).unwrap()));
    kill(running.0, Signal::SIGTERM).unwrap();
    process.wait_with_output().unwrap()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

#[test]
fn the_port_and_addresses_change_at_run_time_or_stay_as_they_were() {
    let server = Server::keybell(&[]);
    let (mut veteran, port) = (server.client(), server.open_port("port"));
    assert_eq!(veteran.run("SET k v"), Reply::ok());
    assert_eq!(veteran.run("CONFIG SET bind localhost"), Reply::ok());
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let refusal = veteran.run(&format!("CONFIG SET timeout 9 port {}", taken.local_addr().unwrap().port())).text();
    assert!(refusal.contains("'port') - Unable to listen on this port"), "{refusal}");
    assert_eq!(veteran.run("CONFIG GET timeout"), Reply::Array(vec![Reply::bulk("timeout"), Reply::bulk("0")]));
    assert_eq!(Client::connect(port).run("GET k"), Reply::bulk("v"));
}

#[test]
fn a_daemon_is_listening_when_its_starter_ends_and_its_log_can_be_rotated() {
    let dir = TempDir::new().unwrap();
    let (pidfile, log) = (dir.path().join("k.pid"), dir.path().join("k.log"));
    let start =
        || in_dir(dir.path(), &["--daemonize", "yes", "--pidfile", "k.pid", "--logfile", "k.log"]).output().unwrap();
    let first = start();
    let pid = || Pid::from_raw(fs::read_to_string(&pidfile).unwrap().trim().parse().unwrap());
    let daemon = Running(pid());
    assert!(first.status.success() && first.stdout.is_empty());
    let mut client = Client::over(UnixStream::connect(dir.path().join("k.sock")).unwrap());
    assert_eq!(client.figure("process_id"), daemon.0.as_raw() as usize);

    let second = start();
    assert!(!second.status.success() && text(&second.stderr).contains("another keybell is using"));
    assert!(fs::read_to_string(&log).unwrap().contains("another keybell is using") && pid() == daemon.0);

    fs::rename(&log, dir.path().join("k.log.1")).unwrap();
    kill(daemon.0, Signal::SIGHUP).unwrap();
    assert_eq!(client.run("PING").text(), "PONG");
    kill(daemon.0, Signal::SIGTERM).unwrap();
    wait_until("it has stopped", || fs::read_to_string(&log).is_ok_and(|log| log.contains("keybell has stopped")));
    assert!(!pidfile.exists());
}

#[test]
fn under_systemd_it_stays_in_the_foreground_and_reports_its_state() {
    let dir = TempDir::new().unwrap();
    let systemd = UnixDatagram::bind(dir.path().join("notify")).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let news = || {
        let mut message = [0; 64];
        let length = systemd.recv(&mut message).unwrap();
        text(&message[..length])
    };
    let mut command = in_dir(dir.path(), &["--supervised", "auto", "--daemonize", "yes"]);
    command.env("NOTIFY_SOCKET", dir.path().join("notify"));
    let output = session(dir.path(), &mut command, |_| assert_eq!(news(), "READY=1\n"));
    assert_eq!(news(), "STOPPING=1\n");
    assert!(output.status.success() && text(&output.stdout).contains("keybell has stopped"));
}

#[test]
fn each_line_of_a_json_log_is_an_object() {
    let server = Server::keybell(&["--log-format", "json"]);
    let lines: Vec<serde_json::Value> = server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let ready = lines.iter().find(|line| line["message"] == "Ready to accept connections tcp").unwrap();
    assert!(ready["level"] == "INFO" && ready["port"] == server.port && ready["timestamp"].is_string(), "{ready}");
}

#[test]
fn a_password_from_the_environment_overrides_the_file_and_is_not_written_to_it() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("secret"), "from a file\n").unwrap();
    for (variable, value, password) in
        [("KEYBELL_PASSWORD", "--as given", "--as given"), ("KEYBELL_PASSWORD_FILE", "secret", "from a file")]
    {
        fs::write(dir.path().join("redis.conf"), "requirepass old\n").unwrap();
        session(dir.path(), in_dir(dir.path(), &["redis.conf"]).env(variable, value), |client| {
            assert!(client.run("AUTH old").is_error());
            assert_eq!(client.call(&["AUTH", password]), Reply::ok());
            assert_eq!(client.run("CONFIG REWRITE"), Reply::ok());
            let ping = Server::tool(&["ping", "-s", "k.sock"]).current_dir(&dir).env(variable, value).output();
            assert_eq!(text(&ping.unwrap().stdout), "PONG\n");
        });
        assert!(!fs::read_to_string(dir.path().join("redis.conf")).unwrap().contains(password));
    }
    let overruled = in_dir(dir.path(), &["--user", "default", "on", "nopass"]).env("KEYBELL_PASSWORD", "p").output();
    assert!(text(&overruled.unwrap().stderr).contains("would be ignored"));
    fs::write(dir.path().join("secret"), "\n").unwrap();
    for (file, cause) in [("secret", "is empty"), ("absent", "cannot read")] {
        let output = in_dir(dir.path(), &[]).env("KEYBELL_PASSWORD_FILE", file).output().unwrap();
        assert!(!output.status.success() && text(&output.stderr).contains(cause));
    }
}

#[test]
fn ping_fails_for_a_wrong_password_that_was_asked_for_and_for_silence() {
    let server = Server::keybell(&["--requirepass", "right"]);
    let ping = |port: u16, args: &[&str]| {
        let output = Server::tool(&[&["ping", "--port", &port.to_string()], args].concat()).output().unwrap();
        (output.status.success(), text(&[output.stdout, output.stderr].concat()))
    };
    assert_eq!(ping(server.port, &["-a", "right"]), (true, "PONG\n".into()));
    assert!(matches!(ping(server.port, &[]), (true, words) if words.contains("password")));
    assert!(matches!(ping(server.port, &["-a", "wrong"]), (false, words) if words.contains("WRONGPASS")));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let outcome = ping(silent.local_addr().unwrap().port(), &["-h", "127.0.0.1", "--timeout", "1"]);
    assert_eq!(outcome, (false, "keybell: no answer in 1s\n".into()));
}

#[test]
fn completions_and_help_name_the_tools_and_the_settings() {
    for args in [&["completions", "bash"][..], &["completions", "zsh"], &["completions", "fish"], &["--help"]] {
        let output = Server::tool(args).output().unwrap();
        let script = text(&output.stdout);
        assert!(output.status.success() && ["ping", "check", "tls-port"].iter().all(|word| script.contains(word)));
    }
    assert!(text(&Server::tool(&["check", "--help"]).output().unwrap().stdout).contains("--repair"));
    assert!(text(&Server::tool(&["ping", "--help"]).output().unwrap().stdout).contains("-h, --host"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_replica_connects_from_its_source_address() {
    let primary = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = primary.local_addr().unwrap().port().to_string();
    let _replica = Server::keybell(&["--bind-source-addr", "127.0.0.2", "--replicaof", "127.0.0.1", &port]);
    assert_eq!(primary.accept().unwrap().1.ip().to_string(), "127.0.0.2");
}

#[test]
fn the_images_entry_point_takes_the_arguments_that_redis_takes() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("my.conf"), "maxmemory 7\n").unwrap();
    let (scripts, binary) = (concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/image"), Server::tool(&[]));
    let programs = Path::new(binary.get_program()).parent().unwrap();
    for args in [&["--maxmemory", "7"][..], &["my.conf"], &["redis-server", "my.conf"], &["keybell", "my.conf"]] {
        let mut command = Command::new("sh");
        command.arg(format!("{scripts}/docker-entrypoint.sh")).args(args).args([
            "--port",
            "0",
            "--unixsocket",
            "k.sock",
        ]);
        command.current_dir(&dir).env("PATH", format!("{scripts}:{}:/usr/bin:/bin", programs.display()));
        // The signal reaches the server only if each script has given its process up.
        let output = session(dir.path(), &mut command, |client| assert_eq!(client.figure("maxmemory"), 7));
        assert!(output.status.success(), "{args:?}");
    }
}
