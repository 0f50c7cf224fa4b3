use crate::harness::transcript;

#[test]
fn a_message_reaches_its_channel_and_then_each_matching_pattern() {
    transcript(
        r"
        s> SUBSCRIBE news sport      < [subscribe news 1]  < [subscribe sport 2]
        s> PSUBSCRIBE n?w*           < [psubscribe n?w* 3]
        t> PSUBSCRIBE 'new\*'        < [psubscribe new\* 1]
        a> PUBLISH news hi           < 2   s< [message news hi]  s< [pmessage n?w* news hi]
        a> PUBLISH new* hi           < 2   s< [pmessage n?w* new* hi]  t< [pmessage new\* new* hi]
        s> PUNSUBSCRIBE              < [punsubscribe n?w* 2]
        s> UNSUBSCRIBE news other    < [unsubscribe news 1]  < [unsubscribe other 1]
        a> PUBLISH news hi           < 0
        a> PUBSUB CHANNELS s*        < [sport]
        a> PUBSUB NUMSUB sport news  < [sport 1 news 0]
        close s
        a> PUBLISH sport hi          < 0
        ",
    );
}

#[test]
fn shard_channels_are_apart_from_the_others() {
    transcript(
        "
        s> PSUBSCRIBE c*            < [psubscribe c* 1]
        s> SSUBSCRIBE c             < [ssubscribe c 1]
        a> SPUBLISH c x             < 1   s< [smessage c x]
        a> PUBSUB SHARDCHANNELS     < [c]
        a> PUBSUB CHANNELS          < []
        s> SUNSUBSCRIBE             < [sunsubscribe c 0]
        s> SUNSUBSCRIBE             < [sunsubscribe (nil) 0]
        ",
    );
}

#[test]
fn a_resp2_subscriber_may_only_manage_its_subscriptions() {
    transcript(
        r#"
        s> SUBSCRIBE c    < [subscribe c 1]
        s> PING           < [pong ""]
        s> GET k          < -ERR Can't execute 'get': only (P|S)SUBSCRIBE…
        s> UNSUBSCRIBE    < [unsubscribe c 0]
        s> PING           < PONG
        "#,
    );
}
