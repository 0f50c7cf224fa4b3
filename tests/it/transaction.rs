use crate::harness::transcript;

#[test]
fn exec_runs_the_queue_as_one_unit_and_goes_on_after_an_error() {
    transcript(
        "
        a> MULTI       < OK
        a> SET k text  < QUEUED
        a> INCR k      < QUEUED
        a> INCR n      < QUEUED
        b> GET k       < (nil)
        a> EXEC        < [OK -ERR value is not an integer or out of range 1]
                       ! set k  ! incrby n  = MULTI  = SET k text  = INCR n  = EXEC
        a> EXEC        < -ERR EXEC without MULTI
        ",
    );
}

#[test]
fn a_refused_command_dooms_the_transaction() {
    transcript(
        "
        a> MULTI     < OK
        a> SET k v   < QUEUED
        a> GET       < -ERR wrong number of arguments for 'get' command
        a> EXEC      < -EXECABORT Transaction discarded because of previous errors.
        a> MULTI     < OK
        a> EXEC now  < -EXECABORT Transaction discarded because of: wrong number of arguments for 'exec' command
        a> GET k     < (nil)
        ",
    );
}

#[test]
fn a_watch_is_tripped_by_a_write_an_expiry_or_a_flush_of_its_own_key_only() {
    transcript(
        "
        effects off
        a> WATCH k        < OK
        b> SET k v PX 10  < OK
        a> MULTI          < OK
        a> EXEC           < (nil)

        a> WATCH k        < OK
        a> MULTI          < OK
        skip +11ms
        a> EXEC           < (nil)

        b> SET k v        < OK
        a> WATCH k        < OK
        b> FLUSHALL       < OK
        a> MULTI          < OK
        a> EXEC           < (nil)

        b> SET k v PX 10  < OK
        skip +11ms
        a> WATCH k        < OK
        b> FLUSHALL       < OK
        b> SELECT 1       < OK
        b> SET k v        < OK
        a> MULTI          < OK
        a> EXEC           < []
        ",
    );
}
