//! Directories in `tests/fixtures` were written by released versions. They never change, and must open for ever.

use std::fs;
use std::path::Path;

use super::without;
use crate::disk::SimulatedDisk;
use crate::harness::Harness;

/// When the fixtures are opened: after `overdue` is due, in 2033.
const NOW: i64 = 2_000_000_000_000;

fn fixture(name: &str) -> SimulatedDisk {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name);
    let paths = glob::glob(&format!("{}/**/*", glob::Pattern::escape(root.to_str().unwrap()))).unwrap();
    let read = |path: &Path| Some((path.strip_prefix(&root).ok()?.to_str()?.into(), fs::read(path).ok()?));
    SimulatedDisk::with_files(paths.filter_map(|path| read(&path.unwrap())))
}

/// Its snapshot and its log's base hold one key of each type. The log then changes each, and ends in a torn frame.
#[test]
fn the_first_format_opens() {
    Harness::on_disk(&fixture("format-1"), NOW, &[]).unwrap().transcript(
        r#"
        clock +0ms                                    ! expired overdue
        a> DBSIZE                                     < 7
        a> MGET string float                          < [base+log 1.5]
        a> PEXPIRETIME string                         < 4000000000000
        a> LRANGE list 0 -1                           < [b c]
        a> SMEMBERS set                               < [b]
        a> ZRANGE zset 0 -1 WITHSCORES                < [b "2" a 3.5]
        a> HGETALL hash                               < [a "1" b "2"]
        a> HPEXPIRETIME hash FIELDS 2 a b             < [4000000000000 4000000000001]
        a> XRANGE stream - +                          < [[1-1 [f base]] [2-1 [f log]]]
        a> XPENDING stream group                      < [2 1-1 2-1 [[ann "1"] [bob "1"]]]
        a> CONFIG GET notify-keyspace-events          < [notify-keyspace-events xE]
        a> SELECT 3                                   < OK
        a> MGET elsewhere torn                        < ["\x00\xff\r\n" (nil)]
        "#,
    );
    Harness::on_disk(&without(&fixture("format-1"), ".keybell."), NOW, &[]).unwrap().transcript(
        "a> DBSIZE             < 6
        a> GET string          < base
        a> LRANGE list 0 -1    < [a b]",
    );
}
