//! The ways to pick among the ready instructions.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::region::{Nodes, Region};
use crate::machine::{Function, InstId, Isa};

/// A selector of the list scheduler. It only ranks what is ready, so no selector can break a dependence.
///
/// ```
/// use affirm_backend::schedule::{Candidate, Rank};
/// use affirm_backend::{Compiler, Options, ir::Arch};
///
/// /// Starts whatever can start now, and frees registers where it has the choice.
/// struct Eager;
///
/// impl Rank for Eager {
///     fn rank(&self, candidate: Candidate<'_>) -> i64 {
///         -100 * i64::from(candidate.stall()) - i64::from(candidate.growth())
///     }
/// }
///
/// let compiler = Compiler::new(Arch::Arm, &Options::default())?.with_selector(&Eager);
/// # Ok::<(), affirm_backend::Error>(())
/// ```
pub trait Rank: Sync {
    /// How much a candidate should come next. The highest wins, and ties go to source order.
    fn rank(&self, candidate: Candidate<'_>) -> i64;
}

/// Something that could come next: one instruction, or a few that hand flags to each other.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    /// The machine.
    pub isa: &'a Isa,
    /// The function that is being scheduled.
    pub function: &'a Function,
    /// Its instructions.
    pub insts: &'a [InstId],
    /// Its place in source order, among the 64 or fewer that are scheduled together.
    pub index: usize,
    pub(super) region: &'a Region,
}

impl Candidate<'_> {
    /// The longest path of latencies that starts with it, in cycles.
    pub fn delay(self) -> u32 {
        self.region.nodes[self.index].delay
    }

    /// The cycles that it would wait for its operands.
    pub fn stall(self) -> u32 {
        self.region.nodes[self.index].earliest.saturating_sub(self.region.cycle)
    }

    /// The values that it defines, less those that it would be the last to read.
    pub fn growth(self) -> i32 {
        self.region.nodes[self.index].growth
    }

    /// How many of the others read its results.
    pub fn users(self) -> u32 {
        self.region.nodes[self.index].users.count()
    }

    /// How many more values are live than before the first of them.
    pub fn pressure(self) -> i32 {
        self.region.pressure
    }

    /// Summed over its operands and results: how many others must be placed before the last that reads the value.
    pub fn distance(self) -> u32 {
        let (region, node) = (self.region, &self.region.nodes[self.index]);
        let to_last = |readers: Nodes| (region.with_ancestors(readers) & region.unplaced).without(self.index).count();
        region.shortenable(self.index).map(to_last).sum::<u32>() + to_last(node.users)
    }
}

/// The first in source order.
pub(super) struct Trivial;

impl Rank for Trivial {
    fn rank(&self, _: Candidate<'_>) -> i64 {
        0
    }
}

/// The one that least lengthens live ranges.
pub(super) struct RegisterPressure;

impl Rank for RegisterPressure {
    fn rank(&self, candidate: Candidate<'_>) -> i64 {
        -(i64::from(candidate.growth()) << 32) - i64::from(candidate.distance())
    }
}

/// The greatest delay, and among those one that can start now.
pub(super) struct Muchnik;

impl Rank for Muchnik {
    fn rank(&self, candidate: Candidate<'_>) -> i64 {
        2 * i64::from(candidate.delay()) + i64::from(candidate.stall() == 0)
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

impl Rank for Heuristic {
    fn rank(&self, candidate: Candidate<'_>) -> i64 {
        Heuristic::DELAY * i64::from(candidate.delay()) + Heuristic::USERS * i64::from(candidate.users())
            - Heuristic::SOURCE_ORDER * candidate.index as i64
            - Heuristic::STALL * i64::from(candidate.stall())
            - Heuristic::GROWTH * i64::from(candidate.growth()) * i64::from(candidate.pressure().max(0) + 1)
    }
}

/// [`Muchnik`], with [`Heuristic`] to break its ties.
pub(super) struct HeuristicMuchnik;

impl Rank for HeuristicMuchnik {
    fn rank(&self, candidate: Candidate<'_>) -> i64 {
        (Muchnik.rank(candidate) << 32) + Heuristic.rank(candidate)
    }
}

/// Any, as a seed has it. An order that nobody would choose shows a dependence that the graph lacks.
pub(super) struct Random(pub u64);

impl Rank for Random {
    fn rank(&self, candidate: Candidate<'_>) -> i64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        hasher.hash_one((self.0, candidate.insts[0], candidate.region.unplaced.count())) as i64
    }
}
