use keybell::engine::{Hold, PausedBy};

use crate::harness::{Harness, transcript};

#[test]
fn a_write_pause_holds_what_would_reach_the_log() {
    transcript(
        "
        w> MULTI                      < OK
        w> SET k 1                    < QUEUED
        a> CLIENT PAUSE 100 WRITE     < OK
        w> EXEC
        p> PUBLISH c m
        r> GET k                      < (nil)
        r> SET k                      < -ERR wrong number…
        a> CLIENT PAUSE 10 WRITE      < OK
        clock +100ms
        clock +1ms                    w< [OK]   p< 0   ! set k   = SET k 1
        ",
    );
}

#[test]
fn a_script_that_declares_no_writes_runs_during_a_write_pause() {
    transcript(
        r##"
        a> CLIENT PAUSE 100 WRITE                          < OK
        r> EVAL "#!lua flags=no-writes\nreturn 1" 0        < 1
        w> EVAL "return 2" 0
        a> CLIENT UNPAUSE                                  < OK   w< 2
        "##,
    );
}

#[test]
fn a_full_pause_holds_everything_and_is_never_loosened() {
    transcript(
        "
        a> CLIENT PAUSE 10 SOME       < -ERR CLIENT PAUSE mode must be WRITE or ALL
        a> CLIENT PAUSE -1            < -ERR timeout is negative
        a> CLIENT PAUSE 0             < OK
        a> MULTI                      < OK
        a> CLIENT PAUSE 50            < QUEUED
        a> CLIENT PAUSE 10 WRITE      < QUEUED
        a> SET k 1                    < QUEUED
        a> EXEC                       < [OK OK OK]   ! set k   = SET k 1
        b> PING
        clock +20ms
        clock +31ms                   b< PONG
        ",
    );
}

#[test]
fn overdue_keys_are_hidden_until_the_pause_ends() {
    transcript(
        "
        a> SET k v PXAT 1010          < OK   ! set k   ! expire k   = same
        a> CLIENT PAUSE 5000 WRITE    < OK
        clock +20ms
        a> GET k                      < (nil)
        a> CLIENT UNPAUSE             < OK
        clock +0ms                    ! expired k   = DEL k
        ",
    );
}

#[test]
fn nothing_is_evicted_during_a_pause() {
    transcript(
        "
        a> SET k v                                                  < OK   ! set k   = same
        a> CLIENT PAUSE 50 WRITE                                    < OK
        a> CONFIG SET maxmemory 1 maxmemory-policy allkeys-random   < OK
        clock +10ms
        a> GET k                                                    < v
        clock +50ms                                                 ! evicted k   = DEL k
        ",
    );
}

#[test]
fn a_client_cannot_lift_the_pause_of_a_failover() {
    let mut server = Harness::at_ms(1000);
    server.engine.pause(PausedBy::Failover, Hold::Writes, i64::MAX);
    server.transcript("w> SET k v \n a> CLIENT UNPAUSE   < OK");
    server.engine.unpause(PausedBy::Failover);
    server.transcript("clock +0ms   w< OK   ! set k   = SET k v");
}
