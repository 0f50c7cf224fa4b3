//! The improved raw estimator of Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog sketches" (2017),
//! whose names for the two corrections are kept.

use std::f64::consts::LOG2_E;

use super::{RANK_BITS, REGISTERS};

/// The ranks that six bits can spell.
pub const RANKS: usize = 64;

/// How many registers hold each rank.
pub type Histogram = [u32; RANKS];

const ALPHA: f64 = LOG2_E / 2.0;

pub fn estimate(histogram: &Histogram) -> i64 {
    let (registers, highest) = (REGISTERS as f64, RANK_BITS as usize + 1);
    let share = |rank: usize| f64::from(histogram[rank]) / registers;
    let saturated = registers * tau(1.0 - share(highest));
    let ranked = histogram[1..highest].iter().rfold(saturated, |sum, &count| (sum + f64::from(count)) / 2.0);
    (ALPHA * registers * registers / (ranked + registers * sigma(share(0)))).round() as i64
}

/// Corrects for the share of registers that are still zero: x + Σ x^(2^k) 2^(k-1).
fn sigma(share: f64) -> f64 {
    if share == 1.0 {
        return f64::INFINITY;
    }
    let (mut power, mut weight) = (share, 0.5);
    sum_series(share, || {
        (power, weight) = (power * power, weight * 2.0);
        power * weight
    })
}

/// Corrects for the registers that have saturated, given the share that have not: (1 - x - Σ (1 - x^(2^-k))² 2^-k) / 3.
fn tau(share: f64) -> f64 {
    if share == 0.0 {
        return 0.0;
    }
    let (mut root, mut weight) = (share, 1.0);
    let sum = sum_series(1.0 - share, || {
        (root, weight) = (root.sqrt(), weight / 2.0);
        -(1.0 - root) * (1.0 - root) * weight
    });
    sum / 3.0
}

/// Adds terms until one makes no difference.
fn sum_series(mut sum: f64, mut next_term: impl FnMut() -> f64) -> f64 {
    loop {
        let next = sum + next_term();
        if next == sum {
            return sum;
        }
        sum = next;
    }
}
