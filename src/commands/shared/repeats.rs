//! A short request can name one large key many times over. Its cost must not multiply.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use smallvec::SmallVec;

use crate::keyspace::Key;

/// So few keys are not worth searching for repeats.
pub const FEW: usize = 8;

/// Each name with how often it comes, in the order of their first places.
pub fn tally<'a>(names: &[&'a [u8]]) -> IndexMap<&'a [u8], usize, RandomState> {
    let mut times = IndexMap::default();
    names.iter().for_each(|&name| *times.entry(name).or_default() += 1);
    times
}

/// The keys of an operation on sets. The first stands apart, as in a difference; repeats among the others do nothing.
pub fn thinned<'a>(names: &[&'a [u8]]) -> SmallVec<[Key<'a>; FEW]> {
    if names.len() <= FEW {
        return names.iter().map(|name| Key::new(name)).collect();
    }
    [names[0]].into_iter().chain(tally(&names[1..]).into_keys()).map(Key::new).collect()
}
