//! Settings: CONFIG, files, the command line, rewriting, and the manual's tables.

use std::fmt::Write;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use keybell::config::{self, Config, NotifyFlags, Origin, SetError, Setting, Support, Traits};
use tempfile::TempDir;

use crate::harness::{Harness, transcript};
use crate::support::{Reply, Server};

#[test]
fn config_set_changes_all_of_its_settings_or_none() {
    transcript(
        r#"
        a> CONFIG SET timeout 5 hz 20      < OK
        a> CONFIG SET timeout 6 hz many    < -ERR CONFIG SET failed (possibly related to argument 'hz') - argument…
        a> CONFIG SET timeout 6 nope 1     < -ERR Unknown option or number of arguments for CONFIG SET - 'nope'
        a> CONFIG SET timeout 6 hz         < -ERR syntax error
        b> CONFIG GET timeout h?           < [timeout "5" hz "20"]
        a> CONFIG REWRITE                  < -ERR The server is running without a config file
        "#,
    );
}

#[test]
fn config_set_takes_effect_for_the_next_command() {
    transcript(
        r"
        a> CONFIG SET notify-keyspace-events Ex    < OK
        a> SET k v PX 5                            < OK          = SET k v PXAT 1005
        clock +6ms                                 ! expired k   = DEL k
        a> CONFIG SET requirepass sesame           < OK
        b> GET k                                   < -NOAUTH Authentication required.
        a> GET k                                   < (nil)
        a> CONFIG SET requirepass ''               < OK
        b> GET k                                   < (nil)
        ",
    );
}

#[test]
fn config_resetstat_zeroes_the_counters() {
    let mut harness = Harness::at_ms(0);
    let counters = |harness: &Harness| {
        let mut db = harness.engine.enter(None).unwrap();
        db.exclusive().unwrap();
        let misses: u64 = db.all_stats().map(|stats| stats.keyspace_misses).sum();
        (misses, harness.engine.clients.counters.accepted.load(Relaxed))
    };
    harness.transcript("a> GET k  < (nil)");
    assert_eq!(counters(&harness), (1, 2));
    harness.transcript("a> CONFIG RESETSTAT  < OK");
    assert_eq!(counters(&harness), (0, 0));
}

#[test]
fn a_setting_outlives_the_server_after_config_rewrite() {
    let files = Files::new();
    let file = files.write("redis.conf", "# mine\n");
    let server = Server::keybell(&[&file]);
    let mut client = server.client();
    assert_eq!(client.run("CONFIG SET requirepass sesame"), Reply::ok());
    assert_eq!(client.run("CONFIG REWRITE"), Reply::ok());
    assert!(!server.log().contains("sesame"));
    assert!(Server::keybell(&[&file]).client().run("GET k").text().starts_with("NOAUTH"));
}

#[test]
fn maxclients_cannot_be_raised_past_the_descriptors() {
    let config = Config { maxclients: 10, client_capacity: 100, ..Config::default() };
    assert_eq!(set(&config, &[["maxclients", "100"]]).unwrap().maxclients, 100);
    assert!(set(&config, &[["maxclients", "101"]]).err().unwrap().ends_with("clients, try with 100"));
}

#[test]
fn the_example_file_loads_with_expiry_events_on() {
    let config = start(&[concat!(env!("CARGO_MANIFEST_DIR"), "/redis.conf.example")]).unwrap();
    assert_eq!(config.notify_keyspace_events, NotifyFlags::KEYEVENT | NotifyFlags::EXPIRED);
    assert_eq!(config.bind, ["127.0.0.1", "-::1"]);
}

#[test]
fn a_file_loads_however_it_was_saved() {
    let plain = "# events\nnotify-keyspace-events Ex\nport 7000\n";
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{plain}").encode_utf16().flat_map(unit).collect();
    let texts: [Vec<u8>; 7] = [
        plain.replace('\n', "\r\n").into(),
        plain.replace('\n', "\r").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        "\u{feff}port 7000\n\u{feff}notify-keyspace-events Ex".into(),
        "\t PORT\t7000 \n\n  NOTIFY-Keyspace-Events\t'Ex'\t\n".into(),
        b"# d\xe9lai \"\nport 7000 #\xb6\xcb\xbf\xda\nnotify-keyspace-events \"Ex\" # it's why\n".into(),
    ];
    for text in texts {
        let config = Files::new().load("redis.conf", &text).unwrap();
        assert_eq!(show(&config, "port notify-keyspace-events"), "xE; 7000", "{}", text.escape_ascii());
    }
}

