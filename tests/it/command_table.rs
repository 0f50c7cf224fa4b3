//! The command table's own rules, COMMAND, and the page of the manual that is written from the table.

use std::collections::{BTreeMap, BTreeSet};

use keybell::commands::TABLE;
use keybell::engine::Command;
use keybell::engine::row::*;

use crate::harness::{Harness, show, transcript};

#[test]
fn every_row_is_consistent() {
    let mut names = BTreeSet::new();
    for command in TABLE.all() {
        let (row, name) = (command.row, command.row.name);
        let check = |holds: bool, rule: &str| assert!(holds, "{name}: {rule}");
        check(names.insert(name) && name == name.to_lowercase(), "a name is unique and in lower case");
        check(TABLE.named(name.to_uppercase().as_bytes()).is_some_and(|found| found.id == command.id), "it is found");
        check(row.arity.unsigned_abs() as usize >= command.name_words, "the arity counts the name");
        check(row.summary.starts_with(char::is_uppercase) && row.summary.ends_with('.'), "a summary is a sentence");
        let count = |bracket| row.syntax.matches(bracket).count();
        check(count('[') == count(']') && count('<') == count('>'), "the syntax's brackets match");
        check(!(row.has(WRITE) && row.has(READONLY)), "it writes or it does not");
        let is_data = matches!(row.handler, Handler::Data(_));
        check(!row.has(BLOCKING) || is_data || row.keys.is_empty(), "only a data command can wait for keys");
        let is_container = matches!(row.handler, Handler::Container);
        check(!is_container || TABLE.named(format!("{name}|help").as_bytes()).is_some(), "a container has HELP");
        for spec in row.keys.iter().filter(|spec| spec.usage & NOT_KEY == 0) {
            check((spec.usage & (RO | RW | OW | RM)).count_ones() == 1, "a key has one of RO, RW, OW and RM");
            if let Find::Range { first, .. } | Find::Counted { count_at: first, .. } = spec.find {
                check(first >= command.name_words, "keys come after the name");
            }
        }
    }
}

#[test]
fn the_manual_lists_the_table() {
    let mut groups: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
    let (lacking, present): (Vec<_>, Vec<_>) = TABLE.all().iter().partition(|command| command.row.has(UNSUPPORTED));
    for command in present.iter().filter(|command| !matches!(command.row.handler, Handler::Container)) {
        let Row { name, syntax, summary, .. } = command.row;
        let usage = format!("{} {syntax}", name.to_uppercase().replace('|', " "));
        let line = format!("| `{}` | {summary} |\n", usage.trim_end().replace('|', r"\|"));
        groups.entry(command.family.group).or_default().insert(name.replace('|', " "), line);
    }
    let mut page = String::from(
        "# Commands\n\nThese are all the commands that keybell has, by their groups in `COMMAND DOCS`. They behave as in \
         Redis 8.8.0,\nbut for the [differences](differences.md).\n\n\
         <!-- Written from the command table by `UPDATE_DOCS=1 cargo test --test it the_manual`. -->\n",
    );
    for (group, lines) in groups {
        page += &format!("\n## {group}\n\n| Command | What it does |\n| --- | --- |\n");
        page.extend(lines.into_values());
    }
    page += "\n## Not supported\n\nThese commands of Redis answer with an error that says so. Those for clusters give \
             the error of a standalone Redis.\n\n| Group | Commands |\n| --- | --- |\n";
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let is_whole = |name: &str| lacking.iter().any(|command| command.row.name == name);
    for Command { row, family, .. } in &lacking {
        if !row.name.split_once('|').is_some_and(|(container, _)| is_whole(container)) {
            groups.entry(family.group).or_default().push(format!("`{}`", row.name.to_uppercase().replace('|', " ")));
        }
    }
    page.extend(groups.iter().map(|(group, names)| format!("| {group} | {} |\n", names.join(", "))));
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).expect("write the page");
    }
    assert!(
        std::fs::read_to_string(path).is_ok_and(|written| written == page),
        "docs/commands.md is out of date. Run `UPDATE_DOCS=1 cargo test --test it the_manual` and commit it. \
         That also settles a merge conflict in it."
    );
}

#[test]
fn command_describes_rows() {
    transcript(
        "
        a> COMMAND INFO nonsense MSET
            < [(nil) [mset -3 [write denyoom] 1 -1 2 [@write @string @slow] [] [[flags [OW update] begin_search…
        a> COMMAND DOCS nonsense echo
            < [echo [summary \"Answers with the message.\" group connection arguments [[name message type string…
        a> COMMAND LIST FILTERBY PATTERN CLIENT|SET*    < [client|setname client|setinfo]
        a> COMMAND LIST FILTERBY ACLCAT transaction     < [multi exec discard watch unwatch]
        a> COMMAND LIST FILTERBY ACLCAT nonsense        < []
        a> COMMAND LIST FILTERBY COLOUR red             < -ERR syntax error
        ",
    );
}

#[test]
fn every_command_is_counted_and_described_in_both_protocols() {
    let mut server = Harness::at_ms(1000);
    for protocol in ["2", "3"] {
        server.call("a", &["HELLO", protocol]);
        let count = server.run("a", "COMMAND COUNT").int().unwrap() as usize;
        assert_eq!(server.run("a", "COMMAND").items().len(), count);
        let docs = server.run("a", "COMMAND DOCS");
        assert_eq!(docs.items().len(), 2 * count);
        assert!(!show(&docs).contains("..."), "a repetition was not understood");
    }
}

#[test]
fn getkeys_finds_the_keys_of_a_request() {
    transcript(
        "
        a> COMMAND GETKEYS MSET a 1 b 2          < [a b]
        a> COMMAND GETKEYS LMPOP 2 a b LEFT      < [a b]
        a> COMMAND GETKEYS LMPOP 5 a LEFT        < -ERR Invalid arguments specified for command
        a> COMMAND GETKEYS GET                   < -ERR Invalid number of arguments specified for command
        a> COMMAND GETKEYS SPUBLISH c m          < -ERR The command has no key arguments
        a> COMMAND GETKEYS nonsense              < -ERR Invalid command specified
        a> COMMAND GETKEYSANDFLAGS RENAME a b    < [[a [RW access delete]] [b [OW update]]]
        ",
    );
}

#[test]
fn a_command_that_keybell_lacks_says_so_and_spoils_its_transaction() {
    transcript(
        "
        a> VADD k VALUES 1 1 e      < -ERR VADD is not supported by keybell
        a> MODULE LOAD x.so         < -ERR MODULE LOAD is not supported by keybell
        a> MODULE LIST              < []
        a> CLUSTER INFO             < -ERR This instance has cluster support disabled
        a> READONLY                 < -ERR This instance has cluster support disabled
        a> MULTI                    < OK
        a> SET k v                  < QUEUED
        a> ARSET a 0 v              < -ERR ARSET is not supported by keybell
        a> EXEC                     < -EXECABORT…
        ",
    );
}
