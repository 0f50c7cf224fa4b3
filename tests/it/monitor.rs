//! MONITOR, SLOWLOG and LATENCY.

use keybell::config::Setting;

use crate::harness::{Harness, show, transcript};

/// The commands in the slow log, the oldest first.
fn slow_commands(server: &mut Harness) -> Vec<String> {
    server.run("reader", "SLOWLOG GET -1").items().iter().rev().map(|entry| show(&entry.items()[3])).collect()
}

fn logging_everything() -> Harness {
    let mut server = Harness::at_ms(7000);
    server.transcript("effects off \n a> CONFIG SET slowlog-log-slower-than 0   < OK \n a> SLOWLOG RESET   < OK");
    server
}

#[test]
fn a_monitor_sees_commands_as_they_run_but_not_those_of_administrators() {
    transcript(
        r#"
        effects off
        m> MONITOR                < OK
        a> SELECT 2               < OK       m< 1.000000 [2 a:1] "SELECT" "2"
        a> set k "x\r\n\"\xff"    < OK       m< 1.000000 [2 a:1] "set" "k" "x\r\n\"\xff"
        a> CONFIG GET port        < [port…
        a> GET                    < -ERR wrong number…
        a> MULTI                  < OK       m< 1.000000 [2 a:1] "MULTI"
        a> MONITOR                < QUEUED
        a> INCR k                 < QUEUED
        a> EXEC                   < [-ERR MONITOR isn't allowed…
            m< 1.000000 [2 a:1] "INCR" "k"   m< 1.000000 [2 a:1] "EXEC"
        b> BLPOP q 0                         m< 1.000000 [0 b:1] "BLPOP" "q" "0"
        c> LPUSH q x              < 1        m< 1.000000 [0 c:1] "LPUSH" "q" "x"   b< [q x]
        b> EVAL "redis.call('ping')" 0   < (nil)
            m< 1.000000 [0 b:1] "EVAL" "redis.call('ping')" "0"   m< 1.000000 [0 lua] "ping"
        m> PING                   < PONG     < 1.000000 [0 m:1] "PING"
        m> RESET                  < RESET
        a> PING                   < PONG
        "#,
    );
}

#[test]
fn no_password_reaches_a_monitor_or_the_slow_log() {
    let mut server = logging_everything();
    server.run("m", "MONITOR");
    let settings = Setting::all().iter().map(|setting| &setting.name);
    let secrets = settings.filter(|name| name.ends_with("pass") || name.ends_with("auth"));
    let mut requests: Vec<_> = secrets.map(|name| format!("CONFIG SET nonsense 1 {name} sesame")).collect();
    assert!(requests.len() >= 4);
    requests.extend(
        [
            "AUTH sesame",
            "auth bob sesame",
            "HELLO 2 SETNAME n AUTH bob sesame",
            "HELLO 9 auth sesame",
            "MIGRATE 127.0.0.1 1 absent 0 10 AUTH sesame",
            "MIGRATE 127.0.0.1 1 \"\" 0 10 AUTH2 bob sesame KEYS absent",
            "ACL SETUSER bob on >sesame",
            "CONFIG SET requirepass sesame odd",
            "COMMAND GETKEYS MIGRATE 127.0.0.1 1 absent 0 10 AUTH sesame",
            "COMMAND GETKEYSANDFLAGS auth sesame",
            "ACL DRYRUN default CONFIG SET requirepass sesame",
            "ACL DRYRUN default COMMAND GETKEYS ACL SETUSER bob >sesame",
        ]
        .map(String::from),
    );
    requests.iter().for_each(|request| _ = server.run("a", request));
    let (monitored, logged) = (server.observe().remove("m<").unwrap(), slow_commands(&mut server));
    assert_eq!((monitored.len(), logged.len()), (8, 2 + requests.len()));
    for line in monitored.iter().chain(&logged[2..]) {
        assert!(line.contains("(redacted)") && !line.contains("sesame"), "{line}");
    }
}

#[test]
fn the_slow_log_keeps_the_newest_entries_and_shortens_them() {
    let mut server = logging_everything();
    server.transcript(
        r#"
        a> CLIENT SETNAME worker     < OK
        a> SLOWLOG GET 1             < [[2 7 0 [CLIENT SETNAME worker] a:1 worker]]
        a> SLOWLOG GET -2            < -ERR count should be greater than or equal to -1
        a> CONFIG SET slowlog-max-len 2 slowlog-entry-max-argc 3 slowlog-entry-max-string-len 5   < OK
        a> SET k abcdefg             < OK
        a> MGET a b c d              < [(nil)…
        "#,
    );
    let expected = [r#"[SET k "abcde... (2 more bytes)"]"#, r#"[MGET a "... (3 more arguments)"]"#];
    assert_eq!(slow_commands(&mut server), expected);
}

#[test]
fn a_transaction_is_logged_by_its_commands_and_a_blocked_command_when_it_is_answered() {
    let mut server = logging_everything();
    server.transcript(
        "
        b> BLPOP q 0
        a> MULTI         < OK
        a> LPUSH q x     < QUEUED
        a> EXEC          < [1]   b< [q x]
        ",
    );
    assert_eq!(slow_commands(&mut server)[1..], ["[MULTI]", "[LPUSH q x]", r#"[BLPOP q "0"]"#]);
    assert!(server.run("a", "INFO commandstats").info_field("cmdstat_blpop").starts_with("calls=1,"));
}

#[test]
fn latency_keeps_the_worst_delay_of_each_second() {
    let mut server = Harness::at_ms(9000);
    server.run("a", "CONFIG SET latency-monitor-threshold 10");
    for (time, millis) in [(1000, 9), (2000, 20), (2999, 50), (3000, 10)] {
        let (time, duration) = (keybell::clock::Time::from_millis(time), std::time::Duration::from_millis(millis));
        server.engine.observers.delays.note(&server.engine.config(), "command", time, duration);
    }
    server.transcript(
        r#"
        a> LATENCY LATEST               < [[command 3 10 50]]
        a> LATENCY HISTORY command      < [[2 50] [3 10]]
        a> LATENCY GRAPH command        < "command - high 50 ms, low 10 ms (all time high 50 ms)\n…
        a> LATENCY DOCTOR               < "command: 2 recent delays of 30 ms on average; the worst was 50 ms.…
        a> LATENCY RESET other          < 0
        a> LATENCY RESET                < 1
        a> LATENCY GRAPH command        < -ERR No samples available for event 'command'
        a> LATENCY HISTOGRAM config CONFIG|SET nonsense get    < [config|set [calls 1 histogram_usec [1 1]]]
        "#,
    );
}
