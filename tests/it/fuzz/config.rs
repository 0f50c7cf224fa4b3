//! Settings that load, and any changes to them, come back from the file that CONFIG REWRITE leaves.
//!
//! An input has a byte that chooses TOML, and up to three parts between lines of `---`: the file, a name and a value for
//! CONFIG SET on each line, and a file that the first may include as `@OTHER`.

use std::fs;
use std::path::Path;

use keybell::clock::Time;
use keybell::config::{self, Config, Document, Setting, Traits};
use keybell::engine::Engine;
use keybell::text::words::quote;

use super::{Target, as_bytes};

pub const TARGET: Target = Target { check, seeds, mutate: as_bytes };

const TOML: u8 = b'T';
const BORDER: &str = "\n---\n";
const OTHER: &str = "@OTHER";

fn check(input: &[u8]) {
    let Some((&format, input)) = input.split_first() else { return };
    let (text, rest) = cut(input, BORDER).unwrap_or((input, b""));
    let (changes, included) = cut(rest, BORDER).unwrap_or((rest, b""));
    let dir = tempfile::tempdir().expect("a directory");
    let (path, other) = (dir.path().join(if format == TOML { "a.toml" } else { "a.conf" }), dir.path().join("b.conf"));
    let other_name = other.as_os_str().as_encoded_bytes();
    let text = cut(text, OTHER).map_or(text.into(), |(before, after)| [before, other_name, after].concat());

    // No input may have any other file read.
    let Some(includes) = includes(&path, &text) else { return };
    if includes.iter().any(|name| name != other_name) || self::includes(&other, included) != Some(Vec::new()) {
        return;
    }
    fs::write(&path, &text).and_then(|()| fs::write(&other, included)).expect("room for the files");
    let Some(mut config) = load(&path).ok().filter(|config| config.aclfile.is_empty()) else { return };
    for (name, value) in changes.split(|&byte| byte == b'\n').filter_map(|line| cut(line, " ")) {
        if !name.to_ascii_lowercase().starts_with(b"tls-") {
            config = config.with(&[[name, value]], true).unwrap_or(config);
        }
    }
    let Ok(engine) = start(config) else { return };

    if let Err(error) = rewrite(&engine, &path) {
        assert!(fs::read(&path).expect("the file") == text, "a failed rewrite changed the file");
        let error = format!("{error:#}");
        return assert!(!includes.is_empty() || error.contains("TOML cannot hold"), "{error}");
    }
    let restarted = start(load(&path).expect("the new file loads")).expect("its users load");
    assert_eq!(state(&restarted), state(&engine));
    let rewritten = fs::read(&path).expect("the file");
    rewrite(&restarted, &path).expect("there is nothing to change");
    assert!(fs::read(&path).expect("the file") == rewritten, "a second rewrite changed the file");
}

fn cut<'a>(text: &'a [u8], at: &str) -> Option<(&'a [u8], &'a [u8])> {
    memchr::memmem::find(text, at.as_bytes()).map(|found| (&text[..found], &text[found + at.len()..]))
}

/// The files that a text names, unless it is malformed.
fn includes(path: &Path, text: &[u8]) -> Option<Vec<Vec<u8>>> {
    let document = Document::parse(path, text.into()).ok()?;
    Some(document.mentions("include").flat_map(|(directive, _)| directive.args.clone()).collect())
}

fn load(path: &Path) -> anyhow::Result<Config> {
    config::from_command_line([Path::new("keybell"), path])
}

fn start(config: Config) -> anyhow::Result<Engine> {
    let engine = Engine::new(config, &keybell::commands::TABLE, 1, || Time::from_millis(1000));
    engine.load_users().map(|()| engine)
}

fn rewrite(engine: &Engine, path: &Path) -> anyhow::Result<()> {
    engine.acl.users().rewrite_config(&engine.config(), path, engine.dialect())
}

/// Each setting, and each user.
fn state(engine: &Engine) -> Vec<String> {
    let (config, users) = (engine.config(), engine.acl.users());
    let listed = Setting::all().iter().filter(|setting| !setting.traits.contains(Traits::UNLISTED));
    let settings = listed.map(|setting| [setting.name.as_bytes(), &setting.value(&config)].join(&b' '));
    let all = settings.chain(users.iter().map(|user| user.definition().join(&b' ')));
    all.map(|line| line.escape_ascii().to_string()).collect()
}

fn seeds() -> Vec<Vec<u8>> {
    let example = include_str!("../../../redis.conf.example");
    let mut seeds: Vec<_> = example.split("\n\n").map(|part| format!("R{}", part.replace("\n# ", "\n"))).collect();
    let user = r#"ann on >secret ~k:* %R~r* &news +@read -keys +config|get (+set ~s*)"#;
    seeds.push(format!("Ruser {user}\nrequirepass 'a b'\r\nrename-command keys \"\"{BORDER}requirepass x"));
    seeds.push(format!("Tuser = ['{user}']\nsave = [60, 1]\nunixsocketperm = 0o770 # note{BORDER}save 5 5"));
    for (index, few) in Setting::all().chunks(3).enumerate() {
        let spell = |between: &str, show: fn(&str) -> String| -> String {
            few.iter().map(|setting| format!("{}{between}{}\n", setting.name, show(setting.default))).collect()
        };
        let plain = spell(" ", |value| if value.is_empty() { "''".into() } else { value.into() });
        let changes = spell(" ", |value| value.replace("no", "yes").replace('0', "1"));
        seeds.push(match index % 3 {
            0 => format!("R{plain}{BORDER}{changes}"),
            1 => format!("T{}{BORDER}{changes}", spell(" = ", |value| quote(value.as_bytes()))),
            _ => format!("Rinclude {OTHER}\n{plain}{BORDER}{changes}{BORDER}{plain}"),
        });
    }
    seeds.into_iter().map(Vec::from).collect()
}
