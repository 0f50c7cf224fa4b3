//! The longest common subsequence of two strings, found 64 table cells at a time (Hyyrö, "Bit-Parallel LCS-length
//! Computation Revisited", 2004).

/// A stretch of the subsequence that is unbroken in both strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub left: usize,
    pub right: usize,
    pub len: usize,
}

/// The runs of a longest common subsequence, last first. Among several, it is the one that Redis picks.
///
/// It takes a bit of memory for each pair of bytes, so the caller must bound the product of the lengths.
pub fn longest_common(left: &[u8], right: &[u8]) -> Vec<Run> {
    let table = Table::new(left, right);
    let mut runs = Vec::new();
    let (mut row, mut column) = (left.len(), right.len());
    while row > 0 && column > 0 {
        let len = left[..row].iter().rev().zip(right[..column].iter().rev()).take_while(|(a, b)| a == b).count();
        if len > 0 {
            (row, column) = (row - len, column - len);
            runs.push(Run { left: row, right: column, len });
        } else if table.can_drop_last_of_right(row, column) {
            column -= 1;
        } else {
            row -= 1;
        }
    }
    runs
}

/// The classic table of subsequence lengths, with a row for each prefix of `left`. A cell is one bit, set where the
/// length is the same as in the cell before.
struct Table {
    words: Vec<u64>,
    row_words: usize,
}

impl Table {
    fn new(left: &[u8], right: &[u8]) -> Self {
        let row_words = right.len().div_ceil(64);
        let mut words = vec![u64::MAX; row_words * (left.len() + 1)];
        let mut places: [Option<Vec<u64>>; 256] = [const { None }; 256];
        for (row, &byte) in left.iter().enumerate() {
            let places = places[usize::from(byte)].get_or_insert_with(|| places_of(byte, right));
            let (above, current) = words[row * row_words..].split_at_mut(row_words);
            let mut carry = 0;
            for ((word, &above), &places) in current.iter_mut().zip(&*above).zip(&*places) {
                let sum = u128::from(above) + u128::from(above & places) + carry;
                (*word, carry) = (sum as u64 | (above & !places), sum >> 64);
            }
        }
        Self { words, row_words }
    }

    /// Whether `left[..row]` has as much in common with `right[..column - 1]` as with `right[..column]`.
    fn can_drop_last_of_right(&self, row: usize, column: usize) -> bool {
        self.words[row * self.row_words + (column - 1) / 64] >> ((column - 1) % 64) & 1 == 1
    }
}

/// A bit for each byte of `text`, set where it is `byte`.
fn places_of(byte: u8, text: &[u8]) -> Vec<u64> {
    let mut places = vec![0; text.len().div_ceil(64)];
    memchr::memchr_iter(byte, text).for_each(|at| places[at / 64] |= 1 << (at % 64));
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    fn textbook_length(left: &[u8], right: &[u8]) -> usize {
        let mut above = vec![0; right.len() + 1];
        for a in left {
            let mut row = vec![0];
            for (at, b) in right.iter().enumerate() {
                row.push(if a == b { above[at] + 1 } else { above[at + 1].max(row[at]) });
            }
            above = row;
        }
        above[right.len()]
    }

    #[test]
    fn the_runs_are_common_in_order_and_as_long_as_can_be() {
        let seed = 1;
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut draw = || -> Vec<u8> { (0..rng.usize(..200)).map(|_| rng.u8(..5)).collect() };
        for _ in 0..50 {
            let (left, right) = (draw(), draw());
            let runs = longest_common(&left, &right);
            let (mut left_rest, mut right_rest) = (&left[..], &right[..]);
            for run in &runs {
                assert_eq!(left_rest[run.left..][..run.len], right_rest[run.right..][..run.len], "seed {seed}");
                (left_rest, right_rest) = (&left[..run.left], &right[..run.right]);
            }
            assert_eq!(runs.iter().map(|run| run.len).sum::<usize>(), textbook_length(&left, &right), "seed {seed}");
        }
    }
}
