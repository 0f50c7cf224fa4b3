//! Torn and damaged files, and `keybell check`.

use std::sync::Arc;

use super::{MANIFEST, SEGMENT, after, keys, refusal, with_edit, without};
use crate::disk::SimulatedDisk;
use crate::harness::Harness;

/// A killed server's disk, and the offsets at which its frames end: `a`, then `b` and `c` together, then `d`.
fn three_frames() -> (SimulatedDisk, [usize; 3]) {
    let mut disk = SimulatedDisk::default();
    let ends = [&["SET a 1"][..], &["MULTI", "SET b 2", "SET c 3", "EXEC"], &["SET d 4"]].map(|commands| {
        disk = after(&disk, &[], commands);
        disk.files()[SEGMENT].len()
    });
    (disk, ends)
}

/// Whether it passed, and all that it said.
fn check(disk: &SimulatedDisk, repair: bool) -> (bool, String) {
    let (server, mut report) = (Harness::loading(disk, 61_000, &[]).unwrap(), Vec::new());
    let outcome = keybell::persistence::check(&server.engine, Arc::new(disk.clone()), repair, &mut report);
    (outcome.is_ok(), String::from_utf8(report).unwrap() + &outcome.err().map_or(String::new(), |it| format!("{it:#}")))
}

#[test]
fn a_tail_that_is_torn_anywhere_is_cut_at_a_whole_transaction() {
    let (disk, [first, second, third]) = three_frames();
    for size in (first..third).step_by(7) {
        let torn = with_edit(&disk, SEGMENT, |file| file.truncate(size));
        let continued = after(&torn, &[], &["SET z 5"]);
        assert_eq!(keys(&continued, &[]), if size < second { "a z" } else { "a b c z" }, "cut to {size} bytes");
    }
}

#[test]
fn rubbish_or_zeros_after_the_last_frame_are_a_torn_tail() {
    let (disk, _) = three_frames();
    for tail in [&b"*3\r\n$3\r\nSET\r\n$1"[..], &[0; 5000], &[0xa5; 100]] {
        let torn = with_edit(&disk, SEGMENT, |file| file.extend(tail));
        assert!(refusal(&torn, &["aof-load-truncated no"]).contains("has a torn tail"));
        assert!(check(&torn, false).1.ends_with("The next start cuts it off\nOK\n"));
        assert_eq!(keys(&torn, &[]), "a b c d");
    }
}

#[test]
fn any_changed_byte_stops_the_start_and_is_placed() {
    let (disk, [first, second, third]) = three_frames();
    for at in (0..third).step_by(3) {
        let error = refusal(&with_edit(&disk, SEGMENT, |file| file[at] ^= 0x10), &[]);
        let frame = [0, 32, first, second].into_iter().rfind(|&start| start <= at).unwrap();
        assert!(error.contains(&format!("{SEGMENT} is damaged at offset {frame}")), "byte {at}: {error}");
    }
}

#[test]
fn a_hole_is_damage_where_the_log_was_synced_and_is_kept_where_it_was_not() {
    let long = format!("SET long {}", "v".repeat(2000));
    for policy in ["appendfsync always", "appendfsync no"] {
        let disk = after(&SimulatedDisk::default(), &[policy], &["SET a 1", &long, "SET b 2"]);
        let holed = with_edit(&disk, SEGMENT, |file| file[512..1024].fill(0));
        if policy.ends_with("always") {
            assert!(refusal(&holed, &[]).contains("is damaged at offset"));
        } else {
            let (original, cut) = (holed.files().remove(SEGMENT), after(&holed, &[], &[]));
            assert_eq!(keys(&cut, &[]), "a");
            assert_eq!(cut.files().remove(&format!("{SEGMENT}.original")), original);
        }
    }
}

#[test]
fn a_missing_or_damaged_part_of_the_log_is_named() {
    let base = "appendonlydir/appendonly.aof.2.keybell.rdb";
    let disk = after(&SimulatedDisk::default(), &[], &["SET a 1", "BGREWRITEAOF", "SET b 2"]);
    for name in disk.files().keys() {
        assert!(refusal(&without(&disk, name), &[]).contains(name), "without {name}");
    }
    for name in [MANIFEST, base] {
        for at in (0..disk.files()[name].len()).step_by(5) {
            assert!(refusal(&with_edit(&disk, name, |file| file[at] ^= 1), &[]).contains(name), "byte {at} of {name}");
        }
    }
    let later = with_edit(&disk, MANIFEST, |file| *file = b"version = 2\nnew = true\n".into());
    assert!(refusal(&later, &[]).contains("its format is version 2"));
}

#[test]
fn a_log_that_the_settings_cannot_hold_is_refused() {
    let disk = after(&SimulatedDisk::default(), &[], &["SELECT 9", "SET k v"]);
    assert!(refusal(&disk, &["databases 4"]).contains("DB index is out of range"));
}

#[test]
fn check_reports_and_repairs_and_keeps_the_original() {
    let (disk, [first, second, _]) = three_frames();
    let sound = format!(
        "The data is the log /data/{MANIFEST}\n4 keys can be loaded\nThe last of it was written 60 s ago\nOK\n"
    );
    assert_eq!(check(&disk, false), (true, sound));

    let damaged = with_edit(&disk, SEGMENT, |file| file[second - 5] ^= 1);
    let (before, (has_passed, report)) = (damaged.files(), check(&damaged, false));
    assert!(!has_passed && report.contains(&format!("{SEGMENT} is damaged at offset {first}")), "{report}");
    assert!(damaged.files() == before);

    assert!(check(&damaged, true).0 && check(&damaged, false).0);
    assert_eq!(damaged.files()[&format!("{SEGMENT}.original")], before[SEGMENT]);
    assert_eq!(keys(&damaged.power_cut(0), &[]), "a");
}

#[test]
fn damage_near_the_end_is_cut_if_the_settings_allow_that_much() {
    let (disk, [_, second, third]) = three_frames();
    let damaged = with_edit(&disk, SEGMENT, |file| file[third - 5] ^= 1);
    let allowing = |bytes| format!("aof-load-corrupt-tail-max-size {bytes}");
    refusal(&damaged, &[&allowing(third - second - 1)]);
    let cut = after(&damaged, &[&allowing(third - second)], &[]);
    assert_eq!(keys(&cut, &[]), "a b c");
    assert!(cut.files().contains_key(&format!("{SEGMENT}.original")));
}
