//! The ways to pick among the ready instructions.

use std::cmp::Reverse;

use super::region::Region;

/// A selector of the list scheduler.
pub(super) trait Pick {
    /// How much it wants a ready node next.
    fn score(&self, region: &Region, node: usize) -> i64;

    /// The best of the ready nodes. Ties go to source order.
    fn pick(&self, region: &Region) -> Option<usize> {
        region.ready.iter().min_by_key(|&node| Reverse(self.score(region, node)))
    }
}

/// Mueller's weighted sum: long paths first, stalls last, and the more values are live, the fewer new ones.
pub(super) struct Heuristic;

impl Heuristic {
    const DELAY: i64 = 2;
    const USERS: i64 = 1;
    const SOURCE_ORDER: i64 = 4;
    const STALL: i64 = 12;
    const GROWTH: i64 = 4;
}

impl Pick for Heuristic {
    fn score(&self, region: &Region, index: usize) -> i64 {
        let node = &region.nodes[index];
        Heuristic::DELAY * i64::from(node.delay) + Heuristic::USERS * i64::from(node.users.count())
            - Heuristic::SOURCE_ORDER * index as i64
            - Heuristic::STALL * i64::from(node.earliest.saturating_sub(region.cycle))
            - Heuristic::GROWTH * i64::from(node.growth) * i64::from(region.pressure.max(0) + 1)
    }
}
