//! The databases.

use super::{Report, Sources, Value};

pub fn keyspace(report: &mut Report, Sources { db, .. }: &mut Sources) {
    for index in db.databases_in_use() {
        let census = db.within(index, |db| db.census());
        let (keys, expires, ttl) = (census.keys, census.keys_with_deadline, census.average_ttl);
        if keys > 0 {
            let parts = [
                ("keys", Value::from(keys)),
                ("expires", expires.into()),
                ("avg_ttl", ttl.into()),
                ("subexpiry", census.timed_hashes.into()),
            ];
            report.add(format!("db{index}"), Value::group(parts));
        }
    }
}