#[test]
fn a_hash_that_redis_reads_as_a_value_stays_one() {
    for (written, password) in [("#1", "#1"), ("#1 # why", "#1"), ("a#b", "a#b"), ("'a # b' # why", "a # b")] {
        let config = Files::new().load("redis.conf", format!("requirepass {written}")).unwrap();
        assert_eq!(config.requirepass, password.as_bytes());
    }
}

#[test]
fn a_bad_line_is_named_with_its_cause_and_without_its_value() {
    for (line, cause) in [
        ("prot 1", "unknown directive 'prot'"),
        ("requirepass=secret", "unknown directive 'requirepass='"),
        ("requirepass my secret", "requirepass: wrong number of arguments"),
        ("requirepass \"secret", "unbalanced quotes; a closing quote must be followed by a blank"),
        ("requirepass se\0cret", "the line holds a NUL byte; save the file as UTF-8"),
        ("port 65536", "port: argument must be between 0 and 65535 inclusive"),
        ("unixsocketperm 778", "unixsocketperm: argument couldn't be parsed as an octal number"),
        ("appendfilename ../x", "appendfilename: appendfilename can't be a path, just a filename"),
        ("dir /dev/null", "dir: Not a directory"),
        ("loadmodule x.so", "loadmodule: not supported by keybell"),
        ("cluster-enabled yes", "cluster-enabled: not supported by keybell, except as 'no'"),
    ] {
        let error = Files::new().load("redis.conf", format!("# first\r\n\n{line}\n")).err();
        assert_eq!(error, Some(format!("redis.conf, line 3: {cause}")));
    }
}

#[test]
fn an_option_can_put_right_what_the_file_asks_for_in_vain() {
    let files = Files::new();
    let file = files.write(
        "redis.conf",
        "cluster-enabled yes\ndir /dev/null/x\ncluster-node-timeout 5\nlua-replicate-commands yes",
    );
    assert_eq!(start(&[&file, "--cluster-enabled", "no", "--dir", "/"]).unwrap().cluster_node_timeout, 5);
}

#[test]
fn options_are_read_as_redis_server_reads_them() {
    for (args, names, values) in [
        (&["--PORT", "1", "--port", "2"][..], "port", "2"),
        (&["--port=3", "--bind 127.0.0.1 '-::1'"], "port bind", "3; 127.0.0.1 -::1"),
        (&["--bind", "*", "-::1", "--slowlog-log-slower-than", "-1"], "bind slowlog-log-slower-than", "* -::1; -1"),
        (&["--requirepass", "--help", "--port", "4"], "port requirepass", "4; --help"),
        (&["--save", "--port", "5"], "port save", "5; "),
        (&["--save", ""], "save", ""),
        (&["--save", "1 2", "--save", "3", "4"], "save", "1 2 3 4"),
        (&["--save", "1 2", "--save", "", "--save", "3 4"], "save", "3 4"),
    ] {
        assert_eq!(show(&start(args).unwrap(), names), values, "{args:?}");
    }
    assert_eq!(start(&["--port"]).err().unwrap(), "command line: port: wrong number of arguments");
    assert_eq!(start(&["--prot", "1"]).err().unwrap(), "command line: unknown directive 'prot'");
}

#[test]
fn each_setting_remembers_where_it_was_last_given() {
    let files = Files::new();
    let file = files.write("redis.conf", "port 1\nlua-time-limit 5000\nhz 20");
    let config = set(&start(&[&file, "--port", "2"]).unwrap(), &[["hz", "30"]]).unwrap();
    let origin = |name| config.sources.origin(name).cloned();
    assert_eq!(origin("port"), Some(Origin::CommandLine));
    assert_eq!(origin("busy-reply-threshold"), Some(Origin::File { path: file.into(), line: 2 }));
    assert_eq!(origin("hz"), Some(Origin::ConfigSet));
    assert_eq!(origin("timeout"), None);
}

#[test]
fn includes_apply_in_place_and_in_name_order() {
    let files = Files::new();
    files.write("2.part", "port 2\ntimeout 2");
    files.write("1.part", "port 1\nmaxclients 1");
    files.write("more.toml", "hz = 3");
    let text = format!("dir '{}'\nport 9\ninclude *.part\ninclude none*\ninclude more.toml\ntimeout 9", files.path(""));
    assert_eq!(show(&files.load("redis.conf", text).unwrap(), "port maxclients timeout hz"), "2; 1; 9; 3");

    let error = files.load("loop.conf", format!("include '{}'", files.path("loop.conf"))).err().unwrap();
    assert!(error.ends_with("loop.conf, line 1: include: loop.conf includes itself"), "{error}");
}

