//! Shares stack slots between spilled values that are never live together.
//!
//! Requires: ranges with their stores placed.
//! Ensures: each value that is stored has a slot for as long as it is live; a phi and its arguments share one where
//! they can, so that the edge needs no copy.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::EntityRef;

use super::intervals::IntervalSets;
use super::next_use::{DEAD, NextUses};
use super::ranges::Ranges;
use super::refill;
use crate::ir::Extent;
use crate::machine::{Function, Inst, Isa, Opcode, Origin, Slot, SlotKind, VReg};

/// The buffers of the pass.
#[derive(Debug, Default)]
pub struct Slots {
    is_spilled: Vec<bool>,
    spilled: Vec<VReg>,
    lifetimes: IntervalSets,
    phi_edges: Vec<(f32, VReg, VReg)>,
    /// The first and last point of each group of values, and its representative.
    groups: Vec<(u32, u32, VReg)>,
    /// For slots of up to a word and for larger ones: each with the last point at which it is taken.
    taken: [BinaryHeap<Reverse<(u32, Slot)>>; 2],
}

impl Slots {
    /// Fills [`Ranges::slots`], and says whether anything is spilled.
    pub fn run(&mut self, isa: &Isa, function: &mut Function, next_uses: &NextUses, ranges: &mut Ranges) -> bool {
        ranges.slots.clear();
        let own_slot = |origin| if let Origin::Slot(slot) = origin { Some(slot) } else { None };
        ranges.slots.extend(function.vregs.values().map(|data| own_slot(data.origin)));
        refill(&mut self.is_spilled, function.vregs.len(), false);
        self.spilled.clear();
        let stored = ranges.stored.iter().map(|&id| ranges[id].vreg);
        let is_new = |vreg: &VReg| !std::mem::replace(&mut self.is_spilled[vreg.index()], true);
        self.spilled.extend(stored.chain(ranges.memory_phis.iter().copied()).filter(is_new));
        if self.spilled.is_empty() {
            return false;
        }
        self.measure(function, next_uses, ranges);
        // After a second return from `setjmp`, a value is live that no path through the code shows to be.
        let may_share = !function.frame.returns_twice;
        if may_share {
            self.join_phis(function);
        }
        self.assign(isa, function, ranges, may_share);
        for vreg in &self.spilled {
            ranges.slots[vreg.index()] = ranges.slots[self.lifetimes.find(vreg.index())];
        }
        true
    }

    /// Finds the points at which each spilled value is live: to the end of a block, unless it dies there.
    fn measure(&mut self, function: &Function, next_uses: &NextUses, ranges: &Ranges) {
        self.lifetimes.reset(function.vregs.len());
        let (lifetimes, is_spilled) = (&mut self.lifetimes, &self.is_spilled[..]);
        for block in function.blocks() {
            let (first, last) = (ranges.first_point(block), ranges.last_point(block));
            for set in next_uses.variables_in(block).iter().map(|live| live.0.index()).filter(|&it| is_spilled[it]) {
                if !lifetimes.extend_from(set, first.wrapping_sub(2), last) {
                    lifetimes.push(set, first, last, 0);
                }
            }
            for (read, &inst) in (first + 1..).step_by(2).zip(&function.code[block]) {
                let Inst { opcode, operands, .. } = function[inst];
                for (at, operand) in operands.range().zip(&function.operands[operands.range()]) {
                    let Some(operand) = operand.value().filter(|it| is_spilled[it.vreg.index()]) else { continue };
                    let (set, dies) = (operand.vreg.index(), next_uses.after_operand[at] == DEAD);
                    if operand.is_def() {
                        let start = if opcode == Opcode::PHIS { first } else { read + 1 };
                        lifetimes.push(set, start, if dies { read + 1 } else { last }, 0);
                    } else if dies {
                        lifetimes.extend(set, read);
                    }
                }
            }
        }
    }

    fn join_phis(&mut self, function: &Function) {
        self.phi_edges.clear();
        for from in function.blocks() {
            let pairs = function
                .phi_arguments(from)
                .filter(|(phi, argument)| self.is_spilled[phi.index()] && self.is_spilled[argument.index()]);
            self.phi_edges.extend(pairs.map(|(phi, argument)| (function.frequency(from), phi, argument)));
        }
        self.phi_edges.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.phi_edges
            .iter()
            .for_each(|(_, phi, argument)| _ = self.lifetimes.try_merge(phi.index(), argument.index()));
    }

    /// A linear scan over the groups.
    fn assign(&mut self, isa: &Isa, function: &mut Function, ranges: &mut Ranges, may_share: bool) {
        self.groups.clear();
        let groups = self
            .spilled
            .iter()
            .filter_map(|&vreg| self.lifetimes.hull(vreg.index()).map(|(first, last)| (first, last, vreg)));
        self.groups.extend(groups);
        self.groups.sort_unstable();
        self.taken.iter_mut().for_each(BinaryHeap::clear);
        for &(first, last, vreg) in &self.groups {
            let class = isa.bank.class(function.vregs[vreg].class);
            let extent = Extent { size: class.spill_size, align: class.spill_align };
            let taken = &mut self.taken[usize::from(extent.size > 4)];
            let is_free = |&Reverse((end, slot)): &Reverse<(u32, Slot)>| {
                may_share && end < first && function.slots[slot].extent == extent
            };
            let free = if taken.peek().is_some_and(is_free) { taken.pop() } else { None };
            let slot = free.map_or_else(|| function.add_slot(SlotKind::Spill, extent), |Reverse((_, slot))| slot);
            taken.push(Reverse((last, slot)));
            ranges.slots[vreg.index()] = Some(slot);
        }
    }
}
