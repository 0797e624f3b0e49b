//! Drops the comparisons whose flags are already set.

use smallvec::SmallVec;

use super::super::address::{Operands, join};
use super::super::format::{Variant, Width, is_same_place};
use super::super::insts::*;
use super::super::regs::EFLAGS;
use super::{ISA, Polisher, WINDOW};
use crate::machine::Operand::{Imm, OnStack};
use crate::machine::{Inst, InstId, Operand};
use crate::regs::{Reg, Units};

impl Polisher<'_> {
    /// Whether the comparison just taken can go. One with zero that stays becomes the shorter `test`.
    pub(super) fn has_flags_for(&mut self, inst: InstId) -> bool {
        let Inst { opcode, variant, .. } = self.code.function[inst];
        if let (CMP, &[first @ Operand::Reg(tested), Imm(0)]) = (opcode, self.code.function.operands(inst)) {
            if variant == Width::Word as u8 && (self.has_flags_of(tested.reg) || self.uncovers_flags_of(tested.reg)) {
                return true;
            }
            self.code.function[inst].opcode = TEST;
            self.code.function.operands_mut(inst)[1] = first;
        }
        self.repeats(inst)
    }

    /// The last instruction that wrote the flags, if nothing has written any of `kept` since.
    fn flags_writer(&self, kept: Units) -> Option<InstId> {
        let (flags, before) =
            (ISA.bank.units(EFLAGS), self.predecessor.map_or(&[][..], |it| &self.code.function.code[it]));
        let mut earlier =
            before.iter().chain(&*self.code.out).rev().take(WINDOW).map(|&inst| (inst, self.units(inst).1));
        let (inst, writes) = earlier.find(|&(_, writes)| writes.overlaps(flags | kept))?;
        writes.overlaps(flags).then_some(inst)
    }

    /// Whether the flags already say of a register all that is read of its comparison with zero.
    fn has_flags_of(&self, reg: Reg) -> bool {
        self.flags_writer(ISA.bank.units(reg)).is_some_and(|writer| self.sets_flags_of(writer, reg))
    }

    /// Makes the additions since a register was written leave the flags alone, if that write sets them.
    fn uncovers_flags_of(&mut self, reg: Reg) -> bool {
        let (flags, mut additions) = (ISA.bank.units(EFLAGS), SmallVec::<[(InstId, Operands); 2]>::new());
        for &inst in self.code.out.iter().rev().take(WINDOW) {
            let (reads, writes) = self.units(inst);
            if writes.overlaps(ISA.bank.units(reg)) {
                let sets = self.sets_flags_of(inst, reg);
                for (addition, operands) in additions.into_iter().filter(|_| sets) {
                    self.code.function[addition].opcode = LEA;
                    self.code.function.set_operands(addition, &operands);
                }
                return sets;
            }
            let function = &*self.code.function;
            match (function[inst].opcode, function.operands(inst)) {
                _ if reads.overlaps(flags) => break,
                _ if !writes.overlaps(flags) => {}
                (_, [OnStack(..), ..]) => break,
                (INC, &[def, a]) => additions.push((inst, join([&[def, a, Imm(1)]]))),
                (DEC, &[def, a]) => additions.push((inst, join([&[def, a, Imm(-1)]]))),
                (ADD, operands @ [.., Imm(_)]) => additions.push((inst, join([operands]))),
                (ADD, &[def, a, b @ Operand::Reg(_)]) => additions.push((inst, join([&[def, a, Imm(0), b, Imm(1)]]))),
                _ => break,
            }
        }
        false
    }

    fn sets_flags_of(&self, writer: InstId, reg: Reg) -> bool {
        let (opcode, operands) = (self.code.function[writer].opcode, self.code.function.operands(writer));
        if !matches!(operands.first(), Some(Operand::Reg(result)) if result.is_def() && result.reg == reg) {
            return false;
        }
        match opcode {
            AND | AND_LOAD | OR | OR_LOAD | XOR | XOR_LOAD => true,
            SHL | SHR | SAR => matches!(operands[2], Imm(1..)) && self.reads_only_zero_and_sign(),
            ADD | ADD_LOAD | ADC | ADC_LOAD | SUB | SUB_LOAD | SBB | SBB_LOAD | NEG | INC | DEC => {
                self.reads_only_zero_and_sign()
            }
            _ => false,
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
}
