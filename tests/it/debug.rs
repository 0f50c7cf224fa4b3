use keybell::config::{Allowed, Config};

use crate::harness::{Harness, transcript};

#[test]
fn debug_is_off_by_default() {
    transcript("a> DEBUG SLEEP 0   < -ERR DEBUG command not allowed…");
}

#[test]
fn reload_brings_back_the_same_data() {
    let dir = tempfile::tempdir().unwrap();
    let config = Config { enable_debug_command: Allowed::Local, dir: dir.path().into(), ..Config::default() };
    Harness::with_config(1000, config).transcript(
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
