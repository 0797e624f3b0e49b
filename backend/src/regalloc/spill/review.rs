//! A second look at a loop whose header expects values in registers that its back edges do not have there.
//!
//! What a header should expect depends on the walk through the body, which comes later. So such a loop is walked once
//! more, starting from what the first walk had in registers as it came round.

use cranelift_entity::EntityRef;

use super::Walk;
use super::entry::is_at_hand;
use crate::analysis::{Lists, Loop, Loops};
use crate::ir::Block;
use crate::machine::VReg;
use crate::regalloc::ranges::Ranges;
use crate::regalloc::refill;

/// The most instructions of a loop that is walked again.
const MAX_LENGTH: u32 = 1000;

/// What is known of each loop's first walk.
#[derive(Debug, Default)]
pub(super) struct Reviews {
    loops: Vec<Review>,
    /// For a loop that is walked again, the values that came round in registers.
    steady: Lists<Loop, VReg>,
    /// How many more instructions may be walked again, so that nested loops stay linear.
    budget: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Review {
    is_done: bool,
    /// The lengths of the tables in [`Ranges`] before the header.
    memory_phis: usize,
    blocked: usize,
    affinities: usize,
}

impl Reviews {
    pub(super) fn reset(&mut self, loops: &Loops, ranges: &Ranges) {
        refill(&mut self.loops, loops.all().len(), Review::default());
        self.steady.reset(loops.all().len());
        self.budget = 2 * ranges.numbers[ranges.numbers.len() - 1];
    }

    /// Whether a loop's header may expect a value in a register.
    pub(super) fn admits(&self, id: Loop, vreg: VReg) -> bool {
        !self.loops[id.index()].is_done || self.steady[id].contains(&vreg)
    }
}

impl Walk<'_> {
    /// Notes where to go back to, at the start of a loop's header.
    pub(super) fn mark_loop(&mut self, id: Loop) {
        let (review, ranges) = (&mut self.state.reviews.loops[id.index()], &*self.ranges);
        (review.memory_phis, review.blocked, review.affinities) =
            (ranges.memory_phis.len(), ranges.blocked.len(), ranges.affinities.len());
    }

    /// Whether the loop that a block heads is walked only once, whatever comes round.
    pub(super) fn is_too_long_to_review(&self, header: Block) -> bool {
        let last = self.cfg.predecessors(header).iter().fold(header, |last, &from| last.max(from));
        self.ranges.numbers[last.index() + 1] - self.ranges.numbers[header.index()] > MAX_LENGTH
    }

    /// If the block just walked closes a loop that is worth a second walk: undoes the first, and gives the header.
    #[inline]
    pub(super) fn review_loop(&mut self) -> Option<Block> {
        match self.function.successors[self.block] {
            [header] if header <= self.block => self.review(header),
            _ => None,
        }
    }

    fn review(&mut self, header: Block) -> Option<Block> {
        let id = self.loops.headed_by(header).filter(|_| self.cfg.predecessors(header).last() == Some(&self.block))?;
        let length = self.ranges.numbers[self.block.index() + 1] - self.ranges.numbers[header.index()];
        if self.state.reviews.loops[id.index()].is_done || length > self.state.reviews.budget.min(MAX_LENGTH) {
            return None;
        }
        let (state, values, ranges, function) = (&mut *self.state, &mut *self.values, &*self.ranges, &*self.function);
        let latches = || self.cfg.predecessors(header).iter().copied().filter(|&from| from >= header);
        let exits = || latches().flat_map(|latch| &state.exits[latch]).map(|exit| &ranges[exit.range]);
        let phis = function.phis(header).into_iter().flat_map(|phis| function.operands(phis));
        let arriving = exits().map(|range| range.vreg).chain(phis.filter_map(|phi| Some(phi.value()?.vreg)));
        let expected = ranges.entries(header).map(|entry| ranges[entry].vreg);
        arriving.clone().chain(expected.clone()).for_each(|vreg| values[vreg.index()].arrivals = 0.0);
        let half = latches().map(|latch| function.frequency(latch)).sum::<f32>() / 2.0;
        exits().for_each(|range| values[range.vreg.index()].arrivals += function.frequency(range.block));
        for latch in latches() {
            let Some((phis, jump)) = function.phi_edge(latch) else { continue };
            for (phi, argument) in function.operands(phis).iter().zip(function[jump].operands.range().skip(1)) {
                if let Some(phi) = phi.value().filter(|_| is_at_hand(function, ranges, argument)) {
                    values[phi.vreg.index()].arrivals += function.frequency(latch);
                }
            }
        }
        let is_mismatched = { expected }.any(|vreg| values[vreg.index()].arrivals < half);
        let is_steady = |vreg: &VReg| std::mem::take(&mut values[vreg.index()].arrivals) >= half;
        state.reviews.steady.set(id, arriving.filter(is_steady));
        is_mismatched.then(|| {
            self.state.reviews.budget -= length;
            self.undo(id, header);
            header
        })
    }

    fn undo(&mut self, id: Loop, header: Block) {
        let (review, ranges) = (&mut self.state.reviews.loops[id.index()], &mut *self.ranges);
        review.is_done = true;
        ranges.memory_phis.truncate(review.memory_phis);
        ranges.blocked.truncate(review.blocked);
        ranges.affinities.truncate(review.affinities);
        let mut all = Vec::from(std::mem::take(&mut ranges.all));
        all.drain(ranges.entries[header.index()].start as usize..)
            .for_each(|range| self.values[range.vreg.index()].pinned_at = 0);
        ranges.all = all.into();
        ranges.entries.truncate(header.index());
        for block in (header.index()..=self.block.index()).map(Block::new) {
            self.function.code[block]
                .iter()
                .for_each(|&inst| ranges.of_operand[self.function[inst].operands.range()].fill(None));
        }
    }
}
