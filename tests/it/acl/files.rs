//! Users in the ACL file and in the configuration file.

use std::fs;

use keybell::acl::{Dialect, Users};
use keybell::commands::TABLE;
use keybell::config::{Config, from_command_line};
use tempfile::TempDir;

use super::SESAME;
use crate::harness::Harness;
use crate::support::{Reply, Server};

struct Files(TempDir);

impl Files {
    fn with(files: &[(&str, &str)]) -> Files {
        let dir = Files(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| dir.write(name, text));
        dir
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `name` is a configuration file or an ACL file.
    fn config(&self, name: &str) -> Config {
        let flag = name.ends_with(".acl").then(|| "--aclfile".into());
        from_command_line(["keybell".into()].into_iter().chain(flag).chain([self.path(name)])).unwrap()
    }

    fn start(&self, name: &str) -> Harness {
        let mut server = Harness::with_config(1000, self.config(name));
        server.transcript("effects off");
        server
    }
}

fn users_in(config: &Config) -> Result<Vec<Vec<u8>>, String> {
    let users = Users::load(config, Dialect::new(&*TABLE, config), false).map_err(|error| format!("{error:#}"))?;
    Ok(users.iter().map(|user| user.line()).collect())
}

#[test]
fn the_acl_file_reads_the_same_however_it_was_saved() {
    let plain = "user ann on >it's#1 ~a (+get ~b)\nuser bob off\n";
    let files = Files::with(&[("users.acl", plain)]);
    let expected = users_in(&files.config("users.acl"));
    assert_eq!(expected.as_ref().map(Vec::len), Ok(3));
    let utf16 = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let typed = "\u{feff}# who\r\n\r\n  USER\tann  on >it's#1 ~a ( +get ~b ) # why\ruser bob off";
    for text in [utf16, typed.as_bytes().to_vec()] {
        files.write("users.acl", text);
        assert_eq!(users_in(&files.config("users.acl")), expected);
    }
}

#[test]
fn a_faulty_file_is_refused_by_line_without_showing_a_password() {
    let files = Files::with(&[]);
    for (line, cause) in [
        ("ann on >hunter2", "the line should start with user keyword followed by the username"),
        ("user", "the user has no name"),
        ("user bob on hunter2", "Syntax error"),
        ("user bob (+get >hunter2", "Unmatched parenthesis in acl selector"),
        ("user bob +nonsense", "Error in applying operation '+nonsense': Unknown command or category name in ACL"),
        ("user ann", "Duplicate user 'ann' found"),
    ] {
        files.write("users.acl", format!("user ann\n{line}\n"));
        assert_eq!(users_in(&files.config("users.acl")), Err(format!("{}:2: {cause}", files.path("users.acl"))));
    }
}

#[test]
fn a_server_whose_users_cannot_be_read_does_not_start() {
    for (args, cause) in [
        (&["--aclfile", "missing.acl"][..], "Error loading ACLs, opening file"),
        (&["--aclfile", "users.acl", "--user", "ann"], "not both"),
        (&["--user", "default", "--user", "default"], "Duplicate user 'default'"),
        (&["--user", "ann", "on", "hunter2"], "user ann: Syntax error"),
    ] {
        let log = Server::try_start(&Server::keybell_binary(), args).err().expect("a failure");
        assert!(log.contains(cause) && !log.contains("hunter2"), "{log}");
    }
}

#[test]
fn load_replaces_all_the_users_or_none() {
    let files = Files::with(&[("users.acl", "user ann on nopass +@all ~*\nuser bob on nopass +@all")]);
    let mut server = files.start("users.acl");
    server.transcript("a> AUTH ann any  < OK\nb> AUTH bob any  < OK");
    files.write("users.acl", "user ann on nopass +ping\nuser eve nonsense");
    server.transcript("c> ACL LOAD  < -ERR…\na> GET k  < (nil)\nc> ACL USERS  < [ann bob default]");
    files.write("users.acl", "user ann on nopass +ping");
    server.transcript("c> ACL LOAD  < OK  b< (closed)\na> GET k  < -NOPERM…\na> PING  < PONG");
}

#[test]
fn requirepass_holds_when_the_acl_file_has_no_default_user() {
    let files = Files::with(&[("users.acl", "user ann")]);
    files.write("redis.conf", format!("requirepass sesame\naclfile {}", files.path("users.acl")));
    files.start("redis.conf").transcript(
        "
        a> PING          < -NOAUTH…
        a> AUTH sesame   < OK
        a> ACL LOAD      < OK
        b> PING          < -NOAUTH…
        ",
    );
}

#[test]
fn whatever_setuser_accepts_comes_back_from_every_kind_of_file() {
    #[rustfmt::skip]
    const RULES: &[&[u8]] = &[
        b"on", b"nopass", b">a b\n", b"~a)", b"~\"", b"~it's", b"~#", b"~\xff\\", b"%R~*", b"%W~*", b"~", b"&)", b"&*",
        b"+select|)", b"+select|\"", b"+@all", b"-@slow", b"+client", b"-client|kill", b"(~a) +get)", b"('~\"' &x)",
        b"(+select|a) ~b)", b"()", b"resetkeys",
    ];
    let seed = 1;
    let mut rng = fastrand::Rng::with_seed(seed);
    for (name, save) in [("users.acl", "ACL SAVE"), ("redis.conf", "CONFIG REWRITE"), ("a.toml", "CONFIG REWRITE")] {
        let files = Files::with(&[(name, "")]);
        let mut server = files.start(name);
        for _ in 0..3 {
            for _ in 0..30 {
                let user = rng.choice([&b"ann"[..], b"#", b"#a", b"\"", b"(", b"\xff"]).unwrap();
                server.call("a", &[&b"ACL"[..], b"SETUSER", user, rng.choice(RULES).unwrap()]);
            }
            assert_eq!(server.run("a", save), Reply::ok(), "seed {seed}");
            assert_eq!(files.start(name).run("a", "ACL LIST"), server.run("a", "ACL LIST"), "{name}, seed {seed}");
        }
    }
}

#[test]
fn rewrite_touches_user_lines_only_when_the_users_have_changed() {
    let before = "notify-keyspace-events Ex\n# who\nuser ann on >sesame +get\nhz 20\nuser bob\n";
    let files = Files::with(&[("redis.conf", before)]);
    let mut server = files.start("redis.conf");
    server.transcript("a> CONFIG REWRITE  < OK");
    assert_eq!(files.read("redis.conf"), before);
    server.transcript("a> ACL DELUSER bob  < 1\na> CONFIG REWRITE  < OK");
    let ann = format!("user ann on sanitize-payload #{SESAME} resetchannels -@all +get");
    assert_eq!(files.read("redis.conf"), format!("notify-keyspace-events Ex\n# who\n{ann}\nhz 20\n"));
}

#[test]
fn rewrite_leaves_included_users_alone_and_fails_if_they_have_changed() {
    let files = Files::with(&[("shared.conf", "user ann on nopass")]);
    files.write("redis.conf", format!("include {}\n", files.path("shared.conf")));
    let mut server = files.start("redis.conf");
    server.transcript(
        "
        a> ACL SETUSER bob       < OK
        a> CONFIG REWRITE        < OK
        a> ACL SETUSER ann off   < OK
        a> CONFIG REWRITE        < -ERR Rewriting config file: an included file defines a user that has changed
        ",
    );
    files.start("redis.conf").transcript("a> ACL USERS  < [ann bob default]");
}

#[test]
fn an_emptied_acl_file_cannot_open_the_server() {
    let files = Files::with(&[("users.acl", "user default on >sesame ~* &* +@all")]);
    let mut server = files.start("users.acl");
    server.run("a", "AUTH sesame");
    for cut_short in ["", "user ann on nopass"] {
        files.write("users.acl", cut_short);
        assert!(server.run("a", "ACL LOAD").text().contains("does not define the default user"));
        server.transcript("b> PING  < -NOAUTH…\nclose b");
    }
    files.write("users.acl", "user default on nopass ~* &* +@all");
    server.transcript("a> ACL LOAD  < OK\nb> PING  < PONG");
}
