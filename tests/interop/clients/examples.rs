//! The programs in `examples/`.

use std::process::Command;

use super::{EXPIRY_EVENTS, Process, Target, assert_prints, in_project, java, script};
use crate::program;
use crate::support::{Reply, http, wait_until};

/// Declares a module with a test for each example, for one version of Spring Boot.
macro_rules! spring_boot {
    ($name:ident, $module:literal) => {
        mod $name {
            use super::*;

            #[test]
            fn a_container_hears_expiries() {
                hears_expiries(java($module, "ExpiryListener"), EXPIRY_EVENTS, &[0, 3]);
            }

            #[test]
            fn the_expiration_listener_turns_events_on_and_hears_them() {
                hears_expiries(java($module, "ExpiryEvents"), &[], &[0, 3]);
            }

            #[test]
            fn cacheable_works_a_value_out_again_only_after_expiry() {
                caches_prices(java($module, "CachedPrices"));
            }

            #[test]
            fn fifty_threads_cannot_oversell() {
                assert_prints(java($module, "StockCounter"), &[], &["100 sold, 0 left"]);
            }

            #[test]
            fn a_session_expires_with_its_attributes() {
                expires_sessions(java($module, "SessionExpiry"));
            }

            #[test]
            fn a_feed_worker_misses_nothing() {
                misses_no_order(java($module, "FeedWorker"));
            }
        }
    };
}

spring_boot!(spring_boot_2, "examples/spring-boot/boot-2");
spring_boot!(spring_boot_4, "examples/spring-boot/boot-4");

/// Declares a module with a test for each example, for one version of Jedis.
macro_rules! jedis {
    ($name:ident, $module:literal) => {
        mod $name {
            use super::*;

            #[test]
            fn each_type_reads_back() {
                assert_prints(java($module, "DataTypes"), &[], EACH_TYPE);
            }

            #[test]
            fn a_subscriber_hears_and_leaves() {
                assert_prints(java($module, "PubSub"), &[], &["published to 1", "news: figs are in"]);
            }

            #[test]
            fn a_pool_loses_no_count() {
                assert_prints(java($module, "Pool"), &[], &["1000 visits"]);
            }

            #[test]
            fn a_code_is_sent_three_times_a_day() {
                assert_prints(java($module, "VerificationCode"), &[], THREE_CODES);
            }
        }
    };
}

jedis!(jedis_3, "examples/jedis/jedis-3");
jedis!(jedis_8, "examples/jedis/jedis-8");

const EACH_TYPE: &[&str] = &[
    "string: hello",
    "list: first, second",
    "hash: {figs=2, limes=5}",
    "set: [local, ripe]",
    "sorted set: limes at 0.4",
    "stream: {item=figs}",
    "bitmap: 1",
    "hyperloglog: 2",
    "geo: 392567 m",
];

const THREE_CODES: &[&str] = &[
    "request 1: accepted true, then false",
    "request 2: accepted true, then false",
    "request 3: accepted true, then false",
    "request 4: no more codes today",
];

#[test]
fn phpredis_hears_expiries() {
    hears_expiries(script("PHP", "examples/php/expiry_listener.php"), EXPIRY_EVENTS, &[0]);
}

#[test]
fn phpredis_listens_past_the_default_read_time_out() {
    let mut command = Command::new(program("PHP"));
    command.args(["-d", "default_socket_timeout=2"]).arg(in_project("examples/php/expiry_listener.php"));
    for mut target in Target::both(EXPIRY_EVENTS) {
        let listener = subscribed(&mut target, &mut command);
        target.run("SET order:1 unpaid PX 2500");
        assert_eq!(listener.line(), "order:1 expired");
    }
}

#[test]
fn a_phpredis_feed_worker_misses_nothing() {
    misses_no_order(script("PHP", "examples/php/feed_worker.php"));
}

#[test]
fn a_redis_py_feed_worker_misses_nothing() {
    misses_no_order(script("PYTHON", "examples/python/feed_worker.py"));
}

fn subscribed(target: &mut Target, command: &mut Command) -> Process {
    let mut listener = target.start(command);
    listener.wait_until("it subscribes", || target.run("PUBSUB NUMPAT") == Reply::Int(1));
    listener
}

fn hears_expiries(mut command: Command, settings: &[&str], databases: &[u8]) {
    for mut target in Target::both(settings) {
        let listener = subscribed(&mut target, &mut command);
        for database in databases {
            target.run(&format!("SELECT {database}"));
            target.run("SET deleted soon EX 100");
            target.run("DEL deleted");
            target.run(&format!("SET order:{database} unpaid PX 20"));
            assert_eq!(listener.line(), format!("order:{database} expired"));
        }
    }
}

fn caches_prices(mut command: Command) {
    for mut target in Target::both(&[]) {
        let mut shop = target.start(&mut command);
        shop.write("figs\n");
        assert_eq!([shop.line(), shop.line()], ["working out the price of figs", "figs: 40"]);
        // Spring Boot 4 writes to the cache in the background.
        shop.wait_until("the price is cached", || target.run("TTL prices::figs").int() > Some(400));
        shop.write("figs\n");
        assert_eq!(shop.line(), "figs: 40");

        target.run("PEXPIRE prices::figs 1");
        wait_until("the price expires", || target.run("EXISTS prices::figs") == Reply::Int(0));
        shop.write("figs\n");
        assert_eq!(shop.finish(), ["working out the price of figs", "figs: 40"]);
    }
}

fn expires_sessions(mut command: Command) {
    for mut target in Target::both(&[]) {
        let mut site = target.start(&mut command);
        let invitation = site.line();
        let (port, path) = invitation.trim_start_matches("visit http://127.0.0.1:").split_once('/').expect("a URL");
        site.wait_until("it subscribes", || target.run("PUBSUB CHANNELS *:expired").items().len() == 1);
        assert_eq!(http(port.parse().expect("a port"), &format!("GET /{path}")), (200, "added".into()));
        assert_eq!(site.line(), "a session expired with figs in its cart");
    }
}

/// Redis has no feeds, so this runs on keybell alone.
fn misses_no_order(mut command: Command) {
    let mut target = Target::keybell(&[]);
    let is_drained = |target: &mut Target| target.run("XLEN timeouts") == Reply::Int(0);

    let mut worker = target.start(&mut command);
    worker.wait_until("it makes the feed", || !target.run("NOTIFY LIST").items().is_empty());
    target.run("SET cart:1 abandoned PX 1");
    target.run("SET order:1 unpaid PX 20");
    assert_eq!(worker.line(), "cancel order:1, which was unpaid");
    worker.wait_until("it acknowledges", || is_drained(&mut target));
    drop(worker);
    wait_until("the server sees it go", || target.client.figure("connected_clients") == 1);

    // One event that the worker took and did not finish, and one that comes while it is down.
    target.run("SET order:2 taken PX 1");
    target.run("XREADGROUP GROUP billing worker-1 BLOCK 0 STREAMS timeouts >");
    target.run("SET order:3 missed PX 1");
    wait_until("both are in the feed", || target.run("XLEN timeouts") == Reply::Int(2));

    let mut worker = target.start(&mut command);
    assert_eq!([worker.line(), worker.line()], ["cancel order:2, which was taken", "cancel order:3, which was missed"]);
    worker.wait_until("it acknowledges", || is_drained(&mut target));
}