#[test]
fn toml_has_the_same_names_and_its_own_types() {
    let text = "\u{feff}port = 7_000\r\nprotected_mode = false\nunixsocketperm = 0o770\nrequirepass = 'a \"b\"'\n\
                bind = ['::1', '-127.0.0.1']\nsave = ['9 1', 3, 4]\nproto-max-bulk-len = '1mb' # why";
    let config = Files::new().load("keybell.toml", text).unwrap();
    assert_eq!(show(&config, "port bind unixsocketperm"), "7000; ::1 -127.0.0.1; 770");
    assert_eq!(show(&config, "proto-max-bulk-len protected-mode requirepass save"), "1048576; no; a \"b\"; 9 1 3 4");

    for (line, cause) in [
        ("prot = 1", "unknown directive 'prot'"),
        ("port = 1.5", "port: argument couldn't be parsed into an integer"),
        ("port = [1, 2]", "port: wrong number of arguments"),
        ("[server]\nport = 1", "server: settings go at the top level, not in a table"),
        ("requirepass = secret", "string values must be quoted, expected literal string"),
    ] {
        let error = Files::new().load("keybell.toml", format!("hz = 1\n{line}")).err();
        assert_eq!(error, Some(format!("keybell.toml, line 2: {cause}")));
    }
}

#[test]
fn values_read_back_in_their_normal_form() {
    for (name, given, shown) in [
        ("notify-keyspace-events", "KEA", "AKE"),
        ("notify-keyspace-events", "g$lshzxetda", "A"),
        ("notify-keyspace-events", "VITScomndtexzhsl$gEK", "g$lshzxetdnocKEmSTIV"),
        ("notify-keyspace-events", "KEAnocm", "AnocKEm"),
        ("proto-max-bulk-len", "2G", "2000000000"),
        ("proto-max-bulk-len", "2gB", "2147483648"),
        ("loglevel", "WARNING", "warning"),
        ("hz", "1000", "500"),
        ("client-output-buffer-limit", "REPLICA 1k 2 3", "normal 0 0 0 slave 1000 2 3 pubsub 33554432 8388608 60"),
    ] {
        assert_eq!(show(&set(&Config::default(), &[[name, given]]).unwrap(), name), shown);
    }
}

#[test]
fn a_refused_change_names_the_setting_and_the_cause() {
    for (changes, refusal) in [
        (&[["TimeOut", "01"]][..], "timeout: argument couldn't be parsed into an integer"),
        (&[["timeout", "x"], ["Databases", "1"]], "Databases: can't set immutable config"),
        (&[["hz", "1"], ["HZ", "2"]], "HZ: duplicate parameter"),
        (&[["hz", "1"], ["user", "x"]], "user: unknown"),
        (&[["dir", "/"]], "dir: can't set protected config"),
        (&[["dbfilename", "x"]], "dbfilename: can't set protected config"),
        (&[["proto-max-bulk-len", "99999999999gb"]], "proto-max-bulk-len: argument must be a memory value"),
        (&[["save", "1 2 3"]], "save: Invalid save parameters"),
        (&[["oom-score-adj", "yes"]], "oom-score-adj: not supported by keybell, except as 'no'"),
        (&[["cluster-node-timeout", "1"]], "cluster-node-timeout: not supported by keybell, except as '15000'"),
    ] {
        assert_eq!(set(&Config::default(), changes).err().as_deref(), Some(refusal));
    }
}

#[test]
fn protected_settings_change_only_for_the_clients_allowed() {
    for (allowed, local, remote) in [("no", false, false), ("local", true, false), ("yes", true, true)] {
        let config = start(&["--enable-protected-configs", allowed]).unwrap();
        assert_eq!([true, false].map(|is_local| config.with(&[[b"dir", b"/"]], is_local).is_ok()), [local, remote]);
    }
}

#[test]
fn patterns_match_names_and_aliases_once_each() {
    let names = |patterns: &[&'static [u8]]| -> Vec<_> {
        Config::default().get(patterns).into_iter().map(|(name, _)| str::from_utf8(name).unwrap()).collect()
    };
    assert_eq!(names(&[b"H[Z]", b"hz", b"nothing"]), ["hz"]);
    assert_eq!(names(&[b"HZ"]), ["HZ"]);
    assert_eq!(names(&[b"hash-max-*-value"]), ["hash-max-listpack-value", "hash-max-ziplist-value"]);
    assert_eq!(names(&[b"key-load-dela?", b"watchdog-period", b"user"]), ["watchdog-period"]);
}

