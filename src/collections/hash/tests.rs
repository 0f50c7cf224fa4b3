use super::*;

type Owned = (Vec<u8>, Vec<u8>, Option<Millis>);

fn owned(field: Field) -> Owned {
    (field.name.to_vec(), field.value.to_vec(), field.deadline)
}

fn listed(hash: &Hash) -> Vec<Owned> {
    hash.iter().map(owned).collect()
}

fn sorted(mut fields: Vec<Owned>) -> Vec<Owned> {
    fields.sort();
    fields
}

/// Keeps the model in the order of a small hash.
fn retime(model: &mut Vec<Owned>, index: usize, deadline: Option<Millis>) {
    if model[index].2.or(deadline).is_some() {
        let (name, value, _) = model.remove(index);
        let rank = deadline.map(|deadline| model.partition_point(|other| other.2.is_some_and(|time| time < deadline)));
        model.insert(rank.unwrap_or(model.len()), (name, value, deadline));
    }
}

#[test]
fn any_sequence_of_edits_matches_a_plain_list() {
    for seed in 0..18 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (names, is_timed, longest) = ([5, 60, 3000][seed as usize % 3], seed % 2 == 0, [64, 9000][rng.usize(..2)]);
        let (mut hash, mut model) = (Hash(Hash::create(b"key")), Vec::<Owned>::new());
        let mut frozen = (hash.0.clone(), Vec::new());
        for now in 0..1200 {
            let name = rng.usize(..names).to_string().into_bytes();
            let value = vec![rng.u8(..); if rng.u8(..200) == 0 { longest } else { rng.usize(..9) }];
            let deadline = (is_timed && rng.bool()).then(|| now + 50 * rng.i64(0..8));
            let index = model.iter().position(|field| field.0 == name);
            assert_eq!(hash.get(&name).map(owned).as_ref(), index.map(|index| &model[index]), "seed {seed}");
            match rng.u8(..10) {
                0 => assert_eq!(hash.remove(&name), index.map(|index| model.remove(index)).is_some(), "seed {seed}"),
                1 => {
                    hash.set_deadline(&name, deadline);
                    index.into_iter().for_each(|index| retime(&mut model, index, deadline));
                }
                2 => {
                    let mut removed = Vec::new();
                    while hash.next_due() <= now {
                        hash.remove_due(now, |field| removed.push(owned(field)));
                    }
                    assert!(removed.is_sorted_by_key(|field| field.2), "seed {seed}");
                    let due = model.extract_if(.., |field| field.2.is_some_and(|time| time <= now)).collect();
                    assert_eq!(sorted(removed), sorted(due), "seed {seed}");
                }
                choice => {
                    let (field, keeps) = (Field { name: &name, value: &value, deadline }, choice == 3);
                    let is_new = if keeps { hash.set_value(&name, &value) } else { hash.insert(field) };
                    assert_eq!(is_new, index.is_none(), "seed {seed}");
                    let index = index.unwrap_or(model.len());
                    model.extend(is_new.then_some((name, Vec::new(), None)));
                    model[index].1 = value;
                    if !keeps {
                        retime(&mut model, index, deadline);
                    }
                }
            }
            assert_eq!(hash.len(), model.len(), "seed {seed}");
            if now % 100 == 0 {
                assert_eq!(listed(Hash::ref_cast(&frozen.0)), frozen.1, "seed {seed}");
                frozen = (hash.0.clone(), listed(&hash));
                assert_eq!(sorted(listed(&hash)), sorted(model.clone()), "seed {seed}");
                if hash.encoding() != "hashtable" {
                    assert_eq!(listed(&hash), model, "seed {seed}");
                    assert_eq!(listed(Hash::ref_cast(&Hash::entry(b"copy", hash.iter()))), model, "seed {seed}");
                }
            }
        }
    }
}

#[test]
fn a_hash_changes_form_where_redis_does() {
    let encoding = |count: usize, value_len: usize, deadline| {
        let (names, value): (Vec<_>, _) = ((0..count).map(usize::to_le_bytes).collect(), vec![0; value_len]);
        let entry = Hash::entry(b"key", names.iter().map(|name| Field { name, value: &value, deadline }));
        Hash::ref_cast(&entry).encoding()
    };
    assert_eq!([encoding(512, 64, None), encoding(2, 1, Some(5))], ["listpack", "listpackex"]);
    assert_eq!([encoding(513, 1, None), encoding(1, 65, Some(5))], ["hashtable"; 2]);
}
