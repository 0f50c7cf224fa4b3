//! Positions, the distances between them, and the grid that turns them into scores.
//!
//! A score interleaves the bits of a column and a row, so each square of the grid is one range of scores.

use crate::commands::prelude::*;

/// In metres. The Earth is taken to be a sphere.
pub const EARTH_RADIUS: f64 = 6_372_797.560_856;
/// How many times each axis is halved.
pub const FINEST_LEVEL: u32 = 26;
pub const LONGITUDE: Axis = Axis { limit: 180.0 };
/// As far as web maps reach.
pub const LATITUDE: Axis = Axis { limit: 85.051_128_78 };

#[derive(Clone, Copy)]
pub struct Point {
    pub longitude: f64,
    pub latitude: f64,
}

/// Degrees from `-limit` to `limit`, cut into equal steps.
#[derive(Clone, Copy)]
pub struct Axis {
    pub limit: f64,
}

impl Point {
    pub fn parse(args: &mut Args) -> Result<Point> {
        let (longitude, latitude) = (args.float()?, args.float()?);
        if longitude.abs() > LONGITUDE.limit || latitude.abs() > LATITUDE.limit {
            return Err(format!("ERR invalid longitude,latitude pair {longitude:.6},{latitude:.6}").into());
        }
        Ok(Point { longitude, latitude })
    }

    /// The middle of the score's square.
    #[inline]
    pub fn from_score(score: f64) -> Point {
        let (column, row) = separate(score as i64 as u64);
        Point { longitude: LONGITUDE.middle(column), latitude: LATITUDE.middle(row) }
    }

    pub fn score(self) -> f64 {
        interleave(LONGITUDE.step(self.longitude), LATITUDE.step(self.latitude)) as f64
    }

    /// Standard geohashes reach the poles. A score has bits for ten characters, and the eleventh is always zero.
    pub fn standard_geohash(self) -> [u8; 11] {
        const DIGITS: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
        let bits = interleave(LONGITUDE.step(self.longitude), Axis { limit: 90.0 }.step(self.latitude));
        std::array::from_fn(|index| if index < 10 { DIGITS[(bits >> (47 - 5 * index)) as usize % 32] } else { b'0' })
    }

    /// Metres along a great circle, by the haversine formula.
    pub fn distance(self, other: Point) -> f64 {
        let across = ((other.longitude.to_radians() - self.longitude.to_radians()) / 2.0).sin();
        if across == 0.0 {
            return self.distance_along_meridian(other);
        }
        let (from, to) = (self.latitude.to_radians(), other.latitude.to_radians());
        let along = ((to - from) / 2.0).sin();
        let haversine = along * along + from.cos() * to.cos() * across * across;
        2.0 * EARTH_RADIUS * haversine.min(1.0).sqrt().asin()
    }

    pub fn distance_along_meridian(self, other: Point) -> f64 {
        EARTH_RADIUS * (other.latitude.to_radians() - self.latitude.to_radians()).abs()
    }
}

impl Axis {
    pub const STEPS: u32 = 1 << FINEST_LEVEL;

    /// As in Redis, the upper limit itself gets a step of its own, one past the last.
    pub fn step(self, degrees: f64) -> u32 {
        (((degrees + self.limit) / (2.0 * self.limit) * f64::from(Axis::STEPS)) as u32).min(Axis::STEPS)
    }

    #[inline]
    fn middle(self, step: u32) -> f64 {
        let edge = |step: f64| -self.limit + step / f64::from(Axis::STEPS) * (2.0 * self.limit);
        ((edge(step.into()) + edge(f64::from(step) + 1.0)) / 2.0).min(self.limit)
    }
}

/// Masks that keep runs of 1, 2, 4, 8, 16 and 32 bits, with gaps as long between them.
const RUNS: [u64; 6] =
    [u64::MAX / 3, u64::MAX / 5, u64::MAX / 0x11, u64::MAX / 0x101, u64::MAX / 0x1_0001, u64::MAX / 0x1_0000_0001];

pub fn interleave(column: u32, row: u32) -> u64 {
    let spread = |bits: u32| (0..5).rev().fold(u64::from(bits), |bits, run| (bits | bits << (1 << run)) & RUNS[run]);
    spread(column) << 1 | spread(row)
}

/// A score's column and row.
#[inline]
pub fn separate(score: u64) -> (u32, u32) {
    let gather = |bits: u64| (0..5).fold(bits & RUNS[0], |bits, run| (bits | bits >> (1 << run)) & RUNS[run + 1]);
    (gather(score >> 1) as u32, gather(score) as u32)
}
