//! Libraries that build their own structures out of scripts, blocking commands and pub/sub.

use super::{EXPIRY_EVENTS, assert_prints, java, script};

#[test]
fn redisson_locks_and_delays() {
    let lines = [
        "counted under the lock: 200",
        "taken when the lease ended: true",
        "due: soon, waiting: [later]",
        "cached: {figs=ripe}",
        "permits: true, false",
        "expired: order:42",
    ];
    assert_prints(java("tests/interop/clients/redisson", "RedissonObjects"), EXPIRY_EVENTS, &lines);
}

#[test]
fn bullmq_delays_retries_and_joins_jobs() {
    let lines = [
        "remind: order:2, not early",
        "charge: attempt 3",
        "total: 6.5",
        r#"{"completed":5,"delayed":1,"failed":0}"#,
        "workers: 1",
    ];
    assert_prints(script("NODE", "tests/interop/clients/bullmq/jobs.js"), &[], &lines);
}
