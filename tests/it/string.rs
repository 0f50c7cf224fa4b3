use crate::harness::{Harness, transcript};

#[test]
fn set_logs_its_outcome_with_an_absolute_deadline() {
    transcript(
        "
        a> SET k a NX EX 2         < OK      ! set k  ! expire k   = SET k a PXAT 3000
        a> SET k b NX              < (nil)
        a> SET k b XX KEEPTTL GET  < a       ! set k               = SET k b KEEPTTL
        a> PTTL k                  < 2000
        a> GETSET k c              < b       ! set k               = SET k c
        a> PTTL k                  < -1
        a> SETEX k 3 d             < OK      ! set k  ! expire k   = SET k d PXAT 4000
        a> PSETEX k 3 e            < OK      ! set k  ! expire k   = SET k e PXAT 1003
        a> SET k f EXAT 1          < OK      ! del k               = DEL k
        a> SET k f PXAT 1          < OK
        a> SET k f XX GET          < (nil)
        a> SETNX k g               < 1       ! set k               = same
        a> SETNX k h               < 0
        ",
    );
}

#[test]
fn set_checks_its_syntax_before_its_time() {
    transcript(
        "
        a> SET k v EX soon NONSENSE         < -ERR syntax error
        a> SET k v NX XX                    < -ERR syntax error
        a> SET k v EX 1 PX 1                < -ERR syntax error
        a> SET k v KEEPTTL EX 1             < -ERR syntax error
        a> SET k v NX IFEQ a                < -ERR syntax error
        a> SET k v IFEQ a IFNE b            < -ERR syntax error
        a> SET k v EX                       < -ERR syntax error
        a> SET k v EX soon                  < -ERR value is not an integer or out of range
        a> SET k v EX 0                     < -ERR invalid expire time in 'set' command
        a> SET k v PX 9223372036854775807   < -ERR invalid expire time in 'set' command
        a> SETEX k -1 v                     < -ERR invalid expire time in 'setex' command
        a> SET k v EX soon EX 1             < OK   ! set k  ! expire k   = SET k v PXAT 2000
        ",
    );
}

#[test]
fn a_value_or_its_digest_guards_a_write_or_a_removal() {
    transcript(
        "
        a> SET k v IFEQ old                   < (nil)
        a> SET k v IFNE old                   < OK   ! set k   = SET k v
        a> DIGEST k                           < f7042be43fb80714
        a> SET k w IFDNE f7042be43fb80714     < (nil)
        a> SET k w IFDEQ f7 GET               < -ERR must be exactly 16 hexadecimal characters
        a> SET k w IFDEQ F7042BE43FB80714     < OK   ! set k   = SET k w
        a> DELEX k IFEQ v                     < 0
        a> DELEX k IF w                       < -ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE
        a> DELEX k IFEQ                       < -ERR wrong number of arguments for 'delex' command
        a> DELEX k IFEQ w                     < 1    ! del k   = DEL k
        a> DELEX k IFNE w                     < 0
        a> DIGEST k                           < (nil)
        ",
    );
}

#[test]
fn getex_and_getdel_log_only_what_they_change() {
    transcript(
        "
        a> GETEX k EX 0           < (nil)
        a> MSET k v j w           < OK   ! set k  ! set j   = same
        a> GETEX k EX 0           < -ERR invalid expire time in 'getex' command
        a> GETEX k EX 1 PERSIST   < -ERR syntax error
        a> GETEX k PERSIST        < v
        a> GETEX k PX 5           < v    ! expire k         = PEXPIREAT k 1005
        a> GETEX k                < v
        a> GETEX k PERSIST        < v    ! persist k        = PERSIST k
        a> GETEX k PXAT 1000      < v    ! del k            = DEL k
        a> GETDEL j               < w    ! del j            = DEL j
        a> GETDEL j               < (nil)
        ",
    );
}

#[test]
fn several_strings_are_stored_together_or_not_at_all() {
    transcript(
        "
        a> MSETNX a x b y             < 1   ! set a  ! set b   = same
        a> MSETNX c z b z             < 0
        a> MSETEX 2 a z c z XX        < 0
        a> MGET a c b                 < [x (nil) y]
        a> MSET a x b                 < -ERR wrong number of arguments for 'mset' command
        a> MSETEX 0 a x               < -ERR invalid numkeys value
        a> MSETEX 2 a x b             < -ERR wrong number of key-value pairs
        a> MSETEX 1 a x GET           < -ERR syntax error
        a> MSETEX 2 a p b q XX PX 5   < 1   ! expire a  ! set a  ! expire b  ! set b
            = MULTI  = SET a p PXAT 1005  = SET b q PXAT 1005  = EXEC
        a> MSETEX 1 c r PXAT 1        < 1   ! expire c  ! set c  ! expired c
            = MULTI  = SET c r PXAT 1  = DEL c  = EXEC
        ",
    );
}

#[test]
fn a_deadline_that_is_set_in_the_past_is_no_lateness() {
    let mut server = Harness::at_ms(1_000_000);
    for command in ["MSETEX 2 a v b v PXAT 1", "SET c v PXAT 1", "SET d v", "PEXPIREAT d 1", "SET e v PX 1"] {
        server.run("a", command);
    }
    server.advance(2);
    assert!(server.run("a", "INFO feeds").info_field("expiry_lateness_usec").ends_with("max=1000,sum=1000,count=1"));
}

