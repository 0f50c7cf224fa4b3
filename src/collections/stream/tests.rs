use std::collections::BTreeMap;

use fastrand::Rng;

use super::sorted::Sorted;
use super::*;

#[test]
fn the_sorted_map_matches_a_plain_one_and_its_clones_stay_frozen() {
    for seed in 0..30 {
        let mut rng = Rng::with_seed(seed);
        let (mut map, mut model) = (Sorted::default(), BTreeMap::new());
        let mut frozen = (map.clone(), model.clone());
        for step in 0..600u32 {
            let key = if rng.bool() { step / 2 } else { rng.u32(..=step / 2) };
            match rng.u8(..if step % 200 < 120 { 4 } else { 12 }) {
                0..3 => assert_eq!(map.insert(key, step), model.insert(key, step), "seed {seed}"),
                _ => {
                    let key = model.range(key..).chain(&model).next().map_or(key, |(key, _)| *key);
                    assert_eq!(map.remove(&key), model.remove_entry(&key), "seed {seed}");
                }
            }
            let (key, pair) = (rng.u32(..300), |(key, value): (&u32, &u32)| (*key, *value));
            assert_eq!((map.len(), map.get(&key)), (model.len(), model.get(&key)), "seed {seed}");
            assert!(map.from(&key).copied().eq(model.range(key..).map(pair)), "seed {seed}");
            assert!(map.back_from(&key).copied().eq(model.range(..=key).rev().map(pair)), "seed {seed}");
            if step % 50 == 0 {
                assert!(frozen.0.iter().copied().eq(frozen.1), "seed {seed}");
                frozen = (map.clone(), model.clone());
            }
        }
    }
}

/// The entries, and one group's pending entries from the longest idle: ID, owner's name and time.
#[derive(Clone, Default)]
struct Model {
    entries: BTreeMap<Id, Vec<Vec<u8>>>,
    pending: Vec<(Id, Option<u8>, Millis)>,
}

#[test]
fn a_stream_matches_a_plain_model_and_its_shares_stay_frozen() {
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let (mut stream, mut model) = (Contents::default(), Model::default());
        stream.groups.insert(b"g"[..].into(), Group::new(Id::MAX, None));
        let mut frozen = (stream.clone(), model.clone());
        for step in 0..400 {
            let id = Id { ms: rng.u64(..=stream.entries.last_id.ms), seq: rng.u64(..2) };
            match rng.u8(..20) {
                0..10 => append(&mut stream, &mut model, &mut rng),
                10..12 => assert_eq!(stream.entries.delete(id), model.entries.remove(&id).is_some(), "seed {seed}"),
                12 => trim(&mut stream, &mut model, id, &mut rng),
                _ => change_pending(&mut stream, &mut model, id, &mut rng),
            }
            check(&stream, &model, id, seed);
            if step % 40 == 0 {
                check(&frozen.0, &frozen.1, Id::MIN, seed);
                frozen = (stream.clone(), model.clone());
            }
        }
    }
}

#[test]
fn a_large_trim_hands_over_nearly_all_that_it_removes_and_spares_what_a_group_needs() {
    let id = |ms| Id { ms, seq: 0 };
    for (references, threshold, approximate, left) in [
        (References::Keep, Threshold::MaxLen(7), None, 7),
        (References::Keep, Threshold::MinId(id(9001)), None, 1000),
        (References::Keep, Threshold::MaxLen(0), Some(5002), 5000),
        (References::Delete, Threshold::MaxLen(0), None, 0),
        (References::Respect, Threshold::MaxLen(0), None, 2 + 500),
    ] {
        let (mut stream, mut group) = (Contents::default(), Group::new(id(9500), None));
        (1..=10_000)
            .for_each(|ms| stream.entries.append(id(ms), &[[b"f", b"v"]], BlockLimits { entries: 5, bytes: 0 }));
        [3, 4000].into_iter().for_each(|ms| group.release(id(ms), 1));
        stream.groups.insert(b"g"[..].into(), group);
        let trimmed = stream.trim(Trim { threshold, references, approximate });
        assert_eq!(
            [trimmed.count, stream.entries.len(), stream.entries.from(Id::MIN).count()],
            [10_000 - left, left, left]
        );
        assert!(trimmed.count - trimmed.bulk.iter().map(Entries::len).sum::<usize>() < 200);
        assert_eq!(stream.groups[&b"g"[..]].pending_count(), if references == References::Delete { 0 } else { 2 });
        stream.trim(Trim::exact(Threshold::MaxLen(0)));
        assert_eq!(stream.entries.size(), 0);
    }
}

