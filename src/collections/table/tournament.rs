//! The earliest of a row of times, kept current in logarithmic time.

use crate::clock::{Millis, NEVER};

/// A complete binary tree in an array: the root at 1, the row in the upper half. Times not yet set are `NEVER`.
#[derive(Clone, Default)]
pub struct Tournament(Box<[Millis]>);

impl Tournament {
    #[inline]
    pub fn min(&self) -> Millis {
        self.0.get(1).copied().unwrap_or(NEVER)
    }

    /// The index of the earliest time.
    pub fn winner(&self) -> usize {
        let mut node = 1;
        while node < self.width() {
            node = 2 * node + usize::from(self.0[2 * node] != self.0[node]);
        }
        node - self.width()
    }

    /// The first index from `from` on whose time is no later than `time`.
    pub fn next_by(&self, from: usize, time: Millis) -> Option<usize> {
        let mut node = (from < self.width()).then_some(self.width() + from)?;
        while self.0[node] > time {
            node = Some(node >> node.trailing_ones()).filter(|&left| left > 0)? + 1;
        }
        while node < self.width() {
            node = 2 * node + usize::from(self.0[2 * node] > time);
        }
        Some(node - self.width())
    }

    #[inline]
    pub fn lower(&mut self, index: usize, time: Millis) {
        if time < self.get(index) {
            self.set(index, time);
        }
    }

    pub fn set(&mut self, index: usize, time: Millis) {
        if time == self.get(index) {
            return;
        }
        if index >= self.width() {
            self.widen((index + 1).next_power_of_two());
        }
        let mut node = self.width() + index;
        self.0[node] = time;
        while node > 1 {
            node /= 2;
            self.replay(node);
        }
    }

    #[inline]
    fn get(&self, index: usize) -> Millis {
        self.0.get(self.width() + index).copied().unwrap_or(NEVER)
    }

    #[inline]
    fn width(&self) -> usize {
        self.0.len() / 2
    }

    fn widen(&mut self, width: usize) {
        let mut nodes = vec![NEVER; 2 * width];
        nodes[width..][..self.width()].copy_from_slice(&self.0[self.width()..]);
        self.0 = nodes.into();
        (1..width).rev().for_each(|node| self.replay(node));
    }

    fn replay(&mut self, node: usize) {
        self.0[node] = self.0[2 * node].min(self.0[2 * node + 1]);
    }
}
