use fastrand::Rng;

use super::*;

/// Members with their scores, in order.
type Model = Vec<(Vec<u8>, f64)>;

fn owned<'a>(members: impl Iterator<Item = (&'a [u8], f64)>) -> Model {
    members.map(|(member, score)| (member.to_vec(), score)).collect()
}

/// Makes one random change to both, and checks one of each kind of query.
fn step(set: &mut SortedSet, model: &mut Model, rng: &mut Rng, names: u32, scores: &[f64], growth: u8) {
    let (member, score) = (rng.u32(..names).to_string().into_bytes(), scores[rng.usize(..scores.len())]);
    let known = model.iter().position(|(other, _)| *other == member).map(|rank| (rank, model[rank].1));
    assert_eq!((set.rank(&member), set.score(&member)), (known, known.map(|(_, score)| score)));

    let start = rng.usize(..=model.len());
    let ranks = start..model.len().min(start + rng.usize(..30));
    assert_eq!(owned(set.range(ranks.clone())), model[ranks.clone()]);
    assert!(owned(set.range(ranks.clone()).rev()).iter().eq(model[ranks.clone()].iter().rev()));

    let tied = model.partition_point(|other| other.1 < score)..model.partition_point(|other| other.1 <= score);
    assert_eq!(set.ranks(Cut::BeforeScore(score), Cut::AfterScore(score)), tied);
    let mut rank = set.rising_ranks();
    for score in [score - 1.0, score - 0.5, score, score + 0.25, score + 0.5, score + 3.0] {
        assert_eq!(rank(score), model.partition_point(|(_, other)| *other < score));
    }
    drop(rank);
    if scores.len() == 1 {
        let named = model.partition_point(|other| other.0 < member)..model.partition_point(|other| other.0 <= member);
        assert_eq!(set.ranks(Cut::BeforeName(&member), Cut::AfterName(&member)), named);
    }

    if rng.u8(..100) == 0 {
        set.remove_range(ranks.clone());
        model.drain(ranks);
        return;
    }
    let old = known.map(|(rank, _)| model.remove(rank).1);
    if rng.u8(..100) < growth {
        set.update(&member, |shown| {
            assert_eq!(shown, old);
            Some(score)
        });
        model.insert(model.partition_point(|other| (other.1, &other.0) < (score, &member)), (member, score));
    } else {
        assert_eq!(set.remove(&member), old.is_some());
    }
}

#[test]
fn behaves_like_a_sorted_list_while_a_copy_stays_frozen() {
    let varied: Vec<_> = (-500..500).map(|n| f64::from(n) / 7.0).chain([f64::INFINITY, f64::NEG_INFINITY]).collect();
    for (seed, (names, scores)) in
        (0..).zip([(60, &varied[..]), (60, &[0.0]), (900, &varied), (900, &[0.0]), (900, &[-1.0, 0.5, 1e300])])
    {
        println!("seed {seed}");
        let (mut rng, mut entry, mut model) = (Rng::with_seed(seed), SortedSet::create(b"key"), Model::new());
        for growth in [100, 60, 0, 0, 90] {
            let (frozen, frozen_model) = (entry.clone(), model.clone());
            let set = SortedSet::ref_cast_mut(&mut entry);
            (0..1500).for_each(|_| step(set, &mut model, &mut rng, names, scores, growth));
            assert_eq!((set.len(), owned(set.iter())), (model.len(), model.clone()));
            assert_eq!(set.encoding(), if names < 128 { "listpack" } else { "skiplist" });
            let frozen = SortedSet::ref_cast(&frozen);
            assert_eq!(owned(frozen.iter()), frozen_model);
            assert!(frozen_model.iter().all(|(member, score)| frozen.score(member) == Some(*score)));
        }
    }
}

#[test]
fn a_range_can_be_walked_from_both_ends_and_removed_whole() {
    let names: Vec<_> = (0..500_u16).map(u16::to_be_bytes).collect();
    let mut entry = SortedSet::entry(b"key", names.iter().map(|name| (&name[..], 1.0)));
    let set = SortedSet::ref_cast_mut(&mut entry);
    let (mut rng, mut walk, mut expected) = (Rng::with_seed(0), set.iter(), names.iter().map(|name| (&name[..], 1.0)));
    for _ in 0..=names.len() {
        if rng.bool() {
            assert_eq!(walk.next(), expected.next());
        } else {
            assert_eq!(walk.next_back(), expected.next_back());
        }
    }
    drop(walk);
    set.remove_range(0..names.len());
    assert!(set.is_exhausted() && set.iter().next().is_none());
}

#[test]
fn a_long_member_takes_the_large_form() {
    let mut entry = SortedSet::entry(b"key", [(&[b'm'; 64][..], 2.0)].into_iter());
    let set = SortedSet::ref_cast_mut(&mut entry);
    assert_eq!(set.encoding(), "listpack");
    set.update(&[b'm'; 65], |_| Some(1.0));
    assert_eq!((set.encoding(), set.rank(&[b'm'; 64])), ("skiplist", Some((1, 2.0))));
}
