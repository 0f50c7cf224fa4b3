//! A circle or a box on the globe, and the ranges of scores that cover it.

use std::f64::consts::FRAC_PI_2;
use std::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

use super::point::{Axis, EARTH_RADIUS, FINEST_LEVEL, LATITUDE, LONGITUDE, Point, interleave, separate};

/// The cover uses the smallest squares of which this many span the area each way.
const SQUARES_ACROSS: i64 = 3;
/// In degrees: more than any rounding error.
const MARGIN: f64 = 1e-9;

/// In metres.
#[derive(Clone, Copy)]
pub enum Shape {
    Circle { radius: f64 },
    Box { width: f64, height: f64 },
}

pub struct Area {
    centre: Point,
    shape: Shape,
    /// How many degrees from the centre a point inside can be.
    reach: Point,
    /// An unsorted search lists its places as Redis does, in a pattern of nine blocks that are each `1 << block_shift`
    /// steps wide.
    block_shift: u32,
}

impl Area {
    pub fn new(centre: Point, shape: Shape) -> Area {
        let (across, along) = match shape {
            Shape::Circle { radius } => (radius, radius),
            Shape::Box { width, height } => (width / 2.0, height / 2.0),
        };
        let latitude = (along / EARTH_RADIUS).to_degrees().min(180.0) + MARGIN;
        // Meridians are closest together at the edge that is nearest to a pole.
        let narrowest = (centre.latitude.abs() + latitude).min(LATITUDE.limit).to_radians().cos();
        let half_chord = (across / EARTH_RADIUS / 2.0).min(FRAC_PI_2).sin() / narrowest;
        let longitude = (2.0 * half_chord.min(1.0).asin()).to_degrees() + MARGIN;
        let area = Area { centre, shape, reach: Point { longitude, latitude }, block_shift: 0 };
        Area { block_shift: area.choose_block_shift(), ..area }
    }

    /// The point's distance from the centre, if it is inside.
    #[inline]
    pub fn distance_to(&self, point: Point) -> Option<f64> {
        let (centre, east) = (self.centre, (point.longitude - self.centre.longitude).abs());
        if (point.latitude - centre.latitude).abs() > self.reach.latitude
            || east.min(360.0 - east) > self.reach.longitude
        {
            return None;
        }
        match self.shape {
            Shape::Circle { radius } => Some(centre.distance(point)).filter(|&distance| distance <= radius),
            Shape::Box { width, height } => {
                let inside = centre.distance_along_meridian(point) <= height / 2.0
                    && point.distance(Point { longitude: centre.longitude, ..point }) <= width / 2.0;
                inside.then(|| centre.distance(point))
            }
        }
    }

    /// Rising ranges of scores that hold every point inside. Each lies in one block.
    pub fn cover(&self) -> SmallVec<[Range<u64>; 16]> {
        let (columns, rows) = self.steps();
        let span = |steps: &RangeInclusive<i64>, shift: u32| steps.start() >> shift..(steps.end() >> shift) + 1;
        let is_narrow = |steps, shift| span(steps, shift).end - span(steps, shift).start <= SQUARES_ACROSS;
        let finest = ((columns.end() - columns.start()).max(rows.end() - rows.start()) / SQUARES_ACROSS).max(1).ilog2();
        let shift = (finest..self.block_shift).find(|&shift| is_narrow(&columns, shift) && is_narrow(&rows, shift));
        let shift = shift.unwrap_or(self.block_shift);

        let side = i64::from(Axis::STEPS >> shift);
        let mut squares = SmallVec::<[_; 16]>::new();
        let mut add_column = |column: i64| {
            span(&rows, shift)
                .for_each(|row| squares.push(interleave((column << shift) as u32, (row << shift) as u32)));
        };
        for column in span(&columns, shift).map(|column| column & (side - 1)) {
            add_column(column);
            // The antimeridian is both the first column and one past the last.
            if column == 0 {
                add_column(side);
            }
        }
        squares.sort_unstable();

        let (mut ranges, size) = (SmallVec::<[Range<u64>; 16]>::new(), 1 << (2 * shift));
        for &start in &squares {
            match ranges.last_mut() {
                Some(last) if last.end >= start && (last.start ^ start) >> (2 * self.block_shift) == 0 => {
                    last.end = start + size;
                }
                _ => ranges.push(start..start + size),
            }
        }
        ranges
    }

