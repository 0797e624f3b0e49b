//! The two ends of a block: where its values arrive, and the copies that hand them to the next.

use cranelift_entity::EntityRef;

use super::{Walk, is_settled};
use crate::ir::Block;
use crate::machine::{InstId, Location, Opcode, Origin};
use crate::regalloc::placement::{Item, Phase, Taken};
use crate::regalloc::ranges::{Edge, Start};
use crate::regs::{Reg, Units};

impl Walk<'_, '_> {
    /// Takes over the registers in which the block's entries arrive.
    pub(super) fn enter(&mut self) {
        let (block, first) = (self.block, self.ranges.first_point(self.block));
        self.state.repaired.clear();
        self.state.displaced.clear();
        self.state.claims.clear();
        let entries = self.ranges.entries[block.index()].range();
        let (all, regs) = (self.ranges.all.values_mut().into_slice(), &mut self.state.entry_regs[entries.clone()]);
        if let &[only] = self.cx.cfg.predecessors(block) {
            for (reg, source) in regs.iter_mut().zip(&self.ranges.edges[Edge::between(self.out.function, only, block)])
            {
                *reg = source.map_or(*reg, |source| all[source.index()].reg);
            }
        }
        let (mut taken, mut are_settled) = (Units::EMPTY, true);
        for (range, &reg) in all[entries].iter_mut().zip(&*regs).filter(|(range, _)| range.is_needed) {
            range.reg = reg;
            self.state.claims.push((Location::Reg(reg), range.vreg));
            taken |= if range.last > first { self.isa.bank.units(reg) } else { Units::EMPTY };
            are_settled &= is_settled(range);
        }
        self.taken = taken;
        if !are_settled {
            for id in self.ranges.entries(block) {
                if self.ranges[id].is_needed && !is_settled(&self.ranges[id]) {
                    self.settle(id, first);
                }
            }
        }
    }

    /// States where the block expects its values. The verifier needs no slots named for a block that goes on from the
    /// one before it, nor for one that has come to nothing but a jump to the `merge`.
    pub(super) fn state_claims(&mut self, phis: Option<InstId>, merge: Option<Block>) {
        let (block, function) = (self.block, &mut *self.out.function);
        let is_implied = matches!(self.cx.cfg.predecessors(block), [only] if phis.is_none()
            && (only.index() + 1 == block.index() || merge.is_some() && self.out.out.len() == 1));
        if self.state.has_spills && !is_implied {
            for range in self.ranges.entries(block).map(|id| &self.ranges[id]).filter(|range| !range.in_memory) {
                self.state.unstored_in[range.vreg.index()] = Some(block);
            }
            let phis = phis.map_or(&[][..], |phis| function.operands(phis)).iter();
            let phis =
                phis.filter_map(|phi| Some(phi.value()?.vreg)).filter(|phi| self.state.is_memory_phi[phi.index()]);
            for vreg in self.cx.next_uses.variables_in(block).iter().map(|live| live.0).chain(phis) {
                if let Some(slot) = self.ranges.slots[vreg.index()]
                    && self.state.unstored_in[vreg.index()] != Some(block)
                    && function.vregs[vreg].origin == Origin::Defined
                {
                    self.state.claims.push((Location::Slot(slot), vreg));
                }
            }
        }
        function.claims.set(block, self.state.claims.iter().copied());
    }

    /// Ends the block with the copies that give `next` what it expects.
    pub(super) fn leave(&mut self, jump: InstId, next: Block, read: u32) {
        if self.cx.cfg.predecessors(next)[0] == self.block {
            self.choose_entry_regs(next);
        }
        let function = &*self.out.function;
        let sources = self.ranges.sources(function, self.block, next);
        let (all, entries) = (self.ranges.all.as_values_slice(), self.ranges.entries[next.index()].range());
        for ((range, &reg), &source) in all[entries.clone()].iter().zip(&self.state.entry_regs[entries]).zip(sources) {
            if range.is_needed && range.start == Start::Entry {
                let source = self.source(source, range.vreg);
                self.state.copy.add(range.vreg, Location::Reg(reg), source);
            }
        }
        let phis = function.phis(next).map_or(0..0, |phis| function[phis].operands.range());
        for (at, argument_at) in phis.zip(function[jump].operands.range().skip(1)) {
            let (Some(phi), Some(argument)) = (function.operands[at].value(), function.operands[argument_at].value())
            else {
                continue;
            };
            let (phi, argument) = (phi.vreg, argument.vreg);
            let source = self.source(self.ranges.of_operand[argument_at], argument);
            if let Some(id) = self.ranges.of_operand[at].filter(|&id| self.ranges[id].is_needed) {
                self.state.copy.add(argument, Location::Reg(self.state.entry_regs[id.index()]), source);
            }
            if let Some(slot) = self.ranges.slots[phi.index()].filter(|_| self.state.is_memory_phi[phi.index()])
                && !self.ranges.is_in_slot_of(function, phi, argument, argument_at)
            {
                self.state.copy.add(argument, Location::Slot(slot), source);
            }
        }
        self.flush(Units::EMPTY, read);
        self.out.function[jump].operands.len = 1;
        debug_assert_eq!(self.out.function[jump].opcode, Opcode::JUMP);
        self.out.keep(jump);
    }

    /// Chooses where a block with several predecessors expects its entries, as its first predecessor reaches it.
    fn choose_entry_regs(&mut self, next: Block) {
        let (point, mut taken) = (self.ranges.first_point(next), Units::EMPTY);
        let follows_plan = self.ranges.entries(next).filter(|&id| self.ranges[id].is_needed).all(|id| {
            let (reg, before) = (self.ranges[id].planned, taken);
            taken |= self.isa.bank.units(reg);
            self.state.entry_regs[id.index()] = reg;
            reg != Reg::UNASSIGNED && self.cx.plan.holds(id, point) && !before.overlaps(self.isa.bank.units(reg))
        });
        if follows_plan {
            return;
        }
        self.state.items.clear();
        for (id, source) in self.ranges.entries(next).zip(self.ranges.sources(self.out.function, self.block, next)) {
            if self.ranges[id].is_needed {
                let planned = if self.cx.plan.holds(id, point) { self.ranges[id].planned } else { Reg::UNASSIGNED };
                let arriving = source
                    .filter(|_| planned == Reg::UNASSIGNED)
                    .map_or(Reg::UNASSIGNED, |source| self.ranges[source].reg);
                let item = Item { phase: Phase::Both, planned, current: arriving, ..self.item(id, point) };
                self.state.items.push(item);
            }
        }
        self.placer(point).place(&mut self.state.items, Taken::default());
        self.state.items.iter().for_each(|item| self.state.entry_regs[item.range.index()] = item.chosen);
    }
}
