//! DUMP, RESTORE and MIGRATE.

use std::net::{TcpListener, TcpStream};

use crate::harness::{show, transcript};
use crate::support::{Client, Reply, Server};

/// The string `unpaid`, as Redis 5 dumps it.
const UNPAID: &str = r#""\x00\x06unpaid\t\x00\xc4z9\x92\xb5U\xbbQ""#;

#[test]
fn restore_announces_and_logs_an_absolute_deadline() {
    transcript(
        &r"
        a> RESTORE k 0 $P                   < OK    ! restore k  = same
        a> GET k                            < unpaid
        a> RESTORE k 0 $P                   < -BUSYKEY Target key name already exists.
        a> RESTORE k 50 $P REPLACE          < OK    ! restore k  = RESTORE k 1050 $P REPLACE ABSTTL
        clock +51ms                                 ! expired k  = DEL k
        a> RESTORE k 5 $P ABSTTL            < OK
        a> RESTORE k 9000 $P ABSTTL IDLETIME 60     < OK    ! restore k  = same
        a> OBJECT IDLETIME k                < 60
        a> RESTORE k 5 $P ABSTTL REPLACE    < OK    ! del k  = DEL k
        a> DUMP k                           < (nil)
        b> BLPOP q 0
        a> RESTORE q 0 $LIST                < OK    b< [q x]  ! restore q  ! lpop q  ! del q
            = MULTI  = same  = …  = EXEC
        "
        .replace("$LIST", r#""\x01\x01\x01x\t\x00\x00\x00\x00\x00\x00\x00\x00\x00""#)
        .replace("$P", UNPAID),
    );
}

#[test]
fn a_refused_restore_changes_nothing() {
    transcript(
        &r#"
        a> SET k v                                    < OK  ! set k  = same
        a> RESTORE k -1 $P REPLACE                    < -ERR Invalid TTL value, must be >= 0
        a> RESTORE k 9223372036854775807 $P REPLACE   < -ERR invalid expire time in 'restore' command
        a> RESTORE k 0 $P REPLACE FREQ 256            < -ERR Invalid FREQ value, must be >= 0 and <= 255
        a> RESTORE k 0 $P REPLACE IDLETIME -1         < -ERR Invalid IDLETIME value, must be >= 0
        a> RESTORE k 0 $P REPLACE IDLETIME 1 FREQ 1   < -ERR syntax error
        a> RESTORE k 0 "\x00\x01v\t\x0012345678" REPLACE   < -ERR DUMP payload version or checksum are wrong
        a> RESTORE k 0 "\x02\x00$END" REPLACE         < -ERR Bad data format
        a> RESTORE k 0 "\x1c\x00$END" REPLACE         < -ERR Bad data format: keybell cannot hold an array
        a> DUMP k                                     < "\x00\x01v\x0e\x00\xe3S\x16\xcdJ\x0b\x9e…
        "#
        .replace("$END", &format!(r"\x0e{}", r"\x00".repeat(9)))
        .replace("$P", UNPAID),
    );
}

#[test]
fn migrate_checks_its_arguments_before_it_connects() {
    transcript(
        r#"
        effects off
        a> MIGRATE 127.0.0.1 0 k 0 10                 < NOKEY
        a> MIGRATE 127.0.0.1 0 k 0 10 KEYS a          < -ERR When using MIGRATE KEYS option…
        a> MIGRATE 127.0.0.1 0 k 0 10 AUTH2 user      < -ERR syntax error
        a> COMMAND GETKEYS MIGRATE 127.0.0.1 0 "" 0 10 AUTH keys KEYS a b     < [a b]
        a> MULTI                                      < OK
        a> SET k v                                    < QUEUED
        a> MIGRATE 127.0.0.1 0 k 0 10                 < QUEUED
        a> EXEC                                       < [OK -ERR MIGRATE is not supported inside a transaction or script]
        "#,
    );
}

#[test]
fn migrate_removes_only_the_keys_that_arrived() {
    let (source, target) = (Server::keybell(&[]), Server::keybell(&["--requirepass", "secret"]));
    let (mut here, mut there) = (source.client(), target.client());
    ["AUTH secret", "SELECT 3", "SET b theirs"].iter().for_each(|command| _ = there.run(command));
    here.run("MSET a 1 b 2 c 3");
    let mut migrate = |options: &str| {
        let (port, words) = (target.port.to_string(), options.split(' '));
        let start = ["MIGRATE", "127.0.0.1", &port, "", "3", "60000"].into_iter();
        let reply = here.call(&start.chain(words).collect::<Vec<_>>());
        (show(&reply).replace("-ERR Target instance replied with error: ", ""), show(&here.run("MGET a b c")))
    };
    assert!(migrate("AUTH wrong KEYS a").0.starts_with("WRONGPASS"));
    assert_eq!(migrate("AUTH secret COPY KEYS c"), ("OK".into(), r#"["1" "2" "3"]"#.into()));
    let busy = "BUSYKEY Target key name already exists.";
    assert_eq!(migrate("AUTH secret KEYS b a a missing"), (busy.into(), r#"[(nil) "2" "3"]"#.into()));
    assert_eq!(migrate("AUTH2 default secret REPLACE KEYS b c"), ("OK".into(), "[(nil) (nil) (nil)]".into()));
    assert_eq!(show(&there.run("MGET a b c")), r#"["1" "2" "3"]"#);
}

#[test]
fn others_are_served_during_a_migration_and_their_writes_are_kept() {
    let (server, target) = (Server::keybell(&["--workers", "1"]), TcpListener::bind("127.0.0.1:0").expect("a port"));
    let (mut mover, mut writer) = (server.client(), server.client());
    let port = target.local_addr().expect("an address").port().to_string();
    mover.run("MSET a 1 b 2 c 3");
    mover.send(&["MIGRATE", "127.0.0.1", &port, "", "0", "60000", "KEYS", "a", "b", "c"]);
    mover.send(&["MGET", "a", "b", "c"]);
    let mut link: Client<TcpStream> = Client::over(target.accept().expect("a connection").0);
    assert_eq!(show(&link.read()), r#"[SELECT "0"]"#);
    assert_eq!(writer.run("SET a newer"), Reply::ok());
    link.send_raw(b"+OK\r\n");
    (0..3).for_each(|_| assert_eq!(link.read().items()[0].text(), "RESTORE"));
    link.send_raw(b"+OK\r\n+OK\r\n");
    drop(link);
    assert_eq!(show(&mover.read()), "-IOERR error or timeout reading to target instance");
    assert_eq!(show(&mover.read()), r#"[newer (nil) "3"]"#);

    let port = server.port;
    let onto_itself = mover.run(&format!("MIGRATE 127.0.0.1 {port} a 0 60000 REPLACE"));
    assert!(show(&onto_itself).starts_with("-ERR key 'a' changed while it was sent"));
    assert_eq!(mover.run("GET a").text(), "newer");
}