#[test]
fn full_blocks_lose_little_to_the_allocator_and_can_be_added_to_again() {
    let (id, limits) = (|ms| Id { ms, seq: 0 }, BlockLimits::default());
    let (mut taken, mut held) = (0, 0);
    for size in 1..120 {
        let (mut entries, value) = (Entries::default(), vec![size as u8; size]);
        (1..=40).for_each(|ms| entries.append(id(ms), &[[b"f", &value]], limits));
        entries.append(id(41), &[[b"f", &[0; 5000]]], limits);
        let (_, block) = entries.blocks.first().unwrap();
        (taken, held) = (taken + block.memory_usage(), held + block.size());
        entries.delete(id(41));
        entries.append(id(42), &[[b"f", &value]], limits);
        assert_eq!(entries.from(Id::MIN).filter(|record| record.fields().eq([[b"f", &value[..]]])).count(), 41);
    }
    assert!(taken * 100 < held * 104, "{taken} bytes for {held}");
}

fn append(stream: &mut Contents, model: &mut Model, rng: &mut Rng) {
    let id = stream.entries.next_id(stream.entries.last_id.ms + rng.u64(..2)).unwrap();
    let mut word = |index| match rng.u8(..200) {
        0 => vec![1; 70_000],
        1..20 => vec![rng.u8(..); rng.usize(..200)],
        _ => vec![b'f'; index],
    };
    let words: Vec<_> = (0..2 + id.ms as usize % 3 / 2 * 2).map(&mut word).collect();
    let slices: Vec<_> = words.iter().map(Vec::as_slice).collect();
    stream.entries.append(id, slices.as_chunks().0, BlockLimits { entries: 5, bytes: 0 });
    model.entries.insert(id, words);
}

fn trim(stream: &mut Contents, model: &mut Model, id: Id, rng: &mut Rng) {
    let references = [References::Keep, References::Delete, References::Respect][rng.usize(..3)];
    let (by_len, most, before) =
        (rng.bool() && references != References::Respect, rng.usize(..60), model.entries.len());
    for old in model.entries.keys().copied().collect::<Vec<_>>() {
        let is_kept = references == References::Respect && model.pending.iter().any(|pending| pending.0 == old);
        if !is_kept && if by_len { model.entries.len() > most } else { old < id } {
            model.entries.remove(&old);
            model.pending.retain(|pending| pending.0 != old || references == References::Keep);
        }
    }
    let threshold = if by_len { Threshold::MaxLen(most) } else { Threshold::MinId(id) };
    assert_eq!(stream.trim(Trim { references, ..Trim::exact(threshold) }).count, before - model.entries.len());
}

fn change_pending(stream: &mut Contents, model: &mut Model, id: Id, rng: &mut Rng) {
    let (group, name, time) = (stream.groups.values_mut().next().unwrap(), rng.u8(..3), rng.i64(1..9));
    let consumer = group.find_consumer(&[name]).unwrap_or_else(|| group.add_consumer(&[name], 0));
    model.pending.retain(|pending| pending.0 != id);
    match rng.u8(..30) {
        0..18 => {
            group.assign(id, consumer, time, 1);
            model.pending.push((id, Some(name), time));
        }
        18..22 => {
            group.release(id, 1);
            model.pending.push((id, None, 0));
        }
        choice => {
            group.acknowledge(id);
            if choice == 22 {
                let owned = model.pending.extract_if(.., |pending| pending.1 == Some(name)).count();
                assert_eq!(stream.remove_consumer(b"g", consumer, 0), owned);
            } else if choice == 23 {
                stream.pass_time(0, 0);
            }
        }
    }
    model.pending.sort_by_key(|pending| pending.2);
}

fn check(stream: &Contents, model: &Model, id: Id, seed: u64) {
    let (entries, group) = (&stream.entries, stream.groups.values().next().unwrap());
    let is_right = |record: Record| record.fields().flatten().eq(&model.entries[&record.id]);
    assert!(entries.len() == model.entries.len() && entries.from(id).all(is_right), "seed {seed}");
    assert!(entries.from(id).map(|record| record.id).eq(model.entries.range(id..).map(|(id, _)| *id)), "seed {seed}");
    let earlier = model.entries.range(..=id).rev().map(|(id, _)| *id);
    assert!(entries.back_from(id).map(|record| record.id).eq(earlier), "seed {seed}");

    let owner = |id| group.pending(id).unwrap().owner.map(|owner| group.consumer(owner).name[0]);
    assert!(group.pending_by_age().map(|(id, time)| (id, owner(id), time)).eq(model.pending.clone()), "seed {seed}");
    let owned: usize = group.consumers().map(Consumer::pending_count).sum();
    assert_eq!([group.pending_count(), owned + group.released_count()], [model.pending.len(); 2], "seed {seed}");
    let oldest = model.pending.iter().map(|pending| pending.0).fold(Id::MAX, Id::min);
    assert_eq!(group.last_pending(), model.pending.iter().map(|pending| pending.0).max(), "seed {seed}");
    assert_eq!(group.pending_from(Id::MIN).count(), model.pending.len(), "seed {seed}");
    assert_eq!(stream.oldest_needed(), Some(oldest), "seed {seed}");
}
