//! Which units are taken at each point of a function. It stands in for an interference graph.

use std::ops::Range;

use super::refill;
use crate::regs::Units;

/// For each point, a set of units. Its two halves are kept apart, since most classes lie within one.
#[derive(Debug, Default)]
pub struct Occupancy([Vec<u64>; 2]);

impl Occupancy {
    /// Starts again with nothing taken.
    pub fn reset(&mut self, points: usize) {
        self.0.iter_mut().for_each(|half| refill(half, points, 0));
    }

    /// Those of the units `among` that are taken at any of the points.
    #[inline]
    pub fn taken(&self, points: Range<usize>, among: Units) -> Units {
        let half = |half: usize| match among.0[half] {
            0 => 0,
            among => self.0[half][points.clone()].iter().fold(0, |all, taken| all | taken) & among,
        };
        Units([half(0), half(1)])
    }

    #[inline]
    pub fn take(&mut self, points: Range<usize>, units: Units) {
        for (half, units) in self.0.iter_mut().zip(units.0).filter(|(_, units)| *units != 0) {
            half[points.clone()].iter_mut().for_each(|taken| *taken |= units);
        }
    }

    /// For how many of the `limit` points from `point` on these units are free.
    pub fn free_for(&self, units: Units, point: u32, limit: u32) -> u32 {
        let [low, high] = self.0.each_ref().map(|half| &half[point as usize..]);
        let is_free = |&(&low, &high): &(&u64, &u64)| !Units([low, high]).overlaps(units);
        low.iter().zip(high).take(limit as usize).take_while(is_free).count() as u32
    }
}