#[test]
fn parts_of_a_string_are_read_and_written_within_the_size_limit() {
    transcript(
        r#"
        a> SETRANGE k 5 ""                     < 0
        a> SETRANGE k 536870912 x              < -ERR string exceeds maximum allowed size (proto-max-bulk-len)
        a> SETRANGE k 9223372036854775807 xy   < -ERR string exceeds maximum allowed size (proto-max-bulk-len)
        a> SETRANGE k -1 x                     < -ERR offset is out of range
        a> EXISTS k                            < 0
        a> SETRANGE k 1 bc                     < 3       ! setrange k   = same
        a> GET k                               < "\x00bc"
        a> APPEND k de                         < 5       ! append k     = same
        a> SETRANGE k 0 a                      < 5       ! setrange k   = same
        a> GETRANGE k 1 -2                     < bcd
        a> SUBSTR k -100 9223372036854775807   < abcde
        a> GETRANGE k -100 -50                 < a
        a> GETRANGE k -50 -100                 < ""
        a> GETRANGE k 3 1                      < ""
        a> SETRANGE k 20000 z                  < 20001   ! setrange k   = same
        a> GETRANGE k -2 -1                    < "\x00z"
        a> STRLEN k                            < 20001
        "#,
    );
}

#[test]
fn counters_keep_their_deadline_and_refuse_to_overflow() {
    transcript(
        r#"
        a> DECR n                          < -1    ! incrby n   = same
        a> PEXPIRE n 9                     < 1     ! expire n   = PEXPIREAT n 1009
        a> INCRBY n 1003                   < 1002  ! incrby n   = same
        a> DECRBY n 2                      < 1000  ! incrby n   = same
        a> INCRBY n 9223372036854775807    < -ERR increment or decrement would overflow
        a> DECRBY n -9223372036854775808   < -ERR decrement would overflow
        a> INCRBYFLOAT n 0.1               < 1000.09999999999999998
            ! incrbyfloat n   = SET n 1000.09999999999999998 KEEPTTL
        a> INCRBYFLOAT n inf               < -ERR increment would produce NaN or Infinity
        a> INCR n                          < -ERR value is not an integer or out of range
        a> PTTL n                          < 9
        a> SET empty ""                    < OK    ! set empty  = same
        a> INCR empty                      < -ERR value is not an integer or out of range
        a> INCRBYFLOAT empty 1             < -ERR value is not a valid float
        "#,
    );
}

#[test]
fn increx_limits_a_rate_within_a_window() {
    transcript(
        "
        a> INCREX n UBOUND 0                    < [0 0]
        a> INCREX n UBOUND 5 PX 100 ENX         < [1 1]   ! incrby n  ! expire n
            = MULTI  = SET n 1 KEEPTTL  = PEXPIREAT n 1100  = EXEC
        a> INCREX n UBOUND 5 PX 900 ENX         < [2 1]   ! incrby n    = SET n 2 KEEPTTL
        a> INCREX n BYINT 4 UBOUND 5 PERSIST    < [2 0]
        a> INCREX n BYINT 4 UBOUND 5 SATURATE   < [5 3]   ! incrby n    = SET n 5 KEEPTTL
        clock +101ms                                      ! expired n   = DEL n
        ",
    );
}

#[test]
fn increx_adds_floats_and_changes_deadlines() {
    transcript(
        "
        a> SET n 1000 EX 5                  < OK   ! set n  ! expire n   = SET n 1000 PXAT 6000
        a> INCREX n BYFLOAT 0.1 PERSIST     < [1000.09999999999999998 0.09999999999999998]
            ! incrbyfloat n  ! persist n   = MULTI  = SET n 1000.09999999999999998 KEEPTTL  = PERSIST n  = EXEC
        a> INCREX n BYFLOAT -2e3 LBOUND .5 SATURATE PXAT 1   < [0.5 -999.59999999999999998]   ! del n   = DEL n
        ",
    );
}

#[test]
fn increx_refuses_what_it_cannot_do() {
    transcript(
        "
        a> SET n 9223372036854775807      < OK   ! set n   = same
        a> INCREX n                       < [9223372036854775807 0]
        a> INCREX n UBOUND -9 SATURATE    < -ERR applied increment would overflow
        a> INCREX n BYINT 1.5             < -ERR Increment is not an integer or out of range
        a> INCREX n BYFLOAT inf           < -ERR BYFLOAT increment cannot be Infinity
        a> INCREX n LBOUND x BYFLOAT 1    < -ERR LBOUND is not a valid float
        a> INCREX n LBOUND 2 UBOUND 1     < -ERR LBOUND can't be greater than UBOUND
        a> INCREX n ENX                   < -ERR ENX flag requires an expiration
        a> INCREX n SATURATE SATURATE     < -ERR syntax error
        a> INCREX n EX 0                  < -ERR invalid expire time in 'increx' command
        ",
    );
}

#[test]
fn lcs_gives_the_subsequence_its_length_or_its_places() {
    transcript(
        r#"
        effects off
        a> MSET a ohmytext b mynewtext               < OK
        a> LCS a b                                   < mytext
        a> LCS a b LEN                               < 6
        a> LCS a b IDX                               < [matches [[[4 7] [5 8]] [[2 3] [0 1]]] len 6]
        a> LCS a b IDX MINMATCHLEN 4 WITHMATCHLEN    < [matches [[[4 7] [5 8] 4]] len 6]
        a> LCS a missing                             < ""
        a> LCS a b LEN IDX                           < -ERR If you want both the length and indexes…
        a> SETRANGE long 20000 x                     < 20001
        a> LCS long long                             < -ERR Insufficient memory…
        "#,
    );
}
