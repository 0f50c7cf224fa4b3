//! Lists. Waiting for them is in `blocking`.

use crate::harness::{Harness, show, transcript};

#[test]
fn a_list_lives_from_its_first_push_to_its_last_pop() {
    transcript(
        r"
        a> LPUSHX q x         < 0
        a> RPUSH q c d        < 2        ! rpush q   = same
        a> LPUSH q b a        < 4        ! lpush q   = same
        a> RPUSHX q e         < 5        ! rpush q   = same
        a> LRANGE q 0 -1      < [a b c d e]
        a> LPOP q 0           < []
        a> LPOP q             < a        ! lpop q    = same
        a> RPOP q 2           < [e d]    ! rpop q    = same
        a> LMPOP 2 no q LEFT COUNT 9223372036854775807   < [q [b c]]   ! lpop q  ! del q   = LPOP q 2
        a> LPOP q             < (nil)
        a> LLEN q             < 0
        ",
    );
}

#[test]
fn positions_count_from_either_end_and_may_be_extreme() {
    transcript(
        r"
        a> RPUSH q a b a c a   < 5   ! rpush q  = same
        a> LINDEX q -2         < c
        a> LINDEX q -9223372036854775808   < (nil)
        a> LRANGE q -9223372036854775808 9223372036854775807   < [a b a c a]
        a> LRANGE q 0 -6       < []
        a> LPOS q a RANK -1    < 4
        a> LPOS q a RANK 2 COUNT 0             < [2 4]
        a> LPOS q a RANK -1 COUNT 0 MAXLEN 3   < [4 2]
        a> LPOS q a RANK 9223372036854775807   < (nil)
        a> LPOS q a RANK -9223372036854775808  < -ERR value is out of range…
        a> LREM q -9223372036854775808 a       < -ERR value is out of range…
        a> LSET q 5 x          < -ERR index out of range
        a> LSET q 4294967296 x   < -ERR index out of range
        a> LSET no 0 x         < -ERR no such key
        ",
    );
}

#[test]
fn edits_report_what_redis_does() {
    transcript(
        r"
        a> RPUSH q a b a c a      < 5    ! rpush q     = same
        a> LINSERT q AFTER no x   < -1
        a> LINSERT q AFTER a x    < 6    ! linsert q   = same
        a> LSET q -3 y            < OK   ! lset q      = same
        a> LREM q 0 no            < 0
        a> LREM q -1 a            < 1    ! lrem q      = same
        a> LRANGE q 0 -1          < [a x b y c]
        a> LTRIM q 0 -1           < OK   ! ltrim q     = same
        a> LTRIM q 1 0            < OK   ! ltrim q  ! del q   = same
        ",
    );
}

#[test]
fn a_move_is_all_or_nothing_and_a_rotation_keeps_the_deadline() {
    transcript(
        r"
        a> RPUSH q a               < 1    ! rpush q    = same
        a> PEXPIREAT q 1500        < 1    ! expire q   = same
        a> SET s x                 < OK   ! set s      = same
        a> LMOVE q s LEFT LEFT     < -WRONGTYPE…
        a> LMOVE no s LEFT LEFT    < (nil)
        a> LMOVE q q LEFT RIGHT    < a    ! rpush q  ! lpop q   = same
        a> PTTL q                  < 500
        a> RPOPLPUSH q r           < a    ! lpush r  ! rpop q  ! del q   = same
        ",
    );
}

#[test]
fn a_copy_of_a_long_list_is_independent() {
    let mut server = Harness::at_ms(0);
    let elements: String = (0..2000).map(|n| format!(" e{n}")).collect();
    server.run("a", &format!("RPUSH q{elements}"));
    for command in ["COPY q r", "LSET q 1000 x", "LTRIM q 999 1001", "LPOP r", "LINSERT r BEFORE e1000 y"] {
        server.run("a", command);
    }
    assert_eq!(show(&server.run("a", "LRANGE q 0 -1")), "[e999 x e1001]");
    assert_eq!(show(&server.run("a", "LRANGE r 998 1001")), "[e999 y e1000 e1001]");
}
