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

/// The keys of an operation on sets or bits. After the first, all that can matter to one is whether a key comes once,
/// an even number of times, or an odd number above one.
pub fn thinned<'a>(names: &[&'a [u8]]) -> SmallVec<[Key<'a>; FEW]> {
    if names.len() <= FEW {
        return names.iter().map(|name| Key::new(name)).collect();
    }
    let others = tally(&names[1..]).into_iter();
    let others = others.flat_map(|(name, times)| std::iter::repeat_n(name, times.min(2 + times % 2)));
    [names[0]].into_iter().chain(others).map(Key::new).collect()
}
