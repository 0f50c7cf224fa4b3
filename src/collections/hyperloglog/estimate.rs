//! The improved raw estimator of Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog sketches" (2017),
//! whose names for the two corrections are kept.

use std::f64::consts::LOG2_E;

use multiversion::multiversion;

use super::{RANK_BITS, REGISTERS};

const ALPHA: f64 = LOG2_E / 2.0;
/// One, in fixed point. Halved for each rank, it vanishes at the rank of a saturated register.
const ONE: u64 = 1 << RANK_BITS;

/// `ranks` may be in any order, and leave out zeros.
#[multiversion(targets("x86_64+avx512bw+avx512vl+avx512vbmi", "x86_64+avx2"))]
pub fn estimate(ranks: &[u8]) -> i64 {
    let (mut zeros, mut saturated) = (0_u16, 0_u16);
    for &rank in ranks {
        zeros += u16::from(rank == 0);
        saturated += u16::from(rank == RANK_BITS as u8 + 1);
    }
    let powers = ranks.iter().fold(0_u64, |sum, &rank| sum.wrapping_add(ONE.wrapping_shr(rank.into())));
    let ranked = powers.wrapping_sub(ONE.wrapping_mul(zeros.into())) as f64;

    let (registers, unset) = (REGISTERS as f64, REGISTERS - ranks.len() + usize::from(zeros));
    let harmonic = (ranked + registers * tau(1.0 - f64::from(saturated) / registers)) / ONE as f64;
    (ALPHA * registers * registers / (harmonic + registers * sigma(unset as f64 / registers))).round() as i64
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
