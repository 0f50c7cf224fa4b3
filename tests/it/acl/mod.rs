//! Users and their rights.

mod feeds;
mod files;
mod renaming;
mod walk;

use keybell::engine::Peer;

use crate::harness::{Harness, show, transcript};

/// The SHA-256 of `sesame`.
const SESAME: &str = "d0c04f4b1951e4aeaaec8223ed2039e542f3aae805a6fa7f6d794e5afff5d272";

#[test]
fn rules_build_a_user_all_or_nothing() {
    transcript(&format!(
        r#"
        a> ACL SETUSER ann                                          < OK
        a> ACL LIST   < ["user ann off sanitize-payload resetchannels -@all" "user default on nopass sanitize-payload ~* &* +@all"]
        a> ACL SETUSER ann on >sesame %R~a:* %W~a:* %R~b &news +@read -get (+set ~c)   < OK
        a> ACL SETUSER ann off +nonsense   < -ERR Error in ACL SETUSER modifier '+nonsense': Unknown command or…
        a> ACL SETUSER ann (+get           < -ERR Unmatched parenthesis in acl selector starting at '(+get'.
        a> ACL GETUSER ann
            < [flags [on sanitize-payload] passwords [{SESAME}] commands "-@all +@read -get" keys "~a:* %R~b" channels &news selectors [[commands "-@all +set" keys ~c channels ""]]]
        a> ACL SETUSER "a n"               < -ERR Usernames can't contain spaces or null characters
        a> ACL SETUSER ""                  < -ERR Usernames can't be empty
        a> ACL DELUSER ann default         < -ERR The 'default' user cannot be removed
        a> ACL DELUSER ann bob ann         < 1
        a> ACL USERS                       < [default]
        "#
    ));
}

#[test]
fn errors_never_quote_a_password() {
    let mut server = Harness::at_ms(1000);
    for rules in ["<hunter2", "'<my hunter2'", "#hunter2", "!hunter2", "(+get >hunter2)", "(>hunter2", "'(>hunter2)'"] {
        let reply = server.run("a", &format!("ACL SETUSER ann {rules}"));
        assert!(reply.is_error() && !reply.text().contains("hunter2"), "{rules}: {}", reply.text());
    }
    assert!(server.run("a", "AUTH ann hunter2").is_error());
    assert!(!show(&server.run("a", "ACL LOG")).contains("hunter2"));
}

#[test]
fn a_user_logs_in_with_any_of_its_passwords_while_it_is_on() {
    transcript(&format!(
        "
        a> ACL SETUSER ann on #{SESAME} >other +acl|whoami   < OK
        b> AUTH ann wrong                 < -WRONGPASS…
        b> AUTH nobody sesame             < -WRONGPASS…
        b> ACL WHOAMI                     < default
        b> AUTH ann sesame                < OK
        c> HELLO 3 AUTH ann other         < {{server redis…
        a> ACL SETUSER ann off            < OK
        c> ACL WHOAMI                     < ann
        c> AUTH ann other                 < -WRONGPASS…
        c> RESET                          < RESET
        c> ACL WHOAMI                     < default
        a> CLIENT KILL USER nobody        < -ERR No such user 'nobody'
        a> CLIENT KILL USER ann           < 1   b< (closed)
        "
    ));
}

#[test]
fn the_default_user_decides_who_must_log_in_and_who_may_connect() {
    let mut server = Harness::at_ms(1000);
    let admits_strangers = |server: &Harness| server.engine.connect(Peer::default()).is_ok();
    server.transcript(&format!(
        "
        a> CONFIG SET requirepass sesame   < OK
        a> ACL GETUSER default             < [flags [on sanitize-payload] passwords [{SESAME}]…
        b> PING                            < -NOAUTH Authentication required.
        a> ACL SETUSER default nopass      < OK
        b> PING                            < PONG
        "
    ));
    assert!(!admits_strangers(&server));
    server.transcript(
        "
        a> ACL SETUSER default off         < OK
        b> PING                            < -NOAUTH Authentication required.
        a> ACL SETUSER default on >other   < OK
        b> AUTH other                      < OK
        ",
    );
    assert!(admits_strangers(&server));
}

#[test]
fn reading_and_writing_are_granted_apart_and_selectors_do_not_combine() {
    transcript(
        "
        effects off
        a> ACL SETUSER ann on nopass +@all %R~r* %W~w* (+get +copy ~x*) (+select|1)   < OK
        b> AUTH ann any              < OK
        b> SET w v                   < OK
        b> SET w v GET               < -NOPERM No permissions to access a key
        b> STRLEN w                  < 1
        b> BITFIELD r GET u8 0       < [0]
        b> BITFIELD r SET u8 0 1     < -NOPERM No permissions to access a key
        b> COPY r w                  < 0
        b> COPY x1 x2                < 0
        b> COPY r x2                 < -NOPERM No permissions to access a key
        b> MIGRATE host 1 '' 0 1 AUTH KEYS KEYS r   < -NOPERM No permissions to access a key
        a> ACL DRYRUN ann COPY r x2  < \"User ann has no permissions to access the \\'x2\\' key\"
        a> ACL SETUSER ann -select   < OK
        b> SELECT 1                  < OK
        b> SELECT 2                  < -NOPERM User ann has no permissions to run the 'select' command
        ",
    );
}

#[test]
fn sort_follows_patterns_only_for_a_selector_that_reads_every_key() {
    transcript(
        "
        a> ACL SETUSER ann on nopass +sort +sort_ro ~list ~w* (+get ~*)   < OK
        b> AUTH ann any              < OK
        b> SORT list BY nosort       < []
        b> SORT list BY w*           < -ERR BY option of SORT denied due to insufficient ACL permissions.
        b> SORT_RO list GET w*       < -ERR GET option of SORT denied due to insufficient ACL permissions.
        a> ACL SETUSER ann %R~*      < OK
        b> SORT list BY w* GET x*    < []
        ",
    );
}

#[test]
fn a_transaction_is_checked_as_it_is_queued_and_again_as_it_runs() {
    transcript(
        "
        a> ACL SETUSER ann on nopass +@all ~a ~b   < OK
        b> AUTH ann any              < OK
        b> MULTI                     < OK
        b> SET c 1                   < -NOPERM No permissions to access a key
        b> EXEC                      < -EXECABORT…
        b> MULTI                     < OK
        b> GET a                     < QUEUED
        b> SET b 1                   < QUEUED
        a> ACL SETUSER ann resetkeys ~a   < OK
        b> EXEC                      < [(nil) -NOPERM ACLs rules changed between…
        b> MULTI                     < OK
        b> ACL DELUSER ann           < QUEUED
        b> SET a 1                   < QUEUED
        b> EXEC                      < [1 -NOPERM ACLs rules changed between…   < (closed)
        ",
    );
}

#[test]
fn scripts_and_functions_have_the_rights_of_whoever_runs_them() {
    transcript(
        r##"
        effects off
        a> FUNCTION LOAD "#!lua name=lib\nredis.register_function('peek', function() return redis.call('get', 'b') end)"
            < lib
        a> ACL SETUSER ann on nopass +@all -del ~a   < OK
        b> AUTH ann any                              < OK
        b> EVAL "return 1" 1 b                       < -NOPERM No permissions to access a key
        b> EVAL "return redis.call('get', 'a')" 0    < (nil)
        b> EVAL "return redis.call('del', 'a')" 0    < -ERR ACL failure in script: User ann has no permissions to run…
        b> EVAL "redis.call('publish', 'c', 'm')" 0  < -ERR ACL failure in script: No permissions to access a channel…
        b> FCALL peek 0                              < -ERR ACL failure in script: No permissions to access a key…
        a> ACL LOG 1                                 < [[count 1 reason key context lua object b username ann…
        a> FCALL peek 0                              < (nil)
        b> EVAL "return {redis.acl_check_cmd('get', 'a'), redis.acl_check_cmd('get', 'b')}" 0   < [1 (nil)]
        "##,
    );
}

#[test]
fn a_blocked_client_that_has_lost_its_rights_takes_nothing() {
    for rights in ["~queue", "~* &*"] {
        transcript(&format!(
            "
            effects off
            a> ACL SETUSER ann on nopass +@all {rights}   < OK
            b> AUTH ann any               < OK
            b> BLPOP queue 0
            a> RPUSH queue x              < 1   b< [queue x]
            b> BLPOP queue 0
            c> BLPOP queue 0
            a> ACL SETUSER ann resetkeys  < OK
            a> RPUSH queue y              < 1   b< -NOPERM No permissions to access a key   c< [queue y]
            a> ACL LOG                    < [[count 1 reason key context toplevel object queue username ann…
            "
        ));
    }
}

#[test]
fn only_subscribers_that_lose_their_channels_are_cut_off() {
    transcript(
        "
        a> ACL SETUSER ann on nopass +@all &news:* &jobs   < OK
        b> AUTH ann any               < OK
        c> AUTH ann any               < OK
        d> AUTH ann any               < OK
        b> PSUBSCRIBE news:a*         < -NOPERM No permissions to access a channel
        b> PUBLISH other m            < -NOPERM No permissions to access a channel
        b> PSUBSCRIBE news:*          < [psubscribe news:* 1]
        c> SUBSCRIBE news:a           < [subscribe news:a 1]
        d> SSUBSCRIBE jobs            < [ssubscribe jobs 1]
        a> ACL SETUSER ann resetchannels &n*   < OK   b< (closed)   d< (closed)
        a> PUBLISH news:a m           < 1    c< [message news:a m]
        a> ACL DELUSER ann            < 1    c< (closed)
        ",
    );
}

#[test]
fn new_users_start_with_the_channels_that_the_setting_gives() {
    transcript(
        "
        a> ACL SETUSER ann +publish                    < OK
        a> CONFIG SET acl-pubsub-default allchannels   < OK
        a> ACL SETUSER bob +publish                    < OK
        a> ACL DRYRUN ann PUBLISH c m                  < \"User ann has no permissions…
        a> ACL DRYRUN bob PUBLISH c m                  < OK
        ",
    );
}

#[test]
fn the_log_groups_repeats_for_a_minute_and_is_bounded() {
    let mut server = Harness::at_ms(1000);
    server.transcript(
        "
        a> ACL SETUSER ann on nopass +get +publish   < OK
        a> CONFIG SET acllog-max-len 3               < OK
        b> AUTH ann any      < OK
        b> GET k             < -NOPERM…
        clock +60000ms
        b> GET k             < -NOPERM…
        a> ACL LOG           < [[count 2 reason key context toplevel object k username ann age-seconds \"0\" client-info…
        clock +60001ms
        b> GET k             < -NOPERM…
        b> PING              < -NOPERM…
        b> PUBLISH c m       < -NOPERM…
        ",
    );
    server.call("b", &["AUTH", &"x".repeat(10_000), "wrong"]);
    let log = server.run("a", "ACL LOG");
    let column = |name| log.items().iter().map(|entry| show(entry.field(name).unwrap())).collect::<Vec<_>>();
    assert_eq!(column("reason"), ["auth", "channel", "command"]);
    assert_eq!(column("entry-id"), ["4", "3", "2"]);
    assert_eq!(column("username")[0].len(), 4096);
    assert!(column("client-info")[1].contains(" cmd=publish user=ann "));
    let info = server.run("a", "INFO stats");
    let figures = ["auth", "cmd", "key", "channel"].map(|kind| info.info_field(&format!("acl_access_denied_{kind}")));
    assert_eq!(figures, ["1", "1", "3", "1"]);
}

#[test]
fn genpass_gives_as_many_random_bits_as_asked() {
    let mut server = Harness::at_ms(1000);
    let lengths = ["", "1", "13", "4096"].map(|bits| server.run("a", &format!("ACL GENPASS {bits}")).text().len());
    assert_eq!(lengths, [64, 1, 4, 1024]);
    assert_ne!(server.run("a", "ACL GENPASS"), server.run("a", "ACL GENPASS"));
    assert!(server.run("a", "ACL GENPASS 0").is_error() && server.run("a", "ACL GENPASS 4097").is_error());
}
