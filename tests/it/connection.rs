use keybell::config::Config;

use crate::harness::{Harness, transcript};

fn with_password() -> Harness {
    Harness::with_config(1000, Config::default().with(&[[b"requirepass", b"sesame"]], true).unwrap())
}

#[test]
fn hello_switches_the_protocol_only_when_all_of_it_is_valid() {
    transcript(
        r#"
        a> HELLO 4                  < -NOPROTO unsupported protocol version
        a> HELLO x                  < -ERR Protocol version is not an integer or out of range
        a> HELLO 3 AUTH default     < -ERR Syntax error in HELLO option 'AUTH'
        a> HELLO 3 SETNAME "a b"    < -ERR Client names cannot contain spaces, newlines or special characters.
        a> HELLO                    < [server redis version 8.8.0 proto 2 id 2 mode standalone role master modules []]
        a> HELLO 3 SETNAME app      < {server redis version 8.8.0 proto 3 id 2 mode standalone role master modules []}
        a> CLIENT GETNAME           < app
        a> SUBSCRIBE c              < >[subscribe c 1]
        b> PUBLISH c hi             < 1   a< >[message c hi]
        a> ECHO still               < still
        "#,
    );
}

#[test]
fn only_the_whole_password_opens_the_connection() {
    with_password().transcript(
        r#"
        a> GET k                          < -NOAUTH Authentication required.
        a> HELLO 3                        < -NOAUTH HELLO must be called with the client already authenticated…
        a> AUTH sesam                     < -WRONGPASS invalid username-password pair or user is disabled.
        a> AUTH sesamesesame              < -WRONGPASS…
        a> AUTH ""                        < -WRONGPASS…
        a> AUTH other sesame              < -WRONGPASS…
        a> HELLO 3 AUTH default sesamo    < -WRONGPASS…
        a> AUTH sesame                    < OK
        a> AUTH wrong                     < -WRONGPASS…
        a> GET k                          < (nil)
        b> HELLO 3 AUTH default sesame    < {server redis…
        b> RESET                          < RESET
        b> PING                           < -NOAUTH Authentication required.
        "#,
    );
}

#[test]
fn without_a_password_only_the_two_word_auth_succeeds() {
    transcript(
        "
        a> AUTH x            < -ERR AUTH <password> called without any password configured…
        a> AUTH default x    < OK
        a> AUTH a b c        < -ERR syntax error
        ",
    );
}

#[test]
fn reset_undoes_everything_that_a_connection_has_set() {
    transcript(
        "
        a> HELLO 3 SETNAME app    < {server…
        a> SELECT 2               < OK
        a> SUBSCRIBE c            < >[subscribe c 1]
        a> WATCH k                < OK
        a> MULTI                  < OK
        a> RESET                  < RESET
        a> EXEC                   < -ERR EXEC without MULTI
        b> PUBLISH c hi           < 0
        a> CLIENT GETNAME         < (nil)
        a> SET k v                < OK   ! set k   = same
        a> HELLO                  < [server…
        ",
    );
}

#[test]
fn time_is_the_servers_clock() {
    Harness::at_ms(5_250).transcript(r#"a> TIME   < ["5" "250000"]"#);
}

#[test]
fn shutdown_checks_its_options() {
    transcript(
        "
        a> SHUTDOWN SAVE NOSAVE    < -ERR syntax error
        a> SHUTDOWN ABORT          < -ERR No shutdown in progress.
        ",
    );
}
