use super::*;

fn listed(set: &Set) -> Vec<Vec<u8>> {
    set.iter().map(|member| member.as_ref().to_vec()).collect()
}

fn sorted(mut members: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    members.sort();
    members
}

#[test]
fn any_sequence_of_edits_matches_a_plain_list() {
    for seed in 0..24 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (names, words_per_mille) = ([6, 50, 900][seed as usize % 3], [0, 3, 500][rng.usize(..3)]);
        let (mut set, mut model) = (Set(Set::create(b"key")), Vec::<Vec<u8>>::new());
        let mut frozen = (set.0.clone(), Vec::new());
        for step in 0..1200 {
            let number = rng.i64(-names..names) << if rng.u8(..50) == 0 { rng.u32(..53) } else { 0 };
            let prefix = if rng.u32(..1000) < words_per_mille { "0" } else { "" };
            let member = format!("{prefix}{number}").into_bytes();
            let index = model.iter().position(|other| *other == member);
            assert_eq!(set.contains(&member), index.is_some(), "seed {seed}");
            if rng.u8(..4) == 0 {
                assert_eq!(set.remove(&member), index.map(|index| model.remove(index)).is_some(), "seed {seed}");
            } else {
                assert_eq!(set.insert(&member), index.is_none(), "seed {seed}");
                model.extend(index.is_none().then_some(member));
            }
            if set.encoding() == "intset" {
                model.sort_by_cached_key(|member| parse_int(member));
            }
            assert_eq!(set.len(), model.len(), "seed {seed}");
            if step % 150 == 0 {
                assert_eq!(listed(Set::ref_cast(&frozen.0)), frozen.1, "seed {seed}");
                frozen = (set.0.clone(), listed(&set));
                assert_eq!(sorted(listed(&set)), sorted(model.clone()), "seed {seed}");
                assert!(set.encoding() == "hashtable" || listed(&set) == model, "seed {seed}");
                assert!(set.random(&mut rng).is_none_or(|member| set.contains(member.as_ref())), "seed {seed}");
            }
        }
    }
}

#[test]
fn a_set_changes_form_where_redis_does() {
    let encoding = |numbers: usize, word: &str| {
        let members = (0..numbers).map(|number| number.to_string()).chain([word.into()]);
        Set::ref_cast(&Set::entry(b"key", members)).encoding()
    };
    assert_eq!([encoding(511, "-1"), encoding(512, "-1")], ["intset", "hashtable"]);
    assert_eq!([encoding(127, "x"), encoding(128, "x")], ["listpack", "hashtable"]);
    assert_eq!([encoding(1, &"x".repeat(64)), encoding(1, &"x".repeat(65))], ["listpack", "hashtable"]);
}
