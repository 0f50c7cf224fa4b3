//! Generated ACL rules and requests, on keybell and on the reference. `SEED` repeats a run, and `USERS` is the number of
//! users.

use fastrand::Rng;
use keybell::commands::TABLE;
use keybell::engine::row::{Handler, UNSUPPORTED, category};

use crate::program;
use crate::support::syntax::{Slot, outline};
use crate::support::{Client, Reply, Server, env_or};

const NAMES: &[&str] = &["a", "a:1", "a:2", "b", "b:1", "a*", "*", ""];
const PATTERNS: &[&str] = &["a", "a*", "a:?", "[ab]*", "*:1", "b", "b:[^1]", r"a\*", "**"];
#[rustfmt::skip]
const PLAIN_RULES: &[&str] = &[
    "on", "OFF", "nopass", "resetpass", ">one", ">two", "skip-sanitize-payload", "sanitize-payload", "clearselectors",
    "reset", "",
];
#[rustfmt::skip]
const SELECTOR_RULES: &[&str] = &[
    "allkeys", "~*", "%R~*", "resetkeys", "resetkeys", "allchannels", "&*", "resetchannels", "allcommands", "+@all",
    "+@ALL", "+@all", "nocommands", "-@all", "+select|1", "+GET|A", "+ping|a",
];
#[rustfmt::skip]
const FAULTY_RULES: &[&str] = &[
    "%", "%X~a", "%RR~a", "%~a", "~a b", "&a b", "+", "+@", "+nonsense", "-@nonsense", "-select|1", "+config|nonsense",
    "+config|get|hz", "+get|", "(", "(on)", "(+get (+set))", "nonsense",
];

struct Pair([Client; 2]);

#[test]
fn generated_rules_mean_what_they_mean_to_the_reference() {
    let servers = [Server::keybell(&[]), Server::start(program("REDIS"), &["--save", ""])];
    let mut pair = Pair(servers.each_ref().map(Server::client));
    let mut commands = Vec::new();
    for command in TABLE.all() {
        // The reference's syntax, so that keybell's own cannot hide a key.
        let docs = pair.0[1].call(&["COMMAND", "DOCS", command.row.name]);
        commands.extend((!docs.items().is_empty()).then_some((command.row, docs)));
    }
    let names: Vec<_> = commands.iter().map(|(row, _)| row.name).collect();
    commands.retain(|(row, _)| !matches!(row.handler, Handler::Container) && !row.has(UNSUPPORTED));

    let first = env_or("SEED", fastrand::u64(..1 << 62));
    for seed in first..first + env_or("USERS", 100) {
        let mut rng = Rng::with_seed(seed);
        let mut agree = |words: &[&str]| pair.agree(words, seed);
        agree(&["HELLO", rng.choice(["2", "3"]).unwrap()]);
        agree(&["CONFIG", "SET", "acl-pubsub-default", rng.choice(["allchannels", "resetchannels"]).unwrap()]);
        agree(&["ACL", "DELUSER", "u"]);
        agree(&["ACL", "SETUSER", "u", rng.choice(["+@all", "+@all", "-@all"]).unwrap()]);
        for _ in 0..rng.usize(1..8) {
            let rules: Vec<_> = (0..rng.usize(1..5)).flat_map(|_| user_rule(&names, &mut rng)).collect();
            agree(&["ACL", "SETUSER", "u"].into_iter().chain(rules.iter().map(String::as_str)).collect::<Vec<_>>());
            agree(&["ACL", "GETUSER", "u"]);
            agree(&["ACL", "LIST"]);
        }
        for (row, docs) in rng.choose_multiple(&commands, 100) {
            let slots = outline(row.name, docs, &mut rng);
            let words = slots.iter().map(|slot| match slot {
                Slot::Word(word) => word.as_str(),
                _ => rng.choice(NAMES).copied().unwrap(),
            });
            agree(&["ACL", "DRYRUN", "u"].into_iter().chain(words).collect::<Vec<_>>());
        }
    }
}

#[test]
fn categories_hold_the_commands_that_the_reference_puts_in_them() {
    let servers = [Server::keybell(&[]), Server::start(program("REDIS"), &["--save", ""])];
    let mut pair = Pair(servers.each_ref().map(Server::client));
    pair.agree(&["ACL", "CAT"], 0);
    let known = pair.0.each_mut().map(|client| client.run("COMMAND LIST"));
    for (_, name) in category::NAMES {
        let [ours, theirs] = pair.0.each_mut().map(|client| {
            let mut members = client.call(&["ACL", "CAT", name]).items().to_vec();
            members.retain(|member| known.iter().all(|list| list.items().contains(member)));
            members.sort();
            members
        });
        assert_eq!(ours, theirs, "@{name}");
    }
}

impl Pair {
    fn agree(&mut self, words: &[&str], seed: u64) {
        self.0.iter_mut().for_each(|client| client.send(words));
        let [ours, theirs] = self.0.each_mut().map(Client::read);
        if ours != theirs && words[0] != "HELLO" {
            let users: Vec<_> = self.0[1].run("ACL LIST").items().iter().map(Reply::text).collect();
            panic!("SEED={seed} {words:?}\n  keybell: {ours:?}\nreference: {theirs:?}\n{users:?}");
        }
    }
}

/// One rule, as one word or several.
fn user_rule(commands: &[&str], rng: &mut Rng) -> Vec<String> {
    match rng.usize(..20) {
        0 => vec![rng.choice(FAULTY_RULES).copied().unwrap().into()],
        1..4 => vec![rng.choice(PLAIN_RULES).copied().unwrap().into()],
        4..8 => {
            let rules: Vec<_> = (0..rng.usize(..5)).map(|_| selector_rule(commands, rng)).collect();
            let selector = format!("({})", rules.join(" "));
            if rng.bool() { vec![selector] } else { selector.split(' ').map(String::from).collect() }
        }
        _ => vec![selector_rule(commands, rng)],
    }
}

fn selector_rule(commands: &[&str], rng: &mut Rng) -> String {
    let (sign, pattern) = (rng.choice(['+', '-']).unwrap(), rng.choice(PATTERNS).unwrap());
    match rng.usize(..10) {
        0..2 => rng.choice(SELECTOR_RULES).copied().unwrap().into(),
        2..5 => format!("{}~{pattern}", rng.choice(["", "", "%R", "%w", "%RW", "%WR"]).unwrap()),
        5 => format!("&{pattern}"),
        6..8 => format!("{sign}@{}", rng.choice(category::NAMES).unwrap().1),
        _ => format!("{sign}{}", rng.choice(commands).unwrap()),
    }
}
