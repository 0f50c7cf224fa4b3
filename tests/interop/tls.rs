//! TLS with OpenSSL on the other side, and certificates as its command makes them.

use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::program;
use crate::support::{Reply, Server};

/// `ca` and `other` are authorities with one name. `server`, `client` and `lapsed` are signed by `ca`, and `forged`
/// by `other`, all in version 1, which is what OpenSSL 3.0 writes when it is given no extensions.
const CERTIFICATES: &str = "
    key='-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'
    sign() { openssl req -new $4 -keyout $1.key -subj /CN=$1 | openssl x509 -req -CA $2.crt -CAkey $2.key -days $3 -out $1.crt; }
    openssl req -x509 -nodes -newkey rsa:2048 -keyout ca.key -subj /CN=Authority -out ca.crt
    openssl req -x509 -nodes -newkey rsa:2048 -keyout other.key -subj /CN=Authority -out other.crt
    sign server ca 9 '-nodes -newkey rsa:2048'
    sign client ca 9 \"$key\"
    sign lapsed ca -1 \"$key\"
    sign forged other 9 \"$key\"
    openssl x509 -text -in client.crt | grep 'Version: 1'
    mkdir trusted && cp ca.crt trusted && openssl rehash trusted && cp other.crt trusted";

fn certificates() -> TempDir {
    let dir = TempDir::new().unwrap();
    let output = Command::new("sh").args(["-ec", CERTIFICATES]).current_dir(&dir).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    dir
}

/// `@` in the settings stands for the directory of the certificates.
fn start(binary: &Path, dir: &TempDir, name: &str, settings: &str) -> (Server, u16) {
    let settings = format!("--tls-cert-file @/{name}.crt --tls-key-file @/{name}.key {settings}");
    let settings: Vec<_> = settings.split(' ').map(|word| word.replace('@', dir.path().to_str().unwrap())).collect();
    let server = Server::start(binary, &settings);
    let port = server.open_port("tls-port");
    (server, port)
}

fn redis_cli_is_served(dir: &TempDir, port: u16, identity: Option<&str>) -> bool {
    let mut command = Command::new(program("REDIS_BIN").join("redis-cli"));
    command.current_dir(dir).args(["--tls", "--cacert", "ca.crt", "-p", &port.to_string()]);
    if let Some(name) = identity {
        command.args(["--cert", &format!("{name}.crt"), "--key", &format!("{name}.key")]);
    }
    command.arg("PING").stdin(Stdio::null()).output().unwrap().stdout == b"PONG\n"
}

#[test]
fn redis_cli_is_let_in_or_kept_out_as_by_the_reference() {
    let dir = certificates();
    let identities = [Some("client"), Some("server"), None, Some("forged"), Some("lapsed"), Some("other")];
    for binary in [Server::keybell_binary(), program("REDIS")] {
        for (name, settings, expected) in [
            ("server", "--tls-ca-cert-file @/ca.crt", [true, true, false, false, false, false]),
            ("server", "--tls-ca-cert-dir @/trusted --tls-protocols TLSv1.2", [true, true, false, false, false, false]),
            (
                "server",
                "--tls-ca-cert-file @/ca.crt --tls-auth-clients optional",
                [true, true, true, false, false, false],
            ),
            ("server", "--tls-auth-clients no", [true; 6]),
            // Self-signed certificates on both sides.
            ("ca", "--tls-ca-cert-file @/other.crt", [false, false, false, true, false, true]),
        ] {
            let (_server, port) = start(&binary, &dir, name, settings);
            let served = identities.map(|identity| redis_cli_is_served(&dir, port, identity));
            assert_eq!(served, expected, "{binary:?} {settings}");
        }
    }
}

#[test]
fn keys_migrate_over_tls_to_the_reference_and_back() {
    let dir = certificates();
    for version in ["TLSv1.2", "TLSv1.3"] {
        let settings = format!("--tls-ca-cert-file @/ca.crt --tls-cluster yes --tls-protocols {version}");
        let [(keybell, keybell_port), (redis, redis_port)] =
            [Server::keybell_binary(), program("REDIS")].map(|binary| start(&binary, &dir, "server", &settings));
        keybell.client().run("SET k v");
        assert_eq!(keybell.client().run(&format!("MIGRATE 127.0.0.1 {redis_port} k 0 60000")), Reply::ok());
        assert_eq!(redis.client().run(&format!("MIGRATE 127.0.0.1 {keybell_port} k 0 60000")), Reply::ok());
        assert_eq!(keybell.client().run("GET k"), Reply::bulk("v"));
    }
}
