//! Peepholes on real code: comparisons whose flags are already set, and moves to and from memory that a neighbour can do.

use super::ISA;
use super::address::join;
use super::format::{Family, Field, Variant, Width, is_same_place};
use super::insts::*;
use super::regs::EFLAGS;
use crate::ir::Block;
use crate::machine::Operand::{Imm, OnStack};
use crate::machine::{Function, Inst, InstId, Opcode, Operand, Rewriter, UnitLiveness};
use crate::regs::{Reg, Units};

/// How many instructions a rule looks at, backwards or forwards.
const WINDOW: usize = 12;

pub fn polish(function: &mut Function, buffer: &mut Vec<InstId>) {
    let mut liveness = None;
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let mut polisher = Polisher { code: Rewriter::new(function, block, buffer), block, liveness: &mut liveness };
        while let Some(inst) = polisher.code.take() {
            if !polisher.absorbs(inst) {
                polisher.code.keep(inst);
            }
        }
        polisher.code.finish();
    }
}

struct Polisher<'a> {
    code: Rewriter<'a>,
    block: Block,
    /// Computed when a rule first looks past the end of a block. No rule makes a register live for longer.
    liveness: &'a mut Option<UnitLiveness>,
}

impl Polisher<'_> {
    /// Improves the instruction just taken, and tells whether the ones before it now do its work.
    fn absorbs(&mut self, inst: InstId) -> bool {
        let Inst { opcode, variant, .. } = self.code.function[inst];
        match (opcode, self.code.function.operands(inst)) {
            (CMP, &[first, _]) => {
                if let Some(reg) = first.reg()
                    && self.code.function.operands(inst)[1] == Imm(0)
                {
                    if variant == Width::Word as u8 && self.has_flags_of(reg) {
                        return true;
                    }
                    self.code.function[inst].opcode = TEST;
                    self.code.function.operands_mut(inst)[1] = first;
                }
                self.repeats(inst)
            }
            (TEST | TEST_HIGH | UCOMISS | UCOMISD, _) => self.repeats(inst),
            (MOV, &[slot @ OnStack(..), Operand::Reg(from)]) => self.update_in_slot(slot, from.reg),
            (CALL_VIA, &[Operand::Reg(target), ..]) => {
                self.call_through_memory(inst, target.reg);
                false
            }
            _ => false,
        }
    }

    fn units(&self, inst: InstId) -> (Units, Units) {
        self.code.function.units(&ISA, inst)
    }

    /// The last instruction that wrote the flags, if nothing has written any of `kept` since.
    fn flags_writer(&self, kept: Units) -> Option<InstId> {
        let flags = ISA.bank.units(EFLAGS);
        let mut earlier = self.code.out.iter().rev().take(WINDOW).map(|&inst| (inst, self.units(inst).1));
        let (inst, writes) = earlier.find(|&(_, writes)| writes.overlaps(flags | kept))?;
        (writes.overlaps(flags) && self.code.function[inst].opcode.0 >= Opcode::FIRST_OWN).then_some(inst)
    }

    /// Whether the flags already say of a register all that is read of its comparison with zero.
    fn has_flags_of(&self, reg: Reg) -> bool {
        let Some(writer) = self.flags_writer(ISA.bank.units(reg)) else { return false };
        let (opcode, operands) = (self.code.function[writer].opcode, self.code.function.operands(writer));
        if !matches!(operands.first(), Some(Operand::Reg(result)) if result.is_def() && result.reg == reg) {
            return false;
        }
        match opcode {
            AND | AND_LOAD | OR | OR_LOAD | XOR | XOR_LOAD => true,
            SHL | SHR | SAR => matches!(operands[2], Imm(1..)) && self.reads_only_zero_and_sign(),
            NEG | INC | DEC => self.reads_only_zero_and_sign(),
            _ => row(opcode).format.family == Family::Arithmetic && self.reads_only_zero_and_sign(),
        }
    }

    fn reads_only_zero_and_sign(&self) -> bool {
        let flags = ISA.bank.units(EFLAGS);
        // A later comparison of the same register is only dropped if it passes this test itself.
        for &inst in self.code.rest().iter().take(WINDOW) {
            let (Inst { opcode, variant, .. }, (reads, writes)) = (self.code.function[inst], self.units(inst));
            let is_fine =
                || row(opcode).format.variant == Variant::Condition && matches!(variant & !1, code::EQUAL | code::SIGN);
            if reads.overlaps(flags) && !is_fine() {
                return false;
            } else if writes.overlaps(flags) {
                return true;
            }
        }
        self.code.rest().len() <= WINDOW
    }

    /// Whether the flags are still those of the same comparison of registers.
    fn repeats(&self, inst: InstId) -> bool {
        let function = &*self.code.function;
        self.flags_writer(self.units(inst).0).is_some_and(|writer| {
            let mut pairs = function.operands(inst).iter().zip(function.operands(writer));
            (function[writer].opcode, function[writer].variant) == (function[inst].opcode, function[inst].variant)
                && pairs.all(|(&a, &b)| is_same_place(a, b) && !matches!(a, OnStack(..)))
        })
    }

    /// Whether nothing after the instruction just taken reads what a register holds.
    fn is_dead(&mut self, reg: Reg) -> bool {
        let (function, units) = (&*self.code.function, ISA.bank.units(reg));
        for &inst in self.code.rest().iter().take(4 * WINDOW) {
            let (reads, writes) = UnitLiveness::effect(&ISA, function, inst);
            if (reads | writes).overlaps(units) {
                return !reads.overlaps(units);
            }
        }
        self.code.rest().len() <= 4 * WINDOW && {
            let liveness = self.liveness.get_or_insert_with(|| {
                let mut liveness = UnitLiveness::default();
                liveness.compute(&ISA, function);
                liveness
            });
            !liveness.live_out(function, self.block).overlaps(units)
        }
    }

    /// Turns a reload, an operation and a spill to the same slot into the operation on that slot.
    fn update_in_slot(&mut self, slot: Operand, reg: Reg) -> bool {
        let &[.., reload, operation] = &self.code.out[..] else { return false };
        let (function, register) = (&*self.code.function, Operand::read_reg(reg));
        let is_reload = function[reload].opcode == MOV
            && matches!(function.operands(reload), &[to, from] if to.reg() == Some(reg) && from == slot);
        let (opcode, operands) = (function[operation].opcode, function.operands(operation));
        let can_update = || {
            opcode.0 >= Opcode::FIRST_OWN
                && row(opcode).format.fields.starts_with(&[Field::Place(Width::Word), Field::Tied])
                && operands[0].reg() == Some(reg)
                && operands[2..].iter().all(|&other| !is_same_place(other, register) && !matches!(other, OnStack(..)))
        };
        if !(is_reload && can_update() && self.is_dead(reg)) {
            return false;
        }
        self.code.function.operands_mut(operation)[..2].fill(slot);
        self.code.out.swap_remove(self.code.out.len() - 2);
        true
    }

    /// Makes a call read its target from the memory that the instruction before it loads.
    fn call_through_memory(&mut self, call: InstId, target: Reg) {
        let Some(&load) = self.code.out.last() else { return };
        let function = &*self.code.function;
        let (MOV_LOAD, [def, address @ ..]) = (function[load].opcode, function.operands(load)) else { return };
        let rest = &function.operands(call)[1..];
        let is_argument = |operand: &Operand| matches!(operand, Operand::Reg(it) if it.reg == target && !it.is_def());
        if def.reg() != Some(target) || rest.iter().any(is_argument) {
            return;
        }
        let operands = join([address, rest]);
        if self.units(call).1.overlaps(ISA.bank.units(target)) || self.is_dead(target) {
            self.code.out.pop();
            self.code.function[call].opcode = CALL_VIA_LOAD;
            self.code.function.set_operands(call, &operands);
        }
    }
}
