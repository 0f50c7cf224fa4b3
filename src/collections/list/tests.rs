use std::collections::VecDeque;

use super::*;

type Model = VecDeque<Vec<u8>>;

#[test]
fn any_sequence_of_edits_agrees_with_a_plain_deque() {
    for seed in 0..24 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let lengths: &[usize] =
            [&[0, 1][..], &[3, 40], &[10, 254, 255, 900], &[2, 30, 30, 2500, 5000]][seed as usize % 4];
        let (mut list, mut model) = (List(List::create(b"key")), Model::new());
        let mut frozen = (List(list.0.clone()), model.clone());
        for step in 0..400 {
            let element = vec![rng.u8(..4); lengths[rng.usize(..lengths.len())]];
            edit(&mut rng, &mut list, &mut model, element);
            let start = rng.usize(..=model.len());
            let positions = start..rng.usize(start..=model.len().min(start + 300));
            assert_eq!((list.len(), list.is_exhausted()), (model.len(), model.is_empty()), "seed {seed}");
            assert_eq!(list.get(start), model.get(start).map(Vec::as_slice), "seed {seed}");
            assert!(list.range(positions.clone()).eq(model.range(positions)), "seed {seed}");
            if step % 20 == 0 {
                for (list, model) in [(&list, &model), (&frozen.0, &frozen.1)] {
                    assert!(list.iter().eq(model), "seed {seed}");
                    assert!(list.iter_from(End::Right).eq(model.iter().rev()), "seed {seed}");
                }
                frozen = (List(list.0.clone()), model.clone());
            }
        }
    }
}

fn edit(rng: &mut fastrand::Rng, list: &mut List, model: &mut Model, element: Vec<u8>) {
    let (end, position) = (if rng.bool() { End::Left } else { End::Right }, rng.usize(..=model.len()));
    match rng.u8(..20) {
        0..6 => {
            for _ in 0..if rng.u8(..4) == 0 { rng.usize(..4000 / (element.len() + 10) + 2) } else { 1 } {
                list.push(end, &element);
                model.insert(if end == End::Left { 0 } else { model.len() }, element.clone());
            }
        }
        6..11 => {
            list.insert(position, &element);
            model.insert(position, element);
        }
        11..15 if position < model.len() => {
            list.set(position, &element);
            model[position] = element;
        }
        15..18 => {
            let count = if rng.u8(..6) == 0 { position } else { position.min(2) };
            list.cut(end, count);
            model.drain(if end == End::Left { 0..count } else { model.len() - count..model.len() });
        }
        _ => {
            let limit = [1, 3, 100, usize::MAX][rng.usize(..4)];
            let mut matches: Vec<_> = (0..model.len()).filter(|&at| model[at] == element).collect();
            let spared = matches.len().saturating_sub(limit);
            matches.drain(if end == End::Left { matches.len() - spared..matches.len() } else { 0..spared });
            assert_eq!(list.remove(end, &element, limit), matches.len());
            matches.into_iter().rev().for_each(|at| drop(model.remove(at)));
        }
    }
}

#[test]
fn memory_follows_the_contents() {
    let mut list = List(List::entry(b"key", (0..20_000).map(|n| [u8::from(n % 50 == 0); 32])));
    let is_compact = |list: &List, percent: usize| list.0.memory_usage(usize::MAX) * 100 < list.len() * 34 * percent;
    assert!(is_compact(&list, 103));
    assert_eq!(list.encoding(), "quicklist");
    list.remove(End::Left, &[0; 32], usize::MAX);
    list.set(7, &[0; 100_000]);
    list.set(7, &[0; 32]);
    assert!(is_compact(&list, 130));
    list.cut(End::Right, list.len() - 3);
    assert!(list.0.boxed().is_none());
    assert_eq!(list.encoding(), "listpack");
}
