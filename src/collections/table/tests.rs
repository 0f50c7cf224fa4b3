use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::collections::entry::Entry;
use crate::collections::value::Kind;

type Model = BTreeMap<Vec<u8>, Option<Millis>>;

/// Inserts, re-times or removes a random key in both. `growth` is the percentage of steps that insert.
fn step(table: &mut Table<Entry>, model: &mut Model, rng: &mut fastrand::Rng, growth: u8) {
    let name = rng.u32(..6000).to_string().into_bytes();
    let key = Key::new(&name);
    if rng.u8(..100) >= growth {
        assert_eq!(table.remove(key).map(|entry| entry.deadline()), model.remove(&name));
        return;
    }
    let deadline = rng.bool().then(|| rng.i64(..500));
    match table.find(key) {
        Some((slot, _)) => table.update(slot, |entry| entry.set_deadline(deadline)),
        None => _ = table.insert(key, Entry::new(Kind::String, &name, b"", deadline)),
    }
    model.insert(name, deadline);
}

fn contents(table: &Table<Entry>) -> Model {
    table.iter().map(|entry| (entry.key().to_vec(), entry.deadline())).collect()
}

fn filled(rng: &mut fastrand::Rng) -> (Table<Entry>, Model) {
    let (mut table, mut model) = (Table::with_capacity(rng.usize(..2000)), Model::new());
    (0..8000).for_each(|_| step(&mut table, &mut model, rng, 90));
    (table, model)
}

#[test]
fn behaves_like_a_map_while_a_clone_stays_frozen() {
    for seed in 0..3 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut table, mut model) = filled(&mut rng);
        let (frozen, frozen_model) = (table.clone(), model.clone());
        for growth in [50, 0, 0, 0, 0, 80] {
            (0..12_000).for_each(|_| step(&mut table, &mut model, &mut rng, growth));
            assert_eq!((table.len(), contents(&table)), (model.len(), model.clone()), "seed {seed}");
        }
        assert_eq!(contents(&frozen), frozen_model, "seed {seed}");
    }
}

#[test]
fn a_scan_visits_what_stays_exactly_once_while_the_table_grows_or_shrinks() {
    for (seed, growth) in [(0, 100), (1, 0), (2, 50)] {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut table, mut model) = if growth == 100 { Default::default() } else { filled(&mut rng) };
        let stayers: Vec<_> = (0..200).map(|n| format!("stays {n}").into_bytes()).collect();
        for name in &stayers {
            table.insert(Key::new(name), Entry::new(Kind::String, name, b"", None));
        }
        let (mut seen, mut cursor) = (BTreeSet::new(), Some(0));
        while let Some(position) = cursor {
            cursor = table.scan(position, |entry| assert!(seen.insert(entry.key().to_vec()), "seed {seed}"));
            (0..60).for_each(|_| step(&mut table, &mut model, &mut rng, growth));
        }
        assert!(stayers.iter().all(|name| seen.contains(name)), "seed {seed}");
    }
}

#[test]
fn items_come_due_once_each_in_deadline_order() {
    for seed in 0..3 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut table, mut model) = filled(&mut rng);
        while table.next_due() != NEVER {
            let mut due = Vec::new();
            table.visit_due(|entry| due.push(entry.key().to_vec()));
            if rng.u8(..50) == 0 && !due.is_empty() {
                assert_eq!(model[&due[0]], model.values().flatten().min().copied(), "seed {seed}");
            }
            for name in due {
                assert_eq!(table.remove(Key::new(&name)).map(|entry| entry.deadline()), model.remove(&name));
            }
            if rng.u8(..4) == 0 {
                step(&mut table, &mut model, &mut rng, 50);
            }
        }
        assert!(model.values().all(Option::is_none), "seed {seed}");
    }
}

#[test]
fn an_emptied_table_gives_its_memory_back() {
    let (mut table, model) = filled(&mut fastrand::Rng::with_seed(0));
    model.keys().for_each(|name| drop(table.remove(Key::new(name))));
    assert!(table.overhead() < 300, "{}", table.overhead());
}

#[test]
fn a_growing_table_has_segments_of_many_widths_and_is_never_mostly_empty() {
    let mut table = Table::default();
    for count in 1..=if cfg!(miri) { 100 } else { 60_000_usize } {
        let name = count.to_le_bytes();
        table.insert(Key::new(&name), Entry::new(Kind::String, &name, b"", None));
        assert!(count % 1000 != 0 || table.overhead() < 16 * count, "{} bytes for {count}", table.overhead());
    }
    let widths: BTreeSet<_> = table.segments.iter().map(|it| it.positions().end - it.positions().start).collect();
    assert!(cfg!(miri) || widths.len() > 3, "{widths:?}");
}

#[test]
fn random_picks_reach_every_item() {
    let mut rng = fastrand::Rng::with_seed(0);
    let (table, model) = filled(&mut rng);
    let picked: BTreeSet<_> = (0..150_000).filter_map(|_| table.random(&mut rng)).map(Entry::key).collect();
    assert_eq!(picked.len(), model.len());
}
