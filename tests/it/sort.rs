use crate::harness::transcript;

#[test]
fn elements_sort_as_numbers_or_as_bytes() {
    transcript(
        "
        effects off
        a> RPUSH l 10.5 -1.5 9.5 2.5           < 4
        a> SORT l                              < [-1.5 2.5 9.5 10.5]
        a> SORT_RO l ALPHA DESC                < [9.5 2.5 10.5 -1.5]
        a> SORT l LIMIT 1 2                    < [2.5 9.5]
        a> SORT l LIMIT -9 1 DESC              < [10.5]
        a> SORT l LIMIT 9223372036854775807 9223372036854775807    < []
        a> SORT l BY nosort DESC LIMIT 1 -1    < [9.5 -1.5 10.5]
        a> SORT_RO l STORE d                   < -ERR syntax error
        a> RPUSH l word                        < 5
        a> SORT l LIMIT 0 0                    < -ERR One or more scores can't be converted into double
        ",
    );
}

#[test]
fn patterns_read_other_keys_also_inside_a_transaction() {
    transcript(
        "
        effects off
        a> RPUSH l a b c                          < 3
        a> MSET w:a 3 w:b 1                       < OK
        a> SET w:c 9 PX 10                        < OK
        a> HSET h:a name Ann                      < 1
        a> SORT l BY w:* GET # GET h:*->name      < [b (nil) a Ann c (nil)]
        skip +20ms
        effects on
        a> MULTI                                  < OK
        a> SORT l BY w:*                          < QUEUED
        a> EXEC                                   < [[c b a]]   ! expired w:c   = DEL w:c
        ",
    );
}

#[test]
fn store_makes_a_list_that_replay_would_make_too() {
    transcript(
        "
        a> SADD s c a b                < 3   ! sadd s   = same
        b> BLPOP d 0
        a> SORT s BY nosort STORE d    < 3   b< [d a]   ! sortstore d  ! lpop d
            = MULTI  = same  = LPOP d  = EXEC
        a> SORT none STORE d           < 0   ! del d   = same
        a> SORT none STORE d           < 0
        a> COMMAND GETKEYS SORT s GET store STORE x STORE y    < [s y]
        ",
    );
}
