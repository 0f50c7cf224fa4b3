//! The tools that operators point at a server: redis-cli's modes, redis-benchmark and redis_exporter.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;

use super::{PASSWORD, Process, Target};
use crate::program;
use crate::support::{encode, free_port, http};

#[test]
fn scan_lists_each_matching_key() {
    for target in stocked(&[]) {
        let keys: BTreeSet<_> = cli(&target, "--scan --pattern order:*").finish().into_iter().collect();
        assert_eq!(keys, (0..500).map(|number| format!("order:{number}")).collect());
    }
}

#[test]
fn bigkeys_gives_the_same_summary() {
    let summaries: Vec<Vec<_>> = stocked(&[])
        .map(|target| cli(&target, "--bigkeys").finish().into_iter().filter(|line| !line.contains("so far")).collect())
        .collect();
    assert_has(&summaries[0], r#"Biggest   list found "queue" has 3 items"#);
    // The order of the types is that of a hash table in redis-cli.
    assert_eq!(BTreeSet::from_iter(&summaries[0]), BTreeSet::from_iter(&summaries[1]));
}

#[test]
fn memkeys_and_keystats_find_the_largest_value() {
    for target in stocked(&[]) {
        assert_has(&cli(&target, "--memkeys").finish(), r#"Biggest string found "manual" has "#);
        assert_has(&cli(&target, "--keystats").finish(), r#"string     "manual" is "#);
    }
}

#[test]
fn hotkeys_finds_the_key_that_is_read_most() {
    for mut target in stocked(&["--maxmemory-policy", "allkeys-lfu", "--lfu-log-factor", "0", "--lfu-decay-time", "0"])
    {
        target.client.run_all((0..100).map(|_| "GET order:7".to_owned()));
        let lines = cli(&target, "--hotkeys").finish();
        let hottest = lines.iter().find(|line| line.starts_with("hot key found"));
        assert!(hottest.is_some_and(|line| line.ends_with(r#""order:7""#)), "{lines:#?}");
    }
}

#[test]
fn stat_counts_keys_and_clients() {
    for target in stocked(&[]) {
        // It never ends, and holds its output back from a pipe until a buffer is full.
        let stat = cli(&target, "--stat -i 0.001");
        let [_, headings, row] = [stat.line(), stat.line(), stat.line()];
        let columns: BTreeMap<_, _> = headings.split_whitespace().zip(row.split_whitespace()).collect();
        assert_eq!(["keys", "clients", "blocked"].map(|name| columns[name]), ["506", "2", "0"], "{row}");
        assert!(columns["mem"].ends_with(['K', 'M']), "{row}");
        assert!(columns["requests"].parse::<u64>().is_ok_and(|requests| requests > 506), "{row}");
    }
}

#[test]
fn pipe_loads_both_forms_of_request() {
    let mut input = b"SET inline \"two words\"\r\n".to_vec();
    (0..20_000).for_each(|number| encode(&mut input, &["SET", &format!("key:{number}"), "two\r\nlines"]));
    for mut target in Target::both(&[]) {
        let mut pipe = cli(&target, "--pipe");
        pipe.write(&input);
        assert_has(&pipe.finish(), "errors: 0, replies: 20001");
        let values = target.run("MGET inline key:19999");
        assert_eq!(format!("{values:?}"), r#"["two words", "two\r\nlines"]"#);
    }
}

#[test]
fn latency_takes_samples() {
    for target in Target::both(&[]) {
        let lines = cli(&target, "--latency -i 0.05").finish();
        let figures: Vec<f64> = lines[0].split(' ').map(|figure| figure.parse().expect("a number")).collect();
        assert!(matches!(figures[..], [_least, _most, _mean, samples] if samples >= 1.0), "{lines:?}");
    }
}

#[test]
fn the_whole_of_redis_benchmark_runs_without_a_warning() {
    for options in ["-n 400 -c 10", "-n 400 -c 10 -P 8 -r 100 -3"] {
        let tests: Vec<Vec<_>> = Target::both(&[])
            .map(|mut target| {
                let mut benchmark = tool("redis-benchmark", &target, &format!("--csv {options}"));
                let rows = benchmark.finish();
                assert_eq!(benchmark.errors(), "");
                assert_eq!(target.run("INFO errorstats").text().trim(), "# Errorstats");
                rows.iter().filter_map(|row| Some(row.split_once(',')?.0.to_owned())).collect()
            })
            .collect();
        assert_has(&tests[0], "XADD");
        assert_eq!(tests[0], tests[1]);
    }
}

#[test]
fn redis_exporter_reads_the_same_figures() {
    let settings = ["--maxmemory", "1gb", "--maxclients", "500", "--slowlog-log-slower-than", "0"];
    let scrapes: Vec<_> = stocked(&settings).map(|target| scrape(&target)).collect();
    for (series, value) in [
        ("redis_up", 1.0),
        (r#"redis_exporter_last_scrape_error{err=""}"#, 0.0),
        (r#"redis_db_keys{db="db0"}"#, 506.0),
        (r#"redis_db_keys_expiring{db="db0"}"#, 500.0),
        (r#"redis_commands_total{cmd="set"}"#, 501.0),
        (r#"redis_key_size{db="db0",key="queue"}"#, 3.0),
        (r#"redis_stream_length{db="db0",stream="sales"}"#, 1.0),
        ("redis_connected_clients", 2.0),
        ("redis_config_maxclients", 500.0),
        ("redis_memory_max_bytes", f64::from(1 << 30)),
        ("redis_slowlog_length", 128.0),
    ] {
        assert_eq!([scrapes[0].get(series), scrapes[1].get(series)], [Some(&value); 2], "{series}");
    }

    let names = |scrape: &BTreeMap<String, f64>| -> BTreeSet<String> {
        scrape.keys().filter_map(|series| Some(series.split('{').next()?.to_owned())).collect()
    };
    let mut missing = &names(&scrapes[0]) - &names(&scrapes[1]);
    missing.retain(|name| !LEFT_OUT.split_whitespace().any(|part| name.contains(part)));
    assert!(missing.is_empty(), "{missing:#?}");
}

/// Parts of the names of metrics that describe Redis's own workings, or that keybell does not count.
const LEFT_OUT: &str = "
    allocator defrag fork cow_size children main_thread io_thread expired_stale expired_time_cap cluster
    slave_expires migrate_cached sanitizations unexpected_error
    distrib client_recent_max mem_clients_slaves used_dataset used_overhead used_startup reads_processed writes_processed";

/// Every series that redis_exporter gives for a server.
fn scrape(target: &Target) -> BTreeMap<String, f64> {
    let port = free_port();
    let mut command = Command::new(program("REDIS_EXPORTER"));
    command.args(["-redis.addr", &target.url(), "-web.listen-address", &format!("127.0.0.1:{port}")]);
    command.args(["-redis-only-metrics", "-check-keys", "queue", "-check-streams", "sales"]);
    let mut exporter = Process::start(&mut command);
    exporter.wait_until("it listens", || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok());
    let (_, page) = http(port, "GET /metrics");
    assert!(!exporter.errors().contains("level=error"));
    let samples = page.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' '));
    samples.map(|(series, value)| (series.to_owned(), value.parse().expect("a number"))).collect()
}

/// Both servers, each with 500 orders that expire and six other keys, one of each type.
fn stocked(settings: &[&str]) -> impl Iterator<Item = Target> {
    Target::both(settings).map(|mut target| {
        target.client.run_all((0..500).map(|number| format!("SET order:{number} unpaid EX 3600")));
        target.run(&format!("SET manual {}", "x".repeat(10_000)));
        let others =
            ["RPUSH queue a b c", "HSET cart figs 2", "SADD tags a b", "ZADD ranks 1 a", "XADD sales * figs 2"];
        target.client.run_all(others.map(String::from));
        target
    })
}

fn cli(target: &Target, options: &str) -> Process {
    tool("redis-cli", target, options)
}

fn tool(name: &str, target: &Target, options: &str) -> Process {
    let mut command = Command::new(program("REDIS_BIN").join(name));
    command.args(["-h", "127.0.0.1", "-p", &target.server.port.to_string(), "-a", PASSWORD]);
    Process::start(command.args(options.split(' ')))
}

#[track_caller]
fn assert_has(lines: &[String], text: &str) {
    assert!(lines.iter().any(|line| line.contains(text)), "no {text} in {lines:#?}");
}
