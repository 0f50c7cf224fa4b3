//! Every row of the command table, but for keybell's own NOTIFY, against the reference's COMMAND INFO and COMMAND DOCS.

use keybell::commands::TABLE;
use keybell::engine::row::UNSUPPORTED;

use crate::program;
use crate::support::{Client, Reply, Server};

#[test]
fn rows_say_what_the_reference_says() {
    let (ours, reference) = (Server::keybell(&[]), Server::start(program("REDIS"), &["--save", ""]));
    let (mut ours, mut reference) = (ours.client(), reference.client());
    let mut differences = Vec::new();
    let supported = TABLE.all().iter().filter(|command| !command.row.has(UNSUPPORTED));
    for name in supported.map(|command| command.row.name).filter(|name| !name.starts_with("notify")) {
        for ((what, ours), (_, theirs)) in facts(&mut ours, name).into_iter().zip(facts(&mut reference, name)) {
            // Where its keys are depends on a keyword, which the differences page mentions.
            let is_known = name == "migrate" && what.contains("key");
            if ours != theirs && !is_known {
                differences.push(format!("{name}, {what}: keybell has {ours:?} and the reference {theirs:?}"));
            }
        }
    }
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
}

fn facts(client: &mut Client, name: &str) -> [(&'static str, Vec<Reply>); 6] {
    let (info, docs) = (client.call(&["COMMAND", "INFO", name]), client.call(&["COMMAND", "DOCS", name]));
    let [_, arity, flags, first, last, step, categories, _, key_specs, _] = info.items()[0].items() else {
        panic!("a server lacks {name}")
    };
    // Servers may split a command's keys into specifications differently, so only the kinds of use are compared.
    let mut key_use: Vec<_> = key_specs.items().iter().filter_map(|spec| spec.field("flags")).cloned().collect();
    key_use.sort();
    key_use.dedup();
    [
        ("arity", vec![arity.clone()]),
        ("flags", flags.items().to_vec()),
        ("first key, last key and step", vec![first.clone(), last.clone(), step.clone()]),
        ("categories", categories.items().to_vec()),
        ("use of keys", key_use),
        ("group", docs.items()[1].field("group").into_iter().cloned().collect()),
    ]
}

#[test]
fn no_command_of_the_reference_is_unknown() {
    let reference = Server::start(program("REDIS"), &["--save", ""]);
    let names: Vec<_> = reference.client().run("COMMAND LIST").items().iter().map(Reply::text).collect();
    assert!(names.len() > 400);
    let unknown: Vec<_> = names.iter().filter(|name| TABLE.named(name.as_bytes()).is_none()).collect();
    assert!(unknown.is_empty(), "{unknown:?}");
}
