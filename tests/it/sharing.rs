//! Large values share their parts with frozen copies on other threads. `fuzz/sanitize` runs this under Miri.

use std::thread;

use keybell::collections::entry::Entry;
use keybell::collections::sorted_set::SortedSet;
use ref_cast::RefCast;

use crate::contents::describe;

#[test]
fn a_frozen_copy_is_read_and_dropped_while_the_original_changes() {
    // A long member makes a set large, and so a table and a tree that share its members.
    let names: Vec<_> = (0..70).map(|number| vec![b'm'; number]).collect();
    let mut entry = SortedSet::entry(b"key", names.iter().map(|name| (&name[..], 0.0)));
    for round in 1..=3 {
        let (frozen, before): (Entry, _) = (entry.clone(), describe(&entry));
        thread::scope(|scope| {
            scope.spawn(move || assert_eq!(describe(&frozen), before));
            let set = SortedSet::ref_cast_mut(&mut entry);
            for name in &names {
                set.update(name, |_| Some(f64::from(round)));
            }
            set.remove_range(0..10);
        });
        assert!(SortedSet::ref_cast(&entry).iter().eq(names[10..].iter().map(|name| (&name[..], f64::from(round)))));
    }
}