    /// The centre's block comes first, then those to the north, south, east and west, and then the corners.
    pub fn block_order(&self, score: u64) -> usize {
        const PATTERN: [(i32, i32); 9] = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];
        let ((column, row), centre, shift) = (separate(score), self.centre_steps(), self.block_shift);
        let is_at = |step: u32, middle: u32, offset: i32| {
            (middle >> shift).wrapping_add_signed(offset) & ((Axis::STEPS >> shift) - 1) == step >> shift
        };
        let place =
            PATTERN.iter().position(|&(east, north)| is_at(column, centre.0, east) && is_at(row, centre.1, north));
        place.unwrap_or(PATTERN.len())
    }

    /// The columns and rows within reach. Columns run on past the antimeridian.
    fn steps(&self) -> (RangeInclusive<i64>, RangeInclusive<i64>) {
        let (centre, reach) = (self.centre, self.reach);
        let column = |degrees: f64| ((degrees / (2.0 * LONGITUDE.limit) + 0.5) * f64::from(Axis::STEPS)).floor() as i64;
        let row = |degrees| i64::from(LATITUDE.step(degrees));
        (
            column(centre.longitude - reach.longitude)..=column(centre.longitude + reach.longitude),
            row(centre.latitude - reach.latitude)..=row(centre.latitude + reach.latitude),
        )
    }

    fn choose_block_shift(&self) -> u32 {
        const HALF_EQUATOR: f64 = 20_037_726.37;
        let radius = match self.shape {
            Shape::Circle { radius } => radius,
            Shape::Box { width, height } => width.hypot(height) / 2.0,
        };
        let polar = [66.0, 80.0].iter().filter(|&&latitude| self.centre.latitude.abs() > latitude).count();
        let level = (HALF_EQUATOR / radius).log2().ceil() - 1.0 - polar as f64;
        let shift = FINEST_LEVEL - (level as u32).clamp(1, FINEST_LEVEL);
        let fits = |steps: &RangeInclusive<i64>, middle: u32| {
            [steps.start(), steps.end()].iter().all(|&step| (step >> shift).abs_diff((middle >> shift).into()) <= 1)
        };
        let ((column, row), (columns, rows)) = (self.centre_steps(), self.steps());
        if fits(&columns, column) && fits(&rows, row) { shift } else { (shift + 1).min(FINEST_LEVEL - 1) }
    }

    fn centre_steps(&self) -> (u32, u32) {
        (LONGITUDE.step(self.centre.longitude), LATITUDE.step(self.centre.latitude))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cover_is_small_and_holds_each_point_inside_once() {
        for seed in 0..3000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let size = 10_f64.powf(rng.f64() * 9.0 - 1.0);
            let shape = match rng.u8(..20) {
                0 => Shape::Circle { radius: [0.0, f64::INFINITY][rng.usize(..2)] },
                1..10 => Shape::Circle { radius: size },
                _ => Shape::Box { width: size * rng.f64(), height: size * rng.f64() },
            };
            let mut near = |centre: Point, degrees: f64| {
                let latitude = (centre.latitude + (rng.f64() - 0.5) * degrees).clamp(-LATITUDE.limit, LATITUDE.limit);
                let east = centre.longitude + (rng.f64() - 0.5) * degrees / latitude.to_radians().cos();
                let wrapped = (east + 180.0).rem_euclid(360.0) - 180.0;
                let longitude = if seed % 2 == 0 { east.clamp(-180.0, 180.0) } else { wrapped };
                Point { longitude, latitude }
            };
            let centre = near(Point { longitude: 0.0, latitude: 0.0 }, 200.0);
            let area = Area::new(centre, shape);
            let unfiltered = Area { reach: Point { longitude: 360.0, latitude: 360.0 }, ..area };
            let cover = area.cover();
            assert!(cover.len() <= 40, "seed {seed}");
            for _ in 0..30 {
                let score = near(centre, size / 40_000.0).score();
                let (point, score) = (Point::from_score(score), score as u64);
                assert_eq!(area.distance_to(point), unfiltered.distance_to(point), "seed {seed}");
                if area.distance_to(point).is_some() {
                    assert_eq!(cover.iter().filter(|range| range.contains(&score)).count(), 1, "seed {seed}");
                }
            }
        }
    }
}
