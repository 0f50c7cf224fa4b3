//! Sorted sets.

use crate::harness::transcript;

#[test]
fn zadd_reports_only_real_changes() {
    transcript(
        r#"
        a> ZADD z XX 1 a              < 0
        a> ZADD z 1 a 2 b             < 2      ! zadd z    = same
        a> ZADD z 1 a                 < 0
        a> ZADD z GT CH 0 a 3 b 4 c   < 2      ! zadd z    = same
        a> ZADD z NX INCR 1 a         < (nil)
        a> ZINCRBY z 0 a              < "1"
        a> ZINCRBY z 0.5 a            < 1.5    ! zincr z   = same
        a> ZREM z nobody              < 0
        a> ZREM z a b c               < 3      ! zrem z  ! del z   = same
        "#,
    );
}

#[test]
fn a_refused_score_changes_nothing() {
    transcript(
        r"
        a> ZADD z 1 a nan b           < -ERR value is not a valid float
        a> EXISTS z                   < 0
        a> ZADD z inf a               < 1      ! zadd z    = same
        a> ZINCRBY z -inf a           < -ERR resulting score is not a number (NaN)
        a> ZSCORE z a                 < inf
        ",
    );
}

#[test]
fn ranges_by_rank_score_and_name_run_either_way() {
    transcript(
        r#"
        effects off
        a> ZADD z 1 a 2 b 2 c 3 d                          < 4
        a> ZRANGE z -3 9223372036854775807                 < [b c d]
        a> ZRANGE z 0 1 REV WITHSCORES                     < [d "3" c "2"]
        a> ZRANGE z (3 -inf BYSCORE REV LIMIT 1 5          < [b a]
        a> ZRANGEBYSCORE z (1 +inf LIMIT 1 -1              < [c d]
        a> ZRANGEBYSCORE z -inf +inf LIMIT -1 1            < []
        a> ZCOUNT z 3 1                                    < 0
        a> ZCOUNT z "" 1e999                               < 4
        a> ZREVRANK z b WITHSCORE                          < [2 "2"]
        a> ZADD names 0 a 0 ab 0 b                         < 3
        a> ZREVRANGEBYLEX names (b -                       < [ab a]
        a> ZLEXCOUNT names a +                             < -ERR min or max not valid string range item
        "#,
    );
}

#[test]
fn removing_a_whole_range_removes_the_key() {
    transcript(
        r"
        a> ZADD z 1 a 2 b 3 c            < 3   ! zadd z   = same
        a> ZREMRANGEBYSCORE z 4 5        < 0
        a> ZREMRANGEBYRANK z -1 -1       < 1   ! zremrangebyrank z   = same
        a> ZREMRANGEBYSCORE z -inf 2     < 2   ! zremrangebyscore z  ! del z   = same
        ",
    );
}

#[test]
fn a_stored_result_replaces_its_key_or_removes_it() {
    transcript(
        r#"
        a> ZADD z 1 a 2 b                                  < 2   ! zadd z          = same
        a> ZADD y inf b 5 c                                < 2   ! zadd y          = same
        a> ZUNIONSTORE z 2 z y WEIGHTS 2 0                 < 3   ! zunionstore z   = same
        a> ZRANGE z 0 -1 WITHSCORES                        < [c "0" a "2" b "4"]
        a> ZINTER 2 z y AGGREGATE MAX WITHSCORES           < [c "5" b inf]
        a> ZINTERCARD 2 z y LIMIT 1                        < 1
        a> ZDIFF 2 z y                                     < [a]
        a> ZDIFFSTORE y 2 y z                              < 0   ! del y           = same
        a> ZRANGESTORE y z 5 9                             < 0
        "#,
    );
}

#[test]
fn waiting_clients_are_served_in_turn_and_logged_as_plain_pops() {
    transcript(
        r#"
        a> BZPOPMAX other z 0
        b> BZMPOP 0 1 z MIN COUNT 5
        c> BZPOPMIN z 0
        d> ZADD z 1 x 2 y 3 w    < 3   a< [z w "3"]   b< [z [[x "1"] [y "2"]]]
           ! zadd z  ! zpopmax z  ! zpopmin z  ! del z   = MULTI  = same  = ZPOPMAX z  = ZPOPMIN z 2  = EXEC
        d> ZADD z 7 v            < 1   c< [z v "7"]
           ! zadd z  ! zpopmin z  ! del z   = MULTI  = same  = ZPOPMIN z  = EXEC
        "#,
    );
}

#[test]
fn resp3_pairs_members_with_their_scores() {
    transcript(
        r"
        effects off
        a> HELLO 3                       < …
        a> ZADD z 1.5 a 2 b 3 c          < 3
        a> ZRANGE z 0 1 WITHSCORES       < [[a ,1.5] [b ,2]]
        a> ZPOPMIN z                     < [a ,1.5]
        a> ZPOPMAX z 1                   < [[c ,3]]
        a> ZRANDMEMBER z -2 WITHSCORES   < [[b ,2] [b ,2]]
        ",
    );
}
