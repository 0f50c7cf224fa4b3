//! A server on a simulated disk, and what must hold of any data that it has accepted.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use keybell::clock::Millis;
use keybell::collections::entry::Entry;
use keybell::collections::value::Kind;
use keybell::commands::TABLE;
use keybell::config::Config;
use keybell::engine::Command;
use keybell::engine::row::{BLOCKING, Categories, WRITE, category};
use keybell::rdb::payload;

use super::lines::{Line, generated, is_affordable};
use crate::contents::{assert_same, describe, exclusive, logged_contents};
use crate::disk::SimulatedDisk;
use crate::generated::step::is_key;
use crate::harness::Harness;

pub const START: Millis = 1000;
/// So that a large file takes no longer than a small one.
const KEYS_TO_USE: usize = 3;

pub static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let options = "keybell --save --appendonly yes --proto-max-bulk-len 1mb --script-memory-limit 16mb";
    keybell::config::from_command_line(options.split(' ')).expect("valid settings")
});

/// The generated forms of each command that does not block.
static FORMS: LazyLock<Vec<(&Command, Vec<&Line>)>> = LazyLock::new(|| {
    let mut forms = BTreeMap::new();
    for words in generated().filter(|words| words.len() < 20 && is_affordable(words)) {
        if let Some(command) = find(words).filter(|command| command.row.accepts(words.len())) {
            let is_write = command.row.has(WRITE);
            forms.entry((is_write, command.row.name)).or_insert((command, Vec::new())).1.push(words);
        }
    }
    forms.into_values().filter(|(command, _)| !command.row.has(BLOCKING) || is_of(command, category::STREAM)).collect()
});

pub struct Server {
    pub harness: Harness,
    pub disk: SimulatedDisk,
}

impl Server {
    pub fn empty() -> Server {
        Server::start(SimulatedDisk::default(), START).expect("an empty directory will do")
    }

    /// A server that refuses the files must leave them as they are.
    pub fn start(disk: SimulatedDisk, now: Millis) -> anyhow::Result<Server> {
        let (before, mut harness) = (disk.files(), Harness::loading_with(&disk, now, CONFIG.clone())?);
        harness.load().inspect_err(|_| assert!(disk.files() == before, "the files were changed"))?;
        Ok(Server { harness, disk })
    }

    /// A server that has run these commands, none of which may block.
    pub fn after(commands: &[Line]) -> Server {
        let mut server = Server::empty();
        commands.iter().filter(|words| is_affordable(words)).for_each(|words| server.harness.send("a", words));
        server
    }

    /// Gives some keys every command of their type, reads first. `variant` chooses among the forms of each.
    pub fn use_values(&mut self, variant: u8) {
        let mut keys = Vec::new();
        self.each_entry(|database, entry| keys.push((database, entry.key().to_vec(), categories(entry.kind()))));
        keys.sort();
        for (database, key, categories) in keys.into_iter().take(KEYS_TO_USE) {
            self.harness.call("user", &["SELECT", &database.to_string()]);
            let mut commands: Vec<_> = FORMS.iter().filter(|(command, _)| is_of(command, categories)).collect();
            // Each write has its turn at finding the value as it came.
            let reads = commands.partition_point(|(command, _)| !command.row.has(WRITE));
            let first_write = usize::from(variant) % (commands.len() - reads);
            commands[reads..].rotate_left(first_write);
            for (_, forms) in commands {
                let form = forms[usize::from(variant) % forms.len()];
                let words: Vec<_> = form.iter().map(|word| if is_key(word) { &key } else { word }).collect();
                if !words.iter().any(|word| word.eq_ignore_ascii_case(b"BLOCK")) {
                    self.harness.send("user", &words);
                    assert_eq!(self.harness.receive("user").len(), 1, "{}", form.join(&b' ').escape_ascii());
                }
            }
        }
    }

    /// Each value comes back from DUMP, and all of them from the files.
    pub fn assert_durable(&mut self) {
        self.harness.advance(0);
        self.each_entry(|_, entry| assert_restorable(entry));
        let restarted = Server::start(self.disk.kill(), self.harness.engine.now().millis());
        let mut restarted = restarted.unwrap_or_else(|error| panic!("the server does not restart: {error:#}")).harness;
        restarted.advance(0);
        assert_same(&logged_contents(&restarted.engine), &logged_contents(&self.harness.engine), "after a restart");
    }

    pub fn each_entry(&self, mut visit: impl FnMut(usize, &Entry)) {
        let mut db = exclusive(&self.harness.engine);
        for index in db.databases_in_use() {
            db.within(index, |db| db.entries().for_each(|entry| visit(index, entry)));
        }
    }
}

pub fn assert_restorable(entry: &Entry) {
    let dump = payload::dump(entry, &CONFIG);
    let restored = payload::verify(&dump).expect("a sound frame").restore(entry.key(), entry.deadline(), &CONFIG);
    assert_eq!(describe(&restored.expect("a sound payload")), describe(entry));
}

pub fn find(words: &[Vec<u8>]) -> Option<&'static Command> {
    TABLE.find(&words.iter().take(2).map(Vec::as_slice).collect::<Vec<_>>())
}

fn is_of(command: &Command, categories: Categories) -> bool {
    command.categories() & categories != 0
}

fn categories(kind: Kind) -> Categories {
    match kind {
        Kind::String => category::STRING | category::BITMAP | category::HYPERLOGLOG,
        Kind::List => category::LIST,
        Kind::Set => category::SET,
        Kind::SortedSet => category::SORTEDSET | category::GEO,
        Kind::Hash => category::HASH,
        Kind::Stream => category::STREAM,
    }
}