#[test]
fn a_rewrite_changes_only_the_lines_that_no_longer_hold() {
    let files = Files::new();
    let before = b"\xef\xbb\xbfTIMEOUT 1\r\n# d\xe9lai\r\nHZ\t'20'\r\n  timeout 2 # why\r\nproto-max-bulk-len 1mb";
    let config = set(&files.load("redis.conf", before).unwrap(), &[["timeout", "3"], ["requirepass", "#\nport 1"]]);
    let after = b"\xef\xbb\xbf# d\xe9lai\r\nHZ\t'20'\r\n  timeout 3 # why\r\nproto-max-bulk-len 1mb\r\n\
                  # Added by CONFIG REWRITE\r\nrequirepass \"#\\nport 1\"\r\n";
    for _ in 0..2 {
        assert_eq!(rewrite(config.as_ref().unwrap()).escape_ascii().to_string(), after.escape_ascii().to_string());
    }
}

#[test]
fn a_rewrite_keeps_a_toml_file_toml() {
    let files = Files::new();
    let config = files.load("keybell.toml", "# top\nmaxclients = 1 # why\nhz = 20\n").unwrap();
    let config = set(&config, &[["maxclients", "2"], ["requirepass", "007"]]).unwrap();
    let after = "# top\nmaxclients = 2 # why\nhz = 20\n# Added by CONFIG REWRITE\nrequirepass = \"007\"\n";
    assert_eq!(rewrite(&config), after.as_bytes());

    let binary = config.with(&[[b"requirepass", b"\xff"]], true).unwrap();
    let error = binary.rewrite(file_of(&config)).unwrap_err();
    assert_eq!(error.to_string(), "TOML cannot hold the value of requirepass");
    assert_eq!(fs::read(file_of(&config)).unwrap(), after.as_bytes());
}

#[test]
fn a_rewrite_overrides_included_files_without_editing_them() {
    let files = Files::new();
    let part = files.write("part.conf", "timeout 2\nsave 1 1\n");
    let file = files.write("redis.conf", format!("timeout 1\ninclude '{part}'\nsave 2 2\n"));
    rewrite(&start(&[&file, "--timeout", "3", "--save", "", "--save", "3 3"]).unwrap());
    assert_eq!(show(&start(&[&file]).unwrap(), "timeout save"), "3; 3 3");
    assert_eq!(fs::read_to_string(part).unwrap(), "timeout 2\nsave 1 1\n");
}

#[test]
fn a_rewrite_keeps_links_and_permissions_and_restores_a_deleted_file() {
    let files = Files::new();
    let (real, link) = (files.write("real.conf", "hz 20\n"), files.path("link.conf"));
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    let config = start(&[&link, "--hz", "30"]).unwrap();
    rewrite(&config);
    assert_eq!(fs::read_to_string(&real).unwrap(), "hz 30\n");
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);

    fs::remove_file(&link).unwrap();
    assert_eq!(rewrite(&config), b"# Added by CONFIG REWRITE\nhz 30\n");
}

#[test]
fn whatever_config_set_accepts_survives_a_rewrite_and_a_restart() {
    const PIECES: &[&str] = &[
        "",
        "0",
        "1",
        "7",
        "512",
        "2mb",
        "-1",
        "yes",
        "no",
        "Ex",
        "debug",
        " ",
        "#",
        " #",
        "\"",
        "'",
        "\\",
        "\n",
        "\r",
        "\0",
        "\u{e9}",
        "pubsub 1 2 3",
        "9223372036854775807",
    ];
    let seed = 1;
    println!("seed {seed}");
    let mut rng = fastrand::Rng::with_seed(seed);
    for name in ["redis.conf", "keybell.toml"] {
        let files = Files::new();
        let mut config = files.load(name, "# kept").unwrap();
        for _ in 0..5 {
            for setting in Setting::all().iter().cycle().take(3 * Setting::all().len()) {
                let value: String = (0..rng.usize(1..4)).map(|_| *rng.choice(PIECES).unwrap()).collect();
                config = set(&config, &[[&setting.name, &value]]).unwrap_or(config);
            }
            assert!(rewrite(&config).starts_with(b"# kept\n"));
            assert_eq!(start(&[&files.path(name)]).unwrap().get(&[b"*"]), config.get(&[b"*"]));
        }
    }
}

#[test]
fn every_row_is_well_formed() {
    let defaults = Config::default();
    for setting in Setting::all() {
        let name = &setting.name;
        assert_eq!(setting.value(&defaults), setting.default.as_bytes(), "{name}: the default is not in normal form");
        assert!(setting.support != Support::Works || !setting.help.is_empty(), "{name} works, so it needs help");
        for known in setting.names() {
            assert_eq!(&Setting::find(known.as_bytes()).unwrap().name, name, "{known} is declared twice");
        }
    }
}

