//! Small requests that ask for a great deal of work or memory.

use crate::harness::Harness;
use crate::support::{Reply, Server, wait_until};

#[test]
fn a_sort_that_multiplies_its_elements_is_refused() {
    let (mut server, many) = (Harness::at_ms(1000), |words: &str| words.repeat(20_000));
    server.run("a", &format!("RPUSH l{}", many(" 1")));
    assert!(server.run("a", &format!("SORT l{}", many(" GET #"))).text().starts_with("ERR the result is too large"));
}

#[test]
#[ignore = "it fills a gigabyte four times"]
fn a_request_that_multiplies_a_value_is_refused() {
    let server = Server::keybell(&["--save", ""]);
    let mut client = server.client();
    let (value, many) = ("v".repeat(1 << 20), |words: &str| words.repeat(7000));
    client.run_all(["HSET h f", "XADD x * f", "SET k"].map(|command| format!("{command} {value}")));
    client.run(&format!("RPUSH l{}", many(" k")));
    for request in [
        format!("HMGET h{}", many(" f")),
        format!("EVAL return(redis.call(unpack(ARGV))) 0 HMGET h{}", many(" f")),
        format!("XREAD STREAMS{}{}", many(" x"), many(" 0")),
        "SORT l ALPHA GET * STORE copy".into(),
    ] {
        assert!(client.run(&request).text().starts_with("ERR the result is too large"), "{request:.20}");
        assert_eq!(client.run("HMGET h none"), Reply::Array(vec![Reply::NullBulk]));
    }
}

#[test]
fn a_key_that_is_named_over_and_over_is_not_read_over_and_over() {
    let (mut server, many) = (Harness::at_ms(1000), |words: &str| words.repeat(20_000));
    server.run("a", &format!("SADD s{}", (0..20_000).map(|number| format!(" m{number}")).collect::<String>()));
    for (request, count) in [("SUNIONSTORE d", 20_000), ("SINTERSTORE d", 20_000), ("SDIFFSTORE d", 0)] {
        assert_eq!(server.run("a", &format!("{request}{}", many(" s"))), Reply::Int(count), "{request}");
    }
    assert!(server.run("a", &format!("ZUNION 20000{}", many(" s"))).text().starts_with("ERR a key is named too often"));
    assert_eq!(server.run("a", &format!("ZINTERCARD 10{}", " s".repeat(10))), Reply::Int(20_000));
}

#[test]
fn a_pattern_that_nearly_matches_everywhere_is_not_tried_everywhere() {
    let (mut server, key) = (Harness::at_ms(1000), "a".repeat(100_000) + "bc");
    server.call("a", &["SET", &key, "v"]);
    let (run, class) = ("a?".repeat(2047), "x".repeat(4000));
    for (pattern, found) in [(format!("*{run}b*"), 1), (format!("*{run}d"), 0), (format!("*[{class}b]?*"), 1)] {
        assert_eq!(server.call("a", &["KEYS", &pattern]).items().len(), found);
    }
}

#[test]
fn a_costly_pattern_is_refused_wherever_it_is_given() {
    let mut server = Harness::at_ms(1000);
    server.run("a", "HSET h f v");
    let commands = ["KEYS ", "SCAN 0 MATCH ", "HSCAN h 0 MATCH ", "PUBSUB CHANNELS ", "FUNCTION LIST LIBRARYNAME "];
    for command in commands.into_iter().chain(["ACL SETUSER u ~", "ACL SETUSER u &", "PSUBSCRIBE "]) {
        let refusal = server.run("a", &format!("{command}*{}", "?".repeat(4097))).text();
        assert!(refusal.ends_with("at most 4096 bytes between a * and the next * or its end"), "{command}");
        let (prefix, run) = ("?".repeat(9000), "?".repeat(4096));
        assert!(!server.run("a", &format!("{command}{prefix}*{run}*{run}")).is_error(), "{command}");
    }
}

#[test]
fn a_user_has_a_bounded_number_of_passwords_and_first_arguments() {
    let mut server = Harness::at_ms(1000);
    for rule in [">", "+select|"] {
        let rules: String = (0..1024).map(|number| format!(" {rule}{number}")).collect();
        assert_eq!(server.run("a", &format!("ACL SETUSER u{rules}")), Reply::ok());
        assert!(server.run("a", &format!("ACL SETUSER u {rule}more")).text().contains("at most 1024"));
    }
}

#[test]
fn a_script_can_be_killed_while_it_encodes_tables_that_share_their_parts() {
    let server = Server::keybell(&["--busy-reply-threshold", "1"]);
    let (mut client, mut other) = (server.client(), server.client());
    for result in ["cjson.encode(t)", "cmsgpack.pack(t)", "t"] {
        client.send(&[
            "EVAL",
            &format!("local t = {{}} for i = 1, 40 do t = {{t, t, t, t, t}} end return {result}"),
            "0",
        ]);
        wait_until("the script is killed", || other.run("SCRIPT KILL") == Reply::ok());
        assert!(client.read().text().starts_with("ERR Script killed"), "{result}");
    }
}
