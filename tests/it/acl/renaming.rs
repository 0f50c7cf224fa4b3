//! `rename-command`.

use keybell::commands::TABLE;
use keybell::config::{Config, from_command_line};

use crate::disk::SimulatedDisk;
use crate::harness::Harness;

fn renaming(pairs: &[[&str; 2]]) -> Config {
    let flags = pairs.iter().flat_map(|&[old, new]| ["--rename-command", old, new]);
    from_command_line(["keybell"].into_iter().chain(flags)).unwrap()
}

#[test]
fn clients_use_the_new_names_and_the_log_and_rules_keep_the_real_ones() {
    let pairs = [["SET", "Put"], ["flushall", ""], ["config", "c"], ["blpop", "b"], ["get", "set"]];
    Harness::with_config(1000, renaming(&pairs)).transcript(
        "
        a> PUT k v            < OK    ! set k   = SET k v
        a> SET k              < v
        a> GET k              < -ERR unknown command 'GET'…
        a> FLUSHALL           < -ERR unknown command 'FLUSHALL'
        a> ''                 < -ERR unknown command ''
        a> x GET hz           < -ERR unknown command 'x'…
        a> C GET hz           < [hz \"10\"]
        a> C HELP             < [CONFIG <subcommand>…
        a> COMMAND LIST FILTERBY PATTERN flush*   < [flushdb]
        a> EVAL \"redis.call('put', 'k', 'w')\" 0   < (nil)   ! set k   = SET k w
        a> EVAL \"redis.call('flushall')\" 0        < -ERR Unknown Redis command called from script…
        effects off
        b> B queue 0
        a> RPUSH queue x      < 1     b< [queue x]
        a> ACL SETUSER ann +set ~k    < OK
        a> ACL DRYRUN ann PUT k v     < OK
        ",
    );
}

#[test]
fn data_survives_a_change_of_names() {
    let disk = SimulatedDisk::default();
    let mut before = Harness::on_disk(&disk, 1000, &["rename-command set put"]).unwrap();
    before.transcript("a> PUT k v  < OK");
    let mut after = Harness::on_disk(&disk.kill(), 1000, &["rename-command set other"]).unwrap();
    after.transcript("a> GET k  < v");
}

#[test]
fn a_renaming_that_cannot_be_done_is_refused() {
    let refusal = |pairs: &[[&str; 2]]| TABLE.renamed(&renaming(pairs).rename_command).err().unwrap().to_string();
    assert_eq!(refusal(&[["nonsense", "a"]]), "rename-command nonsense: no such command");
    assert_eq!(refusal(&[["get", ""], ["get", "a"]]), "rename-command get: no such command");
    assert_eq!(refusal(&[["get", "SET"]]), "rename-command get: the new name is taken");
}
