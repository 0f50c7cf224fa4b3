//! The digits of a double by Grisu2 (Loitsch, "Printing Floating-Point Numbers Quickly and Accurately", 2010).
//!
//! They always read back as the same double, but now and then are not the shortest or closest that do: `1e23` comes
//! out as sixteen nines. Redis replies with these digits, so Ryū or the standard library would not agree with it.

use std::{array, sync::LazyLock};

use super::long_double::LongDouble;

/// A positive, finite `value` as significant digits and a power of ten.
pub fn digits(value: f64) -> (u64, i32) {
    const HIDDEN_BIT: u64 = 1 << 52;
    let bits = value.to_bits();
    let (significand, exponent) = match bits >> 52 {
        0 => (bits, -1074),
        biased => (HIDDEN_BIT | (bits % HIDDEN_BIT), biased as i32 - 1075),
    };
    // Whatever lies within half a step of the value reads back as it. Below a power of two the step is halved.
    let shift = significand.leading_zeros();
    let (middle, exponent) = (significand << shift, exponent - shift as i32);
    let above = 1 << (shift - 1);
    let below = if significand == HIDDEN_BIT { above / 2 } else { above };

    // Scale by the least power of ten that leaves at most 60 bits after the binary point.
    let powers = &*POWERS;
    let fraction_bits = |power_exponent: i32| -(exponent + power_exponent + 64);
    // Each is 26.575 bits above the last, so the guess is right or one too low.
    let guess = (fraction_bits(powers[0].1) - 60) as usize * 1000 / 26_576;
    let index = (guess..).find(|&index| fraction_bits(powers[index].1) <= 60).expect("the powers span all doubles");
    let (power, power_exponent) = powers[index];
    let scale = |number: u64| ((u128::from(number) * u128::from(power) + (1 << 63)) >> 64) as u64;

    // Scaling may be off by one, so the interval gives up one at each end.
    let (low, high) = (scale(middle - below) + 1, scale(middle + above) - 1);
    let (digits, place) = shortest_within(low, scale(middle), high, fraction_bits(power_exponent) as u32);
    (digits, place - decimal_exponent(index))
}

/// The decimal with the fewest digits in `low..=high`, nearest to `target`. All three are fixed-point numbers.
fn shortest_within(low: u64, target: u64, high: u64, fraction_bits: u32) -> (u64, i32) {
    // `digits` is the start of `high`, `rest` is what that leaves off, and `unit` is the worth of its last digit.
    let (mut width, mut excess) = (high - low, high - target);
    let (mut digits, mut place) = (high >> fraction_bits, 0);
    let mut unit = 1 << fraction_bits;
    let mut rest = high & (unit - 1);
    if rest <= width {
        while digits >= 10 && rest + digits % 10 * unit <= width {
            (digits, place, rest, unit) = (digits / 10, place + 1, rest + digits % 10 * unit, unit * 10);
        }
    } else {
        // A digit that is needed makes all before it needed, so most can be taken four at a time.
        while let Some(wider) = width.checked_mul(10_000)
            && let longer = u128::from(rest) * 10_000
            && longer as u64 & (unit - 1) >= wider
        {
            (digits, place) = (digits * 10_000 + (longer >> fraction_bits) as u64, place - 4);
            (rest, width, excess) = (longer as u64 & (unit - 1), wider, excess * 10_000);
        }
        while rest >= width {
            (rest, width, excess) = (rest * 10, width * 10, excess * 10);
            (digits, place, rest) = (digits * 10 + (rest >> fraction_bits), place - 1, rest & (unit - 1));
        }
    }
    while rest < excess && width - rest >= unit && (rest + unit).abs_diff(excess) < excess - rest {
        (digits, rest) = (digits - 1, rest + unit);
    }
    (digits, place)
}

/// Every eighth power of ten, as a 64-bit significand and a power of two.
static POWERS: LazyLock<[(u64, i32); 87]> = LazyLock::new(|| {
    array::from_fn(|index| {
        let text = format!("1e{}", decimal_exponent(index));
        LongDouble::parse(text.as_bytes()).expect("a long double spans these powers").parts()
    })
});

fn decimal_exponent(index: usize) -> i32 {
    index as i32 * 8 - 348
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_double_reads_back_from_its_digits() {
        let seed = 1;
        let mut rng = fastrand::Rng::with_seed(seed);
        let powers_of_two = (0..52).map(|bit| 1 << bit).chain((1..2047).map(|biased| biased << 52));
        let random = (0..10_000).map(|_| rng.u64(1..=f64::MAX.to_bits()));
        for value in powers_of_two.chain(random).map(f64::from_bits).chain([f64::MAX]) {
            let (digits, exponent) = digits(value);
            assert_eq!(format!("{digits}e{exponent}").parse(), Ok(value), "seed {seed}");
        }
    }
}
