//! Hashes, but for their fields' deadlines.

use crate::harness::{Harness, transcript};
use crate::support::Reply;

#[test]
fn fields_keep_the_order_of_their_arrival() {
    transcript(
        r"
        a> HSET h z one a two z three   < 2     ! hset h   = same
        a> HSETNX h a other             < 0
        a> HSETNX h m four              < 1     ! hset h   = same
        a> HGETALL h                    < [z three a two m four]
        a> HMGET h a none               < [two (nil)]
        a> HSET h z five odd            < -ERR wrong number of arguments for 'hset' command
        a> HDEL h none                  < 0
        a> HDEL h a a                   < 1     ! hdel h   = same
        a> HGETDEL h FIELDS 3 z z m     < [three (nil) four]   ! hdel h   ! del h   = HDEL h z z m
        ",
    );
}

#[test]
fn a_failed_increment_changes_nothing_and_a_float_is_logged_as_its_result() {
    transcript(
        r"
        a> HINCRBY h n 9223372036854775807   < 9223372036854775807   ! hincrby h   = same
        a> HINCRBY h n 1            < -ERR increment or decrement would overflow
        a> HINCRBYFLOAT new f inf   < -ERR value is NaN or Infinity
        a> EXISTS new               < 0
        a> HINCRBYFLOAT h f 0.1     < 0.1   ! hincrbyfloat h   = HSETEX h KEEPTTL FIELDS 1 f 0.1
        a> HINCRBY h f 1            < -ERR hash value is not an integer
        ",
    );
}

#[test]
fn a_name_or_value_may_be_longer_than_an_entry_holds_inline() {
    let (mut server, long) = (Harness::at_ms(1000), "x".repeat(2 << 20));
    server.call("a", &["HSET", "h", "short", "v", &long, &long]);
    assert_eq!(server.call("a", &["HSTRLEN", "h", &long]), Reply::Int(2 << 20));
    assert_eq!(server.run("a", "HGET h short").text(), "v");
}
