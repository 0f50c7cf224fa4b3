//! How punctual expiry is, and how far behind each feed's workers are.

use super::{Report, Sources, Value};

/// The bounds of the buckets that are shown, in milliseconds. A key lives through its deadline's millisecond, so
/// none is less than one late.
const BOUNDS: [u64; 12] = [2, 3, 5, 10, 25, 50, 100, 250, 1000, 5000, 10_000, 60_000];

pub fn feeds(report: &mut Report, Sources { db, stats, .. }: &mut Sources) {
    let lateness = &stats.expiry_lateness;
    let summary = [
        ("p50", lateness.percentile(50.0)),
        ("p99", lateness.percentile(99.0)),
        ("max", lateness.max),
        ("sum", lateness.sum),
        ("count", lateness.count()),
    ];
    report.add("expiry_lateness_usec", Value::group(summary));
    let bounds = BOUNDS.map(|millis| 1000 * millis);
    let buckets = bounds.iter().map(|micros| format!("le_{micros}")).zip(lateness.counts_up_to(bounds));
    report.add("expiry_lateness_buckets_usec", Value::group(buckets));
    report.add("feeds", db.feed_statuses().count());
    for (index, feed) in db.feed_statuses().enumerate() {
        let parts = [
            ("db", Value::from(feed.rule.database)),
            ("stream", escaped(&feed.rule.stream).into()),
            ("backlog", feed.backlog.into()),
            ("oldest_age_ms", feed.oldest_age.into()),
            ("written", feed.written.into()),
            ("dropped", feed.dropped.into()),
        ];
        report.add(format!("feed_{index}"), Value::group(parts));
    }
}

/// So that a name cannot pass for another part of its line.
fn escaped(name: &[u8]) -> String {
    name.escape_ascii().to_string().replace(',', r"\x2c").replace('=', r"\x3d")
}