#[test]
fn the_manual_lists_the_settings_as_they_are() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/configuration.md");
    let manual = fs::read_to_string(path).unwrap();
    let (prose, _) = manual.split_once("-->\n").unwrap();
    let current = format!("{prose}-->\n{}", manual_tables());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, current).unwrap();
    } else {
        assert!(manual == current, "out of date; run UPDATE_DOCS=1 cargo test --test it config");
    }
}

fn manual_tables() -> String {
    let sections = |support| {
        let sections = Setting::all().chunk_by(|a, b| a.section == b.section);
        let sections = sections.map(move |rows| rows.iter().filter(|row| row.support == support).collect::<Vec<_>>());
        sections.filter(|rows| !rows.is_empty())
    };
    let names = |setting: &Setting| setting.names().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" or ");

    let mut page = String::from("\n## Settings\n");
    for rows in sections(Support::Works) {
        writeln!(page, "\n### {}\n", rows[0].section).unwrap();
        page += "| Name | Takes | Default | CONFIG SET | Meaning |\n| --- | --- | --- | --- | --- |\n";
        for row in rows {
            let Setting { takes, default, traits, help, .. } = row;
            let default = if default.is_empty() { "none".into() } else { format!("`{default}`") };
            let changes = match traits {
                _ if traits.intersects(Traits::FIXED | Traits::UNLISTED) => "no",
                _ if traits.contains(Traits::PROTECTED) => "protected",
                _ => "yes",
            };
            writeln!(page, "| {} | {takes} | {default} | {changes} | {help} |", names(row)).unwrap();
        }
    }
    for (support, title, rule) in [
        (
            Support::NoEffect,
            "Settings with no effect",
            "These tune Redis's internals. They are checked and remembered.",
        ),
        (
            Support::Unsupported,
            "Unsupported settings",
            "These turn on what keybell does not do, so any value but the default is an error, as is `loadmodule`.",
        ),
        (
            Support::Dormant,
            "Settings of unsupported features",
            "These are checked at start-up and do nothing. CONFIG SET only resets or empties them.",
        ),
    ] {
        writeln!(page, "\n## {title}\n\n{rule}\n\n| Area | Names |\n| --- | --- |").unwrap();
        for rows in sections(support) {
            let listed: Vec<_> = rows.iter().copied().map(names).collect();
            writeln!(page, "| {} | {} |", rows[0].section, listed.join(", ")).unwrap();
        }
    }
    page
}

fn start(args: &[&str]) -> Result<Config, String> {
    config::from_command_line(["keybell"].iter().chain(args)).map_err(|error| format!("{error:#}"))
}

fn set(config: &Config, changes: &[[&str; 2]]) -> Result<Config, String> {
    let changes: Vec<_> = changes.iter().map(|change| change.map(str::as_bytes)).collect();
    config.with(&changes, true).map_err(|error| match error {
        SetError::Unknown { name } => format!("{}: unknown", name.escape_ascii()),
        SetError::Refused { name, cause } => format!("{}: {cause}", name.escape_ascii()),
    })
}

/// The values of the named settings, in the table's order.
fn show(config: &Config, names: &str) -> String {
    let found = config.get(&names.split(' ').map(str::as_bytes).collect::<Vec<_>>());
    found.into_iter().map(|(_, value)| String::from_utf8(value).unwrap()).collect::<Vec<_>>().join("; ")
}

fn file_of(config: &Config) -> &Path {
    config.sources.file.as_deref().unwrap()
}

/// Rewrites the file, and returns what it then holds.
fn rewrite(config: &Config) -> Vec<u8> {
    config.rewrite(file_of(config)).unwrap();
    fs::read(file_of(config)).unwrap()
}

/// A scratch directory of configuration files.
struct Files {
    dir: PathBuf,
    _guard: TempDir,
}

impl Files {
    fn new() -> Self {
        let guard = TempDir::new().unwrap();
        Self { dir: guard.path().canonicalize().unwrap(), _guard: guard }
    }

    fn path(&self, name: &str) -> String {
        self.dir.join(name).to_str().unwrap().into()
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// Starts from a new file. An error leaves out the directory.
    fn load(&self, name: &str, text: impl AsRef<[u8]>) -> Result<Config, String> {
        start(&[&self.write(name, text)]).map_err(|error| error.replace(&self.path(""), ""))
    }
}
