use keybell::config::{Allowed, Config};

use crate::harness::{Harness, transcript};

fn allowing_debug(dir: &std::path::Path) -> Harness {
    Harness::with_config(1000, Config { enable_debug_command: Allowed::Local, dir: dir.into(), ..Config::default() })
}

#[test]
fn debug_is_off_by_default() {
    transcript("a> DEBUG SLEEP 0   < -ERR DEBUG command not allowed…");
}

#[test]
fn reload_brings_back_the_same_data() {
    let dir = tempfile::tempdir().unwrap();
    allowing_debug(dir.path()).transcript(
        "
        a> SET k v PXAT 1010    < OK   ! set k   ! expire k   = same
        a> RPUSH l x y          < 2    ! rpush l   = same
        a> DEBUG RELOAD         < OK
        a> LRANGE l 0 -1        < [x y]
        clock +11ms                    ! expired k   = DEL k
        a> DEBUG SLEEP 0        < OK
        a> DEBUG SLEEP -1       < -ERR value is out of range…
        a> DEBUG SEGFAULT       < -ERR this DEBUG subcommand is not supported by keybell. Try DEBUG HELP.
        ",
    );
}

#[test]
fn reload_keeps_feeds_and_logs_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let mut server = allowing_debug(dir.path());
    server.run("a", "NOTIFY CREATE feed EVENTS set");
    let feeds = server.run("a", "NOTIFY LIST");
    assert_eq!(feeds.items().len(), 1);
    server.observe();
    server.transcript("a> DEBUG RELOAD   < OK");
    assert_eq!(server.run("a", "NOTIFY LIST"), feeds);
}
